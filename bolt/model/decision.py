"""From scores to probabilities and labels. Scores are flat, or have a column for each class."""

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import JOINT_LOSSES, Loss
from bolt_backends.loops.scoring import best_classes, rank_classes
from bolt_backends.registry import fastest

from ..data.matrix import INT32
from .losses import FEW_CLASSES, PROBABILISTIC, chances_of_positive, loss_name, sigmoid, softmax
from .state import ModelState


def has_probabilities(model: ModelState) -> bool:
    is_calibrated = model.decision.scale is not None
    return is_calibrated or model.objective.loss in (*PROBABILISTIC, Loss.SOFTMAX)


def require_probabilities(model: ModelState) -> None:
    if not has_probabilities(model):
        raise ValueError(
            f"the {loss_name(model.objective)} loss gives no probabilities; "
            "train with log or modified_huber, or calibrate the model"
        )


def probabilities(model: ModelState, scores: Array) -> Array:
    """One versus all's are each class's own for several labels, and otherwise normalised."""
    require_probabilities(model)
    objective, is_one_of_many = model.objective, scores.ndim == 2 and not model.multilabel
    if (scale := model.decision.scale) is not None:
        link = softmax if is_one_of_many else sigmoid
        return link(by_class(scale * scores + model.decision.offset))
    if objective.loss == Loss.SOFTMAX:
        return softmax(scores)
    if not is_one_of_many:
        return chances_of_positive(objective, by_class(scores))
    # Lift a row whose chances would all be zero, keeping the order and the log's ratios.
    lowest = -40.0 if objective.loss == Loss.LOG else -1.0 + 1e-9
    lift = np.maximum(lowest - scores.max(axis=1, keepdims=True), 0.0)
    chances = chances_of_positive(objective, scores + lift)
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


def by_class(scores: Array) -> Array:
    """Return scores with a column for each class. One score speaks for the second of two."""
    return np.stack([-scores, scores], axis=1) if scores.ndim == 1 else scores


def best_class(model: ModelState, scores: Array) -> Array:
    """Return the position of each row's predicted class."""
    if scores.ndim == 1:
        return scores > model.decision.threshold
    height, classes = scores.shape
    if classes > FEW_CLASSES:
        return scores.argmax(axis=1)  # type: ignore[no-any-return]
    best = np.empty(height, np.int64)
    fastest(best_classes)(scores.ravel(), height, classes, best)
    return best


def top_classes(scores: Array, k: int) -> Array:
    """Return the positions of each row's k best classes, or of all if there are fewer."""
    scores = by_class(scores)
    height, classes = scores.shape
    best = np.empty((height, min(k, classes)), INT32)
    fastest(rank_classes)(scores.ravel(), height, classes, best.shape[1], best.ravel())
    return best


def classes_above(model: ModelState, scores: Array, threshold: float | None) -> tuple[Array, Array]:
    """Return the positions of the classes above a threshold, and how many each row has."""
    if threshold is None:
        threshold = model.decision.threshold
        if not threshold and model.objective.loss in JOINT_LOSSES:
            return best_class(model, scores), np.ones(len(scores), np.int64)
    elif has_probabilities(model):
        if not 0 <= threshold <= 1:
            raise ValueError(f"the threshold is a probability, so it cannot be {threshold}")
        scores = probabilities(model, scores)
    rows, codes = np.divmod(np.flatnonzero(scores > threshold), scores.shape[1])
    return codes, np.bincount(rows, minlength=len(scores))


def confidences(model: ModelState, scores: Array) -> Array:
    """Return the probability of each row's predicted class."""
    best = best_class(model, scores).astype(np.intp)
    return probabilities(model, scores)[np.arange(len(scores)), best]


def are_unsure(model: ModelState, scores: Array) -> Array:
    if not model.decision.confidence:
        return np.zeros(len(scores), bool)
    return confidences(model, scores) < model.decision.confidence
