"""A pytest plugin that lets AddressSanitizer see a kernel leave its scratch.

The library keeps one buffer and only grows it, so an overrun would land in memory that it owns.
"""

from pathlib import Path

import numpy as np
import pytest

from hmax._backends.compiled import runtime
from hmax_core import dispatch


@pytest.fixture(scope="session", autouse=True)
def exact_scratch():
    assert b"__asan_init" in Path(dispatch.__file__).read_bytes(), "this core has no sanitizer"

    def allocate(kind, n_threads, size):
        # NaN, so that a result which depends on what the scratch held before is wrong.
        return np.full((n_threads, max(size, 1)), np.nan, np.float32)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "_scratch", allocate)
        yield
