"""Sparse S units fused into the C units above them.

Positions run on across the ends of rows, so each cell of a mask is one offset for a whole map.
Prototypes that share a mask come in *bundles*, which also share the loads and the window's length.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from hmax_core.c1 cimport Grid, Map
from hmax_core.dispatch cimport BUNDLE, MAX_LANES, OVERRUN, Variant, ceil_div, round_up
from hmax_core.tasks cimport Task

BUNDLE_SIZE = BUNDLE


cdef class SparseTask(Task):
    """Fill `out` with the least squared distance in each pooling window of `pools`.

    `pools` has a record for each of the input's maps. An item is a bundle on a map of an image.
    """

    cdef const float[:, ::1] cells
    cdef const Map[::1] maps
    cdef const Grid[::1] pools
    cdef const int32_t[:, :, ::1] masks  # [bundle][cell][channel, row, column]
    cdef const float[:, :, ::1] weights
    cdef const int32_t[::1] firsts  # each bundle's first prototype, and then the total
    cdef float[:, ::1] out
    cdef int size
    cdef float floor
    cdef Py_ssize_t plane_size, row_size

    def __init__(self, Variant variant, source, plan, pools, out):
        self.cells, self.maps, self.pools, self.out = source.cells, source.records, pools, out
        self.masks, self.weights, self.firsts = plan.masks, plan.weights, plan.firsts
        self.size, self.floor = plan.size, plan.floor
        self.n_items = self.cells.shape[0] * self.maps.shape[0] * self.masks.shape[0]
        cdef Py_ssize_t index, n_cells, pooled_size = 0
        for index in range(self.maps.shape[0]):
            n_cells = <Py_ssize_t>self.maps[index].rows * self.maps[index].cols
            # An odd number of cache lines, so that a bundle's planes spread over the cache.
            n_cells = (ceil_div(n_cells, MAX_LANES) + OVERRUN | 1) * MAX_LANES
            self.plane_size = max(self.plane_size, n_cells)
            self.row_size = max(self.row_size, self.row_step(index))
            pooled_size = max(pooled_size, (self.pools[index].rows + 2) * self.row_step(index))
        self.scratch_size = (
            BUNDLE * self.plane_size + self.row_size + pooled_size + self.masks.shape[1]
        )

    cdef Py_ssize_t row_step(self, Py_ssize_t index) noexcept nogil:
        """Rows that are pooled downwards are parted by zeros, into which edge windows reach."""
        cdef Py_ssize_t gap = max(self.pools[index].col_window, MAX_LANES)
        return round_up(self.maps[index].cols + gap, MAX_LANES)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t bundle = item % self.masks.shape[0]
        cdef Py_ssize_t index = item // self.masks.shape[0] % self.maps.shape[0]
        cdef Py_ssize_t image = item // self.masks.shape[0] // self.maps.shape[0]
        cdef const Map* source = &self.maps[index]
        cdef const Grid* pool = &self.pools[index]
        cdef Py_ssize_t rows = source.rows - self.size + 1, cols = source.cols - self.size + 1
        cdef Py_ssize_t k, prototype, n_out = <Py_ssize_t>pool.rows * pool.cols
        cdef int32_t* offsets = <int32_t*>scratch + self.scratch_size - self.masks.shape[1]
        cdef float* out = &self.out[image, pool.start] + self.firsts[bundle] * n_out
        cdef Py_ssize_t count = self.firsts[bundle + 1] - self.firsts[bundle]
        if rows <= 0 or cols <= 0 or pool.live_rows < pool.rows:
            for k in range(count * n_out):
                out[k] = INFINITY  # cells that pool nothing
        if rows <= 0 or cols <= 0:
            return
        for k in range(self.masks.shape[1]):
            offsets[k] = self.masks[bundle, k, 2] + source.cols * (
                self.masks[bundle, k, 1] + source.rows * self.masks[bundle, k, 0]
            )
        self.kernels.sparse_likeness(
            &self.cells[image, source.start], offsets, &self.weights[bundle, 0, 0],
            self.masks.shape[1], self.floor, scratch, self.plane_size,
            ceil_div((rows - 1) * source.cols + cols, self.kernels.lanes),
        )
        for prototype in range(count):
            self.pool_plane(
                index, scratch + prototype * self.plane_size, scratch + BUNDLE * self.plane_size,
                out + prototype * n_out,
            )

    cdef void pool_plane(
        self, Py_ssize_t index, const float* likeness, float* maxima, float* out
    ) noexcept nogil:
        cdef const Map* source = &self.maps[index]
        cdef Grid pool = self.pools[index]
        cdef Py_ssize_t rows = source.rows - self.size + 1, cols = source.cols - self.size + 1
        cdef Py_ssize_t row, col, top, bottom, step = self.row_step(index)
        cdef int lanes = self.kernels.lanes
        cdef float* pooled = maxima + self.row_size + step
        memset(pooled - step, 0, step * sizeof(float))
        for row in range(pool.live_rows):
            top = max(0, pool.row_origin + row * pool.stride)
            bottom = min(rows, pool.row_origin + row * pool.stride + pool.row_window)
            self.kernels.window_max(
                likeness + top * source.cols, lanes, bottom - top, source.cols,
                pooled + row * step, lanes, ceil_div(cols, lanes),
            )
            memset(pooled + row * step + cols, 0, (step - cols) * sizeof(float))
        for row in range(pool.live_rows if pool.live_cols else 0):
            self.kernels.window_max(
                pooled + row * step + pool.col_origin, lanes, pool.col_window, 1,
                maxima, lanes, ceil_div((pool.live_cols - 1) * pool.stride + 1, lanes),
            )
            for col in range(pool.live_cols):
                out[row * pool.cols + col] = max(4 - maxima[col * pool.stride], <float>0)
