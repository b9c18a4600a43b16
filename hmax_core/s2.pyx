"""Learned S2 units, a block of positions at a time: |x|^2 - 2 x.u, to which |u|^2 is yet to be added."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from hmax_core.dispatch cimport GROUP, MAX_LANES, OVERRUN, Products, Variant, ceil_div

MAX_SIZE = MAX_PATCH_SIZE

# No C1 cell is this faint unless it is zero, so less energy is the residue of a running sum.
cdef double BLANK = 1e-12

cdef float NO_LIMITS[GROUP]
cdef int32_t AT_START = 0
for lane in range(GROUP):
    NO_LIMITS[lane] = INFINITY


cdef class BlockTask(Task):
    """What searching and mapping share. `slack` is the share of energy allowed for rounding."""

    def __init__(self, Variant variant, c1, regions, dictionary, float slack):
        self.cells, self.grids, self.regions = c1.cells, c1.grids, regions
        self.weights, self.slack = dictionary.weights, slack
        self.size, self.n_orientations = dictionary.size, dictionary.n_orientations
        self.contrast_floor = dictionary.contrast_floor
        self.row_scale = dictionary.place_scale / c1.image_shape[0]
        self.col_scale = dictionary.place_scale / c1.image_shape[1]
        self.n_quads = self.weights.shape[1] - 1
        cdef Py_ssize_t index, area = 0, rim = self.size - 1
        for index in range(self.regions.shape[0]):
            area = max(area, (self.regions[index].rows + rim) * (self.regions[index].cols + rim))
        # An odd number of cache lines, so that planes do not compete for the same cache sets.
        self.plane = MAX_LANES * ((ceil_div(area, MAX_LANES) + 2 * OVERRUN) | 1)
        self.scratch_size = self.plane * (2 * self.n_orientations + 9 + GROUP)
        self.scratch_size += MAX_LANES * ceil_div(self.n_quads, MAX_LANES)

    cdef void carve(self, Block* block, float* scratch) noexcept nogil:
        block.planes = scratch
        block.cells = block.planes + self.n_orientations * self.plane
        block.gains = block.cells + self.n_orientations * self.plane
        block.shifts = block.gains + self.plane
        block.energy = block.shifts + self.plane
        block.everywhere = Candidates(0, <int32_t*>block.energy + self.plane, NULL)
        block.alive.slots = block.everywhere.slots + self.plane
        block.alive.bounds = <float*>block.alive.slots + self.plane
        block.offsets = <int32_t*>block.alive.bounds + GROUP * self.plane
        block.extras = <float*>block.offsets + MAX_LANES * ceil_div(self.n_quads, MAX_LANES)
        block.spare = block.extras + 4 * self.plane

    cdef void load(self, Block* block, Py_ssize_t image, const Region* region) noexcept nogil:
        """Copy the cells under a region, with zeros where it hangs over the edge."""
        cdef const Grid* grid = &self.grids[region.band]
        cdef Py_ssize_t width = region.cols + self.size - 1, height = region.rows + self.size - 1
        cdef Py_ssize_t left = max(0, region.left), right = min(grid.cols, region.left + width)
        cdef Py_ssize_t orientation, row, slot, quad, depth = self.n_orientations
        cdef Py_ssize_t quads_a_row = self.n_quads // self.size
        cdef const float* band = &self.cells[image, grid.start]
        cdef float* plane
        block.width, block.n_slots = width, (region.rows - 1) * width + region.cols
        for orientation in range(depth):
            plane = block.planes + orientation * self.plane
            memset(plane, 0, (height * width + MAX_LANES) * sizeof(float))
            for row in range(max(0, region.top), min(grid.rows, region.top + height)):
                memcpy(
                    plane + (row - region.top) * width + left - region.left,
                    band + (orientation * grid.rows + row) * grid.cols + left,
                    (right - left) * sizeof(float),
                )
            if depth != 4:
                for slot in range(height * width + MAX_LANES):
                    block.cells[slot * depth + orientation] = plane[slot]
        if depth == 4:
            self.kernels.interleave(
                block.planes, self.plane, block.cells, height * width // self.kernels.lanes + 1
            )
        for quad in range(self.n_quads):
            block.offsets[quad] = quad // quads_a_row * width * depth + quad % quads_a_row * 4

    cdef void describe(self, Block* block, const Region* region, bint skip_blanks) noexcept nogil:
        """List the positions and measure their windows. Blank windows all match alike."""
        cdef const Grid* grid = &self.grids[region.band]
        # Sums down the window's columns, in doubles because the variance is a difference.
        cdef double* sums = <double*>block.alive.bounds
        cdef double* squares = sums + block.width
        cdef double total, energy, spread, rounding, gain = 1, mean = 0
        cdef double share = 1.0 / (self.n_orientations * self.size * self.size)
        cdef double middle = (self.size - 1) * grid.stride
        cdef double top = grid.row_origin + region.top * grid.stride + (middle + grid.row_window) / 2
        cdef double left = grid.col_origin + region.left * grid.stride + (middle + grid.col_window) / 2
        cdef float y, x
        cdef Py_ssize_t row, col, slot, count = 0
        cdef bint seen_blank = False
        memset(sums, 0, 2 * block.width * sizeof(double))
        memset(block.gains, 0, (block.n_slots + MAX_LANES) * sizeof(float))
        memset(block.energy, 0, (block.n_slots + MAX_LANES) * sizeof(float))
        for row in range(self.size - 1):
            add_row(block, self.plane, self.n_orientations, row, 1, sums, squares)
        for row in range(region.rows):
            add_row(block, self.plane, self.n_orientations, row + self.size - 1, 1, sums, squares)
            y = (top + row * grid.stride) * self.row_scale
            total = energy = 0
            for col in range(self.size - 1):
                total, energy = total + sums[col], energy + squares[col]
            for col in range(region.cols):
                total += sums[col + self.size - 1]
                energy += squares[col + self.size - 1]
                slot = row * block.width + col
                x = (left + col * grid.stride) * self.col_scale
                spread = rounding = energy if energy > BLANK else 0
                block.everywhere.slots[count] = slot
                count += not (rounding == 0 and seen_blank)
                seen_blank |= rounding == 0 and skip_blanks
                if self.contrast_floor:
                    mean = total * share
                    spread = max(0.0, energy - total * mean)
                    gain = 1 / sqrt(spread + self.contrast_floor)
                    spread, rounding = spread * gain * gain, 1 + sqrt(rounding) * gain
                rounding = self.slack * (rounding + y * y + x * x)
                block.gains[slot], block.shifts[slot] = gain, mean * gain
                block.energy[slot] = spread + rounding
                block.extras[4 * slot] = spread + y * y + x * x - rounding
                block.extras[4 * slot + 1], block.extras[4 * slot + 2] = y, x
                block.extras[4 * slot + 3] = 0
                total, energy = total - sums[col], energy - squares[col]
            add_row(block, self.plane, self.n_orientations, row, -1, sums, squares)
        block.everywhere.count = count

    cdef void multiply(
        self, Block* block, const Candidates* positions, int group, const float* limits
    ) noexcept nogil:
        """Leave in `block.alive` the positions, with their values, that are below some limit."""
        cdef Candidates fresh = Candidates(positions.count, positions.slots, NULL)
        cdef Products products = Products(
            self.n_quads, self.n_orientations, block.cells, block.offsets,
            &self.weights[group, 0, 0], NULL,
        )
        self.kernels.advance(&products, &fresh, NO_LIMITS, &block.alive)
        products = Products(1, 4, block.extras, &AT_START, &self.weights[group, self.n_quads, 0], NULL)
        if self.contrast_floor:
            products.gains = block.gains
        self.kernels.advance(&products, &block.alive, limits, &block.alive)


cdef inline void add_row(
    Block* block, int plane, int depth, Py_ssize_t row, double sign, double* sums, double* squares
) noexcept nogil:
    cdef Py_ssize_t orientation, col
    cdef const float* cells
    for orientation in range(depth):
        cells = block.planes + orientation * plane + row * block.width
        for col in range(block.width):
            sums[col] += sign * cells[col]
            squares[col] += sign * cells[col] * cells[col]


cdef class MapTask(BlockTask):
    """Fill `out`, (prototype, row, column), for one band of one image. An item is a region."""

    cdef float[:, :, ::1] out

    def __init__(self, Variant variant, c1, regions, dictionary, out):
        super().__init__(variant, c1, regions, dictionary, 0)
        self.out, self.n_items = out, len(regions)

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef const Region* region = &self.regions[item]
        cdef Block block
        cdef int top = region.top - self.regions[0].top, left = region.left - self.regions[0].left
        cdef int group, lane, row, col
        self.carve(&block, scratch)
        self.load(&block, 0, region)
        self.describe(&block, region, False)
        for group in range(self.weights.shape[0]):
            self.multiply(&block, &block.everywhere, group, NO_LIMITS)
            for lane in range(GROUP):
                for row in range(region.rows):
                    for col in range(region.cols):
                        self.out[group * GROUP + lane, top + row, left + col] = (
                            block.alive.bounds[(row * region.cols + col) * GROUP + lane]
                        )
