"""S1 fused into C1.

A tile is cut into strips one vector wide. For each strip a *program* (written by
compiled/program.py) fills *columns*, arrays with one vector for each image row, so that a vertical
shift is an aligned load. S1 exists only as such columns. They are pooled vertically at once, and
horizontally when the tile is done.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from hmax_core.dispatch cimport (
    ACROSS, ACROSS_1_1, ACROSS_3_3, EVEN, EVEN_DIFFERENCE, EVEN_SUM, MAX_LANES, ODD, ODD_DIFFERENCE,
    ODD_SUM, PLAIN, RUN, Sums, Variant, ceil_div, round_up,
)
from hmax_core.tiles cimport PixelTile, TileTask


cdef enum:  # steps that are not weighted sums
    RECTIFY = -1
    POOL = -2
    GUARD = -3
    SPECTRAL = -4
    FOURIER = -5

FORMS = {
    "plain": PLAIN, "even": EVEN, "odd": ODD, "run": RUN,
    "even_sum": EVEN_SUM, "even_difference": EVEN_DIFFERENCE,
    "odd_sum": ODD_SUM, "odd_difference": ODD_DIFFERENCE,
    "across": ACROSS, "across_1_1": ACROSS_1_1, "across_3_3": ACROSS_3_3,
    "rectify": RECTIFY, "pool": POOL, "guard": GUARD, "spectral": SPECTRAL, "fourier": FOURIER,
}


cdef struct Step:  # the fields of STEP in hmax/_backends/compiled/program.py
    int32_t form, source, n_taps, offsets, weights, outputs, accumulate, halo, inset, operand, area


cdef struct Work:
    PixelTile tile
    float* spectrum
    bint has_spectrum
    float* columns
    float* pooled  # [band][orientation][cell row][pooled_step]
    int pooled_step


cdef struct Span:
    int start, stop


cdef inline Span cells_touching(
    int start, int count, int n_cells, int origin, int window, int stride
) noexcept nogil:
    return Span(
        ceil_div(max(0, start - origin - window + 1), stride),
        min(n_cells, ceil_div(start + count - origin, stride)),
    )


cdef class C1Task(TileTask):
    """Put the C1 of each image into `out`, which must start as zeros if images have several tiles.

    The program's first `n_spectral` steps are tried first; the rest do the same work directly.
    `floors` is the energy that S1 adds, in each image, for every pixel under a filter.
    """

    cdef const Step[::1] steps
    cdef const int32_t[::1] offsets, order, spectrum_rows
    cdef const float[::1] weights, twiddles
    cdef const double[::1] floors, least_energies
    cdef const Grid[::1] grids
    cdef float[:, ::1] out
    cdef int n_orientations, column_margin, columns_size, radius, n_spectral, least_spectral_rows
    cdef int length
    cdef float negative_slope

    def __init__(
        self, Variant variant, program, grids, images, gains, contrast_floors, floors,
        least_energies, out,
    ):
        super().__init__(variant, program, images, gains, contrast_floors)
        self.grids, self.floors, self.least_energies, self.out = grids, floors, least_energies, out
        self.steps, self.offsets, self.weights = program.steps, program.offsets, program.weights
        self.n_orientations, self.negative_slope = program.n_orientations, program.negative_slope
        self.column_margin, self.columns_size = program.column_margin, program.columns_size
        self.radius, self.n_spectral = program.radius, program.n_spectral
        if self.n_spectral:
            transform = program.transform
            self.length, self.least_spectral_rows = transform.length, transform.least_rows
            self.order, self.spectrum_rows = transform.order, transform.rows
            self.twiddles = transform.twiddles

        cdef Py_ssize_t band, n_rows = 3
        for band in range(self.grids.shape[0]):
            n_rows += self.n_orientations * (
                (self.tile_rows + self.grids[band].row_window) // self.grids[band].stride + 1
            )
        self.scratch_size += 2 * self.length * self.pixel_step + self.columns_size
        self.scratch_size += n_rows * self.pooled_step(self.tile_cols)

    cdef int pooled_step(self, int cols) noexcept nogil:
        """Rows of pooled cells are parted by zeros, into which windows at the edge reach."""
        return round_up(cols, self.kernels.lanes) + round_up(self.column_margin, self.kernels.lanes)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Work work
        self.read_tile(item, &work.tile, scratch)
        work.spectrum, work.has_spectrum = work.tile.spare + self.plane_size, False
        work.columns = work.spectrum + 2 * self.length * self.pixel_step
        work.pooled_step = self.pooled_step(work.tile.cols)
        work.pooled = work.columns + self.columns_size + 2 * work.pooled_step
        cdef bint spectral = self.n_spectral and work.tile.rows >= self.least_spectral_rows
        cdef int strip, x
        for strip in range(ceil_div(work.tile.cols, self.kernels.lanes)):
            x = strip * self.kernels.lanes
            if not (spectral and self.run_steps(&work, x, Span(0, self.n_spectral))):
                self.run_steps(&work, x, Span(self.n_spectral, self.steps.shape[0]))
        self.pool_across(&work, &self.out[work.tile.image, 0])

    cdef void transform_tile(self, Work* work) noexcept nogil:
        cdef int index, row, lanes = self.kernels.lanes
        cdef int count = round_up(work.tile.cols, lanes) + 2 * self.margin
        cdef float* out
        for index in range(2 * self.length):
            row, out = self.spectrum_rows[index], work.spectrum + index * self.pixel_step
            memset(out, 0, round_up(count, lanes) * sizeof(float))
            if row < work.tile.rows + self.radius:
                memcpy(
                    out, work.tile.pixels + (self.margin + row) * self.pixel_step,
                    count * sizeof(float),
                )
        for index in range(ceil_div(count, lanes)):
            out = work.spectrum + index * lanes
            self.kernels.fourier(
                out, out + self.length * self.pixel_step, self.pixel_step, self.length,
                &self.twiddles[0],
            )
        work.has_spectrum = True

    cdef bint run_steps(self, Work* work, int x, Span steps) noexcept nogil:
        """Filter and pool the strip at `x`. Returns False if a guard finds it too dark."""
        cdef PixelTile* tile = &work.tile
        cdef int index, before, lanes = self.kernels.lanes
        cdef const Step* step
        cdef float* pooled = work.pooled + x
        cdef Span live
        cdef bint inside
        for index in range(steps.start, steps.stop):
            step = &self.steps[index]
            # A step with an inset is wanted only that far inside the frame (one more at the start).
            before = step.inset + (step.inset > 0)
            live.start = max(0, before - tile.top)
            live.stop = min(tile.rows, self.rows - step.inset - tile.top)
            inside = before - lanes < tile.left + x < self.cols - step.inset
            if not inside or live.stop <= live.start:
                live = Span(0, 0)
            if step.form == POOL:
                pooled = self.pool_down(work, step, live, pooled)
            elif step.form == GUARD:
                if self.kernels.any_below(
                    work.columns + step.operand + live.start * lanes, live.stop - live.start,
                    min(lanes, tile.cols - x), self.least_energies[tile.image],
                ):
                    return False
                if not work.has_spectrum:
                    self.transform_tile(work)
            elif live.stop:
                self.run_step(work, step, x, Span(live.start - step.halo, live.stop + step.halo))
        return True

    cdef void run_step(self, Work* work, const Step* step, int x, Span rows) noexcept nogil:
        cdef int lane, lanes = self.kernels.lanes, left = work.tile.left + x
        cdef float* columns = work.columns + rows.start * lanes
        cdef const float* source = columns
        cdef float mask[MAX_LANES]
        cdef Sums sums = Sums(
            step.form, step.n_taps, step.accumulate, self.pixel_step, &self.offsets[step.offsets],
            &self.weights[step.weights], &self.offsets[step.outputs],
        )
        if step.form == RECTIFY:
            for lane in range(lanes):
                mask[lane] = step.inset + (step.inset > 0) <= left + lane < self.cols - step.inset
            self.kernels.rectify(
                &sums, columns, step.operand, step.area * self.floors[work.tile.image], mask,
                self.negative_slope, rows.stop - rows.start,
            )
        elif step.form == SPECTRAL:
            self.kernels.filter_spectrum(
                &sums, work.spectrum + self.margin + x, work.columns - 2 * self.radius * lanes,
                self.length, &self.order[0],
            )
        elif step.form == FOURIER:
            columns = work.columns + sums.offsets[0] - 2 * self.radius * lanes
            self.kernels.fourier(
                columns, columns + self.length * lanes, lanes, self.length, &self.twiddles[0]
            )
        else:
            if step.source:
                source = work.tile.pixels + (step.source - 1) * self.plane_size
                source += (self.margin + rows.start) * self.pixel_step + self.margin + x
            self.kernels.weighted_sums(&sums, source, columns, rows.stop - rows.start)

    cdef float* pool_down(self, Work* work, const Step* step, Span live, float* out) noexcept nogil:
        """Pool a band's columns, whose `live` rows are filled. Returns where the next band goes."""
        cdef const Grid* grid = &self.grids[step.operand]
        cdef Span cells = cells_touching(
            work.tile.top, work.tile.rows,
            grid.live_rows, grid.row_origin, grid.row_window, grid.stride,
        )
        cdef int orientation, lanes = self.kernels.lanes, count = max(0, cells.stop - cells.start)
        cdef int first = grid.row_origin + cells.start * grid.stride - work.tile.top
        cdef int last = first + (count - 1) * grid.stride + grid.row_window
        cdef float* column
        for orientation in range(self.n_orientations if count else 0):
            column = work.columns + self.offsets[step.offsets + orientation]
            memset(column + first * lanes, 0, max(0, live.start - first) * lanes * sizeof(float))
            memset(column + live.stop * lanes, 0, max(0, last - live.stop) * lanes * sizeof(float))
            self.kernels.window_max(
                column + first * lanes, grid.stride * lanes, grid.row_window, lanes,
                out, work.pooled_step, count,
            )
            out += count * work.pooled_step
        return out

    cdef void pool_across(self, Work* work, float* out) noexcept nogil:
        cdef PixelTile* tile = &work.tile
        cdef int band, orientation, row, first, lanes = self.kernels.lanes
        cdef int width = round_up(tile.cols, lanes), gap = work.pooled_step - width
        cdef Py_ssize_t col, n_rows, n_cols, stride
        cdef const Grid* grid
        cdef Span rows, cols
        cdef float* pooled = work.pooled
        cdef float* maxima = work.pooled - 2 * work.pooled_step
        cdef float* cells
        cdef float* source
        # Cells on the rim of a tile also belong to its neighbours.
        cdef bint shared = self.n_down * self.n_across > 1
        if not shared:
            memset(out, 0, self.out.shape[1] * sizeof(float))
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
            n_rows, n_cols, stride = rows.stop - rows.start, cols.stop - cols.start, grid.stride
            for row in range(self.n_orientations * n_rows):
                memset(pooled + row * work.pooled_step + width, 0, gap * sizeof(float))
            for row in range(self.n_orientations * n_rows):
                source = pooled + row * work.pooled_step
                self.kernels.window_max(
                    source + first, lanes, grid.col_window, 1,
                    maxima, lanes, ceil_div((n_cols - 1) * stride + 1, lanes),
                )
                for col in range(n_cols):
                    source[col] = maxima[col * stride]
            if shared:
                self.lock()
            for orientation in range(self.n_orientations):
                for row in range(rows.start, rows.stop):
                    cells = out + grid.start + cols.start
                    cells += (<Py_ssize_t>orientation * grid.rows + row) * grid.cols
                    for col in range(n_cols):
                        cells[col] = max(cells[col], pooled[col])
                    pooled += work.pooled_step
            if shared:
                self.unlock()
