"""The module that `to_torch` makes."""

import copy
import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hmax import cascade
from hmax._arrays import like
from hmax._backends.compiled import Compiled
from hmax._backends.maps import Maps
from hmax._backends.pytorch import PyTorch
from hmax._estimators.classifier import HMAXClassifier
from hmax._estimators.hierarchy import CascadeModel, Hierarchy
from hmax._estimators.learned import HMAX
from hmax._estimators.view_tuned import ViewTunedUnits
from hmax._torch.preparing import prepare_exactly, prepare_tensor
from hmax.face_patches._model import FacePatchModel
from hmax.layers._geometry import check_fits
from hmax.layers._layers import PIXELS, Filter, Layer, Match, Pool, leading_to
from hmax.layers._numbers import numbers_of, with_numbers

# The arrays that each kind of model has above its cascade, and the layer that holds them.
_HEADS = {
    HMAXClassifier: ("read_out", ("coef_", "intercept_")),
    ViewTunedUnits: ("vtu", ("centres_", "afferents_", "sigma_")),
    FacePatchModel: ("am", ("frames_", "templates_", "unit_means_", "changes_")),
}
# How the names of each kind of trainable array begin.
_TRAINED = {
    "filters": ("size_",),
    "prototypes": ("prototypes", "centres_", "frames_", "templates_", "coef_", "intercept_"),
}
_FAINT, _ROUNDING = 0.01, 0.002  # after the root


class LayerModule(nn.Module):
    """Holds a layer's numbers. Its (image, unit) responses pass through it, for hooks to see."""

    def __init__(self, numbers: Mapping[str, Any], trainable: Collection[str]) -> None:
        super().__init__()
        self.names = list(numbers)
        for name, values in numbers.items():
            tensor = torch.tensor(np.array(values))
            tensor = tensor.float() if tensor.is_floating_point() else tensor
            # Frozen parameters, not buffers, since toolboxes ask the first one for its device.
            if kinds := {kind for kind, starts in _TRAINED.items() if name.startswith(starts)}:
                self.register_parameter(name, nn.Parameter(tensor, bool(kinds & set(trainable))))
            else:
                self.register_buffer(name, tensor)

    def forward(self, responses: Tensor) -> Tensor:
        return responses

    def tensors(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self.names}

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: each.numpy(force=True).copy() for name, each in self.tensors().items()}

    @property
    def is_watched(self) -> bool:
        """Whether any hook would see it. Only then is a whole S layer worth making."""
        hooks = "forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks"
        own = (getattr(self, f"_{kind}") for kind in hooks)
        return any(own) or any(getattr(nn.modules.module, f"_global_{kind}") for kind in hooks)


