"""S2, C2 and a linear read-out for many overlapping windows on one C1 map.

A cell is named by its *slot*, its index in the flattened map, and a window by the slot of its
top-left cell. S2 is a rectified dot product with a prototype. C2 is its maximum over a *region* of
POOL x POOL cells, and a window holds a grid of regions, STEP cells apart. Windows that overlap
share their S2 and C2, and cells under no window are never matched.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

import numpy as np

from hmax_core.dispatch cimport GROUP, OVERRUN, Candidates, Products, Variant, ceil_div, round_up
from hmax_core.tasks cimport Task


cdef enum:
    POOL = 4
    STEP = 2

GROUP_SIZE, REGION_SIZE, REGION_STEP = GROUP, POOL, STEP


def channels_last(const float[:, :, :, :] planes, float[:, :, :, ::1] cells):
    """Copy (image, channel, row, column) to (image, row, column, channel)."""
    cdef Py_ssize_t image, row, col, channel
    with nogil:
        for image in range(cells.shape[0]):
            for row in range(cells.shape[1]):
                for col in range(cells.shape[2]):
                    for channel in range(0, cells.shape[3], 4):
                        gather_four(
                            &planes[image, channel, row, col], planes.strides[1] // sizeof(float),
                            &cells[image, row, col, channel],
                        )


cdef inline void gather_four(const float* source, Py_ssize_t step, float* out) noexcept nogil:
    out[0], out[1], out[2], out[3] = source[0], source[step], source[2 * step], source[3 * step]


cdef class _StageTask(Task):
    cdef const float[:, :, :, ::1] c1  # image, row, column, channel
    cdef const float[:, :, :, ::1] prototypes  # group, row, (column, channel), member
    cdef const float[:, ::1] biases  # group, member
    cdef const float[:, :, ::1] weights  # group, region, member
    cdef const int32_t[::1] windows, quads, regions
    cdef int cols, n_channels

    cdef prepare(self, c1, windows, stage):
        self.c1, self.windows = c1, windows
        self.cols, self.n_channels = c1.shape[2:]
        n_groups, side = stage.prototypes.shape[:2]
        self.prototypes = stage.prototypes.reshape(n_groups, side, -1, GROUP)
        self.biases, self.weights = stage.biases, stage.weights.reshape(n_groups, -1, GROUP)
        self.quads = _lattice(side, self.cols * self.n_channels, side * self.n_channels // 4, 4)
        down, across = stage.weights.shape[1:3]
        self.regions = _lattice(down, STEP * self.cols, across, STEP)

    cdef void match(
        self, int group, Py_ssize_t origin, int32_t* slots, int count, float* s2
    ) noexcept nogil:
        """S2 before rectifying, GROUP floats for each of `slots`, which count from `origin`."""
        cdef float no_limits[GROUP]
        cdef Py_ssize_t i
        for i in range(GROUP):
            no_limits[i] = INFINITY
        for i in range(count):
            memcpy(s2 + i * GROUP, &self.biases[group, 0], GROUP * sizeof(float))
        cdef Candidates cells = Candidates(count, slots, s2)
        cdef Products products = Products(
            self.quads.shape[0], self.n_channels, &self.c1[0, 0, 0, 0] + origin * self.n_channels,
            &self.quads[0], &self.prototypes[group, 0, 0, 0], NULL,
        )
        self.kernels.advance(&products, &cells, no_limits, &cells)


def _lattice(int rows, int row_step, int cols, int col_step):
    cdef int32_t[::1] offsets = np.empty(rows * cols, np.int32)
    cdef int i
    for i in range(rows * cols):
        offsets[i] = i // cols * row_step + i % cols * col_step
    return offsets


cdef class ScoreTask(_StageTask):
    """Add each window's weighted C2 to `scores`. Windows ascend, and an item is a run of them."""

    cdef float[::1] scores
    cdef Py_ssize_t run, reach, capacity, vectors_per_row

    def __init__(self, Variant variant, c1, windows, stage, scores, run):
        self.prepare(c1, windows, stage)
        self.scores, self.run, self.vectors_per_row = scores, run, GROUP // variant.lanes
        self.n_items = ceil_div(len(windows), run)
        self.reach = self.regions[self.regions.shape[0] - 1] + (POOL - 1) * self.cols + POOL
        cdef Py_ssize_t item, last, widest = 0
        for item in range(self.n_items):
            last = min((item + 1) * self.run, self.windows.shape[0]) - 1
            widest = max(widest, self.windows[last] - self.windows[item * self.run])
        self.capacity = round_up(widest + self.reach + 1, GROUP)
        self.scratch_size = (2 * GROUP + 4) * self.capacity

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t first = item * self.run, i, j, group
        cdef Py_ssize_t count = min(self.run, self.windows.shape[0] - first)
        cdef const int32_t* windows = &self.windows[first]
        cdef Py_ssize_t origin = windows[0], span = windows[count - 1] - origin + self.reach
        cdef float* s2 = scratch
        cdef float* c2 = s2 + GROUP * self.capacity
        # For each slot, its row in `s2` and in `c2`; and for each row, its slot.
        cdef int32_t* s2_rows = <int32_t*>(c2 + GROUP * self.capacity)
        cdef int32_t* c2_rows = s2_rows + self.capacity
        cdef int32_t* s2_slots = c2_rows + self.capacity
        cdef int32_t* c2_slots = s2_slots + self.capacity
        cdef int32_t* marks

        memset(c2_rows, 0, span * sizeof(int32_t))
        for i in range(count):
            marks = c2_rows + windows[i] - origin
            for j in range(self.regions.shape[0]):
                marks[self.regions[j]] = 1
        cdef int n_regions = number_marked(c2_rows, span, c2_slots)
        memset(s2_rows, 0, span * sizeof(int32_t))
        for i in range(n_regions):
            marks = s2_rows + c2_slots[i]
            for j in range(POOL * POOL):
                marks[j // POOL * self.cols + j % POOL] = 1
        cdef int n_cells = number_marked(s2_rows, span, s2_slots)

        for group in range(self.biases.shape[0]):
            self.match(group, origin, s2_slots, n_cells, s2)
            # Cells that lie side by side have successive rows, so this pools across.
            self.largest(s2, POOL, 1, s2, n_cells - POOL + 1)
            for i in range(n_regions):
                self.pool_down(s2, s2_rows + c2_slots[i], c2 + i * GROUP)
            for i in range(count):
                self.scores[first + i] += self.read_out(group, c2, c2_rows + windows[i] - origin)

    cdef inline void largest(
        self, const float* source, int n_taps, Py_ssize_t gap, float* target, int n_rows
    ) noexcept nogil:
        """For each row of GROUP floats, the maximum of zero and `n_taps` rows, `gap` apart."""
        cdef int lanes = self.kernels.lanes
        self.kernels.window_max(
            source, lanes, n_taps, gap * GROUP, target, lanes, n_rows * self.vectors_per_row
        )

    cdef inline void pool_down(self, const float* s2, const int32_t* rows, float* out) noexcept nogil:
        """The rows of a column of cells are unevenly spaced, so they are taken in pairs."""
        cdef float pairs[POOL][GROUP]
        cdef Py_ssize_t pair, upper, lower
        for pair in range(POOL // 2):
            upper, lower = rows[2 * pair * self.cols], rows[(2 * pair + 1) * self.cols]
            self.largest(s2 + upper * GROUP, 2, lower - upper, pairs[pair], 1)
        self.largest(pairs[0], POOL // 2, 1, out, 1)

    cdef float read_out(self, int group, const float* c2, const int32_t* rows) noexcept nogil:
        cdef float sums[GROUP]
        cdef float total = 0
        cdef const float* weights = &self.weights[group, 0, 0]
        cdef float pooled[GROUP]  # a copy, without which GCC vectorises the wrong loop
        cdef Py_ssize_t region, k
        memset(sums, 0, sizeof(sums))
        for region in range(self.regions.shape[0]):
            memcpy(pooled, c2 + <Py_ssize_t>rows[self.regions[region]] * GROUP, sizeof(pooled))
            for k in range(GROUP):
                sums[k] += weights[region * GROUP + k] * pooled[k]
        for k in range(GROUP):
            total += sums[k]
        return total


cdef int number_marked(int32_t* marks, Py_ssize_t span, int32_t* listed) noexcept nogil:
    """List the marked slots, and replace each mark by its place in the list."""
    cdef int count = 0, marked
    cdef Py_ssize_t slot
    for slot in range(span):
        marked = marks[slot]
        marks[slot], listed[count] = count, slot
        count += marked
    return count


cdef class GradientTask(_StageTask):
    """Add to `slopes` the gradient of the sum of each window's score times its error.

    A maximum hands its gradient to the cell that won. An item is one group of prototypes.
    """

    cdef const float[::1] errors
    cdef const int32_t[::1] cells
    cdef float[:, :, :, ::1] prototype_slopes  # group, member, row, (column, channel)
    cdef float[:, ::1] bias_slopes
    cdef float[:, :, ::1] weight_slopes
    cdef int across, width

    def __init__(self, Variant variant, c1, windows, stage, errors, slopes):
        self.prepare(c1, windows, stage)
        self.errors, self.n_items = errors, len(stage.biases)
        self.prototype_slopes, self.bias_slopes, self.weight_slopes = slopes
        down, self.across = stage.weights.shape[1:3]
        self.width = STEP * (self.across - 1) + POOL
        self.cells = _lattice(STEP * (down - 1) + POOL, self.cols, self.width, 1)
        self.scratch_size = (GROUP + 1) * self.cells.shape[0] + OVERRUN * GROUP

    cdef void run_item(self, Py_ssize_t group, float* s2) noexcept nogil:
        cdef Py_ssize_t i, region
        cdef int32_t* slots = <int32_t*>(s2 + GROUP * self.cells.shape[0])
        memcpy(slots, &self.cells[0], self.cells.shape[0] * sizeof(int32_t))  # the kernel rewrites
        for i in range(self.windows.shape[0]):
            self.match(group, self.windows[i], slots, self.cells.shape[0], s2)
            for region in range(self.regions.shape[0]):
                self.credit_winners(group, i, region, s2)

    cdef void credit_winners(self, int group, int window, int region, float* s2) noexcept nogil:
        cdef int corner = STEP * (region // self.across * self.width + region % self.across)
        cdef int32_t winners[GROUP]
        cdef float best[GROUP]
        cdef float slope, error = self.errors[window]
        cdef int32_t cell, beats
        cdef Py_ssize_t i, k, slot, row, length = self.prototype_slopes.shape[3]
        cdef const float* patch
        cdef float* slopes
        memset(best, 0, sizeof(best))
        memset(winners, 0, sizeof(winners))
        for i in range(POOL * POOL):
            cell = corner + i // POOL * self.width + i % POOL
            for k in range(GROUP):
                beats = -(s2[<Py_ssize_t>cell * GROUP + k] > best[k])  # a mask, to spare a branch
                winners[k] = cell & beats | winners[k] & ~beats
                best[k] = max(best[k], s2[<Py_ssize_t>cell * GROUP + k])
        for k in range(GROUP):
            if best[k] <= 0:
                continue
            slope = error * self.weights[group, region, k]
            self.weight_slopes[group, region, k] += error * best[k]
            self.bias_slopes[group, k] += slope
            slot = self.windows[window] + self.cells[winners[k]]
            for row in range(self.prototype_slopes.shape[2]):
                patch = &self.c1[0, 0, 0, 0] + (slot + row * self.cols) * self.n_channels
                slopes = &self.prototype_slopes[group, k, row, 0]
                for i in range(length):
                    slopes[i] += slope * patch[i]
