"""Local maxima on tensors: where they lie, and computing only those."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmax._backends.compiled.runtime import current_variant, run
from hmax._backends.maps import Formula
from hmax.layers._geometry import Windows
from hmax_core.slopes import SlopeTask

# Pooled values below this are rounding error, as in the compiled kernels. So flat regions give 0.
NOISE_FLOOR = 2e-6


class _Slope(torch.autograd.Function):
    """One slope of the sum in `hmax_core.slopes`. Its gradients are the other two."""

    @staticmethod
    def forward(context: Any, places: Tensor, wanted: int, *three: Tensor) -> Tensor:
        context.save_for_backward(places, *three)
        context.wanted = wanted
        arrays = [each.detach().contiguous().numpy() for each in three]
        arrays[wanted] = np.zeros_like(arrays[wanted])
        run(SlopeTask(current_variant(), places.numpy(), wanted, *arrays), torch.get_num_threads())
        return torch.from_numpy(arrays[wanted])

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        places, *three = context.saved_tensors
        three[context.wanted] = slopes
        found: list[Tensor | None] = [None] * 3
        for index, is_needed in enumerate(context.needs_input_grad[2:]):
            if is_needed and index != context.wanted:
                found[index] = _Slope.apply(places, index, *three)
        return None, None, *found


def filter_at(places: Tensor, pixels: Tensor, filters: Tensor) -> Tensor:
    """The dot products of windows at (image, plane, filter, row, column) places."""
    flat, planes = places.flatten(0, 1).flatten(2).contiguous(), pixels.flatten(0, 1)
    each = filters.expand(len(planes), -1, -1, -1)
    return _Slope.apply(flat, 2, planes, each, planes.new_empty(flat.shape)).view(places.shape)


def pool_formula(formula: Formula, down: Windows, across: Windows) -> Tensor:
    n_images, n_planes, _, rows, cols = formula.parts[0].shape
    with torch.no_grad():
        winners = window_winners(formula.evaluate(), down, across).unflatten(1, (n_planes, -1))
    parts = [
        take(part.expand(n_images, n_planes, -1, rows, cols), winners) for part in formula.parts
    ]
    return filled(Formula(formula.function, parts).evaluate(), down, across)


def filled(maxima: Tensor, down: Windows, across: Windows) -> Tensor:
    """Without noise, and with the cells that pool nothing."""
    spare = 0, across.n_cells - across.n_live, 0, down.n_cells - down.n_live
    return functional.pad(functional.threshold(maxima, NOISE_FLOOR, 0), spare)


def take(maps: Tensor, places: Tensor) -> Tensor:
    """The values at places in flattened maps. One channel may stand for them all."""
    flat = maps.flatten(-2)
    count = places.numel() // flat.shape[:-1].numel()
    return flat.gather(-1, places.reshape(*flat.shape[:-1], count)).view(places.shape)


def window_winners(cells: Tensor, down: Windows, across: Windows) -> Tensor:
    """The place of each window's maximum in its flattened map: its column, and then its row."""
    if not (down.n_live and across.n_live):
        return cells.new_zeros((*cells.shape[:2], down.n_live, across.n_live), dtype=torch.long)
    starts = (axis.starts[: axis.n_live, None] + np.arange(axis.width) for axis in (down, across))
    rows, cols = (
        torch.tensor(each.clip(0, length - 1), device=cells.device)
        for each, length in zip(starts, cells.shape[2:], strict=True)
    )
    # Padded so that windows are evenly spaced. The copies are of cells in the same window.
    padded = cells.index_select(2, torch.cat([rows[:-1, : down.stride].flatten(), rows[-1]]))
    strips = padded.unfold(2, down.width, down.stride).transpose(3, 4).amax(3)
    # With columns first, each window's cells are whole rows, which is much faster.
    strips = strips.permute(3, 0, 1, 2).contiguous()
    best = strips[cols].max(1).indices.permute(1, 2, 3, 0)
    best_cols = cols[torch.arange(len(cols), device=cells.device), best]
    candidates = rows[:, None] * cells.shape[3] + best_cols[..., None]
    values = cells.flatten(2).gather(2, candidates.flatten(2)).view(candidates.shape)
    return candidates.gather(4, values.max(4, keepdim=True).indices)[..., 0]
