"""One weight vector: two classes, or a regression."""

from math import isfinite
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.scoring import score_row, score_rows

from ..data.checks import refuse_row
from ..data.matrix import MAX_WIDTH
from ..data.row import alone, as_row
from ..data.task import Truth
from .base import Model
from .decision import sigmoid
from .losses import PROBABILISTIC, chances_of_positive, row_losses

_WIDTHLESS = (tuple, dict)
_FEW_ROWS = 256


class LinearModel(Model):
    """Predicts by the score w·x + b: the second class where it is positive, or the score itself."""

    kind = "linear"

    @property
    def b(self) -> float:
        """The bias."""
        return float(self.weights.biases()[0])

    def predict(self, X: Any) -> Array:
        """Return each row's label, or its value."""
        classes = self.classes
        return self.for_each_row(X, lambda z: z if classes is None else classes.take(self.best(z)))

    def decision_one(self, x: Any) -> float:
        """Return the score of one row."""
        store = self.weights
        if self.features:
            x = self.one_row(x)
        row = as_row(x, store.precision)
        ready = type(x) in _WIDTHLESS and not row.dense and store.column_map is None
        slotted = row if ready else self.in_slots(row, x)
        if self._score_row is None:
            self._score_row = self._backend.bind(score_row, store.precision)
        score: float = self._score_row(store.view, slotted, MAX_WIDTH)
        if not isfinite(score):
            refuse_row(alone(row), 0)
        return score

    def predict_one(self, x: Any) -> Any:
        """Return the label, or the value, of one row."""
        score = self.decision_one(x)
        if self.classes is None:
            return score
        return self.classes.item(1 if score > self.decision.threshold else 0)

    def score_span(self, rows: Rows, span: slice, slotted: bool) -> tuple[Array, bool]:
        """Score a data frame's columns where they lie, which is faster than making rows of them."""
        store, cells = self.weights, rows.values
        by_column = cells.ndim == 2 and cells.flags.f_contiguous and cells.dtype == store.precision
        is_plain = self.is_linear and store.column_map is None and rows.width == store.slots
        if not (by_column and is_plain and rows.height > _FEW_ROWS):
            return super().score_span(rows, span, slotted)
        scores = np.add(np.einsum("ij,j->i", cells[span], self.w), self.b, dtype=float)
        return scores, bool(np.isfinite(scores).all())

    def score_slots(self, rows: Rows) -> tuple[Array, bool]:
        scores = np.empty(rows.height)
        write = self._backend.bind(score_rows, self.weights.precision)
        return scores, write(self.weights.view, rows, scores)

    @property
    def has_probabilities(self) -> bool:
        return self.objective.loss in PROBABILISTIC or self.decision.scale is not None

    def probabilities_from(self, scores: Array) -> Array:
        self.require_probabilities()
        if (scale := self.decision.scale) is not None:
            return sigmoid(self.by_class(scale * scores + self.decision.offset))
        return chances_of_positive(self.objective, self.by_class(scores))

    def by_class(self, scores: Array) -> Array:
        return np.stack([-scores, scores], axis=1)

    def best(self, scores: Array) -> Array:
        return scores > self.decision.threshold

    def losses(self, scores: Array, truth: Truth) -> Array:
        return row_losses(self.objective, scores, truth.targets)
