"""What all the rows hold between them, and so the task and the columns that a model must have."""

import math
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset, LabelLists
from ..data.checks import checked_rows, checked_targets
from ..data.importance import counted_rows, weights_of_classes
from ..data.labels import classes_and_codes, encode, joined
from ..data.matrix import INT32, INT64, with_precision
from ..data.multilabel import as_lists
from ..data.order import distinct
from ..data.task import Task
from ..errors import DataError
from ..model import Model
from ..trainer.batch import (
    Request,
    carried_weights,
    refuse_continuous,
    refuse_empty,
    refuse_rounded,
    require_two_classes,
)
from .parts import Parts


class Census(NamedTuple):
    """Sums over the rows that have any weight."""

    height: int
    width: int
    precision: Precision
    used: Array | None  # the columns that have entries; None for dense rows
    multilabel: bool
    classes: Array
    totals: Array  # each class's weight; for a regression, the weights and the weighted targets

    def one_row(self) -> Rows:
        """Return a row with every column that any has, for a model to make room for."""
        used = np.arange(self.width, dtype=INT32) if self.used is None else self.used
        starts = np.array([0, len(used)], INT64)
        values = np.ones(len(used), self.precision)
        return Rows(values, used, starts, 1, self.width, self.used is None)


def survey(parts: Parts, request: Request, model: Model | None) -> tuple[Census, Task]:
    """Check the parts, and drop their rows of weight 0. The model to carry on from is unchanged."""
    if model is not None and model.training.classes_fixed:
        request = replace(request, classes=model.classes)
    precision = None if model is None else model.weights.precision
    parts.keep(partial(_checked, request=request, precision=precision))
    if not parts.held:
        raise DataError("every row has weight 0")
    counted = parts.cluster.map(partial(_count, request=request), parts.held)
    census: Census = parts.cluster.reduce(_add_all, counted)
    refuse_empty(census.height, census.width, False)
    if request.regression:
        return census, Task()
    task = _classify(census, request, model)
    if not task.multilabel and 0 in (task.class_weights or ()):
        parts.keep(partial(_weighty, task=task))
        if not parts.held:
            raise DataError("class_weight gives every row weight 0")
    return census._replace(height=sum(parts.heights)), task


def classes_of(parts: Parts) -> Array | None:
    """Return the labels that occur, or None if rows have lists of them."""
    classes: Array | None = parts.cluster.reduce(_united, parts.cluster.map(_labels, parts.held))
    return classes


def _labels(data: Dataset) -> Array | None:
    return None if isinstance(data.y, LabelLists) else np.unique(data.y)


def _united(*parts: Any) -> Array | None:
    return None if any(each is None for each in parts) else reduce(joined, parts)


def _classify(census: Census, request: Request, model: Model | None) -> Task:
    task = model.task if model else Task(request.classes, multilabel=census.multilabel)
    if census.multilabel and not task.multilabel:
        raise DataError("the rows have lists of labels, but this model takes one label a row")
    classes = census.classes if task.classes is None else joined(task.classes, census.classes)
    classes = classes if request.classes is None else request.classes
    require_two_classes(classes)
    if not (request.classes is not None or request.per_class or task.multilabel):
        refuse_continuous(classes, census.height + (model.training.clock.steps if model else 0))
    codes, strict = encode(census.classes, classes), not request.feed
    weights = weights_of_classes(request.class_weight, classes, codes, census.totals, strict)
    if request.class_weight == "balanced" and weights and model and model.training.is_balanced:
        weights = carried_weights(model, classes, weights)
    return replace(task, per_class=task.per_class or request.per_class).over(classes, weights)


def _checked(data: Dataset, request: Request, precision: Precision | None) -> Dataset:
    """Check a part while its rows still have the numbers that the user knows them by."""
    rows = data.rows() if precision is None else with_precision(data.rows(), precision)
    rows, y = checked_rows(rows, fastest_backend())[0], data.y
    if request.regression:
        y = checked_targets(Task().shaped(y), rows.height, rows.values.dtype)
    else:
        _class_totals(data, request)
    data = data.with_rows(rows, y, data.sample_weight, None)
    counted = counted_rows(data.sample_weight)
    return data if counted is None else data.take(counted)


def _class_totals(data: Dataset, request: Request) -> tuple[Array, Array]:
    labels = data.y if request.classes is None else as_lists(data.y).among(request.classes)
    lists, fixed = as_lists(labels), request.classes is not None
    owners = lists.row_numbers()
    weights = None if data.sample_weight is None else data.sample_weight[owners]
    known = request.classes if fixed else lists.classes
    classes, codes = classes_and_codes(lists.labels, counted_rows(weights), known, fixed, owners)
    if data.source is not None and len(classes):
        refuse_rounded(classes, data.source)
    if not (fixed or request.per_class or isinstance(data.y, LabelLists)):
        refuse_continuous(classes, math.inf)  # before every target travels as a class
    return classes, np.bincount(codes + 1, weights, len(classes) + 1)[1:].astype(float)


def _count(data: Dataset, request: Request) -> Census:
    rows = data.rows()
    if request.regression:
        weights = np.ones(len(data)) if data.sample_weight is None else data.sample_weight
        classes, totals = np.empty(0), np.array([weights.sum(), (weights * data.y).sum()])
    else:
        classes, totals = _class_totals(data, request)
    used = None if rows.dense else _used_columns(rows)
    several = isinstance(data.y, LabelLists)
    return Census(rows.height, rows.width, rows.values.dtype, used, several, classes, totals)


def _used_columns(rows: Rows) -> Array:
    if rows.width > 8 * len(rows.columns):
        return distinct(rows.columns)
    seen = np.zeros(rows.width, bool)
    seen[rows.columns] = True
    return np.flatnonzero(seen).astype(INT32)


def _add_all(*parts: Census) -> Census:
    return reduce(_add, parts)


def _add(a: Census, b: Census) -> Census:
    if len(a.classes) and len(b.classes):
        classes = joined(a.classes, b.classes)
        totals = np.zeros(len(classes))
        for each in (a, b):
            totals[encode(each.classes, classes)] += each.totals
    elif len(a.totals) == len(b.totals):
        classes, totals = a.classes, a.totals + b.totals
    else:  # one part's lists of labels are all empty
        classes, totals = (a.classes, a.totals) if len(a.classes) else (b.classes, b.totals)
    used = None if a.used is None or b.used is None else distinct(np.append(a.used, b.used))
    size = (a.height + b.height, max(a.width, b.width), max(a.precision, b.precision))
    return Census(*size, used, a.multilabel or b.multilabel, classes, totals)


def _weighty(data: Dataset, task: Task) -> Dataset:
    truth = task.truth_of(data, len(data), data.rows().values.dtype, whole=False)
    counted = counted_rows(truth.importance)
    return data if counted is None else data.take(counted)
