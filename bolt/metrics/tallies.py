"""Sums over batches, from which metrics follow. None grows with the number of rows.

Each can `absorb` another of its kind, so that batches may be scored on different machines.
"""

import math
from collections import Counter
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from .inputs import weighted_mean
from .scores import auc, pr_auc

EXACT_ROWS = 1 << 21
_GROUPS = 1 << 17


class Means:
    """Means of means, by name."""

    def __init__(self) -> None:
        self._means: dict[str, float] = {}
        self._weights: Counter[str] = Counter()

    def add(self, weight: float, **means: float) -> None:
        for name, mean in means.items():
            self._weights[name] += weight  # type: ignore[assignment]
            last = self._means.get(name, mean)
            self._means[name] = last + (mean - last) * weight / self._weights[name]

    def absorb(self, other: Self) -> None:
        for name, mean in other._means.items():
            self.add(other._weights[name], **{name: mean})

    def as_dict(self) -> dict[str, Any]:
        return dict(self._means)


class Errors:
    """A regression's squared errors, and its targets' spread."""

    def __init__(self) -> None:
        self._means, self._origin, self._varies = Means(), math.nan, False
        self._weight = self._first = 0.0

    def add(self, targets: Array, scores: Array, weights: Any, weight: float) -> None:
        if math.isnan(self._origin):  # near the mean, so that the variance loses no digits
            self._origin, self._first = weighted_mean(targets, weights), targets[0]
        self._weight += weight
        self._varies |= bool((targets != self._first).any())
        shifts = targets - self._origin
        self._means.add(
            weight,
            error=weighted_mean((targets - scores) ** 2, weights),
            shift=weighted_mean(shifts, weights),
            square=weighted_mean(shifts**2, weights),
        )

    def absorb(self, other: Self) -> None:
        if math.isnan(other._origin):
            return
        if math.isnan(self._origin):
            self._origin, self._first = other._origin, other._first
        self._varies |= other._varies or bool(other._first != self._first)
        error, shift, square = other._means.as_dict().values()
        apart = other._origin - self._origin
        square += apart * (2 * shift + apart)
        self._weight += other._weight
        self._means.add(other._weight, error=error, shift=shift + apart, square=square)

    def as_dict(self) -> dict[str, Any]:
        error, shift, square = self._means.as_dict().values()
        variance = (square - shift**2) * self._varies
        return {
            "r2": 1 - error / variance if variance > 0 else float(error == 0),
            "rmse": math.sqrt(error),
        }


class Ranking:
    """Scores with their truth. Past `EXACT_ROWS`, earlier ones are merged by rank into groups."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, Array, Any]] = []
        self._size = 0

    def add(self, truth: Array, scores: Array, weights: Any) -> None:
        self.compact()
        self._parts.append((truth, scores, weights))
        self._size += len(truth)

    def absorb(self, other: Self) -> None:
        for part in other._parts:
            self.add(*part)

    def compact(self) -> None:
        if self._size > EXACT_ROWS:
            self._merge()

    def whole(self) -> tuple[Array, Array, Any]:
        if len(self._parts) == 1:
            return self._parts[0]
        truth, scores = (np.concatenate([part[k] for part in self._parts]) for k in (0, 1))
        weights = [np.ones(len(t)) if w is None else np.ravel(w) for t, _, w in self._parts]
        return truth, scores, np.concatenate(weights)

    def _merge(self) -> None:
        truth, scores, weights = self.whole()
        self._parts.clear()
        edges = np.unique(np.sort(scores)[:: max(len(scores) // _GROUPS, 1)])
        cells = 2 * (edges.searchsorted(scores, "right") - 1) + truth
        totals = np.bincount(cells, weights, 2 * len(edges))
        self._parts = [(np.tile([False, True], len(edges)), edges.repeat(2), totals)]
        self._size = len(totals)

    def auc(self) -> float:
        return auc(*self.whole())

    def pr_auc(self, of_first: bool) -> float:
        truth, scores, weights = self.whole()
        return pr_auc(~truth, -scores, weights) if of_first else pr_auc(truth, scores, weights)


class Confusion:
    """The weight of each pair of a true and a predicted label."""

    def __init__(self) -> None:
        self._cells: dict[tuple[Any, Any], Any] = {}

    def add(self, classes: list[Any], counts: Array) -> None:
        for (i, j), count in np.ndenumerate(counts):
            pair = classes[i], classes[j]
            self._cells[pair] = self._cells.get(pair, 0) + count.item()

    def absorb(self, other: Self) -> None:
        for pair, count in other._cells.items():
            self._cells[pair] = self._cells.get(pair, 0) + count

    def among(self, classes: list[Any]) -> list[list[Any]]:
        return [
            [self._cells.get((true, predicted), 0) for predicted in classes] for true in classes
        ]
