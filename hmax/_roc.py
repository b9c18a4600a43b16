"""The area under the ROC curve."""

from typing import Any

import numpy as np


def roc_area(
    positives: np.ndarray, negatives: np.ndarray, counts: tuple[Any, Any] | None = None
) -> Any:
    """The chance that a positive outscores a negative, with ties as half.

    Scores with columns give an area for each column. `counts` says how often each positive and each
    negative counts, as in a bootstrap; with a row for each resample, there is an area for each.
    scikit-learn's function takes a millisecond for each area, and sorts again for every resample.
    """
    if positives.ndim == 2:
        return np.array(list(map(roc_area, positives.T, negatives.T)))
    weights, others = counts or (np.ones(len(positives)), np.ones(len(negatives)))
    order = negatives.argsort()
    first, last = (negatives[order].searchsorted(positives, side) for side in ("left", "right"))
    below = np.insert(others[..., order].cumsum(axis=-1), 0, 0, axis=-1)
    wins = (weights * (below[..., first] + below[..., last])).sum(axis=-1) / 2
    return wins / (len(positives) * len(negatives))
