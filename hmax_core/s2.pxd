from libc.stdint cimport int32_t

from hmax_core.c1 cimport Grid
from hmax_core.dispatch cimport Candidates
from hmax_core.tasks cimport Task


cdef enum:
    MAX_PATCH_SIZE = 32


cdef struct Region:  # positions in a band; the fields of hmax.layers.s2.REGION
    int32_t band, top, left, rows, cols


cdef struct Block:
    # A region's cells with their own row length, `width`. A position is the slot row * width + col.
    int width, n_slots
    float* planes  # [orientation][slot]
    float* cells  # [slot][orientation]
    float* gains  # windows are compared as gain * window - shift
    float* shifts
    float* energy  # of the window so changed, rounded up
    float* extras  # [slot][its energy and squared place rounded down, row, column, 0]
    int32_t* offsets  # of a window's quads in `cells`
    Candidates everywhere, alive
    float* spare  # the rest of the scratch


cdef class BlockTask(Task):
    cdef const float[:, ::1] cells
    cdef const Grid[::1] grids
    cdef const Region[::1] regions
    cdef const float[:, :, ::1] weights
    cdef int size, n_orientations, n_quads, plane
    cdef float slack, row_scale, col_scale
    cdef double contrast_floor

    cdef void carve(self, Block* block, float* scratch) noexcept nogil
    cdef void load(self, Block* block, Py_ssize_t image, const Region* region) noexcept nogil
    cdef void describe(self, Block* block, const Region* region, bint skip_blanks) noexcept nogil
    cdef void multiply(
        self, Block* block, const Candidates* positions, int group, const float* limits
    ) noexcept nogil
