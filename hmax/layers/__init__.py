"""A model as plain data: the layers that `hmax.Hierarchy` runs, and their prototypes."""

from hmax.layers._codebook import Codebook
from hmax.layers._layers import (
    Compete,
    Corners,
    Edges,
    Filter,
    GlobalPool,
    Layer,
    Match,
    Opponents,
    Pool,
    Pyramid,
    Receptors,
    RegionPool,
)
from hmax.layers._prototypes import Group, Prototypes

__all__ = [
    "Codebook",
    "Compete",
    "Corners",
    "Edges",
    "Filter",
    "GlobalPool",
    "Group",
    "Layer",
    "Match",
    "Opponents",
    "Pool",
    "Prototypes",
    "Pyramid",
    "Receptors",
    "RegionPool",
]
