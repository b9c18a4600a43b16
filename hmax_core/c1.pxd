from libc.stdint cimport int32_t


cdef struct Grid:  # how one map is pooled; the fields of GRID in hmax/_backends/compiled/packed.py
    int32_t rows, cols, start, stride
    int32_t live_rows, row_origin, row_window
    int32_t live_cols, col_origin, col_window


cdef struct Map:  # where one map's cells lie; the fields of MAP in the same file
    int32_t rows, cols, start
    float y, row_stride, x, col_stride  # of the cells' middles, as fractions of the image
