"""The steps that turn one strip of pixels into pooled S1, on columns that have names.

A column holds one vector for each row of the strip. A step asks for the columns that it reads, and
whatever step makes them is written first, along with those of later sizes that can share its loads.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from hmax._backends.compiled.factor import Component, Factors, separable_terms
from hmax._backends.compiled.spectral import LEAST_RADIUS, plan_transform, spectrum
from hmax.layers._layers import Filter

PIXELS, SQUARES = "pixels", "squares"
UNUSED = "unused"

# A column and a shift in rows, or PIXELS or SQUARES and a shift in columns.
Term = tuple[Hashable, int]
# For each index into the weights of a column, the terms that it weighs.
Taps = dict[tuple[int, ...], list[Term]]


@dataclass
class Step:
    form: str  # a key of hmax_core.c1.FORMS
    taps: Sequence[Sequence[Term]]
    weights: Sequence[Sequence[float]] | np.ndarray = ()  # (tap, output)
    outputs: Sequence[Hashable] = ()
    accumulate: bool = False
    halo: int = 0  # rows wanted above and below the strip
    inset: int = 0  # pixels not wanted inside the frame
    energy: Hashable = None
    band: int = 0
    area: int = 0  # pixels under the filter


@dataclass
class _Pending:
    """A column that is still to be made, from `weights`."""

    name: Hashable
    radius: int
    weights: np.ndarray


@dataclass
class _Writer:
    layer: Filter
    n_orientations: int
    steps: list[Step] = field(default_factory=list)
    made: set[Hashable] = field(default_factory=set)
    queues: dict[tuple[int, ...], list[_Pending]] = field(default_factory=dict)
    box_radii: dict[str, int] = field(default_factory=dict)

    def write(self, factors: dict[int, Factors], length: int) -> list[Step]:
        methods = {size: choose_method(size, found, length) for size, found in factors.items()}
        self.reach = max(factors) // 2
        self.begin(methods)
        sizes = [(b, size) for b, band in enumerate(self.layer.sizes) for size in band]
        parts = []
        for index, (_, size) in enumerate(sizes):
            found = factors[size].folded if methods[size] == "direct" else factors[size].whole
            parts.append({(index, number): part for number, part in enumerate(found)})
            for name, part in parts[-1].items():
                self.enqueue(name, part, methods[size], length)

        makers = {"separable": self.separable, "direct": self.direct, "spectral": self.spectral}
        for (band, size), own in zip(sizes, parts, strict=True):
            mixture = {makers[methods[size]](name, part): part.mixing for name, part in own.items()}
            if methods[size] == "direct" and factors[size].corner.any():
                mixture[self.box(PIXELS, size // 2)] = factors[size].corner
            self.rectify(band, size, mixture)
            if size == self.layer.sizes[band][-1]:
                taps = [[(("s1", o), 0)] for o in range(self.n_orientations)]
                inset = self.inset(self.layer.sizes[band][0] // 2)
                self.add(Step("pool", taps, inset=inset, band=band))
        return self.steps

    def begin(self, methods: dict[int, str]) -> None:
        """The guard, then the folds: early columns have offsets small enough to be packed."""
        if radii := [size // 2 for size, method in methods.items() if method == "spectral"]:
            energy = self.box(SQUARES, min(radii))
            self.add(Step("guard", [[(energy, 0)]], energy=energy, inset=self.inset(min(radii))))
        radii = [size // 2 for size, method in methods.items() if method == "direct"]
        for u in range(max(radii, default=-1) + 1):
            taps, names = [[(PIXELS, u), (PIXELS, -u)]], [("fold", u, 0), ("fold", u, 1)]
            self.add(Step("across_1_1", taps, [[1, 1]], names, halo=max(radii)))

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.made.update(step.outputs)

    def inset(self, radius: int) -> int:
        return radius if self.layer.border == "blank" else 0

    def enqueue(
        self, name: tuple[int, int], component: Component, method: str, length: int
    ) -> None:
        radius = len(component.quadrant) - 1
        if method == "spectral":
            queue = self.queues.setdefault((component.row_parity,) * 2, [])
            order = plan_transform(length, self.reach).order
            queue.append(_Pending(name, radius, spectrum(component, order)))
        elif method == "separable":
            queue = self.queues.setdefault((component.col_parity,), [])
            for term, (_, horizontal) in enumerate(separable_terms(component)):
                queue.append(_Pending((*name, term), radius, horizontal))
        else:
            key = component.row_parity, component.col_parity, component.diagonal_parity or 0
            self.queues.setdefault(key, []).append(_Pending(name, radius, component.quadrant))

    def take(self, *requests: tuple[tuple[int, ...], int]) -> list[_Pending | None]:
        """Up to so many columns from the front of each queue, filled up with None.

        A step costs as much as its largest column, so the short handful comes first.
        """
        taken: list[_Pending | None] = []
        for key, count in requests:
            queue = self.queues.get(key, [])
            handful = queue[: len(queue) % count or count]
            taken += handful + [None] * (count - len(handful))
            del queue[: len(handful)]
        return taken

    def add_shared(self, form: str, columns: list[_Pending | None], taps: Taps) -> None:
        """One step for several columns."""
        weights = np.array(
            [[c.weights[at] if c and max(at) <= c.radius else 0 for c in columns] for at in taps]
        )
        wanted = np.count_nonzero(weights, axis=1) > 0
        radii = [column.radius for column in columns if column]
        self.add(
            Step(
                form,
                list(compress(taps.values(), wanted)),
                weights[wanted],
                [column.name if column else UNUSED for column in columns],
                halo=max(radii) if form.startswith("across") else 0,
                inset=self.inset(min(radii)),
            )
        )

    def separable(self, name: tuple[int, int], component: Component) -> Hashable:
        taps, weights = [], []
        for term, (vertical, _) in enumerate(separable_terms(component)):
            rows = (*name, term)
            if rows not in self.made:
                across: Taps = {(u,): [(PIXELS, u), (PIXELS, -u)] for u in range(self.reach + 1)}
                self.add_shared("across_3_3", self.take(((0,), 3), ((1,), 3)), across)
            for v in range(component.row_parity, len(vertical)):
                taps.append([(rows, v), (rows, -v)])
                weights.append([vertical[v]])
        form = "odd" if component.row_parity else "even"
        self.add(Step(form, taps, weights, [name], inset=self.inset(len(component.quadrant) - 1)))
        return name

    def direct(self, name: tuple[int, int], component: Component) -> Hashable:
        if name in self.made:
            return name
        key = component.row_parity, component.col_parity, component.diagonal_parity or 0
        form = ("even", "odd")[key[0]] + ("_sum", "_difference")[key[2]]
        columns = self.take((key, 6))
        for column in filter(None, columns):
            # A tap on the diagonal meets itself, and so counts twice.
            column.weights = column.weights / (1 + np.eye(column.radius + 1))
        radius = max(column.radius for column in columns if column)
        folds = [("fold", u, component.col_parity) for u in range(radius + 1)]
        taps: Taps = {
            (v, u): [(folds[u], v), (folds[u], -v), (folds[v], u), (folds[v], -u)]
            for v in range(radius + 1)
            for u in range(v + 1)
        }
        self.add_shared(form, columns, taps)
        return name

    def spectral(self, name: tuple[int, int], component: Component) -> Hashable:
        while name not in self.made:
            columns = self.take(((0, 0), 6), ((1, 1), 2))
            radii = [column.radius for column in columns if column]
            length = len(next(filter(None, columns)).weights)
            weights = np.zeros((length, max(radii) + 1, len(columns)))
            for index, column in enumerate(columns):
                if column:
                    weights[:, : column.radius + 1, index] = column.weights
            taps = [[(PIXELS, u)] for u in range(max(radii) + 1)]
            names = [column.name if column else UNUSED for column in columns]
            self.add(Step("spectral", taps, weights, names, inset=self.inset(min(radii))))
        self.add(Step("fourier", [[(name, 0)]], inset=self.inset(len(component.quadrant) - 1)))
        return name

    def box(self, source: str, radius: int) -> Hashable:
        """The sum over a square. Only additions, so black regions give exactly zero."""
        rows, total = ("rows", source), ("box", source)
        taps: list[list[Term]]
        done = self.box_radii.get(source, radius + 1)
        self.box_radii[source] = radius
        if done != radius:
            new = range(done + 1 if done < radius else 0, radius + 1)
            taps = [[(source, u), (source, -u)] for u in new]
            weights = [[1 if u else 0.5] for u in new]
            self.add(Step("across", taps, weights, [rows], done < radius, halo=self.reach))
        taps = [[(rows, v)] for v in range(-radius, radius + 1)]
        form = "run" if len(taps) >= 7 else "plain"
        self.add(Step(form, taps, [[1]] * len(taps), [total], inset=self.inset(radius)))
        return total

    def rectify(self, band: int, size: int, mixture: dict[Hashable, np.ndarray]) -> None:
        energy, count = self.box(SQUARES, size // 2), self.n_orientations
        weights = np.pad(list(mixture.values()), ((0, 0), (0, -count % 4)))
        for first in range(0, count, 4):
            self.add(
                Step(
                    "rectify",
                    [[(name, 0)] for name in mixture],
                    weights[:, first : first + 4],
                    [("s1", o) if o < count else UNUSED for o in range(first, first + 4)],
                    accumulate=size != self.layer.sizes[band][0],
                    inset=self.inset(size // 2),
                    energy=energy,
                    area=size**2,
                )
            )


def choose_method(size: int, factors: Factors, length: int) -> str:
    if factors.separable:
        return "separable"
    point_symmetric = all(part.row_parity == part.col_parity for part in factors.whole)
    return "spectral" if length and point_symmetric and size // 2 >= LEAST_RADIUS else "direct"


def write_steps(layer: Filter, factors: dict[int, Factors], length: int) -> list[Step]:
    """`length` is that of the Fourier transform, or 0 to do without."""
    return _Writer(layer, len(layer.filters(min(factors)))).write(factors, length)
