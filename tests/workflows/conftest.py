import numpy as np
import pytest
from PIL import Image

import hmax


@pytest.fixture(scope="session")
def gratings():
    """Twelve noisy gratings: six horizontal, then six vertical."""
    rng = np.random.default_rng(0)
    waves = np.sin(np.arange(64)[:, None] / rng.uniform(1, 2, (12, 1, 1))) * np.ones(64)
    waves[6:] = waves[6:].transpose(0, 2, 1).copy()
    return (128 + 70 * waves + rng.uniform(-50, 50, waves.shape)).astype(np.uint8)


@pytest.fixture
def folder(tmp_path, gratings):
    """The gratings as classes/across/8.png .. 13.png and classes/down/8.png .. 13.png."""
    for index, image in enumerate(gratings):
        path = tmp_path / "classes" / ("across", "down")[index // 6] / f"{8 + index % 6}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return tmp_path / "classes"


@pytest.fixture(scope="session")
def model(gratings):
    return hmax.HMAX(n_prototypes=6, patch_size=3, random_state=0).fit(gratings)