class HMAXModule(nn.Module):
    """A model's preparation and layers, on tensors. `hmax.to_torch` describes it."""

    def __init__(self, model: Any, layers: list[str] | None, trainable: Collection[str]) -> None:
        super().__init__()
        if not issubclass(type(model), (CascadeModel, *_HEADS)):
            raise ValueError(f"a {type(model).__name__} is no HMAX model, so it has no module")
        self.estimator, self.wanted = copy.copy(model), layers
        if isinstance(model, CascadeModel):
            self.cascade = model._cascade(layers)
        elif model._learned() is None:
            raise ValueError(f"this {type(model).__name__} is not fitted yet; call fit first")
        else:
            self.cascade = model.cascade_
        self.head, arrays = next((v for k, v in _HEADS.items() if isinstance(model, k)), ("", ()))
        numbers = {layer.name: numbers_of(layer) for layer in self.cascade}
        numbers |= {name: {} for name in model.layers if self.head and name not in numbers}
        if self.head:
            numbers[self.head] = _take_arrays(model, arrays)
        for name, own in numbers.items():
            if hasattr(self, name):
                raise ValueError(f"PyTorch needs the name {name!r} itself; rename that layer")
            self.add_module(name, LayerModule(own, trainable))
        self._frozen: dict[str, tuple[dict[str, np.ndarray], Layer]] = {}

    def forward(self, images: Tensor) -> Tensor:
        """The responses to (image, 1 or 3, row, column) pixels, as (image, unit)."""
        model, tensors = self.estimator, [*self.parameters(), *self.buffers()]
        types = {getattr(each, "dtype", None) for each in (images, *tensors)}
        dtype = torch.float64 if torch.float64 in types else torch.float32
        preparation = model._preparation()
        exact = prepare_exactly(images, preparation)
        found = self._respond(prepare_tensor(images, preparation, dtype, exact), exact)
        if self.wanted is None and isinstance(model, HMAXClassifier):
            return found[self.head].squeeze(1)
        return torch.hstack([found[name] for name in self.wanted or model._output_layers])

    def to_model(self) -> Any:
        """A compiled model with the module's present numbers, to use or save like any other."""
        layers: list[Layer] = []
        for layer in map(self._as_data, self.cascade):
            if isinstance(layer, Match) and layer.prototypes.learned_on is not None:
                moved = layer.prototypes.replace(learned_on=leading_to(layers, [layer.input]))
                layer = dataclasses.replace(layer, prototypes=moved)
            layers.append(layer)
        model, preparation = copy.copy(self.estimator), self.estimator._preparation()
        if self.head:
            model.cascade_ = tuple(layers)
            return _put_arrays(model, self._layer(self.head).arrays())
        s2 = next((layer for layer in layers if isinstance(layer, Match)), None)
        if s2 is None or isinstance(model, Hierarchy):
            return Hierarchy(layers, preparation=preparation)
        return HMAX._holding(s2.prototypes.replace(preparation=preparation), output=s2.output)

    def _respond(self, pixels: Tensor, exact: np.ndarray | None) -> dict[str, Tensor]:
        model, names = self.estimator, [layer.name for layer in self.cascade]
        shape = pixels.shape[2], pixels.shape[3]
        asked = self.wanted or ([self.head] if self.head else model._output_layers)
        needs_head = any(name not in (*names, PIXELS) for name in asked)
        needed = [PIXELS, *(names if needs_head else asked)]
        check_fits(leading_to(self.cascade, needed), shape, "each image")
        backend = PyTorch(lambda each: self._layer(each.name).tensors(), self._as_data)

        def watch(name: str, maps: Maps) -> Maps:
            return self._through_hooks(name, self._settled(name, maps, exact))

        maps = cascade.run(self.cascade, pixels, needed, backend, watch)
        found = {name: maps[name].rows() for name in asked if name in maps}
        if needs_head:
            tensors = self._layer(self.head).tensors()
            tensors = {name: like(each, pixels) for name, each in tensors.items()}
            top = _put_arrays(copy.copy(model), tensors)
            found |= top._above(maps, lambda name, rows: self._layer(name)(rows))
        return found

    def _settled(self, name: str, maps: Maps, exact: np.ndarray | None) -> Maps:
        """The faintest cells of a C1 that takes square roots get their compiled values.

        The root magnifies their rounding error, and that decides which are dropped as noise.
        """
        *_, s1, c1 = None, *(layers := leading_to(self.cascade, [name]))
        is_rooted = isinstance(s1, Filter) and isinstance(c1, Pool) and c1.sqrt
        if exact is None or not is_rooted:
            return maps
        layers = tuple(map(self._as_data, layers))
        compiled = cascade.run(layers, exact, [name], Compiled(torch.get_num_threads()))[name]
        settled = []
        for cells, theirs in zip(maps.arrays, compiled.arrays, strict=True):
            gaps = like(theirs, cells) - cells.detach()
            settled.append(cells + gaps * ((cells < _FAINT) & (gaps.abs() < _ROUNDING)))
        return Maps(maps.grids, settled)

    def _through_hooks(self, name: str, maps: Maps) -> Maps:
        module = self._layer(name)
        if not module.is_watched:
            return maps
        pieces = module(maps.rows()).split([grid.n_units for grid in maps.grids], dim=1)
        pairs = zip(pieces, maps.grids, strict=True)
        return Maps(maps.grids, [piece.reshape(len(piece), *grid.shape) for piece, grid in pairs])

    def _layer(self, name: str) -> LayerModule:
        return getattr(self, name)

    def _as_data(self, layer: Layer) -> Layer:
        """The layer with its present numbers. It keeps its plans until its numbers change."""
        now, (then, _) = self._layer(layer.name).arrays(), self._frozen.get(layer.name, ({}, None))
        if not then or not all(map(np.array_equal, now.values(), then.values())):
            self._frozen[layer.name] = now, with_numbers(layer, now)
        return self._frozen[layer.name][1]


def _take_arrays(model: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """A model's arrays by name. Those in a list get their index too."""
    found: dict[str, Any] = {}
    for name in filter(vars(model).__contains__, names):
        value = getattr(model, name)
        is_list = isinstance(value, list)
        found |= {f"{name}{i}": each for i, each in enumerate(value)} if is_list else {name: value}
    return found


def _put_arrays(model: Any, arrays: dict[str, Any]) -> Any:
    for name in {name.rstrip("0123456789") for name in arrays}:
        own = [values for key, values in arrays.items() if key.startswith(name)]
        setattr(model, name, own if isinstance(getattr(model, name), list) else own[0])
    return model
