"""Make hmax/data/natural.npz, the "natural" dictionary, from the photographs that ship with hmax.

Usage: python scripts/make_natural.py

Saved results depend on these exact numbers, so a released dictionary must never be remade: another
CPU may round differently, and k-means then ends elsewhere.
"""

from pathlib import Path

import numpy as np

import hmax
from hmax.stimuli import scene_crops

SIZES = list(range(2, 17, 2))
N_LEVELS = 64  # finer steps would only make the file larger
WIDENING = 2  # without it, small line drawings, being far from any photograph, all respond with 0

# K-means, because random patches give features that are far more alike at the large sizes.
learner = hmax.HMAX(
    "gabor", n_prototypes=400, patch_size=SIZES, patches_per_image=10, alpha=1.0, random_state=0
)
groups = learner.fit(scene_crops(1000, 192, split="train", random_state=0)).prototypes_
step = max(group.max() for group in groups) / np.float32(N_LEVELS - 1)
levels = [np.rint(group / step).astype(np.uint8) for group in groups]

# A larger image offers closer matches, so alpha is fitted over the usual range of stimulus sizes.
reference = [
    crop
    for count, side in [(150, 64), (200, 128), (100, 256)]
    for crop in scene_crops(count, side, split="train", random_state=side)
]
model = hmax.HMAX("gabor", [group * step for group in levels], alpha="fit").fit(reference)

np.savez_compressed(
    Path(hmax.__file__).parent / "data" / "natural.npz",
    sizes=SIZES,
    step=step,
    alpha=WIDENING * model.alpha_,
    **{f"levels_{size}": group for size, group in zip(SIZES, levels, strict=True)},
)
