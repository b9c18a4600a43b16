"""From one scale to another: shrinking images, and pooling over maps that differ in size."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from hmax_core.dispatch cimport Variant, ceil_div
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


cdef enum:
    STRIP = 64  # rows of output in one item
    ROWS_AT_ONCE = 8  # they are turned into columns, so that the compiler can use vectors across


cdef class ShrinkTask(Task):
    """Resample (plane, row, column) `planes` into `out`, down and then across.

    Along each axis, output i is the sum of `weights[i]` times the inputs from `starts[i]` on.
    """

    cdef const float[:, :, ::1] planes
    cdef const float[:, ::1] row_weights, col_weights
    cdef const int32_t[::1] row_starts, col_starts
    cdef float[:, :, ::1] out
    cdef Py_ssize_t n_strips

    def __init__(self, Variant variant, planes, down, across, out):
        self.planes, self.out = planes, out
        self.row_starts, self.row_weights = down
        self.col_starts, self.col_weights = across
        self.n_strips = ceil_div(self.out.shape[1], STRIP)
        self.n_items = self.out.shape[0] * self.n_strips
        self.scratch_size = 2 * ROWS_AT_ONCE * self.planes.shape[2]

    cdef void run_item(self, Py_ssize_t item, float* rows) noexcept nogil:
        cdef Py_ssize_t plane = item // self.n_strips, first = item % self.n_strips * STRIP
        cdef Py_ssize_t last = min(first + STRIP, self.out.shape[1]) - 1
        cdef Py_ssize_t top = first, k, col, n_cols = self.planes.shape[2]
        cdef float* columns = rows + ROWS_AT_ONCE * n_cols
        while top <= last:
            for k in range(ROWS_AT_ONCE):
                self.shrink_down(plane, min(top + k, last), rows + k * n_cols)
            for col in range(n_cols):
                for k in range(ROWS_AT_ONCE):
                    columns[col * ROWS_AT_ONCE + k] = rows[k * n_cols + col]
            self.shrink_across(columns, &self.out[plane, top, 0], min(ROWS_AT_ONCE, last + 1 - top))
            top += ROWS_AT_ONCE

    cdef void shrink_down(self, Py_ssize_t plane, Py_ssize_t row, float* sums) noexcept nogil:
        cdef Py_ssize_t tap, col, n_cols = self.planes.shape[2]
        cdef const float* source
        cdef float weight
        memset(sums, 0, n_cols * sizeof(float))
        for tap in range(self.row_weights.shape[1]):
            source = &self.planes[plane, self.row_starts[row] + tap, 0]
            weight = self.row_weights[row, tap]
            for col in range(n_cols):
                sums[col] += weight * source[col]

    cdef void shrink_across(self, const float* columns, float* out, int n_rows) noexcept nogil:
        cdef Py_ssize_t col, tap, k, n_cols = self.out.shape[2]
        cdef float sums[ROWS_AT_ONCE]
        cdef const float* source
        cdef float weight
        for col in range(n_cols):
            memset(sums, 0, sizeof(sums))
            source = columns + ROWS_AT_ONCE * self.col_starts[col]
            for tap in range(self.col_weights.shape[1]):
                weight = self.col_weights[col, tap]
                for k in range(ROWS_AT_ONCE):
                    sums[k] += weight * source[k]
                source += ROWS_AT_ONCE
            for k in range(n_rows):
                out[k * n_cols + col] = sums[k]
