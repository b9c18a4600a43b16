"""The report's sections that look at cells: simulated, recorded, and in V1."""

import numpy as np

from hmax import face_patches as fp
from hmax.experiments._report import Picture, Section, Table
from hmax.experiments.mirror._measure import Results, five_views
from hmax.experiments.mirror._names import MODEL_NAMES, STAGE_NAMES, Blocks, degrees
from hmax.experiments.mirror._v1 import DIRECTIONS
from hmax.plots import _mirror as plots


def physiology(results: Results, arrays: Results) -> Section:
    yaws = results["yaws"]
    blocks: Blocks = []
    for name in "plain", "tolerant":
        units = {
            STAGE_NAMES[stage]: arrays["responses"][name][stage] for stage in ("ml_mf", "al", "am")
        }
        frames = np.linspace(0, len(yaws) - 1, 4).round().astype(int)
        chosen = {"ML/MF": frames, "AL": np.arange(1, 5), "AM": np.arange(4)}
        cells = {patch: units[patch][:5, 0][..., chosen[patch]] for patch in units}
        matrices = {p: fp.similarity_matrix(five_views(units[p], yaws)) for p in units}
        blocks += [
            Picture(
                plots.tuning(cells, yaws),
                f"Tuning curves in the {name} model, a line for each of up to five unseen people. "
                "The cells are fixed in advance: four frames and components 2 to 5 of the first "
                "book, and the first four AM units.",
            ),
            Picture(
                plots.similarity(matrices, _five_yaws(yaws)),
                f"Population correlations in the {name} model, by view and then by person. Mirror "
                "symmetry is the second diagonal of blocks; identity is the thin stripes.",
            ),
        ]
    rows = [
        [
            f"{MODEL_NAMES[name]}: {STAGE_NAMES[stage]}",
            *values["mean_response"].values(),
            *(values[kind][key] for key in ("auc", "share_twice") for kind in ("ovals", "scenes")),
        ]
        for name, stages in results["face_selectivity"].items()
        for stage, values in stages.items()
    ]
    header = ["patch", "faces", "ovals", "scenes", "ROC, ovals", "ROC, scenes"]
    caption = (
        "Face selectivity. The mean response to unseen faces, to ovals of scenery on the faces' "
        "ground and to whole scenes; the ROC area of that mean; and the share of cells that answer "
        "faces at least twice as strongly."
    )
    blocks.append(Table([*header, "twice ovals", "twice scenes"], rows, caption))
    return Section("Simulated electrophysiology", blocks)


def recordings(results: Results, arrays: Results) -> Section:
    labels = MODEL_NAMES | {"recorded": "macaque AM"}
    rows = [
        [labels[name], values["shape"][0], values["shape"][2], values["same"], values["different"]]
        for name, values in results["identity_correlation"].items()
    ]
    matrices = {}
    for name in "plain", "tolerant", "recorded":
        if (units := arrays["am"].get(name)) is not None:
            centred = units - np.nanmean(units, axis=(0, 1))
            matrices[labels[name]] = fp.similarity_matrix(centred)
    note = (
        "The recorded faces are not the model's, and each rate is the mean of a few noisy trials, "
        "which lowers its correlations. Compare the pattern, not the size."
        if "recorded" in arrays["am"]
        else "No recordings were given, so this does not set macaque AM beside the model."
    )
    blocks: Blocks = [
        note,
        Table(
            ["population", "identities", "units", "one identity", "two identities"],
            rows,
            "The mean correlation across five views, profile to profile, of standardised units.",
        ),
        Picture(
            plots.similarity(matrices, _five_yaws(results["yaws"])),
            "Correlations in AM, by view and then by identity, with each unit's mean removed.",
        ),
    ]
    return Section("Model AM and recorded AM", blocks)


def v1(results: Results, arrays: Results) -> Section:
    filters, fits = arrays["filters"], arrays["fits"]
    grid = np.concatenate([filters["transient"], fits["transient"], filters["sustained"]], axis=1)
    names = [f"{kind} {k}" for kind in ("learned", "Gabor fit", "sustained") for k in (1, 2)]
    labels = {"transient": "transient input", "sustained": "sustained input", "unlearned": "noise"}
    r_squared = "R\N{SUPERSCRIPT TWO}"
    header = ["filters", f"median {r_squared}", f"worst {r_squared}", "degrees from drift"]
    blocks: Blocks = [
        "Photographs drift past a Gaussian aperture 19 pixels wide, along one axis for each cell, "
        "and Sanger's rule learns two filters. The poster does not give the input stage. Here it "
        "is a centre-surround filter and a difference between frames. Without that difference the "
        "filters are a blob and an edge that ignore the drift, though a Gabor fits those too.",
        Picture(
            plots.tiles(
                grid.swapaxes(0, 1),
                signed=True,
                row_labels=names,
                column_labels=degrees(DIRECTIONS),
            ),
            "The learned filters for each axis of drift, their fits, and the sustained control.",
        ),
        Table(
            [*header, "wavelength (pixels)", "cycles per sigma"],
            [[labels[name], *values.values()] for name, values in results["v1"].items()],
            "Gabor fits, as medians over 16 filters. Chance is 45 degrees from the drift.",
        ),
    ]
    return Section("The prediction for V1", blocks)


def _five_yaws(yaws: np.ndarray) -> list[str]:
    return degrees(five_views(yaws[None, None], yaws)[0])
