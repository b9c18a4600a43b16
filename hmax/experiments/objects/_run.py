"""Splitting the images, and measuring each system's learning curve."""

import warnings
from typing import Any

import numpy as np
from tqdm import tqdm

from hmax._files.reading import StrPath
from hmax._images.source import Opener
from hmax._threads import count_threads
from hmax._workflows.training import check_classes
from hmax._workflows.training_set import open_training_set
from hmax.experiments._report import Claim, Picture, Section, Table, interval, write_report
from hmax.experiments.objects._systems import SYSTEMS, system_for
from hmax.plots._objects import plot_learning_curves

SIZES = (1, 3, 5, 10, 15, 30)  # training images of each class
MOST_TESTED = 20  # of each class, where the folders are no split


def reproduce(
    out: StrPath, data: StrPath, n_threads: int | None = None, progress: bool = True
) -> dict[str, Any]:
    """Run the protocol, and write results.json and report.html.

    Parameters
    ----------
    out : path
        The folder to write to. Files of those two names are replaced.
    data : path
        A folder with a subfolder for each class, or with such folders named train and test.
    n_threads : int, optional
    progress : bool

    Returns
    -------
    dict
        The results. ``accuracy[system]`` is the mean over classes with the most training images,
        and ``curve[system]`` has it for each of ``images_per_class``.
    """
    given = open_training_set(data, None, None, None, Opener())
    ranks, is_test = split(given.labels, given.is_test)
    most = int(min(ranks[~is_test].max() + 1, SIZES[-1]))
    used = np.flatnonzero(is_test | (ranks < most))
    images, labels = given.source.select(used), given.labels[used]
    ranks, is_test = ranks[used], is_test[used]
    check_classes(labels[~is_test], labels[is_test], needs_two_each=False)
    sizes, unseen = [*(size for size in SIZES if size < most), most], np.flatnonzero(is_test)

    hits: dict[str, list[np.ndarray]] = {name: [] for name in SYSTEMS}
    with tqdm(total=len(SYSTEMS) * len(sizes), disable=not progress or None) as bar:
        for name in SYSTEMS:
            bar.set_description(name)
            classify = system_for(name, images, labels, count_threads(n_threads))
            for size in sizes:
                with warnings.catch_warnings():  # one image of each class is what we mean
                    warnings.filterwarnings("ignore", "The number of unique classes")
                    guesses = classify(np.flatnonzero(~is_test & (ranks < size)), unseen)
                hits[name].append(guesses == labels[unseen])
                bar.update()

    classes, indices, counts = np.unique(labels[unseen], return_inverse=True, return_counts=True)
    shares = 1 / (len(classes) * counts[indices])  # of each test image in the mean over classes
    resampled = _resampled_shares(indices)
    draws = {name: resampled @ each[-1] for name, each in hits.items()}
    results: dict[str, Any] = {
        "data": str(data),
        "n_classes": len(np.unique(labels)),
        "n_test_images": len(unseen),
        "images_per_class": sizes,
        "accuracy": {name: float(each[-1] @ shares) for name, each in hits.items()},
        "interval": {name: interval(each) for name, each in draws.items()},
        "curve": {name: (np.array(each) @ shares).tolist() for name, each in hits.items()},
    }
    write_report(
        out,
        results,
        title="Object recognition with HMAX",
        summary=f"Each system learns {results['n_classes']} classes from up to {most} images of "
        f"each, and is scored on {len(unseen):,} others by its mean accuracy over classes.",
        claims=claims(draws),
        sections=lambda: _sections(results),
    )
    return results


def split(labels: np.ndarray, is_test: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each training image's random rank in its class, and which images are for testing.

    Without a given split, a class is tested on its images past 30, or if it has none, on a third.
    """
    rng, ranks = np.random.default_rng(0), np.zeros(len(labels), int)
    tested = np.zeros(len(labels), bool) if is_test is None else is_test
    for label in np.unique(labels).tolist():
        rows = rng.permutation(np.flatnonzero((labels == label) & ~tested))
        if is_test is None:
            if len(rows) < 2:
                raise ValueError(f"class {label!r} has one image; add another to test on")
            spare = len(rows) - SIZES[-1]
            count = min(spare, MOST_TESTED) if spare > 0 else max(1, len(rows) // 3)
            tested[rows[:count]], rows = True, rows[count:]
        ranks[rows] = np.arange(len(rows))
    return ranks, tested


def claims(draws: dict[str, np.ndarray]) -> list[Claim]:
    """A lead is decided only if its whole interval, on the same test images, has one sign."""
    found = []
    pairs = [("natural", "standard"), *(("classifier", name) for name in list(SYSTEMS)[:-1])]
    for better, worse in pairs:
        low, high = interval(draws[better] - draws[worse])
        held = True if low > 0 else False if high < 0 else None
        ours = f"its lead is {low:.3f} to {high:.3f}"
        found.append(Claim(f'"{better}" beats "{worse}"', ours, held, undecided=held is None))
    return found


def _resampled_shares(classes: np.ndarray) -> np.ndarray:
    """Each test image's share in each of 1,000 resamples, drawn within its class."""
    rng, shares = np.random.default_rng(0), np.zeros((1000, len(classes)))
    for index, count in enumerate(np.bincount(classes)):
        draws = rng.multinomial(count, np.full(count, 1 / count), len(shares))
        shares[:, classes == index] = draws / count / (classes.max() + 1)
    return shares


def _sections(results: dict[str, Any]) -> list[Section]:
    sizes, curves = results["images_per_class"], results["curve"]
    rows = [
        [name, SYSTEMS[name], *curve, "{:.3f} to {:.3f}".format(*results["interval"][name])]
        for name, curve in curves.items()
    ]
    header = ["system", "is", *map(str, sizes), f"95% interval at {sizes[-1]}"]
    blocks: list[str | Table | Picture] = [
        Table(header, rows, "Mean accuracy over classes, by training images of each class."),
        Picture(
            plot_learning_curves(sizes, curves, chance=1 / results["n_classes"]),
            "The same, with chance as a dotted line.",
        ),
        "The first four systems have fixed features under ridge regression. Each smaller training "
        "set is part of the next. The intervals are over test images, for one draw of training "
        "images. Deep networks that were trained on millions of other images score higher still.",
    ]
    return [Section("Learning curves", blocks)]
