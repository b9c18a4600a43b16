"""Geometry of triangle meshes: x right, y up, z towards the viewer."""

import numpy as np

from hmax_core import raster


def rotation(yaw: float, pitch: float, roll: float = 0.0) -> np.ndarray:
    """The matrix that turns +z to the right by `yaw` degrees and up by `pitch`, then rolls it."""
    angles = np.radians([yaw, pitch, roll])
    (cos_y, cos_p, cos_r), (sin_y, sin_p, sin_r) = np.cos(angles), np.sin(angles)
    turn = np.array([[cos_y, 0, sin_y], [0, 1, 0], [-sin_y, 0, cos_y]])
    nod = np.array([[1, 0, 0], [0, cos_p, sin_p], [0, -sin_p, cos_p]])
    tilt = np.array([[cos_r, -sin_r, 0], [sin_r, cos_r, 0], [0, 0, 1]])
    return tilt @ turn @ nod


def vertex_normals(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    normals = np.zeros_like(points)
    raster.add_normals(points, triangles, normals)
    return normals / np.sqrt(np.einsum("ij,ij->i", normals, normals) + 1e-30)[:, None]


def z_buffer(
    points: np.ndarray, triangles: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest z at each pixel and the triangle that has it, or -inf and -1."""
    depth, owner = np.full(shape, -np.inf), np.full(shape, -1, np.intc)
    raster.rasterize(points, triangles, depth, owner)
    return depth, owner
