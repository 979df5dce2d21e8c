"""How much each row counts: its sample weight times its class's weight."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..errors import DataError
from .labels import describe

ClassWeight = Mapping[Any, float] | str | None


def counted_rows(importance: Array | None) -> Array | None:
    """Return the rows whose weight is not zero, or None if that is all of them."""
    if importance is None or importance.all():
        return None
    return np.flatnonzero(importance).astype(np.int32)


def weights_of_classes(
    option: ClassWeight, classes: Array, codes: Array, importance: Array | None, strict: bool
) -> list[float] | None:
    """Return each class's weight. "balanced" gives every class the same total.

    Unless `strict`, a dict may name classes that are yet to come.
    """
    if option is None:
        return None
    if isinstance(option, Mapping):
        labels = dict.fromkeys(classes.tolist())
        for label in option:
            if strict and label not in labels:
                raise DataError(
                    f"class_weight names {label!r}, which is not among the classes "
                    f"{describe(classes)}"
                )
        return [float(option.get(label, 1.0)) for label in labels]
    totals = np.bincount(codes + 1, importance, len(classes) + 1)[1:]
    present = totals > 0
    weights = np.ones(len(classes))
    weights[present] = totals.sum() / (present.sum() * totals[present])
    return [float(weight) for weight in weights]


def weighted_by_class(
    importance: Array | None, weights: list[float] | None, codes: Array
) -> Array | None:
    if weights is None:
        return importance
    by_class = np.array(weights).take(codes)
    return by_class if importance is None else by_class * importance
