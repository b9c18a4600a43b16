"""Learned S2 fused into C2: an exact nearest-neighbour search.

Windows and prototypes are written in an orthonormal basis of cosines, in which a few coefficients
hold nearly everything. From the first k coefficients, and the norms r of what they leave out,

    |x - u|^2 >= |x|^2 + |u|^2 - 2 (x_1 u_1 + ... + x_k u_k) - 2 r_x r_u.

Each *stage* adds coefficients, and keeps a position only while its bound, for some prototype of
the group, is below the best distance so far. The most promising position is measured after every
stage, so that the best distance falls early. If the stages do not pay, the plain product takes
their place. The answer is always a distance summed term by term, never the expanded form.
"""

from libc.float cimport FLT_MAX
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from hmax_core.dispatch cimport (
    GROUP, MAX_LANES, OVERRUN, Candidates, Products, Variant, ceil_div, weighted_sum,
)
from hmax_core.s2 cimport MAX_PATCH_SIZE, Block, BlockTask


cdef enum:
    CHUNK = 256  # slots projected at once
    CHUNK_STEP = CHUNK + MAX_LANES
    MAX_QUADS = 128
    MIN_SCREENED = 64  # a block with fewer positions is not worth projecting

    # Costs, in multiply-adds of one position with one group.
    POSITION_COST = 4
    STAGE_COST = 600
    DISTANCE_COST = 60


cdef struct Stage:  # the fields of hmax.layers.screen.STAGE
    int32_t first_coefficient, n_coefficients, n_verticals, first_quad, n_quads


cdef struct Search:
    Block block
    int region, n_projected
    int group
    float* best  # for the group's prototypes
    int32_t* where  # [prototype][region, slot]
    float limits[GROUP]
    int32_t measured[GROUP]


