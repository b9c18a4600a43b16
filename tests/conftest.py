import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("hmax", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("hmax")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of third-party data, which cannot ship."""
    if not os.environ.get("HMAX_DATA"):
        pytest.skip("HMAX_DATA is not set")
    return Path(os.environ["HMAX_DATA"])
