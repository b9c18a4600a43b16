"""The prototypes' side of the lower bound that hmax_core.search rules positions out with."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hmax.layers.runtime import aligned_zeros
from hmax_core.dispatch import GROUP_SIZE

STAGE = np.dtype(
    [
        (field, np.int32)
        for field in ("first_coefficient", "n_coefficients", "n_verticals", "first_quad", "n_quads")
    ]
)
# A stage's dimensions are coefficients, the norm that they leave out, and a carry.
STAGE_WIDTHS = (8, 12, 16, 32, 48, 64)


@dataclass(frozen=True)
class Screen:
    orientation_basis: np.ndarray
    cosines: np.ndarray
    verticals: np.ndarray  # (orientation pattern, vertical frequency), in order of first use
    coefficients: np.ndarray  # (vertical, horizontal frequency), most telling first
    stages: np.ndarray
    weights: np.ndarray  # (group, quad, 4 * GROUP_SIZE); quad 0 meets the window's place


def build_screen(
    prototypes: np.ndarray, places: np.ndarray, centred: bool, max_width: int
) -> tuple[Screen, np.ndarray]:
    """The screen, and an order of the prototypes that puts similar ones into the same group."""
    count, n_orientations, size, _ = prototypes.shape
    patterns, cosines = _orientation_basis(n_orientations), _cosine_basis(size)
    spectra = patterns @ (cosines @ prototypes @ cosines.T).reshape(count, n_orientations, -1)
    spectra = spectra.reshape(count, -1)
    # Centring a window changes its first coefficient alone, so leaving that out spares the work.
    ranking = np.argsort(-spectra[:, int(centred) :].var(axis=0), kind="stable") + centred
    spectra = spectra[:, ranking]
    order = _group_similar(np.c_[places, spectra[:, :16]], np.arange(count))
    order = np.pad(order, (0, -count % GROUP_SIZE), mode="edge")
    spectra, places = spectra[order], places[order]

    widths = [
        w for w, sum in zip(STAGE_WIDTHS, np.cumsum(STAGE_WIDTHS), strict=True) if sum <= max_width
    ]
    ends = np.cumsum([0, *(width - 2 for width in widths)])
    vertical_of, horizontal = np.divmod(ranking[: ends[-1]], size)
    numbers = {vertical: n for n, vertical in enumerate(dict.fromkeys(vertical_of.tolist()))}
    coefficients = np.c_[[numbers[vertical] for vertical in vertical_of], horizontal]

    zeros = np.zeros(len(order))
    columns, carry, stages, first_quad = [np.c_[zeros, -2 * places, zeros]], zeros + 1, [], 1
    for start, end in pairwise(ends):
        left_out = np.linalg.norm(spectra[:, end:], axis=1)
        columns.append(np.c_[-2 * spectra[:, start:end], -2 * left_out, carry])
        carry, n_quads = 2 * left_out, columns[-1].shape[1] // 4
        with_place = int(start == 0 and places.any())
        n_verticals = coefficients[:end, 0].max() + 1
        stages.append(
            (start, end - start, n_verticals, first_quad - with_place, n_quads + with_place)
        )
        first_quad += n_quads
    screen = Screen(
        patterns.astype(np.float32),
        cosines.astype(np.float32),
        np.stack(np.divmod(np.array(list(numbers), np.int32), size), axis=1),
        np.ascontiguousarray(coefficients, np.int32),
        np.array(stages, STAGE),
        pack_groups(np.hstack(columns)),
    )
    return screen, order


def pack_groups(rows: np.ndarray) -> np.ndarray:
    """(prototype, dimension) weights as the kernels read them: (group, quad, 4 * GROUP_SIZE).

    Missing prototypes and dimensions are zero.
    """
    count, width = rows.shape
    n_groups, n_quads = -(-count // GROUP_SIZE), -(-width // 4)
    packed = aligned_zeros((n_groups, 4 * n_quads, GROUP_SIZE))
    for lane in range(GROUP_SIZE):
        members = rows[lane::GROUP_SIZE]
        packed[: len(members), :width, lane] = members
    return packed.reshape(n_groups, n_quads, -1)


def _cosine_basis(size: int) -> np.ndarray:
    rows = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _orientation_basis(count: int) -> np.ndarray:
    """The real Fourier basis, since orientation is circular."""
    phases = 2 * np.pi * np.outer(np.arange(count), np.arange(count)) / count
    rows = np.where(np.arange(count)[:, None] <= count // 2, np.cos(phases), np.sin(phases))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _group_similar(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Halve the members across their principal axis, at whole groups, until one group is left."""
    if len(members) <= GROUP_SIZE:
        return members
    centred = points[members] - points[members].mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    members = members[np.argsort(centred @ axis, kind="stable")]
    halves = np.split(members, [-(-len(members) // GROUP_SIZE) // 2 * GROUP_SIZE])
    return np.concatenate([_group_similar(points, half) for half in halves])
