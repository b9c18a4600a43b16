"""Running the experiment, and judging it."""

from typing import Any

import numpy as np
from tqdm import tqdm

from hmax._estimators.named import get_model
from hmax._files.reading import StrPath
from hmax.experiments._report import Claim, Picture, Section, Table, interval, write_report
from hmax.experiments.invariance._ranges import CHANGES, WIDTH, measure
from hmax.plots._invariance import plot_tuning
from hmax.plots._mirror import tiles

MODELS = ("riesenhuber1999", "stock", "pnas2007")
TARGETS, DISTRACTORS = range(21), range(21, 81)
# What the cells of Logothetis et al. (1995) and the paper's model reached, roughly.
MONKEY = {"degrees": 30, "octaves": 2}


def reproduce(out: StrPath, n_threads: int | None = None, progress: bool = True) -> dict[str, Any]:
    """Run the experiment, and write results.json and report.html.

    Parameters
    ----------
    out : path
        The folder to write to. Files of those two names are replaced.
    n_threads : int, optional
    progress : bool

    Returns
    -------
    dict
        The results. ``invariance[model]`` has the mean range in "degrees", "octaves" and "pixels".
    """
    units = {
        name: measure(get_model(name).set_params(n_threads=n_threads), TARGETS, DISTRACTORS)
        for name in tqdm(MODELS, disable=not progress or None, unit="model")
    }

    def over_units(statistic: Any, key: str) -> dict[str, dict[str, Any]]:
        return {
            name: {change.unit: statistic(found[change.unit][key]) for change in CHANGES}
            for name, found in units.items()
        }

    results: dict[str, Any] = {
        "invariance": over_units(np.mean, "ranges"),
        "interval": over_units(_interval, "ranges"),
        "tested_steps_only": over_units(np.mean, "tested_ranges"),
        "values": {change.unit: change.values for change in CHANGES},
        "units": units,
    }
    write_report(
        out,
        results,
        title="Invariance of view-tuned units",
        summary=f"Each of {len(TARGETS)} units learns one view of a rendered paperclip. Its range "
        f"is how far that paperclip can change, and still drive it more than any of "
        f"{len(DISTRACTORS)} others.",
        claims=claims(results["invariance"], results["interval"]),
        sections=lambda: _sections(results),
    )
    return results


def claims(means: dict[str, Any], intervals: dict[str, Any]) -> list[Claim]:
    """A claim is decided only if the whole interval lies on one side of the monkey's figure."""
    found = []
    for name in means:
        for unit, wanted in MONKEY.items():
            low, high = intervals[name][unit]
            ours = f"{means[name][unit]:.3g} {unit} ({low:.3g} to {high:.3g})"
            held = True if low >= wanted else False if high < wanted else None
            claim = f"Units on {name} tolerate {wanted} {unit}, as the monkey's cells do"
            found.append(Claim(claim, ours, held, undecided=held is None))
    return found


def _interval(ranges: np.ndarray) -> list[float]:
    """The middle 95% of the mean, over resamples of the paperclips."""
    resamples = np.random.default_rng(0).choice(ranges, (2000, len(ranges)))
    return interval(resamples.mean(axis=1))


def _sections(results: dict[str, Any]) -> list[Section]:
    def table(key: str, caption: str) -> Table:
        rows = [[name, *means.values()] for name, means in results[key].items()]
        return Table(["model", *(f"{c.name}, {c.unit}" for c in CHANGES)], rows, caption)

    examples = [
        [
            change.render(TARGETS[0], value)
            for value in np.quantile(change.values, [0.1, 0.3, 0.5, 0.7, 0.9], method="nearest")
        ]
        for change in CHANGES
    ]
    curves = {
        f"{change.name}, {change.unit}": (
            change.values,
            {name: found[change.unit]["curves"] for name, found in results["units"].items()},
        )
        for change in CHANGES
    }
    thresholds = {name: found["thresholds"] for name, found in results["units"].items()}
    widest = {change.unit: np.ptp(change.values) for change in CHANGES}
    return [
        Section(
            "Ranges",
            [
                table(
                    "invariance",
                    "The mean range, out to where a tuning curve crosses its threshold.",
                ),
                table(
                    "tested_steps_only", "The same, out to the last tested step that is above it."
                ),
                f"The most that could be found is {widest['degrees']} degrees, "
                f"{widest['octaves']:.1f} octaves and {widest['pixels']} pixels.",
            ],
        ),
        Section(
            "Stimuli and tuning",
            [
                Picture(
                    tiles(np.array(examples), row_labels=[change.name for change in CHANGES]),
                    f"One paperclip, learned at {WIDTH} pixels in the middle of the field.",
                ),
                Picture(
                    plot_tuning(curves, thresholds),
                    "Each unit's response, scaled so that its own view gives 1 and its best "
                    "distractor 0. A curve ends at the first step below 0.",
                ),
            ],
        ),
    ]
