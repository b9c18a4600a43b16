"""Edge cells fused into the average above them.

The last few rows of edge cells lie in a ring. A row of the ring holds every channel, with zeros
between them for windows to reach into, so one weighted sum averages all channels at once.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

import numpy as np

from hmax_core.dispatch cimport MAX_LANES, OVERRUN, Variant, ceil_div, round_up, weighted_sum
from hmax_core.tasks cimport Task


cdef enum:
    STRIP = 48  # rows of output in one item
    SPARE = OVERRUN * MAX_LANES


cdef class EdgesTask(Task):
    """Fill `out`, (image, channel, row, column), from (image, plane, row, column) pixels.

    `down` and `across` are the pooling windows, and `weights` has the taps along each.
    """

    cdef const float[:, :, :, ::1] pixels
    cdef const float[:, ::1] normals
    cdef const float[::1] row_weights, col_weights
    cdef const int32_t[::1] col_offsets
    cdef float[:, :, :, ::1] out
    cdef Py_ssize_t stride, row_origin, col_origin, margin, channel_step, row_size, n_strips

    def __init__(self, Variant variant, pixels, normals, down, across, weights, out):
        self.pixels, self.normals, self.out = pixels, normals, out
        self.row_weights, self.col_weights = weights
        self.col_offsets = np.arange(across.width, dtype=np.int32)
        self.stride, self.row_origin, self.col_origin = down.stride, down.origin, across.origin
        self.margin = round_up(across.width + self.stride, MAX_LANES)
        self.channel_step = self.margin + round_up(self.pixels.shape[3], MAX_LANES)
        self.row_size = self.out.shape[1] * self.channel_step + self.margin + SPARE
        self.n_strips = ceil_div(self.out.shape[2], STRIP)
        self.n_items = self.out.shape[0] * self.n_strips
        self.scratch_size = (down.width + 2) * self.row_size + 2 * self.channel_step + down.width

    cdef void run_item(self, Py_ssize_t item, float* ring) noexcept nogil:
        cdef Py_ssize_t image = item // self.n_strips, first = item % self.n_strips * STRIP
        cdef Py_ssize_t height = self.row_weights.shape[0], length = self.row_size - SPARE
        cdef float* pooled_down = ring + height * self.row_size
        cdef float* pooled = pooled_down + self.row_size
        cdef float* two_rows = pooled + self.row_size
        cdef int32_t* offsets = <int32_t*>two_rows + 2 * self.channel_step
        cdef Py_ssize_t row, tap, top, channel, col, n_made = 0
        cdef const float* source
        cdef float* target
        memset(ring, 0, self.scratch_size * sizeof(float))
        for row in range(first, min(first + STRIP, self.out.shape[2])):
            top = (row - first) * self.stride  # rows are counted from the strip's first
            while n_made < top + height:
                self.edge_row(
                    image, self.row_origin + first * self.stride + n_made, two_rows,
                    ring + n_made % height * self.row_size,
                )
                n_made += 1
            for tap in range(height):
                offsets[tap] = (top + tap) % height * self.row_size
            weighted_sum(
                self.kernels, ring, height, offsets, &self.row_weights[0], pooled_down, length
            )
            weighted_sum(
                self.kernels, pooled_down + self.margin + self.col_origin,
                self.col_offsets.shape[0], &self.col_offsets[0], &self.col_weights[0], pooled,
                length - 2 * self.margin,
            )
            for channel in range(self.out.shape[1]):
                source = pooled + channel * self.channel_step
                target = &self.out[image, channel, row, 0]
                for col in range(self.out.shape[3]):
                    target[col] = source[col * self.stride]

    cdef void edge_row(
        self, Py_ssize_t image, Py_ssize_t row, float* upper, float* cells
    ) noexcept nogil:
        """The edge cells between pixel rows `row` and `row + 1`, or zeros beyond the image."""
        cdef Py_ssize_t plane, channel, n_cols = self.pixels.shape[3] - 1
        cdef float* lower = upper + self.channel_step
        memset(cells, 0, self.row_size * sizeof(float))
        if not 0 <= row < self.pixels.shape[2] - 1:
            return
        cells += self.margin
        for plane in range(self.pixels.shape[1]):
            # Copies, since the kernel reads whole vectors.
            memcpy(upper, &self.pixels[image, plane, row, 0], (n_cols + 1) * sizeof(float))
            memcpy(lower, &self.pixels[image, plane, row + 1, 0], (n_cols + 1) * sizeof(float))
            self.kernels.edge_cells(
                upper, lower, &self.normals[0, 0], self.normals.shape[0],
                self.out.shape[1] > self.normals.shape[0], cells, self.channel_step,
                ceil_div(n_cols, self.kernels.lanes),
            )
        for channel in range(self.out.shape[1]):
            memset(cells + channel * self.channel_step + n_cols, 0, MAX_LANES * sizeof(float))
