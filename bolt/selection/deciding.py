"""Calibration and thresholds, from rows that a model has not seen. Each changes it in place."""

from dataclasses import replace
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data.source import as_source
from ..errors import DataError
from ..metrics.scores import sweep
from ..model import Model
from ..model.decision import best_class, confidences, require_probabilities
from ..model.losses import sigmoid, softmax
from ..names import THRESHOLD_METRICS
from ..options import require_choice, require_number

_STEPS = 100


def calibrate(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> Model:
    """Give a model of any loss probabilities that match how often it is right.

    Two classes, and several labels, take Platt's sigmoid of the score. Two classes are then
    predicted by which is likelier. Many classes take a softmax at one temperature.
    """
    scores, truth, weights = _scored(model, X, y, sample_weight)
    if scores.ndim == 2 and not model.multilabel:
        model.decision = replace(
            model.decision, scale=_temperature(scores, truth, weights), offset=0.0
        )
        return model
    scale, offset = _platt(*_flat(scores, truth, weights))
    threshold = model.decision.threshold if model.multilabel else -offset / scale
    model.decision = replace(model.decision, scale=scale, offset=offset, threshold=threshold)
    return model


def choose_threshold(
    model: Model, X: Any, y: Any = None, sample_weight: Any = None, *, metric: str = "f1"
) -> Model:
    """Set the score from which the second of two classes, or any of several labels, is predicted.

    The metric is "f1", "accuracy" or "balanced_accuracy". F1 is the rarer class's, or
    pooled over labels.
    """
    require_choice("metric", metric, THRESHOLD_METRICS)
    scores, truth, weights = _scored(model, X, y, sample_weight)
    if scores.ndim == 2 and not model.multilabel:
        raise ValueError("a threshold is for one score of two classes, or for several labels")
    cuts, hits, misses = sweep(*_flat(scores, truth, weights))
    positives, negatives = hits[-1], misses[-1]
    if not (positives and negatives):
        raise DataError("choosing a threshold needs rows of both classes")
    rejected = negatives - misses
    if metric == "f1" and positives > negatives and not model.multilabel:
        merit = rejected / (negatives + rejected + positives - hits)
    elif metric == "f1":
        merit = hits / (positives + hits + misses)
    else:
        merit = hits + rejected if metric == "accuracy" else hits / positives + rejected / negatives
    model.decision = replace(model.decision, threshold=float(cuts[merit.argmax()]))
    return model


def choose_abstention(
    model: Model, X: Any, y: Any = None, sample_weight: Any = None, *, accuracy: float
) -> Model:
    """Have the model answer as many rows as it can at this accuracy; see `model.abstains`."""
    require_number("accuracy", accuracy, positive=True, most=1)
    if model.classes is not None:
        require_probabilities(model)
    if model.multilabel:
        raise ValueError("abstaining is for one label a row; several labels take a threshold")
    scores, truth, weights = _scored(model, X, y, sample_weight)
    best = best_class(model, scores)
    right = truth == best if scores.ndim == 1 else truth[np.arange(len(best)), best]
    cuts, hits, misses = sweep(confidences(model, scores), right, weights)
    good = np.flatnonzero((hits >= accuracy * (hits + misses)) & (hits > 0))
    if not len(good):
        raise DataError(f"not even the surest predictions are right {accuracy:.0%} of the time")
    model.decision = replace(model.decision, confidence=max(float(cuts[good[-1]]), 0.0))
    return model


def _scored(model: Model, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
    """Return the scores, which of them should be high, and the rows' weights."""
    if model.classes is None:
        raise ValueError("a regression has no probabilities or thresholds")
    source = as_source(X, y, sample_weight)
    data, task = source.unexpanded().whole(), replace(model.task, class_weights=None)
    scores = model.decision_function(source if source.features else data)
    truth = task.truth_of(data, len(scores), model.weights.precision)
    weights = np.ones(len(scores)) if truth.importance is None else truth.importance
    high = truth.targets > 0 if scores.ndim == 1 else truth.as_matrix(scores.shape[1])
    return scores, high, weights


def _flat(scores: Array, truth: Array, weights: Array) -> tuple[Array, Array, Array]:
    return scores.ravel(), truth.ravel(), weights.repeat(scores.size // len(scores))


def _platt(scores: Array, truth: Array, weights: Array) -> tuple[float, float]:
    """Fit sigmoid(scale·score + offset) to targets that stop short of 0 and 1, as Platt's do."""
    weights = weights / weights.mean()
    positives = float(weights @ truth)
    negatives = len(truth) - positives
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    spread = float(scores.std()) or 1.0
    columns = np.array([scores / spread, np.ones(len(scores))])
    line = np.array([0.0, np.log((positives + 1) / (negatives + 1))])
    for _ in range(_STEPS):
        p = sigmoid(line @ columns)
        curvature = (columns * (weights * p * (1 - p))) @ columns.T + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, columns @ (weights * (targets - p)))
        line += step / max(1.0, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-6:
            break
    if line[0] < 1e-6:  # the scores tell nothing, and must not be turned upside down
        line = np.array([1e-6, np.log((positives + 1) / (negatives + 1))])
    return float(line[0] / spread), float(line[1])


def _temperature(scores: Array, truth: Array, weights: Array) -> float:
    """Find the scale at which the expected score is the label's, by a guarded Newton's method."""
    scores = scores - scores.max(axis=1, keepdims=True)
    weights, doubt = weights / weights.sum(), 1 / (len(scores) + 2)
    wanted = weights @ ((1 - doubt) * (scores * truth).sum(axis=1) + doubt * scores.mean(axis=1))
    scale = 1 / (float(scores.std()) or 1.0)
    for _ in range(_STEPS):
        weighed = softmax(scale * scores) * scores
        means = weighed.sum(axis=1)
        variance = weights @ ((weighed * scores).sum(axis=1) - means**2)
        last = scale
        step = (wanted - weights @ means) / (variance + 1e-300)
        scale = float(np.clip(last + step, last / 2, 2 * last))
        if abs(scale - last) < 1e-4 * last:
            break
    return scale
