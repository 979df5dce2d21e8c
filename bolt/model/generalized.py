"""A weight vector for each class."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Precision, Rows
from bolt_backends.interface import ROW_GROUP, stride_of
from bolt_backends.loops.class_losses import ClassSpace, write_class_losses
from bolt_backends.loops.losses import JOINT_LOSSES, Loss
from bolt_backends.loops.scoring import best_classes, score_row_by_class, score_rows_by_class
from bolt_backends.registry import fastest

from ..data import LabelLists
from ..data.checks import refuse_row
from ..data.labels import encode
from ..data.matrix import MAX_WIDTH, flat
from ..data.row import alone, as_row
from ..data.task import Truth
from .base import Model
from .decision import FEW_CLASSES, Decision, sigmoid, softmax
from .losses import PROBABILISTIC, chances_of_positive


class GeneralizedLinearModel(Model):
    """Predicts the class y with the highest score w·Φ(x, y) + b_y.

    Φ places x in the block of class y, so `w` has the shape (features, classes).
    """

    kind = "generalized"
    classes: Array

    @property
    def b(self) -> Array:
        """Each class's bias."""
        return self.weights.biases()

    def predict(self, X: Any) -> Any:
        """Return each row's best label; if multi-label, its list from `predict_labels`."""
        if self.multilabel:
            return self.predict_labels(X)
        return self.for_each_row(X, lambda scores: self.classes.take(self.best(scores)))

    def predict_labels(self, X: Any, threshold: float | None = None) -> LabelLists:
        """Return, for each row, every label above a threshold, in class order.

        The threshold is on the probability where the loss gives one, and otherwise on the score.
        By default, one versus all takes the positive scores. The softmax's scores and the
        perceptron's have no such zero, so by default they give their best label alone.
        """
        parts = self.all_scored(X, lambda scores, _: self.chosen(scores, threshold))
        codes, sizes = map(np.concatenate, zip(*parts, strict=True))
        return LabelLists.of_sizes(self.classes.take(codes), sizes)

    def chosen(self, scores: Array, threshold: float | None) -> tuple[Array, Array]:
        """Return the positions of the classes above a threshold, and how many each row has."""
        if threshold is None:
            threshold = self.decision.threshold
            if not threshold and self.objective.loss in JOINT_LOSSES:
                return self.best(scores), np.ones(len(scores), np.int64)
        elif self.has_probabilities:
            if not 0 <= threshold <= 1:
                raise ValueError(f"the threshold is a probability, so it cannot be {threshold}")
            scores = self.probabilities_from(scores)
        rows, codes = np.divmod(np.flatnonzero(scores > threshold), scores.shape[1])
        return codes, np.bincount(rows, minlength=len(scores))

    def decision_one(self, x: Any) -> Array:
        """Return one row's score for each class."""
        view, precision = self.weights.view, self.weights.precision
        x = self.one_row(x) if self.features else x
        row, scores = as_row(x, precision), np.empty(view.outputs)
        if self._score_row is None:
            self._score_row = self._backend.bind(score_row_by_class, precision)
        products = np.empty(view.stride, precision)
        if not self._score_row(view, self.in_slots(row, x), MAX_WIDTH, products, scores, 0):
            refuse_row(alone(row), 0)
        return scores

    def predict_one(self, x: Any) -> Any:
        """Return one row's best label or, in a multi-label model, its list of labels."""
        scores = self.decision_one(x)
        if self.multilabel:
            return self.classes.take(self.chosen(scores[None], None)[0]).tolist()
        return self.classes.item(scores.argmax())

    def score_slots(self, rows: Rows) -> tuple[Array, bool]:
        view, precision = self.weights.view, self.weights.precision
        scores = np.empty((rows.height, view.outputs))
        products = np.empty(ROW_GROUP * view.stride, precision)
        score = self._backend.bind(score_rows_by_class, precision)
        return scores, score(view, rows, products, scores.ravel())

    @property
    def has_probabilities(self) -> bool:
        is_calibrated = self.decision.scale is not None
        return is_calibrated or self.objective.loss in (*PROBABILISTIC, Loss.SOFTMAX)

    def probabilities_from(self, scores: Array) -> Array:
        """One versus all's are each class's own for several labels, and otherwise normalised."""
        self.require_probabilities()
        if (scale := self.decision.scale) is not None:
            link = sigmoid if self.multilabel else softmax
            return link(scale * scores + self.decision.offset)
        if self.objective.loss == Loss.SOFTMAX:
            return softmax(scores)
        if self.multilabel:
            return chances_of_positive(self.objective, scores)
        # Lift a row whose chances would all be zero, keeping the order and the log's ratios.
        lowest = -40.0 if self.objective.loss == Loss.LOG else -1.0 + 1e-9
        lift = np.maximum(lowest - scores.max(axis=1, keepdims=True), 0.0)
        chances = chances_of_positive(self.objective, scores + lift)
        chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def by_class(self, scores: Array) -> Array:
        return scores

    def best(self, scores: Array) -> Array:
        height, classes = scores.shape
        if classes > FEW_CLASSES:
            return scores.argmax(axis=1)  # type: ignore[no-any-return]
        best = np.empty(height, np.int64)
        fastest(best_classes)(scores.ravel(), height, classes, best)
        return best

    def losses(self, scores: Array, truth: Truth) -> Array:
        losses = np.empty(len(scores))
        space = class_space(len(self.classes), FLOAT64)
        targets = flat(truth.targets, FLOAT64)
        write = fastest(write_class_losses, FLOAT64)
        write(self.objective, space, truth.sets, scores.ravel(), targets, len(losses), losses)
        return losses


def class_space(classes: int, precision: Precision) -> ClassSpace:
    products, slopes = np.zeros((2, stride_of(classes)), precision)
    return ClassSpace(classes, products, np.zeros(classes), np.zeros(classes), slopes)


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
    if not isinstance(model, GeneralizedLinearModel):
        model.__class__ = model.kind_by_class or GeneralizedLinearModel
    model.classes = classes
    model.feed = model._score_row = None
    model.decision = Decision(model.decision.scale)
