"""What single units compute. Every back end shares these, on NumPy arrays or PyTorch tensors."""

import math
from collections.abc import Iterable

import numpy as np

from hmax._arrays import Array, divide, inverse_root, library, like, root
from hmax._backends.maps import Maps
from hmax.layers._layers import DARK_LEVEL, LENGTH_FLOOR, ROOT_FLOOR, Edges, Filter, Match, Pool
from hmax.layers._prototypes import MATCHING_FLOORS, RELATIVE_FLOOR, RELATIVE_LEVEL

LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in Pillow and MATLAB's rgb2gray
RED_GREEN, YELLOW_BLUE = np.array([0.5, -0.5, 0]), np.array([0.25, 0.25, -0.5])


def mix_planes(images: Array, weights: np.ndarray) -> Array:
    """A weighted sum of the red, green and blue of (image, plane, row, column) pixels."""
    return (library(images).moveaxis(images, 1, -1) @ like(weights, images))[:, None]


def opponent_planes(images: Array) -> Array:
    luminance = mix_planes(images, LUMA)
    middle = typical_level(luminance, axis=(2, 3))
    colours = [middle + mix_planes(images, weights) for weights in (RED_GREEN, YELLOW_BLUE)]
    return library(images).hstack([luminance, *colours])


def compressed(pixels: Array) -> Array:
    """What receptors make of pixels."""
    xp = library(pixels)
    peaks = xp.amax(pixels, axis=(1, 2, 3), keepdims=True)
    return xp.sqrt(pixels.clip(min=0) / xp.where(peaks > 0, peaks, 1) + DARK_LEVEL)


def typical_level(values: Array, axis: int | tuple[int, ...]) -> Array:
    """The mean of the values, each weighted by itself, so that empty areas do not count."""
    exact = np.float64 if library(values) is np else None
    squares = (values * values).sum(axis, keepdims=True, dtype=exact)
    return divide(squares, abs(values).sum(axis, keepdims=True, dtype=exact))


def simple_cells(layer: Filter, responses: Array, energies: Array, is_live: Array) -> Array:
    rectified = abs(responses) if layer.rectification == "full" else responses.clip(min=0)
    return rectified * (is_live * inverse_root(energies))


def edge_cells(layer: Edges, pixels: Array) -> Array:
    """The length of each 2 x 2 gradient times its cosine with each direction, to the eighth."""
    xp, normals = library(pixels), like(layer.normals, pixels)[:, :, None, None]
    right = xp.diff(pixels[:, :, 1:] + pixels[:, :, :-1], axis=3)[:, :, None]
    down = xp.diff(pixels[..., 1:] + pixels[..., :-1], axis=2)[:, :, None]
    across = right * normals[:, 0] + down * normals[:, 1]
    across = xp.concatenate([across, -across], 2).clip(min=0) if layer.signed else abs(across)
    return xp.amax(across * (across * inverse_root(right**2 + down**2)) ** 7, axis=1)


def rooted(layer: Pool, cells: Array) -> Array:
    if not layer.sqrt:
        return cells
    return root(cells + ROOT_FLOOR) - ROOT_FLOOR**0.5 if layer.average else root(cells)


def matched_cells(source: Maps, matching: str) -> Maps:
    """The cells that prototypes are matched with. "relative" divides out the image's contrast."""
    if matching != "relative":
        return source
    gains = RELATIVE_LEVEL / (typical_level(source.rows(), axis=1) + RELATIVE_FLOOR)
    return Maps(source.grids, [a * like(gains[..., None, None], a) for a in source.arrays])


def matches(
    layer: Match,
    values: Array,
    alpha: Array,
    dots: Array,
    energies: Array,
    sums: Array,
    away: Array,
) -> Array:
    """Learned S units, from each window's dot products, sum of squares and sum.

    `values` are the standardised prototypes. Those of correlation matching sum to zero, so the
    window's mean drops out of their dot products.
    """
    matching, count = layer.prototypes.matching, math.prod(values.shape[1:])
    if matching == "correlation":
        energies = (energies - sums**2 / count).clip(min=0)
    if matching in MATCHING_FLOORS:
        floored = energies + count * MATCHING_FLOORS[matching] ** 2
        dots, energies = dots / root(floored), energies / floored
    norms = (values**2).reshape(len(values), -1).sum(axis=1)[:, None, None]
    return tuned(layer, (energies - 2 * dots + norms).clip(min=0) + away, alpha)


def from_places(locality: float, places: Array | None, rows: Array, cols: Array) -> Array:
    """What matching at these fractions of the image adds to each prototype's squared distance."""
    if places is None:
        return like(np.zeros((1, 1, 1)), rows)
    down, across = like(places, rows).T[..., None, None]
    return locality * ((rows - down) ** 2 + (cols - across) ** 2)


def tuned(layer: Match, squared: Array, alpha: Array) -> Array:
    """Turn (..., prototype, row, column) squared distances, which it spoils, into the output."""
    if layer.output != "response":
        return squared if layer.output == "squared" else root(squared)
    with np.errstate(over="ignore", under="ignore"):
        squared /= -alpha[:, None, None]
        return library(squared).exp(squared)


def corner_distances(cells: Array) -> Array:
    """The squared distance from 1 of each choice of channels at the corners of 3 x 3 cells.

    With four channels, unit a + 4b + 16c + 64d reads a at the top left, b at the top right, c at
    the bottom left and d at the bottom right.
    """
    costs = (cells - 1) ** 2
    pairs = costs[:, None, :, :, :-2] + costs[:, :, None, :, 2:]
    pairs = pairs.reshape(len(cells), cells.shape[1] ** 2, *pairs.shape[3:])
    units = pairs[:, None, :, :-2] + pairs[:, :, None, 2:]
    return units.reshape(len(cells), cells.shape[1] ** 4, *units.shape[3:])


def least_places(maps: Iterable[Array]) -> list[Array]:
    """Each unit's least value over (image, unit, row, column) maps, and its map, row and column."""
    best: list[Array] = []
    for index, cells in enumerate(maps):
        if math.prod(cells.shape):
            xp, flat = library(cells), cells.reshape(*cells.shape[:2], -1)
            at, width = flat.argmin(2), cells.shape[3]
            found = [xp.amin(flat, 2), xp.full_like(at, index), at // width, at % width]
            best = best or found
            is_lower = found[0] < best[0]
            best = [xp.where(is_lower, new, old) for new, old in zip(found, best, strict=True)]
    return best


def unit_length(cells: Array) -> Array:
    """Each (channel, row, column) map over its length."""
    return cells / root((cells**2).sum(axis=(-3, -2, -1), keepdims=True) + LENGTH_FLOOR)
