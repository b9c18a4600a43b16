"""S1 fused into C1.

An image is cut into tiles, and a tile into strips one vector wide. For each strip a *program*
(written by hmax.layers.program) fills *columns*, arrays with one vector for each image row, so
that a vertical shift is an aligned load. S1 exists only as such columns. They are pooled
vertically at once, and horizontally when the tile is done.
"""

from libc.math cimport fabsf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from hmax_core.dispatch cimport (
    ACROSS, ACROSS_1_1, ACROSS_3_3, EVEN, EVEN_DIFFERENCE, EVEN_SUM, MAX_LANES, ODD, ODD_DIFFERENCE,
    ODD_SUM, OVERRUN, PLAIN, RUN, Sums, Variant, ceil_div, round_up, weighted_sum,
)
from hmax_core.tasks cimport Task


cdef enum:
    RECTIFY = -1
    POOL = -2
    MAX_CONTRAST_WINDOW = 63

FORMS = {
    "plain": PLAIN, "even": EVEN, "odd": ODD, "run": RUN,
    "even_sum": EVEN_SUM, "even_difference": EVEN_DIFFERENCE,
    "odd_sum": ODD_SUM, "odd_difference": ODD_DIFFERENCE,
    "across": ACROSS, "across_1_1": ACROSS_1_1, "across_3_3": ACROSS_3_3,
    "rectify": RECTIFY, "pool": POOL,
}

# Floats arrive scaled to a peak near 2^50. Below this, their squares would be denormal.
cdef float FAINTEST = 2.0 ** -50

ctypedef fused Pixel:
    uint8_t
    float
    double


cdef struct Step:  # the fields of hmax.layers.program.STEP
    int32_t form, source, n_taps, offsets, weights, outputs, accumulate, halo, inset, operand


cdef struct Tile:
    int top, left, rows, cols
    float* pixels
    float* squares
    float* columns
    float* pooled  # [band][orientation][cell row][pooled_step]
    int pooled_step


cdef struct Span:
    int start, stop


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


cdef inline Span cells_touching(
    int start, int count, int n_cells, int origin, int window, int stride
) noexcept nogil:
    return Span(
        ceil_div(max(0, start - origin - window + 1), stride),
        min(n_cells, ceil_div(start + count - origin, stride)),
    )


