/* The vector kernels, as a table of functions for each instruction set.
 *
 * Each kernel is written once, in filtering.h and matching.h, on the vector type of simd.h.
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

enum { GROUP = 16, OVERRUN = 12, MAX_LANES = 16 };

/* How a tap combines the values a, b, c, d at its offsets, and how many sums it feeds. */
typedef enum {
    PLAIN,          /* a                              1 sum  */
    PLAIN_4,        /* a                              4 sums */
    EVEN,           /* a + b                          1 sum  */
    ODD,            /* a - b                          1 sum  */
    BUTTERFLY,      /* a + b, a - b                   1 + 1  */
    BUTTERFLY_3_3,  /*                                3 + 3  */
    EVEN_FOLD_6,    /* (a + b) + (c + d)              6      */
    EVEN_FOLD_4_2,  /* (a + b) +- (c + d)             4 + 2  */
    ODD_FOLD_6,     /* (a - b) + (c - d)              6      */
    ODD_FOLD_4_2    /* (a - b) +- (c - d)             4 + 2  */
} Form;

/* Weighted sums of shifted copies of an array. Offsets count floats. */
typedef struct {
    int form, n_taps, accumulate;
    ptrdiff_t step;          /* between source vectors; only PLAIN and the folds ignore it */
    const int32_t *offsets;  /* [tap][term] */
    const float *weights;    /* [tap][sum] */
    const int32_t *outputs;  /* [sum] */
} Sums;

/* The positions that may still hold the best match for one of a group of prototypes. */
typedef struct {
    int count;
    int32_t *slots;
    float *bounds;  /* [count][GROUP] */
} Candidates;

/* Dot products of positions with a group of prototypes, four dimensions (a quad) at a time. */
typedef struct {
    int n_quads, slot_size;
    const float *features;   /* quad q of slot s is at features + offsets[q] + slot_size s */
    const int32_t *offsets;
    const float *weights;    /* [quad][4][GROUP] */
    const float *gains;      /* if set, multiplies the bounds that a slot brings along */
} Products;

typedef struct {
    const char *name;
    int lanes;
    void (*weighted_sums)(const Sums *, const float *source, float *target, int n_vectors);
    void (*rectify)(const Sums *, float *columns, int32_t energy, const float *mask,
                    float negative_slope, int n_vectors);
    void (*divide_contrast)(float *detail, const float *variance, float floor, int n_vectors);
    void (*window_max)(const float *source, ptrdiff_t source_step, int n_taps, ptrdiff_t tap_step,
                       float *target, ptrdiff_t target_step, int n_vectors);
    void (*interleave)(const float *planes, ptrdiff_t plane_step, float *quads, int n_vectors);
    void (*deduct)(float *planes, ptrdiff_t plane_step, int n_planes, const float *gains,
                   float *energy, float *norm, int n_vectors);
    void (*advance)(const Products *, const Candidates *from, const float *limits, Candidates *to);
    int (*review)(Candidates *, const float *limits, float *lowest, float *where);
    float (*distance)(const float *window, ptrdiff_t row_step, int n_rows, int row_length,
                      float gain, float shift, const float *prototype);
    void (*pair_costs)(const float *cells, ptrdiff_t plane_step, int n_orientations,
                       const float *penalty, float *pairs, int n_vectors);
    void (*min_sums)(const float *top, const float *bottom, int n_pairs, float *lowest,
                     int n_vectors);
} Kernels;

/* The variants that this CPU can run, fastest first; NULL past the last. */
const Kernels *hmax_variant(int index);

#endif