cdef class SearchTask(BlockTask):
    """Lower `best`, (image, share, prototype), and note in `where` the region and slot of each.

    An item is one image, one share of the regions and one range of groups.
    """

    cdef const float[:, ::1] prototypes, places, orientation_basis, cosines
    cdef const float[::1] norms
    cdef const float[:, :, ::1] stage_weights
    cdef const Stage[::1] stages
    cdef const int32_t[:, ::1] verticals, coefficients
    cdef float[:, :, ::1] best
    cdef int32_t[:, :, :, ::1] where
    cdef int n_parts, share_size, dense_cost, distance_cost
    cdef int32_t quad_offsets[MAX_QUADS]

    def __init__(self, Variant variant, c1, regions, dictionary, share_size, n_parts, best, where):
        super().__init__(variant, c1, regions, dictionary, dictionary.slack)
        self.prototypes, self.places = dictionary.prototypes, dictionary.places
        self.norms, self.best, self.where = dictionary.norms, best, where
        screen = dictionary.screen
        self.stages, self.stage_weights = screen.stages, screen.weights
        self.orientation_basis, self.cosines = screen.orientation_basis, screen.cosines
        self.verticals, self.coefficients = screen.verticals, screen.coefficients
        self.share_size, self.n_parts = share_size, n_parts
        self.n_items = best.shape[0] * best.shape[1] * n_parts
        self.dense_cost = 4 * self.n_quads + 3 * POSITION_COST
        self.distance_cost = self.n_quads + DISTANCE_COST
        cdef int quad, n_quads = self.stage_weights.shape[1]
        for quad in range(n_quads):
            self.quad_offsets[quad] = 4 * quad * self.plane
        self.scratch_size += self.plane * (4 * n_quads + self.n_orientations + 1)
        self.scratch_size += self.plane * self.verticals.shape[0] + (4 * n_quads + 1) * CHUNK_STEP

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        cdef Py_ssize_t part = item % self.n_parts, share = item // self.n_parts % self.best.shape[1]
        cdef Py_ssize_t image = item // self.n_parts // self.best.shape[1]
        cdef Py_ssize_t region, group, n_groups = self.weights.shape[0]
        cdef Search search
        self.carve(&search.block, scratch)
        for region in range(
            share * self.share_size, min((share + 1) * self.share_size, self.regions.shape[0])
        ):
            search.region, search.n_projected = region, 0
            self.load(&search.block, image, &self.regions[region])
            self.describe(&search.block, &self.regions[region], self.row_scale == 0)
            for group in range(part * n_groups // self.n_parts, (part + 1) * n_groups // self.n_parts):
                search.group = group
                search.best = &self.best[image, share, group * GROUP]
                search.where = &self.where[image, share, group * GROUP, 0]
                self.search_block(&search)

    cdef void search_block(self, Search* search) noexcept nogil:
        cdef Candidates* alive = &search.block.alive
        cdef const Candidates* positions = &search.block.everywhere
        cdef Py_ssize_t n_positions = positions.count, n_pairs = GROUP * n_positions
        cdef Py_ssize_t stage, lane, cost, spent = 0
        for lane in range(GROUP):
            search.limits[lane] = search.best[lane] - self.norms[search.group * GROUP + lane]
            search.measured[lane] = -1

        for stage in range(self.stages.shape[0] if n_positions >= MIN_SCREENED else 0):
            cost = positions.count * (4 * self.stages[stage].n_quads + POSITION_COST) + STAGE_COST
            if n_pairs * self.distance_cost <= cost:
                break
            # Stages may cost what they have saved, plus an eighth of the plain product.
            spent += cost
            if stage and spent > (n_positions * 9 // 8 - positions.count) * self.dense_cost:
                break
            self.screen(search, stage, positions)
            positions, n_pairs = alive, self.tighten(search)

        if positions != alive or n_pairs * self.distance_cost > positions.count * self.dense_cost:
            self.multiply(&search.block, positions, search.group, search.limits)
            n_pairs = self.tighten(search)
            # What is left ties with the best to within rounding. A host of ties is left unmeasured.
            if (n_pairs - 4 * GROUP) * self.distance_cost * 8 > n_positions * self.dense_cost:
                return
        for stage in range(alive.count):
            for lane in range(GROUP):
                if alive.bounds[stage * GROUP + lane] < search.limits[lane]:
                    self.measure(search, lane, alive.slots[stage])

    cdef void screen(self, Search* search, int index, const Candidates* positions) noexcept nogil:
        cdef const Stage* stage = &self.stages[index]
        cdef Products products = Products(
            stage.n_quads, 4, search.block.extras, &self.quad_offsets[stage.first_quad],
            &self.stage_weights[search.group, stage.first_quad, 0], NULL,
        )
        if index == search.n_projected:
            self.project(&search.block, index)
            search.n_projected += 1
        self.kernels.advance(&products, positions, search.limits, &search.block.alive)

    cdef int tighten(self, Search* search) noexcept nogil:
        """Measure each prototype's most promising position. Returns the pairs still in question."""
        cdef float lowest[GROUP]
        cdef float where[GROUP]
        cdef int lane, n_pairs = self.kernels.review(&search.block.alive, search.limits, lowest, where)
        cdef bint improved = False
        for lane in range(GROUP):
            if lowest[lane] < search.limits[lane]:
                improved |= self.measure(search, lane, <int>where[lane])
                search.measured[lane] = <int>where[lane]
        if improved:
            return self.kernels.review(&search.block.alive, search.limits, lowest, where)
        return n_pairs

    cdef inline bint measure(self, Search* search, int lane, int slot) noexcept nogil:
        if slot == search.measured[lane]:
            return False
        cdef Block* block = &search.block
        cdef int prototype = search.group * GROUP + lane, depth = self.n_orientations
        cdef float down = block.extras[4 * slot + 1] - self.places[prototype, 0]
        cdef float across = block.extras[4 * slot + 2] - self.places[prototype, 1]
        cdef float distance = down * down + across * across + self.kernels.distance(
            block.cells + slot * depth, block.width * depth, self.size, self.size * depth,
            block.gains[slot], block.shifts[slot], &self.prototypes[prototype, 0],
        )
        cdef int32_t* where = search.where + 2 * lane
        if distance > search.best[lane] or distance == search.best[lane] and (
            search.region > where[0] or slot >= where[1]
        ):
            return False
        search.best[lane], where[0], where[1] = distance, search.region, slot
        search.limits[lane] = distance - self.norms[prototype]
        return True

    cdef void project(self, Block* block, int index) noexcept nogil:
        """Give every slot a stage's quads: its coefficients, the norm left out, and a carry.

        The carry is the energy in the first stage, and later the norm that it takes back.
        """
        cdef const Stage* stage = &self.stages[index]
        cdef float* carry = block.spare + 4 * self.stage_weights.shape[1] * self.plane
        cdef float* mixed = carry + self.plane
        cdef float* verticals = mixed + self.n_orientations * self.plane
        cdef float* chunk = verticals + self.verticals.shape[0] * self.plane
        cdef float* norm = chunk + stage.n_coefficients * CHUNK_STEP
        cdef int32_t taps[MAX_PATCH_SIZE]
        cdef int k, start, count, n_vectors, n_quads = (stage.n_coefficients + 2) // 4
        cdef int length = block.n_slots + self.size - 1
        cdef const int32_t* coefficient
        if index == 0:
            for k in range(block.n_slots):
                carry[k] = block.extras[4 * k]
            set_taps(taps, self.n_orientations, self.plane)
            for k in range(self.n_orientations):
                weighted_sum(
                    self.kernels, block.planes, self.n_orientations, taps,
                    &self.orientation_basis[k, 0], mixed + k * self.plane,
                    length + (self.size - 1) * block.width,
                )
        set_taps(taps, self.size, block.width)
        for k in range(self.stages[index - 1].n_verticals if index else 0, stage.n_verticals):
            weighted_sum(
                self.kernels, mixed + self.verticals[k, 0] * self.plane, self.size, taps,
                &self.cosines[self.verticals[k, 1], 0], verticals + k * self.plane, length,
            )
        set_taps(taps, self.size, 1)
        for start in range(ceil_div(block.n_slots, CHUNK)):
            start *= CHUNK
            count = min(CHUNK, block.n_slots - start)
            n_vectors = ceil_div(count, self.kernels.lanes)
            for k in range(stage.n_coefficients):
                coefficient = &self.coefficients[stage.first_coefficient + k, 0]
                weighted_sum(
                    self.kernels, verticals + coefficient[0] * self.plane + start, self.size, taps,
                    &self.cosines[coefficient[1], 0], chunk + k * CHUNK_STEP, count,
                )
            self.kernels.deduct(
                chunk, CHUNK_STEP, stage.n_coefficients, block.gains + start, block.energy + start,
                norm, n_vectors,
            )
            memcpy(norm + CHUNK_STEP, carry + start, count * sizeof(float))
            memcpy(carry + start, norm, count * sizeof(float))
            for k in range(n_quads):
                self.kernels.interleave(
                    chunk + 4 * k * CHUNK_STEP, CHUNK_STEP,
                    block.extras + 4 * start
                    + self.quad_offsets[stage.first_quad + stage.n_quads - n_quads + k],
                    n_vectors,
                )


cdef inline void set_taps(int32_t* taps, int count, int step) noexcept nogil:
    cdef int tap
    for tap in range(count):
        taps[tap] = tap * step
