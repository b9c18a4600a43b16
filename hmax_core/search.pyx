"""Learned S2 fused into C2: an exact nearest-neighbour search.

Windows and prototypes are written in an orthonormal basis of cosines, in which a few coefficients
hold nearly everything. From the first k coefficients, and the norms r of what they leave out,

    |x - u|^2 >= |x|^2 + |u|^2 - 2 (x_1 u_1 + ... + x_k u_k) - 2 r_x r_u.

For each tile of positions, a *sieve* and then several *stages* add coefficients, and keep a
prototype only while its bound, somewhere in the tile, is below its best distance so far. Those that
remain are measured term by term. Bounds only ever spare measurements, so the answer is the same,
to the bit, as if every position were measured.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from hmax_core.dispatch cimport (
    GROUP, MAX_LANES, Candidates, Products, WindowTile, Variant, ceil_div, round_up, weighted_sum,
)
from hmax_core.s2 cimport MAX_PATCH_SIZE, SIDE, Strip, StripTask


cdef enum:
    MAX_COEFFICIENTS = 1024
    MAX_WIDTH = 128  # features in a stage
    # Costs, in multiply-adds of a tile.
    CANDIDATE_COST = 4
    PROJECTION_COST = 3

# Bounds are lowered by this share of |x|^2 + |u|^2, which exceeds their rounding error.
SLACK = 2.0 ** -14
MAX_SCREENED_CHANNELS = MAX_PATCH_SIZE  # `sum_down` keeps a tap for each on the stack
cdef float slack = SLACK
cdef float ZEROS[GROUP]


cdef struct BoundStage:  # the fields of STAGE in hmax/_backends/compiled/screen.py
    int32_t first_coefficient, n_coefficients, n_verticals, first_feature, width


cdef struct Search:
    Strip strip
    WindowTile tile
    int first  # prototype; the lists count from it
    int n_verticals  # of the strip that are ready
    float* best
    float* starts  # |u|^2 less the best distance, so that only negative bounds matter
    float* features  # [feature][lane], of the current stage
    float carry[GROUP]  # the last feature: at first |x|^2, then the previous r_x, to take it back
    float* mixed  # planes of orientation patterns, and one more as scratch
    float* verticals


cdef class SearchTask(StripTask):
    """Lower `best`, (image, share, prototype), and note in `where` the region and place of each.

    An item is one image, one share of the regions and one part of the prototypes.
    """

    cdef const float[:, ::1] sieve_planes, stage_features, orientation_basis, cosines
    cdef const float[::1] norms, horizontal_weights
    cdef const BoundStage[::1] stages
    cdef const int32_t[:, ::1] verticals
    cdef float[:, :, ::1] best
    cdef int32_t[:, :, :, ::1] where
    cdef int share_size, part_size, n_parts
    cdef int32_t sources[MAX_COEFFICIENTS]

    def __init__(self, Variant variant, c1, regions, dictionary, share_size, n_parts, best, where):
        super().__init__(variant, c1, regions, dictionary)
        screen = dictionary.screen
        self.stages, self.norms = screen.stages, screen.norms
        self.sieve_planes, self.stage_features = screen.sieve_planes, screen.stage_features
        self.orientation_basis, self.cosines = screen.orientation_basis, screen.cosines
        self.verticals, self.horizontal_weights = screen.verticals, screen.horizontal_weights
        cdef const int32_t[::1] vertical_of = screen.vertical_of
        cdef int index
        for index in range(vertical_of.shape[0]):
            self.sources[index] = vertical_of[index] * self.row_step
        self.best, self.where, self.share_size = best, where, share_size
        self.part_size = round_up(ceil_div(self.best.shape[2], n_parts), MAX_LANES)
        self.n_parts = ceil_div(self.best.shape[2], self.part_size)
        self.n_items = self.best.shape[0] * self.best.shape[1] * self.n_parts
        self.scratch_size += self.part_size + 4 * MAX_LANES + (MAX_WIDTH + 8) * GROUP
        self.scratch_size += (self.n_orientations + 1) * self.plane
        self.scratch_size += self.verticals.shape[0] * self.row_step

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t share = item // self.n_parts % self.best.shape[1]
        cdef Py_ssize_t image = item // self.n_parts // self.best.shape[1]
        cdef Py_ssize_t region, stop = min((share + 1) * self.share_size, self.regions.shape[0])
        cdef int index, col, first = item % self.n_parts * self.part_size
        cdef bint seen_blank = False
        cdef Search search
        self.prepare(&search.strip, min(self.part_size, self.best.shape[2] - first), scratch)
        search.first, search.best = first, &self.best[image, share, first]
        search.starts = search.strip.spare
        search.features = search.starts + self.part_size + 4 * MAX_LANES
        search.mixed = search.features + (MAX_WIDTH + 8) * GROUP
        search.verticals = search.mixed + (self.n_orientations + 1) * self.plane
        for index in range(search.strip.everyone.count):
            search.starts[index] = -search.best[index]

        for region in range(share * self.share_size, stop):
            self.load(&search.strip, image, &self.regions[region])
            search.n_verticals = 0
            for col in range(0, self.regions[region].cols, 4):
                # Blank windows all match alike, unless their place counts.
                if self.cut_tile(&search.strip, col, &search.tile) and not self.place_scale:
                    if seen_blank:
                        continue
                    seen_blank = True
                self.kernels.measure(
                    &search.tile, &self.prototypes[first, 0], search.best,
                    self.screen(&search, col), &search.strip.alive,
                )
                self.record(&search, region, col, &self.where[image, share, first, 0])

    cdef const Candidates* screen(self, Search* search, int col) noexcept nogil:
        """The prototypes that the bounds cannot rule out."""
        cdef const Candidates* kept = &search.strip.everyone
        cdef Py_ssize_t total = kept.count, length = self.prototypes.shape[1], spent = 0
        cdef int index, width
        for index in range(self.stages.shape[0]):
            # Stages may cost what they have saved, plus an eighth of measuring everyone.
            width = self.stages[index].width
            spent += kept.count * (width + CANDIDATE_COST) + PROJECTION_COST * width * self.size
            if kept.count == 0 or index and spent > (total * 9 // 8 - kept.count) * length:
                break
            self.project(search, index, col)
            if index == 0:
                self.sieve(search)
            else:
                self.advance(search, index)
            kept = &search.strip.alive
        return kept

    cdef void project(self, Search* search, int index, int col) noexcept nogil:
        """The tile's features in a stage: its place, coefficients, and the norm they leave out."""
        cdef const BoundStage* stage = &self.stages[index]
        cdef WindowTile* tile = &search.tile
        cdef float* features = search.features
        cdef float place, rounding
        cdef int lane
        if stage.n_verticals > search.n_verticals:
            self.sum_down(search, stage.n_verticals)
        if index < 2:  # the sieve keeps no bounds, so the stage after it starts afresh too
            for lane in range(GROUP):
                place = tile.y[lane] * tile.y[lane] + tile.x[lane] * tile.x[lane]
                rounding = slack * tile.rounding[lane]
                tile.rest[lane] = tile.energy[lane] + rounding
                search.carry[lane] = tile.energy[lane] - rounding + (1 - slack) * place
            if self.place_scale:
                memcpy(features, tile.y, sizeof(tile.y))
                memcpy(features + GROUP, tile.x, sizeof(tile.x))
                features += 2 * GROUP
        self.kernels.project(
            tile, search.verticals + SIDE * col, &self.sources[stage.first_coefficient],
            &self.horizontal_weights[stage.first_coefficient * self.size],
            stage.n_coefficients, features,
        )

    cdef void sieve(self, Search* search) noexcept nogil:
        cdef Strip* strip = &search.strip
        cdef Products products = Products(
            self.stages[0].width // 4, self.sieve_planes.shape[1],
            &self.sieve_planes[0, search.first], NULL, search.features, search.starts,
        )
        self.kernels.sieve(&products, search.carry, strip.everyone.count, &strip.alive)

    cdef void advance(self, Search* search, int index) noexcept nogil:
        cdef const BoundStage* stage = &self.stages[index]
        cdef Candidates given = search.strip.alive
        cdef float* last = search.features + (stage.width - 1) * GROUP
        cdef Products products = Products(
            stage.width // 4, self.stage_features.shape[1],
            &self.stage_features[search.first, stage.first_feature], NULL, search.features,
            search.starts,
        )
        memcpy(last, search.carry, sizeof(search.carry))
        memcpy(search.carry, last - GROUP, sizeof(search.carry))
        if index == 1:
            given.bounds = NULL
        self.kernels.advance(&products, &given, ZEROS, &search.strip.alive)

    cdef void sum_down(self, Search* search, int n_verticals) noexcept nogil:
        """The vertical half of the projection, which a strip's tiles share."""
        cdef int32_t taps[MAX_PATCH_SIZE]
        cdef int k, width = search.strip.width
        cdef float* rows = search.mixed + self.n_orientations * self.plane
        if search.n_verticals == 0:
            for k in range(self.n_orientations):
                taps[k] = k * self.plane
            for k in range(self.n_orientations):
                weighted_sum(
                    self.kernels, search.strip.planes, self.n_orientations, taps,
                    &self.orientation_basis[k, 0], search.mixed + k * self.plane,
                    (self.size + SIDE - 1) * width,
                )
        for k in range(self.size):
            taps[k] = k * width
        for k in range(search.n_verticals, n_verticals):
            weighted_sum(
                self.kernels, search.mixed + self.verticals[k, 0] * self.plane, self.size, taps,
                &self.cosines[self.verticals[k, 1], 0], rows, SIDE * width,
            )
            self.kernels.interleave(
                rows, width, search.verticals + k * self.row_step, width // self.kernels.lanes
            )
        search.n_verticals = n_verticals

    cdef void record(self, Search* search, int region, int col, int32_t* where) noexcept nogil:
        cdef const Candidates* winners = &search.strip.alive
        cdef int index, lane, slot
        for index in range(winners.count):
            slot, lane = winners.slots[index], lowest_lane(winners.bounds + index * GROUP)
            search.best[slot] = winners.bounds[index * GROUP + lane]
            search.starts[slot] = self.norms[search.first + slot] - search.best[slot]
            where[2 * slot], where[2 * slot + 1] = region, SIDE * col + lane


cdef inline int lowest_lane(const float* values) noexcept nogil:
    cdef int lane, found = 0
    cdef float lowest = values[0]
    for lane in range(1, GROUP):
        lowest = min(lowest, values[lane])
    for lane in range(GROUP - 1, -1, -1):
        found = lane if values[lane] == lowest else found
    return found
