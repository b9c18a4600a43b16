"""Standard HMAX (Riesenhuber and Poggio 1999), whose S2 units are hard-wired."""

from collections.abc import Collection

from hmax._estimators.hierarchy import FixedModel
from hmax.layers._layers import Corners, GlobalPool, Layers
from hmax.layers._preparation import Preparation
from hmax.layers._presets import Preset, get_preset

_TOP = Corners("s2", "c1"), GlobalPool("c2", "s2")


class StandardHMAX(FixedModel):
    """C2 features of the 256 hard-wired S2 units. It needs no fitting.

    Unit ``a + 4b + 16c + 64d`` prefers orientations a, b, c and d at the top left, top right,
    bottom left and bottom right of a square of C1 cells.

    Parameters
    ----------
    preset : str or Preset
        S1 and C1. "serre2002" and "riesenhuber1999" are those of the two papers.
    n_threads : int, optional
        By default, every core. Results do not depend on it.
    preparation : Preparation, optional
        How images are resized, and what their pixels mean.
    """

    def __init__(
        self,
        preset: str | Preset = "robust_gaussian",
        n_threads: int | None = None,
        *,
        preparation: Preparation | None = None,
    ) -> None:
        self.preset = preset
        self.n_threads = n_threads
        self.preparation = preparation

    def _cascade(self, wanted: Collection[str] | None = None) -> Layers:
        return *get_preset(self.preset).layers, *_TOP
