"""Run a cascade over every place and size in an image."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image

from hmax._threads import thread_map
from hmax.detection._stage import C1_LAYERS, CELL, Stage, c1_cells
from hmax.layers._layers import Layers
from hmax_core.windows import REGION_STEP

LEVELS_PER_OCTAVE = 4
_OVERHANG = 8  # pixels by which a window may cross the frame
_TILE = 512  # pixels of a level that are scanned at once, along each side


class LevelPart(NamedTuple):
    pixels: np.ndarray
    origin: tuple[int, int]  # x and y of its corner in its level
    zoom: tuple[float, float]  # the level's width and height over the image's


class Hits(NamedTuple):
    """The windows of a tile that passed every stage."""

    tile: LevelPart
    corners: np.ndarray  # x and y in the tile
    scores: np.ndarray

    def boxes(self, window: tuple[int, int], margin: float) -> np.ndarray:
        """x0, y0, x1, y1 in the image, less `margin` of the window on every side."""
        size, corners = np.array(window[::-1]), self.corners + self.tile.origin
        inside = np.hstack([corners + margin * size, corners + (1 - margin) * size])
        return inside / (self.tile.zoom * 2)


def scan(
    image: np.ndarray,
    stages: Sequence[Stage],
    zoom: float,
    n_threads: int,
    layers: Layers = C1_LAYERS,
) -> Iterator[Hits]:
    """Search a uint8 image, magnified by `zoom` and then ever smaller."""
    window = stages[0].window
    tiles = (
        tile
        for level in pyramid(Image.fromarray(image), zoom, window)
        for tile in _tiles(level, image.shape, window)
    )
    return filter(None, thread_map(partial(_cascade, layers, stages), tiles, n_threads))


def pyramid(image: Image.Image, zoom: float, window: tuple[int, int]) -> Iterator[Image.Image]:
    levels: list[Image.Image] = []
    while True:
        scale = zoom / 2 ** (len(levels) / LEVELS_PER_OCTAVE)
        width, height = round(image.width * scale), round(image.height * scale)
        if height + _OVERHANG < window[0] or width + _OVERHANG < window[1]:
            return
        # Half an octave up is large enough to lose no detail, and is quicker than the original.
        half_octave = LEVELS_PER_OCTAVE // 2
        has_source = len(levels) >= half_octave and scale < math.sqrt(0.5)
        source = levels[-half_octave] if has_source else image
        levels.append(source.resize((width, height), Image.Resampling.BILINEAR))
        yield levels[-1]


def _tiles(
    level: Image.Image, shape: tuple[int, ...], window: tuple[int, int]
) -> Iterator[LevelPart]:
    """Tiles overlap by a window, so that each window lies in exactly one."""
    padded = np.pad(np.asarray(level), _OVERHANG, "edge")
    zoom = level.width / shape[1], level.height / shape[0]
    for rows in _spans(padded.shape[0], window[0]):
        for cols in _spans(padded.shape[1], window[1]):
            yield LevelPart(
                padded[rows, cols], (cols.start - _OVERHANG, rows.start - _OVERHANG), zoom
            )


def _spans(length: int, window: int) -> Iterator[slice]:
    step = CELL * REGION_STEP
    n_places = (length - window) // step + 1
    n_tiles = math.ceil(n_places * step / _TILE)
    for start, stop in pairwise(n_places * index // n_tiles for index in range(n_tiles + 1)):
        yield slice(start * step, stop * step - CELL + window)


def _cascade(layers: Layers, stages: Sequence[Stage], tile: LevelPart) -> Hits | None:
    """The first stage tries every other cell; the rest also try the cells round its survivors."""
    c1 = c1_cells(tile.pixels[None], layers=layers)
    width = c1.shape[2]
    rows, cols = (np.subtract(tile.pixels.shape, stages[0].window) // CELL + 1).tolist()
    down, across = (np.arange(0, count, REGION_STEP, dtype=np.int32) for count in (rows, cols))
    windows = (down[:, None] * width + across).ravel()
    for index, stage in enumerate(stages):
        if index == 1:
            windows = _with_neighbours(windows, rows, cols, width)
        scores = stage.score(c1, windows)
        passed = scores >= stage.floor
        windows = windows[passed]
        if not len(windows):
            return None
    return Hits(tile, CELL * np.column_stack(np.divmod(windows, width)[::-1]), scores[passed])


def _with_neighbours(windows: np.ndarray, rows: int, cols: int, width: int) -> np.ndarray:
    around = [down * width + across for down in (-1, 0, 1) for across in (-1, 0, 1)]
    near = np.unique(windows[:, None] + np.array(around, np.int32))
    return near[(near >= 0) & (near < rows * width) & (near % width < cols)]
