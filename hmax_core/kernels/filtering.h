/* Kernels for S1 and C1, which S2 also uses to project its windows. */

#include <string.h>

/* C1 values below this are rounding error. Dropping them makes flat regions exactly zero. */
#define NOISE_FLOOR 2e-6f

/* Every argument after `n_vectors` is a constant, so each Form compiles to its own loop. */
INLINE void sum_taps(const Sums *shared, const float *source, float *target, int n_vectors,
                     const int n_terms, const int odd, const int n_added, const int n_subtracted,
                     const int across) {
    const Sums sums = *shared; /* vector stores may alias anything but a local */
    const int n_sums = n_added + n_subtracted;
    const int block = n_sums < 6 ? (across ? 4 : 8) : across && REGISTERS > 16 ? 3 : ACCUMULATORS / 6;
    const ptrdiff_t step = across ? sums.step : LANES;
    for (int i = 0; i < n_vectors; i += block, source += block * step, target += block * LANES) {
        vec result[ACCUMULATORS];
        EACH(k, n_sums * block) result[k] = splat(0);
        if (across && n_sums == 1 && sums.accumulate)
            EACH(r, block) result[r] = load(target + sums.outputs[0] + r * LANES);
        const int32_t *at = sums.offsets;
        const float *weights = sums.weights;
        for (int tap = sums.n_taps; tap > 0; tap--, at += n_terms == 1 ? 1 : 2, weights += n_sums) {
            const float *from[4];
            uint64_t packed = 0;
            if (n_terms == 4) memcpy(&packed, at, sizeof packed);
            EACH(t, n_terms) {
                const ptrdiff_t unpacked = (ptrdiff_t)(packed >> 16 * t & 0xffff) * LANES;
                from[t] = opaque(source + (n_terms == 4 ? unpacked : at[t]));
            }
            /* The sums of pairs, then their differences: both at once would spill registers. */
            EACH(is_difference, 2) {
                const int first = is_difference ? n_added : 0;
                const int count = is_difference ? n_subtracted : n_added;
                vec pairs[8];
                if (is_difference && n_added && REGISTERS == 16)
                    EACH(t, n_terms) from[t] = opaque(from[t]);
                EACH(r, block) {
                    vec term[4];
                    EACH(t, n_terms) term[t] = load(from[t] + r * step);
                    if (n_terms == 4) {
                        term[0] = odd ? subtract(term[0], term[1]) : add(term[0], term[1]);
                        term[1] = odd ? subtract(term[2], term[3]) : add(term[2], term[3]);
                    }
                    pairs[r] = n_terms == 1    ? term[0]
                               : is_difference ? subtract(term[0], term[1])
                                               : add(term[0], term[1]);
                }
                EACH(k, count) EACH(r, block) {
                    vec *sum = &result[(first + k) * block + r];
                    *sum = multiply_add(splat(weights[first + k]), pairs[r], *sum);
                }
            }
        }
        EACH(s, n_sums) {
            float *output = target + sums.outputs[s];
            EACH(r, block) store(output + r * LANES, result[s * block + r]);
        }
    }
}

/* The EVEN and ODD forms, which are limited by their loads. Where the next tap reaches one row
 * further up and down, as most do, the two share them. */
INLINE void sum_pairs(const Sums *shared, const float *source, float *target, int n_vectors,
                      const int odd) {
    enum { BLOCK = 8 };
    const Sums sums = *shared;
#define PAIR(a, b) (odd ? subtract(a, b) : add(a, b))
    for (int i = 0; i < n_vectors; i += BLOCK, source += BLOCK * LANES, target += BLOCK * LANES) {
        vec result[BLOCK];
        EACH(r, BLOCK) result[r] = splat(0);
        for (int tap = 0; tap < sums.n_taps; tap++) {
            const int32_t *at = sums.offsets + 2 * tap;
            const float *below = opaque(source + at[0]), *above = opaque(source + at[1]);
            const vec near = splat(sums.weights[tap]);
            if (tap + 1 == sums.n_taps || at[2] != at[0] + LANES || at[3] != at[1] - LANES) {
                EACH(r, BLOCK) result[r] = multiply_add(
                    near, PAIR(load(below + r * LANES), load(above + r * LANES)), result[r]);
                continue;
            }
            const vec far = splat(sums.weights[++tap]);
            vec lower = load(below), uppermost = load(above - LANES);
            EACH(r, BLOCK) {
                const vec upper = in_register(load(above + r * LANES));
                const vec lowest = in_register(load(below + (r + 1) * LANES));
                result[r] = multiply_add(near, PAIR(lower, upper), result[r]);
                result[r] = in_register(multiply_add(far, PAIR(lowest, uppermost), result[r]));
                lower = lowest, uppermost = upper;
            }
        }
        EACH(r, BLOCK) store(target + sums.outputs[0] + r * LANES, result[r]);
    }
#undef PAIR
}

