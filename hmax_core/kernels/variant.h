/* Compile every kernel for one instruction set, into the table that VARIANT names. */
#include "simd.h"

#include "filtering.h"
#include "spectral.h"
#include "matching.h"
#include "pairs.h"
#include "sparse.h"
#include "competing.h"

const Kernels VARIANT = {
    NAME, LANES,
    weighted_sums, rectify, divide_contrast, window_max,
    fourier, filter_spectrum, any_below,
    interleave, moments, project, sieve, advance, lowest_bounds, measure,
    pair_costs, min_sums,
    sparse_likeness, gaussian,
    edge_cells, dot_products, compete,
};
