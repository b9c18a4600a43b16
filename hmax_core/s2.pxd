from libc.stdint cimport int32_t

from hmax_core.c1 cimport Map
from hmax_core.dispatch cimport Candidates, WindowTile
from hmax_core.tasks cimport Task


cdef enum:
    MAX_PATCH_SIZE = 32
    SIDE = 4  # a tile is SIDE x SIDE positions


cdef struct Region:  # up to SIDE rows of positions; the fields of REGION in compiled/s2.py
    int32_t band, top, left, rows, cols


cdef struct Strip:  # a region's cells, and the lists of prototypes that go with them
    const Region* region
    int width  # floats in a row of `planes`
    float* planes  # [orientation][row][column]
    float* cells  # [orientation][row of the window][column][row of the position]
    float* means  # [column][row] of each window
    float* spreads  # its sum of squares about the mean
    Candidates everyone, alive
    float* spare  # the rest of the scratch


cdef class StripTask(Task):
    cdef const float[:, ::1] cells, prototypes
    cdef const Map[::1] grids
    cdef const Region[::1] regions
    cdef int size, first_channel, n_orientations, plane, row_step
    cdef float place_scale, contrast_floor

    cdef void prepare(self, Strip* strip, int n_prototypes, float* scratch) noexcept nogil
    cdef void load(self, Strip* strip, Py_ssize_t image, const Region* region) noexcept nogil
    cdef bint cut_tile(self, const Strip* strip, int col, WindowTile* tile) noexcept nogil
