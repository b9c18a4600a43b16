"""Where the units of each layer lie on an image. This takes the layers and a shape, no pixels."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hmax.layers._filters import Filters
from hmax.layers._layers import (
    PIXELS,
    Compete,
    Corners,
    Edges,
    Filter,
    GlobalPool,
    Layer,
    Layers,
    Match,
    Opponents,
    Pool,
    Pyramid,
    Receptors,
    RegionPool,
    sees_colour,
)
from hmax.layers._preparation import MAX_SIDE, Shape

CORNERS_SIZE = 3  # a hard-wired unit reads the corners of a 3 x 3 square of cells
MAX_CORNER_CHANNELS = 8


class Axis(NamedTuple):
    """A row or a column of units, in pixels of the image. Pixel 0 reaches from 0 to 1."""

    n_units: int
    start: float  # where the first unit's span begins
    stride: float
    span: float  # the places that a unit pools or matches
    extent: int  # of the whole image
    reach: float = 0  # what its filters add to the span, both ends together

    @property
    def centres(self) -> np.ndarray:
        return self.start + self.span / 2 + self.stride * np.arange(self.n_units)

    def nearest_to(self, other: "Axis") -> np.ndarray:
        """For each unit of another axis, the nearest of these."""
        steps = (other.centres - self.start - self.span / 2) / self.stride
        return np.floor(steps + 0.5).astype(int).clip(0, self.n_units - 1)

    def windows(self, first: int, width: int, stride: int, count: int) -> "Axis":
        """The units that read `width` of these at a time, from unit `first` on."""
        start, span = self.start + first * self.stride, self.span + (width - 1) * self.stride
        return Axis(max(0, count), start, stride * self.stride, span, self.extent, self.reach)


class Grid(NamedTuple):
    """The units of one (channel, row, column) map, and what its channels prefer."""

    channels: int
    down: Axis
    across: Axis
    band: int = 0
    tuning: str = "pixel"  # or "filter", "prototype" or "corners"
    sizes: tuple[int, ...] = ()  # of the filters, in pixels of their scale, or of the prototypes
    first: int = 0  # the number of its first prototype
    filters: Filters | None = None
    zoom: float = 1  # pixels of the image in one pixel of the filters' scale
    angles: tuple[float, ...] = ()  # of edge cells, which have no `filters`

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.down.n_units, self.across.n_units

    @property
    def n_units(self) -> int:
        return self.channels * self.down.n_units * self.across.n_units


Grids = tuple[Grid, ...]


class Windows(NamedTuple):
    """Along one axis, cell i pools `width` inputs from `origin + i * stride`."""

    n_cells: int
    n_live: int  # the cells after these stay zero
    origin: int
    width: int
    stride: int

    @property
    def starts(self) -> np.ndarray:
        return self.origin + self.stride * np.arange(self.n_cells)

    @property
    def weights(self) -> np.ndarray:
        """Those of an average: they rise evenly to the middle, and sum to 1."""
        tent = np.minimum(np.arange(1, self.width + 1), np.arange(self.width, 0, -1))
        return tent / tent.sum()


class _Rivals(NamedTuple):
    """All that geometry needs of a Compete."""

    name: str
    input: str
    strides: tuple[int, ...]
    spacing: int
    n_prototypes: int
    shape: tuple[int, ...]  # of a window


class _Template(NamedTuple):
    """All that geometry needs of a Match, so that the cache keeps no prototypes alive."""

    name: str
    input: str
    overhang: bool
    stride: int
    groups: tuple[tuple[int, int, int, bool], ...]  # count, side, channels, whether it reads all


class TooSmallError(ValueError):
    """No band of an image holds a unit of some layer."""


def lay_out(layers: Layers, shape: Shape) -> dict[str, Grids]:
    """The grids of every layer, by name, for images of this shape."""
    return _lay_out(tuple(map(_outline, layers)), shape)


def check_fits(layers: Layers, shape: Shape, name: str) -> dict[str, Grids]:
    """`lay_out`, but refusing by its name an image on which some units would have no place."""
    try:
        return lay_out(layers, shape)
    except TooSmallError as error:
        low, high = 0, MAX_SIDE
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if _fits(layers, (middle, middle)) else (middle, high)
        raise ValueError(
            f"{name} is {shape[0]} x {shape[1]} pixels, too small for {error}; the minimum is "
            f"{high} x {high}. Enlarge it with `size`, or use smaller patches"
        ) from None


def pooling_windows(layer: Pool, band: int, length: int) -> Windows:
    width, stride = layer.square(band)
    if layer.grid == "closed":
        return Windows(length // stride + 1, length // stride, 0, width, stride)
    count = -(-length // stride)
    if layer.grid == "corner":
        return Windows(count, count, 0, width, stride)
    # An odd excess cannot be shared by the two ends, so then every window takes one more input.
    excess = (count - 1) * stride + width - length
    return Windows(count, count, -((excess + 1) // 2), width + excess % 2, stride)


def overhang_cells(size: int, overhang: bool) -> tuple[int, int]:
    """How far a window may hang over the start and over the end of its input."""
    return (max(size // 2 - 1, 0), size // 2) if overhang else (0, 0)


def window_starts(n_cells: int, size: int, overhang: bool) -> range:
    """The first cell of each window along an axis."""
    before, after = overhang_cells(size, overhang and n_cells > 0)
    return range(-before, n_cells + after - size + 1)


def region_bins(count: int, n_bins: int) -> np.ndarray:
    """Which of `n_bins` equal parts each of a row of units lies in. A region is two such parts."""
    return (2 * np.arange(count) + 1) * n_bins // (2 * max(count, 1))


@lru_cache(maxsize=4096)
def shrinking(length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Bilinear resampling, widened so that nothing aliases: first inputs, and their weights."""
    width = length / count
    n_taps, middles = min(length, int(2 * width) + 1), (np.arange(count) + 0.5) * width
    starts = np.clip(np.floor(middles - width + 0.5), 0, length - n_taps).astype(np.int32)
    offsets = starts[:, None] + np.arange(n_taps) + 0.5 - middles[:, None]
    weights = np.maximum(1 - abs(offsets) / width, 0)
    return starts, weights / weights.sum(axis=1, keepdims=True)


