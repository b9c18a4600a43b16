"""The classifier's layers, and how their codebooks are learned. No label is used."""

from dataclasses import dataclass, replace

import numpy as np

from hmax._estimators.kmeans import kmeans
from hmax._estimators.patches import sample_patches
from hmax._images.prepared import Prepared
from hmax.layers import Codebook, Compete, Edges, Layer, Pool, Pyramid, Receptors, RegionPool
from hmax.layers._layers import PIXELS, Layers, leading_to

N_REGIONS = 3  # along each side of the image
MAX_PATCHES = 100_000  # for one codebook

FRONT = (
    Receptors("receptors", PIXELS),
    Pyramid("pyramid", "receptors", n_scales=5, step=2**0.5),
    Edges("s1", "pyramid"),
    Pool("c1", "s1", window=6, stride=2, sqrt=True, average=True),
    Edges("s1_signed", "pyramid", signed=True),
    Pool("c1_signed", "s1_signed", window=6, stride=2, sqrt=True, average=True),
)

_PATCHES_FOR_EACH_PROTOTYPE = 20
_LEAST_PATCHES = 4000  # which the axes need, however few the prototypes


@dataclass(frozen=True)
class Stream:
    """The recipe for one S2 layer, which a C2 pools in regions, and a C3 over the whole image."""

    suffix: str  # of its layers' names
    input: str
    count: int
    size: int
    strides: tuple[int, ...]  # at each scale of the pyramid; 0 skips it
    n_axes: int
    spacing: int = 2
    floor: float = 1.0
    whitening: float = 0.25  # each axis is divided by its variance to this power

    @property
    def width(self) -> int:
        """The cells that a window spans."""
        return (self.size - 1) * self.spacing + 1


def streams(n_templates: int, sizes: list[int], n_parts: int, whitening: float) -> list[Stream]:
    """Templates of each size, and four kinds of small part."""
    suffixes = ["", *(f"_p{size}" for size in sizes[1:])]
    found = [
        Stream(suffix, "c1", n_templates, size, (0, 2, 2, 0, 0), n_axes=48)
        for suffix, size in zip(suffixes, sizes, strict=True)
    ]
    half = -(-n_parts // 2)
    found += [
        Stream("_parts", "c1", n_parts, 5, (3, 2, 2, 0, 0), n_axes=32),
        Stream("_signed", "c1_signed", n_parts, 4, (3, 0, 2, 0, 1), n_axes=32),
        Stream("_colour", "pyramid", half, 5, (0, 0, 0, 2, 0), 32, 1, 3.0, 0.5),
        Stream("_texture", "c1_signed", half, 3, (3, 0, 0, 0, 0), 32, spacing=1, floor=0.1),
    ]
    return [replace(each, whitening=each.whitening * whitening) for each in found if each.count]


def learn_cascade(
    recipes: list[Stream],
    images: Prepared,
    patches_per_image: int | None,
    rng: np.random.RandomState,
    n_threads: int,
) -> Layers:
    """The front, and on it the layers of each stream."""
    layers: list[Layer] = list(FRONT)
    for stream in recipes:
        count = max(_PATCHES_FOR_EACH_PROTOTYPE * stream.count, _LEAST_PATCHES)
        count = count if patches_per_image is None else patches_per_image * len(images)
        count = max(min(count, MAX_PATCHES), stream.count)
        rows = np.sort(np.resize(np.arange(len(images)), count))
        below = leading_to(FRONT, [stream.input])
        bands = np.flatnonzero(stream.strides).tolist()
        [(patches, _)] = sample_patches(
            images, rows, below, [stream.width], rng, n_threads, band=bands
        )
        patches = patches[:, :, :: stream.spacing, :: stream.spacing]
        codebook = learn_codebook(patches, stream, rng, n_threads)
        s2, c2, c3 = (name + stream.suffix for name in ("s2", "c2", "c3"))
        layers += [
            Compete(s2, stream.input, codebook, stream.strides, stream.spacing, stream.floor),
            RegionPool(c2, s2, N_REGIONS),
            RegionPool(c3, c2),
        ]
    return leading_to(layers, [layer.name for layer in layers[len(FRONT) :]])


def learn_codebook(
    patches: np.ndarray, stream: Stream, rng: np.random.RandomState, n_threads: int
) -> Codebook:
    """The patches' principal axes, partly whitened, and a wide choice of directions in them.

    Neighbouring cells are so correlated that a raw prototype would match any strong contour.
    Whitening discounts what all patches share.
    """
    rows = patches.reshape(len(patches), -1).astype(np.float64)
    rows /= np.sqrt(np.square(rows).sum(axis=1, keepdims=True) + stream.floor)
    mean = rows.mean(axis=0)
    rows -= mean
    variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    variances, directions = variances[-stream.n_axes :], directions.T[-stream.n_axes :]
    # The floors keep axes that hold only noise, or nothing, from being magnified.
    gains = (variances.clip(min=0) + 0.1 * variances.mean() + 1e-6) ** -stream.whitening
    axes = directions * (gains / np.sqrt(variances @ gains**2 + 1e-6))[:, None]
    # The seeds of k-means are patches that lie far apart. Moving them on gained nothing.
    prototypes = kmeans(_unit(rows @ axes.T), stream.count, rng, n_threads, max_iterations=0)
    shape = patches.shape[1:]
    return Codebook(prototypes, axes.reshape(-1, *shape), mean.reshape(shape))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
