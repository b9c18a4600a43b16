"""View-tuned units (Riesenhuber and Poggio 1999): the top of the hierarchy."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hmax._arrays import Array, library, like, widened
from hmax._backends.maps import Maps
from hmax._checks import check_integer, check_number
from hmax._estimators.base import LayeredModel, Responses, Watch, fitting
from hmax._estimators.hierarchy import FeatureModel, Hierarchy
from hmax._estimators.named import get_model
from hmax._images.prepared import Prepared
from hmax._images.source import Images, Source, as_source
from hmax.layers._preparation import Preparation, Shape
from hmax.layers._units import Block, Frame

MAX_UNITS = 20_000

_LAYER = "vtu"


class ViewTunedUnits(TransformerMixin, LayeredModel):
    """Units that each prefer one image, like the cells of inferotemporal cortex.

    A unit responds with ``exp(-d**2 / (2 * sigma**2))``, where d is the distance between the
    features of an image and those of the unit's own view.

    Parameters
    ----------
    model : estimator or name
        What gives the features. If it needs fitting, it is fitted to the views.
    n_afferents : int, optional
        Each unit reads only so many features: those that its view drives most. By default all.
    sigma : float, optional
        By default, the width at which a unit gives 1/e to a typical other view. With one view, it
        gives that to features 10% weaker than its own.
    preparation : Preparation, optional
        Changes to the model's own.
    n_threads : int, optional

    Attributes
    ----------
    centres_ : (units, features) array
    afferents_ : (units, features) boolean array
    sigma_ : float

    Examples
    --------
    >>> views = [hmax.stimuli.render_head(0, yaw=yaw) for yaw in (-60, 0, 60)]
    >>> units = hmax.ViewTunedUnits("stock").fit(views)
    >>> int(units.transform([hmax.stimuli.render_head(0, yaw=50)]).argmax())
    2
    """

    def __init__(
        self,
        model: Any = "stock",
        n_afferents: int | None = None,
        sigma: float | None = None,
        *,
        preparation: Preparation | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.model = model
        self.n_afferents = n_afferents
        self.sigma = sigma
        self.preparation = preparation
        self.n_threads = n_threads

    @fitting
    def fit(self, X: Images, y: Any = None) -> Self:
        """Make one unit for each image.

        Parameters
        ----------
        X : images
            Whatever `hmax.open_images` takes.
        """
        model = get_model(self.model) if isinstance(self.model, str) else self.model
        if not isinstance(model, FeatureModel):
            raise TypeError(f"model must give features, as HMAX does, not be {model!r}")
        source = as_source(X)
        check_integer("the number of views", len(source), 1, MAX_UNITS)
        if get_tags(model).requires_fit and not model._learned():
            model = clone(model).fit(source, y)
        self.cascade_ = model._as_fitted()._cascade()
        self.preparation_ = model._as_fitted()._preparation(source).updated(self.preparation)
        self.centres_ = self._features(source)
        width = self.centres_.shape[1]
        count = width if self.n_afferents is None else self.n_afferents
        count = check_integer("n_afferents", count, 1, width)
        self.afferents_ = (-self.centres_).argsort(axis=1, kind="stable").argsort(axis=1) < count
        if self.sigma is not None:
            self.sigma_ = check_number("sigma", self.sigma, 1e-9, 1e9)
            return self
        others = self._squared_distances(self.centres_)[~np.eye(len(source), dtype=bool)]
        fainter = self._squared_distances(0.9 * self.centres_[:1])[0, 0]
        typical = np.median(others) if others.size else 0
        self.sigma_ = float(np.sqrt((typical if typical > 1e-9 else max(fainter, 1e-9)) / 2))
        return self

    def transform(self, X: Images) -> np.ndarray:
        """The response of each unit to each image, as an (image, unit) float32 array."""
        return self.responses(X, [_LAYER])[_LAYER]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as "vtu_3", for the unit of the fourth view."""
        check_is_fitted(self)
        return np.array([f"{_LAYER}_{unit}" for unit in range(len(self.centres_))], dtype=object)

    @property
    def layers(self) -> list[str]:
        """The names of the model's layers, and then "vtu"."""
        return [*self._below().layers, _LAYER]

    def _below(self) -> Hierarchy:
        check_is_fitted(self, "cascade_")
        return Hierarchy(self.cascade_, preparation=self.preparation_, n_threads=self.n_threads)

    def _features(self, source: Source) -> np.ndarray:
        below = self._below()
        return np.hstack(list(below.responses(source, below._output_layers).values()))

    def _squared_distances(self, features: Array) -> Array:
        x = widened(features)
        afferents = like(self.afferents_, x)
        centres = self.centres_ * afferents
        return (x**2 @ afferents.T - 2 * x @ centres.T + (centres**2).sum(axis=1)).clip(min=0)

    def _tuned(self, tops: list[Array]) -> Array:
        xp = library(tops[0])
        return xp.exp(self._squared_distances(xp.hstack(tops)) / (-2 * self.sigma_**2))

    def _above(self, maps: dict[str, Maps], watch: Watch) -> dict[str, Array]:
        """What lies above the cascade, for its PyTorch module."""
        tops = [maps[name].rows().double() for name in self._below()._output_layers]
        return {_LAYER: watch(_LAYER, like(self._tuned(tops), self.centres_))}

    def _respond(self, chunk: Prepared, layers: list[str]) -> Responses:
        below = self._below()
        tops = below._output_layers if _LAYER in layers else []
        found = below.responses(chunk, [name for name in layers if name != _LAYER] + tops)
        if tops:
            found[_LAYER] = self._tuned([found[name] for name in tops])
        yield slice(len(chunk)), {name: found[name] for name in layers}

    def _blocks(self, layer: str, shape: Shape, frame: Frame) -> list[Block]:
        below = self._below()
        if layer != _LAYER:
            return below._blocks(layer, shape, frame)
        top = below._blocks(below._output_layers[0], shape, frame)[0]
        fields = {name: top.field(name).mean() for name in ("x", "y", "size")}
        fields["prototype"] = np.arange(len(self.centres_))
        return [Block((self.get_feature_names_out().tolist(),), fields)]

    def _has_places(self, layer: str) -> bool:
        return layer != _LAYER and self._below()._has_places(layer)

    def _check_shape(self, layer: str, shape: Shape, name: str) -> None:
        below = self._below()
        for each in below._output_layers if layer == _LAYER else [layer]:
            below._check_shape(each, shape, name)

    def _learned(self) -> dict[str, Any] | None:
        names = "preparation", "centres", "afferents", "sigma"
        if not hasattr(self, "cascade_"):
            return None
        return {"layers": self.cascade_} | {name: getattr(self, f"{name}_") for name in names}

    def _restore(self, learned: dict[str, Any]) -> None:
        self.cascade_ = learned.pop("layers")
        for name in "preparation", "centres", "afferents", "sigma":
            setattr(self, f"{name}_", learned[name])
        if self.centres_.shape != self.afferents_.shape or not self.layers:
            raise ValueError("its centres and afferents do not fit together")
