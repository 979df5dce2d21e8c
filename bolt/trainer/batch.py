"""The rows of one call to `train`, checked and ready. Preparing them changes no model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.examples import Examples

from ..data.labels import as_labels, describe, encode_known, find_classes
from ..errors import DataError

_NO_IMPORTANCE = np.empty(0)


@dataclass
class Batch:
    rows: Rows
    norms: Array
    targets: Array
    importance: Array | None
    order: Array  # the rows that count, ascending

    def examples(self) -> Examples:
        if self.importance is None:
            return Examples(self.rows, self.targets, self.norms, _NO_IMPORTANCE, False)
        return Examples(self.rows, self.targets, self.norms, self.importance, True)

    def of_order(self, values: Array) -> Array:
        """Return the entries of a per-row array that count."""
        return values if len(self.order) == len(values) else values[self.order]

    def mean(self, values: Array | float) -> float:
        """Return the mean, over the rows that count, of a per-row quantity times its importance."""
        if self.importance is not None:
            values = self.importance * values
        if isinstance(values, float):
            return values
        return float(self.of_order(values).sum(dtype=np.float64)) / len(self.order)


def given_classes(classes: Any) -> Array:
    """Return a user's list of classes, sorted."""
    labels = classes if hasattr(classes, "dtype") else list(classes)
    return find_classes(as_labels(labels, name="classes"))[0]


def class_codes(labels: Array, known: Array | None, rows: Array | None) -> tuple[Array, Array]:
    """Return the classes, found in the rows that count unless known, and each label's position."""
    if known is None:
        return find_classes(labels, rows)
    return known, encode_known(labels, known, rows)


def require_two_classes(classes: Array) -> None:
    if len(classes) < 2:
        raise DataError(
            f"there is only one class ({describe(classes)}), so nothing to tell apart; "
            "if later batches bring the other, name both with classes="
        )
    if len(classes) > 2:
        raise DataError(
            f"there are {len(classes):,} classes ({describe(classes)}); this trainer takes two; "
            "for a numeric target, choose a regression loss such as squared"
        )
