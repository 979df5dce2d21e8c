"""Learning from one row at a time, with everything but the row prepared in advance."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bolt_backends.datatypes import Rows
from bolt_backends.loops.checks import NO_ROW, check_rows
from bolt_backends.loops.examples import Examples
from bolt_backends.registry import get_backend

from ..data.checks import (
    checked_importance,
    checked_rows,
    checked_targets,
    has_repeats,
    largest_target,
    refuse_row,
)
from ..data.labels import describe
from ..data.matrix import MAX_WIDTH
from ..data.row import as_row, new_tuple
from ..errors import DataError
from ..model import LinearModel
from .batch import Batch
from .epochs import Stepper, require_finite

if TYPE_CHECKING:
    from .online import OnlineTrainer


class Feed:
    """A batch of one row, refilled for each step. It runs the same loops as `train`."""

    def __init__(self, trainer: "OnlineTrainer", model: LinearModel) -> None:
        self.trainer, self.model = trainer, model
        self.backend, self.precision = get_backend(trainer.backend), model.weights.precision
        self.check = self.backend.bind(check_rows, self.precision)
        self.starts, self.order = np.zeros(2, np.int64), np.zeros(1, np.int32)
        self.targets, self.importance = np.zeros(1), np.ones(1)
        self.norms = np.zeros(1, self.precision)
        self.largest_target = largest_target(self.precision)
        self.step: Stepper | None = None

        self.class_weights: list[float] | None = None
        self.known: dict[Any, tuple[float, float]] | None = None  # each label's target and weight
        if model.classes is not None:
            if trainer.class_weight == "balanced" != model.training.options.get("class_weight"):
                raise ValueError("one row cannot be balanced; give class_weight as a dict")
            self.class_weights = trainer.class_weights_for(model, self.order, None)
            pairs = zip((-1.0, 1.0), self.class_weights or (1.0, 1.0), strict=True)
            self.known = dict(zip(model.classes.tolist(), pairs, strict=True))

    def learn(self, x: Any, y: Any, importance: float) -> None:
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
        if dense and width < store.n_features:
            self.model.check_width(width)
        if not 0.0 <= importance < math.inf:
            checked_importance([importance], 1)
        self.targets[0], class_weight = self._target(y)
        importance *= class_weight
        if not importance:
            return
        self.importance[0] = importance

        if width > store.n_features or store.column_map is not None:
            view, rows = store.view, store.make_room(rows, width)
            if store.view is not view:
                self.step = None
        step = self.step or self._bind(rows)
        examples = new_tuple(Examples, (rows, self.targets, self.norms, self.importance, True))
        require_finite(step(examples, self.order, 1))

    def _target(self, y: Any) -> tuple[float, float]:
        if self.known is not None:
            if y in self.known:
                return self.known[y]
            assert self.model.classes is not None
            raise DataError(f"label {y!r} is not among the classes {describe(self.model.classes)}")
        if type(y) is float and abs(y) <= self.largest_target:
            return y, 1.0
        return checked_targets([y], 1, self.precision)[0], 1.0

    def _bind(self, rows: Rows) -> Stepper:
        trainer, model = self.trainer, self.model
        trainer.adopt(model, self.backend, self.class_weights)
        model.feed = self
        trainer.plan(
            model, Batch(rows, self.norms, self.targets, self.importance, self.order), None
        )
        step = trainer.stepper(model, self.backend)
        if model.training.clock.first_step:  # an empty row has no scale to set the step by
            self.step = step
        return step
