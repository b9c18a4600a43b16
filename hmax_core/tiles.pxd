from libc.stdint cimport uint8_t

from hmax_core.tasks cimport Task


cdef struct PixelTile:
    Py_ssize_t image
    int top, left, rows, cols
    float* pixels  # with a margin all round
    float* squares
    float* spare  # the rest of the scratch, at least one more plane


cdef class TileTask(Task):
    cdef const uint8_t[:, :, ::1] images
    cdef const double[::1] gains, contrast_floors
    cdef int pixel_size, rows, cols, tile_rows, tile_cols, n_down, n_across
    cdef int margin, pixel_step, plane_size, contrast_window
    cdef bint mirror

    cdef void read_tile(self, Py_ssize_t item, PixelTile* tile, float* scratch) noexcept nogil
    cdef void normalise_contrast(self, PixelTile* tile, int n_rows) noexcept nogil
    cdef void box_mean(self, const float* source, PixelTile* tile, Py_ssize_t length) noexcept nogil
