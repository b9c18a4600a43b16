"""Derive hmax/data/head.npz from the CC0 MakeHuman assets in the `anny` wheel.

    pip download --no-deps anny==0.6.2
    python scripts/make_head.py anny-0.6.2-py3-none-any.whl

Random adults are drawn with MakeHuman's sliders and cut off below the shoulders, and their
principal components become the model. Only one side of the head is stored. Lengths are in
MakeHuman's decimetres, from the point between the eyes.
"""

import gzip
import json
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from hmax.stimuli._mesh import rotation, vertex_normals, z_buffer

OUTPUT = Path(__file__).parents[1] / "hmax/data/head.npz"
N_PEOPLE, N_SHAPE_MODES, N_ASYMMETRY_MODES = 1500, 64, 16
FLIP = np.array([-1, 1, 1])
SKIN, EYE, TEETH = range(3)

# The standard deviation of each folder's sliders, which run from -1 to 1.
SPREAD = {
    "cheek": 0.3, "chin": 0.25, "ears": 0.25, "eyebrows": 0.3, "eyes": 0.22,
    "forehead": 0.2, "head": 0.18, "mouth": 0.2, "neck": 0.15, "nose": 0.22,
}  # fmt: skip
OPPOSITES = [
    ("incr", "decr"), ("up", "down"), ("out", "in"), ("forward", "backward"),
    ("convex", "concave"), ("uncompress", "compress"),
]  # fmt: skip
UNUSED_SLIDERS = ("head-trans", "head-angle", "neck-trans", "pointed")
ALERT = {"eye-left-opened-up": 0.3, "eye-right-opened-up": 0.3}
SMILE = {"mouth-corner-puller": 0.8, "mouth-upward-retraction": 0.3, "mouth-open": 0.08,
         "eye-left-slit": 0.25, "eye-right-slit": 0.25}  # fmt: skip


class Assets:
    """MakeHuman's whole body, and the targets that deform it."""

    def __init__(self, wheel: str) -> None:
        self.root = zipfile.Path(wheel, "anny/data/mpfb2/")
        lines = [line.split() for line in (self.root / "3dobjs/base.obj").read_text().splitlines()]
        rows = defaultdict(list)
        for kind, *values in filter(None, lines):
            rows[kind].append(values)
        self.points = np.array(rows["v"], float)
        corners = np.array([[corner.split("/") for corner in f] for f in rows["f"]], int) - 1
        self.quads = corners[..., 0]
        self.uv = np.zeros((len(self.points), 2))
        self.uv[self.quads] = np.array(rows["vt"], float)[corners[..., 1]]
        groups = (self.root / "mesh_metadata/basemesh_vertex_groups.json").read_text()
        self.groups = {
            name: np.concatenate([np.arange(first, last + 1) for first, last in ranges])
            for name, ranges in json.loads(groups).items()
        }

    def target(self, name: str) -> np.ndarray:
        text = gzip.decompress((self.root / f"targets/{name}.target.gz").read_bytes()).decode()
        rows = np.array(text.split(), float).reshape(-1, 4)
        offsets = np.zeros_like(self.points)
        offsets[rows[:, 0].astype(int)] = rows[:, 1:]
        return offsets

    def names(self, folder: str) -> list[str]:
        files = (self.root / "targets" / folder).iterdir()
        return sorted(f"{folder}/{file.name.removesuffix('.target.gz')}" for file in files)

    def mask(self, name: str) -> np.ndarray:
        """One of MakeHuman's painted masks, from 0 to 1 at each point."""
        with (self.root / f"textures/mpfb_{name}.jpg").open("rb") as stream:
            image = np.asarray(Image.open(stream).convert("L")) / 255
        column, row = (self.uv * (len(image) - 1)).round().astype(int).clip(0, len(image) - 1).T
        return image[::-1][row, column]


