"""The models that have a name."""

from typing import Any

from hmax._checks import check_choice
from hmax._estimators.hierarchy import Hierarchy
from hmax._estimators.learned import HMAX
from hmax._estimators.standard import StandardHMAX
from hmax._files.shipped import DICTIONARIES, read_shipped
from hmax.layers._preparation import Preparation

MODELS = (*DICTIONARIES, "pnas2007", "standard", "riesenhuber1999", "serre2002")
PNAS_PREPARATION = Preparation(area=256**2)


def get_model(name: str) -> Any:
    """A model that is ready to use. A name always gives the same numbers.

    Parameters
    ----------
    name : str
        "stock" is the default of `features` and `rdm`, and "colour" is its twin that sees colour.
        "pnas2007" is the deep hierarchy of Serre, Oliva and Poggio. "natural" has 3,200 prototypes
        on Gabor filters, like the MATLAB HMAX. "standard" has the hard-wired units, and
        "riesenhuber1999" and "serre2002" have them on the S1 and C1 of those papers.

    Returns
    -------
    HMAX, StandardHMAX or Hierarchy

    Examples
    --------
    >>> hmax.get_model("stock").transform(hmax.stimuli.scene_crops(2)).shape
    (2, 1000)
    """
    if check_choice("the model's name", name, MODELS) in DICTIONARIES:
        return HMAX(prototypes=name)
    if name == "pnas2007":
        return Hierarchy(read_shipped(name), preparation=PNAS_PREPARATION)
    return StandardHMAX("robust_gaussian" if name == "standard" else name)
