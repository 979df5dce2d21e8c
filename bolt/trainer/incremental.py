"""Incremental training on a row or a small batch at a time, with all else prepared in advance."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.checks import NO_ROW, check_rows
from bolt_backends.loops.examples import Examples
from bolt_backends.loops.shuffle import shuffle
from bolt_backends.registry import fastest, get_backend

from ..data.checks import (
    LARGEST_WEIGHT,
    checked_importance,
    checked_rows,
    checked_targets,
    has_repeats,
    largest_target,
    refuse_row,
)
from ..data.labels import as_labels, classes_and_codes, encode
from ..data.matrix import INT32, MAX_WIDTH, as_rows, with_precision
from ..data.multilabel import COLLECTIONS, read_labels
from ..data.profile import LabelCounts
from ..data.row import as_row, new_tuple
from ..data.task import ONE_LABEL_EACH, Truth, weighted_by_class
from ..model import Model
from ..model.base import checked_model
from ..model.scoring import check_width, one_row
from .algorithm import OnlineAlgorithm, Stepper
from .batch import Batch, Request, choose_task
from .executors import require_finite_loss
from .shuffling import FEWEST_ROWS
from .threads import SLICE_WORK

FIRST_BATCH = 256  # rows: one alone says too little about the data's scale


def is_plain_batch(X: Any, y: Any) -> bool:
    return type(y) is np.ndarray and y.ndim == 1 and (type(X) is np.ndarray or hasattr(X, "tocsr"))


class RowLearner:
    """What calls with the same trainer and model share. It runs the same loops as a whole fit."""

    def __init__(self, trainer: OnlineAlgorithm, model: Model) -> None:
        if trainer.class_weight == "balanced" and not model.training.is_balanced:
            raise ValueError("one row cannot be balanced; give class_weight as a dict")
        self.trainer, self.model = trainer, model
        self.backend, self.precision = get_backend(trainer.backend), model.weights.precision
        self.check = self.backend.bind(check_rows, self.precision)
        self.starts, self.order = np.zeros(2, np.int64), np.zeros(1, np.int32)
        self.targets, self.importance = np.zeros(1), np.ones(1)
        self.norms = np.zeros(1, self.precision)
        self.largest_target = largest_target(self.precision)
        self.step: Stepper | None = None
        self.bound: tuple[Any, Any] = (None, None)  # the weights and the clock that it steps on
        self.is_measuring = True  # whether the first rows may still be setting the defaults
        self._set_task(model.classes)

    def _set_task(self, classes: Array | None) -> None:
        """Look up, once, each label's target and weight."""
        task, option = self.model.task, self.trainer.class_weight
        self.known: dict[Any, tuple[float, float]] = {}
        self.sets, self.step = ONE_LABEL_EACH, None
        if classes is not None:
            count, per_class = len(classes), task.over(classes).per_class
            if per_class and not self.trainer._has_many_class_loop:
                raise ValueError("this trainer takes many classes only in batches; use train")
            request = Request(class_weight=option, trusts_labels=True, may_grow=True)
            each_once = LabelCounts(classes, np.ones(count), np.ones(count), task.multilabel)
            weights = choose_task(each_once, request.continuing(self.model)).class_weights
            task = task.over(classes, weights)
            pairs = zip(
                range(count) if per_class else (-1, 1), weights or [1.0] * count, strict=True
            )
            self.known = dict(zip(classes.tolist(), pairs, strict=True))
            if task.multilabel:
                self.sets = task.label_sets(np.zeros(2, np.int64), np.zeros(count, np.int32))
        self.task = task
        self.by_class = np.array([*self.known.values()], float).T.copy()

    def learn_row(self, x: Any, y: Any, importance: float) -> None:
        if self.model.features or self.model.column_names:
            x = one_row(self.model, x)
        values, columns, _, size, dense = as_row(x, self.precision)
        self.starts[1] = size
        rows = new_tuple(
            Rows, (values, columns, self.starts, 1, size if dense else MAX_WIDTH, dense)
        )
        bad_row, width, unsorted = self.check(rows, self.norms)
        if bad_row != NO_ROW:
            refuse_row(rows, 0)
        if unsorted and type(x) is not dict and has_repeats(rows, unsorted, self.backend):
            rows, self.norms = checked_rows(rows, self.backend)
        store = self.model.weights
        if type(x) is not tuple and (dense or hasattr(x, "tocsr")):  # it has a width of its own
            width = size if dense else x.shape[-1]
            if width < store.n_features:
                check_width(self.model, width)
        if not 0.0 <= importance <= LARGEST_WEIGHT:
            checked_importance([importance], 1)
        if not importance:
            return
        self.targets[0], class_weight = self._target(y)
        importance *= class_weight
        if not importance:
            return
        self.importance[0] = importance

        if width > store.n_features or store.column_map is not None:
            view, rows = (
                store.view,
                store.make_room(rows, width, store.view.averaged, self.task.outputs),
            )
            if store.view is not view:
                self.step = None
        if self.is_measuring:
            self._measure()
        step = self.step or self._bind(self._first_batch(rows))
        examples = new_tuple(Examples, (rows, self.targets, self.norms, self.importance, True))
        require_finite_loss(step(examples, self.order, 1))

    def learn_batch(self, X: Any, y: Array, sample_weight: Any) -> bool:
        """Take one pass, if the batch is small and brings nothing new. Tell whether it did."""
        model, store, state = self.model, self.model.weights, self.model.training
        settled = state.clock.initial_rate and not state.first_rows and not model.features
        if not settled or model.multilabel or not 0 < len(y) < FEWEST_ROWS:
            return False
        rows = as_rows(X)
        fits = (rows.height, rows.width) == (len(y), store.n_features)
        if not fits or len(rows.values) > SLICE_WORK or self.task.outputs != store.view.outputs:
            return False
        truth = self._truth(y, sample_weight)
        if truth is None:
            return False
        rows, norms = checked_rows(with_precision(rows, self.precision), self.backend)
        if store.column_map is not None:
            rows = store.make_room(rows, rows.width, store.view.averaged, self.task.outputs)
        batch = Batch(rows, norms, truth, np.arange(rows.height, dtype=INT32))
        is_bound = self.bound[0] is store.view and self.bound[1] is state.clock
        step = (is_bound and self.step) or self._bind(batch)
        if self.trainer.shuffle:
            fastest(shuffle)(batch.order, rows.height, int(self.trainer.seed), state.epochs)
        loss = step(batch.examples(), batch.order, rows.height)
        require_finite_loss(loss)
        state.add_epoch(rows.height, loss / truth.total_weight, None)
        return True

    def _truth(self, y: Array, sample_weight: Any) -> Truth | None:
        """Return None unless every label is known and every row counts."""
        classes, importance = self.task.classes, checked_importance(sample_weight, len(y))
        if y.dtype == object and not isinstance(y[0], str):  # perhaps lists of labels
            return None
        if classes is None:
            targets = checked_targets(y, len(y), self.precision)
        else:
            codes = encode(y, classes)
            if codes.min() < 0:
                return None
            targets = self.by_class[0].take(codes)
            importance = weighted_by_class(importance, self.task.class_weights, codes)
        return Truth(targets, importance) if importance is None or importance.all() else None

    def _target(self, y: Any) -> tuple[float, float]:
        if not self.known:
            if type(y) is float and abs(y) <= self.largest_target:
                return y, 1.0
            return checked_targets([y], 1, self.precision)[0], 1.0
        if self.sets.several:
            labels = set(y) if isinstance(y, COLLECTIONS) else {y}
            if isinstance(y, np.ndarray | list) and len(labels) < len(y):  # perhaps 0s and 1s
                labels = set(self.task.shaped(read_labels([y]))[0])
            if not labels <= self.known.keys():
                self._add_classes(list(labels - self.known.keys()))
            self.sets.starts[1] = len(labels)
            self.sets.classes[: len(labels)] = [self.known[label][0] for label in labels]
            return 0.0, 1.0
        try:
            return self.known[y]
        except (KeyError, TypeError):
            label = self.task.shaped(read_labels([y], 1))
        self._add_classes(label)
        return self.known[np.asarray(label).item(0)]

    def _add_classes(self, labels: Any) -> None:
        known, fixed = self.task.classes, self.model.training.classes_fixed
        self._set_task(classes_and_codes(as_labels(labels), None, known, fixed, None)[0])

    def _measure(self) -> None:
        """Note one of the first rows. Each time that they have doubled, they set the defaults."""
        state = self.model.training
        self.is_measuring = bool(state.first_rows or not state.clock.initial_rate)
        if self.is_measuring:
            state.first_rows.append(self._facts())
            if len(state.first_rows).bit_count() == 1 or not state.clock.initial_rate:
                state.clock.initial_rate, self.step = 0.0, None

    def _facts(self) -> list[float]:
        return [float(self.norms[0]), float(self.targets[0]), float(self.importance[0])]

    def _first_batch(self, rows: Rows) -> Batch:
        state = self.model.training
        seen = [self._facts()] if state.clock.initial_rate else state.first_rows
        norms, targets, importance = np.array(seen).T.copy()
        truth, order = Truth(targets, importance, self.sets), np.arange(len(seen))
        return Batch(rows._replace(height=len(seen)), norms, truth, order)

    def _bind(self, batch: Batch) -> Stepper:
        model, state = self.model, self.model.training
        self.trainer._adopt(model, self.task)
        self.trainer._start_run(model)
        model._row_learner = self
        self.step = self.trainer._begin(model, batch, None)
        self.bound = model.weights.view, state.clock
        if len(state.first_rows) >= FIRST_BATCH:
            state.first_rows = []
        return self.step


def learner_for(trainer: OnlineAlgorithm, model: Model) -> RowLearner:
    learner: RowLearner | None = getattr(model, "_row_learner", None)
    if learner is None or learner.trainer is not trainer:
        trainer._check_can_continue(checked_model(model))
        learner = model._row_learner = RowLearner(trainer, model)
    return learner