/* Eight neighbouring runs share all but their ends. Nothing is subtracted, so zeros stay exact. */
static void sum_runs(const float *source, int length, float *target, int n_vectors) {
    for (int i = 0; i < n_vectors; i += 8, source += 8 * LANES, target += 8 * LANES) {
        vec result[8], even = splat(0), odd = splat(0), tail = splat(0);
        for (int k = 7; k < length; k += 2) {
            even = add(even, load(source + k * LANES));
            odd = add(odd, load(source + (k + 1) * LANES));
        }
        result[7] = add(even, odd);
        EACH(r, 7) result[6 - r] = add(result[7 - r], load(source + (6 - r) * LANES));
        EACH(r, 8) {
            store(target + r * LANES, add(result[r], tail));
            tail = add(tail, load(source + (length + r) * LANES));
        }
    }
}

static void weighted_sums(const Sums *sums, const float *source, float *target, int n_vectors) {
#define FORM(name, ...) case name: sum_taps(sums, source, target, n_vectors, __VA_ARGS__); break
    switch (sums->form) {
        FORM(PLAIN, 1, 0, 1, 0, 0);
        FORM(EVEN_SUM, 4, 0, 6, 0, 0);
        FORM(EVEN_DIFFERENCE, 4, 0, 0, 6, 0);
        FORM(ODD_SUM, 4, 1, 6, 0, 0);
        FORM(ODD_DIFFERENCE, 4, 1, 0, 6, 0);
        FORM(ACROSS, 2, 0, 1, 0, 1);
        FORM(ACROSS_1_1, 2, 0, 1, 1, 1);
        FORM(ACROSS_3_3, 2, 0, 3, 3, 1);
    case EVEN:
        sum_pairs(sums, source, target, n_vectors, 0);
        break;
    case ODD:
        sum_pairs(sums, source, target, n_vectors, 1);
        break;
    case RUN:
        sum_runs(source + sums->offsets[0], sums->n_taps, target + sums->outputs[0], n_vectors);
    }
}

/* 1 / sqrt(a), or 0 where a is 0. */
INLINE vec inverse_root(vec a) {
    vec guess = rough_rsqrt(a), newton = subtract(splat(3), multiply(multiply(a, guess), guess));
    return pick_less(splat(0), a, multiply(multiply(guess, splat(0.5f)), newton), splat(0));
}

/* S1 for four orientations: mask max(sum, negative_slope sum) / sqrt(energy + floor).
 * To accumulate is to keep the maximum. */
static void rectify(const Sums *shared, float *columns, int32_t energy, float floor,
                    const float *mask, float negative_slope, int n_vectors) {
    enum { BLOCK = REGISTERS / 8 };
    const Sums sums = *shared;
    const vec live = load(mask), slope = splat(negative_slope);
    for (int i = 0; i < n_vectors; i += BLOCK, columns += BLOCK * LANES) {
        vec result[4][BLOCK], gain[BLOCK];
        EACH(r, BLOCK) {
            const vec floored = add(load(columns + energy + r * LANES), splat(floor));
            gain[r] = multiply(live, inverse_root(floored));
            EACH(s, 4) result[s][r] = splat(0);
        }
        for (int tap = 0; tap < sums.n_taps; tap++) EACH(r, BLOCK) {
            vec term = load(columns + sums.offsets[tap] + r * LANES);
            EACH(s, 4)
                result[s][r] = multiply_add(splat(sums.weights[4 * tap + s]), term, result[s][r]);
        }
        EACH(r, BLOCK) if (i + r < n_vectors) EACH(s, 4) {
            float *output = columns + sums.outputs[s] + r * LANES;
            vec response = multiply(maximum(result[s][r], multiply(result[s][r], slope)), gain[r]);
            store(output, sums.accumulate ? maximum(response, load(output)) : response);
        }
    }
}

/* The offset keeps the energy that S1 divides by nearly constant. */
static void divide_contrast(float *detail, const float *variance, float floor, int n_vectors) {
    for (int i = 0; i < n_vectors * LANES; i += LANES) {
        vec gain = inverse_root(add(load(variance + i), splat(floor)));
        store(detail + i, multiply_add(load(detail + i), gain, splat(2)));
    }
}

INLINE vec without_noise(vec a) { return pick_less(a, splat(NOISE_FLOOR), splat(0), a); }

/* The maximum of each run of n_taps vectors. Unlike the others, it has no overrun. */
static void window_max(const float *source, ptrdiff_t source_step, int n_taps, ptrdiff_t tap_step,
                       float *target, ptrdiff_t target_step, int n_vectors) {
    enum { BLOCK = 4 };
    for (; n_vectors >= BLOCK; n_vectors -= BLOCK) {
        vec best[BLOCK];
        EACH(r, BLOCK) best[r] = load(source + r * source_step);
        const float *from = source + tap_step;
        for (int tap = n_taps - 1; tap > 0; tap--, from += tap_step)
            EACH(r, BLOCK) best[r] = maximum(best[r], load(from + r * source_step));
        EACH(r, BLOCK) store(target + r * target_step, without_noise(best[r]));
        source += BLOCK * source_step, target += BLOCK * target_step;
    }
    const float *last = source + (n_taps - 1) * tap_step;
    for (; n_vectors > 0; n_vectors--) {
        vec front = splat(0), back = splat(0);
        for (const float *a = source, *b = last; a <= b; a += tap_step, b -= tap_step) {
            front = maximum(front, load(a));
            back = maximum(back, load(b));
        }
        store(target, without_noise(maximum(front, back)));
        source += source_step, last += source_step, target += target_step;
    }
}
