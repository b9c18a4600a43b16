"""Results as HDF5 files."""

import json
from collections.abc import Sequence
from typing import Any, BinaryIO

import h5py
import numpy as np

_TEXT = h5py.string_dtype()


def start_features(
    stream: BinaryIO, names: Sequence[str], columns: Sequence[str], parameters: dict[str, Any]
) -> int:
    """Write all of a feature file but its numbers. Return the offset at which they belong.

    The caller adds the float32 rows as plain bytes. HDF5's own structures are never touched again,
    so a kill cannot corrupt them, and the same rows always make the same file.
    """
    reserve = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    reserve.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with h5py.File(stream, "w") as file:
        file.attrs["parameters"] = json.dumps(parameters)
        file.create_dataset("names", data=names, dtype=_TEXT, track_times=False)
        file.create_dataset("columns", data=columns, dtype=_TEXT, track_times=False)
        shape = (len(names), len(columns))
        features = file.create_dataset(
            "features", shape, np.float32, dcpl=reserve, fill_time="never", track_times=False
        )
        return int(features.id.get_offset())


def write_rdm(stream: BinaryIO, rdm: Any, names: Sequence[str], parameters: dict[str, Any]) -> None:
    """Write an RDM in the layout that `rsatoolbox.rdm.load_rdm` reads."""
    # Format 1.8 is the first to allow an attribute over 64 kB.
    with h5py.File(stream, "w", libver=("v108", "v108")) as file:
        file["dissimilarities"] = rdm[None]  # rsatoolbox would take a 2-D array for a list of RDMs
        file.attrs["dissimilarity_measure"] = parameters["metric"]
        file.create_group("descriptors").attrs["parameters"] = json.dumps(parameters)
        # rsatoolbox decodes text in datasets as ASCII, so text goes in attributes.
        for group, key, texts in [
            ("rdm_descriptors", "layer", [parameters["layer"]]),
            ("pattern_descriptors", "name", names),
        ]:
            file.create_group(group).attrs.create(key, texts, dtype=_TEXT)
