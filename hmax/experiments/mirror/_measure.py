"""The measurements. Each returns plain numbers and arrays, for results.json and the figures."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from hmax import face_patches as fp
from hmax.experiments.mirror._heads import Heads, join_sessions, split_sessions
from hmax.stimuli import scene_crops

Results = dict[str, Any]
STAGES = ("input", "ml_mf", "al", "am")
SHIFTS = (0, 2, 4, 6, 8)


def fit(model: fp.FacePatchModel, heads: Heads, views: Any = slice(None)) -> fp.FacePatchModel:
    """A copy of `model` that knows the familiar people of the first fold."""
    return clone(model).fit(join_sessions(heads.images[heads.folds[0][0]][:, :, views]))


def unseen(heads: Heads) -> np.ndarray:
    return heads.images[heads.folds[0][1]]


def each_fold(heads: Heads) -> list[Heads]:
    return [replace(heads, folds=[fold]) for fold in heads.folds]


def mirror(responses: np.ndarray) -> float:
    return fp.mirror_index(split_sessions(responses))


def scores(responses: Results) -> Results:
    """The two main measures of (person, session, view, unit) responses."""
    return {
        "mirror_index": {stage: mirror(units) for stage, units in responses.items()},
        "same_different_auc": {
            stage: fp.same_different_auc(join_sessions(units)) for stage, units in responses.items()
        },
    }


def headline(measured: Results) -> Results:
    """AL's mirror index and AM's ROC area, out of `scores`."""
    stages = {"mirror_index": "al", "same_different_auc": "am"}
    return {measure: measured[measure][stage] for measure, stage in stages.items()}


def mean_over(folds: list[Any]) -> Any:
    if isinstance(folds[0], dict):
        return {key: mean_over([fold[key] for fold in folds]) for key in folds[0]}
    return np.mean(folds, axis=0)


def invariance(responses: Results, yaws: np.ndarray) -> Results:
    """The `scores`, and the ROC area in more detail."""
    n_sessions = responses["am"].shape[1]
    joined = {stage: join_sessions(units) for stage, units in responses.items()}
    curves = {s: fp.auc_by_rotation(joined[s], np.tile(yaws, n_sessions)) for s in joined}
    results = scores(responses)
    results["auc_by_rotation"] = {"ranges": curves["am"][0]} | {s: curves[s][1] for s in curves}
    if n_sessions > 1:
        session = np.repeat(np.arange(n_sessions), len(yaws))
        results["across_sessions_auc"] = {
            stage: fp.same_different_auc(units, session[:, None] != session)
            for stage, units in joined.items()
        }
    return results


def variant(model: fp.FacePatchModel, folds: list[Heads]) -> Results:
    """The `headline` of `model`, averaged over `folds`."""
    measured = []
    for heads in folds:
        units = fit(model, heads).responses(unseen(heads), ["al", "am"])
        measured.append(headline(scores(units)))
    return mean_over(measured)


def what_breaks_it(model: fp.FacePatchModel, heads: Heads) -> Results:
    """AL's mirror index under each insult. `model` is fitted to the first fold."""

    def index(fitted: fp.FacePatchModel, images: np.ndarray) -> float:
        return mirror(fitted.responses(images, ["al"])["al"])

    def shifted(pixels: int) -> np.ndarray:
        images = unseen(heads)
        return images[..., (np.arange(images.shape[-1]) - pixels).clip(0)]

    side_lit = replace(heads, images=heads.side_lit)
    al_only = clone(model).set_params(signature="raw")
    return {
        "shift": {pixels: index(model, shifted(pixels)) for pixels in SHIFTS},
        "one_sided_light": index(fit(al_only, side_lit), unseen(side_lit)),
        "one_sided_training": index(fit(al_only, heads, heads.yaws >= 0), unseen(heads)),
    }


