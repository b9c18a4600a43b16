/* Large filters, through a Fourier transform down the columns. The real and imaginary parts carry
 * the two halves of a tile, and each lane is transformed on its own. */

/* One decimation-in-time butterfly on values `gap` apart. A twiddle is cos, sin and -sin. */
INLINE void butterfly(float *re, float *im, ptrdiff_t gap, const float *twiddles, const int radix) {
    vec a[4], b[4];
    EACH(k, radix) a[k] = load(re + k * gap), b[k] = load(im + k * gap);
    if (twiddles) EACH(k, radix - 1) {
        const vec cosine = splat(twiddles[3 * k]), real = a[k + 1];
        a[k + 1] = multiply_add(real, cosine, multiply(b[k + 1], splat(twiddles[3 * k + 2])));
        b[k + 1] = multiply_add(b[k + 1], cosine, multiply(real, splat(twiddles[3 * k + 1])));
    }
    const int last = radix - 1;
    const vec sum_a = add(a[1], a[last]), sum_b = add(b[1], b[last]);
    vec turn_a = subtract(b[1], b[last]), turn_b = subtract(a[1], a[last]), mid_a, mid_b;
    if (radix == 4) {
        mid_a = subtract(a[0], a[2]), mid_b = subtract(b[0], b[2]);
        a[0] = add(a[0], a[2]), b[0] = add(b[0], b[2]);
        store(re + 2 * gap, subtract(a[0], sum_a)), store(im + 2 * gap, subtract(b[0], sum_b));
    } else {
        const vec sine = splat(0.8660254037844386f), cosine = splat(-0.5f);
        mid_a = multiply_add(sum_a, cosine, a[0]), mid_b = multiply_add(sum_b, cosine, b[0]);
        turn_a = multiply(turn_a, sine), turn_b = multiply(turn_b, sine);
    }
    store(re, add(a[0], sum_a)), store(im, add(b[0], sum_b));
    store(re + gap, add(mid_a, turn_a)), store(im + gap, subtract(mid_b, turn_b));
    store(re + last * gap, subtract(mid_a, turn_a)), store(im + last * gap, add(mid_b, turn_b));
}

/* Join transforms of length `span` into ones `radix` times as long. Returns the next twiddles. */
INLINE const float *fourier_pass(float *re, float *im, ptrdiff_t step, int length, int span,
                                 const float *twiddles, const int radix) {
    const ptrdiff_t gap = span * step, end = length * step;
    for (ptrdiff_t at = 0; at < end; at += radix * gap)
        butterfly(re + at, im + at, gap, NULL, radix);
    for (int j = 1; j < span; j++, twiddles += 3 * (radix - 1))
        for (ptrdiff_t at = j * step; at < end; at += radix * gap)
            butterfly(re + at, im + at, gap, twiddles, radix);
    return twiddles;
}

/* In place, from digit-reversed to natural order. `length` is a product of threes and fours. */
static void fourier(float *re, float *im, ptrdiff_t step, int length, const float *twiddles) {
    int span = 1;
    for (; length / span % 3 == 0; span *= 3)
        twiddles = fourier_pass(re, im, step, length, span, twiddles, 3);
    for (; span < length; span *= 4)
        twiddles = fourier_pass(re, im, step, length, span, twiddles, 4);
}

/* For each frequency, in the given order, filter across the spectrum: six sums of u + -u and two of
 * u - -u, with weights [frequency][u][sum]. The odd sums are multiplied by -i. The spectrum's rows
 * are `step` apart, the imaginary after all the real. */
static void filter_spectrum(const Sums *shared, const float *spectrum, float *target, int length,
                            const int32_t *order) {
    enum { N_EVEN = 6, N_SUMS = 8, AT_ONCE = REGISTERS / 4 };
    const Sums sums = *shared;
    const ptrdiff_t imaginary = length * sums.step;
    const float *weights = sums.weights;
    for (int k = 0; k < length; k++, target += LANES, weights += sums.n_taps * N_SUMS) {
        const float *row = spectrum + order[k] * sums.step;
        const float *next = spectrum + order[k + 1 < length ? k + 1 : k] * sums.step;
        EACH(part, 2) EACH(line, 4) prefetch(next + part * imaginary + 16 * line - 16);
        EACH(turn, N_SUMS / AT_ONCE) {
            vec result[2][AT_ONCE];
            EACH(part, 2) EACH(s, AT_ONCE) result[part][s] = splat(0);
            for (ptrdiff_t u = 0; u < sums.n_taps; u++) {
                vec even[2], odd[2];
                EACH(part, 2) {
                    const vec right = load(row + part * imaginary + u);
                    const vec left = load(row + part * imaginary - u);
                    even[part] = add(right, left);
                    odd[1 - part] = part ? subtract(right, left) : subtract(left, right);
                }
                EACH(s, AT_ONCE) EACH(part, 2) {
                    const int sum = turn * AT_ONCE + s;
                    const vec weight = splat(weights[u * N_SUMS + sum]);
                    result[part][s] =
                        multiply_add(weight, (sum < N_EVEN ? even : odd)[part], result[part][s]);
                }
            }
            EACH(s, AT_ONCE) {
                float *output = target + sums.outputs[turn * AT_ONCE + s];
                EACH(part, 2) store(output + part * length * LANES, result[part][s]);
            }
        }
    }
}

/* Whether any of the first `n_lanes` lanes of a column is below `limit`. */
static int any_below(const float *column, int n_vectors, int n_lanes, float limit) {
    unsigned below = 0;
    for (int i = 0; i < n_vectors; i++) below |= less(load(column + i * LANES), splat(limit));
    return (below & ((1 << n_lanes) - 1)) != 0;
}
