"""The rows of one call to `train`, checked and ready. Preparing them changes no model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops.examples import Examples

from ..data import Dataset, LabelLists
from ..data.checks import checked_importance, checked_rows, checked_targets
from ..data.importance import ClassWeight, counted_rows, weights_of_classes
from ..data.labels import as_labels, classes_and_codes, describe, find_classes
from ..data.matrix import INT32, with_precision
from ..data.multilabel import read_labels
from ..data.task import Task, Truth
from ..errors import DataError
from ..model import Model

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


@dataclass(frozen=True)
class Request:
    """What a call asks to be learned."""

    regression: bool = False
    per_class: bool = False  # even for two classes
    class_weight: ClassWeight = None
    classes: Array | None = None  # if the user fixed them
    feed: bool = False  # later batches may bring more


def given_classes(classes: Any) -> Array:
    """Return a user's list of classes, sorted."""
    labels = classes if hasattr(classes, "dtype") else list(classes)
    return find_classes(as_labels(labels, name="classes"))[0]


def prepare(
    data: Dataset, model: Model | None, request: Request, backend: Backend
) -> tuple[Task, Batch]:
    """Check a call's data. Return the task that the model will have, and the batch."""
    data = data if model is None else model.featured(data)
    rows = data.rows()
    labels = read_labels(data.labels(), rows.height)
    if model is not None:
        if data.source is None and rows.width < model.n_features:
            model.check_width(rows.width)
        rows = with_precision(rows, model.weights.precision)
    else:
        refuse_empty(rows.height, rows.width, data.source is not None)
    importance = checked_importance(data.sample_weight, rows.height)
    if model is None and importance is not None and not importance.any():
        raise DataError("every row has weight 0")
    if request.regression:
        task = Task()
        targets = checked_targets(task.shaped(labels), rows.height, rows.values.dtype)
        truth = Truth(targets, importance)
    else:
        task, truth = _classify(labels, importance, model, request)
        if data.source is not None and task.classes is not None:
            refuse_rounded(task.classes, data.source)
    order = counted_rows(truth.importance)
    order = np.arange(rows.height, dtype=INT32) if order is None else order
    if model is None and not len(order):
        raise DataError("class_weight gives every row weight 0")
    if data.norms is not None and data.norms.dtype == rows.values.dtype:
        return task, Batch(rows, data.norms, truth, order)
    return task, Batch(*checked_rows(rows, backend), truth, order)


def refuse_empty(height: int, width: int, from_text: bool) -> None:
    if not height or not width:
        hint = "; CSV is not svmlight's LABEL INDEX:VALUE ..." * bool(height and from_text)
        raise DataError(f"there are no {'features' if height else 'rows'} to learn from{hint}")


def _classify(
    labels: Array | LabelLists, importance: Array | None, model: Model | None, request: Request
) -> tuple[Task, Truth]:
    task = model.task if model else Task(request.classes, multilabel=isinstance(labels, LabelLists))
    fixed = request.classes is not None or (model is not None and model.training.classes_fixed)
    labels = task.shaped(labels)
    if isinstance(labels, LabelLists):
        row_of, flat_labels = labels.row_numbers(), labels.labels
        counts = None if importance is None else importance[row_of]
        known = labels.classes if task.classes is None else task.classes
    else:
        row_of, flat_labels, counts, known = None, labels, importance, task.classes
    classes, codes = classes_and_codes(flat_labels, counted_rows(counts), known, fixed, row_of)
    require_two_classes(classes)
    if model is None and task.multilabel and not fixed and len(codes) == len(classes) * len(labels):
        if (np.bincount(codes + 1)[1:] == len(labels)).all():
            raise DataError("every row has every label; if y is a matrix, pass it as an array")
    if not (fixed or request.per_class or task.multilabel):
        refuse_continuous(classes, len(codes) + (model.training.clock.steps if model else 0))

    weights = weights_of_classes(
        request.class_weight, classes, codes, counts, fixed or not request.feed
    )
    if request.class_weight == "balanced" and model is not None and weights is not None:
        if model.training.is_balanced:  # they stay as they were first counted
            weights = carried_weights(model, classes, weights)
        elif len(np.unique(codes)) < 2:  # nothing to balance yet
            weights = None
    task = replace(task, per_class=task.per_class or request.per_class).over(classes, weights)
    return task, task.truth(labels, codes, importance)


def carried_weights(model: Model, classes: Array, new: list[float]) -> list[float]:
    """Return the model's class weights for the classes that it has, and new ones for the rest."""
    assert model.classes is not None and model.training.class_weights is not None
    old = dict(zip(model.classes.tolist(), model.training.class_weights, strict=True))
    return [old.get(label, weight) for label, weight in zip(classes.tolist(), new, strict=True)]


def require_two_classes(classes: Array) -> None:
    if len(classes) < 2:
        found = f"is only one class ({describe(classes)})" if len(classes) else "are no labels"
        raise DataError(
            f"there {found}, so nothing to tell apart; "
            "if later batches bring more, name them in the library's classes="
        )


def refuse_rounded(classes: Array, source: str) -> None:
    """A file's labels are read as float64, which would merge long identifiers."""
    if classes.dtype.kind in "if" and np.abs(classes).max() >= 2**53:
        raise DataError(f"{source} has class labels beyond ±2^53, which lose digits; renumber them")


def refuse_continuous(classes: Array, rows: float) -> None:
    """A numeric target under the default loss would quietly become hundreds of classes."""
    if len(classes) > 20 and classes.dtype.kind in "iuf":
        if (classes % 1).any() or len(classes) > max(100, rows / 2):
            raise DataError(
                f"the labels are {len(classes):,} different numbers ({describe(classes)}); for a "
                "numeric target choose a loss such as squared, and for classes use OVA (-c ova)"
            )
