"""Linear models: one weight vector, or one for each class."""

from math import isfinite
from typing import Any, cast

import numpy as np

from bolt_backends.datatypes import Array, Precision
from bolt_backends.loops.losses import JOINT_LOSSES
from bolt_backends.loops.schedule import Objective
from bolt_backends.loops.scoring import score_row, score_row_by_class

from ..data import LabelLists
from ..data.checks import refuse_row
from ..data.labels import encode
from ..data.matrix import MAX_WIDTH
from ..data.row import alone, as_row
from ..data.task import Task
from .base import Label, Model
from .decision import classes_above
from .scoring import all_scored, one_row, row_in_slots
from .state import Decision
from .training import TrainingState
from .weights import WeightStore

_WIDTHLESS = (tuple, dict)


class LinearModel(Model):
    """Predicts by the score w·x + b: the second class where it is positive, or the score itself.

    Examples:
        >>> import bolt
        >>> model = bolt.Ridge(C=1e6).train([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
        >>> model.w.round(2).tolist(), round(model.b, 2)
        ([2.0], 1.0)
    """

    _kind = "linear"

    @property
    def b(self) -> float:
        """The bias."""
        return float(self.weights.biases()[0])

    def decision_one(self, x: Any) -> float:
        """Return the score of one row."""
        store = self.weights
        if self.features or self.column_names:
            x = one_row(self, x)
        row = as_row(x, store.precision)
        ready = type(x) in _WIDTHLESS and not row.dense and store.column_map is None
        slotted = row if ready else row_in_slots(self, row, x)
        if self._score_row is None:
            self._score_row = self._backend.bind(score_row, store.precision)
        score: float = self._score_row(store.view, slotted, MAX_WIDTH)
        if not isfinite(score):
            refuse_row(alone(row), 0)
        return score

    def predict_one(self, x: Any) -> Label:
        """Return the label, or the value, of one row."""
        score = self.decision_one(x)
        if self.classes is None:
            return score
        label: Label = self.classes.item(1 if score > self.decision.threshold else 0)
        return label

    def _with_more_classes(self) -> type[Model]:
        return GeneralizedLinearModel


class GeneralizedLinearModel(Model):
    """A multiclass or multi-label model: it predicts the class y of highest score w·Φ(x, y) + b_y.

    Φ places x in the block of class y, so `w` has the shape (features, classes).

    Examples:
        >>> import bolt
        >>> model = bolt.SGD().train([[1, 0, 0], [0, 1, 0], [0, 0, 1]], ["a", "b", "c"])
        >>> model.w.shape, model.predict([[0, 0, 1]]).tolist()
        ((3, 3), ['c'])
    """

    _kind = "generalized"
    classes: Array

    @property
    def b(self) -> Array:
        """Each class's bias."""
        return self.weights.biases()

    def predict(self, X: Any) -> Array | LabelLists:
        """Return each row's best label; if multi-label, its list from `predict_labels`."""
        return self.predict_labels(X) if self.multilabel else super().predict(X)

    def predict_labels(self, X: Any, threshold: float | None = None) -> LabelLists:
        """Return, for each row, every label above a threshold, in class order.

        The threshold is on the probability where the loss gives one, and otherwise on the score.
        By default, one versus all takes the positive scores. The softmax's scores and the
        perceptron's have no such zero, so by default they give their best label alone.
        """
        parts = all_scored(self, X, lambda scores, _: classes_above(self, scores, threshold))
        codes, sizes = map(np.concatenate, zip(*parts, strict=True))
        return LabelLists.of_sizes(self.classes.take(codes), sizes)

    def decision_one(self, x: Any) -> Array:
        """Return one row's score for each class."""
        view, precision = self.weights.view, self.weights.precision
        if self.features or self.column_names:
            x = one_row(self, x)
        row, scores = as_row(x, precision), np.empty(view.outputs)
        if self._score_row is None:
            self._score_row = self._backend.bind(score_row_by_class, precision)
        products = np.empty(view.stride, precision)
        if not self._score_row(view, row_in_slots(self, row, x), MAX_WIDTH, products, scores, 0):
            refuse_row(alone(row), 0)
        return scores

    def predict_one(self, x: Any) -> Label | list[Label]:
        """Return one row's best label or, in a multi-label model, its list of labels."""
        scores = self.decision_one(x)
        if self.multilabel:
            return list(self.classes.take(classes_above(self, scores[None], None)[0]).tolist())
        label: Label = self.classes.item(scores.argmax())
        return label


def new_model(task: Task, objective: Objective, precision: Precision, fixed: bool) -> Model:
    """Return a linear model that has learned nothing. Its classes may be `fixed`."""
    state = TrainingState(classes_fixed=fixed)
    kind = GeneralizedLinearModel if task.outputs > 1 else LinearModel
    return kind(
        WeightStore(precision, task.outputs), task.classes, objective, state, task.multilabel
    )


def add_classes(model: Model, classes: Array) -> None:
    """Give a model a score for each of these classes, which include its own, in place.

    A model of two classes is one versus all already: its first class scores the negative of its
    second. In one versus all a new class has been a negative so far, so it starts at a score of -1.
    """
    assert model.classes is not None
    store, state, places = model.weights, model.training, encode(model.classes, classes)
    signs = np.array([-1.0, 1.0] if store.view.outputs == 1 else [1.0])
    starts_low = model.objective.bias and model.objective.loss not in JOINT_LOSSES
    store.spread(len(classes), places, signs, -1.0 if starts_low and state.clock.steps else 0.0)
    state.make_way(len(classes), places.tolist())
    if isinstance(model, LinearModel):
        cast(Any, model).__class__ = model._with_more_classes()
    model.classes = classes
    model._row_learner = model._score_row = None
    model.decision = Decision(model.decision.scale)