def by_band(grids: Grids) -> list[list[int]]:
    """The indices of the grids that a Pool takes together: the filter sizes of each band."""
    indices = groupby(range(len(grids)), lambda i: (grids[i].first, grids[i].band))
    return [list(run) for _, run in indices]


def by_group(grids: Sequence[Grid]) -> list[list[int]]:
    """The indices of the grids that have the same channels: all bands of one group."""
    return [list(run) for _, run in groupby(range(len(grids)), lambda i: grids[i].first)]


def pooled_grids(layer: Pool, source: Grids) -> Grids:
    """The grids of a Pool before it merges neighbouring scales."""
    grids = []
    for indices in by_band(source):
        grid, axes = source[indices[-1]], []
        for axis in grid.down, grid.across:
            cells = pooling_windows(layer, grid.band, axis.n_units)
            axes.append(axis.windows(cells.origin, cells.width, cells.stride, cells.n_cells))
        sizes = tuple(size for index in indices for size in source[index].sizes)
        grids.append(grid._replace(down=axes[0], across=axes[1], sizes=sizes))
    return tuple(grids)


def merged_scales(layer: Pool, pooled: Grids) -> list[list[int]]:
    """For each map of a Pool, the pooled grids that it merges, finest first."""
    return [
        indices[start : start + layer.n_scales]
        for indices in by_group(pooled)
        for start in range(len(indices) - layer.n_scales + 1)
    ]


