from libc.stdint cimport int32_t

ctypedef Py_ssize_t Size


cdef extern from "kernels/kernels.h" nogil:
    enum:
        GROUP, BUNDLE, BATCH_ROWS, OVERRUN, MAX_LANES
    enum:
        PLAIN, EVEN, ODD, EVEN_SUM, EVEN_DIFFERENCE, ODD_SUM, ODD_DIFFERENCE
        ACROSS, ACROSS_1_1, ACROSS_3_3, RUN

    ctypedef struct Sums:
        int form, n_taps, accumulate
        Py_ssize_t step
        const int32_t* offsets
        const float* weights
        const int32_t* outputs

    ctypedef struct Candidates:
        int count
        int32_t* slots
        float* bounds

    ctypedef struct Products:
        int n_quads, slot_size
        const float* features
        const int32_t* offsets
        const float* weights
        const float* starts

    ctypedef struct WindowTile:
        float[16] gain, shift, y, x, energy, rounding, rest
        const float* cells
        Py_ssize_t row_step
        int n_rows, size

    ctypedef struct Kernels:
        const char* name
        int lanes
        void (*weighted_sums)(const Sums*, const float*, float*, int) noexcept nogil
        void (*rectify)(
            const Sums*, float*, int32_t, float, const float*, float, int
        ) noexcept nogil
        void (*divide_contrast)(float*, const float*, float, int) noexcept nogil
        void (*window_max)(const float*, Size, int, Size, float*, Size, int) noexcept nogil
        void (*fourier)(float*, float*, Size, int, const float*) noexcept nogil
        void (*filter_spectrum)(
            const Sums*, const float*, float*, int, const int32_t*
        ) noexcept nogil
        bint (*any_below)(const float*, int, int, float) noexcept nogil
        void (*interleave)(const float*, Size, float*, int) noexcept nogil
        void (*moments)(
            const float*, Size, int, const float*, float, float*, float*, int
        ) noexcept nogil
        void (*project)(
            WindowTile*, const float*, const int32_t*, const float*, int, float*
        ) noexcept nogil
        void (*sieve)(const Products*, const float*, int, Candidates*) noexcept nogil
        void (*advance)(
            const Products*, const Candidates*, const float*, Candidates*
        ) noexcept nogil
        void (*lowest_bounds)(const Candidates*, float*, float*) noexcept nogil
        void (*measure)(
            const WindowTile*, const float*, const float*, const Candidates*, Candidates*
        ) noexcept nogil
        void (*pair_costs)(const float*, Size, int, const float*, float*, int) noexcept nogil
        void (*min_sums)(const float*, const float*, int, float*, int) noexcept nogil
        void (*sparse_likeness)(
            const float*, const int32_t*, const float*, int, float, float*, Size, int
        ) noexcept nogil
        void (*gaussian)(float*, float, int) noexcept nogil
        void (*edge_cells)(
            const float*, const float*, const float*, int, int, float*, Size, int
        ) noexcept nogil
        void (*dot_products)(
            const float*, const int32_t*, int, const int32_t*, int, const float*, int, float*
        ) noexcept nogil
        void (*compete)(const float*, int, float, float*) noexcept nogil

    const Kernels* hmax_variant(int index)


cdef class Variant:
    cdef const Kernels* kernels
    cdef readonly str name
    cdef readonly int lanes


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return ceil_div(count, size) * size


cdef inline void weighted_sum(
    const Kernels* kernels, const float* source, int n_taps, const int32_t* offsets,
    const float* weights, float* target, Py_ssize_t length,
) noexcept nogil:
    """target[i] = sum over taps of weights[tap] source[i + offsets[tap]], for i below `length`."""
    cdef int32_t output = 0
    cdef Sums sums = Sums(PLAIN, n_taps, False, 0, offsets, weights, &output)
    kernels.weighted_sums(&sums, source, target, ceil_div(length, kernels.lanes))
