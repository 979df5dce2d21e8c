"""Metrics of a model on labelled rows, which may be a stream."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset, LabelLists
from ..data.checks import checked_importance
from ..data.labels import encode
from ..data.multilabel import read_labels
from ..data.source import Memory, as_source
from ..data.task import Truth
from ..errors import DataError, rows_counted_from
from ..model import GeneralizedLinearModel, Model
from ..model.decision import best_class, classes_above, probabilities, top_classes
from ..model.scoring import features_for, for_each_row, losses_of, mean_loss, rows_of, scored
from .classes import ClassCounts, accuracy, confusion_matrix
from .inputs import weighted_mean
from .scores import log_loss, precision_at_k, recall_at_k, surprise, top_k_accuracy
from .tallies import Confusion, Errors, Means, Ranking

_RANKS = (1, 3, 5)
_LARGEST_CONFUSION = 30  # classes


def objective(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Return what the model's trainer minimises: mean weighted loss + `reg`·R(w).

    The model's class weights apply, and rows of weight 0 do not count.
    """
    means = Means()
    for data, truth in _labelled(model, X, y, sample_weight):
        if truth.counted:
            means.add(truth.counted, loss=mean_loss(model, data.rows(), truth))
    return float(_mean_loss(means) + _penalty(model))


def evaluate(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
    """Return every metric that suits the model. One that these rows do not define is None.

    Among many classes, a label that the model lacks counts as missed, and adds no loss. On a stream
    of over two million rows, `auc` may be off by about 1e-5.
    """
    return Tally.of(model, X, y, sample_weight).results(model)


def _labelled(model: Model, X: Any, y: Any, sample_weight: Any) -> Iterator[tuple[Dataset, Truth]]:
    source, seen = features_for(model, as_source(X, y, sample_weight)), 0
    whole = source.in_memory is not None
    for data in source:
        height = rows_of(model, data).height
        with rows_counted_from(seen):
            truth = model.task.truth_of(data, height, model.weights.precision, whole)
        yield data, truth
        seen += height


def _mean_loss(means: Means) -> Any:
    if not means.as_dict():
        raise DataError(
            "there are no rows to score that have a weight and one of the model's classes"
        )
    return means.as_dict()["loss"]


def _penalty(model: Model) -> float:
    l1, l2 = model.weights.norms()
    of_bias = model.solution.bias_penalty if model.solution else 0.0
    return model.objective.l1 * l1 + model.objective.l2 * l2 / 2 + of_bias


def _ranking_metrics(labels: Any, ranked: Array, classes: int, weights: Any) -> dict[str, float]:
    ranks = [k for k in _RANKS if k < classes]
    if isinstance(labels, LabelLists):
        return {
            f"{name}_at_{k}": metric(labels, ranked[:, :k], weights)
            for name, metric in (("precision", precision_at_k), ("recall", recall_at_k))
            for k in ranks
        }
    results = {"accuracy": accuracy(labels, ranked[:, 0], weights)}
    for k in ranks[1:]:
        results[f"top_{k}_accuracy"] = top_k_accuracy(labels, ranked[:, :k], weights)
    return results


class Tally:
    """What the metrics need of the batches so far. It holds no model, so it is light to send."""

    def __init__(self) -> None:
        self.rows, self.losses, self.means, self.errors = 0, Means(), Means(), Errors()
        self.ranking, self.confusion = Ranking(), Confusion()
        self.counts: ClassCounts | None = None

    @classmethod
    def of(cls, model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        tally = cls()
        for data, truth in _labelled(model, X, y, sample_weight):
            tally.rows += len(data)
            if (own := tally._add(model, data, truth)) is not None and truth.counted:
                tally.losses.add(truth.counted, loss=truth.mean(own))
        return tally

    def absorb(self, other: Self) -> None:
        """Take in the same model's tally of other rows, which stays as it is."""
        self.rows += other.rows
        for name in ("losses", "means", "errors", "ranking", "confusion"):
            getattr(self, name).absorb(getattr(other, name))
        if other.counts is not None:
            self._add_counts(copy.copy(other.counts))

    def results(self, model: Model) -> dict[str, Any]:
        if not self.rows:
            raise DataError("there are no rows to score")
        total = _mean_loss(self.losses) + _penalty(model)
        return {"rows": self.rows, **self._metrics(model), "objective": total}

    def _add(self, model: Model, data: Dataset, truth: Truth) -> Array | None:
        """Score a batch. Return its rows' losses, or None if none has any weight."""
        weights = checked_importance(data.sample_weight, len(data))
        if not (weight := len(data) if weights is None else float(weights.sum())):
            return None
        if isinstance(model, GeneralizedLinearModel):
            return self._add_many(model, data, truth, weights, weight)
        scores = for_each_row(model, Memory(data, model.features), lambda scores: scores)
        if model.classes is None:
            self.errors.add(truth.targets, scores, weights, weight)
        else:
            positive, predicted = truth.targets > 0, best_class(model, scores)
            self.means.add(weight, accuracy=accuracy(positive, predicted, weights))
            self._count(model, positive, predicted, weights)
            self.ranking.add(positive, scores, weights)
            if model.has_probabilities:
                chances = probabilities(model, scores)
                loss = log_loss(positive, chances, weights, classes=[False, True])
                self.means.add(weight, log_loss=loss)
        return losses_of(model, scores, truth)

    def _add_many(
        self,
        model: GeneralizedLinearModel,
        data: Dataset,
        truth: Truth,
        weights: Any,
        weight: float,
    ) -> Array:
        """Score the rows once, keeping only what the metrics need of each."""
        labels = model.task.shaped(read_labels(data.y))

        def summarise(scores: Array, chunk: slice) -> tuple[Array, ...]:
            part = truth.take(chunk)
            kept = (top_classes(scores, max(_RANKS)), losses_of(model, scores, part))
            if model.multilabel:
                return *kept, *classes_above(model, scores, None)
            if not model.has_probabilities:
                return kept
            own = np.arange(len(scores)), part.targets.astype(int)
            return *kept, probabilities(model, scores)[own]

        parts = zip(*scored(model, rows_of(model, data), summarise), strict=True)
        best, losses, *rest = map(np.concatenate, parts)
        ranked = model.classes.take(best)
        results = _ranking_metrics(labels, ranked, len(model.classes), weights)
        predicted: Any = ranked[:, 0]
        if isinstance(labels, LabelLists):
            codes, sizes = rest
            predicted = LabelLists.of_sizes(model.classes.take(codes), sizes)
        elif rest:
            right = np.where(encode(labels, model.classes) < 0, 0.0, rest[0])
            results["log_loss"] = weighted_mean(surprise(right), weights)
        self.means.add(weight, **results)
        if not model.multilabel or len(labels.labels) or len(predicted.labels):  # type: ignore[union-attr]
            self._count(model, labels, predicted, weights)
        return np.asarray(losses)

    def _add_counts(self, counts: ClassCounts) -> ClassCounts:
        self.counts = counts if self.counts is None else self.counts.add(counts)
        return self.counts

    def _count(self, model: Model, labels: Any, predicted: Any, weights: Any) -> None:
        counts = ClassCounts(labels, predicted, weights)
        if len(self._add_counts(counts).classes) <= _LARGEST_CONFUSION and not model.multilabel:
            matrix = confusion_matrix(labels, predicted, weights)
            self.confusion.add(counts.classes.tolist(), matrix)

    def _metrics(self, model: Model) -> dict[str, Any]:
        counts, results = self.counts, self.means.as_dict()
        if model.classes is None:
            return self.errors.as_dict()
        if counts is None:
            raise DataError("there are no labels to score")
        if not isinstance(model, GeneralizedLinearModel):
            return self._metrics_of_two(model.classes, counts)
        results |= {f"{each}_f1": counts.rate("f1", average=each) for each in ("macro", "micro")}
        if not model.multilabel and len(counts.classes) <= _LARGEST_CONFUSION:
            results["classes"] = counts.classes.tolist()
            results["confusion_matrix"] = self.confusion.among(results["classes"])
        return results | {"per_class": counts.report()}

    def _metrics_of_two(self, classes: Array, counts: ClassCounts) -> dict[str, Any]:
        """Two classes are tallied as False and True."""
        means = self.means.as_dict()
        confusion = self.confusion.among([False, True])
        first, second = map(sum, confusion)
        results = {"accuracy": means.pop("accuracy")}
        results |= {
            name: counts.rate(name, positive=True) for name in ("precision", "recall", "f1")
        }
        results |= {"auc": None, "pr_auc": None}
        if first and second:
            results["auc"] = self.ranking.auc()
            results["pr_auc"] = self.ranking.pr_auc(first < second)  # it tells most of the rarer
        per_class = {classes.item(int(k)): own for k, own in counts.report().items()}
        return {
            **results,
            **means,
            "classes": classes.tolist(),
            "confusion_matrix": confusion,
            "per_class": per_class,
        }
