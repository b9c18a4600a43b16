"""The four workloads, each as a call of hmax's public interface and of the PyTorch baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import baseline_torch as baseline
import numpy as np
import torch

import hmax

NAMES = ("standard", "faces", "gabor C1", "universal")


@dataclass(frozen=True)
class Workload:
    images: np.ndarray
    model: hmax.HMAX | hmax.StandardHMAX
    ours: Callable[[np.ndarray], object]
    theirs: Callable[[np.ndarray], object]


def photographs(count: int, size: int, split: str = "test") -> np.ndarray:
    """Prototypes come from the "train" photographs, and are matched against the others."""
    return hmax.stimuli.scene_crops(count, size, split=split, random_state=0)


def set_threads(workload: Workload, n_threads: int) -> None:
    workload.model.set_params(n_threads=n_threads)
    torch.set_num_threads(n_threads)


@cache
def build(name: str) -> Workload:
    """A workload whose two sides have been checked to agree."""
    gabor = name in ("gabor C1", "universal")
    size = 256 if gabor else 128
    images, c1 = photographs(8 if gabor else 64, size), baseline.C1((size, size), gabor)
    if name == "standard":
        model = hmax.StandardHMAX("serre2002")
        workload = Workload(
            images, model, model.transform, lambda xs: [baseline.standard_c2(c1(x)) for x in xs]
        )
    elif name == "gabor C1":
        model = hmax.HMAX("serre2007")
        workload = Workload(
            images,
            model,
            lambda xs: [model.c1(x)[0] for x in xs],
            lambda xs: [c1(x)[0][0].numpy() for x in xs],
        )
    else:
        model = hmax.HMAX("serre2002", n_prototypes=480, patch_size=5)
        if gabor:
            model = hmax.HMAX("serre2007", None, 400, range(2, 17, 2), learning="sample")
        model.set_params(output="distance", alpha=1.0, random_state=0)
        learned = model.fit(photographs(100, size, "train")).prototypes_
        c2 = baseline.LearnedC2([group.copy() for group in learned], gabor)
        workload = Workload(
            images, model, lambda xs: model.transform(xs) ** 2, lambda xs: [c2(c1(x)) for x in xs]
        )
    # The baseline's FFTs and expanded squares are the less accurate side.
    np.testing.assert_allclose(workload.ours(images[:2]), workload.theirs(images[:2]), atol=2e-3)
    return workload
