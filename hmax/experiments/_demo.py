"""The 2002 face experiment in brief: standard against learned features, on rendered faces."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import auc, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from hmax import stimuli
from hmax._estimators.learned import HMAX
from hmax._estimators.standard import StandardHMAX

_N_SHOWN = 6


@dataclass(frozen=True)
class Demo:
    examples: dict[str, np.ndarray]  # a few images of each set
    curves: dict[str, tuple[np.ndarray, np.ndarray]]  # false alarms and hits of each system
    areas: dict[str, float]
    prototypes: np.ndarray  # those that the SVM weighs most
    matches: np.ndarray  # their boxes on the test faces among the examples


def run_demo(report: Callable[[str], object]) -> Demo:
    report("Rendering 200 training faces, and 300 other people in clutter")
    plain = stimuli.faces(200, "plain", split="train", random_state=0)
    cluttered = stimuli.faces(300, "cluttered", split="test", random_state=1)
    train = np.concatenate([plain, stimuli.scene_crops(1000, split="train", random_state=2)])
    test = np.concatenate([cluttered, stimuli.scene_crops(600, split="test", random_state=3)])

    learned = HMAX("serre2002", n_prototypes=480, patch_size=5, random_state=0)
    curves = {}
    for name, features in {
        "standard HMAX": StandardHMAX("serre2002"),
        "learned features": learned,
    }.items():
        report(f"Training and testing an SVM on {name}")
        system = make_pipeline(features, StandardScaler(), LinearSVC(C=0.01))
        system.fit(train, np.arange(len(train)) < len(plain))
        curves[name] = roc_curve(
            np.arange(len(test)) < len(cluttered), system.decision_function(test)
        )[:2]

    telling = np.argsort(-system[-1].coef_[0])[:_N_SHOWN]
    return Demo(
        examples={"training faces": plain[:_N_SHOWN], "test faces": cluttered[:_N_SHOWN]},
        curves=curves,
        areas={name: auc(*curve) for name, curve in curves.items()},
        prototypes=learned.prototypes_[0][telling],
        matches=np.array(
            [
                learned.best_matches(face).box[unit]
                for face, unit in zip(cluttered, telling, strict=False)
            ]
        ),
    )
