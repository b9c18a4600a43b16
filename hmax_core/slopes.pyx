"""Filters applied at chosen places only, and the gradients of that.

The sum, over places, of value times (filter . window) is linear in the pixels, in the filters and
in the values. Its slope along the values is the filtering itself, and its slopes along the other
two are the gradients that PyTorch needs.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

from hmax_core.dispatch cimport Variant
from hmax_core.tasks cimport Task


cdef class SlopeTask(Task):
    """Add the slope to the one of (pixels, filters, values) whose index is `wanted`.

    All have a plane on their first axis, which is an item. `places` and `values` are (plane,
    filter, place). A place is the index of a window's top left pixel, or negative to skip it.
    """

    cdef float[:, :, ::1] pixels, values
    cdef float[:, :, :, ::1] filters
    cdef const int64_t[:, :, ::1] places
    cdef int wanted

    def __init__(self, Variant variant, places, wanted, pixels, filters, values):
        self.pixels, self.filters, self.values = pixels, filters, values
        self.places, self.wanted = places, wanted
        self.n_items, self.scratch_size = len(pixels), filters.shape[3]

    cdef void run_item(self, Py_ssize_t plane, float* sums) noexcept nogil:
        cdef Py_ssize_t index, place, size = self.filters.shape[3], cols = self.pixels.shape[2]
        cdef float* window
        cdef float* weights
        cdef float* value
        for index in range(self.places.shape[1]):
            weights = &self.filters[plane, index, 0, 0]
            for place in range(self.places.shape[2]):
                if self.places[plane, index, place] < 0:
                    continue
                window = &self.pixels[plane, 0, 0] + self.places[plane, index, place]
                value = &self.values[plane, index, place]
                if self.wanted == 0:
                    add_square(window, cols, weights, size, size, value[0])
                elif self.wanted == 1:
                    add_square(weights, size, window, cols, size, value[0])
                else:
                    value[0] += dot(window, cols, weights, size, sums)


cdef inline void add_square(
    float* target, Py_ssize_t target_step, const float* source, Py_ssize_t source_step,
    Py_ssize_t size, float gain,
) noexcept nogil:
    cdef Py_ssize_t _, col
    for _ in range(size):
        for col in range(size):
            target[col] += gain * source[col]
        target += target_step
        source += source_step


cdef inline float dot(
    const float* window, Py_ssize_t step, const float* weights, Py_ssize_t size, float* sums
) noexcept nogil:
    """Each column has a sum of its own, so that the compiler may use vectors."""
    cdef Py_ssize_t _, col
    cdef float total = 0
    memset(sums, 0, size * sizeof(float))
    for _ in range(size):
        for col in range(size):
            sums[col] += window[col] * weights[col]
        window += step
        weights += size
    for col in range(size):
        total += sums[col]
    return total
