/* The vector kernels, as a table of functions for each instruction set.
 *
 * Each kernel is written once, in a file that variant.h lists, on the vector type of simd.h.
 * Kernels work in whole register blocks, so they may read and write up to OVERRUN vectors past
 * the count that they are given. Callers leave that much room.
 */
#ifndef HMAX_KERNELS_H
#define HMAX_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define HMAX_X86
#endif

enum { GROUP = 16, BUNDLE = 16, BATCH_ROWS = 24, OVERRUN = 12, MAX_LANES = 16 };

/* How a tap combines the values a, b, c, d at its offsets, and how many sums it feeds. */
typedef enum {
    PLAIN,          /* a                    1 sum */
    EVEN,           /* a + b                1 */
    ODD,            /* a - b                1 */
    EVEN_SUM,       /* (a + b) + (c + d)    6 */
    EVEN_DIFFERENCE,/* (a + b) - (c + d)    6 */
    ODD_SUM,        /* (a - b) + (c - d)    6 */
    ODD_DIFFERENCE, /* (a - b) - (c - d)    6 */
    ACROSS,         /* a + b                1;      these three read source vectors `step` apart */
    ACROSS_1_1,     /* a + b, a - b         1 + 1 */
    ACROSS_3_3,     /* a + b, a - b         3 + 3 */
    RUN             /* the plain sum of n_taps (7 or more) consecutive vectors, from one offset */
} Form;

/* Weighted sums of shifted copies of an array. Offsets count floats, except that the four of a
 * four-term tap count vectors, in 16 bits each: these loops have only one load to spare. */
typedef struct {
    int form, n_taps, accumulate;
    ptrdiff_t step;
    const int32_t *offsets;  /* [tap][term] */
    const float *weights;    /* [tap][sum] */
    const int32_t *outputs;  /* [sum] */
} Sums;

/* Slots (prototypes, in the search) that are still in question, with a bound for each lane. */
typedef struct {
    int count;
    int32_t *slots;
    float *bounds;  /* [count][GROUP] */
} Candidates;

/* Dot products of slots with a group, four dimensions (a quad) at a time. */
typedef struct {
    int n_quads, slot_size;
    const float *features;   /* quad q of slot s is at features + offsets[q] + slot_size s */
    const int32_t *offsets;  /* NULL if quads follow each other */
    const float *weights;    /* [quad][4][GROUP] */
    const float *starts;     /* [slot], or NULL for zeros */
} Products;

/* Sixteen windows of C1, which are compared as gain window + shift, and their places. */
typedef struct {
    float gain[GROUP], shift[GROUP], y[GROUP], x[GROUP];
    float energy[GROUP], rounding[GROUP]; /* as compared; and what its rounding error scales with */
    float rest[GROUP];                    /* the energy that is not yet projected */
    int n_rows, size;                     /* rows of all orientations; columns */
    const float *cells;                   /* [row][column][4], rows `row_step` apart */
    ptrdiff_t row_step;
} WindowTile;

typedef struct {
    const char *name;
    int lanes;
    void (*weighted_sums)(const Sums *, const float *source, float *target, int n_vectors);
    void (*rectify)(const Sums *, float *columns, int32_t energy, float floor, const float *mask,
                    float negative_slope, int n_vectors);
    void (*divide_contrast)(float *detail, const float *variance, float floor, int n_vectors);
    void (*window_max)(const float *source, ptrdiff_t source_step, int n_taps, ptrdiff_t tap_step,
                       float *target, ptrdiff_t target_step, int n_vectors);
    void (*fourier)(float *re, float *im, ptrdiff_t step, int length, const float *twiddles);
    void (*filter_spectrum)(const Sums *, const float *spectrum, float *target, int length,
                            const int32_t *order);
    int (*any_below)(const float *column, int n_vectors, int n_lanes, float limit);
    void (*interleave)(const float *rows, ptrdiff_t row_step, float *out, int n_vectors);
    void (*moments)(const float *values, ptrdiff_t step, int count, const float *inner,
                    float weight, float *means, float *spreads, int n_vectors);
    void (*project)(WindowTile *, const float *source, const int32_t *offsets, const float *weights,
                    int count, float *out);
    void (*sieve)(const Products *, const float *bases, int n_slots, Candidates *);
    void (*advance)(const Products *, const Candidates *from, const float *limits, Candidates *to);
    void (*lowest_bounds)(const Candidates *, float *lowest, float *where);
    void (*measure)(const WindowTile *, const float *prototypes, const float *best,
                    const Candidates *from, Candidates *to);
    void (*pair_costs)(const float *cells, ptrdiff_t plane_step, int n_orientations,
                       const float *penalty, float *pairs, int n_vectors);
    void (*min_sums)(const float *top, const float *bottom, int n_pairs, float *lowest,
                     int n_vectors);
    void (*sparse_likeness)(const float *cells, const int32_t *offsets, const float *weights,
                            int n_cells, float floor, float *out, ptrdiff_t out_step,
                            int n_vectors);
    void (*gaussian)(float *values, float alpha, int n_vectors);
    void (*edge_cells)(const float *upper, const float *lower, const float *normals, int n_angles,
                       int is_signed, float *out, ptrdiff_t channel_step, int n_vectors);
    void (*dot_products)(const float *source, const int32_t *starts, int n_rows,
                         const int32_t *offsets, int depth, const float *weights, int n_columns,
                         float *out);
    void (*compete)(const float *responses, int count, float inhibition, float *best);
} Kernels;

/* The variants that this CPU can run, fastest first; NULL past the last. */
const Kernels *hmax_variant(int index);

#endif
