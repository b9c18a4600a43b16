"""Rewrite the filters of one size as a few cheap components.

A filter is the sum of four parts, each even or odd down the rows and along the columns, and a part
is known from one quadrant. Parts of different orientations are often multiples or mixtures of each
other (the bank is steerable), so only independent ones become components. Each is then a short
sum of separable terms, or is folded once more about the diagonal and applied directly, or goes
through a Fourier transform.
All of this is found numerically, so it serves users' own filters too.
"""

from dataclasses import dataclass

import numpy as np

# Filters have unit length, so this is far below float32 rounding.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Component:
    """`quadrant[v, u]` weighs the signed sum of the four pixels at (+-v, +-u)."""

    row_parity: int  # 0 even, 1 odd
    col_parity: int
    quadrant: np.ndarray
    mixing: np.ndarray  # how much of this component each orientation holds
    diagonal_parity: int | None = None


@dataclass(frozen=True)
class Factors:
    separable: bool  # whether that is cheaper than applying the folded components
    whole: list[Component]
    folded: list[Component]
    corner: np.ndarray  # the constant that `folded` leaves out of each orientation


def factor(filters: np.ndarray) -> Factors:
    """`filters` is an (orientation, n, n) array."""
    whole = _components(filters, about_diagonal=False)
    # A masked filter is constant in its corners. Without that constant, the corners need no taps.
    corner = filters[:, [0, 0, -1, -1], [0, -1, 0, -1]].mean(axis=1)
    corner[abs(corner) < NEGLIGIBLE] = 0
    folded = _components(filters - corner[:, None, None], about_diagonal=True)

    radius = filters.shape[-1] // 2
    separable_cost = sum(len(separable_terms(part)) for part in whole) * 3 * (radius + 1)
    direct_cost = sum(np.count_nonzero(np.tril(part.quadrant)) for part in folded) * 2
    return Factors(separable_cost <= direct_cost, whole, folded, corner)


def separable_terms(component: Component) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of (vertical, horizontal) weights whose outer products add up to the quadrant."""
    vertical, strengths, horizontal = np.linalg.svd(component.quadrant)
    kept = np.flatnonzero(strengths > NEGLIGIBLE)
    return [(vertical[:, term] * strengths[term], horizontal[term]) for term in kept]


def _components(filters: np.ndarray, about_diagonal: bool) -> list[Component]:
    radius = filters.shape[-1] // 2
    # Folding counts the middle row and column twice.
    counts = np.r_[2, np.ones(radius)]
    components = []
    for row_parity, col_parity in ((0, 0), (1, 1), (0, 1), (1, 0)):
        part = filters + (-1) ** row_parity * filters[:, ::-1]
        part = part + (-1) ** col_parity * part[:, :, ::-1]
        part = part[:, radius:, radius:] / (4 * np.outer(counts, counts))
        halves: dict[int | None, np.ndarray] = {None: part}
        if about_diagonal:
            halves = {0: (part + part.swapaxes(1, 2)) / 2, 1: (part - part.swapaxes(1, 2)) / 2}
        for diagonal_parity, half in halves.items():
            components += [
                Component(row_parity, col_parity, quadrant, mixing, diagonal_parity)
                for quadrant, mixing in _independent(np.where(abs(half) < 1e-12, 0, half))
            ]
    return components


def _independent(quadrants: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """A basis for the quadrants, and the weight of each of its members in every one of them."""
    rows = quadrants.reshape(len(quadrants), -1)
    basis, rest = [], rows
    # Pivoting on the largest remainder keeps the weights small, and rounding error with them.
    while (lengths := np.linalg.norm(rest, axis=1)).max() > NEGLIGIBLE:
        basis.append(int(np.argmax(lengths > 0.5 * lengths.max())))
        direction = rest[basis[-1]] / lengths[basis[-1]]
        rest = rest - np.outer(rest @ direction, direction)
    if not basis:
        return []
    mixing = np.linalg.lstsq(rows[basis].T, rows.T, rcond=None)[0]
    return list(zip(quadrants[basis], mixing, strict=True))
