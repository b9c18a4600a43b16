/* Kernels that bound and measure the distances of learned S2 units. A group is GROUP values across
 * WIDE vectors: in the search, a tile of 4 x 4 positions, with lane = 4 column + row. */
#include <float.h>

#define WIDE (GROUP / LANES)

/* Four rows become one array of [column][row]. */
static void interleave(const float *rows, ptrdiff_t row_step, float *out, int n_vectors) {
    for (; n_vectors > 0; n_vectors--, rows += LANES, out += 4 * LANES) {
        vec a = load(rows), b = load(rows + row_step);
        vec c = load(rows + 2 * row_step), d = load(rows + 3 * row_step);
        store(out, zip_low(zip_low(a, c), zip_low(b, d)));
        store(out + LANES, zip_high(zip_low(a, c), zip_low(b, d)));
        store(out + 2 * LANES, zip_low(zip_high(a, c), zip_high(b, d)));
        store(out + 3 * LANES, zip_high(zip_high(a, c), zip_high(b, d)));
    }
}

/* The mean of every `step`th vector, and the sum of squares about it, plus that of `inner`, whose
 * values each stand for `weight` cells. Applied twice, it gives the moments of whole windows. */
static void moments(const float *values, ptrdiff_t step, int count, const float *inner,
                    float weight, float *means, float *spreads, int n_vectors) {
    for (int i = 0; i < n_vectors * LANES; i += LANES) {
        vec mean = splat(0), spread = splat(0), within = splat(0);
        for (int k = 0; k < count; k++) mean = add(mean, load(values + i + k * step));
        mean = multiply(mean, splat(1.0f / count));
        for (int k = 0; k < count; k++) {
            vec gap = subtract(load(values + i + k * step), mean);
            spread = multiply_add(gap, gap, spread);
            if (inner) within = add(within, load(inner + i + k * step));
        }
        store(means + i, mean);
        store(spreads + i, multiply_add(spread, splat(weight), within));
    }
}

/* `count` coefficients of a tile, each a horizontal sum from source + offsets[k] with weights
 * [k / 8][size][k % 8], and then the norm of what is left of the tile's energy. */
static void project(WindowTile *tile, const float *source, const int32_t *offsets,
                    const float *weights, int count, float *out) {
    const int size = tile->size;
    for (int w = 0; w < GROUP; w += LANES) {
        const vec gain = load(tile->gain + w);
        const float *weight = weights;
        vec rest = load(tile->rest + w);
        for (int first = 0; first < count; first += 8) {
            vec result[8], squares = splat(0);
            const float *from[8];
            EACH(k, 8) from[k] = source + offsets[first + k] + w, result[k] = splat(0);
            for (ptrdiff_t u = 0; u < 4 * size; u += 4, weight += 8)
                EACH(k, 8) result[k] = multiply_add(load(from[k] + u), splat(weight[k]), result[k]);
            EACH(k, 8) {
                result[k] = multiply(result[k], gain);
                store(out + (first + k) * GROUP + w, result[k]);
                squares = multiply_add(result[k], result[k], squares);
            }
            rest = subtract(rest, squares);
        }
        store(tile->rest + w, rest);
        store(out + count * GROUP + w, root(maximum(rest, splat(0))));
    }
}

/* List the slots for which, in some lane of the group, starts[slot] + bases[lane] + the product is
 * negative. Features are planes here, `slot_size` apart, and slots lie across the vectors, so that
 * one comparison decides many. */
