"""The prediction for V1: what a small aperture sees of a moving scene, and Gabor fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.optimize import least_squares
from sklearn.utils import check_random_state

from hmax._checks import check_integer, check_number
from hmax.face_patches._arrays import real_array, unit_length

_SWEEP = 8  # Frames before the gaze jumps elsewhere.
_CENTRE, _SURROUND = 1.2, 2.0  # The retina's two Gaussians, in pixels.


def aperture_frames(
    scenes: Sequence[ArrayLike],
    direction: float,
    *,
    size: int = 19,
    n_frames: int = 2000,
    transient: bool = True,
    random_state: int | np.random.RandomState | None = None,
) -> np.ndarray:
    """What a V1 cell sees of scenes that drift past its Gaussian aperture, a pixel a frame.

    The scenes first pass a centre-surround filter, which stands for the retina.

    Parameters
    ----------
    scenes : sequence of (rows, cols) arrays
    direction : float
        The axis of the drift, in degrees anticlockwise from horizontal.
    size : int
        The side of a frame in pixels. The aperture's standard deviation is a sixth of it.
    n_frames : int
    transient : bool
        Pass on the change from the previous frame, instead of the frame itself.
    random_state : int or RandomState, optional

    Returns
    -------
    (n_frames, size, size) array
        Each frame has length 1, unless it is blank.
    """
    angle = np.radians(check_number("direction", direction, -360, 360))
    size = check_integer("size", size, 5, 128)
    n_frames = check_integer("n_frames", n_frames, 1, 2**28 // size**2)
    images = [real_array("each scene", scene, "(rows, cols)", (2,)) for scene in scenes]
    side = size + 2 * (_SWEEP + round(4 * _SURROUND))
    if not images or min(min(image.shape) for image in images) < side:
        raise ValueError(f"scenes must hold at least one image, each {side} pixels a side or more")

    rng = check_random_state(random_state)
    y, x = np.indices((size, size)) - (size - 1) / 2
    aperture = np.exp(-(x**2 + y**2) / (2 * (size / 6) ** 2))
    time = np.arange(_SWEEP + 1)[:, None, None] - _SWEEP / 2
    path = np.array([y - time * np.sin(angle), x + time * np.cos(angle)]) + (side - 1) / 2
    sweeps = []
    for _ in range(0, n_frames, _SWEEP):
        image = images[rng.randint(len(images))]
        top, left = rng.randint(np.array(image.shape) - side + 1)
        patch = image[top : top + side, left : left + side].astype(float)
        patch -= patch[0, 0]
        retina = ndimage.gaussian_filter(patch, _CENTRE) - ndimage.gaussian_filter(patch, _SURROUND)
        seen = ndimage.map_coordinates(retina, path, order=1) * aperture
        sweeps.append(np.diff(seen, axis=0) if transient else seen[1:])
    frames = np.concatenate(sweeps)[:n_frames]
    return unit_length(frames.reshape(n_frames, -1)).reshape(frames.shape)


@dataclass(frozen=True)
class GaborFit:
    """The Gabor function nearest to a filter.

    Attributes
    ----------
    image : (rows, cols) array
        The fitted function.
    r_squared : float
        The share of the filter's variance that it explains.
    direction : float
        The axis across the stripes, in degrees anticlockwise from horizontal, from 0 to 180.
    wavelength, sigma_across, sigma_along : float
        In pixels: the stripes' period, and the envelope's spread across and along them.
    """

    image: np.ndarray
    r_squared: float
    direction: float
    wavelength: float
    sigma_across: float
    sigma_along: float


def fit_gabor(weights: ArrayLike) -> GaborFit:
    """Fit a Gabor function to a (rows, cols) filter by least squares.

    Returns
    -------
    GaborFit
    """
    target = real_array("weights", weights, "(rows, cols)", (2,)).astype(float)
    if not 3 <= min(target.shape) <= max(target.shape) <= 256 or not np.ptp(target):
        raise ValueError("weights must be 3 to 256 pixels a side, and not flat")
    scale, side = np.abs(target).max(), max(target.shape)
    target /= scale
    rows, columns = np.indices(target.shape).reshape(2, -1)

    def gabor(shape: np.ndarray) -> np.ndarray:
        row, column, angle, frequency, sigma_across, sigma_along = shape
        x, y = columns - column, row - rows
        across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        envelope = np.exp(-((across / sigma_across) ** 2 + (along / sigma_along) ** 2) / 2)
        phase = 2 * np.pi * frequency * across
        # Amplitude and phase enter linearly, so they are solved for rather than searched.
        pair = (envelope * [np.cos(phase), np.sin(phase)]).T
        return pair @ np.linalg.lstsq(pair, target.ravel(), rcond=None)[0]

    # The search starts from the filter's centre of energy and its strongest frequency.
    spectrum = np.abs(np.fft.fft2(target, (4 * side, 4 * side)))
    down, right = np.fft.fftfreq(4 * side)[list(divmod(spectrum.argmax(), 4 * side))]
    frequency = np.clip(np.hypot(down, right), 0.5 / side, 0.5)
    start = [*ndimage.center_of_mass(target**2), np.arctan2(-down, right), frequency]
    bounds = [-1, -1, -np.inf, 0.25 / side, 0.3, 0.3], [side, side, np.inf, 0.75, side, side]
    best = least_squares(
        lambda shape: gabor(shape) - target.ravel(), [*start, side / 6, side / 6], bounds=bounds
    )
    angle, frequency, sigma_across, sigma_along = best.x[2:].tolist()
    return GaborFit(
        image=scale * gabor(best.x).reshape(target.shape),
        r_squared=float(1 - np.mean(best.fun**2) / target.var()),
        direction=float(np.degrees(angle) % 180),
        wavelength=1 / frequency,
        sigma_across=sigma_across,
        sigma_along=sigma_along,
    )
