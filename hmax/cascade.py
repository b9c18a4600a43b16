"""The whole model: run a list of layers on a back end."""

from collections.abc import Callable, Collection

from hmax._arrays import Array
from hmax._backends.maps import Maps
from hmax._backends.plain import Plain
from hmax.layers._geometry import lay_out
from hmax.layers._layers import (
    PIXELS,
    Compete,
    Corners,
    Edges,
    Filter,
    GlobalPool,
    Layers,
    Match,
    Opponents,
    Pool,
    Pyramid,
    Receptors,
    RegionPool,
    gives_distances,
    leading_to,
)


def run(
    layers: Layers,
    images: Array,
    wanted: Collection[str],
    backend: Plain,
    watch: Callable[[str, Maps], Maps] | None = None,
) -> dict[str, Maps]:
    """The maps of the `wanted` layers, for (image, channel, row, column) pixels.

    Each kind of layer is one operation of the back end. `hmax/_backends/plain.py` spells out their
    arithmetic. The compiled back end gives the same numbers, and fuses each S layer with its C.
    `watch` is given each layer's name and maps, and returns the maps to go on with.
    """
    layers = leading_to(layers, wanted)
    grids = lay_out(layers, (images.shape[2], images.shape[3]))
    by_name = {layer.name: layer for layer in layers}
    maps = {PIXELS: Maps(grids[PIXELS], [images])}
    for layer in layers:
        source, grid = maps[layer.input], grids[layer.name]
        match layer:
            case Opponents():
                maps[layer.name] = backend.opponents(source, grid)
            case Receptors():
                maps[layer.name] = backend.receptors(source, grid)
            case Pyramid():
                maps[layer.name] = backend.pyramid(source, grid)
            case Filter():
                maps[layer.name] = backend.filter(layer, source, grid)
            case Edges():
                maps[layer.name] = backend.edges(layer, source, grid)
            case Pool():
                maps[layer.name] = backend.pool(layer, source, grid)
            case Match():
                maps[layer.name] = backend.match(layer, source, grid)
            case Compete():
                maps[layer.name] = backend.compete(layer, source, grid)
            case Corners():
                maps[layer.name] = backend.corners(layer, source, grid)
            case RegionPool():
                maps[layer.name] = backend.region_pool(layer, source, grid)
            case GlobalPool():
                least = gives_distances(by_name[layer.input])
                maps[layer.name] = backend.global_pool(source, grid, least)
        if watch:
            maps[layer.name] = watch(layer.name, maps[layer.name])
    return {name: maps[name] for name in wanted}
