from libc.stdint cimport int32_t


cdef struct Grid:  # where one band's cells lie; the fields of hmax.layers.grid.GRID
    int32_t rows, cols, start, stride
    int32_t live_rows, row_origin, row_window
    int32_t live_cols, col_origin, col_window
