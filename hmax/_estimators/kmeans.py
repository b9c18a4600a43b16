"""k-means on the S2 kernels. One seed gives one answer on any number of threads."""

import numpy as np
from scipy.sparse import csc_array

from hmax._backends.compiled.runtime import current_variant, run
from hmax_core.centres import CentresTask
from hmax_core.dispatch import GROUP_SIZE

MAX_ITERATIONS = 40
# Iteration stops when it lowers the inertia by less than this share.
TOLERANCE = 5e-4
# Seeding looks at a sample of the points: so many for each centre, and so many in all.
_SEEDING_POINTS = 12, 12_000


def kmeans(
    points: np.ndarray,
    n_centres: int,
    rng: np.random.RandomState,
    n_threads: int,
    max_iterations: int = MAX_ITERATIONS,
) -> np.ndarray:
    """Cluster the rows of `points`, of which there must be at least `n_centres`."""
    points = np.ascontiguousarray(points, np.float32)
    norms = np.einsum("ij,ij->i", points, points)
    size = max(2 * n_centres, min(_SEEDING_POINTS[0] * n_centres, _SEEDING_POINTS[1]), 1000)
    centres = _seed(points[rng.permutation(len(points))[:size]], n_centres, rng)
    ones, columns = np.ones(len(points), np.float32), np.arange(len(points) + 1)
    inertia = np.inf
    for _ in range(max_iterations):
        labels, distances = _nearest(points, _with_norms(centres), n_threads)
        distances += norms
        counts = np.bincount(labels, minlength=n_centres)
        members = csc_array((ones, labels, columns), shape=(n_centres, len(points)))
        centres = members @ points / np.maximum(counts, 1).astype(np.float32)[:, None]
        if (empty := np.flatnonzero(counts == 0)).size:
            centres[empty] = points[np.argsort(distances, kind="stable")[-len(empty) :]]
        previous, inertia = inertia, distances.sum(dtype=np.float64)
        if previous - inertia <= TOLERANCE * inertia:
            break
    return centres


def _seed(points: np.ndarray, n_centres: int, rng: np.random.RandomState) -> np.ndarray:
    """Greedy k-means++: of a group of far points, take the one that lowers the inertia most."""
    table = _with_norms(points)
    norms = table[:, points.shape[1]]
    distances = np.empty((len(points), GROUP_SIZE), np.float32)
    closest = np.full(len(points), 1e30, np.float32)
    chosen = []
    for _ in range(n_centres):
        odds = np.cumsum(closest, dtype=np.float64)
        trials = np.searchsorted(odds, rng.random_sample(GROUP_SIZE) * odds[-1])
        _nearest(points[trials], table, 1, distances)
        by_trial = np.add(distances.T, norms[trials, None], order="C")
        best = np.minimum(by_trial, closest, out=by_trial).sum(axis=1).argmin()
        closest = np.maximum(by_trial[best], 0)
        chosen.append(trials[best])
    return points[chosen]


def _with_norms(centres: np.ndarray) -> np.ndarray:
    count, depth = centres.shape
    table = np.zeros((count, depth // 4 * 4 + 4), np.float32)
    table[:, :depth], table[:, depth] = centres, np.einsum("ij,ij->i", centres, centres)
    return table


def _nearest(
    points: np.ndarray, table: np.ndarray, n_threads: int, every: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    labels, lowest = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    run(CentresTask(current_variant(), points, table, lowest, labels, every), n_threads)
    return labels, lowest
