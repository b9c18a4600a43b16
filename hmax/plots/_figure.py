"""A figure whose PNG files say that hmax drew them, so that they never pass for stimuli."""

import os
from typing import Any

import matplotlib.figure

from hmax._images.folders import OWN_PICTURE


class Figure(matplotlib.figure.Figure):
    def savefig(self, fname: Any, **options: Any) -> None:
        name = os.fspath(fname) if isinstance(fname, str | os.PathLike) else ""
        if (options.get("format") or str(name).rpartition(".")[2]).lower() == "png":
            options["metadata"] = dict([OWN_PICTURE]) | (options.get("metadata") or {})
        super().savefig(fname, **options)
