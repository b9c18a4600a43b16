from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from hmax_core.dispatch import Variant
from hmax_core.tasks import Task

GROUP_SIZE: int
REGION_SIZE: int
REGION_STEP: int

def channels_last(planes: ndarray, cells: ndarray) -> None: ...

class ScoreTask(Task):
    def __init__(
        self, variant: Variant, c1: ndarray, windows: ndarray, stage: Any, scores: ndarray, run: int
    ) -> None: ...

class GradientTask(Task):
    def __init__(
        self,
        variant: Variant,
        c1: ndarray,
        windows: ndarray,
        stage: Any,
        errors: ndarray,
        slopes: Sequence[ndarray],
    ) -> None: ...
