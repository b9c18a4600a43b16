"""The text, tables and pictures of the report."""

from typing import Any

import numpy as np

from hmax._estimators.learned import HMAX
from hmax._estimators.selection import selectivity
from hmax.experiments._report import Picture, Section, Table
from hmax.experiments.faces._data import FaceData
from hmax.experiments.faces._paper import PaperSystems, Rocs
from hmax.plots._faces import plot_c1, plot_rocs, plot_stimuli, plot_sweep
from hmax.plots._prototypes import plot_matches

Results = dict[str, Any]

_SYSTEMS = {
    "standard": "standard HMAX: 256 hard-wired C2 units",
    "learned": "HMAX with learned features: p=5, n=480, m=120",
    "ai": 'the "AI" system: a scanned 19 x 19 window and a degree-2 SVM',
    "ai_linear": "the same with a linear SVM",
    "ai_augmented": "the same with degree 2, also trained on altered copies of the faces",
    "hog": "HOG and a scanned linear SVM, also trained on altered copies of the faces",
    "best": "HMAXClassifier with its defaults, which include altered copies",
}
_DICTIONARIES = {
    "faces_only": "200 from 20,000 face patches",
    "mixed": "200 from 10,000 face and 10,000 non-face patches",
    "roc": "the best 100 of those, by ROC area",
    "mutual_information": "the best 100 of those, by mutual information",
}


def summary(data: FaceData) -> str:
    paper = "The experiments of Serre, Riesenhuber, Louie and Poggio (2002)"
    if data.source:
        return f"{paper}, on the images in {data.source}."
    return (
        f'{paper}, on rendered heads. The "difficult" faces are renders too, with hair and a harsh '
        "lamp; the paper's were photographs. The test non-faces are the tenth of random crops that "
        "a 19 x 19 classifier found most like a face."
    )


def sections(
    results: Results, rocs: dict[str, Rocs], paper: PaperSystems, learned: HMAX
) -> list[Section]:
    found = [_comparison(results, rocs), _pictures(paper, learned)]
    return [*found, _sweeps(results), _unsupervised(results)] if "n_sweep" in results else found


def _comparison(results: Results, rocs: dict[str, Rocs]) -> Section:
    sets = list(rocs["best"])
    rows = [
        [system]
        + [
            f"{areas[name]:.4f} ({low:.3f} to {high:.3f})"
            for name, (low, high) in results["interval"][system].items()
        ]
        for system, areas in results["auc"].items()
    ]
    curves = {name: {system: each[name].curve for system, each in rocs.items()} for name in sets}
    caption = (
        "ROC areas against the test non-faces, with 95% intervals from 1,000 resamples of the test "
        "images. All is cluttered and difficult together."
    )
    legend = "; ".join(f"{system} is {_SYSTEMS[system]}" for system in rocs)
    return Section(
        "The systems compared",
        [
            f"Every system is trained on the same images. Here {legend}.",
            Table(["system", *sets], rows, caption),
            Picture(
                plot_rocs(curves), "ROC curves. The lower row stretches the rare false alarms."
            ),
        ],
    )


def _pictures(paper: PaperSystems, learned: HMAX) -> Section:
    sets = paper.data.sets
    examples = [sets[name][0] for name in ("train_faces", "test_cluttered", "test_nonfaces")]
    second_band = HMAX(paper.preset.replace(bands=paper.preset.bands[1:2], border="mirror"))
    titles = {
        f"{name.replace('_', ' ')} ({len(each):,})": each[:: -(-len(each) // 8)]
        for name, each in sets.items()
    }
    return Section(
        "Stimuli and features",
        [
            Picture(plot_stimuli(titles), "Images from each set, and how many it has."),
            Picture(
                plot_c1(examples, [second_band.c1(image)[0] for image in examples]),
                "C1 in the band of the paper's Figure 1 (filters of 11 to 15 pixels, pooled over "
                "6). Each ellipse has its cell's orientation, and grows with its response. "
                "The response to the image's frame, which the model has, is left out.",
            ),
            _matches(paper, learned),
        ],
    )


def _matches(paper: PaperSystems, learned: HMAX) -> Picture:
    images, is_face = paper.data.in_clutter
    responses = learned.transform(images)
    areas = selectivity(responses, is_face)
    ranking = np.argsort(-areas, kind="stable")
    units = ranking[np.linspace(0, len(ranking) // 5, 8).astype(int)]
    matches = [
        [
            (images[i], tuple(learned.best_matches(images[i]).box[unit]))
            for i in np.argsort(-responses[:, unit], kind="stable")[:4]
        ]
        for unit in units
    ]
    titles = [f"ROC area {areas[unit]:.2f}" for unit in units]
    return Picture(
        plot_matches(list(learned.prototypes_[0][units]), titles, matches),
        "Prototypes from the most selective fifth, above the patches that they match best among "
        "the cluttered faces and the test non-faces.",
    )


def _sweeps(results: Results) -> Section:
    return Section(
        "Patch size and number",
        [
            "As in the paper, these are measured on the test sets. They chose no setting.",
            Picture(
                plot_sweep(results["n_sweep"], "n", "features, n"),
                "ROC area against the number of features, for each patch size p, with m=100.",
            ),
            Picture(
                plot_sweep(results["coverage_sweep"], "coverage", "times the face is covered"),
                "ROC area against coverage, with n=100. Coverage is the area of the m patches from "
                "a face image over the area of its C1 map; m runs from 1 to 750.",
            ),
        ],
    )


def _unsupervised(results: Results) -> Section:
    found = results["unsupervised"]
    rows = [[_DICTIONARIES[name], *areas.values()] for name, areas in found.items()]
    caption = "ROC areas with p=5. Features are selected on the training images."
    return Section(
        "Learning without labels, then selecting",
        [Table(["features", *found["mixed"]], rows, caption)],
    )
