/* Kernels for the classifier's layers: edge cells, and prototypes that compete. */

/* Raise each channel's row of `out` to its response to the gradients between two rows of pixels.
 *
 * With g the gradient and c its component across an edge's angle, the response is |g| (c / |g|)^8.
 * `normals` holds the (right, down) unit vector of each angle. Signed cells put a
 * negative c in a channel of its own, `n_angles` further on. */
static void edge_cells(const float *upper, const float *lower, const float *normals, int n_angles,
                       int is_signed, float *out, ptrdiff_t channel_step, int n_vectors) {
    for (int i = 0; i < n_vectors * LANES; i += LANES) {
        const vec falling = subtract(load(lower + i + 1), load(upper + i));
        const vec rising = subtract(load(upper + i + 1), load(lower + i));
        const vec right = add(falling, rising), down = subtract(falling, rising);
        const vec energy = multiply_add(right, right, multiply_add(down, down, splat(1e-20f)));
        const vec scale = inverse_root(energy);
        for (int angle = 0; angle < n_angles; angle++) {
            const vec across = multiply_add(right, splat(normals[2 * angle]),
                                            multiply(down, splat(normals[2 * angle + 1])));
            /* The floor keeps the powers below from becoming denormal, which is slow. */
            const vec cosine = multiply(maximum(across, subtract(splat(0), across)), scale);
            const vec first = maximum(cosine, splat(1e-3f)), second = multiply(first, first);
            const vec seventh = multiply(multiply(first, second), multiply(second, second));
            const vec response = multiply(across, seventh);
            float *own = out + angle * channel_step + i;
            float *opposite = own + (is_signed ? n_angles * channel_step : 0);
            store(own, maximum(load(own), response));
            store(opposite, maximum(load(opposite), subtract(splat(0), response)));
        }
    }
}

/* out[row][column] = the sum over k of source[starts[row] + offsets[k]] times the column's weight.
 *
 * `weights` is [column / GROUP][k][column % GROUP]. `n_rows` is rounded up to a register block,
 * which divides BATCH_ROWS, so `starts` and `out` must hold that many. */
static void dot_products(const float *source, const int32_t *starts, int n_rows,
                         const int32_t *offsets, int depth, const float *weights, int n_columns,
                         float *out) {
    enum { ROWS = WIDE == 1 ? 8 : ACCUMULATORS / WIDE };
    for (ptrdiff_t column = 0; column < n_columns; column += GROUP)
        for (ptrdiff_t row = 0; row < n_rows; row += ROWS) {
            const float *from[ROWS], *weight = weights + column * depth;
            vec sums[ROWS][WIDE];
            EACH(r, ROWS) from[r] = opaque(source + starts[row + r]);
            EACH(r, ROWS) EACH(w, WIDE) sums[r][w] = splat(0);
            for (const int32_t *at = offsets; at < offsets + depth; at++, weight += GROUP) {
                const ptrdiff_t offset = *at;
                EACH(r, ROWS) EACH(w, WIDE) sums[r][w] =
                    multiply_add(splat(from[r][offset]), load(weight + w * LANES), sums[r][w]);
            }
            EACH(r, ROWS) EACH(w, WIDE)
                store(out + (row + r) * n_columns + column + w * LANES, sums[r][w]);
        }
}

/* Raise each of `best` to its response less `inhibition` times the strongest of all responses. */
static void compete(const float *responses, int count, float inhibition, float *best) {
    vec peaks[WIDE];
    float lanes[LANES], strongest = 0;
    EACH(w, WIDE) peaks[w] = splat(0);
    for (int i = 0; i < count; i += GROUP)
        EACH(w, WIDE) peaks[w] = maximum(peaks[w], load(responses + i + w * LANES));
    EACH(w, WIDE) peaks[0] = maximum(peaks[0], peaks[w]);
    store(lanes, peaks[0]);
    EACH(lane, LANES) strongest = lanes[lane] > strongest ? lanes[lane] : strongest;
    const vec threshold = splat(inhibition * strongest);
    for (int i = 0; i < count; i += GROUP) EACH(w, WIDE) {
        const int at = i + w * LANES;
        store(best + at, maximum(load(best + at), subtract(load(responses + at), threshold)));
    }
}
