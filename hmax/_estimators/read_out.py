"""The classifier's read-out: least squares on class indicators, solved in the dual.

The products between images depend on no label, so they are made once for any number of fits. The
inverse that solves a fit also gives, in closed form, the scores that each image would get had it
been left out. Those choose the locality and calibrate the probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from hmax._threads import thread_map

WHITE = 2**16 - 1  # responses lie from 0 to 1, and are held as uint16 to halve their memory
LOCALITIES = (4.0, 1.5, 0.05)  # tried in turn; the first stands where none can be judged
# Up to this many images are solved exactly. More are cut into blocks, whose solutions guide a fixed
# number of steps towards the whole one, so that the cost grows only with the number of images.
BLOCK_ROWS = 5000
N_STEPS = 8

_STRIP_ROWS = 512  # of one matrix product; fixed, so that threads do not change the rounding
_LEAST_VARIANCE = 1e-3  # a map that hardly varies is not amplified further
_LEAST_RIDGE = 2e-3  # below it, a float32 factorisation can fail on identical images
_USUAL_SHARPNESS = 5.0
_CLEAR_GAIN = 0.005  # of accuracy on images that are left out
_FAINTER = 10  # times less weight on copies that do harm
_TINY = 1e-20


@dataclass(frozen=True)
class ReadOut:
    """Scores are ``features @ weights.T + intercepts``, from about -1 to 1 for each class."""

    weights: np.ndarray
    intercepts: np.ndarray
    sharpness: float  # the softmax of the scores times this gives probabilities
    locality: float


class _Block(NamedTuple):
    """Some images, and the lower triangle of their products over each kind of map."""

    rows: np.ndarray
    anywhere: np.ndarray
    regional: np.ndarray


class _Trial(NamedTuple):
    """One way to solve the first block, and the errors of its rows when they are left out."""

    solver: "_Solver"
    rows: np.ndarray
    errors: np.ndarray


class TrainingFeatures:
    """The responses of all training images, from which read-outs are fitted.

    Parameters
    ----------
    maps : list of (image, unit) uint16 arrays
        Each is centred and scaled to a total variance of 1, so that all have the same say.
    is_regional : list of bool
        Which maps tell places apart. They count `locality` times as much as the others.
    families : array
        A number for each image, which it shares with those that must be left out with it.
    """

    def __init__(
        self,
        maps: Sequence[np.ndarray],
        is_regional: Sequence[bool],
        families: np.ndarray,
        n_threads: int,
    ) -> None:
        self.maps, self.families, self.n_threads = maps, families, n_threads
        self.is_regional = np.array(is_regional)
        moments = list(thread_map(_moments, maps, n_threads))
        self.means = [mean for mean, _ in moments]
        variances = np.maximum([variance for _, variance in moments], _LEAST_VARIANCE * WHITE**2)
        self.scales = 1 / np.sqrt(variances * np.bincount(is_regional)[self.is_regional * 1])
        # In random order, since files come sorted by class.
        order = np.random.default_rng(0).permutation(families.max() + 1)[families].argsort()
        blocks = np.array_split(order, -(-len(order) // BLOCK_ROWS))
        self.blocks = [self._products(rows) for rows in map(np.sort, blocks)]

    def fit(
        self,
        labels: np.ndarray,
        weights: np.ndarray,
        ridge: float,
        locality: float | None,
        n_real: int | None = None,
    ) -> ReadOut:
        """`labels` count from 0. Images of weight 0 take no part. Past `n_real` come copies."""
        targets = 2 * np.eye(labels.max() + 1, dtype=np.float32)[labels]
        offsets = np.average(targets, axis=0, weights=weights)
        targets -= offsets
        with np.errstate(divide="ignore"):
            ridges = np.maximum(ridge / weights, _LEAST_RIDGE).astype(np.float32)
        used = [block for block in self.blocks if weights[block.rows].any()]

        def trial(locality: float, ridges: np.ndarray) -> _Trial:
            solver = _Solver(used[0], locality, ridges)
            return _Trial(solver, *self._left_out(solver, targets, labels))

        def squared_error(each: _Trial) -> float:
            return float(weights[each.rows] @ np.square(each.errors).sum(axis=1))

        def mistakes(each: _Trial) -> float:
            is_wrong = (targets[each.rows] - each.errors).argmax(axis=1) != labels[each.rows]
            return float(weights[each.rows] @ (is_wrong & ~is_copy[each.rows]))

        options = LOCALITIES if locality is None else (locality,)
        trials = thread_map(partial(trial, ridges=ridges), options, self.n_threads)
        best, is_copy = min(trials, key=squared_error), np.arange(len(labels)) >= (n_real or np.inf)
        locality = best.solver.locality
        # Copies guard against changes that the training images cannot show. So they keep their
        # weight, unless they clearly spoil what tells the classes apart.
        margin = max(1.5, _CLEAR_GAIN * weights[best.rows] @ ~is_copy[best.rows])
        if is_copy.any() and mistakes(best) > margin:
            fainter = np.where(is_copy, _FAINTER * ridges, ridges)
            if mistakes(other := trial(locality, fainter)) < mistakes(best) - margin:
                best, ridges = other, fainter
        others = thread_map(lambda each: _Solver(each, locality, ridges), used[1:], self.n_threads)

        shares = np.where(self.is_regional, locality, 1) / (1 + locality)
        gains = (shares * self.scales**2).astype(np.float32)
        duals = self._duals([best.solver, *others], targets, ridges, gains)
        slopes = self._slopes(gains, np.flatnonzero(weights), duals)

        is_real = ~is_copy[best.rows]
        rows, errors = best.rows[is_real], best.errors[is_real]
        sharpness = _calibrate(targets[rows] - errors, labels[rows], weights[rows])
        intercepts = duals.sum(axis=0) - self._at_mean(slopes) + offsets - 1
        return ReadOut(np.vstack(slopes).T * np.float32(WHITE), intercepts, sharpness, locality)

    def scores(self, read_out: ReadOut, rows: np.ndarray) -> np.ndarray:
        """The (row, class) scores of some of the images."""
        ends = np.cumsum([each.shape[1] for each in self.maps])
        slopes = np.split(read_out.weights.T / WHITE, ends[:-1])
        return self._scores(rows, slopes) + self._at_mean(slopes) + read_out.intercepts

    def _at_mean(self, slopes: list[np.ndarray]) -> np.ndarray:
        return np.sum([mean @ each for mean, each in zip(self.means, slopes, strict=True)], axis=0)

    def _centred(self, index: int, rows: np.ndarray) -> np.ndarray:
        return np.subtract(self.maps[index][rows], self.means[index], dtype=np.float32)

    def _products(self, rows: np.ndarray) -> _Block:
        products = [np.zeros((len(rows), len(rows)), np.float32) for _ in range(2)]
        for index, is_regional in enumerate(self.is_regional.tolist()):
            values = self._centred(index, rows)
            values *= np.float32(self.scales[index])
            _add_products(products[is_regional], values, self.n_threads)
        return _Block(rows, *products)

    def _duals(
        self, solvers: list["_Solver"], targets: np.ndarray, ridges: np.ndarray, gains: np.ndarray
    ) -> np.ndarray:
        """Conjugate gradients, for all classes at once. A single block needs no step."""

        def by_blocks(residuals: np.ndarray) -> np.ndarray:
            solved = np.zeros_like(residuals)
            for solver in solvers:
                solved[solver.rows] = solver.inverse @ residuals[solver.rows]
            return solved

        if len(solvers) == 1:
            return by_blocks(targets)
        rows = np.flatnonzero(np.isfinite(ridges))
        duals, direction, effect = (np.zeros_like(targets) for _ in range(3))
        residuals, previous = targets.copy(), np.inf
        for _ in range(N_STEPS):
            solved = by_blocks(residuals)
            size = np.sum(residuals * solved, axis=0) + _TINY
            direction, previous = solved + size / previous * direction, size
            effect[rows] = self._scores(rows, self._slopes(gains, rows, direction))
            effect[rows] += direction.sum(axis=0) + ridges[rows, None] * direction[rows]
            step = size / (np.sum(direction * effect, axis=0) + _TINY)
            duals += step * direction
            residuals -= step * effect
        return duals

    def _scores(self, rows: np.ndarray, slopes: list[np.ndarray]) -> np.ndarray:
        def of(strip: np.ndarray) -> np.ndarray:
            return np.sum([self._centred(i, strip) @ each for i, each in enumerate(slopes)], axis=0)

        return np.vstack(list(thread_map(of, _strips(rows), self.n_threads)))

    def _slopes(self, gains: np.ndarray, rows: np.ndarray, duals: np.ndarray) -> list[np.ndarray]:
        """The (unit, class) weights on each map that the duals stand for."""

        def of(index: int) -> np.ndarray:
            parts = (self._centred(index, strip).T @ duals[strip] for strip in _strips(rows))
            return gains[index] * sum(parts)

        return list(thread_map(of, range(len(self.maps)), self.n_threads))

    def _left_out(
        self, solver: "_Solver", targets: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and their errors had each family been left out, if its class had another."""
        families, own = self.families[solver.rows], labels[solver.rows]
        duals = solver.inverse @ targets[solver.rows]
        errors = duals / solver.inverse.diagonal()[:, None]
        order, sizes = families.argsort(kind="stable"), np.bincount(families)
        for size in np.unique(sizes[sizes > 1]):  # all the families of one size at once
            members = order[sizes[families[order]] == size].reshape(-1, size)
            among = solver.inverse[members[:, :, None], members[:, None]]
            errors[members] = np.linalg.inv(among) @ duals[members]
        n_families = np.bincount(np.unique(np.c_[own, families], axis=0)[:, 0])
        return solver.rows[n_families[own] > 1], errors[n_families[own] > 1]


