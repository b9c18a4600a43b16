import numpy as np

HAS_OPENMP: bool

class Task:
    n_items: int
    scratch_size: int
    finished: bool
    def work(self, scratch: np.ndarray) -> None: ...
