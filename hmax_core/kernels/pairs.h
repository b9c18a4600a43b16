/* Kernels for the hard-wired S2 and C2 of standard HMAX. */

enum { MAX_CORNER_CHANNELS = 8 }; /* as in hmax/layers/_geometry.py */

/* pairs[vector][a + n b] = (cell of a - 1)^2 + (cell of b, two columns on,
 * - 1)^2 + penalty. Each vector's pairs are padded to a multiple of 4. */
INLINE void pair_costs_of(const float *cells, ptrdiff_t plane_step, const int n_orientations,
                          const float *penalty, float *pairs, int n_vectors) {
    const int n_pairs = (n_orientations * n_orientations + 3) / 4 * 4;
    for (; n_vectors > 0; n_vectors--, cells += LANES, penalty += LANES, pairs += n_pairs * LANES) {
        vec left[MAX_CORNER_CHANNELS];
        for (int a = 0; a < n_orientations; a++) {
            const vec gap = subtract(load(cells + a * plane_step), splat(1));
            left[a] = multiply_add(gap, gap, load(penalty));
        }
        for (int b = 0; b < n_orientations; b++) {
            const vec gap = subtract(load(cells + b * plane_step + 2), splat(1));
            for (int a = 0; a < n_orientations; a++)
                store(pairs + (a + n_orientations * b) * LANES, multiply_add(gap, gap, left[a]));
        }
    }
}

static void pair_costs(const float *cells, ptrdiff_t plane_step, int n_orientations,
                       const float *penalty, float *pairs, int n_vectors) {
    if (n_orientations == 4) /* as a constant, so that the loops unroll */
        pair_costs_of(cells, plane_step, 4, penalty, pairs, n_vectors);
    else
        pair_costs_of(cells, plane_step, n_orientations, penalty, pairs, n_vectors);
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
