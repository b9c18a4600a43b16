/* Kernels for S2 and C2. The GROUP prototypes of a group lie across WIDE vectors. */
#include <float.h>

#define WIDE (GROUP / LANES)

/* Four planes become one array of quads. */
static void interleave(const float *planes, ptrdiff_t plane_step, float *quads, int n_vectors) {
    for (; n_vectors > 0; n_vectors--, planes += LANES, quads += 4 * LANES) {
        vec a = load(planes), b = load(planes + plane_step);
        vec c = load(planes + 2 * plane_step), d = load(planes + 3 * plane_step);
        store(quads, zip_low(zip_low(a, c), zip_low(b, d)));
        store(quads + LANES, zip_high(zip_low(a, c), zip_low(b, d)));
        store(quads + 2 * LANES, zip_low(zip_high(a, c), zip_high(b, d)));
        store(quads + 3 * LANES, zip_high(zip_high(a, c), zip_high(b, d)));
    }
}

/* Scale the planes by `gains`, take their squares off `energy`, and give the root of the rest. */
static void deduct(float *planes, ptrdiff_t plane_step, int n_planes, const float *gains,
                   float *energy, float *norm, int n_vectors) {
    for (int i = 0; i < n_vectors * LANES; i += LANES) {
        vec gain = load(gains + i), squares = splat(0);
        for (int k = 0; k < n_planes; k++) {
            vec value = multiply(load(planes + k * plane_step + i), gain);
            store(planes + k * plane_step + i, value);
            squares = multiply_add(value, value, squares);
        }
        vec rest = maximum(subtract(load(energy + i), squares), splat(0));
        store(energy + i, rest);
        store(norm + i, root(rest));
    }
}

/* Append a candidate, without a branch, if any of its bounds is below its limit. */
INLINE unsigned append(Candidates *list, int32_t slot, const vec *bounds, const float *limits) {
    unsigned below = 0;
    EACH(w, WIDE) {
        store(list->bounds + (ptrdiff_t)list->count * GROUP + w * LANES, bounds[w]);
        below |= less(bounds[w], load(limits + w * LANES)) << (w * LANES);
    }
    list->slots[list->count] = slot;
    list->count += below != 0;
    return below;
}

enum { DEEP = WIDE == 1 ? 8 : ACCUMULATORS / WIDE };

INLINE void advance_block(const Products *products, const int32_t *slots, const float *bounds,
                          int n_slots, const float *limits, Candidates *kept) {
    vec result[DEEP][WIDE];
    const float *features[DEEP];
    EACH(m, DEEP) {
        int own = m < n_slots ? m : 0;
        features[m] = products->features + products->slot_size * (ptrdiff_t)slots[own];
        EACH(w, WIDE) result[m][w] = bounds ? load(bounds + own * GROUP + w * LANES) : splat(0);
        if (bounds && products->gains)
            EACH(w, WIDE) result[m][w] = multiply(result[m][w], splat(products->gains[slots[own]]));
    }
    const float *weights = products->weights;
    for (int quad = 0; quad < products->n_quads; quad++, weights += 4 * GROUP) {
        const ptrdiff_t at = products->offsets[quad];
        EACH(k, 4) {
            vec weight[WIDE];
            EACH(w, WIDE) weight[w] = load(weights + k * GROUP + w * LANES);
            EACH(m, DEEP) EACH(w, WIDE)
                result[m][w] = multiply_add(splat(features[m][at + k]), weight[w], result[m][w]);
        }
    }
    EACH(m, DEEP) if (m < n_slots) append(kept, slots[m], result[m], limits);
}

/* Add the products to the bounds of `from` (to zero if it has none), and keep in `to`, which may
 * be the same list, the candidates that remain below a limit. */
static void advance(const Products *shared, const Candidates *from, const float *limits,
                    Candidates *to) {
    const Products products = *shared;
    const Candidates given = *from;
    Candidates kept = {0, to->slots, to->bounds};
    int i = 0;
    if (given.bounds)
        for (; i + DEEP <= given.count; i += DEEP)
            advance_block(&products, given.slots + i, given.bounds + i * GROUP, DEEP, limits, &kept);
    else
        for (; i + DEEP <= given.count; i += DEEP)
            advance_block(&products, given.slots + i, NULL, DEEP, limits, &kept);
    if (i < given.count)
        advance_block(&products, given.slots + i, given.bounds ? given.bounds + i * GROUP : NULL,
                      given.count - i, limits, &kept);
    to->count = kept.count;
}

