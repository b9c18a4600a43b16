"""Pooling over neighbouring scales, whose maps differ in size."""

from libc.stdint cimport int32_t

from hmax_core.dispatch cimport Variant
from hmax_core.tasks cimport Task


cdef class MergeTask(Task):
    """Raise each cell of `fine` to that of `coarse` at `nearest`. An item is an image.

    Both are (image, channel and cell); `nearest` has an index for each cell of one channel.
    """

    cdef float[:, :] fine
    cdef const float[:, :] coarse
    cdef const int32_t[::1] nearest

    def __init__(self, Variant variant, fine, coarse, nearest):
        self.fine, self.coarse, self.nearest, self.n_items = fine, coarse, nearest, len(fine)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t _, cell, n_cells = self.nearest.shape[0]
        cdef Py_ssize_t n_channels = self.fine.shape[1] // n_cells
        cdef const int32_t* nearest = &self.nearest[0]
        cdef float* fine = &self.fine[item, 0]
        cdef const float* coarse = &self.coarse[item, 0]
        for _ in range(n_channels):
            for cell in range(n_cells):
                fine[cell] = max(fine[cell], coarse[nearest[cell]])
            fine += n_cells
            coarse += self.coarse.shape[1] // n_channels
