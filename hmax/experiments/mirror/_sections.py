"""The order of the report, and its sections that compare models."""

from typing import Any

import numpy as np

from hmax.experiments._report import Picture, Section, Table
from hmax.experiments.mirror._cell_sections import physiology, recordings, v1
from hmax.experiments.mirror._measure import SHIFTS, Results
from hmax.experiments.mirror._names import MODEL_NAMES, STAGE_NAMES, Blocks, degrees
from hmax.plots import _mirror as plots

_RULES = {
    "pca": "principal components", "sanger": "Sanger's rule", "oja": "Oja's rule (one component)",
    "frames": "stored frames", "foldiak": "Foldiak's trace rule", "ica": "ICA", "random": "noise",
    "unrectified": "components, not rectified",
}  # fmt: skip
_PAIR = ["AL mirror index", "AM ROC area"]


def sections(results: Results, arrays: Results) -> list[Section]:
    parts = _overview, _components, physiology, _controls, recordings, v1
    return [part(results, arrays) for part in parts]


def _pair(measured: Results | None) -> list[Any]:
    return [measured and measured[key] for key in ("mirror_index", "same_different_auc")]


def _overview(results: Results, arrays: Results) -> Section:
    models = {label: results.get(name, results) for name, label in MODEL_NAMES.items()}
    captions = {
        "mirror_index": "Mirror index: 1 for mirror symmetry, below 0 for view tuning.",
        "same_different_auc": "ROC area for same or different person, over all pairs of views.",
        "across_sessions_auc": "The same, on pairs taken from different sequences only.",
    }
    tables = [
        Table(
            ["model", *STAGE_NAMES.values()],
            [[label, *model[measure].values()] for label, model in models.items()],
            caption,
        )
        for measure, caption in captions.items()
        if measure in results
    ]
    rotation = {
        label: {name: model["auc_by_rotation"][stage] for stage, name in STAGE_NAMES.items()}
        for label, model in models.items()
    }
    steps = [[step, *_pair(measured)] for step, measured in results["steps"].items()]
    shown = np.s_[:: -(-len(results["yaws"]) // 13)]
    ranges = results["auc_by_rotation"]["ranges"]
    blocks: Blocks = [
        Picture(
            plots.tiles(arrays["heads"][:, shown], column_labels=degrees(results["yaws"][shown])),
            "Some of the unseen people.",
        ),
        "The plain model is the poster's: AL takes the absolute normalised dot product with the "
        "principal components of each familiar face (here 12), and AM pools (here by energy). The "
        "tolerant model reads C1 through horizontal strips that may shift, adds each familiar "
        "frame's reflection to its book, and whitens the signature by how it changes as familiar "
        "faces turn. Unseen faces are never reflected or aligned.",
        *tables,
        Picture(
            plots.curves(rotation, ranges, "views within \N{PLUS-MINUS SIGN} degrees", "ROC area"),
            "Same or different person, as the range of rotation widens.",
        ),
        Table(["model", *_PAIR], steps, "From the plain model to the tolerant one, a step a row."),
        Table(
            ["nonlinearity, pooling", *_PAIR],
            [[name, *_pair(measured)] for name, measured in results["read_outs"].items()],
            "The read-outs of the plain model on pixels, with a centred signature.",
        ),
    ]
    return Section("From views to identity", blocks)


def _components(results: Results, arrays: Results) -> Section:
    parity, convergence = results["parity"], results["convergence"]
    scores = parity["plain"]["scores"]
    components = arrays["components"].reshape(*scores.shape, *arrays["components"].shape[2:])
    labels = [f"PC {k + 1}" for k in range(scores.shape[1])]
    lines = {
        f"{rule.title()}'s rule": dict(
            zip(labels, convergence[rule]["median_cosine"].T, strict=False)
        )
        for rule in ("oja", "sanger")
    }
    keys = "strongest", "all", "frames", "share_odd"
    blocks: Blocks = [
        Picture(
            plots.tiles(
                components[:3, :8], signed=True, column_labels=labels[:8], notes=scores[:3, :8]
            ),
            "The components of three familiar faces, with their parity: +1 is even, -1 odd. "
            "Where an even and an odd component have nearly equal variance, asymmetry mixes them.",
        ),
        Table(
            ["model", "four strongest", "all components", "stored frames", "share odd"],
            [
                [MODEL_NAMES[name], *(values[key] for key in keys)]
                for name, values in parity.items()
            ],
            "Mean |parity|, and the share of the four strongest components that are odd.",
        ),
        Picture(
            plots.curves(lines, convergence["steps"], "frames seen", "|cosine|", log_x=True),
            "Online rules, from random weights, against the exact components: the median over up "
            "to ten books. Each point is a whole run, with a falling learning rate.",
        ),
    ]
    return Section("Even and odd components", blocks)


def _controls(results: Results, arrays: Results) -> Section:
    controls, breaks = results["controls"], results["breaks"]
    shifts = {MODEL_NAMES[name]: list(values["shift"].values()) for name, values in breaks.items()}
    blocks: Blocks = [
        "With cross-validation, this section uses the first fold only.",
        Table(
            ["AL's templates", *(f"{name}: {column}" for name in controls for column in _PAIR)],
            [
                [label, *_pair(controls["plain"][rule]), *_pair(controls["tolerant"].get(rule))]
                for rule, label in _RULES.items()
            ],
            "Only the first three rows should give mirror tuning. Pooling stored frames is the "
            "uncompressed model. The online rules are run on the plain model alone, for time.",
        ),
        Table(
            ["model", "intact", f"{SHIFTS[-1]}-pixel shift", "one-sided light", "one-sided turns"],
            [
                [MODEL_NAMES[name], values["shift"][0], values["shift"][SHIFTS[-1]],
                 values["one_sided_light"], values["one_sided_training"]]
                for name, values in breaks.items()
            ],
            "AL's mirror index. Shifts move the unseen faces only. Side light falls on all faces: "
            "a lamp 60 degrees round for renders, a brightness ramp for photographs. One-sided "
            "turns train on yaws from 0 up, which the tolerant model's reflected books make good.",
        ),
        Picture(
            plots.curves({"": shifts}, SHIFTS, "sideways shift (pixels)", "AL mirror index"),
            "Mirror tuning needs the face near the templates' axis.",
        ),
    ]  # fmt: skip
    return Section("Controls, and what breaks it", blocks)
