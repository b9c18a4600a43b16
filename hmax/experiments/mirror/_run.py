"""The whole reproduction, in order."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hmax._threads import count_threads
from hmax.experiments._report import write_report
from hmax.experiments.mirror import _measure as measure
from hmax.experiments.mirror import _v1 as v1
from hmax.experiments.mirror._claims import claims
from hmax.experiments.mirror._files import find_recordings, read_heads, read_recordings
from hmax.experiments.mirror._heads import Heads, rendered_heads
from hmax.experiments.mirror._sections import sections
from hmax.face_patches import FacePatchModel

# Each adds one thing to the one before, from the published model to the tolerant one.
_STEPS: dict[str, dict[str, Any]] = {
    "+ C1 input": {"features": "c1"},
    "+ centred signature": {"signature": "centred"},
    "+ whitened signature": {"signature": "whitened"},
    "+ four strips": {"n_strips": 4},
    "+ shifts of up to 0.1": {"max_shift": 0.1},
}
_READ_OUTS = [(f, p) for f in ("abs", "square") for p in ("mean", "max", "energy")]


def reproduce(
    out: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    *,
    recordings: str | os.PathLike[str] | None = None,
    n_threads: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Run every experiment, and write results.json and report.html.

    Parameters
    ----------
    out : path
        The folder to write to. Files of those two names are replaced.
    data : path, optional
        Turning heads: a folder with a subfolder of frames for each person, or an .npz. By default
        they are rendered.
    recordings : path, optional
        An .npz of firing rates in patch AM. By default, am_rates.npz in or beside `data`, if any.
    n_threads : int, optional
    progress : bool

    Returns
    -------
    dict
        The results. `mirror_index` and `same_different_auc` are the tolerant model's, by stage.
    """
    data = None if data is None else Path(data)
    recordings = find_recordings(data) if recordings is None else Path(recordings)
    rates = None if recordings is None else read_recordings(recordings)
    with (
        threadpool_limits(None if n_threads is None else count_threads(n_threads)),
        tqdm(desc="heads", total=7, disable=not progress or None, unit="step") as bar,
    ):

        def announce(step: str) -> None:
            bar.update()
            bar.set_description(step)

        heads = rendered_heads() if data is None else read_heads(data)
        results, arrays = _measure_all(heads, rates, n_threads, announce)
        announce("report")
        write_report(
            out,
            results,
            title="Mirror symmetry in the face patches",
            summary=f"{heads.description} Every response is to a person never trained on.",
            claims=claims(results),
            sections=lambda: sections(results, arrays),
        )
        bar.update()
    return results


def _measure_all(
    heads: Heads, rates: np.ndarray | None, n_threads: int | None, announce: Callable[[str], None]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The results, and the larger arrays that only the figures need."""
    plain = FacePatchModel(n_threads=n_threads, random_state=0)
    models = {
        "plain": plain,
        "plain_c1": clone(plain).set_params(features="c1"),
        "tolerant": FacePatchModel.tolerant(n_threads=n_threads, random_state=0),
    }
    folds = measure.each_fold(heads)

    def changed(model: FacePatchModel, where: list[Heads], **changes: Any) -> dict[str, float]:
        return measure.variant(clone(model).set_params(**changes), where)

    announce("view tuning and invariance")
    fitted, responses, summaries = {}, {}, {}
    for name, model in models.items():
        by_fold: list[dict[str, Any]] = []
        for fold in reversed(folds):  # Ends on the first fold, which the later steps reuse.
            fitted[name] = measure.fit(model, fold)
            responses[name] = fitted[name].responses(measure.unseen(fold))
            by_fold.insert(0, measure.invariance(responses[name], heads.yaws))
        summaries[name] = measure.mean_over(by_fold) | {"folds": by_fold}
    results = summaries["tolerant"] | {"heads": heads.description, "yaws": heads.yaws}
    results |= {"parameters": models["tolerant"].get_params()}
    results |= {name: summaries[name] for name in ("plain", "plain_c1")}

    announce("variants")
    settings: dict[str, Any] = {}
    results["steps"] = {"plain, pixels": measure.headline(summaries["plain"])}
    for step, change in _STEPS.items():
        settings |= change
        results["steps"][step] = changed(plain, folds, **settings)
    results["steps"]["+ reflected books (tolerant)"] = measure.headline(summaries["tolerant"])
    results["read_outs"] = {
        f"{f}, {p}": changed(plain, folds, nonlinearity=f, pooling=p, signature="centred")
        for f, p in _READ_OUTS
    }

    announce("learning rules")
    online, batch = ("oja", "sanger", "foldiak"), ("pca", "frames", "ica", "random")
    results["controls"] = {
        name: {rule: changed(models[name], folds[:1], templates=rule) for rule in rules}
        | {"unrectified": changed(models[name], folds[:1], nonlinearity="none")}
        for name, rules in (("plain", online + batch), ("tolerant", batch))
    }
    results["parity"] = {name: measure.parity(fitted[name]) for name in ("plain", "plain_c1")}
    results["convergence"] = measure.convergence(fitted["plain"])

    announce("shifts, light and non-faces")
    results["breaks"] = {name: measure.what_breaks_it(fitted[name], heads) for name in models}
    results["face_selectivity"] = {
        name: measure.face_selectivity(fitted[name], heads) for name in ("plain", "plain_c1")
    }
    am = {name: measure.five_views(responses[name]["am"], heads.yaws) for name in models}
    am |= {} if rates is None else {"recorded": rates}
    results["identity_correlation"] = {name: measure.identity_coding(am[name]) for name in am}

    announce("V1")
    filters = {"transient": v1.learn_filters(True), "sustained": v1.learn_filters(False)}
    filters["unlearned"] = v1.smooth_noise(filters["transient"])
    results["v1"] = {name: v1.describe(weights) for name, weights in filters.items()}
    fits = {name: summary.pop("fits") for name, summary in results["v1"].items()}

    arrays = {"heads": measure.unseen(heads)[:3, 0], "responses": responses, "am": am}
    arrays |= {"components": fitted["plain"].templates_[0], "filters": filters, "fits": fits}
    return results, arrays
