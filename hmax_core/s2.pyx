"""Learned S2 units, a strip of four rows of positions at a time.

The rows are interleaved, so that a tile of 4 x 4 positions is contiguous, wherever in the window
one looks. The kernels then treat a tile's sixteen windows as one.
"""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from hmax_core.dispatch cimport GROUP, MAX_LANES, OVERRUN, Variant, ceil_div, round_up

STRIP_ROWS = SIDE

# Lanes of a tile that hold no position are given this place, which nothing matches.
cdef float NOWHERE = 1e18


cdef class StripTask(Task):
    """What searching and mapping share."""

    def __init__(self, Variant variant, c1, regions, dictionary):
        self.cells, self.grids, self.regions = c1.cells, c1.records, regions
        self.prototypes, self.contrast_floor = dictionary.rows, dictionary.contrast_floor
        self.size, self.n_orientations = dictionary.size, dictionary.n_orientations
        self.place_scale, self.first_channel = dictionary.place_scale, dictionary.first_channel
        cdef int index, width = 0
        for index in range(self.regions.shape[0]):
            width = max(width, self.regions[index].cols)
        width = round_up(width + SIDE + self.size, MAX_LANES)
        self.plane = (self.size + SIDE - 1) * width + OVERRUN * MAX_LANES
        self.row_step = SIDE * width + MAX_LANES
        self.scratch_size = (
            self.n_orientations * self.plane
            + (self.n_orientations * self.size + 4) * self.row_step
            + (GROUP + 2) * list_size(self.prototypes.shape[0])
        )

    cdef void prepare(self, Strip* strip, int n_prototypes, float* scratch) noexcept nogil:
        cdef int index, room = list_size(self.prototypes.shape[0])
        strip.planes = scratch
        strip.cells = strip.planes + self.n_orientations * self.plane
        strip.means = strip.cells + self.n_orientations * self.size * self.row_step
        strip.spreads = strip.means + 2 * self.row_step
        strip.alive.bounds = strip.spreads + 2 * self.row_step
        strip.alive.slots = <int32_t*>strip.alive.bounds + GROUP * room
        strip.everyone = Candidates(n_prototypes, strip.alive.slots + room, NULL)
        strip.spare = <float*>strip.everyone.slots + room
        for index in range(n_prototypes):
            strip.everyone.slots[index] = index

    cdef void load(self, Strip* strip, Py_ssize_t image, const Region* region) noexcept nogil:
        """Copy the cells under a region, with zeros where it hangs over the edge."""
        cdef const Map* grid = &self.grids[region.band]
        cdef int n_cols = round_up(region.cols, SIDE), lanes = self.kernels.lanes
        cdef int width = round_up(n_cols + self.size - 1, MAX_LANES), height = self.size + SIDE - 1
        cdef int left = max(0, region.left), right = min(grid.cols, region.left + width)
        cdef int orientation, row, n_rows = self.n_orientations * self.size
        cdef Py_ssize_t start = grid.start + self.first_channel * grid.rows * grid.cols
        cdef const float* band = &self.cells[image, start]
        cdef float* plane
        strip.region, strip.width = region, width
        for orientation in range(self.n_orientations):
            plane = strip.planes + orientation * self.plane
            memset(plane, 0, height * width * sizeof(float))
            for row in range(max(0, region.top), min(grid.rows, region.top + height)):
                memcpy(
                    plane + (row - region.top) * width + left - region.left,
                    band + (<Py_ssize_t>orientation * grid.rows + row) * grid.cols + left,
                    (right - left) * sizeof(float),
                )
            for row in range(self.size):
                self.kernels.interleave(
                    plane + row * width, width,
                    strip.cells + (orientation * self.size + row) * self.row_step, width // lanes,
                )
        cdef float* column_means = strip.means + self.row_step
        cdef float* column_spreads = strip.spreads + self.row_step
        self.kernels.moments(
            strip.cells, self.row_step, n_rows, NULL, 1,
            column_means, column_spreads, ceil_div(SIDE * (n_cols + self.size - 1), lanes),
        )
        self.kernels.moments(
            column_means, SIDE, self.size, column_spreads, n_rows,
            strip.means, strip.spreads, SIDE * n_cols // lanes,
        )

    cdef bint cut_tile(self, const Strip* strip, int col, WindowTile* tile) noexcept nogil:
        """Describe the windows from a column on. Returns whether they are all blank."""
        cdef const Region* region = strip.region
        cdef const Map* grid = &self.grids[region.band]
        cdef const float* means = strip.means + SIDE * col
        cdef const float* spreads = strip.spreads + SIDE * col
        cdef float length = self.n_orientations * self.size * self.size
        cdef float top = region.top + (self.size - 1) * 0.5
        cdef float left = region.left + (self.size - 1) * 0.5 + col
        cdef int lane
        tile.cells, tile.row_step = strip.cells + SIDE * col, self.row_step
        tile.size, tile.n_rows = self.size, self.n_orientations * self.size
        for lane in range(GROUP):
            tile.energy[lane] = tile.rounding[lane] = (
                spreads[lane] + length * means[lane] * means[lane]
            )
            tile.gain[lane], tile.shift[lane] = 1, 0
            tile.y[lane] = (grid.y + (top + lane % SIDE) * grid.row_stride) * self.place_scale
            tile.x[lane] = (grid.x + (left + lane // SIDE) * grid.col_stride) * self.place_scale
        if self.contrast_floor:
            for lane in range(GROUP):
                tile.gain[lane] = 1 / sqrtf(spreads[lane] + self.contrast_floor)
                tile.shift[lane] = -means[lane] * tile.gain[lane]
                tile.rounding[lane] = 1 + sqrtf(tile.energy[lane]) * tile.gain[lane]
                tile.energy[lane] = spreads[lane] * tile.gain[lane] * tile.gain[lane]
        if region.rows < SIDE or col + SIDE > region.cols:
            for lane in range(GROUP):
                if lane % SIDE >= region.rows or col + lane // SIDE >= region.cols:
                    tile.y[lane] = NOWHERE
        for lane in range(GROUP):
            if means[lane] != 0:
                return False
        return True


cdef inline int list_size(int count) noexcept nogil:
    return round_up(count + 4 * MAX_LANES, MAX_LANES)


cdef class MapTask(StripTask):
    """Fill `out`, (prototype, row, column), for one band of one image. An item is a region."""

    cdef float[:, :, ::1] out
    cdef const float[::1] no_limits
    cdef int overhang

    def __init__(self, Variant variant, c1, regions, dictionary, overhang, no_limits, out):
        super().__init__(variant, c1, regions, dictionary)
        self.overhang, self.no_limits = overhang, no_limits
        self.out, self.n_items = out, len(regions)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef const Region* region = &self.regions[item]
        cdef int top = region.top + self.overhang, left = region.left + self.overhang
        cdef int first, prototype, row, col
        cdef Strip strip
        cdef WindowTile tile
        self.prepare(&strip, self.out.shape[0], scratch)
        self.load(&strip, 0, region)
        for first in range(0, region.cols, 4):
            self.cut_tile(&strip, first, &tile)
            self.kernels.measure(
                &tile, &self.prototypes[0, 0], &self.no_limits[0], &strip.everyone, &strip.alive
            )
            for prototype in range(self.out.shape[0]):
                for row in range(region.rows):
                    for col in range(min(SIDE, region.cols - first)):
                        self.out[prototype, top + row, left + first + col] = (
                            strip.alive.bounds[prototype * GROUP + col * SIDE + row]
                        )
