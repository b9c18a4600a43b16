"""The arrays within a layer, taken out by name and put back."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hmax.layers._codebook import Codebook
from hmax.layers._filters import CustomFilters
from hmax.layers._layers import Compete, Filter, Layer, Match


def numbers_of(layer: Layer) -> dict[str, np.ndarray]:
    if isinstance(layer, Filter):
        return {f"size_{size}": layer.filters(size) for band in layer.sizes for size in band}
    if isinstance(layer, Compete):
        return {name: getattr(layer.codebook, name) for name in ("prototypes", "axes", "mean")}
    if not isinstance(layer, Match):
        return {}
    found = {"alpha": layer.prototypes.alpha}
    for index, group in enumerate(layer.prototypes.groups):
        arrays = {"prototypes": group.values, "places": group.places, "mask": group.mask}
        found |= {f"{name}_{index}": each for name, each in arrays.items() if each is not None}
    return found


def with_numbers(layer: Layer, numbers: Mapping[str, np.ndarray]) -> Layer:
    """The layer with these arrays. If they are its own to within float32, it is the same one."""
    own = numbers_of(layer)
    if all(np.array_equal(np.float32(own[name]), np.float32(numbers[name])) for name in own):
        return layer
    if isinstance(layer, Filter):
        return replace(layer, filters=CustomFilters(numbers.values()))
    if isinstance(layer, Compete):
        return replace(layer, codebook=Codebook(**numbers))
    assert isinstance(layer, Match)
    groups = [
        replace(
            group,
            values=numbers[f"prototypes_{index}"],
            places=numbers.get(f"places_{index}"),
            mask=numbers.get(f"mask_{index}"),
        )
        for index, group in enumerate(layer.prototypes.groups)
    ]
    prototypes = layer.prototypes.replace(groups=groups, alpha=numbers["alpha"])
    return replace(layer, prototypes=prototypes)
