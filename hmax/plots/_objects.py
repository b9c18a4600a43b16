"""Pictures for classifiers: learning curves, and the evidence for a class."""

from collections.abc import Mapping, Sequence

import numpy as np

from hmax.plots._figure import Figure
from hmax.plots._layers import draw_image


def plot_learning_curves(
    sizes: Sequence[int], curves: Mapping[str, Sequence[float]], chance: float
) -> Figure:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="training images of each class", ylabel="mean accuracy")
    for name, curve in curves.items():
        axes.plot(sizes, curve, "o-", markersize=3, label=name)
    axes.axhline(chance, color="black", linestyle=":", linewidth=0.8)
    axes.set(ylim=(0, 1.02), xticks=sizes)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def plot_evidence(image: np.ndarray, evidence: np.ndarray, title: str, label: str) -> Figure:
    """An image, and beside it the same under a map that is red for `label` and blue against."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.imshow(image, cmap="gray")
    left.set(xticks=[], yticks=[])
    # Without parse_math=False, a class with dollar signs would be typeset as a formula.
    left.set_title(title, parse_math=False)
    right.set_title(f"evidence for {label}", parse_math=False)
    draw_image(right, np.atleast_3d(image).mean(axis=2), fade=0.3)
    relative, extent = evidence / (abs(evidence).max() or 1), (0, *evidence.shape[::-1], 0)
    picture = right.imshow(relative, "RdBu_r", vmin=-1, vmax=1, alpha=0.6, extent=extent)
    figure.colorbar(picture, shrink=0.7).set_ticks([-1, 0, 1], labels=["against", "", "for"])
    return figure
