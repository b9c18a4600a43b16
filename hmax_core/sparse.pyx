"""Sparse S units fused into the C units above them.

Positions run on across the ends of rows, so each cell of a mask is one offset for a whole map.
Prototypes that share a mask come in *bundles*, which also share the loads and the window's length.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from hmax_core.c1 cimport Grid, Map
from hmax_core.dispatch cimport BUNDLE, MAX_LANES, OVERRUN, Variant, ceil_div, round_up
from hmax_core.tasks cimport Task

BUNDLE_SIZE = BUNDLE


cdef class SparseTask(Task):
    """Fill `out` with the least squared distance in each pooling window of `pools`.

    Given `alphas`, it holds the Gaussian responses instead.

    For each of the input's maps, `counts` has the rows and columns of positions, and `pools` a
    record. An item is a bundle on a map of an image.
    """

    cdef const float[:, ::1] cells
    cdef const Map[::1] maps
    cdef const Grid[::1] pools
    cdef const int32_t[:, :, ::1] masks  # [bundle][cell][channel, row, column]
    cdef const float[:, :, ::1] weights
    cdef const float[::1] ceilings  # each prototype's likeness at a distance of zero
    cdef const float[::1] alphas
    cdef const int32_t[:, ::1] counts
    cdef const int32_t[::1] firsts  # each bundle's first prototype, and then the total
    cdef float[:, ::1] out
    cdef float floor
    cdef Py_ssize_t plane_size, pooled_size

    def __init__(self, Variant variant, source, plan, alphas, counts, pools, out):
        self.cells, self.maps, self.pools, self.out = source.cells, source.records, pools, out
        self.masks, self.weights, self.firsts = plan.masks, plan.weights, plan.firsts
        self.counts, self.ceilings, self.floor = counts, plan.ceilings, plan.floor
        self.alphas = alphas
        self.n_items = self.cells.shape[0] * self.maps.shape[0] * self.masks.shape[0]
        cdef Py_ssize_t index, n_cells
        for index in range(self.maps.shape[0]):
            n_cells = <Py_ssize_t>self.maps[index].rows * self.maps[index].cols
            # An odd number of cache lines, so that a bundle's planes spread over the cache.
            n_cells = (ceil_div(n_cells, MAX_LANES) + OVERRUN | 1) * MAX_LANES
            self.plane_size = max(self.plane_size, n_cells)
            n_cells = (self.pools[index].rows + 2) * self.row_step(index) + OVERRUN * MAX_LANES
            self.pooled_size = max(self.pooled_size, n_cells)
        self.scratch_size = BUNDLE * self.plane_size + 2 * self.pooled_size + self.masks.shape[1]

    cdef Py_ssize_t row_step(self, Py_ssize_t index) noexcept nogil:
        """Rows that are pooled downwards are parted by zeros, into which edge windows reach."""
        return round_up(self.maps[index].cols + self.pools[index].col_window, self.kernels.lanes)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t bundle = item % self.masks.shape[0]
        cdef Py_ssize_t index = item // self.masks.shape[0] % self.maps.shape[0]
        cdef Py_ssize_t image = item // self.masks.shape[0] // self.maps.shape[0]
        cdef const Map* source = &self.maps[index]
        cdef const Grid* pool = &self.pools[index]
        cdef Py_ssize_t rows = self.counts[index, 0], cols = self.counts[index, 1]
        cdef Py_ssize_t k, prototype, n_out = <Py_ssize_t>pool.rows * pool.cols
        cdef int32_t* offsets = <int32_t*>scratch + self.scratch_size - self.masks.shape[1]
        cdef float* out = &self.out[image, pool.start] + self.firsts[bundle] * n_out
        cdef Py_ssize_t count = self.firsts[bundle + 1] - self.firsts[bundle]
        if rows <= 0 or cols <= 0 or pool.live_rows < pool.rows:
            memset(out, 0, count * n_out * sizeof(float))  # cells that pool nothing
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
                self.firsts[bundle] + prototype, out + prototype * n_out,
            )

    cdef void pool_plane(
        self, Py_ssize_t index, const float* likeness, float* maxima, int prototype, float* out
    ) noexcept nogil:
        cdef const Map* source = &self.maps[index]
        cdef Grid pool = self.pools[index]
        cdef Py_ssize_t rows = self.counts[index, 0], cols = self.counts[index, 1]
        cdef Py_ssize_t row, col, top, bottom, step = self.row_step(index)
        cdef int lanes = self.kernels.lanes
        cdef float* pooled = maxima + self.pooled_size + step
        memset(pooled - step, 0, step * sizeof(float))
        memset(pooled + pool.live_rows * step, 0, step * sizeof(float))
        for row in range(pool.live_rows):
            top = max(0, pool.row_origin + row * pool.stride)
            bottom = min(rows, pool.row_origin + row * pool.stride + pool.row_window)
            self.kernels.window_max(
                likeness + top * source.cols, lanes, bottom - top, source.cols,
                pooled + row * step, lanes, ceil_div(cols, lanes),
            )
            memset(pooled + row * step + cols, 0, (step - cols) * sizeof(float))
        # The rows lie end to end with zeros between them, so one call pools them all across.
        self.kernels.window_max(
            pooled + pool.col_origin, lanes, pool.col_window, 1,
            maxima, lanes, pool.live_rows * step // lanes,
        )
        cdef float ceiling = self.ceilings[prototype]
        cdef Py_ssize_t n_cols = pool.live_cols
        for row in range(pool.live_rows):
            for col in range(n_cols):
                pooled[row * n_cols + col] = maxima[row * step + col * pool.stride]
        for col in range(pool.live_rows * n_cols):
            pooled[col] = max(ceiling - pooled[col], <float>0)
        if self.alphas is not None:
            self.kernels.gaussian(
                pooled, self.alphas[prototype], ceil_div(pool.live_rows * n_cols, lanes)
            )
        if n_cols == pool.cols:
            memcpy(out, pooled, pool.live_rows * n_cols * sizeof(float))
            return
        for row in range(pool.live_rows):
            memcpy(out + row * pool.cols, pooled + row * n_cols, n_cols * sizeof(float))