def _outline(layer: Layer) -> Layer | _Template | _Rivals:
    if isinstance(layer, Compete):
        sizes = len(layer.codebook), layer.codebook.mean.shape
        return _Rivals(layer.name, layer.input, layer.strides, layer.spacing, *sizes)
    if not isinstance(layer, Match):
        return layer
    groups = tuple(
        (len(group), group.size, group.n_channels, group.reads_all_channels)
        for group in layer.prototypes.groups
    )
    return _Template(
        layer.name, layer.input, layer.prototypes.overhang, layer.prototypes.stride, groups
    )


def _fits(layers: Layers, shape: Shape) -> bool:
    try:
        lay_out(layers, shape)
    except TooSmallError:
        return False
    return True


@lru_cache(maxsize=512)
def _lay_out(layers: tuple[Any, ...], shape: Shape) -> dict[str, Grids]:
    down, across = (Axis(side, 0, 1, 1, side) for side in shape)
    grids: dict[str, Grids] = {PIXELS: (Grid(3 if sees_colour(layers) else 1, down, across),)}
    for layer in layers:
        source = grids[layer.input]
        match layer:
            case Opponents() | Receptors():
                grids[layer.name] = source
            case Pyramid():
                grids[layer.name] = _pyramid(layer, source[0])
            case Filter():
                grids[layer.name] = _filter(layer, source)
            case Edges():
                grids[layer.name] = tuple(_edges(layer, scale) for scale in source)
            case _Rivals():
                grids[layer.name] = _compete(layer, source)
            case RegionPool():
                grids[layer.name] = tuple(_regions(layer, grid) for grid in source)
            case Pool():
                grids[layer.name] = _pool(layer, source)
            case _Template():
                grids[layer.name] = _match(layer, source)
            case Corners():
                grids[layer.name] = _corners(layer, source)
            case GlobalPool():
                whole = [Axis(1, 0, side, side, side) for side in shape]
                grids[layer.name] = tuple(
                    source[first]._replace(down=whole[0], across=whole[1], band=-1)
                    for first, *_ in by_group(source)
                )
    return grids


def _pyramid(layer: Pyramid, image: Grid) -> Grids:
    grids = []
    for scale in range(layer.n_scales):
        axes = []
        for axis in image.down, image.across:
            count = max(1, round(axis.n_units / layer.step**scale))
            width = axis.n_units / count
            axes.append(Axis(count, 0, width, width, axis.extent, reach=width if scale else 0))
        grids.append(Grid(image.channels, axes[0], axes[1], band=scale))
    return tuple(grids)


