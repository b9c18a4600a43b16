"""Reading a user's turning heads, and recordings from patch AM."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import numpy as np
from PIL import Image

from hmax._files.arrays import check_size, npz_arrays
from hmax._files.reading import RefusalError, reading
from hmax._images.folders import list_folder
from hmax._images.layouts import MAX_CHANNELS
from hmax._images.preparing import read_image, unit_scale
from hmax._images.source import as_source
from hmax.experiments.mirror._heads import N_FOLDS, Heads, photographed_heads
from hmax.layers._preparation import Preparation

_LONGEST_SIDE, _SHORTEST_SIDE = 100, 32
_MAX_IMAGES, _MAX_BYTES = 5000, 2**31
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?")
_RECORDED_YAWS = ["left profile", "left 3/4", "front", "right 3/4", "right profile"]


def read_heads(path: Path) -> Heads:
    """Read an .npz, a folder that holds just one, or a folder with a subfolder for each person."""
    if path.is_dir() and not any(p.is_dir() for p in path.glob("[!.]*")):
        archives = [p for p in path.glob("[!.]*.npz") if p.name != "am_rates.npz"]
        if len(archives) != 1:
            raise ValueError(f"{path}: expected a subfolder of frames for each person, or one .npz")
        path = archives[0]
    images, yaws = _read_folder(path) if path.is_dir() else _read_archive(path)

    n_people, _, n_views, *size = images.shape
    if n_people < 2 * N_FOLDS or n_views < 5 or min(size) < _SHORTEST_SIDE:
        raise ValueError(
            f"{path}: needs at least {2 * N_FOLDS} people, 5 views and {_SHORTEST_SIDE} pixels a "
            f"side, but has {n_people} people and {n_views} views of {size[0]} x {size[1]}"
        )
    if yaws is None:
        yaws = np.linspace(-90, 90, n_views)
    order = np.argsort(yaws)
    if not (np.allclose(yaws[order], -yaws[order][::-1]) and np.diff(yaws[order]).all()):
        raise ValueError(
            f"{path}: the yaws must be distinct and symmetric about 0, not {yaws.tolist()}"
        )
    return photographed_heads(path.resolve().name, images[:, :, order], yaws[order])


def _read_archive(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    with reading(path, "an .npz of heads") as stream:
        archive = _load(stream, "images", "yaws", "pan")
        images = archive.get("images", np.empty(0))
        n_own = 3 if images.shape[-1] <= MAX_CHANNELS else 2  # the axes of one image
        nest = images.shape[:-n_own]
        if len(nest) not in (2, 3) or not images.size:
            raise RefusalError("needs `images` of (person, [session,] view, rows, cols[, colour])")
        yaws = archive.get("yaws", archive.get("pan"))
        if yaws is not None and yaws.shape != (nest[-1],):
            raise RefusalError(f"its yaws must have one angle for each of {nest[-1]} views")
        yaws = None if yaws is None else yaws.astype(float)
    source = as_source(images.reshape(-1, *images.shape[-n_own:]), f"{path}: images")
    _check_count(path, len(source))
    chunks = source.chunks(Preparation(signed="allow"), n_threads=1)
    frames = np.array([_reduced(frame) for chunk in chunks for frame in chunk])
    return frames.reshape(len(images), -1, nest[-1], *frames.shape[1:]), yaws


def _read_folder(folder: Path) -> tuple[np.ndarray, np.ndarray | None]:
    names = [PurePosixPath(name) for name in list_folder(folder).images]
    _check_count(folder, len(names))
    people: dict[str, dict[PurePosixPath, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        if len(name.parts) == 1:
            raise ValueError(f"{folder / name}: lies in no person's subfolder; move it")
        people[name.parts[0]][name.parent].append(name.name)

    # The first sequence sets the pattern for the rest.
    first_person = next(iter(people.values()))
    first, first_names = next(iter(first_person.items()))
    yaws = _in_order(folder / first, first_names)[1]
    frames: list[np.ndarray] = []
    for person, sessions in people.items():
        if len(sessions) != len(first_person):
            raise ValueError(f"{folder / person}: every person needs the same number of sequences")
        for session, files in sessions.items():
            files, its_yaws = _in_order(folder / session, files)
            if len(files) != len(first_names) or its_yaws != yaws:
                raise ValueError(
                    f"{folder / session}: its {len(files)} views must match the "
                    f"{len(first_names)} of {first}, in number and in angle"
                )
            for file in files:
                frames.append(_reduced(read_image(folder / session / file)))
                if frames[-1].shape != frames[0].shape:
                    raise ValueError(f"{folder / session / file}: crop it like the other frames")
    images = np.reshape(frames, (len(people), len(first_person), -1, *frames[0].shape))
    return images, None if yaws is None else np.array(yaws)


def _in_order(folder: Path, names: list[str]) -> tuple[list[str], list[float] | None]:
    """A sequence's files in order, and their yaws if their last numbers run from - to +."""
    stems = [PurePosixPath(name).stem for name in names]
    if len({_NUMBER.sub("", stem).casefold() for stem in stems}) > 1:
        raise ValueError(
            f"{folder}: the order of the frames is unclear, as their names differ in more than a "
            "number. Number them (1.png, 2.png, ...) or name them by yaw (-90.png, ..., 90.png)"
        )
    numbers = [float([0, *_NUMBER.findall(stem)][-1]) for stem in stems]
    if min(numbers) < 0 < max(numbers):
        return [name for _, name in sorted(zip(numbers, names, strict=True))], sorted(numbers)
    return names, None


def _load(stream: BinaryIO, *names: str) -> dict[str, np.ndarray]:
    wanted = {name: array for name, array in npz_arrays(stream).items() if name in names}
    check_size(sum(array.nbytes for array in wanted.values()), _MAX_BYTES, "save less of it")
    return {name: array.load() for name, array in wanted.items()}


def _check_count(path: Path, n_images: int) -> None:
    if n_images > _MAX_IMAGES:
        raise ValueError(f"{path}: has {n_images:,} images; keep at most {_MAX_IMAGES:,}")


def _reduced(frame: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(unit_scale(frame))
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), reducing_gap=None)
    return np.asarray(picture)


def find_recordings(data: Path | None) -> Path | None:
    if data is None:
        return None
    places = data / "am_rates.npz", data.resolve().parent / "am_rates.npz"
    return next((path for path in places if path.is_file()), None)


def read_recordings(path: Path) -> np.ndarray:
    """The rates for the five views that differ in yaw, as (identity, view, site)."""
    with reading(path, "an .npz of firing rates") as stream:
        archive = _load(stream, "rate_hz", "views")
        rates, views = archive.get("rate_hz", np.empty(0)), list(archive.get("views", []))
        if rates.ndim != 3 or rates.shape[1] != len(views) or set(_RECORDED_YAWS) - set(views):
            raise RefusalError(
                "needs `rate_hz` of (site, view, identity), and `views` that name "
                + ", ".join(_RECORDED_YAWS)
            )
        if min(rates.shape) < 2 or np.isinf(rates).any():
            raise RefusalError("needs two or more sites and identities, and no infinite rate")
        return rates[:, [views.index(view) for view in _RECORDED_YAWS]].T.astype(float)
