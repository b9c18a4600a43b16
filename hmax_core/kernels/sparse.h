/* The kernels for sparse prototypes, which read a few cells of each window. */

/* How alike BUNDLE prototypes with one mask are to the windows at consecutive positions.
 *
 * A window is the `n_cells` values at cells + offsets[k], divided by sqrt(|window|^2 + floor).
 * `weights` is [cell][prototype]. With x the window and u a prototype, neither longer than 1, the
 * likeness 4 - |x|^2 + 2 x.u is never negative, so `window_max` can pool it. It is 4 + |u|^2 less
 * the squared distance, and goes to out + prototype * out_step. */
static void sparse_likeness(const float *cells, const int32_t *offsets, const float *weights,
                            int n_cells, float floor, float *out, ptrdiff_t out_step,
                            int n_vectors) {
    enum { BLOCK = 3, PART = ACCUMULATORS / BLOCK }; /* vectors, and prototypes, at once */
    for (int i = 0; i < n_vectors; i += BLOCK, cells += BLOCK * LANES, out += BLOCK * LANES) {
        vec gain[BLOCK], rest[BLOCK], even[BLOCK], odd[BLOCK];
        EACH(r, BLOCK) even[r] = odd[r] = splat(0);
        for (int k = 0; k < n_cells; k++) {
            const float *from = cells + offsets[k];
            /* These are too many streams for the processor to foresee. A cache line is 16 cells. */
            EACH(line, (BLOCK * LANES + 15) / 16) prefetch(from + (BLOCK + 1) * LANES + 16 * line);
            EACH(r, BLOCK) { /* two sums in turn, so that neither waits for itself */
                const vec value = load(from + r * LANES), sum = multiply_add(value, value, odd[r]);
                odd[r] = even[r], even[r] = sum;
            }
        }
        EACH(r, BLOCK) {
            const vec energy = add(even[r], odd[r]);
            const vec scale = inverse_root(add(energy, splat(floor)));
            rest[r] = subtract(splat(4), multiply(energy, multiply(scale, scale)));
            gain[r] = add(scale, scale);
        }
        for (int first = 0; first < BUNDLE; first += PART) {
            vec dots[PART][BLOCK];
            EACH(p, PART) EACH(r, BLOCK) dots[p][r] = splat(0);
            for (int k = 0; k < n_cells; k++) {
                const float *from = cells + offsets[k], *weight = weights + k * BUNDLE + first;
                vec value[BLOCK];
                EACH(r, BLOCK) value[r] = load(from + r * LANES);
                EACH(p, PART) EACH(r, BLOCK)
                    dots[p][r] = multiply_add(value[r], splat(weight[p]), dots[p][r]);
            }
            EACH(p, PART) EACH(r, BLOCK) store(out + (first + p) * out_step + r * LANES,
                                              multiply_add(dots[p][r], gain[r], rest[r]));
        }
    }
}

/* Replace each squared distance by exp(-distance / alpha), to within 3e-6.
 *
 * The Taylor series is taken at a 16th of the exponent, where it is short, and then squared four
 * times. Beyond an exponent of -24 the response stays at 4e-11. */
static void gaussian(float *values, float alpha, int n_vectors) {
    enum { DEGREE = 10, SQUARINGS = 4, BLOCK = 6 };
    static const float inverse_factorials[] = {
        1, 1, 1 / 2.f, 1 / 6.f, 1 / 24.f, 1 / 120.f, 1 / 720.f, 1 / 5040.f, 1 / 40320.f,
        1 / 362880.f, 1 / 3628800.f,
    };
    const vec scale = splat(-1 / (alpha * (1 << SQUARINGS)));
    for (int i = 0; i < n_vectors; i += BLOCK, values += BLOCK * LANES) {
        vec x[BLOCK], y[BLOCK];
        EACH(r, BLOCK) {
            x[r] = maximum(multiply(load(values + r * LANES), scale), splat(-1.5f));
            y[r] = splat(inverse_factorials[DEGREE]);
        }
        EACH(k, DEGREE) EACH(r, BLOCK)
            y[r] = multiply_add(y[r], x[r], splat(inverse_factorials[DEGREE - 1 - k]));
        EACH(k, SQUARINGS) EACH(r, BLOCK) y[r] = multiply(y[r], y[r]);
        EACH(r, BLOCK) store(values + r * LANES, y[r]);
    }
}
