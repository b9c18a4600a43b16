"""The hard-wired S2 units fused into C2.

A unit's squared distance is the cost of its top pair of cells plus that of its bottom pair, so all
units together are a (min, +) product of two small tables of pairs.
"""

from libc.float cimport FLT_MAX

from hmax_core.c1 cimport Map
from hmax_core.dispatch cimport MAX_LANES, Variant, ceil_div, round_up
from hmax_core.tasks cimport Task


cdef enum:
    CHUNK = 128  # positions whose pairs are held at once
    SHARE = 16384  # positions of each band in one item

SHARE_SIZE = SHARE
cdef float FAR = 1e30


cdef class StandardTask(Task):
    """Fill `out`, (image, share, bottom pair, top pair), with least squared distances."""

    cdef const float[:, ::1] cells
    cdef const Map[::1] grids
    cdef float[:, :, :, ::1] out
    cdef int n_orientations, n_pairs

    def __init__(self, Variant variant, grids, cells, int n_orientations, out):
        self.grids, self.cells, self.n_orientations = grids, cells, n_orientations
        self.n_pairs = round_up(n_orientations * n_orientations, 4)
        self.out, self.n_items = out, out.shape[0] * out.shape[1]
        self.scratch_size = self.n_pairs * (self.n_pairs * MAX_LANES + 2 * CHUNK) + CHUNK

    cdef void run_item(self, Py_ssize_t item, float* lowest) noexcept nogil:
        cdef Py_ssize_t image = item // self.out.shape[1], share = item % self.out.shape[1]
        cdef Py_ssize_t i, band, top, bottom, lanes = self.kernels.lanes
        cdef float low
        for i in range(self.n_pairs * self.n_pairs * lanes):
            lowest[i] = FLT_MAX
        for band in range(self.grids.shape[0]):
            if min(self.grids[band].rows, self.grids[band].cols) >= 3:
                self.search(&self.cells[image, 0], &self.grids[band], share * SHARE, lowest)
        for bottom in range(self.out.shape[2]):
            for top in range(self.out.shape[3]):
                low = FLT_MAX
                for i in range(lanes):
                    low = min(low, lowest[(bottom * self.n_pairs + top) * lanes + i])
                self.out[image, share, bottom, top] = low

    cdef void search(
        self, const float* cells, const Map* grid, Py_ssize_t start, float* lowest
    ) noexcept nogil:
        """Positions run on across row ends; a penalty rules out those that do not fit."""
        cdef float* top = lowest + self.n_pairs * self.n_pairs * MAX_LANES
        cdef float* bottom = top + self.n_pairs * CHUNK
        cdef float* penalty = bottom + self.n_pairs * CHUNK
        cdef Py_ssize_t plane = grid.rows * grid.cols, below = 2 * grid.cols
        cdef Py_ssize_t stop = min(start + SHARE, plane - below)
        cdef Py_ssize_t i, end, n_vectors
        cells += grid.start
        while start < stop:
            for i in range(CHUNK):
                penalty[i] = 0
            for i in range(stop - start, CHUNK):
                penalty[i] = FAR
            end = grid.cols - start % grid.cols
            while end - 2 < CHUNK:
                for i in range(max(0, end - 2), min(end, CHUNK)):
                    penalty[i] = FAR
                end += grid.cols
            n_vectors = ceil_div(min(CHUNK, stop - start), self.kernels.lanes)
            self.kernels.pair_costs(
                cells + start, plane, self.n_orientations, penalty, top, n_vectors
            )
            self.kernels.pair_costs(
                cells + start + below, plane, self.n_orientations, penalty, bottom, n_vectors
            )
            self.kernels.min_sums(top, bottom, self.n_pairs, lowest, n_vectors)
            start += CHUNK
