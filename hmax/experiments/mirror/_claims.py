"""The poster's claims, each with the rule by which this run bears it out or not."""

from typing import Any

from hmax.experiments._report import Claim


def claims(results: dict[str, Any]) -> list[Claim]:
    plain, tolerant = results["plain"], results
    parity, convergence = results["parity"]["plain"], results["convergence"]
    controls, breaks = results["controls"]["plain"], results["breaks"]["plain"]
    selectivity, v1 = results["face_selectivity"]["plain"], results["v1"]["transient"]
    identity = results["identity_correlation"]

    def both(measure: str, stage: str) -> str:
        return f"{plain[measure][stage]:.3f} plain, {tolerant[measure][stage]:.3f} tolerant"

    worst = min(convergence[rule]["worst_separated"] for rule in ("oja", "sanger"))
    n_separated = sum(convergence[rule]["n_separated"] for rule in ("oja", "sanger"))
    best_control = max(controls[r]["mirror_index"] for r in ("frames", "foldiak", "ica", "random"))
    weakest = min(selectivity[s][kind]["auc"] for s in selectivity for kind in ("ovals", "scenes"))
    compressed, stored = (controls[rule]["same_different_auc"] for rule in ("pca", "frames"))
    gaps = {name: values["same"] - values["different"] for name, values in identity.items()}
    recorded = f"{gaps['recorded']:.2f} recorded" if "recorded" in gaps else "no recordings given"

    return [
        Claim(
            "The principal components of a turning face are even or odd.",
            f"Mean |parity| of the four strongest {parity['strongest']:.2f}, against "
            f"{parity['frames']:.2f} for the frames (needs 0.9).",
            parity["strongest"] >= 0.9,
        ),
        Claim(
            "Hebb-like rules converge to those components.",
            f"Worst |cosine| {worst:.4f} over {n_separated} well-separated components learned by "
            "Oja's and Sanger's rules (needs 0.99).",
            worst > 0.99 if n_separated else None,
        ),
        Claim(
            "ML/MF is tuned to one view.",
            f"Mirror index {both('mirror_index', 'ml_mf')} (needs both below 0).",
            max(plain["mirror_index"]["ml_mf"], tolerant["mirror_index"]["ml_mf"]) < 0,
        ),
        *(
            claim
            for name, model in (("plain", plain), ("tolerant", tolerant))
            for claim in _model_claims(name, model)
        ),
        Claim(
            "Mirror tuning comes from the principal components, not from any template.",
            f"Plain mirror index {controls['pca']['mirror_index']:.2f}, against at most "
            f"{best_control:.2f} for frames, Foldiak's rule, ICA and noise (needs a gap of 0.5).",
            controls["pca"]["mirror_index"] - best_control >= 0.5,
        ),
        Claim(
            "It rests on a sequence that holds each frame's reflection.",
            f"Plain mirror index {breaks['shift'][0]:.2f}, and {breaks['one_sided_training']:.2f} "
            "after turns to one side only (needs a gap of 0.5).",
            breaks["shift"][0] - breaks["one_sided_training"] >= 0.5,
        ),
        Claim(
            "Components serve recognition at least as well as stored frames.",
            f"ROC area of plain AM {compressed:.3f} from components, {stored:.3f} from frames.",
            compressed >= stored,
        ),
        Claim(
            "The three patches prefer faces to other things.",
            f"ROC area of the mean response at least {weakest:.3f} in each (needs 0.9).",
            weakest >= 0.9,
        ),
        Claim(
            "Model AM, like the monkey's, codes identity across views.",
            f"Correlation for one identity less that for two: {gaps['plain']:.2f} plain, "
            f"{gaps['tolerant']:.2f} tolerant, {recorded} (needs 0.1 in each).",
            min(gaps.values()) >= 0.1 if "recorded" in gaps else None,
        ),
        Claim(
            "Behind a small aperture, the same rule learns Gabor filters.",
            f"Median R\N{SUPERSCRIPT TWO} {v1['median_r_squared']:.2f}, and "
            f"{v1['median_degrees_from_drift']:.0f} degrees from the axis of drift (needs 0.9, and "
            "within 15). The input must be transient.",
            v1["median_r_squared"] >= 0.9 and v1["median_degrees_from_drift"] <= 15,
        ),
    ]


def _model_claims(name: str, model: dict[str, Any]) -> list[Claim]:
    index, auc = model["mirror_index"]["al"], model["same_different_auc"]
    return [
        Claim(
            f"AL confuses each view with its mirror image ({name} model).",
            f"Mirror index {index:.3f} (needs 0.8).",
            index >= 0.8,
        ),
        Claim(
            f"AM tells unseen faces apart across views ({name} model).",
            f"ROC area {auc['am']:.3f}, against {auc['input']:.3f} for its input (needs 0.8).",
            auc["am"] >= 0.8,
        ),
    ]
