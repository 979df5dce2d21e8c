"""What online trainers share: their common options, and the course of a call to `train`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, PRECISIONS, Array, Precision
from bolt_backends.interface import Backend
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data import Dataset, as_dataset
from ..data.checks import checked_importance, checked_rows, checked_targets
from ..data.importance import ClassWeight, counted_rows, weighted_by_class, weights_of_classes
from ..data.labels import as_labels, describe, signs
from ..data.matrix import INT32, with_precision
from ..errors import DataError
from ..model import LinearModel
from ..model.losses import is_regression, loss_name
from ..model.training import TrainingState
from ..model.weights import WeightStore
from .batch import Batch, class_codes, given_classes, require_two_classes
from .epochs import Callback, Progress, Stepper, run_epochs
from .feed import Feed
from .options import require_choice, require_count, require_number
from .sanity import warn_if_worse_than_constant
from .stopping import Stopping, Validation, hold_out

FEWEST_EPOCHS, MOST_EPOCHS, ENOUGH_STEPS = 5, 100, 100_000


@dataclass(frozen=True, kw_only=True)
class OnlineTrainer(ABC):
    """The options and methods of every trainer that learns a row at a time.

    Attributes:
        epochs: Passes over the rows. By default 5, or up to 100 on small data, so as to take
            100,000 steps; up to 100 when stopping early; and 1 on a feed or when carrying on.
        bias: Whether to learn a bias. It is never penalised.
        shuffle: Whether each epoch visits the rows in a new random order.
        seed: Decides those orders, and the rows that are held out.
        class_weight: "balanced", or a weight for each class. It multiplies the sample weights.
        tol: Stop once the loss has failed to fall by this share of its best for `patience` epochs.
        holdout: Set this share of the rows aside, and stop on their loss.
        patience: How many epochs without progress end a run.
        threads: The number of threads that take steps. Only 1 is supported.
        backend: A name from `bolt.available_backends()`, or "auto".
    """

    epochs: int | None = None
    bias: bool = True
    shuffle: bool = True
    seed: int = 0
    class_weight: ClassWeight = None
    tol: float | None = None
    holdout: float | None = None
    patience: int = 3
    threads: int = 1
    backend: str = "auto"

    def __post_init__(self) -> None:
        if self.epochs is not None:
            require_count("epochs", self.epochs)
        require_choice("bias", self.bias, (True, False))
        require_choice("shuffle", self.shuffle, (True, False))
        require_count("seed", self.seed, 0)
        if self.tol is not None:
            require_number("tol", self.tol, most=1)
        if self.holdout is not None:
            require_number("holdout", self.holdout, positive=True, most=1)
        require_count("patience", self.patience)
        require_choice("threads", self.threads, (1,))
        if isinstance(self.class_weight, Mapping):
            object.__setattr__(self, "class_weight", dict(self.class_weight))
            for label, weight in self.class_weight.items():
                require_number(f"the weight of class {label!r}", weight)
        elif self.class_weight not in (None, "balanced"):
            raise ValueError(
                f"class_weight must be 'balanced' or a dict, not {self.class_weight!r}"
            )
        if self.class_weight is not None and is_regression(self.objective):
            raise ValueError("class_weight needs a loss for classes; use sample_weight instead")
        if self.backend != "auto":
            get_backend(self.backend)

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """What the trainer minimises."""

    @abstractmethod
    def plan(self, model: LinearModel, batch: Batch, steps: int | None) -> None:
        """Set the model's schedule for a run of this many steps, or an open-ended one."""

    @abstractmethod
    def stepper(self, model: LinearModel, backend: Backend) -> Stepper:
        """Return the example loop, bound to the model's present arrays."""

    def is_feed(self, carrying_on: bool) -> bool:
        """Tell whether a call is one part of an open-ended run, and not a whole fit."""
        return carrying_on

    @property
    def rows_per_step(self) -> int:
        return 1

    def train(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        model: LinearModel | None = None,
        classes: Any = None,
        validation: Dataset | tuple[Any, ...] | None = None,
        callback: Callback | None = None,
        progress: Progress | None = None,
    ) -> LinearModel:
        """Train a new model, or carry on training one in place. Return the model.

        Args:
            X: A `Dataset`, a SciPy sparse matrix, or anything that NumPy reads as a matrix.
            y: A label or a target for each row.
            sample_weight: A weight for each row, which multiplies its loss.
            model: The model to carry on from. Bad input leaves it as it was.
            classes: All the classes, if these rows may not show them all.
            validation: A `Dataset`, or `(X, y)`, to stop on. The best epoch's weights are kept.
            callback: Called as `callback(model, epoch)` after each epoch. True stops the run.
            progress: Called as `progress(rows_done, rows_planned)` many times a second.
        """
        backend, data = get_backend(self.backend), as_dataset(X, y, sample_weight)
        carrying_on = model is not None
        model, batch, class_weights = self._prepare(data, model, classes, backend)
        held = self._validation(validation, model, batch, class_weights)
        if not len(batch.order):
            return model

        # Every check has passed, so the model may now change.
        feed, stops_early = self.is_feed(carrying_on), held is not None or self.tol is not None
        epochs = self.epochs or self._default_epochs(len(batch.order), feed, stops_early)
        self.adopt(model, backend, class_weights)
        batch.rows = model.weights.make_room(batch.rows, batch.rows.width)
        self.plan(model, batch, None if feed or stops_early else epochs * len(batch.order))
        stopping = Stopping(self.tol, self.patience, held) if stops_early else None
        step = self.stepper(model, backend)
        run_epochs(self, model, batch, step, epochs, stopping, callback, progress)
        if not feed:
            model.weights.settle()
            warn_if_worse_than_constant(model, batch)
        return model

    def start(self, classes: Any = None, dtype: Any = FLOAT32) -> LinearModel:
        """Return a model that has learned nothing, to feed with `learn_one` or `train`.

        Args:
            classes: The classes, unless the loss is for regression.
            dtype: The weights' precision: float32 or float64.
        """
        require_choice("dtype", np.dtype(dtype), PRECISIONS)
        if classes is None and not is_regression(self.objective):
            raise ValueError("name the classes, as in start(classes=[0, 1])")
        return self._new_model(self._fixed_classes(classes), np.dtype(dtype), fixed=True)

    def learn_one(self, x: Any, y: Any, model: LinearModel, sample_weight: float = 1.0) -> None:
        """Take one step of an open-ended run. The row is in any form that `predict_one` takes."""
        feed = model.feed
        if feed is None or feed.trainer is not self:
            self._check_can_continue(model)
            feed = model.feed = Feed(self, model)
        feed.learn(x, y, sample_weight)

    def adopt(
        self, model: LinearModel, backend: Backend, class_weights: list[float] | None
    ) -> None:
        """Make this the trainer that a model is being trained by."""
        model.objective, model.feed = self.objective, None
        model.use_backend(backend)
        state = model.training
        state.trainer, state.options = type(self).__name__, self._options
        state.class_weights = class_weights

    @cached_property
    def _options(self) -> dict[str, Any]:
        """The options that shape a model. Weights by class are in its state, in class order."""
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        del options["backend"], options["threads"]
        if isinstance(self.class_weight, Mapping):
            del options["class_weight"]
        return options

    def class_weights_for(
        self, model: LinearModel, codes: Array, importance: Array | None
    ) -> list[float] | None:
        """Return the weight of each class. Balanced ones stay as they were first counted."""
        state = model.training
        if self.class_weight == "balanced" == state.options.get("class_weight"):
            return state.class_weights
        assert model.classes is not None
        return weights_of_classes(self.class_weight, model.classes, codes, importance)

    def _prepare(
        self, data: Dataset, model: LinearModel | None, classes: Any, backend: Backend
    ) -> tuple[LinearModel, Batch, list[float] | None]:
        rows, y, known = data.rows(), data.labels(), self._fixed_classes(classes)
        whole_fit = model is None
        if model is not None:
            self._check_can_continue(model, known)
            if data.source is None and rows.width < model.n_features:
                model.check_width(rows.width)
            rows, known = with_precision(rows, model.weights.precision), model.classes
        elif not rows.height or not rows.width:
            raise DataError(f"there are no {'features' if rows.height else 'rows'} to learn from")
        precision = rows.values.dtype
        importance = checked_importance(data.sample_weight, rows.height)
        counted = counted_rows(importance)
        if whole_fit and counted is not None and not len(counted):
            raise DataError("every row has weight 0")

        class_weights = None
        if is_regression(self.objective):
            targets = checked_targets(as_labels(y, rows.height), rows.height, precision)
            model = model or self._new_model(None, precision, fixed=True)
        else:
            found, codes = class_codes(as_labels(y, rows.height), known, counted)
            model = model or self._new_model(found, precision, fixed=known is not None)
            class_weights = self.class_weights_for(model, codes, importance)
            importance = weighted_by_class(importance, class_weights, codes)
            targets, counted = signs(codes), counted_rows(importance)
        order = np.arange(rows.height, dtype=INT32) if counted is None else counted
        if whole_fit and not len(order):
            raise DataError("class_weight gives every row weight 0")
        return model, Batch(*checked_rows(rows, backend), targets, importance, order), class_weights

    def _fixed_classes(self, classes: Any) -> Array | None:
        if classes is None:
            return None
        if is_regression(self.objective):
            raise ValueError(f"the {loss_name(self.objective)} loss is for regression, not classes")
        return given_classes(classes)

    def _new_model(self, classes: Array | None, precision: Precision, fixed: bool) -> LinearModel:
        if classes is not None:
            require_two_classes(classes)
        state = TrainingState(classes_fixed=fixed)
        return LinearModel(WeightStore(precision), classes, self.objective, state)

    def _check_can_continue(self, model: LinearModel, classes: Array | None = None) -> None:
        name, last = type(self).__name__, model.training.trainer
        if model.objective.loss != self.objective.loss or last not in (None, name):
            raise ValueError(
                f"the model was trained by {last or name} with the {model.loss} loss, "
                f"so {name} with the {loss_name(self.objective)} loss cannot carry on from it"
            )
        if classes is not None and model.classes is not None:
            if classes.tolist() != model.classes.tolist():
                raise DataError(f"the model's classes are {describe(model.classes)}")

    def _validation(
        self, given: Any, model: LinearModel, batch: Batch, class_weights: list[float] | None
    ) -> Validation | None:
        if self.holdout is not None and given is not None:
            raise ValueError("give either holdout or validation, not both")
        if self.holdout is not None:
            return hold_out(batch, self.holdout, self.seed)
        if given is None:
            return None
        data = given if isinstance(given, Dataset) else as_dataset(*given)
        return Validation.of(data, model, batch.rows.width, class_weights)

    @staticmethod
    def _default_epochs(rows: int, feed: bool, stops_early: bool) -> int:
        if stops_early:
            return MOST_EPOCHS
        return 1 if feed else min(max(math.ceil(ENOUGH_STEPS / rows), FEWEST_EPOCHS), MOST_EPOCHS)
