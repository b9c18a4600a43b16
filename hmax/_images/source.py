"""The image source: named images from files, stacks, movies or memory, read only when needed."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hmax._checks import check_integer
from hmax._files.containers import CONTAINER_SUFFIXES
from hmax._files.reading import RefusalError
from hmax._images.decoding import count_frames
from hmax._images.folders import list_folder
from hmax._images.layouts import batch_layout, check_layout, image_layout
from hmax._images.parts import (
    BLOCK_PIXELS,
    ArrayPart,
    FilePart,
    MovieFile,
    OpenedPicture,
    Part,
    StillFile,
)
from hmax._images.prepared import Prepared, in_chunks
from hmax._images.preparing import prepare
from hmax._images.stacks import MAX_IMAGES, open_stack
from hmax._threads import thread_map
from hmax.layers._preparation import Preparation, Shape

Images = Any  # whatever `open_images` takes
Run = tuple[Part, Sequence[int]]  # some of the images of one part

_PIECE_IMAGES = 16
_PIXELS_BEING_DECODED = 2**26


class ImageSource:
    """Images in order, with a name for each. `open_images` makes one, and every model takes it.

    Attributes
    ----------
    names : list of str
    """

    def __init__(self, names: list[str], runs: list[Run]) -> None:
        self.names, self._runs = names, runs
        self.on_read: Callable[[int], Any] | None = None  # told how many images each chunk has

    @classmethod
    def join(cls, sources: Sequence["ImageSource"]) -> "ImageSource":
        names = [name for source in sources for name in source.names]
        return cls(names, [run for source in sources for run in source._runs])

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{len(self):,} images, from {self.names[0]}>"

    def select(self, rows: Iterable[int]) -> "ImageSource":
        """The images in these rows."""
        chosen = np.fromiter(rows, np.intp)
        numbers = np.searchsorted(self._starts, chosen, "right") - 1
        runs: list[Run] = []
        pairs = zip(numbers.tolist(), chosen.tolist(), strict=True)
        for number, group in groupby(pairs, lambda pair: pair[0]):
            part, indices = self._runs[number]
            runs.append((part, [indices[row - self._starts[number]] for _, row in group]))
        source = ImageSource([self.names[row] for row in chosen.tolist()], runs)
        source.on_read = self.on_read
        return source

    @cached_property
    def first_shape(self) -> Shape:
        """The rows and columns of the first image, as it was given."""
        part, indices = self._runs[0]
        with _naming(self.names[0]):
            [block] = part.blocks(indices[:1])
        return block.shape[1], block.shape[2]

    @property
    def paths(self) -> list[str | None]:
        """The file that holds each image, if one does."""
        return [getattr(part, "path", None) for part, indices in self._runs for _ in indices]

    def chunks(
        self, preparation: Preparation, n_threads: int, most: int | None = None
    ) -> Generator[Prepared]:
        """All the images, prepared, in runs of modest size or of at `most` so many."""
        if preparation.resizes or any(isinstance(part, FilePart) for part, _ in self._runs):
            pieces = self.pieces(preparation, BLOCK_PIXELS, _PIECE_IMAGES)
            done = thread_map(
                lambda piece: piece.read(preparation), pieces, self._decoders(n_threads)
            )
        else:  # handing the work to threads would take longer than doing it
            done = self._prepare_blocks(preparation)
        with closing(done):
            for chunk in in_chunks(done, n_threads, most):
                yield chunk
                if self.on_read:
                    self.on_read(len(chunk))

    def pieces(self, preparation: Preparation, pixels: int, most: int) -> Iterator["ImageSource"]:
        """Small sources that another thread or machine can read: they hold paths or pixels."""
        runs: list[Run] = []
        start = end = spent = 0
        for run, cost in self._loose_runs(preparation, pixels, most):
            runs.append(run)
            end, spent = end + len(run[1]), spent + cost
            if spent >= pixels or end - start >= most or end == len(self):
                yield ImageSource(self.names[start:end], runs)
                runs, start, spent = [], end, 0

    def singly(self) -> Iterator["ImageSource"]:
        """A source for each image. What is wrong with one is reported only when it is read."""
        done = 0
        for _, indices in self._runs:
            end = done + len(indices)
            # In one pass, since a movie cannot be entered in the middle.
            with suppress(ValueError, OSError):
                for piece in self.select(range(done, end)).pieces(Preparation(), 1, 1):
                    yield piece
                    done += 1
            yield from (self.select([row]) for row in range(done, end))
            done = end

    def read(self, preparation: Preparation) -> Prepared:
        """Decode and prepare them all, on this thread."""
        images = [image for block in self._prepare_blocks(preparation) for image in block.images]
        return Prepared(images, self.names, preparation)

    def stamps(self) -> np.ndarray:
        """One number for each image, which changes when its name or its contents do."""
        states = (state for part, indices in self._runs for state in [part.state()] * len(indices))
        texts = (f"{name} {state}".encode() for name, state in zip(self.names, states, strict=True))
        return np.frombuffer(b"".join(blake2b(t, digest_size=8).digest() for t in texts), np.uint64)

    def _prepare_blocks(self, preparation: Preparation) -> Generator[Prepared]:
        end = 0
        for part, indices in self._runs:
            try:
                for block in part.blocks(indices):
                    names = self.names[end : end + len(block)]
                    yield Prepared(prepare(block, preparation, names), names, preparation)
                    end += len(block)
            except RefusalError as error:
                raise _named(self.names[end], error) from None

    def _decoders(self, n_threads: int) -> int:
        """Fewer threads where images are so large that many at once would fill the memory."""
        if n_threads <= 2 or len(self) <= 2:
            return n_threads
        return min(n_threads, max(2, _PIXELS_BEING_DECODED // _area(self.first_shape)))

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(indices) for _, indices in self._runs), initial=0))

    def _loose_runs(
        self, preparation: Preparation, pixels: int, most: int
    ) -> Iterator[tuple[Run, int]]:
        """Short runs that need no open file, each with about how many pixels it takes."""
        least = _area(preparation.final_shape((1, 1)))
        for (part, indices), start in zip(self._runs, self._starts, strict=False):
            if isinstance(part, StillFile):
                yield (part, indices), max(least, os.path.getsize(part.path))  # noqa: PTH202
                continue
            with _naming(self.names[start]):
                for block in part.blocks(indices):
                    cost = max(least, block.shape[1] * block.shape[2])
                    step = min(most, max(1, pixels // cost))
                    for few in (block[i : i + step] for i in range(0, len(block), step)):
                        held = ArrayPart(few, "nhwc"[: few.ndim])
                        yield (held, range(len(few))), cost * len(few)


Source = ImageSource | Prepared


def open_images(
    images: Images, *, key: str | None = None, layout: str | None = None, step: int = 1
) -> ImageSource:
    """Find and name images, without reading them yet.

    Every function and estimator does this with the images that you give it. Call it yourself to
    see the names, or to pass these options to an estimator.

    Parameters
    ----------
    images : path, array, or sequence of paths, arrays and Pillow images
        A path is an image, a movie, a folder, or a .npy, .npz, .mat or HDF5 stack. An array may be
        NumPy's, a PyTorch tensor or an h5py dataset: grey or colour, with channels first or last.
    key : str, optional
        The array to read from a file that holds several.
    layout : str, optional
        The axes of an array, where they are ambiguous: n counts images, h rows, w columns and c
        colour channels, as in "nhw" or "hwcn".
    step : int
        Take only every so many frames of a movie, or images of a stack.

    Returns
    -------
    ImageSource

    Examples
    --------
    >>> stack = np.zeros((64, 64, 20))
    >>> len(hmax.open_images(stack, layout="hwn"))
    20
    """
    return Opener(key, layout, step).open(images)


def as_source(images: Images, name: str = "images") -> Source:
    """What an estimator makes of its `X`, in which the first axis always counts the samples."""
    return (
        images if isinstance(images, Source) else Opener(name=name, images_first=True).open(images)
    )


def one_image(image: Any, name: str = "image") -> Source:
    """A source of exactly one image."""
    source = image if isinstance(image, Source) else as_source([image], name)
    if len(source) != 1:
        raise ValueError(f"{image} holds {len(source):,} images; give a single one")
    if source is not image and not is_path(image):
        source.names = [name]
    return source


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


@dataclass
class Opener:
    """Turns what a user gives into a source, and remembers how it was arranged."""

    key: str | None = None
    layout: str | None = None
    step: int = 1
    name: str = "images"
    images_first: bool = False

    def __post_init__(self) -> None:
        self.step = check_integer("step", self.step, 1, MAX_IMAGES)
        self._names: list[str] = []
        self._runs: list[Run] = []
        self.given: list[Any] = []
        self.counts: list[int] = []  # of the images that came from each of `given`
        self.subfolders: list[tuple[Path, str]] = []  # each within a folder that was given

    def open(self, images: Images) -> ImageSource:
        if isinstance(images, ImageSource):
            if (self.key, self.layout, self.step) != (None, None, 1):
                raise ValueError("these images are open already; give the options to open_images")
            return images
        if hasattr(images, "columns") and images.shape[1] == 1:  # a table with one column of paths
            images = np.asarray(images)[:, 0]
        is_array = len(getattr(images, "shape", ())) > 1
        if is_array or is_path(images) or isinstance(images, Image.Image):
            self.given = [images]
        elif isinstance(images, Iterable) and not isinstance(images, Mapping | Set | bytes):
            self.given = list(images)
        else:
            raise TypeError(
                f"{self.name} is a {type(images).__name__}; pass a path, an (n, rows, cols) array, "
                "or a list of paths or images"
            )
        for item in self.given:
            before = len(self._names)
            if is_path(item):
                self._add_path(Path(item))
            else:
                with _naming(self.name if is_array else f"{self.name}[{before}]"):
                    self._add_from_memory(item, is_array)
            self.counts.append(len(self._names) - before)
        if not self._names:
            raise ValueError(f"{self.name} is empty; pass at least one image")
        return ImageSource(self._names, self._runs)

    def _add_from_memory(self, item: Any, is_batch: bool) -> None:
        start = len(self._names)
        if isinstance(item, Image.Image):
            self._add(OpenedPicture(item), f"{self.name}[{start}]")
            return
        try:
            array = (
                item if hasattr(item, "shape") and not hasattr(item, "iloc") else np.asarray(item)
            )
        except ValueError:
            raise RefusalError("has rows of unequal length; pass an array") from None
        shape = tuple(array.shape)
        if self.layout and (is_batch or len(shape) > 2 or len(self.layout) == 2):
            layout = self.layout
        else:
            layout = batch_layout(shape, self.images_first) if is_batch else image_layout(shape)
        check_layout(layout, shape)
        part = ArrayPart(array, layout)
        if part.n_images > MAX_IMAGES:
            raise RefusalError(f"holds {part.n_images:,} images; the limit is {MAX_IMAGES:,}")
        if indices := range(0, part.n_images, self.step):
            self._runs.append((part, indices))
            self._names += [f"{self.name}[{start + index}]" for index in indices]

    def _add_path(self, path: Path) -> None:
        shown, absolute = path.as_posix(), str(path.absolute())
        if not path.exists():
            raise FileNotFoundError(f"{path}: there is no such file or folder")
        if not path.is_dir():
            self._add_file(absolute, shown, not shown.lower().endswith((".jpg", ".jpeg")), False)
            return
        listing = list_folder(path)
        self.subfolders += [(path, name) for name in listing.subfolders]
        for name in listing.images:
            full_name = name if len(self.given) == 1 else f"{shown}/{name}"
            self._add_file(f"{absolute}{os.sep}{name}", full_name, name in listing.may_move, True)

    def _add_file(self, path: str, name: str, may_move: bool, in_folder: bool) -> None:
        if path.lower().endswith(CONTAINER_SUFFIXES):
            stack = open_stack(path, self.key, self.layout, one_image=in_folder)
            self._add(stack, name, None if stack.is_one_image else stack.n_images)
        elif may_move and (n_frames := _frames_in(path)) > 1:
            self._add(MovieFile(path), name, n_frames)
        else:
            self._add(StillFile(path), name)

    def _add(self, part: Part, name: str, count: int | None = None) -> None:
        # A file's name may hold bytes that are not text, which no output format can store.
        name = os.fsencode(name).decode(errors="backslashreplace")
        indices = range(0, count or 1, self.step)
        self._runs.append((part, indices))
        self._names += [name] if count is None else [f"{name}[{index}]" for index in indices]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except RefusalError as error:
        raise _named(name, error) from None


def _named(name: str, error: RefusalError) -> ValueError:
    separator = " " if str(error).startswith(("is ", "has ", "holds ")) else ": "
    return ValueError(f"{name}{separator}{error}")


def _frames_in(path: str) -> int:
    try:
        return count_frames(path)
    except (ValueError, OSError):  # which is reported when its turn comes, like any bad image
        return 1


def _area(shape: Shape) -> int:
    return shape[0] * shape[1]
