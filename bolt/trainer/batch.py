"""A chunk's rows, checked and ready, and the task that they pose. None of it changes a model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops.examples import Examples

from ..data import Dataset, LabelLists
from ..data.checks import checked_importance, checked_rows, checked_targets
from ..data.labels import as_labels, describe, find_classes, signs, union_of_classes
from ..data.matrix import INT32, with_precision
from ..data.multilabel import read_labels
from ..data.profile import LabelCounts
from ..data.task import ClassWeight, Task, Truth, counted_rows, weights_of_classes
from ..errors import DataError
from ..model import Model
from ..model.scoring import check_width

_FOR_NUMBERS = (
    "for a numeric target choose a loss such as squared, and for classes use OVA (-c ova)"
)
_NO_IMPORTANCE = np.empty(0)


@dataclass
class Batch:
    rows: Rows
    norms: Array
    truth: Truth
    order: Array  # the rows that count, ascending

    def examples(self) -> Examples:
        targets, importance, _ = self.truth
        if importance is None:
            return Examples(self.rows, targets, self.norms, _NO_IMPORTANCE, False)
        return Examples(self.rows, targets, self.norms, importance, True)

    def counted(self) -> Array | slice:
        """Return an index of the rows that count, which copies nothing if they all do."""
        return slice(None) if len(self.order) == self.rows.height else self.order


class Request(NamedTuple):
    """What a call asks to be learned.

    Attributes:
        per_class: Each class has a score of its own, even if there are two.
        classes: Those that are known before these rows.
        classes_fixed: Any other label is an error.
        trusts_labels: Labels are classes, however much they look like regression targets.
        multilabel: None if the labels are to tell.
        balanced: The classes' weights, where "balanced" has been counted already.
        rows_seen: By the model that is being continued, or None if there is none.
        is_partial: These are only some of the call's rows.
        may_grow: Later rows may bring more classes.
    """

    regression: bool = False
    per_class: bool = False
    class_weight: ClassWeight = None
    classes: Array | None = None
    classes_fixed: bool = False
    trusts_labels: bool = False
    multilabel: bool | None = None
    balanced: dict[Any, float] | None = None
    rows_seen: float | None = None
    is_partial: bool = False
    may_grow: bool = False

    def continuing(self, model: Model | None) -> "Request":
        """Return this request, with all that a model has settled."""
        if model is None or model.classes is None:
            return self
        state, balanced = model.training, self.balanced
        if state.is_balanced:  # the weights stay as they were first counted
            own = zip(model.classes.tolist(), state.class_weights or (), strict=True)
            balanced = (balanced or {}) | dict(own)
        classes = model.classes
        if self.classes is not None and not (self.classes_fixed or state.classes_fixed):
            classes = union_of_classes(classes, self.classes)
        return self._replace(
            per_class=self.per_class or model.weights.view.outputs > 1,
            classes=classes,
            classes_fixed=self.classes_fixed or state.classes_fixed,
            multilabel=model.multilabel,
            balanced=balanced,
            rows_seen=state.clock.steps,
        )


def given_classes(classes: Any) -> Array:
    """Return a user's list of classes, sorted."""
    labels = classes if hasattr(classes, "dtype") else list(classes)
    return find_classes(as_labels(labels, name="classes"))[0]


def prepare(
    data: Dataset, model: Model | None, request: Request, backend: Backend
) -> tuple[Task, Batch]:
    """Check a chunk of features. Return the task that the model will have, and the batch."""
    rows, is_all = data.rows(), model is None and not request.is_partial
    labels = read_labels(data.labels(), rows.height)
    if model is not None:
        if data.source is None and rows.width < model.n_features:
            check_width(model, rows.width)
        rows = with_precision(rows, model.weights.precision)
    elif is_all:
        refuse_empty(rows.height, rows.width, data.source is not None)
    importance = checked_importance(data.sample_weight, rows.height)
    if is_all and importance is not None and not importance.any():
        raise DataError("every row has weight 0")
    if request.regression:
        task = Task()
        targets = checked_targets(task.shaped(labels), rows.height, rows.values.dtype)
        truth = Truth(targets, importance)
    else:
        settled = request.continuing(model)
        labels, counts, codes = count_classes(labels, importance, settled, data.source)
        task = choose_task(counts, settled)
        truth = task.truth(labels, codes, importance)
    order = counted_rows(truth.importance)
    order = np.arange(rows.height, dtype=INT32) if order is None else order
    if is_all and not len(order):
        raise DataError("class_weight gives every row weight 0")
    if data.norms is not None and data.norms.dtype == rows.values.dtype:
        return task, Batch(rows, data.norms, truth, order)
    return task, Batch(*checked_rows(rows, backend), truth, order)