cdef class C1Task(Task):
    """Raise `out`, which starts as zeros, to the C1 of each image. An item is one tile."""

    cdef const uint8_t[:, :, ::1] images
    cdef const double[::1] gains, contrast_floors
    cdef const Step[::1] steps
    cdef const int32_t[::1] offsets
    cdef const float[::1] weights
    cdef const Grid[::1] grids
    cdef float[:, ::1] out
    cdef int pixel_size, rows, cols, n_orientations, tile_rows, tile_cols, n_down, n_across
    cdef int margin, pixel_step, plane_size, column_margin, columns_size, contrast_window
    cdef bint mirror
    cdef float negative_slope

    def __init__(self, Variant variant, program, grids, images, gains, contrast_floors, out):
        self.images, self.pixel_size = images.view("u1"), images.itemsize
        self.rows, self.cols = images.shape[1:]
        self.gains, self.contrast_floors = gains, contrast_floors
        self.grids, self.out = grids, out
        self.steps, self.offsets, self.weights = program.steps, program.offsets, program.weights
        self.n_orientations, self.mirror = program.n_orientations, program.mirror
        self.negative_slope, self.contrast_window = program.negative_slope, program.contrast_window
        self.tile_rows, self.tile_cols = program.tile_shape
        self.margin, self.pixel_step = program.margin, program.pixel_step
        self.column_margin, self.columns_size = program.column_margin, program.columns_size
        self.n_down = ceil_div(self.rows, self.tile_rows)
        self.n_across = ceil_div(self.cols, self.tile_cols)
        self.n_items = len(images) * self.n_down * self.n_across
        self.plane_size = (self.tile_rows + 2 * self.margin + 2 * OVERRUN) * self.pixel_step

        cdef Py_ssize_t band, n_rows = 3
        for band in range(self.grids.shape[0]):
            n_rows += self.n_orientations * (
                (self.tile_rows + self.grids[band].row_window) // self.grids[band].stride + 1
            )
        self.scratch_size = (
            3 * self.plane_size + self.columns_size + n_rows * self.pooled_step(self.tile_cols)
        )

    cdef int pooled_step(self, int cols) noexcept nogil:
        """Rows of pooled cells are parted by zeros, into which windows at the edge reach."""
        return round_up(cols, self.kernels.lanes) + round_up(self.column_margin, self.kernels.lanes)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t image = item // (self.n_down * self.n_across)
        cdef Tile tile
        cdef int x
        tile.top = item // self.n_across % self.n_down * self.tile_rows
        tile.left = item % self.n_across * self.tile_cols
        tile.rows = min(self.tile_rows, self.rows - tile.top)
        tile.cols = min(self.tile_cols, self.cols - tile.left)
        tile.pixels, tile.squares = scratch, scratch + self.plane_size
        tile.columns = scratch + 3 * self.plane_size
        tile.pooled_step = self.pooled_step(tile.cols)
        tile.pooled = tile.columns + self.columns_size + 2 * tile.pooled_step

        self.read_tile(image, &tile)
        for x in range(ceil_div(tile.cols, self.kernels.lanes)):
            self.run_program(&tile, x * self.kernels.lanes)
        self.pool_across(&tile, &self.out[image, 0])

    cdef void read_tile(self, Py_ssize_t image, Tile* tile) noexcept nogil:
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
            self.normalise_contrast(tile, n_rows, self.contrast_floors[image])
        for y in range(n_rows):
            square(tile.pixels + y * self.pixel_step, tile.squares + y * self.pixel_step, count)

    cdef void normalise_contrast(self, Tile* tile, int n_rows, float floor) noexcept nogil:
        """Each of the two box means spoils a rim of the tile; the margin allows for both."""
        cdef Py_ssize_t i, rim = self.contrast_window // 2 * (self.pixel_step + 1)
        cdef Py_ssize_t length = n_rows * self.pixel_step - 2 * rim
        cdef float* detail = tile.pixels + rim
        cdef float* spare = tile.squares + self.plane_size
        self.box_mean(tile.pixels, spare, tile.squares, length)
        for i in range(length):
            detail[i] -= tile.squares[i]
        square(detail, tile.squares, length)
        length -= 2 * rim
        self.box_mean(tile.squares, spare, tile.squares, length)
        self.kernels.divide_contrast(
            detail + rim, tile.squares, floor, ceil_div(length, self.kernels.lanes)
        )

    cdef void box_mean(
        self, const float* source, float* spare, float* target, Py_ssize_t length
    ) noexcept nogil:
        cdef int32_t down[MAX_CONTRAST_WINDOW]
        cdef int32_t across[MAX_CONTRAST_WINDOW]
        cdef float weights[MAX_CONTRAST_WINDOW]
        cdef int tap, width = self.contrast_window
        for tap in range(width):
            down[tap], across[tap], weights[tap] = tap * self.pixel_step, tap, 1.0 / width
        weighted_sum(self.kernels, source, width, down, weights, spare, length + width)
        weighted_sum(self.kernels, spare, width, across, weights, target, length)

    cdef void run_program(self, Tile* tile, int x) noexcept nogil:
        cdef int index, lane, start, stop, before, lanes = self.kernels.lanes
        cdef const Step* step
        cdef const float* source
        cdef float* columns
        cdef float* pooled = tile.pooled + x
        cdef float mask[MAX_LANES]
        cdef Sums sums
        for index in range(self.steps.shape[0]):
            step = &self.steps[index]
            # A step with an inset is wanted only that far inside the frame (one more at the start).
            before = step.inset + (step.inset > 0)
            start = max(0, before - tile.top)
            stop = min(tile.rows, self.rows - step.inset - tile.top)
            if not before - lanes < tile.left + x < self.cols - step.inset or stop <= start:
                start = stop = 0
            if step.form == POOL:
                pooled = self.pool_down(tile, step, Span(start, stop), pooled)
                continue
            if start == stop:
                continue
            start, stop = start - step.halo, stop + step.halo
            columns = tile.columns + start * lanes
            sums = Sums(
                step.form, step.n_taps, step.accumulate, self.pixel_step,
                &self.offsets[step.offsets], &self.weights[step.weights],
                &self.offsets[step.outputs],
            )
            if step.form == RECTIFY:
                for lane in range(lanes):
                    mask[lane] = before <= tile.left + x + lane < self.cols - step.inset
                self.kernels.rectify(
                    &sums, columns, step.operand, mask, self.negative_slope, stop - start
                )
                continue
            source = columns
            if step.source:
                source = tile.pixels + (step.source - 1) * self.plane_size
                source += (self.margin + start) * self.pixel_step + self.margin + x
            self.kernels.weighted_sums(&sums, source, columns, stop - start)

    cdef float* pool_down(self, Tile* tile, const Step* step, Span live, float* out) noexcept nogil:
        """Pool a band's columns, whose `live` rows are filled. Returns where the next band goes."""
        cdef const Grid* grid = &self.grids[step.operand]
        cdef Span cells = cells_touching(
            tile.top, tile.rows, grid.live_rows, grid.row_origin, grid.row_window, grid.stride
        )
        cdef int orientation, lanes = self.kernels.lanes, count = max(0, cells.stop - cells.start)
        cdef int first = grid.row_origin + cells.start * grid.stride - tile.top
        cdef int last = first + (count - 1) * grid.stride + grid.row_window
        cdef float* column
        for orientation in range(self.n_orientations if count else 0):
            column = tile.columns + self.offsets[step.offsets + orientation]
            memset(column + first * lanes, 0, max(0, live.start - first) * lanes * sizeof(float))
            memset(column + live.stop * lanes, 0, max(0, last - live.stop) * lanes * sizeof(float))
            self.kernels.window_max(
                column + first * lanes, grid.stride * lanes, grid.row_window, lanes,
                out, tile.pooled_step, count,
            )
            out += count * tile.pooled_step
        return out

    cdef void pool_across(self, Tile* tile, float* out) noexcept nogil:
        cdef int band, orientation, row, first, lanes = self.kernels.lanes
        cdef int width = round_up(tile.cols, lanes), gap = tile.pooled_step - width
        cdef Py_ssize_t col, n_cols, stride
        cdef const Grid* grid
        cdef Span rows, cols
        cdef float* pooled = tile.pooled
        cdef float* maxima = tile.pooled - 2 * tile.pooled_step
        cdef float* cells
        cdef bint shared = self.n_down * self.n_across > 1
        memset(pooled - gap, 0, gap * sizeof(float))
        for band in range(self.grids.shape[0]):
            grid = &self.grids[band]
            rows = cells_touching(
                tile.top, tile.rows, grid.live_rows, grid.row_origin, grid.row_window, grid.stride
            )
            cols = cells_touching(
                tile.left, tile.cols, grid.live_cols, grid.col_origin, grid.col_window, grid.stride
            )
            first = grid.col_origin + cols.start * grid.stride - tile.left
            n_cols, stride = cols.stop - cols.start, grid.stride
            for row in range(self.n_orientations * (rows.stop - rows.start)):
                memset(pooled + row * tile.pooled_step + width, 0, gap * sizeof(float))
            # Cells on the rim of a tile also belong to its neighbours.
            if shared:
                self.lock()
            for orientation in range(self.n_orientations):
                for row in range(rows.start, rows.stop):
                    self.kernels.window_max(
                        pooled + first, lanes, grid.col_window, 1,
                        maxima, lanes, ceil_div((n_cols - 1) * stride + 1, lanes),
                    )
                    cells = out + grid.start + cols.start
                    cells += (<Py_ssize_t>orientation * grid.rows + row) * grid.cols
                    for col in range(n_cols):
                        cells[col] = max(cells[col], maxima[col * stride])
                    pooled += tile.pooled_step
            if shared:
                self.unlock()


cdef inline void square(const float* values, float* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = values[i] * values[i]
