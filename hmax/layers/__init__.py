"""A model as plain data: the layers that `hmax.Hierarchy` runs, and their prototypes."""

from hmax.layers._layers import (
    Corners,
    Filter,
    GlobalPool,
    Layer,
    Match,
    Opponents,
    Pool,
    Pyramid,
)
from hmax.layers._prototypes import Group, Prototypes

__all__ = [
    "Corners",
    "Filter",
    "GlobalPool",
    "Group",
    "Layer",
    "Match",
    "Opponents",
    "Pool",
    "Prototypes",
    "Pyramid",
]
