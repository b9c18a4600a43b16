"""Competing S units fused into the maximum above them.

A few windows at a time are projected onto the codebook's axes, matched with every prototype, and
made to compete. Each then raises the maxima of its *bin*, a rectangle of positions.
"""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

from hmax_core.dispatch cimport BATCH_ROWS, Variant
from hmax_core.tasks cimport Task


cdef class CompeteTask(Task):
    """Fill `out`, (image, row of bins, column of bins, prototype), for one map of `cells`.

    Row i of the bins holds the rows of positions from `row_bounds[i]` up to the next bound.
    `col_bins` has the bin of each column of positions. An item is a row of bins on an image.
    """

    cdef const float[:, :, :, ::1] cells
    cdef const float[:, :, ::1] axes, prototypes  # [group][dimension][member]
    cdef const float[::1] shifts
    cdef const int32_t[::1] row_bounds, col_bins, offsets, counting
    cdef float[:, :, :, :] out
    cdef Py_ssize_t size, spacing, stride, n_axes, n_prototypes
    cdef float floor, inhibition

    def __init__(self, Variant variant, cells, layer, plan, stride, row_bounds, col_bins, out):
        self.cells, self.row_bounds, self.col_bins, self.out = cells, row_bounds, col_bins, out
        self.axes, self.prototypes, self.shifts = plan.axes, plan.prototypes, plan.shifts
        self.counting, self.n_axes, self.n_prototypes = plan.counting, len(plan.shifts), out.shape[3]
        self.size, self.spacing, self.stride = layer.codebook.size, layer.spacing, stride
        self.floor, self.inhibition = layer.floor, layer.inhibition
        cdef int32_t[:, :, ::1] offsets = np.empty((cells.shape[1], self.size, self.size), np.int32)
        cdef Py_ssize_t channel, row, col, rows = cells.shape[2], cols = cells.shape[3]
        for channel in range(offsets.shape[0]):
            for row in range(self.size):
                for col in range(self.size):
                    offsets[channel, row, col] = (
                        channel * rows * cols + self.spacing * (row * cols + col)
                    )
        self.offsets = offsets.base.ravel()
        self.n_items = self.out.shape[0] * self.out.shape[1]
        self.scratch_size = BATCH_ROWS * (self.n_axes + self.n_prototypes) + cols

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t image = item // self.out.shape[1], bin = item % self.out.shape[1]
        cdef Py_ssize_t row, col, tap, count = 0, cols = self.cells.shape[3]
        cdef const float* cells = &self.cells[image, 0, 0, 0]
        cdef float* energies = scratch + self.scratch_size - cols
        cdef float energy
        cdef int32_t starts[BATCH_ROWS]
        cdef float gains[BATCH_ROWS]
        cdef float* targets[BATCH_ROWS]
        memset(starts, 0, sizeof(starts))
        for row in range(self.row_bounds[bin], self.row_bounds[bin + 1]):
            self.column_energies(cells + row * self.stride * cols, energies)
            for col in range(self.col_bins.shape[0]):
                energy = self.floor
                for tap in range(self.size):
                    energy += energies[col * self.stride + tap * self.spacing]
                starts[count], gains[count] = self.stride * (row * cols + col), 1 / sqrtf(energy)
                targets[count] = &self.out[image, bin, self.col_bins[col], 0]
                count += 1
                if count == BATCH_ROWS:
                    self.respond(cells, starts, gains, targets, count, scratch)
                    count = 0
        self.respond(cells, starts, gains, targets, count, scratch)

    cdef void column_energies(self, const float* top, float* energies) noexcept nogil:
        """For each column of cells, the sum of squares over a window's rows and channels."""
        cdef Py_ssize_t line, col, cols = self.cells.shape[3]
        cdef const float* values
        memset(energies, 0, cols * sizeof(float))
        for line in range(self.cells.shape[1] * self.size):
            values = top + self.offsets[line * self.size]
            for col in range(cols):
                energies[col] += values[col] * values[col]

    cdef void respond(
        self, const float* cells, const int32_t* starts, const float* gains, float** targets,
        int count, float* projected,
    ) noexcept nogil:
        cdef float* responses = projected + BATCH_ROWS * self.n_axes
        cdef const float* shifts = &self.shifts[0]
        cdef int32_t rows[BATCH_ROWS]
        cdef Py_ssize_t window, axis, n_axes = self.n_axes
        cdef float* values
        cdef float gain
        self.kernels.dot_products(
            cells, starts, count, &self.offsets[0], self.offsets.shape[0], &self.axes[0, 0, 0],
            n_axes, projected,
        )
        for window in range(BATCH_ROWS):
            rows[window] = window * n_axes
        for window in range(count):
            values, gain = projected + window * n_axes, gains[window]
            for axis in range(n_axes):
                values[axis] = values[axis] * gain - shifts[axis]
        self.kernels.dot_products(
            projected, rows, count, &self.counting[0], self.counting.shape[0],
            &self.prototypes[0, 0, 0], self.n_prototypes, responses,
        )
        for window in range(count):
            self.kernels.compete(
                responses + window * self.n_prototypes, self.n_prototypes, self.inhibition,
                targets[window],
            )
