import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

import hmax

FRAMES = hmax.stimuli.scene_crops(7, 64, random_state=0)[:, :48]


def save_movie(path, **options):
    if path.suffix == ".tif":
        tifffile.imwrite(path, FRAMES, imagej=True)
    elif path.suffix in (".mp4", ".mkv"):
        with pytest.importorskip("av").open(path, "w", options=options) as movie:
            video = movie.add_stream("mpeg4", rate=10, width=64, height=48, bit_rate=10**7)
            for frame in FRAMES:
                picture = pytest.importorskip("av").VideoFrame.from_ndarray(frame, "gray")
                movie.mux(video.encode(picture))
            movie.mux(video.encode())
    else:
        first, *others = map(Image.fromarray, FRAMES)
        first.save(path, save_all=True, append_images=others, lossless=True)


@pytest.mark.parametrize("suffix", ["gif", "tif", "png", "webp", "mp4", "mkv"])
def test_a_movie_gives_a_named_row_for_each_frame(tmp_path, suffix):
    save_movie(tmp_path / f"film.{suffix}")
    Image.fromarray(FRAMES[0]).save(tmp_path / "still.gif")
    for step, rows in (1, range(7)), (3, [0, 3, 6]):
        found = hmax.features(tmp_path, layer="pixels", size="native", step=step)
        assert found.names == [*(f"film.{suffix}[{row}]" for row in rows), "still.gif"]
        errors = found.values - FRAMES[[*rows, 0]].reshape(-1, 48 * 64) / 255
        assert_allclose(abs(errors).mean(axis=1), 0, atol=0.02 if suffix[0] == "m" else 1e-6)
    backwards = hmax.open_images(tmp_path).select([5, 1]).read(hmax.Preparation(size=(48, 64)))
    assert np.corrcoef(np.ravel(backwards.images), FRAMES[[5, 1]].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_a_half_copied_mp4_is_refused(tmp_path, options):
    path = tmp_path / "film.mp4"
    save_movie(path, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=r"film\.mp4.*damaged"):
        hmax.features(path)
