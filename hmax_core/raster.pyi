from numpy import ndarray

def add_normals(points: ndarray, triangles: ndarray, normals: ndarray) -> None: ...
def rasterize(points: ndarray, triangles: ndarray, depth: ndarray, owner: ndarray) -> None: ...
def shade(
    points: ndarray,
    triangles: ndarray,
    owner: ndarray,
    surface: ndarray,
    albedo: ndarray,
    shadow_depth: ndarray,
    lamp: ndarray,
    halfway: ndarray,
    ambient: float,
    gloss: float,
    background: ndarray,
    image: ndarray,
) -> None: ...