static void sieve(const Products *shared, const float *bases, int n_slots, Candidates *kept) {
    enum { RUNS = 3, PART = ACCUMULATORS / RUNS };
    const Products products = *shared;
    int32_t *slots = kept->slots;
    for (int first = 0; first < n_slots; first += RUNS * LANES) {
        uint64_t below = 0;
        for (int part = 0; part < GROUP; part += PART) {
            vec result[RUNS][PART];
            EACH(j, PART) EACH(r, RUNS) result[r][j] = splat(bases[part + j]);
            const float *weights = products.weights + part, *plane = products.features + first;
            for (int k = 4 * products.n_quads; k > 0; k--) {
                EACH(j, PART) EACH(r, RUNS) result[r][j] =
                    multiply_add(load(plane + r * LANES), splat(weights[j]), result[r][j]);
                weights += GROUP, plane += products.slot_size;
            }
            EACH(r, RUNS) {
                EACH(j, PART - 1) result[r][0] = minimum(result[r][0], result[r][j + 1]);
                vec lowest = add(result[r][0], load(products.starts + first + r * LANES));
                below |= (uint64_t)less(lowest, splat(0)) << r * LANES;
            }
        }
        if (n_slots - first < RUNS * LANES) below &= ((uint64_t)1 << (n_slots - first)) - 1;
        EACH(r, RUNS) slots = list_lanes(slots, first + r * LANES, below >> r * LANES);
    }
    kept->count = (int)(slots - kept->slots);
}

enum { DEEP = WIDE == 1 ? 8 : REGISTERS / 2 / WIDE, BATCH = 48 };

/* The new bounds of DEEP candidates, and a bit for each that has one below its limit. */
INLINE uint64_t advance_block(const Products *products, const int32_t *slots, const float *bounds,
                              const float *limits, float *out) {
    vec result[DEEP][WIDE];
    const float *features[DEEP];
    EACH(m, DEEP) features[m] = products->features + products->slot_size * (ptrdiff_t)slots[m];
    if (bounds)
        EACH(m, DEEP) EACH(w, WIDE) result[m][w] = load(bounds + m * GROUP + w * LANES);
    else
        EACH(m, DEEP) EACH(w, WIDE)
            result[m][w] = splat(products->starts ? products->starts[slots[m]] : 0);
    const float *weights = products->weights;
    for (ptrdiff_t quad = 0; quad < products->n_quads; quad++, weights += 4 * GROUP) {
        const ptrdiff_t at = products->offsets ? products->offsets[quad] : 4 * quad;
        EACH(k, 4) {
            vec weight[WIDE];
            EACH(w, WIDE) weight[w] = load(weights + k * GROUP + w * LANES);
            EACH(m, DEEP) EACH(w, WIDE)
                result[m][w] = multiply_add(splat(features[m][at + k]), weight[w], result[m][w]);
        }
    }
    uint64_t bits = 0;
    EACH(m, DEEP) {
        unsigned below = 0;
        EACH(w, WIDE) {
            store(out + m * GROUP + w * LANES, result[m][w]);
            below |= less(result[m][w], load(limits + w * LANES));
        }
        bits |= (uint64_t)(below != 0) << m;
    }
    return bits;
}

/* Add the products to the bounds of `from` (or, if it has none, to the starts), and keep in `to`,
 * which may be the same list, the candidates that remain below a limit. */
static void advance(const Products *shared, const Candidates *from, const float *limits,
                    Candidates *to) {
    const Products products = *shared;
    const Candidates given = *from;
    int32_t *slots = to->slots;
    float *bounds = to->bounds;
    for (int first = 0; first < given.count; first += BATCH) {
        const int count = given.count - first < BATCH ? given.count - first : BATCH;
        vec fresh[BATCH][WIDE];
        uint64_t bits = 0;
        for (int i = 0; i < count; i += DEEP) {
            const float *old = given.bounds ? given.bounds + (ptrdiff_t)(first + i) * GROUP : NULL;
            const int32_t *own = given.slots + first + i;
            int32_t padded[DEEP];
            if (count - i < DEEP) {
                EACH(m, DEEP) padded[m] = own[m < count - i ? m : 0];
                own = padded;
            }
            bits |= advance_block(&products, own, old, limits, (float *)fresh[i]) << i;
        }
        /* Stores whose addresses wait on comparisons would stall the loads behind them. */
        for (bits &= ((uint64_t)1 << count) - 1; bits; bits &= bits - 1, bounds += GROUP) {
            const int i = lowest_bit(bits);
            EACH(w, WIDE) store(bounds + w * LANES, fresh[i][w]);
            *slots++ = given.slots[first + i];
        }
    }
    to->count = (int)(slots - to->slots);
}

