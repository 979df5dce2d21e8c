"""Checks on what metrics are given."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array

from ..data.checks import checked_importance, per_row
from ..data.labels import as_labels, encode_known, find_classes, is_text
from ..data.matrix import as_numbers, flat
from ..data.multilabel import as_lists, read_labels
from ..data.order import distinct
from ..errors import DataError


def some_labels(y: Any, height: int | None = None, name: str = "y_true") -> Array:
    labels = as_labels(y, height, name)
    if not len(labels):
        raise DataError("there are no rows to score")
    return labels


def label_pair(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    truth = some_labels(y_true)
    predicted = some_labels(y_pred, len(truth), "y_pred")
    if is_text(truth) != is_text(predicted):
        raise DataError(f"labels such as {truth.item(0)!r} never equal {predicted.item(0)!r}")
    return truth, predicted


def finite(values: Any, height: int, name: str) -> Array:
    numbers = flat(per_row(as_numbers(values, name), height, name), FLOAT64)
    if not np.isfinite(numbers).all():
        raise DataError(f"{name} is not finite in row {np.isfinite(numbers).argmin()}")
    return numbers


def weighted_mean(values: Array, sample_weight: Any) -> float:
    weights = checked_importance(sample_weight, len(values))
    if weights is None:
        total = np.count_nonzero(values) if values.dtype == bool else values.sum()
        return float(total) / len(values)
    if not weights.any():
        raise DataError("every row has weight 0")
    return float((values * weights).sum() / weights.sum())


def class_positions(labels: Array, classes: Any) -> tuple[Array, Array]:
    """Return the classes, and each label's position among them as they were given."""
    if classes is None:
        return find_classes(labels)
    classes = as_labels(classes, name="classes")
    order = np.argsort(classes)
    return classes, order[encode_known(labels, classes[order])]


def label_pairs(y_true: Any, y_pred: Any) -> tuple[Array, Array, Array, int]:
    """Take labels, or lists of them. Return the classes, each side's pairs, and the row count.

    A pair is row · len(classes) + class. Those of one side are sorted and distinct.
    """
    truth = as_lists(read_labels(y_true, name="y_true"))
    predicted = as_lists(read_labels(y_pred, len(truth), "y_pred"))
    sides = [side.labels for side in (truth, predicted) if len(side.labels)]
    if not sides:
        raise DataError("there are no labels to score")
    label_pair(sides[0][:1], sides[-1][:1])
    classes, codes = find_classes(np.concatenate(sides))
    pairs = []
    for side, own in zip((truth, predicted), np.split(codes, [len(truth.labels)]), strict=True):
        keys = side.row_numbers() * len(classes) + own
        pairs.append(keys if (keys[1:] > keys[:-1]).all() else distinct(keys))
    return classes, pairs[0], pairs[1], len(truth)