class _Solver:
    """The inverse of one block's products with their ridges, over the rows that take part."""

    def __init__(self, block: _Block, locality: float, ridges: np.ndarray) -> None:
        rows, anywhere, regional = block
        kept = np.flatnonzero(np.isfinite(ridges[rows]))
        self.rows, self.locality = rows[kept], locality
        products = regional * np.float32(locality)
        products += anywhere
        products = products if len(kept) == len(rows) else products[np.ix_(kept, kept)]
        products /= 1 + locality
        products += 1  # a constant feature, for the intercepts
        products[np.diag_indices(len(kept))] += ridges[self.rows]
        # LAPACK sees the transpose, so its upper triangle is our lower.
        factor, failure = lapack.spotrf(products.T, overwrite_a=True)
        if failure:
            raise ValueError("the read-out has no solution on these images; lower C")
        inverse = lapack.spotri(factor, overwrite_c=True)[0]
        self.inverse = inverse + inverse.T
        np.fill_diagonal(self.inverse, inverse.diagonal())


def _moments(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean of each column, and their total variance."""
    mean = values.mean(axis=0).astype(np.float32)
    squares = (float(np.square(strip - mean).sum()) for strip in _strips(values))
    return mean, sum(squares) / len(values)


def _strips(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_STRIP_ROWS, len(rows), _STRIP_ROWS))


def _add_products(products: np.ndarray, values: np.ndarray, n_threads: int) -> None:
    def add(start: int) -> None:
        stop = start + _STRIP_ROWS
        products[start:stop, :stop] += values[start:stop] @ values[:stop].T

    list(thread_map(add, range(0, len(values), _STRIP_ROWS)[::-1], n_threads))


def _calibrate(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The factor on scores whose softmax gives the labels the greatest likelihood.

    As in Platt scaling, labels are doubted a little, so that a few faultless images do not make it
    certain.
    """
    if not len(labels):
        return _USUAL_SHARPNESS
    doubt = 1 / (len(labels) + 2)

    def loss(log_sharpness: float) -> float:
        logs = log_softmax(np.exp(log_sharpness) * scores, axis=1)
        own = logs[np.arange(len(labels)), labels]
        return -float(weights @ ((1 - doubt) * own + doubt * logs.mean(axis=1)))

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 5), method="bounded").x))
