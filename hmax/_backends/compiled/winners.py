"""Where units that pool over the whole image find their best match."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from hmax._backends.compiled import Compiled
from hmax._backends.compiled.dictionary import plan_for
from hmax._backends.compiled.packed import pack
from hmax._backends.compiled.s2 import nearest_positions
from hmax._backends.formulas import corner_distances, least_places, matched_cells
from hmax._backends.maps import Maps
from hmax.layers._geometry import Grids, by_group, overhang_cells
from hmax.layers._layers import Corners, Match


def find_winners(
    layer: Match | Corners, cells: Maps, grids: Grids, n_threads: int
) -> Iterator[list[np.ndarray]]:
    """For each group, four (image, unit) arrays: the least squared distance, and its place.

    That is a band, and a row and a column of the layer's own grid in that band.
    """
    if isinstance(layer, Corners):
        yield least_places(map(corner_distances, cells.arrays))
    elif layer.prototypes.is_sparse:
        distances = dataclasses.replace(layer, output="squared")
        arrays = Compiled(n_threads).match(distances, cells, grids).arrays
        for indices in by_group(grids):
            yield least_places(arrays[index] for index in indices)
    else:
        matching, overhang = layer.prototypes.matching, layer.prototypes.overhang
        packed = pack(matched_cells(cells, matching))
        for group in layer.prototypes.groups:
            plan, before = plan_for(group, matching), overhang_cells(group.size, overhang)[0]
            squared, bands, rows, cols = nearest_positions(packed, plan, overhang, n_threads)
            yield [squared, bands, rows + before, cols + before]
