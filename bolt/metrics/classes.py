"""Metrics of predicted labels. Precision, recall and F1 take lists of labels too."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data.checks import checked_importance
from ..data.labels import as_labels, describe, encode, union_of_classes
from ..errors import DataError
from .inputs import class_positions, label_pair, label_pairs, weighted_mean


def accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of rows whose label is right."""
    truth, predicted = label_pair(y_true, y_pred)
    return weighted_mean(truth == predicted, sample_weight)


def confusion_matrix(
    y_true: Any, y_pred: Any, sample_weight: Any = None, *, classes: Any = None
) -> Array:
    """Return the counts by true class (rows) and predicted class (columns).

    The classes are those given, in that order, or else all that occur, sorted.
    """
    truth, predicted = label_pair(y_true, y_pred)
    classes, codes = class_positions(np.concatenate([truth, predicted]), classes)
    cells = codes[: len(truth)].astype(np.int64) * len(classes) + codes[len(truth) :]
    counts = np.bincount(cells, checked_importance(sample_weight, len(truth)), len(classes) ** 2)
    return counts.reshape(len(classes), -1)


def precision(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    *,
    positive: Any = None,
    average: str | None = None,
) -> float:
    """Return the share of predicted positives that are right; 0 if there are none.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        sample_weight: A weight for each row.
        positive: The class to score. By default it is the second of two.
        average: In its place, "macro" for the mean over classes, or "micro" to pool their counts.
    """
    return ClassCounts(y_true, y_pred, sample_weight).rate("precision", positive, average)


def recall(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    *,
    positive: Any = None,
    average: str | None = None,
) -> float:
    """Return the share of true positives that are found. Options as `precision`."""
    return ClassCounts(y_true, y_pred, sample_weight).rate("recall", positive, average)


def f1(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any = None,
    *,
    positive: Any = None,
    average: str | None = None,
) -> float:
    """Return the harmonic mean of precision and recall. Options as `precision`."""
    return ClassCounts(y_true, y_pred, sample_weight).rate("f1", positive, average)


def class_report(
    y_true: Any, y_pred: Any, sample_weight: Any = None
) -> dict[Any, dict[str, float]]:
    """Return each class's precision, recall, F1 and support (its true rows)."""
    return ClassCounts(y_true, y_pred, sample_weight).report()


class ClassCounts:
    """For each class that occurs: the rows where it is right, true and predicted."""

    def __init__(self, y_true: Any, y_pred: Any, sample_weight: Any) -> None:
        self.classes, true, predicted, height = label_pairs(y_true, y_pred)
        weights, count = checked_importance(sample_weight, height), len(self.classes)
        right = predicted
        if len(predicted):
            right = true[predicted.take(predicted.searchsorted(true), mode="clip") == true]

        def by_class(pairs: Array) -> Array:
            own = None if weights is None else weights[pairs // count]
            return np.bincount(pairs % count, own, count)

        self.counts = np.array([by_class(right), by_class(true), by_class(predicted)])

    def add(self, other: "ClassCounts") -> "ClassCounts":
        """Take in the counts of more rows."""
        classes = union_of_classes(self.classes, other.classes)
        counts = np.zeros((3, len(classes)), np.result_type(self.counts, other.counts))
        for each in (self, other):
            counts[:, encode(each.classes, classes)] += each.counts
        self.classes, self.counts = classes, counts
        return self

    def rate(self, name: str, positive: Any = None, average: str | None = None) -> float:
        if average not in (None, "macro", "micro") or (average and positive is not None):
            raise ValueError("give a positive class, or an average of 'macro' or 'micro'")
        if average:
            counts = self.counts if average == "macro" else self.counts.sum(axis=1, keepdims=True)
            return float(_rates(counts)[name].mean())
        if positive is None and len(self.classes) != 2:
            raise DataError(
                f"the classes are {describe(self.classes)}; choose with positive= or average="
            )
        k = 1 if positive is None else int(encode(as_labels([positive]), self.classes)[0])
        if k < 0 and len(self.classes) > 1:
            raise DataError(
                f"positive={positive!r} is not among the classes {describe(self.classes)}"
            )
        return 0.0 if k < 0 else float(_rates(self.counts)[name][k])

    def report(self) -> dict[Any, dict[str, float]]:
        columns = _rates(self.counts) | {"support": self.counts[1]}
        return {
            label: {name: values.item(k) for name, values in columns.items()}
            for k, label in enumerate(self.classes.tolist())
        }


def _rates(counts: Array) -> dict[str, Array]:
    right, true, predicted = counts
    wholes = {"precision": predicted, "recall": true, "f1": (true + predicted) / 2}
    return {name: right / np.where(whole > 0, whole, 1) for name, whole in wholes.items()}
