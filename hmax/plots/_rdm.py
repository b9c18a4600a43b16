"""The picture of a dissimilarity matrix."""

from collections.abc import Sequence

import numpy as np

from hmax.plots._figure import Figure

_MAX_TICKS = 40
_MAX_SIDE = 2000  # more cells than the picture has pixels would only cost memory


def plot_rdm(values: np.ndarray, names: Sequence[str], label: str) -> Figure:
    """A square matrix as a heat map, with names on its axes and `label` on its colour bar."""
    figure = Figure(figsize=(7.5, 6.2), layout="constrained")
    axes = figure.add_subplot()
    step, edge = -(-len(names) // _MAX_SIDE), len(names) - 0.5
    picture = axes.imshow(values[::step, ::step], extent=(-0.5, edge, edge, -0.5))
    figure.colorbar(picture, label=label, shrink=0.8)
    ticks = range(0, len(names), -(-len(names) // _MAX_TICKS))
    shown = [names[i] if len(names[i]) <= 30 else f"…{names[i][-29:]}" for i in ticks]
    # Without parse_math=False, a name with dollar signs would be typeset as a formula.
    axes.set_xticks(ticks, shown, rotation=90, fontsize=7, parse_math=False)
    axes.set_yticks(ticks, shown, fontsize=7, parse_math=False)
    return figure
