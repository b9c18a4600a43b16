"""What a reproduction leaves behind: results.json and one self-contained report.html."""

import base64
import io
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

import hmax
from hmax._files.atomic import atomic_write


@dataclass(frozen=True)
class Claim:
    """A claim of the paper beside our figure. `held` is None where it was not tested, or
    where the test left it `undecided`."""

    paper: str
    ours: str
    held: bool | None
    undecided: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers. Floats show three decimals; None and NaN show as a dash."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it, in order. A string is a paragraph of plain text."""

    title: str
    blocks: Sequence[str | Table | Picture]


def interval(resampled: np.ndarray) -> list[float]:
    """The middle 95%."""
    return np.percentile(resampled, [2.5, 97.5]).tolist()


def write_report(
    out: str | os.PathLike[str],
    results: Mapping[str, Any],
    *,
    title: str,
    summary: str,
    claims: Sequence[Claim],
    sections: Callable[[], Sequence[Section]],
) -> Path:
    """Write results.json and report.html into the folder `out`, and return the report's path.

    `results` may hold NumPy arrays and numbers. NaN and infinity become null, which JSON allows.
    The claims and the version of hmax are added to it. `sections` draws the pictures, and is
    called only when the results are safe on disk.
    """
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    record = {**results, "claims": [asdict(claim) for claim in claims], "hmax": hmax.__version__}
    with atomic_write(folder / "results.json") as stream:
        stream.write(json.dumps(_plain(record), indent=1).encode() + b"\n")

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"cell": _cell, "png": _png}
    template = (files("hmax.experiments") / "report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=title, summary=summary, claims=claims, sections=sections(), version=hmax.__version__
    )
    with atomic_write(folder / "report.html") as stream:
        stream.write(page.encode(errors="replace"))
    return folder / "report.html"


def _plain(value: Any) -> Any:
    """`value` in the types that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> str:
    value = _plain(value)
    if value is None:
        return "\N{EN DASH}"
    return f"{value:z.3f}" if isinstance(value, float) else str(value)


def _png(figure: Figure) -> str:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=130)
    return base64.b64encode(stream.getvalue()).decode()