def parity(model: fp.FacePatchModel, n_strongest: int = 4) -> Results:
    """How even or odd the components are, in the finest band."""
    scores = fp.parity(model.templates_[0]).reshape(len(model.books_), -1)
    strongest = scores[:, :n_strongest]
    return {
        "scores": scores,
        "strongest": np.abs(strongest).mean(),
        "all": np.abs(scores).mean(),
        "share_odd": (strongest < 0).mean(),
        "frames": np.abs(fp.parity(model.frames_[0])).mean(),
    }


def convergence(model: fp.FacePatchModel, n_books: int = 10) -> Results:
    """|cosine| between online and exact components whose eigenvalues are well separated.

    That is, a quarter or more apart from both neighbours, and at least 1% of the total.
    """
    frames = model.frames_[0].reshape(len(model.books_), -1, model.frames_[0][0].size)[:n_books]
    n = min(6, frames.shape[1] - 1)
    exact = np.array(fp.learn_templates(frames, "pca", n))
    variances = np.linalg.svd(frames, compute_uv=False)[:, : n + 1] ** 2 / frames.shape[1]
    clear_below = variances[:, :-1] >= 1.25 * variances[:, 1:]
    clear_above = np.c_[np.ones(len(frames), bool), clear_below[:, :-1]]
    separated = clear_below & clear_above & (variances[:, :n] >= 0.01)

    steps = [10, 30, 100, 300, 1000, 3000, 10_000, 30_000]
    results: Results = {"steps": steps}
    for rule, k in ("oja", 1), ("sanger", n):
        runs = [fp.learn_templates(frames, rule, n, n_steps=t, random_state=0) for t in steps]
        cosines = np.abs((np.array(runs) * exact[:, :k]).sum(axis=-1))
        clear = cosines[-1][separated[:, :k]]
        results[rule] = {
            "median_cosine": np.median(cosines, axis=1),
            "n_separated": clear.size,
            "worst_separated": clear.min() if clear.size else np.nan,
        }
    return results


def face_selectivity(model: fp.FacePatchModel, heads: Heads, n_nonfaces: int = 200) -> Results:
    """Responses to unseen faces against scenes, and against ovals cut from scenes.

    The ovals stand on the faces' own ground, so an outline alone does not make a face. Firing rates
    cannot be negative, so responses are cut off at 0.
    """
    faces = unseen(heads).reshape(-1, *heads.images.shape[-2:]).astype(float)
    rows, columns = faces.shape[1:]
    crops = scene_crops(n_nonfaces, max(rows, columns), split="test", random_state=0)
    scenes = crops[:, :rows, :columns] * (faces.max() / 255)
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    oval = ndimage.gaussian_filter((np.hypot(x / 0.55, y / 0.8) < 1).astype(float), 0.5)
    ovals = oval * scenes + (1 - oval) * np.median(faces[..., [0, -1]])
    sets = {"faces": faces, "ovals": ovals, "scenes": scenes}
    responses = {name: model.responses(images, STAGES[1:]) for name, images in sets.items()}

    results: Results = {}
    for stage in STAGES[1:]:
        rates = {name: responses[name][stage].clip(0) for name in sets}
        results[stage] = {"mean_response": {name: rates[name].mean() for name in sets}}
        for name in "ovals", "scenes":
            population = np.r_[rates["faces"].mean(axis=1), rates[name].mean(axis=1)]
            results[stage][name] = {
                "auc": roc_auc_score(np.arange(len(population)) < len(faces), population),
                "share_twice": (rates["faces"].mean(axis=0) > 2 * rates[name].mean(axis=0)).mean(),
            }
    return results


def identity_coding(responses: np.ndarray) -> Results:
    same, different = fp.identity_correlation(responses)
    return {"same": same, "different": different, "shape": responses.shape}


def five_views(responses: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """The first session's views nearest to those shown to the monkeys."""
    return responses[:, 0, [np.abs(yaws - yaw).argmin() for yaw in (-90, -45, 0, 45, 90)]]
