/* The kernel for sparse prototypes, which read a few cells of each window. */

/* How alike BUNDLE prototypes with one mask are to the windows at consecutive positions.
 *
 * A window is the `n_cells` values at cells + offsets[k], divided by sqrt(|window|^2 + floor).
 * `weights` is [cell][prototype], and ends with one more row of the prototypes' squared lengths.
 * No vector is longer than 1, so 4 less the squared distance is never negative. That goes to
 * out + prototype * out_step, where `window_max` can pool it. */
static void sparse_likeness(const float *cells, const int32_t *offsets, const float *weights,
                            int n_cells, float floor, float *out, ptrdiff_t out_step,
                            int n_vectors) {
    enum { BLOCK = REGISTERS > 16 ? 3 : 1 };
    const float *lengths = weights + n_cells * BUNDLE;
    for (int i = 0; i < n_vectors; i += BLOCK, cells += BLOCK * LANES, out += BLOCK * LANES) {
        vec dots[BLOCK][BUNDLE], energy[BLOCK];
        EACH(r, BLOCK) {
            energy[r] = splat(0);
            EACH(p, BUNDLE) dots[r][p] = splat(0);
        }
        for (int k = 0; k < n_cells; k++) {
            const float *from = cells + offsets[k];
            vec value[BLOCK];
            EACH(r, BLOCK) {
                value[r] = load(from + r * LANES);
                energy[r] = multiply_add(value[r], value[r], energy[r]);
            }
            EACH(p, BUNDLE) {
                const vec weight = splat(weights[k * BUNDLE + p]);
                EACH(r, BLOCK) dots[r][p] = multiply_add(value[r], weight, dots[r][p]);
            }
        }
        EACH(r, BLOCK) {
            const vec gain = inverse_root(add(energy[r], splat(floor)));
            const vec rest = subtract(splat(4), multiply(energy[r], multiply(gain, gain)));
            EACH(p, BUNDLE) store(
                out + p * out_step + r * LANES,
                multiply_add(dots[r][p], add(gain, gain), subtract(rest, splat(lengths[p]))));
        }
    }
}
