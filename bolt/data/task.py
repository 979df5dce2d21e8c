"""What a model predicts, and labels in the form that its loops take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Precision
from bolt_backends.loops.class_losses import LabelSets

from ..errors import DataError
from .checks import checked_importance, checked_targets
from .dataset import Dataset
from .labels import UNKNOWN, describe, encode, encode_known, signs
from .matrix import INT32, NO_COLUMNS, NO_STARTS
from .multilabel import LabelLists, as_lists, as_single, read_labels
from .order import distinct

CLASSIFICATION, MULTILABEL, REGRESSION = "classification", "multilabel", "regression"
ClassWeight = Mapping[Any, float] | str | None
ONE_LABEL_EACH = LabelSets(False, NO_STARTS, NO_COLUMNS, np.empty(0))


class Truth(NamedTuple):
    """For each row a target, which is a value, a sign, a class or the number of a set of them."""

    targets: Array
    importance: Array | None
    sets: LabelSets = ONE_LABEL_EACH

    def take(self, rows: Array | slice) -> "Truth":
        importance = None if self.importance is None else self.importance[rows]
        return Truth(self.targets[rows], importance, self.sets)

    def mean(self, values: Array) -> float:
        """Return the mean of values times importance, over the rows that have any."""
        weighted = values if self.importance is None else values * self.importance
        return float(weighted.sum(dtype=np.float64)) / self.counted

    @property
    def counted(self) -> int:
        return (
            len(self.targets) if self.importance is None else int(np.count_nonzero(self.importance))
        )

    @property
    def total_weight(self) -> float:
        return len(self.targets) if self.importance is None else float(self.importance.sum())

    def has(self, classes: Array | int) -> Array:
        """Tell whether each row has a class: its own entry of an array, or the same for all."""
        if not self.sets.several:
            found: Array = self.targets == classes
            return found
        wanted = np.full(len(self.sets.starts) - 1, UNKNOWN)
        wanted[self.targets.astype(np.intp)] = classes
        owners = np.repeat(np.arange(len(wanted)), np.diff(self.sets.starts))
        found = np.zeros(len(wanted), bool)
        found[owners[self.sets.classes == wanted[owners]]] = True
        return found[self.targets.astype(np.intp)]

    def as_matrix(self, classes: int) -> Array:
        """Tell for each row and class whether the row has it."""
        own, sets = self.targets.astype(np.intp), self.sets
        if not sets.several:
            return own[:, None] == np.arange(classes)  # type: ignore[no-any-return]
        found = np.zeros((len(sets.starts) - 1, classes), bool)
        found[np.repeat(np.arange(len(found)), np.diff(sets.starts)), sets.classes] = True
        return found[own]

    def commonest(self) -> int:
        if self.sets.several:
            return int(np.bincount(self.sets.classes, minlength=1).argmax())
        return int(np.bincount(self.targets.astype(np.intp), self.importance).argmax())


@dataclass(frozen=True)
class Task:
    classes: Array | None = None
    per_class: bool = False  # a score for each class, and not one for the second of two
    multilabel: bool = False
    class_weights: list[float] | None = None

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.per_class and self.classes is not None else 1

    @property
    def name(self) -> str:
        if self.classes is None:
            return REGRESSION
        return MULTILABEL if self.multilabel else CLASSIFICATION

    def over(self, classes: Array, class_weights: list[float] | None = None) -> "Task":
        """Return this task with these classes. One score serves only for one label out of two."""
        per_class = self.per_class or self.multilabel or len(classes) > 2
        return replace(self, classes=classes, per_class=per_class, class_weights=class_weights)

    def label_sets(self, starts: Array, codes: Array) -> LabelSets:
        return LabelSets(True, starts, codes, np.array(self.class_weights or np.ones(self.outputs)))

    def shaped(self, labels: Array | LabelLists) -> Array | LabelLists:
        """Return lists if multi-label, or else one label for each row."""
        if isinstance(labels, LabelLists) and self.classes is not None:
            labels = labels.among(self.classes)
        if self.multilabel:
            return as_lists(labels)
        return as_single(labels, "regression" if self.classes is None else "this model")

    def truth(self, labels: Array | LabelLists, codes: Array, importance: Array | None) -> Truth:
        """Combine shaped labels, their positions among the classes, and sample weights."""
        assert self.classes is not None
        if isinstance(labels, LabelLists):
            count, known = len(self.classes), codes != UNKNOWN
            pairs = distinct(labels.row_numbers()[known] * count + codes[known])
            starts = np.searchsorted(pairs, np.arange(len(labels) + 1) * count)
            sets = self.label_sets(starts, (pairs % count).astype(INT32))
            return Truth(np.arange(len(labels), dtype=np.float64), importance, sets)
        importance = weighted_by_class(importance, self.class_weights, codes)
        return Truth(np.maximum(codes, 0.0) if self.per_class else signs(codes), importance)

    def truth_of(
        self, data: Dataset, height: int, precision: Precision, whole: bool = True
    ) -> Truth:
        """Check the labels of rows to score. Among many classes, unknown ones are left out.

        Rows that are `whole`, and not one batch of many, must have something to score.
        """
        labels = self.shaped(read_labels(data.labels(), height))
        importance = checked_importance(data.sample_weight, height)
        if self.classes is None:
            truth = Truth(checked_targets(labels, height, precision), importance)
        elif isinstance(labels, LabelLists):
            truth = self.truth(labels, encode(labels.labels, self.classes), importance)
        else:
            codes = encode(labels, self.classes)
            if (codes == UNKNOWN).any():
                if not self.per_class or (whole and (codes == UNKNOWN).all()):
                    encode_known(labels, self.classes, counted_rows(importance))
                importance = (codes != UNKNOWN) * (1.0 if importance is None else importance)
            truth = self.truth(labels, codes, importance)
        if whole and not truth.counted:
            raise DataError("there are no rows to score")
        return truth


def counted_rows(importance: Array | None) -> Array | None:
    """Return the rows whose weight is not zero, or None if that is all of them."""
    if importance is None or importance.all():
        return None
    return np.flatnonzero(importance).astype(np.int32)


def weights_of_classes(
    option: ClassWeight, classes: Array, totals: Array, strict: bool
) -> list[float] | None:
    """Return each class's weight. "balanced" evens out `totals`, each class's summed sample weight.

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
