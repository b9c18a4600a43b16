"""Names that the report's sections share."""

import numpy as np

from hmax.experiments._report import Picture, Table

Blocks = list[str | Table | Picture]
STAGE_NAMES = {"input": "input", "ml_mf": "ML/MF", "al": "AL", "am": "AM"}
MODEL_NAMES = {"plain": "plain, pixels", "plain_c1": "plain, C1", "tolerant": "tolerant"}


def degrees(angles: np.ndarray) -> list[str]:
    return [f"{angle:.3g}\N{DEGREE SIGN}" for angle in angles]
