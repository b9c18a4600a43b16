"""Results as HDF5 files."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

import h5py
import numpy as np

from hmax._files.tables import Labels, name_blocks

_TEXT = h5py.string_dtype()
# A text of variable length takes 40 bytes however short it is, and cannot be compressed.
_MOST_VARIABLE_TEXTS = 100_000


def start_features(stream: BinaryIO, labels: Labels) -> int:
    """Write all of a feature file but its numbers. Return the offset at which they belong.

    The caller adds the float32 rows as plain bytes. HDF5's own structures are never touched again,
    so a kill cannot corrupt them, and the same rows always make the same file.
    """
    reserve = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    reserve.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    columns = labels.columns or ()
    with h5py.File(stream, "w") as file:
        file.attrs["parameters"] = json.dumps(labels.parameters)
        file.create_dataset("names", data=labels.names, dtype=_TEXT, track_times=False)
        is_long = len(columns) > _MOST_VARIABLE_TEXTS
        kind = h5py.string_dtype(length=labels.longest_column) if is_long else _TEXT
        blocks = (np.array(block, kind) for block in name_blocks(columns))
        _write_in_blocks(file, "columns", kind, len(columns), blocks)
        for name, field in labels.unit_fields():
            _write_in_blocks(file, name, *field)
        shape = (len(labels.names), len(columns))
        features = file.create_dataset(
            "features", shape, np.float32, dcpl=reserve, fill_time="never", track_times=False
        )
        return int(features.id.get_offset())


def _write_in_blocks(
    file: h5py.Group, name: str, dtype: Any, length: int, blocks: Iterable[np.ndarray]
) -> None:
    packing = {"compression": 1, "shuffle": True} if length > _MOST_VARIABLE_TEXTS else {}
    dataset, end = file.create_dataset(name, (length,), dtype, track_times=False, **packing), 0
    for block in blocks:
        start, end = end, end + len(block)
        dataset[start:end] = block


def write_rdm(stream: BinaryIO, rdm: Any, labels: Labels) -> None:
    """Write an RDM in the layout that `rsatoolbox.rdm.load_rdm` reads."""
    parameters = labels.parameters
    # Format 1.8 is the first to allow an attribute over 64 kB.
    with h5py.File(stream, "w", libver=("v108", "v108")) as file:
        file["dissimilarities"] = rdm[None]  # rsatoolbox would take a 2-D array for a list of RDMs
        file.attrs["dissimilarity_measure"] = parameters["metric"]
        descriptors = file.create_group("descriptors")
        descriptors.attrs["parameters"] = json.dumps(parameters)
        for name, field in labels.unit_fields():
            _write_in_blocks(descriptors, name, *field)
        # rsatoolbox decodes text in datasets as ASCII, so text goes in attributes.
        for group, key, texts in [
            ("rdm_descriptors", "layer", [str(parameters["layer"])]),
            ("pattern_descriptors", "name", labels.names),
        ]:
            file.create_group(group).attrs.create(key, texts, dtype=_TEXT)
