"""Make hmax/data/stock.npz and colour.npz, from the photographs that ship with hmax.

Usage: python scripts/make_stock.py stock|colour

Saved results depend on these exact numbers, so a released dictionary must never be remade: another
CPU may round differently, and k-means then ends elsewhere.
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np
from cut_outs import cut_outs, tinted

import hmax
from hmax._estimators.hierarchy import preparation_for
from hmax._estimators.learning import cluster_patches
from hmax._estimators.patches import sample_patches
from hmax._files.records import Encoder, write_archive
from hmax.layers import Group, Prototypes

SIDE = 192
MARGIN = SIDE // 3
PATCHES_PER_IMAGE = 6
PREPARATION = hmax.Preparation(area=SIDE**2)
# The side, the number and the locality of each group. The last, small group keeps some layout.
GROUPS = [(2, 300, 0.0), (4, 300, 0.0), (8, 300, 0.0), (2, 100, 10.0)]
COLOUR_GROUPS = [(2, 200, 0.0), (4, 200, 0.0), (2, 100, 10.0)]
N_LUMINANCE_CHANNELS = 8


def make_stock(seed: int = 0) -> Prototypes:
    return learn("stock", cut_outs(400, SIDE, seed), GROUPS, None, seed)


def make_colour(seed: int = 0) -> Prototypes:
    """The stock prototypes on luminance, and then new ones on the two colour planes."""
    images = tinted(cut_outs(400, SIDE, seed), seed)
    colour = learn("colour", images, COLOUR_GROUPS, N_LUMINANCE_CHANNELS, seed)
    stock = hmax.get_model("stock").fit(images).prototypes_
    groups = [dataclasses.replace(group, first_channel=0) for group in stock.groups]
    return colour.replace(groups=[*groups, *colour.groups], alpha=np.r_[stock.alpha, colour.alpha])


def learn(
    preset: str, images: np.ndarray, kinds: list[tuple], first_channel: int | None, seed: int
) -> Prototypes:
    layers, rng = hmax.get_preset(preset).layers, np.random.RandomState(seed)
    preparation = preparation_for(layers).updated(PREPARATION)
    source, groups = hmax.open_images(images), []
    rows = np.repeat(np.arange(len(images)), PATCHES_PER_IMAGE)
    for size, count, locality in kinds:
        [(patches, places)] = sample_patches(
            source, rows, layers, [size], rng, 2, preparation, "all"
        )
        patches = patches[:, first_channel:]
        # A prototype of the empty ground would measure how small an object is, not what it is.
        filled = (patches.max(axis=1) > 0).mean(axis=(1, 2)) > 0.5
        metric = "correlation", locality
        found = cluster_patches(patches[filled], places[filled], count, *metric, rng, 2)
        groups.append(Group(*found, locality, first_channel=first_channel))
    prototypes = Prototypes(groups, 1.0, "correlation", True, layers, preparation)
    # With alpha fitted to large objects alone, all small ones would have a pattern in common.
    varied = [with_margin(image, rng.randint(MARGIN)) for image in images]
    return hmax.HMAX(prototypes=prototypes, alpha="fit").fit(varied).prototypes_


def with_margin(image: np.ndarray, width: int) -> np.ndarray:
    return np.pad(image, [(width, width)] * 2 + [(0, 0)] * (image.ndim - 2), constant_values=128)


if __name__ == "__main__":
    [name] = sys.argv[1:]
    path = Path(hmax.__file__).parent / "data" / f"{name}.npz"
    write_archive(
        path, {"stock": make_stock, "colour": make_colour}[name](), Encoder(), np.savez_compressed
    )