INLINE int count_bits(unsigned bits) {
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    return (bits + (bits >> 8)) & 31;
}

/* Drop the candidates that no prototype needs, find each prototype's lowest bound and the first
 * slot that has it, and return the number of (slot, prototype) pairs below their limits. */
static int review(Candidates *list, const float *limits, float *lowest, float *where) {
    const Candidates given = *list;
    Candidates kept = {0, given.slots, given.bounds};
    vec low[WIDE], low_slot[WIDE];
    int n_pairs = 0;
    EACH(w, WIDE) low[w] = splat(FLT_MAX), low_slot[w] = splat(0);
    for (int i = 0; i < given.count; i++) {
        vec bounds[WIDE];
        EACH(w, WIDE) {
            bounds[w] = load(given.bounds + (ptrdiff_t)i * GROUP + w * LANES);
            low_slot[w] = pick_less(bounds[w], low[w], splat((float)given.slots[i]), low_slot[w]);
            low[w] = minimum(low[w], bounds[w]);
        }
        n_pairs += count_bits(append(&kept, given.slots[i], bounds, limits));
    }
    EACH(w, WIDE) store(lowest + w * LANES, low[w]), store(where + w * LANES, low_slot[w]);
    list->count = kept.count;
    return n_pairs;
}

/* The sum of (gain window - shift - prototype)^2, term by term, so that nothing cancels. */
static float distance(const float *window, ptrdiff_t row_step, int n_rows, int row_length,
                      float gain, float shift, const float *prototype) {
    static const float lane[MAX_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const int whole = (row_length - 1) / LANES * LANES;
    const vec gains = splat(gain), shifts = splat(-shift), rest = splat((float)(row_length - whole));
    vec body = splat(0), tail = splat(0);
    for (; n_rows > 0; n_rows--, window += row_step, prototype += row_length) {
        vec row = splat(0), gap;
        for (int i = 0; i < whole; i += LANES) {
            gap = subtract(multiply_add(load(window + i), gains, shifts), load(prototype + i));
            row = multiply_add(gap, gap, row);
        }
        body = add(body, row);
        gap = subtract(multiply_add(load(window + whole), gains, shifts), load(prototype + whole));
        tail = multiply_add(gap, gap, tail);
    }
    return total(add(body, pick_less(load(lane), rest, tail, splat(0))));
}

/* For standard HMAX: pairs[vector][a + n b] = (cell of a - 1)^2 + (cell of b, two columns on,
 * - 1)^2 + penalty. Each vector's pairs are padded to a multiple of 4. */
static void pair_costs(const float *cells, ptrdiff_t plane_step, int n_orientations,
                       const float *penalty, float *pairs, int n_vectors) {
    const int n_pairs = (n_orientations * n_orientations + 3) / 4 * 4;
    for (; n_vectors > 0; n_vectors--, cells += LANES, penalty += LANES, pairs += n_pairs * LANES)
        for (int a = 0; a < n_orientations; a++) {
            vec left = subtract(load(cells + a * plane_step), splat(1));
            left = multiply_add(left, left, load(penalty));
            for (int b = 0; b < n_orientations; b++) {
                vec right = subtract(load(cells + b * plane_step + 2), splat(1));
                store(pairs + (a + n_orientations * b) * LANES, multiply_add(right, right, left));
            }
        }
}

/* lowest[b][t] = min(lowest[b][t], top[vector][t] + bottom[vector][b]), lane by lane. */
static void min_sums(const float *top, const float *bottom, int n_pairs, float *lowest,
                     int n_vectors) {
    enum { ROWS = REGISTERS / 8 };
    const vec one = splat(1);
    for (int b = 0; b < n_pairs; b += ROWS) for (int t = 0; t < n_pairs; t += 4) {
        vec low[ROWS][4];
        float *block = lowest + (b * n_pairs + t) * LANES;
        EACH(r, ROWS) EACH(c, 4) low[r][c] = load(block + (r * n_pairs + c) * LANES);
        for (int i = 0; i < n_vectors * n_pairs; i += n_pairs) EACH(r, ROWS) EACH(c, 4) {
            /* Adding through the multiplier leaves the adder free for the minimum. */
            vec sum = multiply_add(load(top + (i + t + c) * LANES), one,
                                   load(bottom + (i + b + r) * LANES));
            low[r][c] = minimum(low[r][c], sum);
        }
        EACH(r, ROWS) EACH(c, 4) store(block + (r * n_pairs + c) * LANES, low[r][c]);
    }
}
