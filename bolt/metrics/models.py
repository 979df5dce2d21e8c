"""Metrics of a model on labelled rows."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset, LabelLists, as_dataset
from ..data.labels import encode
from ..data.multilabel import read_labels
from ..data.task import Truth
from ..model import GeneralizedLinearModel, Model
from .classes import ClassCounts, accuracy, confusion_matrix
from .inputs import weighted_mean
from .regression import r2, rmse
from .scores import auc, log_loss, precision_at_k, recall_at_k, surprise, top_k_accuracy

_RANKS = (1, 3, 5)
_LARGEST_CONFUSION = 30  # classes


def objective(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Return what the model's trainer minimises: mean weighted loss + `reg`·R(w).

    The model's class weights apply, and rows of weight 0 do not count.
    """
    data = as_dataset(X, y, sample_weight)
    rows = model.rows_of(data)
    truth = model.task.truth_of(data, rows.height, model.weights.precision)
    return model.mean_loss(rows, truth) + _penalty(model)


def evaluate(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
    """Return every metric that suits the model. One that these rows do not define is None.

    Among many classes, a label that the model lacks counts as missed, and adds no loss.
    """
    data = as_dataset(X, y, sample_weight)
    truth = model.task.truth_of(data, model.rows_of(data).height, model.weights.precision)
    if isinstance(model, GeneralizedLinearModel):
        results, losses = _many_classes(model, data, truth)
    else:
        scores, weights = model.decision_function(data), data.sample_weight
        losses = model.losses(scores, truth)
        if model.classes is None:
            results = {
                "r2": r2(truth.targets, scores, weights),
                "rmse": rmse(truth.targets, scores, weights),
            }
        else:
            results = _two_classes(model, truth.targets > 0, scores, weights)
    return {"rows": len(losses), **results, "objective": truth.mean(losses) + _penalty(model)}


def _penalty(model: Model) -> float:
    l1, l2 = model.weights.norms()
    of_bias = model.solution.bias_penalty if model.solution else 0.0
    return model.objective.l1 * l1 + model.objective.l2 * l2 / 2 + of_bias


def _two_classes(model: Model, truth: Array, scores: Array, weights: Any) -> dict[str, Any]:
    assert model.classes is not None
    predicted = model.best(scores)
    counts = ClassCounts(truth, predicted, weights)
    confusion = confusion_matrix(truth, predicted, weights, classes=[False, True])
    results: dict[str, Any] = {"accuracy": accuracy(truth, predicted, weights)}
    results |= {name: counts.rate(name, positive=True) for name in ("precision", "recall", "f1")}
    results["auc"] = auc(truth, scores, weights) if confusion.sum(axis=1).all() else None
    if model.has_probabilities:
        chances = model.probabilities_from(scores)
        results["log_loss"] = log_loss(truth, chances, weights, classes=[False, True])
    return results | {"classes": model.classes.tolist(), "confusion_matrix": confusion.tolist()}


def _many_classes(
    model: GeneralizedLinearModel, data: Dataset, truth: Truth
) -> tuple[dict[str, Any], Array]:
    """Score the rows once, keeping only what the metrics need of each."""
    labels, weights = model.task.shaped(read_labels(data.y)), data.sample_weight

    def summarise(scores: Array, span: slice) -> tuple[Array, ...]:
        part = truth.take(span)
        kept = (model.ranking(scores, max(_RANKS)), model.losses(scores, part))
        if model.multilabel:
            return *kept, *model.chosen(scores, None)
        if not model.has_probabilities:
            return kept
        return *kept, model.probabilities_from(scores)[
            np.arange(len(scores)), part.targets.astype(int)
        ]

    parts = zip(*model.scored(model.rows_of(data), summarise), strict=True)
    best, losses, *rest = map(np.concatenate, parts)
    ranked, results = model.classes.take(best), dict[str, Any]()
    ranks = [k for k in _RANKS if k < len(model.classes)]
    predicted: Any = ranked[:, 0]
    if isinstance(labels, LabelLists):
        predicted = LabelLists.of_sizes(model.classes.take(rest[0]), rest[1])
        for name, metric in (("precision", precision_at_k), ("recall", recall_at_k)):
            results |= {f"{name}_at_{k}": metric(labels, ranked[:, :k], weights) for k in ranks}
    else:
        results["accuracy"] = accuracy(labels, predicted, weights)
        for k in ranks[1:]:
            results[f"top_{k}_accuracy"] = top_k_accuracy(labels, ranked[:, :k], weights)
        if rest:
            right = np.where(encode(labels, model.classes) < 0, 0.0, rest[0])
            results["log_loss"] = weighted_mean(surprise(right), weights)
    counts = ClassCounts(labels, predicted, weights)
    results |= {f"{each}_f1": counts.rate("f1", average=each) for each in ("macro", "micro")}
    if not model.multilabel and len(counts.classes) <= _LARGEST_CONFUSION:
        results["classes"] = counts.classes.tolist()
        results["confusion_matrix"] = confusion_matrix(labels, predicted, weights).tolist()
    return results | {"per_class": counts.report()}, losses
