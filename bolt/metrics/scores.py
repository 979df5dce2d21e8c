"""Metrics of scores, probabilities and rankings."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array

from ..data import LabelLists
from ..data.checks import checked_importance
from ..data.labels import describe, find_classes
from ..data.matrix import as_numbers, flat
from ..errors import DataError
from .inputs import class_positions, finite, label_pairs, some_labels, weighted_mean


def auc(y_true: Any, scores: Any, sample_weight: Any = None) -> float:
    """Return the area under the ROC curve, for scores that favour the second class.

    It is the chance that a row of that class outscores a row of the other. Ties count half.
    """
    classes, codes = find_classes(some_labels(y_true))
    scores = finite(scores, len(codes), "scores")
    weights = checked_importance(sample_weight, len(codes))
    if len(classes) != 2:
        raise DataError(f"AUC needs two classes, not {len(classes)}: {describe(classes)}")
    low, low_weights = _ranked(scores, weights, codes == 0)
    high, high_weights = _ranked(scores, weights, codes == 1)
    below = np.concatenate([[0.0], np.cumsum(low_weights)])
    if not (below[-1] and high_weights.any()):
        raise DataError("AUC needs two classes, but every row of one has weight 0")
    beaten = below[np.searchsorted(low, high, "left")] + below[np.searchsorted(low, high, "right")]
    return float((beaten * high_weights).sum() / (2 * below[-1] * high_weights.sum()))


def pr_auc(y_true: Any, scores: Any, sample_weight: Any = None) -> float:
    """Return the second class's average precision: the area under its precision-recall curve."""
    classes, codes = find_classes(some_labels(y_true))
    weights = checked_importance(sample_weight, len(codes))
    scores = finite(scores, len(codes), "scores")
    _, hits, misses = sweep(scores, codes == 1, np.ones(len(codes)) if weights is None else weights)
    if len(classes) != 2 or not hits[-1]:
        raise DataError(f"PR-AUC needs two classes that have weight, not {describe(classes)}")
    return float(np.diff(hits) @ (hits[1:] / np.maximum(hits + misses, 1e-300)[1:]) / hits[-1])


def sweep(scores: Array, truth: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return falling cuts between the scores, and the true and false weight above each."""
    order = np.argsort(-scores)
    scores, hits = scores[order], np.cumsum(weights[order] * truth[order])
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    middles = (scores[ends[:-1]] + scores[ends[:-1] + 1]) / 2
    cuts = np.concatenate([scores[:1] + 1, middles, scores[-1:] - 1])
    return cuts, np.append(0, hits[ends]), np.append(0, (np.cumsum(weights[order]) - hits)[ends])


def log_loss(
    y_true: Any, probabilities: Any, sample_weight: Any = None, *, classes: Any = None
) -> float:
    """Return the mean of -ln(the true class's probability), with probabilities kept above 2^-52.

    `probabilities` has a column for each class, or is the second class's alone. Give the `classes`
    if the labels may not show them all.
    """
    classes, codes = class_positions(some_labels(y_true), classes)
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
    return weighted_mean(surprise(right), sample_weight)


def surprise(chances: Array) -> Array:
    logs: Array = np.log(np.maximum(chances, np.finfo(float).eps))
    return -logs


def top_k_accuracy(y_true: Any, ranked: Any, sample_weight: Any = None) -> float:
    """Return the share of rows with a true label among their k, as from `predict_top`."""
    return weighted_mean(_hits(y_true, ranked)[0] > 0, sample_weight)


def precision_at_k(y_true: Any, ranked: Any, sample_weight: Any = None) -> float:
    """Return the mean share of a row's k labels that are true."""
    return weighted_mean(_hits(y_true, ranked)[0] / np.shape(ranked)[1], sample_weight)


def recall_at_k(y_true: Any, ranked: Any, sample_weight: Any = None) -> float:
    """Return the mean share of a row's true labels that are among its k; 0 if it has none."""
    hits, sizes = _hits(y_true, ranked)
    return weighted_mean(hits / np.maximum(sizes, 1), sample_weight)


def _hits(y_true: Any, ranked: Any) -> tuple[Array, Array]:
    """Return how many true labels each row has among its ranked ones, and in all."""
    ranked = np.asarray(ranked)
    if ranked.ndim != 2 or not ranked.size:
        raise DataError(f"ranked must have k labels for each row; its shape is {ranked.shape}")
    lists = LabelLists(ranked.ravel(), np.arange(len(ranked) + 1) * ranked.shape[1])
    classes, true, predicted, height = label_pairs(y_true, lists)
    hits = np.intersect1d(true, predicted, assume_unique=True)
    hit_rows, true_rows = hits // len(classes), true // len(classes)
    return np.bincount(hit_rows, minlength=height), np.bincount(true_rows, minlength=height)


def _ranked(scores: Array, weights: Array | None, chosen: Array) -> tuple[Array, Array]:
    scores = scores[chosen]
    if weights is None:
        return np.sort(scores), np.ones(len(scores))
    order = np.argsort(scores)
    return scores[order], weights[chosen][order]
