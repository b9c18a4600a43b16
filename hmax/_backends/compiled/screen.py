"""The prototypes' side of the lower bound that hmax_core.search rules positions out with."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from hmax._backends.compiled.runtime import aligned_zeros, odd_lines
from hmax_core.dispatch import GROUP_SIZE
from hmax_core.search import SLACK

_FIELDS = "first_coefficient n_coefficients n_verticals first_feature width"
STAGE = np.dtype([(field, np.int32) for field in _FIELDS.split()])

# The features in the sieve and in each later stage. Those are used that fit in half a patch.
STAGE_WIDTHS = (8, 24, 32, 48, 64, 80)
_BLOCK = 8  # coefficients that the kernel projects at once


@dataclass(frozen=True)
class Screen:
    stages: np.ndarray
    orientation_basis: np.ndarray
    cosines: np.ndarray
    verticals: np.ndarray  # (orientation pattern, vertical frequency), in order of first use
    vertical_of: np.ndarray  # each coefficient
    horizontal_weights: np.ndarray  # (block, column, coefficient in the block), flattened
    sieve_planes: np.ndarray  # (feature, prototype)
    stage_features: np.ndarray  # (prototype, feature)
    norms: np.ndarray  # squared, and rounded down


def build_screen(prototypes: np.ndarray, places: np.ndarray, centred: bool, prune: bool) -> Screen:
    """`places` is (n, 2), or (n, 0) if they do not count."""
    if not prune:  # with no stages, nothing is projected
        prototypes = np.zeros((len(prototypes), 1, 1, 1))
    count, n_orientations, size, _ = prototypes.shape
    patterns, cosines = _orientation_basis(n_orientations), _cosine_basis(size)
    spectra = patterns @ (cosines @ prototypes @ cosines.T).reshape(count, n_orientations, -1)
    spectra = spectra.reshape(count, -1)
    # Centring a window changes its first coefficient alone, so leaving that out spares the work.
    power = np.square(spectra[:, int(centred) :]).sum(axis=0)
    ranking = np.argsort(-power, kind="stable") + centred
    spectra = spectra[:, ranking]
    spans = _spans(spectra.shape[1], places.shape[1])
    vertical_of, horizontal = np.divmod(ranking[: spans[-1][1] if spans else 0], size)
    numbers = {vertical: n for n, vertical in enumerate(dict.fromkeys(vertical_of.tolist()))}
    vertical_of = np.array([numbers[vertical] for vertical in vertical_of], np.int32)

    stages, features = [], [np.empty((count, 0))]
    sources, weights = [np.empty(0, np.int32)], [np.empty((0, size))]
    sieve, carry = features[0], np.ones(count)
    for index, (start, end) in enumerate(spans):
        left_out = np.linalg.norm(spectra[:, end:], axis=1)
        own = -2 * np.c_[places if start == 0 else places[:, :0], spectra[:, start:end], left_out]
        first_feature = sum(stage.shape[1] for stage in features)
        if index == 0:
            sieve = own
        else:
            features.append(np.c_[own, carry])
            carry = 2 * left_out
        n_verticals, width = vertical_of[:end].max() + 1, own.shape[1] + (index > 0)
        stages.append((sum(map(len, sources)), end - start, n_verticals, first_feature, width))
        padding = (0, (start - end) % _BLOCK)
        sources.append(np.pad(vertical_of[start:end], padding))
        weights.append(np.pad(cosines[horizontal[start:end]], (padding, (0, 0))))
    norms = np.square(prototypes).sum(axis=(1, 2, 3)) + np.square(places).sum(axis=1)
    return Screen(
        np.array(stages, STAGE),
        patterns.astype(np.float32),
        cosines.astype(np.float32),
        np.stack(np.divmod(np.array(list(numbers), np.int32), size), axis=1),
        np.concatenate(sources),
        np.concatenate(weights, dtype=np.float32).reshape(-1, _BLOCK, size).swapaxes(1, 2).ravel(),
        _in_lines(sieve.T, spare=3 * GROUP_SIZE),
        _in_lines(np.hstack(features)),
        ((1 - SLACK) * norms).astype(np.float32),
    )


def _spans(n_coefficients: int, n_places: int) -> list[tuple[int, int]]:
    """The coefficients of each stage. The sieve and the stage after it both start at the first."""
    widths = STAGE_WIDTHS[: np.searchsorted(np.cumsum(STAGE_WIDTHS), n_coefficients / 2, "right")]
    ends = accumulate((width - 2 for width in widths[1:]), initial=-n_places)
    spans = [(max(start, 0), end) for start, end in pairwise(ends)]
    return [(0, widths[0] - 1 - n_places), *spans] if widths else []


def _in_lines(rows: np.ndarray, spare: int = 0) -> np.ndarray:
    """A float32 copy whose rows are an odd number of cache lines, to spread over the cache."""
    padded = aligned_zeros((len(rows), odd_lines(rows.shape[1] + spare)))
    padded[:, : rows.shape[1]] = rows
    return padded


def _cosine_basis(size: int) -> np.ndarray:
    rows = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _orientation_basis(count: int) -> np.ndarray:
    """The real Fourier basis, since orientation is circular."""
    phases = 2 * np.pi * np.outer(np.arange(count), np.arange(count)) / count
    rows = np.where(np.arange(count)[:, None] <= count // 2, np.cos(phases), np.sin(phases))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
