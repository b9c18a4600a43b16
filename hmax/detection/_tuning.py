"""Tune a stage's prototypes and read-out together, by gradient descent on the logistic loss."""

import numpy as np
from scipy.special import expit

from hmax._backends.compiled.runtime import current_variant, run
from hmax.detection._stage import PATCH, Stage, c1_cells, whole_images
from hmax_core.windows import GROUP_SIZE, GradientTask

_RATE = 6e-3
_WEIGHT_DECAY = 0.05
_MOMENTUM, _MEMORY = 0.9, 0.995  # Adam's two decay rates
_NEGLIGIBLE = 0.01  # a window with a smaller error is left out of the gradient


class Tuner:
    """Adam with weight decay. It works on standardised C1, where steps are better conditioned."""

    def __init__(
        self, objects: np.ndarray, regions: tuple[int, int], rng: np.random.Generator
    ) -> None:
        """Imprint one prototype from a random patch of each window in `objects`."""
        c1, n_prototypes = c1_cells(objects), len(objects)
        self._mean, self._spread = float(c1.mean()), max(float(c1.std()), 1e-3)
        corners = rng.integers(np.subtract(c1.shape[1:3], PATCH - 1), size=(n_prototypes, 2))
        patches = np.array([
            cells[y : y + PATCH, x : x + PATCH] for cells, (y, x) in zip(c1, corners, strict=True)
        ])  # fmt: skip
        patches = (patches - self._mean) / self._spread + rng.normal(size=patches.shape)
        n_groups = n_prototypes // GROUP_SIZE
        parameters = (
            patches.reshape(n_groups, GROUP_SIZE, PATCH, -1) * 0.02,
            np.zeros((n_groups, GROUP_SIZE)),
            np.zeros((n_groups, regions[0] * regions[1], GROUP_SIZE)),
            np.zeros(1),
        )
        self._parameters = [array.astype(np.float32) for array in parameters]
        self._velocities = [np.zeros_like(array) for array in self._parameters]
        self._variances = [np.zeros_like(array) for array in self._parameters]
        self._regions, self._n_steps = regions, 0

    def stage(self, floor: float = 0.0) -> Stage:
        prototypes, biases, weights, intercept = self._parameters
        scaled = prototypes.reshape(*biases.shape, PATCH, PATCH, -1) / self._spread
        return Stage(
            np.ascontiguousarray(np.moveaxis(scaled, 1, -1)),
            biases - self._mean * scaled.sum(axis=(2, 3, 4)),
            weights.reshape(len(weights), *self._regions, GROUP_SIZE).copy(),
            intercept.item(),
            floor,
        )

    def step(self, windows: np.ndarray, labels: np.ndarray, pace: float, n_threads: int) -> None:
        """Learn from one batch, at `pace` times the full rate."""
        stage, c1 = self.stage(), c1_cells(windows, n_threads)
        slots = whole_images(c1)
        errors = (expit(stage.score(c1, slots, n_threads)) - labels).astype(np.float32)
        matter = np.abs(errors) > _NEGLIGIBLE
        slots, errors = slots[matter], errors[matter] / len(labels)
        slopes = [np.zeros_like(array) for array in self._parameters]
        run(GradientTask(current_variant(), c1, slots, stage, errors, slopes[:3]), n_threads)
        slopes[0] = (slopes[0] - self._mean * slopes[1][..., None, None]) / self._spread
        slopes[3] += errors.sum()

        self._n_steps += 1
        rate = _RATE * pace
        unbiased = (1 - _MEMORY**self._n_steps) ** 0.5 / (1 - _MOMENTUM**self._n_steps)
        for parameter, slope, velocity, variance in zip(
            self._parameters, slopes, self._velocities, self._variances, strict=True
        ):
            velocity += (1 - _MOMENTUM) * (slope - velocity)
            variance += (1 - _MEMORY) * (slope * slope - variance)
            parameter *= 1 - rate * _WEIGHT_DECAY
            parameter -= rate * unbiased * velocity / (np.sqrt(variance) + 1e-8)
