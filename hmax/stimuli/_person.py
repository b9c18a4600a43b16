"""From an identity's number to its shape and colouring.

Lengths are in decimetres from the point between the eyes. The albedo map is wrapped round one side
of the average head, and both sides share it: rows run down the head, columns from nose to nape.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from hmax.stimuli._mesh import vertex_normals

_SKIN, _EYE, _TEETH = range(3)
_AXIS_Z = -0.75  # Where the vertical axis that the head turns about lies.
_CENTRE_Y = -0.47  # The middle of the face, in distances between the eyes.

# The height of each row of the albedo map, and each column's angle from the nose in degrees.
_HEIGHT = np.linspace(1.3, -2.3, 240, dtype=np.float32)[:, None]
_ANGLE = 180 * np.linspace(0, 1, 96, dtype=np.float32) ** 1.5
# Two more rows hold the eye, from the pupil outwards, and end in the teeth.
_EYE_RADIUS = np.linspace(0, 1.2, len(_ANGLE), dtype=np.float32)


@dataclass(frozen=True)
class Person:
    """A mesh whose unit is the distance between its eyes, and whose origin it turns about."""

    points: np.ndarray
    normals: np.ndarray
    triangles: np.ndarray
    albedo: np.ndarray
    paint: np.ndarray  # For each point: albedo row and column, factor on the albedo, openness.


@cache
def _model() -> dict[str, np.ndarray]:
    with (files("hmax") / "data/head.npz").open("rb") as stream, np.load(stream) as stored:
        model = dict(stored)
    row, side = model.pop("row"), model.pop("side").astype(float)
    triangles = model.pop("triangles").astype(np.intc)
    for name in "part", "lips", "ears", "mouth", "lashes", "openness":
        model[name] = model[name][row].astype(float)
    for name in "mean", "smile", "shape_modes", "asymmetry_modes":
        model[name] = model[name].astype(np.float32)
    one = np.ones_like(side)
    model |= {"row": row, "triangles": triangles}
    model |= {"even": np.c_[side, one, one], "odd": np.c_[one, side, side]}

    mean = model["mean"][row] * model["even"]
    eyes = model["part"] == _EYE
    model["eyes"] = np.array([np.flatnonzero(eyes & (side == sign)) for sign in (1, -1)])
    model["normals"] = vertex_normals(mean, triangles)
    model["texel"] = _texels(model["mean"][row].astype(float), model["part"])
    model["grain"] = np.random.default_rng(0).normal(size=(2 * len(_HEIGHT), len(_ANGLE)))
    model["grain"] = model["grain"].astype(np.float32)
    return model


def _texels(folded: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Each point's row and column in the albedo map, given its place on one side of the head."""
    x, y, z = folded.T
    row = np.interp(-y, -_HEIGHT[:, 0], np.arange(len(_HEIGHT)))
    column = np.interp(np.degrees(np.arctan2(x, z - _AXIS_Z)), _ANGLE, np.arange(len(_ANGLE)))
    eye = folded[part == _EYE, :2]
    radius = np.linalg.norm(eye - eye.mean(axis=0), axis=1)
    column[part == _EYE] = np.interp(radius / radius.max(), _EYE_RADIUS, np.arange(len(_ANGLE)))
    column[part == _TEETH] = len(_ANGLE) - 1
    row[part != _SKIN] = len(_HEIGHT) + 0.5
    return np.c_[row, column]


def _ramp(distance: np.ndarray, softness: float) -> np.ndarray:
    """From 0 to 1 as `distance` crosses zero."""
    return (0.5 + distance / np.float32(softness)).clip(0, 1)


def _outline(angles: list[float], values: list[float]) -> np.ndarray:
    return np.interp(_ANGLE, angles, values).astype(np.float32)


def _brows(rng: np.random.Generator) -> np.ndarray:
    inner, arch, height, thickness = rng.uniform([4, 0, 0.13, 0.028], [8, 0.05, 0.18, 0.055])
    middle = height + _outline([inner, 16, 25, 31, 38], [-0.015, 0.6 * arch, arch, arch / 2, -0.04])
    width = _outline([inner - 3, inner + 2, 24, 36, 42], [-0.5, 1, 0.85, 0.3, -0.6]) * thickness
    return _ramp(width.astype(np.float32) - abs(_HEIGHT - middle), 0.04)


