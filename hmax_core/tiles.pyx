"""Cutting images into tiles of floats, with their border and their contrast normalised."""

from libc.math cimport fabs, fabsf
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from hmax_core.dispatch cimport OVERRUN, Variant, ceil_div, round_up, weighted_sum


cdef enum:
    MAX_CONTRAST_WINDOW = 63

# Floats arrive scaled to a peak near 2^50. Below this, their squares would be denormal.
cdef float FAINTEST = 2.0 ** -50

ctypedef fused Pixel:
    uint8_t
    float
    double


def sum_pixels(const Pixel[:, ::1] images, const double[::1] gains, double[:, ::1] out):
    """Put the sums of each flattened image's magnitudes and squares, after its gain, in `out`."""
    cdef Py_ssize_t image, i
    cdef uint64_t whole_sum, whole_squares
    cdef double value, magnitudes, squares
    with nogil:
        for image in range(images.shape[0]):
            if Pixel is uint8_t:  # whole numbers, which the compiler may add in any order
                whole_sum = whole_squares = 0
                for i in range(images.shape[1]):
                    whole_sum += images[image, i]
                    whole_squares += images[image, i] * images[image, i]
                magnitudes, squares = whole_sum, whole_squares
            else:
                magnitudes = squares = 0
                for i in range(images.shape[1]):
                    value = images[image, i] * gains[image]
                    magnitudes += fabs(value)
                    squares += value * value
            out[image, 0], out[image, 1] = magnitudes, squares


cdef class TileTask(Task):
    """An item is one tile of one image."""

    def __init__(self, Variant variant, program, images, gains, contrast_floors):
        self.images, self.pixel_size = images.view("u1"), images.itemsize
        self.rows, self.cols = images.shape[1:]
        self.gains, self.contrast_floors = gains, contrast_floors
        self.mirror, self.contrast_window = program.mirror, program.contrast_window
        self.tile_rows, self.tile_cols = program.tile_shape
        self.margin, self.pixel_step = program.margin, program.pixel_step
        self.n_down = ceil_div(self.rows, self.tile_rows)
        self.n_across = ceil_div(self.cols, self.tile_cols)
        self.n_items = len(images) * self.n_down * self.n_across
        self.plane_size = (self.tile_rows + 2 * self.margin + 2 * OVERRUN) * self.pixel_step
        self.scratch_size = 3 * self.plane_size

    cdef void read_tile(self, Py_ssize_t item, PixelTile* tile, float* scratch) noexcept nogil:
        cdef Py_ssize_t image = item // (self.n_down * self.n_across)
        tile.image = image
        tile.top = item // self.n_across % self.n_down * self.tile_rows
        tile.left = item % self.n_across * self.tile_cols
        tile.rows = min(self.tile_rows, self.rows - tile.top)
        tile.cols = min(self.tile_cols, self.cols - tile.left)
        tile.pixels, tile.squares = scratch, scratch + self.plane_size
        tile.spare = scratch + 2 * self.plane_size

        cdef int y, at, left = tile.left - self.margin, n_rows = tile.rows + 2 * self.margin
        cdef int count = round_up(tile.cols, self.kernels.lanes) + 2 * self.margin
        cdef const uint8_t* row
        cdef float* out
        cdef double gain = self.gains[image]
        for y in range(n_rows):
            at = source_index(tile.top - self.margin + y, self.rows, self.mirror)
            out = tile.pixels + y * self.pixel_step
            row = &self.images[image, max(at, 0), 0]
            if at < 0:
                memset(out, 0, count * sizeof(float))
            elif self.pixel_size == 1:
                read_row[uint8_t](row, self.cols, 1, left, count, self.mirror, out)
            elif self.pixel_size == 4:
                read_row[float](<const float*>row, self.cols, gain, left, count, self.mirror, out)
            else:
                read_row[double](<const double*>row, self.cols, gain, left, count, self.mirror, out)
        if self.contrast_window:
            self.normalise_contrast(tile, n_rows)
        for y in range(n_rows):
            square(tile.pixels + y * self.pixel_step, tile.squares + y * self.pixel_step, count)

    cdef void normalise_contrast(self, PixelTile* tile, int n_rows) noexcept nogil:
        """Each of the two box means spoils a rim of the tile; the margin allows for both."""
        cdef Py_ssize_t i, rim = self.contrast_window // 2 * (self.pixel_step + 1)
        cdef Py_ssize_t length = n_rows * self.pixel_step - 2 * rim
        cdef float* detail = tile.pixels + rim
        self.box_mean(tile.pixels, tile, length)
        for i in range(length):
            detail[i] -= tile.squares[i]
        square(detail, tile.squares, length)
        length -= 2 * rim
        self.box_mean(tile.squares, tile, length)
        self.kernels.divide_contrast(
            detail + rim, tile.squares, self.contrast_floors[tile.image],
            ceil_div(length, self.kernels.lanes),
        )

    cdef void box_mean(
        self, const float* source, PixelTile* tile, Py_ssize_t length
    ) noexcept nogil:
        """The result goes to `tile.squares`."""
        cdef int32_t down[MAX_CONTRAST_WINDOW]
        cdef int32_t across[MAX_CONTRAST_WINDOW]
        cdef float weights[MAX_CONTRAST_WINDOW]
        cdef int tap, width = self.contrast_window
        for tap in range(width):
            down[tap], across[tap], weights[tap] = tap * self.pixel_step, tap, 1.0 / width
        weighted_sum(self.kernels, source, width, down, weights, tile.spare, length + width)
        weighted_sum(self.kernels, tile.spare, width, across, weights, tile.squares, length)


cdef inline int source_index(int index, int size, bint mirror) noexcept nogil:
    """The pixel that stands at `index`, or -1 for a zero."""
    if 0 <= index < size:
        return index
    if not mirror:
        return -1
    index = (index if index >= 0 else -1 - index) % (2 * size)
    return index if index < size else 2 * size - 1 - index


cdef inline float scaled(Pixel value, Pixel gain) noexcept nogil:
    if Pixel is uint8_t:
        return value
    else:
        return 0 if fabsf(<float>(value * gain)) < FAINTEST else <float>(value * gain)


cdef void read_row(
    const Pixel* row, int size, Pixel gain, int left, int count, bint mirror, float* out
) noexcept nogil:
    cdef Py_ssize_t x, at, inner = max(0, -left), outer = min(count, size - left)
    for x in range(inner, outer):
        out[x] = scaled(row[left + x], gain)
    for x in range(count - (outer - inner)):
        x = x if x < inner else x + outer - inner
        at = source_index(left + x, size, mirror)
        out[x] = scaled(row[at], gain) if at >= 0 else 0


cdef inline void square(const float* values, float* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = values[i] * values[i]
