"""A `Preparation` on tensors, so that gradients reach the image as it was given."""

from functools import lru_cache

import numpy as np
import torch
from PIL.Image import Resampling
from torch import Tensor

from hmax._arrays import divide, like
from hmax._backends.formulas import LUMA, mix_planes
from hmax._images.levels import mend_defects
from hmax._images.preparing import prepare, unit_scale
from hmax._images.resampling import resize
from hmax.layers._preparation import Preparation, Shape


def prepare_exactly(images: Tensor, preparation: Preparation) -> np.ndarray | None:
    """The (image, plane, row, column) pixels that the compiled model would get, or its refusal.

    They settle what is decided by rounding. A numerical gradient could not follow that, so there
    are none for the float64 images that `gradcheck` needs.
    """
    if not isinstance(images, Tensor) or images.ndim != 4 or images.shape[1] not in (1, 3):
        given = tuple(images.shape) if isinstance(images, Tensor) else type(images).__name__
        raise ValueError(f"images must be a tensor of shape (n, 1 or 3, rows, cols), not {given}")
    if not images.numel():
        raise ValueError(f"images is empty, with the shape {tuple(images.shape)}")
    if images.is_meta:
        return None
    block = np.moveaxis(_on_cpu(images), 1, 3)
    names = [f"images[{index}]" for index in range(len(images))]
    prepared = prepare(block if images.shape[1] == 3 else block[..., 0], preparation, names)
    if images.dtype == torch.float64 and images.requires_grad:
        return None
    return np.array([np.moveaxis(np.atleast_3d(image), 2, 0) for image in prepared])


def prepare_tensor(
    images: Tensor, preparation: Preparation, dtype: torch.dtype, exact: np.ndarray | None
) -> Tensor:
    """The same pixels, with gradients. These pass straight through any rounding to 8 bits."""
    black, white = preparation.pixel_range or (0, 255 if images.dtype == torch.uint8 else 1)
    pixels = (images.to(dtype) - black) / (white - black)
    if preparation.colour:
        pixels = pixels.expand(-1, 3, -1, -1)
    elif images.shape[1] == 3:
        pixels = mix_planes(pixels, LUMA)
    if not images.is_meta and preparation.levels not in (None, "kept"):
        pixels = _mended(pixels)
    shape = pixels.shape[2], pixels.shape[3]
    if (wanted := preparation.resized_shape(shape)) != shape:
        pixels = _resized(pixels, wanted, preparation.kept_box(shape), Resampling.BILINEAR)
    if not preparation.thumbnail and preparation.levels not in ("brightened", "stretched"):
        return pixels

    low, high = (extreme((1, 2, 3), keepdim=True) for extreme in (pixels.amin, pixels.amax))
    keeps_black = preparation.levels == "brightened" and not preparation.thumbnail
    low = low.clip(max=0) if keeps_black else low
    pixels = divide(pixels - low, high - low)
    kernel = Resampling.BILINEAR if preparation.colour else Resampling.BICUBIC
    pixels = _resized(pixels, preparation.final_shape(shape), (0, 0, *wanted[::-1]), kernel)
    if exact is None:
        return pixels.clip(0, 1)
    return like(unit_scale(exact), pixels) + (pixels - pixels.detach())


def _on_cpu(images: Tensor) -> np.ndarray:
    is_half = images.dtype in (torch.float16, torch.bfloat16)
    return (images.float() if is_half else images).numpy(force=True)


def _mended(pixels: Tensor) -> Tensor:
    """Hot and dead pixels become constants."""
    given = _on_cpu(pixels)
    mended = np.array([[mend_defects(plane) for plane in image] for image in given])
    if not (changed := mended != given).any():
        return pixels
    return torch.where(torch.tensor(changed, device=pixels.device), like(mended, pixels), pixels)


def _resized(pixels: Tensor, shape: Shape, box: tuple[float, ...], kernel: Resampling) -> Tensor:
    left, top, right, bottom = box
    down = _weights(pixels.shape[2], shape[0], top, bottom, kernel)
    across = _weights(pixels.shape[3], shape[1], left, right, kernel)
    return like(down, pixels) @ pixels @ like(across, pixels).T


@lru_cache(maxsize=16)
def _weights(length: int, count: int, start: float, stop: float, kernel: Resampling) -> np.ndarray:
    """Pillow's own resampling as a (count, length) matrix: what it makes of the identity."""
    identity = np.eye(length, dtype=np.float32)
    return resize(identity, (count, length), (0, start, length, stop), kernel)
