"""Loops of the head renderer: a z-buffer and a pixel shader.

Points are (x, y, z) in pixels from the centre of the buffer: x right, y up, z towards the viewer.
With the origin in the middle and no rule that favours one edge of a triangle, a mirrored mesh
gives a mirrored picture. Callers pass finite points and valid indices.
"""

from libc.math cimport ceil, floor, sqrt

cdef enum:
    # The columns of `surface` in `shade`.
    NORMAL = 0
    LIT_POINT = 3
    TEXEL = 6
    TONE = 8
    OPENNESS = 9
    N_ATTRIBUTES = 10


cdef inline double cross(const double* a, const double* b, double x, double y) noexcept nogil:
    """Twice the signed area of the triangle from (x, y) to a and b."""
    return (a[0] - x) * (b[1] - y) - (a[1] - y) * (b[0] - x)


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


def add_normals(const double[:, ::1] points, const int[:, ::1] triangles, double[:, ::1] normals):
    """Add each triangle's normal, weighted by its area, to those of its corners."""
    cdef Py_ssize_t t, axis, corner, i, j
    cdef const double *a
    cdef const double *b
    cdef const double *c
    cdef double area
    with nogil:
        for t in range(triangles.shape[0]):
            a, b = &points[triangles[t, 0], 0], &points[triangles[t, 1], 0]
            c = &points[triangles[t, 2], 0]
            for axis in range(3):
                i, j = (axis + 1) % 3, (axis + 2) % 3
                area = (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])
                for corner in range(3):
                    normals[triangles[t, corner], axis] += area


def rasterize(
    const double[:, ::1] points, const int[:, ::1] triangles,
    double[:, ::1] depth, int[:, ::1] owner,
):
    """Keep in `depth` the nearest z of each pixel, and in `owner` the triangle that has it.

    Only triangles that run anticlockwise, and so face the viewer, are drawn.
    """
    cdef double last_row = depth.shape[0] - 1, last_column = depth.shape[1] - 1
    cdef double top = last_row / 2, left = last_column / 2
    cdef Py_ssize_t t, row, column, row_0, row_1, column_0, column_1
    cdef const double *a
    cdef const double *b
    cdef const double *c
    cdef double area, x, y, z, u, v, w
    with nogil:
        for t in range(triangles.shape[0]):
            a, b = &points[triangles[t, 0], 0], &points[triangles[t, 1], 0]
            c = &points[triangles[t, 2], 0]
            area = cross(b, c, a[0], a[1])
            if area <= 0:
                continue
            row_0 = <Py_ssize_t>ceil(clamp(top - max(a[1], b[1], c[1]), 0, last_row + 1))
            row_1 = <Py_ssize_t>floor(clamp(top - min(a[1], b[1], c[1]), -1, last_row))
            column_0 = <Py_ssize_t>ceil(clamp(left + min(a[0], b[0], c[0]), 0, last_column + 1))
            column_1 = <Py_ssize_t>floor(clamp(left + max(a[0], b[0], c[0]), -1, last_column))
            for row in range(row_0, row_1 + 1):
                y = top - row
                for column in range(column_0, column_1 + 1):
                    x = column - left
                    u, v, w = cross(b, c, x, y), cross(c, a, x, y), cross(a, b, x, y)
                    # The margin closes cracks that rounding would open along shared edges.
                    if min(u, v, w) >= -1e-9:
                        z = (u * a[2] + v * b[2] + w * c[2]) / area
                        if z > depth[row, column]:
                            depth[row, column] = z
                            owner[row, column] = <int>t


cdef struct Cell:
    # The pixel above and left of a position, and the position's distance from it.
    Py_ssize_t row, column
    double down, right


