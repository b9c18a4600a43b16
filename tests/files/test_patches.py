import numpy as np
import pytest
import scipy.io

from hmax._files.patches import read_patches, write_patches

RNG = np.random.default_rng(0)
GROUPS = [RNG.random((n, 4, p, p), np.float32) for n, p in [(3, 4), (1, 2), (3, 5)]]


def cell(*matrices):
    result = np.empty(len(matrices), object)
    for index, matrix in enumerate(matrices):
        result[index] = matrix
    return result


@pytest.mark.parametrize("name", ["patches", "cPatches"])
@pytest.mark.parametrize("oned_as", ["row", "column"])
def test_a_column_is_a_patch_flattened_as_matlab_does(tmp_path, name, oned_as):
    # MATLAB holds a patch as (row, column, orientation), and patch(:) runs down the rows first.
    matrices = [
        np.column_stack([patch.transpose(1, 2, 0).ravel("F") for patch in group])
        for group in GROUPS
    ]
    scipy.io.savemat(tmp_path / "p.mat", {name: cell(*matrices)}, oned_as=oned_as)
    for found, expected in zip(read_patches(tmp_path / "p.mat"), GROUPS, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_written_files_read_back_and_state_their_sizes(tmp_path):
    write_patches(GROUPS, tmp_path / "p.mat")
    for found, expected in zip(read_patches(tmp_path / "p.mat"), GROUPS, strict=True):
        np.testing.assert_array_equal(found, expected)
    sizes = scipy.io.loadmat(tmp_path / "p.mat")["patchSizes"]
    assert sizes.T.tolist() == [[4, 4, 4, 3], [2, 2, 4, 1], [5, 5, 4, 3]]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"other": np.ones((16, 2))}, "named 'patches'"),
        ({"patches": np.ones((16, 2))}, "cell array"),
        ({"patches": cell(np.ones((16, 2)), np.ones((17, 2)))}, "cell 2 is 17 x 2"),
        ({"patches": cell(np.ones((16, 0)))}, "cell 1 is 16 x 0"),
        ({"patches": cell(np.ones((16, 2)), "text")}, "cell 2 .*real numbers"),
        ({"patches": cell(np.full((16, 2), np.nan))}, "NaN"),
        ({"patches": cell(np.ones((64, 2))), "patchSizes": [[8], [2], [4], [2]]}, "square"),
    ],
)
def test_mismatched_files_are_refused(tmp_path, variables, cause):
    scipy.io.savemat(tmp_path / "p.mat", variables)
    with pytest.raises(ValueError, match=f"p.mat: .*{cause}"):
        read_patches(tmp_path / "p.mat")


def test_writing_refuses_other_shapes(tmp_path):
    with pytest.raises(ValueError, match=r"\(n, 4, p, p\)"):
        write_patches([np.ones((3, 8, 4, 4))], tmp_path / "p.mat")
    assert not list(tmp_path.iterdir())