def _scalp(rng: np.random.Generator) -> np.ndarray:
    """How far each place in the albedo map lies above the hairline."""
    front, temple, sideburn = rng.uniform([0.35, -0.15, -0.35], [0.8, 0.1, 0.0])
    hairline = [front, front + temple, 0.28, sideburn, sideburn, 0.1, 0.05, -0.55, -0.85]
    return _HEIGHT - _outline([0, 32, 54, 68, 76, 82, 100, 122, 180], hairline)


def _beard(rng: np.random.Generator) -> np.ndarray:
    width = rng.choice([0, 22, 78], p=[0.25, 0.25, 0.5])
    moustache = _ramp(0.055 - abs(_HEIGHT + _outline([0, 8, 18], [0.53, 0.54, 0.62])), 0.05)
    top = _outline([0, 12, 18, 40, 70], [-0.8, -0.78, -0.58, -0.55, -0.25])
    bottom = _outline([0, 45, 78], [-1.25, -1.15, -0.7])
    jaw = _ramp(np.minimum(top - _HEIGHT, _HEIGHT - bottom), 0.15) * _ramp(width - 4 - _ANGLE, 8)
    return np.maximum(moustache * _ramp(17 - _ANGLE, 4), jaw)


@lru_cache(maxsize=16)
def person(identity: int, skin: float | None, hair: bool, asymmetry: float, smile: float) -> Person:
    model = _model()
    # One stream for each aspect, so that changing one argument leaves the others' draws alone.
    shape, tones, style = np.random.default_rng(identity).spawn(3)

    def deformation(name: str) -> np.ndarray:
        weights = shape.normal(size=len(model[name])).clip(-2.5, 2.5).astype(np.float32)
        return np.tensordot(weights, model[name], 1)

    half = model["mean"] + deformation("shape_modes") + smile * model["smile"]
    points = half[model["row"]] * model["even"]
    points += asymmetry * deformation("asymmetry_modes")[model["row"]] * model["odd"]

    if skin is None:
        skin, brow, iris, lips = tones.uniform([0.4, 0.15, 0.08, 0.6], [0.9, 0.6, 0.35, 0.9])
    else:
        brow, iris, lips = 0.3, 0.2, 0.72
    albedo = np.full((len(_HEIGHT) + 2, len(_ANGLE)), skin, np.float32)
    white = 0.45 + 0.5 * skin
    albedo[-2:] = np.interp(
        _EYE_RADIUS, [0.14, 0.19, 0.36, 0.41, 0.47], [0.02, iris, iris, 0.6 * iris, white]
    )
    head = albedo[:-2]
    grain = model["grain"][shape.integers(len(head)) :][: len(head)]

    def cover(mask: np.ndarray, tone: float, roughness: float) -> None:
        head[:] += mask * (np.float32(tone) * (1 + roughness * grain) - head)

    cover(_brows(shape), brow * skin, 0.2)
    if hair:
        tone, volume, beard, collar, shirt = style.random(5)
        tone = 0.06 + 0.6 * tone**3
        cover(
            _ramp(-1.55 - 0.4 * collar - _outline([0, 90], [0.2, -0.2]) - _HEIGHT, 0.03), shirt, 0
        )
        if beard < 0.25:
            cover(_beard(style) * np.float32(min(0.3 + 4 * beard, 0.9)), tone, 0.3)
        if volume > 0.08:
            scalp = _scalp(style)
            cover(_ramp(scalp, 0.08), tone, 0.25)
            row, column = model["texel"].round().astype(int).T
            lift = (scalp[row.clip(max=len(head) - 1), column] / 0.3).clip(0, 1) ** 0.7
            points += (0.22 * volume * lift * (1 - model["ears"]))[:, None] * model["normals"]

    left, right = points[model["eyes"], :2].mean(axis=1)
    points = (points - [0, 0, _AXIS_Z]) / (left[0] - right[0]) - [0, _CENTRE_Y, 0]
    factor = (1 - (1 - lips) * model["lips"]) * (1 - 0.8 * model["lashes"])
    factor *= (1 - 0.8 * model["mouth"]) * (0.35 + 1.1 * model["openness"]).clip(max=1)
    paint = np.c_[model["texel"], factor, model["openness"]]
    normals = vertex_normals(points, model["triangles"])
    return Person(points, normals, model["triangles"], albedo, paint)