cdef inline Cell locate(
    double row, double column, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef Cell cell
    row, column = clamp(row, 0, rows - 1), clamp(column, 0, columns - 1)
    cell.row, cell.column = min(<Py_ssize_t>row, rows - 2), min(<Py_ssize_t>column, columns - 2)
    cell.down, cell.right = row - cell.row, column - cell.column
    return cell


cdef inline double blend(Cell cell, double a, double b, double c, double d) noexcept nogil:
    a += (b - a) * cell.right
    c += (d - c) * cell.right
    return a + (c - a) * cell.down


cdef inline double lit(double z, double blocker) noexcept nogil:
    """1 where nothing stands between a point and the lamp, fading to 0 just behind a blocker."""
    return clamp(1 + z - blocker, 0, 1)


def shade(
    const double[:, ::1] points,
    const int[:, ::1] triangles,
    const int[:, ::1] owner,
    const double[:, ::1] surface,
    const float[:, ::1] albedo,
    const double[:, ::1] shadow_depth,
    const double[::1] lamp,
    const double[::1] halfway,
    double ambient,
    double gloss,
    const double[:, ::1] background,
    double[:, ::1] image,
):
    """Shade each pixel of `owner`, and add it to the pixel of the smaller `image` that holds it.

    `surface` has a row for each point: its normal, its place in `shadow_depth` (the z-buffer seen
    from the lamp), its row and column in `albedo`, a factor on the albedo, and the share of the
    ambient light that reaches it. `lamp` and `halfway` (between lamp and viewer) are unit vectors.
    """
    cdef Py_ssize_t samples = owner.shape[0] // image.shape[0], side = shadow_depth.shape[0]
    cdef double top = (owner.shape[0] - 1) / 2.0, left = (owner.shape[1] - 1) / 2.0
    cdef double middle = (side - 1) / 2.0
    cdef Py_ssize_t row, column, t, k, i, j
    cdef const double *a
    cdef const double *b
    cdef const double *c
    cdef double at[N_ATTRIBUTES]
    cdef double x, y, z, u, v, w, scale, facing, shine, direct, colour, value
    cdef Cell cell
    with nogil:
        for row in range(owner.shape[0]):
            for column in range(owner.shape[1]):
                t = owner[row, column]
                if t < 0:
                    value = background[row // samples, column // samples]
                    image[row // samples, column // samples] += value
                    continue

                a, b = &points[triangles[t, 0], 0], &points[triangles[t, 1], 0]
                c = &points[triangles[t, 2], 0]
                x, y = column - left, top - row
                u, v, w = cross(b, c, x, y), cross(c, a, x, y), cross(a, b, x, y)
                scale = 1 / max(u + v + w, 1e-12)
                u, v, w = u * scale, v * scale, w * scale
                a, b = &surface[triangles[t, 0], 0], &surface[triangles[t, 1], 0]
                c = &surface[triangles[t, 2], 0]
                for k in range(N_ATTRIBUTES):
                    at[k] = u * a[k] + v * b[k] + w * c[k]

                x, y, z = at[NORMAL], at[NORMAL + 1], at[NORMAL + 2]
                scale = 1 / sqrt(x * x + y * y + z * z + 1e-12)
                facing = max((x * lamp[0] + y * lamp[1] + z * lamp[2]) * scale, 0)
                shine = max((x * halfway[0] + y * halfway[1] + z * halfway[2]) * scale, 0)
                for k in range(5):
                    shine *= shine

                cell = locate(middle - at[LIT_POINT + 1], middle + at[LIT_POINT], side, side)
                i, j, z = cell.row, cell.column, at[LIT_POINT + 2]
                direct = (1 - ambient) * facing * blend(
                    cell,
                    lit(z, shadow_depth[i, j]), lit(z, shadow_depth[i, j + 1]),
                    lit(z, shadow_depth[i + 1, j]), lit(z, shadow_depth[i + 1, j + 1]),
                )

                cell = locate(at[TEXEL], at[TEXEL + 1], albedo.shape[0], albedo.shape[1])
                i, j = cell.row, cell.column
                colour = blend(
                    cell, albedo[i, j], albedo[i, j + 1], albedo[i + 1, j], albedo[i + 1, j + 1]
                )
                value = colour * (ambient * at[OPENNESS] + direct) + gloss * shine * direct
                image[row // samples, column // samples] += clamp(255 * at[TONE] * value, 0, 255)