def count_classes(
    labels: Array | LabelLists, importance: Array | None, request: Request, file: str | None
) -> tuple[Array | LabelLists, LabelCounts, Array]:
    """Return labels in the form that a request takes, their counts, and each one's class number."""
    several = isinstance(labels, LabelLists) if request.multilabel is None else request.multilabel
    labels = Task(request.classes, multilabel=several).shaped(labels)
    counts, codes = LabelCounts.with_codes(
        labels, importance, request.classes, request.classes_fixed
    )
    classes = counts.classes
    assert classes is not None
    if file is not None and classes.dtype.kind in "if" and np.abs(classes).max(initial=0) >= 2**53:
        raise DataError(f"{file} has class labels beyond ±2^53, which lose digits; renumber them")
    is_new = request.rows_seen is None and not request.classes_fixed and not request.is_partial
    if several and is_new and len(classes) > 1 and (counts.rows == len(labels)).all():
        raise DataError("every row has every label; if y is a matrix, pass it as an array")
    return labels, counts, codes


def choose_task(counts: LabelCounts, request: Request) -> Task:
    """Return the classes and their weights, from the counts of a chunk's or a cluster's labels."""
    classes, is_trusted = counts.classes, request.classes_fixed or request.trusts_labels
    if classes is None:
        raise DataError(f"the labels are too many different numbers for classes; {_FOR_NUMBERS}")
    require_two_classes(classes)
    if not (is_trusted or counts.multilabel):
        refuse_continuous(classes, int(counts.rows.sum()) + (request.rows_seen or 0))
    strict = request.classes_fixed or not request.may_grow
    weights = weights_of_classes(request.class_weight, classes, counts.weights, strict)
    if request.class_weight == "balanced" and weights is not None:
        if request.balanced is not None:
            weights = list(map(request.balanced.get, classes.tolist(), weights))
        elif request.rows_seen is not None and np.count_nonzero(counts.rows) < 2:
            weights = None  # there is nothing to balance yet
    return Task(None, request.per_class, counts.multilabel).over(classes, weights)


def refuse_empty(height: int, width: int, from_text: bool) -> None:
    if not height or not width:
        hint = "; CSV is not svmlight's LABEL INDEX:VALUE ..." if height and from_text else ""
        raise DataError(f"there are no {'features' if height else 'rows'} to learn from{hint}")


def require_two_classes(classes: Array) -> None:
    if len(classes) < 2:
        found = f"is only one class ({describe(classes)})" if len(classes) else "are no labels"
        raise DataError(
            f"there {found}, so nothing to tell apart; "
            "if later batches bring more, name them in the library's classes="
        )


def refuse_continuous(classes: Array, rows: float) -> None:
    """A numeric target under the default loss would quietly become hundreds of classes."""
    if len(classes) > 20 and classes.dtype.kind in "iuf":
        if (classes % 1).any() or len(classes) > max(100, rows / 2):
            raise DataError(
                f"the labels are {len(classes):,} different numbers ({describe(classes)}); "
                f"{_FOR_NUMBERS}"
            )


def versus_rest(truth: Truth, k: int) -> Truth:
    """Return the targets of class k against the others."""
    held, importance = truth.has(k), truth.importance
    if truth.sets.several and truth.sets.emphasis[k] != 1:
        emphasis = np.where(held, truth.sets.emphasis[k] or 1.0, 1.0)
        held &= truth.sets.emphasis[k] > 0
        importance = emphasis if importance is None else emphasis * importance
    return Truth(signs(held), importance)
