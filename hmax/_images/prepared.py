"""Images as a model sees them, held in memory."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from hmax.layers._preparation import Preparation, Shape

MAX_BYTES_IN_MEMORY = 2**33

_CHUNK_IMAGES = 256
_CHUNK_PIXELS = 2**20  # for each thread, up to four


@dataclass
class Prepared(Sequence[np.ndarray]):
    """A source whose `preparation` is done. A model takes its images as they are."""

    images: list[np.ndarray]
    names: list[str]
    preparation: Preparation

    @classmethod
    def unnamed(cls, images: Iterable[np.ndarray]) -> "Prepared":
        """Images that hmax made itself, and that need nothing more."""
        images = list(images)
        return cls(images, [f"images[{index}]" for index in range(len(images))], Preparation())

    @classmethod
    def gather(cls, chunks: Iterable["Prepared"]) -> "Prepared":
        """All the chunks of a source, for a fit that passes over them several times."""
        whole, n_bytes = cls([], [], Preparation()), 0
        for chunk in chunks:
            whole.images += chunk.images
            whole.names += chunk.names
            whole.preparation = chunk.preparation
            n_bytes += sum(image.nbytes for image in chunk.images)
            if n_bytes > MAX_BYTES_IN_MEMORY:
                raise ValueError(
                    f"the images take over {MAX_BYTES_IN_MEMORY >> 30} GiB of memory; use fewer, "
                    "or shrink them with `size`"
                )
        return whole

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        return self.images[index]

    @property
    def first_shape(self) -> Shape:
        return self.images[0].shape[0], self.images[0].shape[1]

    @property
    def paths(self) -> list[str | None]:
        return [None] * len(self)

    def select(self, rows: Iterable[int]) -> "Prepared":
        rows = list(rows)
        images, names = [self.images[row] for row in rows], [self.names[row] for row in rows]
        return Prepared(images, names, self.preparation)

    def chunks(
        self, preparation: Preparation, n_threads: int, most: int | None = None
    ) -> Generator["Prepared"]:
        return in_chunks([self], n_threads, most)

    def read(self, preparation: Preparation) -> "Prepared":
        return self

    def stacks(self) -> Iterator[tuple[list[int], np.ndarray]]:
        """The rows that have one shape and type, and their (image, channel, row, column) array."""
        groups: dict[Any, list[int]] = defaultdict(list)
        for row, kind in enumerate(map(attrgetter("shape", "dtype"), self.images)):
            groups[kind].append(row)
        for rows in groups.values():
            images = self.images if len(groups) == 1 else [self.images[row] for row in rows]
            is_ready = len(images) == 1 and images[0].flags.aligned
            stack = images[0][None] if is_ready else np.array(images)
            yield rows, stack[:, None] if stack.ndim == 3 else np.moveaxis(stack, 3, 1)


def in_chunks(pieces: Iterable[Prepared], n_threads: int, most: int | None) -> Generator[Prepared]:
    """Regroup images into runs that keep the threads busy, and take little memory."""
    budget, most = _CHUNK_PIXELS * min(n_threads, 4), min(most or _CHUNK_IMAGES, _CHUNK_IMAGES)
    images: list[np.ndarray] = []
    names: list[str] = []
    n_pixels = 0
    for piece in pieces:
        for image, name in zip(piece.images, piece.names, strict=True):
            images.append(image)
            names.append(name)
            n_pixels += image.size
            if n_pixels >= budget or len(images) == most:
                yield Prepared(images, names, piece.preparation)
                images, names, n_pixels = [], [], 0
    if images:
        yield Prepared(images, names, piece.preparation)
