"""The prototypes of a layer whose units compete."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hmax._checks import check_integer, set_field
from hmax.layers._prototypes import MAX_PROTOTYPES, MAX_SIZE, MAX_VALUE, frozen


@dataclass(frozen=True, eq=False, repr=False)
class Codebook:
    """Prototypes in a space of a few axes, into which each window is projected first.

    Prototype k responds to a window x with ``prototypes[k] @ (axes @ (x - mean))``.

    Parameters
    ----------
    prototypes : (n, d) array
    axes : (d, channel, p, p) array
    mean : (channel, p, p) array
    """

    prototypes: np.ndarray
    axes: np.ndarray
    mean: np.ndarray
    # Back ends keep their own layout of the numbers here.
    plans: dict[Any, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for name in "prototypes", "axes", "mean":
            values = np.asarray(getattr(self, name))
            if values.dtype.kind not in "buif" or not np.all(abs(values * 1.0) <= MAX_VALUE):
                raise ValueError(f"{name} must hold real numbers within +-{MAX_VALUE:g}")
            set_field(self, name, frozen(values, np.float32))
        shape = self.axes.shape
        is_square = len(shape) == 4 and shape[2] == shape[3] and self.axes.size
        if not is_square or self.mean.shape != shape[1:] or self.prototypes.shape[1:] != shape[:1]:
            raise ValueError(
                "a codebook needs prototypes of shape (n, d), axes of (d, channels, p, p) and a "
                f"mean of (channels, p, p), not {self.prototypes.shape}, {shape} and "
                f"{self.mean.shape}"
            )
        check_integer("the side of a prototype", self.size, 1, MAX_SIZE)
        check_integer("the number of prototypes", len(self), 1, MAX_PROTOTYPES)

    def __len__(self) -> int:
        return len(self.prototypes)

    def __repr__(self) -> str:
        return f"Codebook({len(self)} of {self.size} x {self.size})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Codebook, (self.prototypes, self.axes, self.mean)

    @property
    def size(self) -> int:
        """The side of a window, in cells that it reads."""
        return self.axes.shape[2]

    @property
    def weights(self) -> np.ndarray:
        """Each prototype as weights on a window: an (n, channel, p, p) array."""
        return np.tensordot(self.prototypes, self.axes, 1)
