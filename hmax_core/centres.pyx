"""Points against centres, for k-means. A group of points takes the place of a tile."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from hmax_core.dispatch cimport GROUP, Candidates, Products, Variant, ceil_div, round_up
from hmax_core.tasks cimport Task


cdef class CentresTask(Task):
    """For each point x, the least of |c|^2 - 2 x.c over centres c, and which centre gives it.

    A row of `centres` is c, |c|^2, and zeros up to a multiple of four. For one group of points,
    `every` may be given to receive all the values, as (centre, GROUP). An item is a group.
    """

    cdef const float[:, ::1] points, centres
    cdef float[::1] lowest
    cdef int32_t[::1] labels
    cdef float[:, ::1] every
    cdef bint keeps_every

    def __init__(self, Variant variant, points, centres, lowest, labels, every=None):
        self.points, self.centres, self.lowest, self.labels = points, centres, lowest, labels
        self.keeps_every = every is not None
        if self.keeps_every:
            self.every = every
        self.n_items = ceil_div(len(points), GROUP)
        self.scratch_size = (GROUP + 1) * round_up(sum(centres.shape) + 1, GROUP)

    cdef void run_item(self, Py_ssize_t item, float* weights) noexcept nogil:
        cdef Py_ssize_t i, lane, width = self.centres.shape[1], n_centres = self.centres.shape[0]
        cdef Py_ssize_t depth = self.points.shape[1], first = item * GROUP
        cdef Py_ssize_t n_lanes = min(GROUP, self.points.shape[0] - first)
        cdef float* bounds = weights + GROUP * width
        cdef Candidates everywhere = Candidates(n_centres, <int32_t*>bounds + GROUP * n_centres, NULL)
        cdef Candidates values = Candidates(0, everywhere.slots, bounds)
        cdef const float* centres = &self.centres[0, 0]
        cdef Products products = Products(width // 4, width, centres, NULL, weights, NULL)
        cdef float limits[GROUP]
        cdef float lowest[GROUP]
        cdef float where[GROUP]
        if self.keeps_every:
            values.bounds = &self.every[0, 0]
        memset(weights, 0, GROUP * width * sizeof(float))
        for lane in range(n_lanes):
            for i in range(depth):
                weights[i * GROUP + lane] = -2 * self.points[first + lane, i]
        for lane in range(GROUP):
            weights[depth * GROUP + lane], limits[lane] = 1, INFINITY
        for i in range(n_centres):
            everywhere.slots[i] = i
        self.kernels.advance(&products, &everywhere, limits, &values)
        self.kernels.lowest_bounds(&values, lowest, where)
        for lane in range(n_lanes):
            self.lowest[first + lane] = lowest[lane]
            self.labels[first + lane] = <int32_t>where[lane]
