"""Learning from one row at a time, with everything but the row prepared in advance."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.checks import NO_ROW, check_rows
from bolt_backends.loops.examples import Examples
from bolt_backends.registry import get_backend

from ..data.checks import (
    LARGEST_WEIGHT,
    checked_importance,
    checked_rows,
    checked_targets,
    has_repeats,
    largest_target,
    refuse_row,
)
from ..data.importance import weights_of_classes
from ..data.labels import as_labels, classes_and_codes
from ..data.matrix import MAX_WIDTH
from ..data.multilabel import COLLECTIONS, read_labels
from ..data.row import as_row, new_tuple
from ..data.task import ONE_LABEL_EACH, Truth
from ..model import Model
from .batch import Batch, carried_weights
from .epochs import Stepper, require_finite

if TYPE_CHECKING:
    from .online import OnlineTrainer

FIRST_BATCH = 256  # rows: one alone says too little about the data's scale


class Feed:
    """A batch of one row, refilled for each step. It runs the same loops as `train`."""

    def __init__(self, trainer: "OnlineTrainer", model: Model) -> None:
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
        self._set_task(model.classes)

    def _set_task(self, classes: Array | None) -> None:
        """Look up, once, each label's target and weight."""
        task, option = self.model.task, self.trainer.class_weight
        self.known: dict[Any, tuple[float, float]] = {}
        self.sets, self.step = ONE_LABEL_EACH, None
        if classes is not None:
            count, per_class = len(classes), task.over(classes).per_class
            if per_class and not self.trainer.fused:
                raise ValueError("this trainer takes many classes only in batches; use train")
            weights = weights_of_classes(
                option, classes, np.arange(count), None, self.model.training.classes_fixed
            )
            if weights is not None and option == "balanced":
                weights = carried_weights(self.model, classes, weights)
            task = task.over(classes, weights)
            pairs = zip(
                range(count) if per_class else (-1, 1), weights or [1.0] * count, strict=True
            )
            self.known = dict(zip(classes.tolist(), pairs, strict=True))
            if task.multilabel:
                self.sets = task.label_sets(np.zeros(2, np.int64), np.zeros(count, np.int32))
        self.task = task

    def learn(self, x: Any, y: Any, importance: float) -> None:
        x = self.model.one_row(x) if self.model.features else x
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
                self.model.check_width(width)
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
        step = self.step or self._bind(rows)
        examples = new_tuple(Examples, (rows, self.targets, self.norms, self.importance, True))
        require_finite(step(examples, self.order, 1))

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

    def _bind(self, rows: Rows) -> Stepper:
        self.trainer.adopt(self.model, self.task, self.backend)
        self.model.feed = self
        state = self.model.training
        seen = [[float(self.norms[0]), float(self.targets[0]), float(self.importance[0])]]
        if state.first_rows or not state.clock.first_step:
            seen = state.first_rows = [*state.first_rows, *seen]
            if len(seen).bit_count() == 1:  # measure again each time that they have doubled
                state.clock.first_step = 0.0
        if state.clock.first_step:
            seen = seen[-1:]
        norms, targets, importance = np.array(seen).T.copy()
        truth, order = Truth(targets, importance, self.sets), np.arange(len(seen))
        batch = Batch(rows._replace(height=len(seen)), norms, truth, order)
        step = self.trainer.begin(self.model, batch, None)
        if len(state.first_rows) >= FIRST_BATCH:
            state.first_rows = []
        if state.clock.first_step and not state.first_rows:
            self.step = step
        return step
