"""Our MAT writer against SciPy's reader."""

import io

import numpy as np
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from hmax._files.matlab_writer import write_mat

MATRICES = hnp.arrays(st.sampled_from(["f4", "f8"]), hnp.array_shapes(min_dims=2, max_dims=2))
TEXTS = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1)


@given(MATRICES, st.lists(TEXTS, min_size=1, max_size=3))
def test_scipy_reads_what_we_write(matrix, texts):
    stream = io.BytesIO()
    write_mat(stream, {"matrix": matrix, "texts": texts})
    found = scipy.io.loadmat(stream)
    np.testing.assert_array_equal(found["matrix"], matrix, strict=True)
    assert [cell.item() for cell in found["texts"].flat] == texts
