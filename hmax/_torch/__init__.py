"""Any model as a PyTorch module. PyTorch is imported only when one is asked for."""

from collections.abc import Iterable
from typing import Any

from hmax._checks import check_choice
from hmax._files.reading import needs_extra
from hmax._workflows.settings import open_layered

TRAINABLE = ("prototypes", "filters")


def to_torch(
    model: Any, *, layer: str | Iterable[str] | None = None, trainable: Any = False
) -> Any:
    """Turn a model into a differentiable `torch.nn.Module` that gives the same numbers.

    The module takes (image, 1 or 3, row, column) tensors, with black at 0 and white at 1 unless the
    model has a `pixel_range`. It has a submodule named for each layer, for forward hooks, and its
    `to_model()` gives a compiled model with its present filters and prototypes.

    Parameters
    ----------
    model : estimator, name or path
        A feature model, which then gives `transform`, or a fitted `HMAXClassifier`, which gives
        `decision_function`.
    layer : str or list of str, optional
        Give the responses of these layers instead, side by side.
    trainable : bool, "prototypes" or "filters", or a list of those
        Which parameters require gradients.

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> import torch
    >>> image = torch.rand(1, 1, 64, 64, requires_grad=True)
    >>> hmax.to_torch("standard")(image)[0, 7].backward()
    >>> image.grad.shape
    torch.Size([1, 1, 64, 64])
    """
    with needs_extra("torch", "PyTorch modules"):
        import torch  # noqa: F401
    from hmax._torch.module import HMAXModule

    if isinstance(trainable, bool):
        trainable = TRAINABLE if trainable else ()
    kinds = trainable if isinstance(trainable, list | tuple | set) else [trainable]
    kinds = {check_choice("trainable", kind, TRAINABLE) for kind in kinds}
    model = open_layered(model)._as_fitted()._self_contained()
    return HMAXModule(model, None if layer is None else model._check_layers(layer), kinds).eval()
