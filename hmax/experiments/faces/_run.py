"""Running the experiments, in the paper's order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from hmax._estimators.classifier import HMAXClassifier
from hmax._files.reading import StrPath
from hmax._threads import count_threads, one_blas_thread
from hmax.baselines import HOGWindowSVM, PixelWindowSVM
from hmax.experiments._report import interval, write_report
from hmax.experiments.faces._claims import claims
from hmax.experiments.faces._data import FaceData, read_data, rendered_data
from hmax.experiments.faces._paper import PaperSystems, Rocs
from hmax.experiments.faces._sections import sections, summary

PATCH_SIZES = (2, 5, 7, 10, 15, 20)
DICTIONARY_SIZES = (4, 10, 30, 100, 480, 1000, 3000)
COVERAGES = (0.1, 0.25, 0.7, 2.0, 4.5)
_MOST_PATCHES = 750  # From one face, as in the paper.

Progress = Callable[[str], Any]


def reproduce(
    out: StrPath,
    data: StrPath | None = None,
    quick: bool = False,
    n_threads: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Run the experiments, and write results.json and report.html.

    Parameters
    ----------
    out : path
        The folder to write to. Files of those two names are replaced.
    data : path, optional
        An .npz of (n, rows, cols) arrays, or a folder of folders, named train_faces,
        train_nonfaces, test_cluttered, test_difficult, test_nonfaces and, if you have it,
        test_photos. By default the faces are rendered.
    quick : bool
        Run only the main comparison of the five systems.
    n_threads : int, optional
    progress : bool

    Returns
    -------
    dict
        The results, among them ``auc[system][test set]``.
    """
    n_threads = count_threads(n_threads)
    detectors = _detectors(quick)
    n_runs = len(PATCH_SIZES) * (len(DICTIONARY_SIZES) + len(COVERAGES))
    n_steps = 3 + len(detectors) + (0 if quick else 1 + n_runs)
    bar = tqdm(desc="images", total=n_steps + 1, disable=not progress or None, unit="step")

    def announce(step: str) -> None:
        bar.update()
        bar.set_description(step)

    with bar, one_blas_thread():
        images = rendered_data() if data is None else read_data(data)
        announce("standard")
        paper = PaperSystems(images, n_threads)
        rocs = {"standard": paper.standard()}
        announce("learned")
        learned = paper.model()
        rocs["learned"] = paper.learned(learned)
        for name, detector in detectors.items():
            announce(name)
            detector.set_params(n_threads=n_threads, random_state=0)
            rocs[name] = train_and_test(detector, images)
        results: dict[str, Any] = {
            "data": images.source or "rendered",
            "counts": {name: len(each) for name, each in images.sets.items()},
            "auc": {system: _areas(each) for system, each in rocs.items()},
            "interval": {
                system: {name: interval(roc.resampled_areas) for name, roc in each.items()}
                for system, each in rocs.items()
            },
        }
        if not quick:
            announce("unsupervised")
            results |= {
                "unsupervised": {name: _areas(each) for name, each in paper.unsupervised().items()},
                "unit_selectivity": paper.unit_selectivity(learned),
                "n_sweep": list(_sweep_n(paper, announce)),
                "coverage_sweep": list(_sweep_coverage(paper, announce)),
            }
        announce("report")
        write_report(
            out,
            results,
            title="Face detection with HMAX",
            summary=summary(images),
            claims=claims(results, rocs),
            sections=lambda: sections(results, rocs, paper, learned),
        )
        bar.update()
    return results


def train_and_test(classifier: Any, data: FaceData) -> Rocs:
    return data.rocs(classifier.fit(data.train, data.is_face).decision_function(data.test))


def _detectors(quick: bool) -> dict[str, Any]:
    variants = {
        "ai_linear": PixelWindowSVM(degree=1),
        "ai_augmented": PixelWindowSVM(mining_rounds=1, augment=HOGWindowSVM().augment),
    }
    modern = {"hog": HOGWindowSVM(), "best": HMAXClassifier()}
    return {"ai": PixelWindowSVM()} | ({} if quick else variants) | modern


def _sweep_n(paper: PaperSystems, announce: Progress) -> Iterator[dict[str, Any]]:
    for p in PATCH_SIZES:
        for n in DICTIONARY_SIZES:
            announce(f"p={p}, n={n}")
            yield {"p": p, "n": n, "m": 100, "auc": _areas(paper.learned(paper.model(n, p, 100)))}


def _sweep_coverage(paper: PaperSystems, announce: Progress) -> Iterator[dict[str, Any]]:
    """Coverage is the area of a face's m patches over that of its C1 map."""
    pixels = np.mean([face.size for face in paper.data.sets["train_faces"]])
    cells = pixels / paper.finest.bands[0].stride ** 2
    for p in PATCH_SIZES:
        for coverage in COVERAGES:
            m = max(1, round(coverage * cells / p**2))
            announce(f"p={p}, m={m}")
            if m <= _MOST_PATCHES:
                areas = _areas(paper.learned(paper.model(100, p, m)))
                yield {"p": p, "n": 100, "m": m, "coverage": m * p**2 / cells, "auc": areas}


def _areas(rocs: Rocs) -> dict[str, float]:
    return {name: roc.area for name, roc in rocs.items()}
