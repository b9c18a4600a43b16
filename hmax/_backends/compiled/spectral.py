"""Plans for applying large filters through a Fourier transform down the columns.

A filter of radius h then takes h + 1 multiplications a pixel instead of about 0.4 h^2. But rounding
error spreads from bright pixels to dark ones, where S1's division magnifies it. So a strip takes
this path only if none of its windows is too dark, and is otherwise filtered directly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hmax._backends.compiled.factor import Component

LENGTHS = (64, 108, 144, 192)
LEAST_RADIUS = 7
# The least length of a window's pixels, over the image's peak. It keeps S1's error near 1e-6.
DARKEST = 1 / 8
# A transform of some length costs as much as filtering this share of that many rows directly.
COST = 0.7


@dataclass(frozen=True)
class Transform:
    length: int
    half: int  # rows of a tile in the real part; as many more are in the imaginary part
    order: np.ndarray  # digit-reversed, in which the kernel takes its input
    rows: np.ndarray  # the tile's row for each place in the real part, then the imaginary
    twiddles: np.ndarray

    @property
    def least_rows(self) -> int:
        """A tile with fewer rows is cheaper to filter directly."""
        return int(COST * self.length)


def choose_length(n_rows: int, radius: int) -> int:
    """The cheapest length for an image, or 0 if filtering directly is cheaper."""
    costs: dict[int, float] = {0: n_rows}
    for length in (length for length in LENGTHS if length > 2 * radius):
        n_tiles, rest = divmod(n_rows, 2 * (length - 2 * radius))
        costs[length] = n_tiles * COST * length + min(rest, COST * length)
    return min(costs, key=costs.__getitem__)


@cache
def plan_transform(length: int, radius: int) -> Transform:
    indices, twiddles = np.zeros(1, int), [np.empty(0)]
    while (span := len(indices)) < length:
        radix = 3 if length // span % 3 == 0 else 4
        angles = -2 * np.pi * np.outer(range(1, span), range(1, radix)) / (span * radix)
        twiddles.append(np.stack([np.cos(angles), np.sin(angles), -np.sin(angles)], -1).ravel())
        indices = (radix * indices + np.arange(radix)[:, None]).ravel()
    # Transforming twice reverses, so rows go in reversed. They are rotated so that the results,
    # at the end of the real part and the start of the imaginary part, follow each other.
    half = length - 2 * radius
    top, bottom = ((shift - indices) % length - radius for shift in (-radius, radius))
    return Transform(
        length,
        half,
        indices.astype(np.int32),
        np.r_[top, half + bottom].astype(np.int32),
        np.concatenate(twiddles, dtype=np.float32),
    )


def spectrum(component: Component, order: np.ndarray) -> np.ndarray:
    """The (frequency, u) weights of a component, with the factor -i of an odd one left out."""
    length = len(order)
    phases = 2 * np.pi * np.outer(order, range(len(component.quadrant))) / length
    return (np.sin if component.row_parity else np.cos)(phases) @ component.quadrant * 2 / length
