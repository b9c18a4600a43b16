"""Best matches on tensors: where they lie, and the cells that they read."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmax._arrays import pad
from hmax._backends.maps import Maps
from hmax.layers._geometry import CORNERS_SIZE


def best_corners(cells: Maps, winners: Tensor) -> Tensor:
    count, far = cells.grids[0].channels, CORNERS_SIZE - 1
    channels = np.indices([count] * 4).reshape(4, -1)[::-1].T
    mask = np.dstack(np.broadcast_arrays(channels, [0, 0, far, far], [0, far, 0, far]))
    corners = read_windows(cells, winners, torch.tensor(mask, device=winners.device), 1, (0, 0))
    return torch.exp((corners - 1).square().sum(-1) / -2)[..., None, None]


def read_windows(
    cells: Maps, winners: Tensor, mask: Tensor, stride: int, margins: tuple[int, int]
) -> Tensor:
    """The (image, unit, cell) values that a (channel, row, column) mask reads at the winners."""
    bands = [pad(array, *margins) for array in cells.arrays]
    # One above the other, so that a mask has the same offsets in every band.
    width = max(band.shape[3] for band in bands)
    atlas = torch.cat([functional.pad(band, (0, width - band.shape[3])) for band in bands], 2)
    tops = torch.tensor(np.cumsum([0, *(band.shape[2] for band in bands)]), device=atlas.device)
    corners = (tops[winners[0]] + stride * winners[1]) * width + stride * winners[2]
    places = corners[..., None] + flat_offsets(mask, *atlas.shape[2:])
    return atlas.flatten(1).gather(1, places.flatten(1)).view(places.shape)


def flat_offsets(mask: Tensor, rows: int, cols: int) -> Tensor:
    channel, row, col = mask.long().unbind(-1)
    return (channel * rows + row) * cols + col
