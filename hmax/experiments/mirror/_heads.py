"""The turning heads of the experiments, and their division into familiar and unseen people."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmax.stimuli import render_head

N_FOLDS = 3
_N_FAMILIAR, _N_UNSEEN = 40, 20
# One skin tone, and a lamp on the midline, so that only shape tells people apart.
_STUDIO: dict[str, Any] = {"size": 96, "eye_distance": 18, "skin": 0.75}


@dataclass(frozen=True)
class Heads:
    """Images are (person, session, view, rows, cols); each fold is (familiar, unseen) people."""

    description: str
    images: np.ndarray
    side_lit: np.ndarray
    yaws: np.ndarray
    folds: list[tuple[np.ndarray, np.ndarray]]


def rendered_heads() -> Heads:
    yaws, people = np.arange(-90, 91, 15), np.arange(_N_FAMILIAR + _N_UNSEEN)

    def render(**settings: Any) -> np.ndarray:
        poses: list[dict[str, Any]] = [_STUDIO | settings | {"yaw": yaw} for yaw in yaws.tolist()]
        return np.array([[[render_head(int(i), **pose) for pose in poses]] for i in people])

    description = (
        f"Rendered heads: {_N_FAMILIAR} familiar and {_N_UNSEEN} unseen people, naturally "
        f"asymmetric, with one skin tone and one light, at {len(yaws)} yaws from -90 to 90 degrees."
    )
    folds = [(people[:_N_FAMILIAR], people[_N_FAMILIAR:])]
    return Heads(description, render(), render(light=(60, 20)), yaws, folds)


def photographed_heads(name: str, images: np.ndarray, yaws: np.ndarray) -> Heads:
    """Cross-validated over people. Photographs cannot be relit, so a ramp stands for side light."""
    n_people, n_sessions, n_views, _, columns = images.shape
    people = np.arange(n_people)
    folds = [(people[people % N_FOLDS != k], people[k::N_FOLDS]) for k in range(N_FOLDS)]
    description = (
        f"Heads from {name}: {n_people} people, {n_sessions} sequence(s) each, at {n_views} yaws "
        f"from {yaws[0]:g} to {yaws[-1]:g} degrees, in {N_FOLDS}-fold cross-validation over people."
    )
    side_lit = images * np.linspace(0.3, 1, columns, dtype=np.float32)
    return Heads(description, images, side_lit, yaws, folds)


def join_sessions(array: np.ndarray) -> np.ndarray:
    """(person, session, view, ...) as (person, view, ...), with the sessions end to end."""
    return array.reshape(len(array), -1, *array.shape[3:])


def split_sessions(array: np.ndarray) -> np.ndarray:
    """(person, session, view, ...) as (sequence, view, ...)."""
    return array.reshape(-1, *array.shape[2:])