def _filter(layer: Filter, scales: Grids) -> Grids:
    grids = []
    n_filters = len(layer.filters(layer.sizes[0][0]))
    for scale in scales:
        for index, sizes in enumerate(layer.sizes):
            for size in sizes:
                added = size - 1 + 4 * (layer.contrast_window // 2)
                down, across = (
                    axis._replace(reach=axis.reach + added * axis.stride)
                    for axis in (scale.down, scale.across)
                )
                band, zoom = scale.band * len(layer.sizes) + index, (down.span + across.span) / 2
                tuning = "filter", (size,), 0, layer.filters, zoom
                grids.append(Grid(scale.channels * n_filters, down, across, band, *tuning))
    return tuple(grids)


def _edges(layer: Edges, scale: Grid) -> Grid:
    down, across = (axis.windows(0, 2, 1, axis.n_units - 1) for axis in (scale.down, scale.across))
    channels = len(layer.angles) * (2 if layer.signed else 1)
    return Grid(channels, down, across, scale.band, "filter", (2,), angles=layer.angles)


def _compete(layer: _Rivals, source: Grids) -> Grids:
    channels, size, _ = layer.shape
    if channels != _channels_of(layer, source):
        raise ValueError(
            f"the codebook of {layer.name} reads {channels} channels, but {layer.input} has "
            f"{source[0].channels}"
        )
    grids, width = [], (size - 1) * layer.spacing + 1
    for grid in source:
        if stride := layer.strides[grid.band % len(layer.strides)]:
            down, across = (
                axis.windows(0, width, stride, (axis.n_units - width) // stride + 1)
                for axis in (grid.down, grid.across)
            )
            grids.append(Grid(layer.n_prototypes, down, across, grid.band, "prototype", (size,)))
    if not grids:
        raise ValueError(f"the strides of {layer.name} skip every band of {layer.input}")
    return tuple(grids)


def _regions(layer: RegionPool, grid: Grid) -> Grid:
    def of(axis: Axis) -> Axis:
        # Each unit of the input stands for one stride, and reaches past that by the rest.
        rest, step = axis.span - axis.stride, axis.n_units * axis.stride / (layer.n_regions + 1)
        start = axis.start + rest / 2 if axis.n_units else axis.extent / 2
        return Axis(layer.n_regions, start, step, 2 * step, axis.extent, axis.reach + rest)

    return grid._replace(down=of(grid.down), across=of(grid.across))


def _pool(layer: Pool, source: Grids) -> Grids:
    n_bands = 1 + max(grid.band for grid in source)
    if n_bands % len(layer.window) or layer.n_scales > n_bands:
        raise ValueError(
            f"{layer.name} has {len(layer.window)} windows and pools {layer.n_scales} scales, "
            f"which does not fit the {n_bands} bands of {layer.input}"
        )
    pooled, grids = pooled_grids(layer, source), []
    for finest, *coarser in merged_scales(layer, pooled):
        grid = pooled[finest]
        for other in (pooled[index] for index in coarser if pooled[index].n_units):
            # The coarser square is wider, and may lie up to half its stride to either side.
            down, across = (
                own._replace(reach=max(own.reach, wide.span + wide.reach + wide.stride - own.span))
                for own, wide in ((grid.down, other.down), (grid.across, other.across))
            )
            grid = grid._replace(down=down, across=across)
        grids.append(grid)
    return tuple(grids)


def _match(layer: _Template, source: Grids) -> Grids:
    grids: list[Grid] = []
    first, channels = 0, _channels_of(layer, source)
    for count, size, needed, reads_all in layer.groups:
        if needed > channels or (needed < channels and reads_all):
            raise ValueError(
                f"prototypes have {needed} channels, but {layer.input} has {channels}; this "
                f"preset needs (n, {channels}, p, p), that is (prototype, orientation, row, column)"
            )
        maps = _slide(layer.name, source, size, layer.overhang, layer.stride)
        grids += [Grid(count, *axes, "prototype", (size,), first) for axes in maps]
        first += count
    return tuple(grids)


def _corners(layer: Corners, source: Grids) -> Grids:
    channels = _channels_of(layer, source)
    if channels > MAX_CORNER_CHANNELS:
        raise ValueError(
            f"{layer.input} has {channels} orientations; standard HMAX has a unit for every "
            f"four, so it takes at most {MAX_CORNER_CHANNELS}. Use HMAX instead"
        )
    maps = _slide(layer.name, source, CORNERS_SIZE, overhang=False, stride=1)
    return tuple(Grid(channels**4, *axes, "corners", (CORNERS_SIZE,)) for axes in maps)


def _channels_of(layer: Layer | _Template | _Rivals, source: Grids) -> int:
    if len(by_group(source)) > 1:
        raise ValueError(
            f"{layer.name} cannot read {layer.input}, whose prototypes have several sizes and so "
            "lie on different grids; give it an input with one size"
        )
    return source[0].channels


def _slide(
    name: str, source: Grids, size: int, overhang: bool, stride: int
) -> list[tuple[Axis, Axis, int]]:
    """The axes and the band of the windows of one size, on each map of the source."""
    first, maps = -overhang_cells(size, overhang)[0], []
    for grid in source:
        down, across = (
            axis.windows(
                first, size, stride, len(window_starts(axis.n_units, size, overhang)[::stride])
            )
            for axis in (grid.down, grid.across)
        )
        maps.append((down, across, grid.band))
    if not any(down.n_units and across.n_units for down, across, _ in maps):
        raise TooSmallError(f"{name.upper()} units {size} cells wide")
    return maps
