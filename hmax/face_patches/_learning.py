"""The rules that turn a templatebook into templates."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from hmax._checks import check_choice, check_integer
from hmax.face_patches._arrays import real_array, unit_length

RULES = ("pca", "oja", "sanger", "frames", "foldiak", "ica", "random")
_FIRST_RATE, _LAST_RATE = 0.7, 0.01  # For frames no longer than 1.
_TRACE_DECAY = 0.2


def learn_templates(
    templatebooks: Sequence[ArrayLike] | np.ndarray,
    rule: str = "pca",
    n_components: int = 12,
    *,
    n_steps: int = 20_000,
    random_state: int | np.random.RandomState | None = None,
) -> list[np.ndarray]:
    """Learn templates from each of several sequences.

    Parameters
    ----------
    templatebooks : sequence of (frames, features) arrays
        They are used as given. No mean frame is subtracted, as a synapse would not subtract one.
    rule : {"pca", "oja", "sanger", "frames", "foldiak", "ica", "random"}
        "pca" gives the principal components, strongest first. Oja's rule learns the first of them
        online, and Sanger's all. The rest are controls: the frames themselves, Foldiak's trace
        rule with a winner-take-all response, FastICA's filters, and Gaussian noise.
    n_components : int
        Templates a book, at most one for each frame or feature. "oja" and "frames" ignore it.
    n_steps : int
        Frames shown to an online rule, going back and forth through the sequence.
    random_state : int or RandomState, optional

    Returns
    -------
    list of (templates, features) arrays
        One for each book. Rows have length 1, or 0 where a book has no more components.
    """
    check_choice("rule", rule, RULES)
    n_components = check_integer("n_components", n_components, 1, 10_000)
    n_steps = check_integer("n_steps", n_steps, 1, 10**7)
    books = [real_array("each templatebook", b, "(frames, features)", (2,)) for b in templatebooks]
    if not books:
        raise ValueError("templatebooks is empty: pass at least one sequence")
    rng = check_random_state(random_state)
    books = [book / (np.linalg.norm(book.astype(float), axis=1).max() or 1.0) for book in books]
    counts = [1 if rule == "oja" else min(n_components, *book.shape) for book in books]
    sized = list(zip(books, counts, strict=True))

    if rule == "frames":
        templates = books
    elif rule == "pca":
        templates = [_principal_components(book, n) for book, n in sized]
    elif rule == "ica":
        templates = [_independent_components(book, n, rng) for book, n in sized]
    elif rule == "foldiak":
        # Units start on frames, since from noise the first winner would take every frame.
        starts = [book[rng.permutation(len(book))[:n]] for book, n in sized]
        templates = _learn_online(_foldiak, books, starts, n_steps)
    else:
        templates = [unit_length(rng.normal(size=(n, book.shape[1]))) for book, n in sized]
        if rule != "random":
            templates = _learn_online(_sanger, books, templates, n_steps)
    return [unit_length(rows) for rows in templates]


def _principal_components(book: np.ndarray, n: int) -> np.ndarray:
    few_frames = len(book) < book.shape[1]
    variances, vectors = np.linalg.eigh(book @ book.T if few_frames else book.T @ book)
    strongest = np.s_[: -n - 1 : -1]
    components = (vectors * (variances > 1e-10 * variances[-1])).T[strongest]
    if few_frames:
        components = components @ book
    # The sign is arbitrary. Fixing it makes the response to the first frame positive.
    return np.where((components @ book[0] < 0)[:, None], -components, components)


def _independent_components(book: np.ndarray, n: int, rng: np.random.RandomState) -> np.ndarray:
    axes = unit_length(_principal_components(book - book.mean(axis=0), n))
    rank = int(axes.any(axis=1).sum())
    if rank > 1:
        with warnings.catch_warnings():
            # A dozen frames often have no single best rotation, and any of the good ones serves.
            warnings.simplefilter("ignore", ConvergenceWarning)
            ica = FastICA(max_iter=100, random_state=rng).fit(book @ axes[:rank].T)
        axes[:rank] = ica.components_ @ axes[:rank]
    return axes


def _sanger(w: np.ndarray, x: np.ndarray, rate: float, trace: np.ndarray) -> None:
    """dw_i = a y_i (x - sum over j <= i of y_j w_j). For one unit this is Oja's rule."""
    y = w @ x.swapaxes(1, 2)
    w += rate * y * (x - np.cumsum(y * w, axis=1))


def _foldiak(w: np.ndarray, x: np.ndarray, rate: float, trace: np.ndarray) -> None:
    """t = (1 - d) t + d y, then dw = a t (x - w), where y is 1 for the most driven unit."""
    drive = w @ x.swapaxes(1, 2)
    trace += _TRACE_DECAY * ((drive == drive.max(axis=1, keepdims=True)) - trace)
    w += rate * trace * (x - w)


def _learn_online(
    update: Callable[[np.ndarray, np.ndarray, float, np.ndarray], None],
    books: list[np.ndarray],
    starts: list[np.ndarray],
    n_steps: int,
) -> list[np.ndarray]:
    """Run `update` on every book, a frame at a time, with a rate that falls steadily.

    The weights never leave the span of the frames and the starting weights. In an orthonormal
    basis of that span the rule takes the same course on a few dozen numbers instead of thousands,
    and books of one size can take their steps together.
    """
    learned: dict[int, np.ndarray] = {}
    bases = [np.linalg.qr(np.vstack(pair).T)[0] for pair in zip(books, starts, strict=True)]
    shapes = [(len(books[i]), len(starts[i]), bases[i].shape[1]) for i in range(len(books))]
    for shape in set(shapes):
        members = [i for i, other in enumerate(shapes) if other == shape]
        frames = np.stack([books[i] @ bases[i] for i in members], axis=1, dtype=np.float32)
        frames = np.concatenate([frames, frames[::-1]])[:, :, None]
        weights = np.array([starts[i] @ bases[i] for i in members], np.float32)
        trace = np.zeros_like(weights[..., :1])
        for step, rate in enumerate(np.linspace(_FIRST_RATE, _LAST_RATE, n_steps).tolist()):
            update(weights, frames[step % len(frames)], rate, trace)
        learned |= {i: w @ bases[i].T for i, w in zip(members, weights, strict=True)}
    return [learned[i] for i in range(len(books))]
