"""Train a cascade, a stage at a time, on the mistakes that it makes in object-free scenes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from hmax.detection._boxes import LOWEST_SCORE
from hmax.detection._scan import LEVELS_PER_OCTAVE, scan
from hmax.detection._stage import CELL, Stage, c1_cells, whole_images, window_shape
from hmax.detection._tuning import Tuner
from hmax_core.windows import REGION_STEP

_N_ROUNDS = 6
_BATCH_OBJECTS, _BATCH_BACKGROUNDS = 48, 80
_LOST_OBJECTS = 0.015  # the share of the training objects that each early stage may reject
_MINED_PER_STEP = 25
_PADDED = 1.25  # the size of a crop after `padded`, over its size before


@dataclass
class Trainer:
    crops: Sequence[np.ndarray]
    scenes: Sequence[np.ndarray]
    regions: tuple[int, int]
    mirror: bool
    n_steps: int
    n_threads: int
    rng: np.random.Generator

    def cascade(self, sizes: Sequence[int]) -> list[Stage]:
        quota = self.n_steps // _N_ROUNDS * _MINED_PER_STEP
        stages: list[Stage] = []
        hard = self._random_backgrounds(quota)
        ordinary = hard[: quota // 8]
        for n_prototypes in sizes:
            # A stage must tolerate half the distance between the windows that it is tried on.
            shift = CELL / 2 * (1 if stages else REGION_STEP)
            tuner = Tuner(self._objects(n_prototypes, shift), self.regions, self.rng)
            for progress in np.array_split(np.linspace(0, 1, self.n_steps, False), _N_ROUNDS):
                if progress[0] > 0:
                    stage = tuner.stage(LOWEST_SCORE)
                    kept = np.argsort(-self._scores(stage, hard), kind="stable")[: 2 * quota]
                    hard = np.concatenate([hard[kept], self._false_alarms([*stages, stage], quota)])
                self._descend(tuner, progress, shift, np.concatenate([ordinary, hard]))
            scores = self._scores(tuner.stage(), self._objects(3000, shift))
            stages.append(tuner.stage(min(float(np.quantile(scores, _LOST_OBJECTS)), -1.0)))
        return [*stages[:-1], stages[-1]._replace(floor=LOWEST_SCORE)]

    def _scores(self, stage: Stage, windows: np.ndarray) -> np.ndarray:
        batches = np.array_split(windows, len(windows) // 256 + 1)
        c1s = (c1_cells(batch, self.n_threads) for batch in batches)
        return np.concatenate([stage.score(c1, whole_images(c1), self.n_threads) for c1 in c1s])

    def _descend(
        self, tuner: Tuner, progress: np.ndarray, shift: float, backgrounds: np.ndarray
    ) -> None:
        labels = np.repeat([1, 0], [_BATCH_OBJECTS, _BATCH_BACKGROUNDS])
        for done in progress.tolist():
            chosen = backgrounds[self.rng.integers(len(backgrounds), size=_BATCH_BACKGROUNDS)]
            batch = np.concatenate([self._objects(_BATCH_OBJECTS, shift), chosen])
            if self.mirror:
                batch[::2] = batch[::2, :, ::-1]
            pace = min(0.05 + 20 * done, (1 + math.cos(math.pi * done)) / 2)
            tuner.step(batch, labels, pace, self.n_threads)

    def _objects(self, count: int, shift: float) -> np.ndarray:
        """Random crops as a scan would meet them: a little off in place and size."""
        rows, cols = window_shape(self.regions)
        windows = np.empty((count, rows, cols), np.uint8)
        room = 0.99 * (_PADDED - 2 ** (0.5 / LEVELS_PER_OCTAVE)) / 2
        reach = min(shift / cols, room), min(shift / rows, room), 0.5
        jitter = self.rng.uniform(-1, 1, (count, 3)) * reach
        chosen = self.rng.integers(len(self.crops), size=count)
        for window, index, (x, y, level) in zip(windows, chosen, jitter.tolist(), strict=True):
            picture, half = Image.fromarray(self.crops[index]), 2 ** (level / LEVELS_PER_OCTAVE) / 2
            width, height = picture.size
            left, right = (width * (0.5 + edge / _PADDED) for edge in (x - half, x + half))
            top, bottom = (height * (0.5 + edge / _PADDED) for edge in (y - half, y + half))
            box = left, top, right, bottom
            window[:] = np.asarray(picture.resize((cols, rows), Image.Resampling.BILINEAR, box))
        return windows

    def _random_backgrounds(self, count: int) -> np.ndarray:
        rows, cols = window_shape(self.regions)
        windows = np.empty((count, rows, cols), np.uint8)
        for window in windows:
            scene = Image.fromarray(self.scenes[int(self.rng.integers(len(self.scenes)))])
            size, across, down = self.rng.random(3)
            zoom = min(scene.height / rows, scene.width / cols, 8) ** size
            left = int(across * (scene.width - zoom * cols))
            top = int(down * (scene.height - zoom * rows))
            box = left, top, left + int(zoom * cols), top + int(zoom * rows)
            window[:] = np.asarray(scene.resize((cols, rows), Image.Resampling.BILINEAR, box))
        windows[::50] = windows[::50, :1, :1]  # a blank window is never an object
        return windows

    def _false_alarms(self, stages: list[Stage], count: int) -> np.ndarray:
        """Scan scenes, each at new sizes, until there are `count` false alarms or none is left."""
        found: list[np.ndarray] = []
        for index in self.rng.permutation(len(self.scenes)):
            found += self._worst_windows(stages, self.scenes[index], count)
            if len(found) >= count:
                break
        return np.array(found, np.uint8).reshape(-1, *stages[0].window)

    def _worst_windows(
        self, stages: list[Stage], scene: np.ndarray, count: int
    ) -> Iterator[np.ndarray]:
        rows, cols = stages[0].window
        zoom = 2 ** -self.rng.uniform(0, 0.5)
        # No one tile may fill the quota, or a single texture would stand for all backgrounds.
        most = max(10, count // (8 * len(self.scenes)))
        for hits in scan(scene, stages, zoom, self.n_threads):
            corners = hits.corners[np.argsort(-hits.scores, kind="stable")]
            _, distinct = np.unique(corners // 8, axis=0, return_index=True)
            for x, y in corners[np.sort(distinct)[:most]].tolist():
                yield hits.tile.pixels[y : y + rows, x : x + cols].copy()


def padded(crop: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """A crop at 1.6 times the window's size, with room round it for shifts."""
    rows, cols = (8 * round(side / 5) for side in window)
    resized = Image.fromarray(crop).resize((cols, rows), Image.Resampling.BICUBIC)
    return np.pad(np.asarray(resized), [(rows // 8,) * 2, (cols // 8,) * 2], "reflect")
