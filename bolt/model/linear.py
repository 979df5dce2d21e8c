"""One weight vector: two classes, or a regression."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Row, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.scoring import score_row, score_rows

from ..data.checks import refuse_row
from ..data.matrix import MAX_WIDTH
from ..data.row import alone, as_row
from .base import Model


class LinearModel(Model):
    """Predicts by the score w·x + b: the second class where it is positive, or the score itself.

    The methods that end in `_one` take a single row, as a `(columns, values)` pair, a
    `{column: value}` dict, a flat array or a matrix of one row. A pair of arrays in int32 and the
    model's precision is the fastest.
    """

    kind = "linear"

    @property
    def b(self) -> float:
        """The bias."""
        return float(self.weights.biases()[0])

    def predict(self, X: Any) -> Array:
        """Return the label or the value of each row of a matrix or dataset."""
        return self.predict_from(self.decision_function(X))

    def predict_from(self, scores: Array) -> Array:
        return scores if self.classes is None else self.classes.take(self.best_classes(scores))

    def best_classes(self, scores: Array) -> Array:
        return scores > 0

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class. Needs the log or modified Huber loss."""
        return self.probabilities_from(self.decision_function(X))

    @property
    def has_probabilities(self) -> bool:
        return self.objective.loss in (Loss.LOG, Loss.MODIFIED_HUBER)

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise ValueError(
                f"the {self.loss} loss gives no probabilities; train with log or modified_huber"
            )

    def probabilities_from(self, scores: Array) -> Array:
        self.require_probabilities()
        both = np.stack([-scores, scores], axis=-1)
        if self.objective.loss == Loss.MODIFIED_HUBER:
            return (both.clip(-1.0, 1.0) + 1.0) / 2.0
        with np.errstate(over="ignore"):
            return 1.0 / (1.0 + np.exp(-both))

    def decision_one(self, x: Any) -> float:
        """Return the score of one row."""
        store = self.weights
        row = slotted = as_row(x, store.precision)
        if row.dense:
            self.check_width(row.stop)
        if store.column_map is not None:
            rows = store.in_slots(alone(row))
            slotted = Row(rows.values, rows.columns, 0, len(rows.values), False)
        score = self._score_row(store.view, slotted, MAX_WIDTH)
        if not math.isfinite(score):
            refuse_row(alone(row), 0)
        return score

    def predict_one(self, x: Any) -> Any:
        """Return the label or the value of one row."""
        score = self.decision_one(x)
        return score if self.classes is None else self.classes.item(1 if score > 0 else 0)

    def predict_proba_one(self, x: Any) -> Array:
        """Return one row's probability of each class."""
        return self.probabilities_from(np.array(self.decision_one(x)))

    def score_slots(self, rows: Rows, scores: Array) -> None:
        self._backend.bind(score_rows, self.weights.precision)(self.weights.view, rows, scores)

    def use_backend(self, backend: Backend) -> None:
        super().use_backend(backend)
        vars(self).pop("_score_row", None)

    @cached_property
    def _score_row(self) -> Any:
        return self._backend.bind(score_row, self.weights.precision)
