/* Compile every kernel for one instruction set, into the table that VARIANT names. */
#include "simd.h"

#include "filtering.h"
#include "matching.h"

const Kernels VARIANT = {
    NAME, LANES, weighted_sums, rectify, divide_contrast, window_max,
    interleave, deduct, advance, review, distance, pair_costs, min_sums,
};
