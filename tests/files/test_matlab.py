"""Our MAT reader and writer, each against SciPy's counterpart."""

import io

import numpy as np
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from hmax.files.matlab_reader import mat_arrays
from hmax.files.matlab_writer import write_mat

DTYPES = st.sampled_from(["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
ARRAYS = hnp.arrays(DTYPES, hnp.array_shapes(min_dims=2, max_dims=4, max_side=4))
MATRICES = hnp.arrays(st.sampled_from(["f4", "f8"]), hnp.array_shapes(min_dims=2, max_dims=2))
TEXTS = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1)


@given(ARRAYS, st.lists(ARRAYS, min_size=1, max_size=3), st.booleans())
def test_we_read_what_scipy_writes(array, cells, compressed):
    stream, cell = io.BytesIO(), np.fromiter(cells, object)
    variables = {"a": array, "other": {"field": "text"}, "a_longer_name": cell}
    scipy.io.savemat(stream, variables, do_compression=compressed)
    stream.seek(0)
    stored = mat_arrays(stream, lambda n_bytes: None)
    assert list(stored) == ["a", "a_longer_name"]
    found = [stored["a"].load(), *stored["a_longer_name"].load().flat]
    for ours, original in zip(found, [array, *cells], strict=True):
        np.testing.assert_array_equal(ours, original, strict=True)


@given(MATRICES, st.lists(TEXTS, min_size=1, max_size=3))
def test_scipy_reads_what_we_write(matrix, texts):
    stream = io.BytesIO()
    write_mat(stream, {"matrix": matrix, "texts": texts})
    found = scipy.io.loadmat(stream)
    np.testing.assert_array_equal(found["matrix"], matrix, strict=True)
    assert [cell.item() for cell in found["texts"].flat] == texts
