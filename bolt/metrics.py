"""How well a model does. Each metric takes the truth first, and optional sample weights."""

import math
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array

from .data import as_dataset
from .data.checks import checked_importance, per_row
from .data.labels import as_labels, describe, encode, encode_known, find_classes, is_text
from .data.matrix import as_numbers, flat
from .errors import DataError
from .model import LinearModel, Model
from .model.losses import mean_loss

__all__ = [
    "accuracy",
    "auc",
    "confusion_matrix",
    "evaluate",
    "f1",
    "log_loss",
    "objective",
    "precision",
    "r2",
    "recall",
    "rmse",
]


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of rows whose label is right."""
    truth, predicted = _label_pair(y_true, y_pred)
    return _mean(truth == predicted, sample_weight)


def confusion_matrix(
    y_true: Any, y_pred: Any, sample_weight: Any = None, *, classes: Any = None
) -> Array:
    """Return the counts by true class (rows) and predicted class (columns).

    The classes are those given, in that order, or else all that occur, sorted.
    """
    return _confusion(y_true, y_pred, sample_weight, classes)[1]


def precision(
    y_true: Any, y_pred: Any, sample_weight: Any = None, *, positive: Any = None
) -> float:
    """Return the share of predicted positives that are right; 0 if there are none.

    The positive class is by default the second of the two.
    """
    return _rates(*_positive_counts(y_true, y_pred, sample_weight, positive))[0]


def recall(y_true: Any, y_pred: Any, sample_weight: Any = None, *, positive: Any = None) -> float:
    """Return the share of true positives that are found; 0 if there are none."""
    return _rates(*_positive_counts(y_true, y_pred, sample_weight, positive))[1]


def f1(y_true: Any, y_pred: Any, sample_weight: Any = None, *, positive: Any = None) -> float:
    """Return the harmonic mean of precision and recall."""
    return _rates(*_positive_counts(y_true, y_pred, sample_weight, positive))[2]


def auc(y_true: Any, scores: Any, sample_weight: Any = None) -> float:
    """Return the area under the ROC curve, for scores that favour the second class.

    It is the chance that a row of that class outscores a row of the other. Ties count half.
    """
    classes, codes = find_classes(_labels(y_true))
    scores = _finite(scores, len(codes), "scores")
    weights = checked_importance(sample_weight, len(codes))
    if len(classes) != 2:
        raise DataError(f"AUC needs two classes, not {len(classes)}: {describe(classes)}")
    (low, low_weights), (high, high_weights) = (
        _ranked(scores, weights, codes == k) for k in (0, 1)
    )
    below = np.concatenate([[0.0], np.cumsum(low_weights)])
    if not (below[-1] and high_weights.any()):
        raise DataError("AUC needs two classes, but every row of one has weight 0")
    beaten = below[np.searchsorted(low, high, "left")] + below[np.searchsorted(low, high, "right")]
    return float((beaten * high_weights).sum() / (2 * below[-1] * high_weights.sum()))


def log_loss(
    y_true: Any, probabilities: Any, sample_weight: Any = None, *, classes: Any = None
) -> float:
    """Return the mean of -ln(the true class's probability), with probabilities kept above 2^-52.

    `probabilities` has a column for each class, or is the second class's alone. Give the `classes`
    if the labels may not show them all.
    """
    classes, codes = _codes(_labels(y_true), classes)
    chances = as_numbers(probabilities, "probabilities")
    if chances.ndim == 1:
        chances = np.stack([1.0 - chances, chances], axis=1)
    if chances.shape != (len(codes), len(classes)):
        raise DataError(
            f"probabilities have shape {chances.shape}, but there are {len(codes):,} labels of "
            f"{len(classes)} classes; name the classes if some do not occur"
        )
    if not (chances.min() >= 0 and chances.max() <= 1):
        raise DataError("probabilities must be from 0 to 1")
    right = flat(chances[np.arange(len(codes)), codes], FLOAT64)
    return _mean(-np.log(np.maximum(right, np.finfo(float).eps)), sample_weight)


def rmse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the root of the mean squared error."""
    truth = _finite(y_true, len(_labels(y_true)), "y_true")
    return math.sqrt(_mean((truth - _finite(y_pred, len(truth), "y_pred")) ** 2, sample_weight))


def r2(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of the variance that is explained. For a constant truth it is 1 or 0."""
    error = rmse(y_true, y_pred, sample_weight) ** 2
    truth = _finite(y_true, len(y_true), "y_true")
    variance = _mean((truth - _mean(truth, sample_weight)) ** 2, sample_weight)
    return 1.0 - error / variance if variance else float(error == 0)


def objective(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Return what the model's trainer minimises: mean weighted loss + `reg`·R(w).

    The model's class weights apply, and rows of weight 0 do not count.
    """
    data = as_dataset(X, y, sample_weight)
    scores = model.decision_function(data)
    targets, importance = model.targets_of(data, len(scores), model.training.class_weights)
    return _objective(model, scores, targets, importance)


def evaluate(
    model: LinearModel, X: Any, y: Any = None, sample_weight: Any = None
) -> dict[str, Any]:
    """Return every metric that suits the model. One that these rows do not define is None."""
    data = as_dataset(X, y, sample_weight)
    scores, weights = model.decision_function(data), data.sample_weight
    targets, importance = model.targets_of(data, len(scores), model.training.class_weights)
    results: dict[str, Any] = {"rows": len(scores)}
    if model.classes is None:
        results |= {"r2": r2(targets, scores, weights), "rmse": rmse(targets, scores, weights)}
    else:
        truth, predicted = targets > 0, model.best_classes(scores)
        counts = confusion_matrix(truth, predicted, weights, classes=[False, True])
        results["accuracy"] = float(counts.trace() / counts.sum())
        results |= zip(
            ("precision", "recall", "f1"), _rates(*_class_counts(counts, 1)), strict=True
        )
        results["auc"] = auc(truth, scores, weights) if counts.sum(axis=1).all() else None
        if model.has_probabilities:
            chances = model.probabilities_from(scores)
            results["log_loss"] = log_loss(truth, chances, weights, classes=[False, True])
        results |= {"classes": model.classes.tolist(), "confusion_matrix": counts.tolist()}
    return results | {"objective": _objective(model, scores, targets, importance)}


def _objective(model: Model, scores: Array, targets: Array, importance: Array | None) -> float:
    l1, l2 = model.weights.norms()
    penalty = model.objective.l1 * l1 + model.objective.l2 * l2 / 2
    return mean_loss(model.objective, scores, targets, importance) + penalty


def _labels(y: Any, height: int | None = None, name: str = "y_true") -> Array:
    labels = as_labels(y, height, name)
    if not len(labels):
        raise DataError("there are no rows to score")
    return labels


def _label_pair(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    truth = _labels(y_true)
    predicted = _labels(y_pred, len(truth), "y_pred")
    if is_text(truth) != is_text(predicted):
        raise DataError(f"labels such as {truth.item(0)!r} never equal {predicted.item(0)!r}")
    return truth, predicted


def _finite(values: Any, height: int, name: str) -> Array:
    numbers = flat(per_row(as_numbers(values, name), height, name), FLOAT64)
    if not np.isfinite(numbers).all():
        raise DataError(f"{name} is not finite in row {np.isfinite(numbers).argmin()}")
    return numbers


def _mean(values: Array, sample_weight: Any) -> float:
    weights = checked_importance(sample_weight, len(values))
    if weights is None:
        total = np.count_nonzero(values) if values.dtype == bool else values.sum()
        return float(total) / len(values)
    if not weights.any():
        raise DataError("every row has weight 0")
    return float((values * weights).sum() / weights.sum())


def _codes(labels: Array, classes: Any) -> tuple[Array, Array]:
    """Return the classes, and each label's position among them as they were given."""
    if classes is None:
        return find_classes(labels)
    classes = as_labels(classes, name="classes")
    order = np.argsort(classes)
    return classes, order[encode_known(labels, classes[order])]


def _confusion(y_true: Any, y_pred: Any, sample_weight: Any, classes: Any) -> tuple[Array, Array]:
    truth, predicted = _label_pair(y_true, y_pred)
    classes, codes = _codes(np.concatenate([truth, predicted]), classes)
    cells = codes[: len(truth)].astype(np.int64) * len(classes) + codes[len(truth) :]
    counts = np.bincount(cells, checked_importance(sample_weight, len(truth)), len(classes) ** 2)
    return classes, counts.reshape(len(classes), -1)


def _positive_counts(
    y_true: Any, y_pred: Any, sample_weight: Any, positive: Any
) -> tuple[float, float, float]:
    """Return the positives that were found, that there are, and that were predicted."""
    classes, counts = _confusion(y_true, y_pred, sample_weight, None)
    if positive is None and len(classes) != 2:
        raise DataError(f"the classes are {describe(classes)}; name one with positive=")
    k = 1 if positive is None else int(encode(as_labels([positive]), classes)[0])
    if k >= 0:
        return _class_counts(counts, k)
    if len(classes) > 1:
        raise DataError(f"positive={positive!r} is not among the classes {describe(classes)}")
    return 0.0, 0.0, 0.0


def _class_counts(counts: Array, k: int) -> tuple[float, float, float]:
    return float(counts[k, k]), float(counts[k].sum()), float(counts[:, k].sum())


def _rates(hits: float, actual: float, predicted: float) -> tuple[float, float, float]:
    """Return precision, recall and F1."""
    if not hits:
        return 0.0, 0.0, 0.0
    return hits / predicted, hits / actual, 2 * hits / (actual + predicted)


def _ranked(scores: Array, weights: Array | None, chosen: Array) -> tuple[Array, Array]:
    scores = scores[chosen]
    if weights is None:
        return np.sort(scores), np.ones(len(scores))
    order = np.argsort(scores)
    return scores[order], weights[chosen][order]
