"""Make hmax/data/pnas2007.npz, the deep hierarchy, from the photographs that ship with hmax.

Usage: python scripts/make_pnas2007.py

Saved results depend on these exact numbers, so a released dictionary must never be remade.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import hmax
from hmax import cascade
from hmax._backends.compiled import Compiled
from hmax._files.records import Encoder, write_archive
from hmax.layers import Filter, GlobalPool, Group, Layer, Match, Pool, Prototypes, Pyramid

SIGMA = 1 / 3
SHARING = 16  # prototypes with one mask, which the core computes together
IMAGES = hmax.stimuli.scene_crops(250, 256, split="train", random_state=0)


def imprint(
    layers: Sequence[Layer], sizes: Sequence[int], count: int, n_cells: int, seed: int
) -> Prototypes:
    """`count` prototypes of each size. Each copies some cells of the last layer on a photograph."""
    rng, top = np.random.default_rng(seed), layers[-1].name
    n_channels = hmax.Hierarchy(layers).units(top, (256, 256))["channel"].max() + 1
    masks = np.empty((len(sizes), count, n_cells, 3), int)
    for own, size in zip(masks, sizes, strict=True):
        for first in range(0, count, SHARING):
            cells = np.sort(rng.choice(n_channels * size * size, n_cells, replace=False))
            own[first : first + SHARING] = np.c_[np.unravel_index(cells, (n_channels, size, size))]
    values = np.empty(masks.shape[:3], np.float32)
    sources = rng.integers(len(IMAGES), size=values.shape[:2])
    for index, image in enumerate(IMAGES):
        maps = cascade.run(tuple(layers), image[None, None], [top], Compiled(2))[top].arrays
        for group, prototype in np.argwhere(sources == index):
            cells = maps[rng.integers(len(maps))][0]
            row, col = rng.integers(np.subtract(cells.shape[1:], sizes[group] - 1))
            values[group, prototype] = cells[:, row:, col:][tuple(masks[group, prototype].T)]
    groups = [Group(values[i], mask=masks[i], size=size) for i, size in enumerate(sizes)]
    return Prototypes(groups, alpha=2 * SIGMA**2, matching="cosine")


def make() -> tuple[Layer, ...]:
    gabors = hmax.GaborFilters(aspect_ratio=0.3, wavelengths={11: 3.5})
    front = [
        Pyramid("pyramid", "pixels", n_scales=10, step=2**0.25),
        Filter("s1", "pyramid", gabors, sizes=[(11,)], floor=0.1),
        Pool("c1", "s1", window=8, stride=3, n_scales=2),
    ]
    middle = [
        Match("s2", "c1", imprint(front, [3], 2000, n_cells=10, seed=1)),
        Pool("c2", "s2", window=8, stride=3, n_scales=2),
    ]
    return (
        *front,
        *middle,
        # C1 cells overlap so much that every other position gives nearly the same maximum.
        Match(
            "s2b", "c1", imprint(front, range(5, 16, 2), 336, n_cells=100, seed=2).replace(stride=2)
        ),
        GlobalPool("c2b", "s2b"),
        Match("s3", "c2", imprint([*front, *middle], [3], 2000, n_cells=100, seed=3)),
        GlobalPool("c3", "s3"),
    )


if __name__ == "__main__":
    path = Path(hmax.__file__).parent / "data" / "pnas2007.npz"
    write_archive(path, make(), Encoder(), np.savez_compressed)