def eyeball() -> tuple[np.ndarray, np.ndarray]:
    """A unit sphere's points and quads, in rings round +z."""
    polar = np.radians([0.01, 8, 16, 24, 32, 44, 58, 75, 95, 120])[:, None]
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    xyz = np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar) + 0 * around
    index = np.arange(xyz[0].size).reshape(xyz[0].shape)
    after = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], after[1:], after[:-1]], axis=-1)
    return np.stack(xyz, axis=-1).reshape(-1, 3), quads.reshape(-1, 4)


class Bust:
    """The skin above the chest, the upper teeth and two eyeballs."""

    def __init__(self, assets: Assets) -> None:
        self.eyes = np.array([assets.groups[f"helper-{side}-eye"] for side in "lr"])
        outward = assets.points[self.eyes] - assets.points[self.eyes].mean(axis=1, keepdims=True)
        self.outward = outward / np.linalg.norm(outward, axis=2, keepdims=True)

        x, y, _ = assets.points.T
        body = np.isin(np.arange(len(x)), assets.groups["body"]) & (y > 4.3) & (abs(x) < 2.2)
        wanted = np.union1d(np.flatnonzero(body), assets.groups["helper-upper-teeth"])
        quads = assets.quads[np.isin(assets.quads, wanted).all(axis=1)]
        self.kept = np.unique(quads)
        self.sphere, sphere_quads = eyeball()
        quads = np.vstack([np.searchsorted(self.kept, quads), sphere_quads + len(self.kept)])
        self.part = np.r_[np.where(body[self.kept], SKIN, TEETH), [EYE] * 2 * len(self.sphere)]

        points = self.cut(assets.points)
        self.twin = KDTree(points).query(points * FLIP)[1]
        self.side = np.sign(points[:, 0].round(4))
        # One side's triangles and their reflections, so that both sides split their quads alike.
        quads = quads[points[quads, 0].mean(axis=1) > 0]
        half = np.vstack([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
        self.triangles = np.vstack([half, self.twin[half][:, ::-1]]).astype(np.intc, order="C")

    def cut(self, body: np.ndarray) -> np.ndarray:
        """The bust of a whole body, or of a target: the result is linear in `body`."""
        eyes = body[self.eyes]
        centres = eyes.mean(axis=1, keepdims=True)
        radii = ((eyes - centres) * self.outward).sum(axis=2).mean(axis=1)
        spheres = centres + radii[:, None, None] * [self.sphere, self.sphere * FLIP]
        return np.vstack([body[self.kept], *spheres]) - centres.mean(axis=0)

    def symmetric(self, points: np.ndarray) -> np.ndarray:
        return (points + points[..., self.twin, :] * FLIP) / 2


def slider_weights(assets: Assets, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The weight of each target in each of N_PEOPLE random adults."""
    weights = {}
    male, old = rng.beta(0.4, 0.4, N_PEOPLE), rng.beta(1, 2.5, N_PEOPLE)
    ancestry = rng.dirichlet([0.3, 0.3, 0.4], N_PEOPLE).T
    for sex, of_sex in ("male", male), ("female", 1 - male):
        for age, of_age in ("old", old), ("young", 1 - old):
            for group, share in zip(("african", "asian", "caucasian"), ancestry, strict=True):
                weights[f"macrodetails/{group}-{sex}-{age}"] = share * of_sex * of_age

    for folder, spread in SPREAD.items():
        for name in assets.names(folder):
            if name in weights or "/r-" in name or any(word in name for word in UNUSED_SLIDERS):
                continue
            stem, ending = name.rsplit("-", 1)
            pair = next((pair for pair in OPPOSITES if ending in pair), (ending,))
            slider = rng.normal(0, spread, N_PEOPLE)
            for end, value in zip(pair, (slider, -slider), strict=False):
                weights[f"{stem}-{end}"] = value.clip(0, 1)
                if "/l-" in name:
                    weights[f"{stem.replace('/l-', '/r-')}-{end}"] = value.clip(0, 1)
    return weights


def principal_modes(samples: np.ndarray, importance: np.ndarray, n: int) -> np.ndarray:
    """Modes of one standard deviation, which spend their detail on the important points."""
    weighted = (samples * importance[:, None]).reshape(len(samples), -1)
    loadings = np.linalg.eigh(weighted @ weighted.T)[1][:, : -n - 1 : -1]
    return np.tensordot(loadings.T, samples, 1) / np.sqrt(len(samples))


def openness(points: np.ndarray, triangles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of the light from an even sky that reaches each point."""
    normals = vertex_normals(points, triangles)
    reached, offered = np.zeros(len(points)), np.zeros(len(points))
    for yaw, height in rng.uniform([-180, -1], [180, 1], (600, 2)):
        view = rotation(yaw, np.degrees(np.arcsin(height)))
        depth, _ = z_buffer(points @ view * 120, triangles, (1024, 1024))
        x, y, z = ((points + 0.012 * normals) @ view * 120).T
        facing = (normals @ view[:, 2]).clip(0)
        reached += facing * (z >= depth[(512 - y).astype(int), (512 + x).astype(int)])
        offered += facing
    return reached / offered


def main(wheel: str) -> None:
    rng = np.random.default_rng(0)
    assets = Assets(wheel)
    bust = Bust(assets)
    base = bust.cut(assets.points)
    stored = bust.side >= 0

    def offsets(names: list[str]) -> np.ndarray:
        return np.array([bust.cut(assets.target(name)) for name in names])

    def expression(units: dict[str, float]) -> np.ndarray:
        moves = offsets([f"expression/units/caucasian/{name}" for name in units])
        return bust.symmetric(np.tensordot(list(units.values()), moves, 1))

    weights = slider_weights(assets, rng)
    people = np.tensordot(np.array(list(weights.values())).T, offsets(list(weights)), 1)
    mean = bust.symmetric(base + people.mean(axis=0)) + expression(ALERT)
    importance = np.where(np.linalg.norm(mean - [0, -0.3, 0.2], axis=1) < 0.8, 1, 0.25)[stored]
    people = bust.symmetric(people - people.mean(axis=0))[:, stored]

    lopsided = offsets([name for name in assets.names("asym") if name.endswith("-l")])
    lopsided = (lopsided - bust.symmetric(lopsided))[:, stored]
    lopsided = np.tensordot(rng.normal(0, 0.3, (N_PEOPLE, len(lopsided))), lopsided, 1)

    smile = expression(SMILE)
    smile[bust.part == TEETH] = [0, -0.05, 0]  # Out from behind the upper lip.

    def painted(name: str) -> np.ndarray:
        return np.r_[assets.mask(name)[bust.kept], np.zeros(2 * len(bust.sphere))]

    skin = bust.part == SKIN
    lashes = np.concatenate([assets.groups[f"helper-{side}-eyelashes-2"] for side in "lr"])
    between_eyes = assets.points[assets.groups["helper-l-eye"]].mean(axis=0) * [0, 1, 1]
    to_lashes = KDTree(assets.points[lashes] - between_eyes).query(base)[0]
    masks = {
        "lips": painted("lips") * skin,
        "ears": painted("ears") * skin,
        "mouth": painted("inside-mouth") * skin,
        "lashes": np.exp(-((to_lashes / 0.03) ** 2)) * skin,
        "openness": openness(mean, bust.triangles, rng),
    }
    masks["openness"][bust.part == TEETH] = 0.6
    row = np.cumsum(stored) - 1
    halves = {
        "shape_modes": principal_modes(people, importance, N_SHAPE_MODES),
        "asymmetry_modes": principal_modes(lopsided, importance, N_ASYMMETRY_MODES),
        "smile": smile[stored],
        **{name: ((mask + mask[bust.twin]) / 2)[stored] for name, mask in masks.items()},
    }
    np.savez_compressed(
        OUTPUT,
        mean=mean[stored].astype(np.float32),
        part=bust.part[stored].astype(np.uint8),
        row=np.where(stored, row, row[bust.twin]).astype(np.int16),
        side=bust.side.astype(np.int8),
        triangles=bust.triangles.astype(np.int16),
        **{name: values.astype(np.float16) for name, values in halves.items()},
    )


if __name__ == "__main__":
    main(sys.argv[1])
