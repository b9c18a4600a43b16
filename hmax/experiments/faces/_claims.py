"""Each claim of the paper, the rule by which it is judged, and this run's figures."""

from collections.abc import Callable
from typing import Any

from hmax.experiments._report import Claim, interval
from hmax.experiments.faces._paper import Rocs

Results = dict[str, Any]
Verdict = tuple[str, bool]

_CHANCE = 0.7  # ROC areas below this count as near chance, or as unselective.
_ALIKE = 0.03  # ROC areas closer than this count as similar.
_NOTABLE = 0.01  # The least difference within a sweep that counts.


def claims(results: Results, rocs: dict[str, Rocs]) -> list[Claim]:
    standard = results["auc"]["standard"]
    at_chance = (
        f"ROC area {standard['cluttered']:.3f} on cluttered and {standard['difficult']:.3f} on "
        f"difficult faces, {standard['all']:.3f} on all (to hold: all under {_CHANCE})."
    )
    found = [
        Claim("Standard HMAX is about at chance.", at_chance, standard["all"] < _CHANCE),
        Claim("Learned features do far better.", *_ahead(rocs, "learned", "standard")),
        Claim('Learned features beat the "AI" system.', *_ahead(rocs, "learned", "ai")),
    ]
    for text, judge in _FULL_RUN.items():
        verdict = judge(results) if "n_sweep" in results else ("Needs the full run.", None)
        found.append(Claim(text, *verdict))
    beyond = "Beyond the paper: HMAXClassifier is ahead of every other system overall."
    return [*found, Claim(beyond, *_best_overall(results["auc"]))]


def _ahead(rocs: dict[str, Rocs], first: str, second: str) -> Verdict:
    ours, theirs = rocs[first]["all"], rocs[second]["all"]
    low, high = interval(ours.resampled_areas - theirs.resampled_areas)
    pairs = ", ".join(
        f"{roc.area:.3f} against {rocs[second][name].area:.3f} on {name}"
        for name, roc in rocs[first].items()
    )
    return f"{pairs}. The lead on all is {low:+.3f} to {high:+.3f} (95% interval).", low > 0


def _best_overall(auc: Results) -> Verdict:
    sets = [name for name in auc["best"] if name != "all"]
    means = {system: sum(each[name] for name in sets) / len(sets) for system, each in auc.items()}
    best = means.pop("best")
    rival = max(means, key=means.__getitem__)
    text = f"Mean ROC area over {', '.join(sets)}: {best:.5f}. Next: {rival}, {means[rival]:.5f}."
    if behind := [name for name, area in auc[rival].items() if area - auc["best"][name] > 5e-4]:
        text += f" It trails {rival} on {' and '.join(behind)}."
    return text, best > means[rival]


def _alike(first: float, second: float, names: tuple[str, str]) -> Verdict:
    text = f"{first:.3f} {names[0]}, {second:.3f} {names[1]} (to hold: within {_ALIKE})."
    return text, abs(first - second) < _ALIKE


def _linear(results: Results) -> Verdict:
    auc = results["auc"]
    return _alike(auc["ai_linear"]["all"], auc["ai"]["all"], ("linear", "polynomial"))


def _c1_unselective(results: Results) -> Verdict:
    area = results["unit_selectivity"]["c1"]
    return f"The median cell's ROC area is {area:.3f} (to hold: under {_CHANCE}).", area < _CHANCE


def _learned_selective(results: Results) -> Verdict:
    units = results["unit_selectivity"]
    text = (
        f"The median unit's ROC area on cluttered faces is {units['learned']:.3f} learned and "
        f"{units['standard']:.3f} hard-wired (to hold: only the first over {_CHANCE})."
    )
    return text, units["learned"] > _CHANCE > units["standard"]


def _area(run: Results) -> float:
    return run["auc"]["all"]


def _runs(results: Results, sweep: str, p: int) -> list[Results]:
    return [run for run in results[sweep] if run["p"] == p]


def _intermediate(results: Results) -> Verdict:
    runs = [run for run in results["n_sweep"] if run["n"] == 100]
    text = ", ".join(f"{_area(run):.3f} for p={run['p']}" for run in runs)
    return f"With n=100: {text}.", max(runs, key=_area)["p"] in (5, 7)


def _rises(results: Results) -> Verdict:
    first, *_, before, last = _runs(results, "n_sweep", 5)
    text = ", ".join(f"{_area(run):.3f} at n={run['n']}" for run in (first, before, last))
    rose, levelled = _area(before) - _area(first) > _NOTABLE, _area(last) - _area(before) < _NOTABLE
    return f"With p=5: {text}.", rose and levelled


def _overfits(results: Results) -> Verdict:
    runs = _runs(results, "n_sweep", results["n_sweep"][-1]["p"])
    peak, last = max(runs, key=_area), runs[-1]
    text = (
        f"With p={last['p']}: {_area(peak):.3f} at the peak (n={peak['n']}), {_area(last):.3f} at "
        f"n={last['n']} (to hold: a fall of {_NOTABLE})."
    )
    return text, _area(peak) - _area(last) > _NOTABLE


def _overlap(results: Results) -> Verdict:
    first, *_, last = _runs(results, "coverage_sweep", 5)
    text = " and ".join(f"{_area(run):.3f} at {run['coverage']:.0%}" for run in (first, last))
    gain = _area(last) - _area(first)
    return f"With p=5: {text} coverage (to hold: a gain of {_NOTABLE}).", gain > _NOTABLE


def _optimum(results: Results) -> Verdict:
    top = max(results["n_sweep"] + results["coverage_sweep"], key=_area)
    area = results["auc"]["learned"]["all"]
    names = "with these", f"at best (p={top['p']}, n={top['n']}, m={top['m']})"
    return _alike(area, max(area, _area(top)), names)


def _unsupervised(results: Results) -> Verdict:
    mixed, faces = (results["unsupervised"][name]["all"] for name in ("mixed", "faces_only"))
    text = f"{mixed:.3f}, against {faces:.3f} from faces only (to hold: lower, by under 0.1)."
    return text, 0 < faces - mixed < 0.1


def _selection(results: Results) -> Verdict:
    kept, mixed = (results["unsupervised"][name]["all"] for name in ("roc", "mixed"))
    return f"{kept:.3f} with the best 100, {mixed:.3f} with all 200.", kept > mixed


def _information(results: Results) -> Verdict:
    by_information, by_roc = (
        results["unsupervised"][k]["all"] for k in ("mutual_information", "roc")
    )
    return _alike(by_information, by_roc, ("by mutual information", "by ROC area"))


_FULL_RUN: dict[str, Callable[[Results], Verdict]] = {
    'A linear SVM does about as well in the "AI" system.': _linear,
    "A single C1 cell is not selective for faces.": _c1_unselective,
    "Learned features are specific to faces; hard-wired ones are not.": _learned_selective,
    "Features of intermediate size, p=5 or 7, work best.": _intermediate,
    "Performance rises with the number of features, then levels off.": _rises,
    "Large features overfit when there are many.": _overfits,
    "Overlapping features of intermediate size do better.": _overlap,
    "The best settings are p=5, n=480, m=120.": _optimum,
    "Features learned from faces and non-faces alike do slightly worse.": _unsupervised,
    "Keeping the 100 of those with the best ROC area does better again.": _selection,
    "Selecting by mutual information gives similar results.": _information,
}
