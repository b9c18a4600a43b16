"""Histogram equalisation of many small windows, for the "AI" baseline."""

from libc.math cimport sqrt
from libc.string cimport memset

cdef enum:
    LEVELS = 256


def equalise(float[:, ::1] windows, const float[::1] lows, const float[::1] spans):
    """Replace each value by its rank in its row, centred and scaled for a row of unit length.

    A row's values lie from its entry in `lows` to that plus its entry in `spans`.
    """
    cdef Py_ssize_t row, i, length = windows.shape[1]
    cdef int counts[LEVELS]
    cdef float ranks[LEVELS]
    cdef float low, gain, scale = sqrt(3.0 / length) / length
    cdef int rank
    with nogil:
        for row in range(windows.shape[0]):
            low, gain = lows[row], (LEVELS - 1) / spans[row]
            memset(counts, 0, sizeof(counts))
            for i in range(length):
                windows[row, i] = (windows[row, i] - low) * gain
                counts[<int>windows[row, i] & (LEVELS - 1)] += 1
            rank = -length
            for i in range(LEVELS):
                ranks[i] = scale * (rank + counts[i])
                rank += 2 * counts[i]
            for i in range(length):
                windows[row, i] = ranks[<int>windows[row, i] & (LEVELS - 1)]