/* Each lane's lowest bound, and the first candidate that has it. */
static void lowest_bounds(const Candidates *list, float *lowest, float *where) {
    for (int w = 0; w < GROUP; w += LANES) {
        const float *bounds = list->bounds + w;
        vec low = splat(FLT_MAX), low_at = splat(0), at = splat(0);
        for (int i = list->count; i > 0; i--, bounds += GROUP, at = add(at, splat(1))) {
            low_at = pick_less(load(bounds), low, at, low_at);
            low = minimum(low, load(bounds));
        }
        store(lowest + w, low), store(where + w, low_at);
    }
}

/* Add to `sums` the squared distances of a tile's windows from `depth` prototypes, summed term by
 * term. Taking `across` columns at once keeps the multiplier busy when prototypes are few; each
 * column has its own sum, so that the order of additions is the same. */
INLINE void measure_block(const WindowTile *tile, const float *const *prototypes, const int depth,
                          const int across, vec sums[][WIDE]) {
    const ptrdiff_t size = tile->size, n_rows = tile->n_rows, row_step = tile->row_step;
    for (int w = 0; w < WIDE; w++) {
        const vec gain = load(tile->gain + w * LANES), shift = load(tile->shift + w * LANES);
        for (ptrdiff_t first = 0; first < size; first += across) {
            const float *cells = tile->cells + 4 * first + w * LANES;
            vec columns[8];
            EACH(m, depth * across) columns[m] = splat(0);
            for (ptrdiff_t k = first; k < n_rows * size; k += size, cells += row_step)
                EACH(c, across) {
                    const vec value = multiply_add(load(cells + 4 * c), gain, shift);
                    EACH(m, depth) {
                        const vec gap = subtract(value, splat(prototypes[m][k + c]));
                        columns[c * depth + m] = multiply_add(gap, gap, columns[c * depth + m]);
                    }
                }
            EACH(c, across) if (first + c < size) EACH(m, depth)
                sums[m][w] = add(sums[m][w], columns[c * depth + m]);
        }
    }
}

/* Measure the candidates, and keep, with their distances as bounds, those that beat their `best`.
 * A row of `prototypes` is the values and then the place. `to` may be the same list as `from`. */
static void measure(const WindowTile *tile, const float *prototypes, const float *best,
                    const Candidates *from, Candidates *to) {
    enum { DEPTH = 8 };
    const Candidates given = *from;
    const ptrdiff_t length = tile->n_rows * tile->size;
    int n_kept = 0;
    for (int first = 0; first < given.count; first += DEPTH) {
        const int count = given.count - first < DEPTH ? given.count - first : DEPTH;
        const float *rows[DEPTH];
        vec sums[DEPTH][WIDE];
        EACH(m, DEPTH) {
            rows[m] = prototypes + (length + 2) * given.slots[first + (m < count ? m : 0)];
            EACH(w, WIDE) {
                vec down = subtract(load(tile->y + w * LANES), splat(rows[m][length]));
                vec across = subtract(load(tile->x + w * LANES), splat(rows[m][length + 1]));
                sums[m][w] = multiply_add(down, down, multiply_add(across, across, splat(0)));
            }
        }
        if (count > DEPTH / 2)
            measure_block(tile, rows, DEPTH, 1, sums);
        else
            measure_block(tile, rows, DEPTH / 2, 2, sums);
        for (int m = 0; m < count; m++) {
            const int32_t slot = given.slots[first + m];
            unsigned below = 0;
            EACH(w, WIDE) below |= less(sums[m][w], splat(best[slot]));
            if (!below) continue;
            EACH(w, WIDE) store(to->bounds + n_kept * GROUP + w * LANES, sums[m][w]);
            to->slots[n_kept++] = slot;
        }
    }
    to->count = n_kept;
}
