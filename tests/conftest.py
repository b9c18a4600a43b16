import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import hmax

settings.register_profile("hmax", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("hmax")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of third-party data, which cannot ship."""
    if not os.environ.get("HMAX_DATA"):
        pytest.skip("HMAX_DATA is not set")
    return Path(os.environ["HMAX_DATA"])


@pytest.fixture(scope="module", params=hmax.kernel_info()["available"])
def variant(request):
    """Run the test once on each kernel variant that this CPU has."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HMAX_KERNELS", request.param)
        yield request.param


@pytest.fixture(scope="session")
def golden():
    """Outputs of other implementations, by file name."""
    files = (Path(__file__).parent / "golden").glob("*.npz")
    return {file.stem: dict(np.load(file)) for file in files}
