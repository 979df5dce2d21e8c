"""The course of a call to `train`, which all online trainers share."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from bolt_backends.datatypes import FLOAT32, PRECISIONS, Array, Precision
from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import Objective
from bolt_backends.loops.weights import late_share
from bolt_backends.registry import get_backend

from ..data import Dataset
from ..data.labels import describe
from ..data.stream import Batches, as_source
from ..data.task import Task
from ..errors import DataError
from ..model import GeneralizedLinearModel, LinearModel, Model
from ..model.generalized import add_classes
from ..model.losses import loss_name
from ..model.training import TrainingState
from ..model.weights import WeightStore
from ..options import require_choice
from .batch import Batch, Request, given_classes, prepare, require_two_classes
from .epochs import Callback, Progress, Run, Stepper, run_epochs
from .feed import Feed, is_plain_batch
from .options import OnlineOptions
from .sanity import warn_if_worse_than_constant
from .separate import train_separately, versus_rest
from .stopping import Stopping, Validation, validation_for
from .threads import FEWEST_ROWS, SharedSteps

MOST_EPOCHS, ENOUGH_STEPS = 100, 100_000
_ADVICE = "standardise the columns, shuffle the rows, or try more epochs or another reg"


class OnlineTrainer(OnlineOptions):
    """The methods of every trainer that learns a row at a time."""

    fused: ClassVar[bool] = True  # whether `stepper` can train many classes at once
    fewest_epochs: ClassVar[int] = 5

    @abstractmethod
    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        """Set the model's schedule for a run of this many steps, or an open-ended one."""

    @abstractmethod
    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        """Return the example loop, bound to the model's present arrays."""

    @abstractmethod
    def averages(self, planned: bool) -> bool:
        """Tell whether a run's model is the average of its steps."""

    def average_share(self, steps: int) -> float:
        return late_share(steps)

    def is_feed(self, carrying_on: bool) -> bool:
        """Tell whether a call is one part of an open-ended run, and not a whole fit."""
        return carrying_on

    def stopping(self, held: Validation | None, outputs: int) -> Stopping:
        return Stopping(self.tol, self.patience, held)

    @property
    def rows_per_step(self) -> int:
        return 1

    def train(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        model: Model | None = None,
        classes: Any = None,
        validation: Dataset | tuple[Any, ...] | None = None,
        callback: Callback | None = None,
        progress: Progress | None = None,
        monitor: Any = None,
        checkpoint: Any = None,
    ) -> Any:
        """Train a new model, or carry on training one in place. Return the model.

        It is a `LinearModel` for two classes or a regression, and otherwise a
        `GeneralizedLinearModel`. A trainer for two classes takes more by one versus all.

        Args:
            X: A `Dataset`, a stream, a SciPy sparse matrix, or what NumPy reads as a matrix.
            y: For each row a label, a target or a list of labels; or a matrix of 0 and 1.
            sample_weight: A weight for each row, which multiplies its loss.
            model: The model to carry on from. Bad input leaves it as it was, but a stream's
                leaves what was learned before it.
            classes: Fixes the classes. Otherwise the model grows as batches bring new ones.
            validation: A `Dataset`, or `(X, y)`, to stop on. The best epoch's weights are kept.
            callback: Called as `callback(model, epoch)` after each epoch. True stops the run.
            progress: Called as `progress(rows_done, rows_planned)` many times a second.
            monitor: On a stream, called with a `Status` after each window.
            checkpoint: On a stream, a `Checkpoint` that saves the run now and then, or resumes it.
        """
        extras = (classes, validation, callback, progress, monitor, checkpoint)
        if model is not None and self._feeds_plainly and is_plain_batch(X, y):
            plain = all(each is None for each in extras)
            if plain and self.feed_of(model).learn_batch(X, y, sample_weight):
                return model
        data = as_source(X, y, sample_weight)
        hooks: dict[str, Any] = {"callback": callback, "progress": progress}
        hooks |= {"monitor": monitor, "checkpoint": checkpoint}
        return self.learn_from(data, model=model, classes=classes, validation=validation, **hooks)

    def start(self, classes: Any = None, dtype: Any = FLOAT32, *, multilabel: bool = False) -> Any:
        """Return a model that has learned nothing, to feed with `learn_one` or `train`.

        Args:
            classes: All the classes, unless the loss is for regression.
            dtype: The weights' precision: float32 or float64.
            multilabel: Whether a row has any number of labels.
        """
        return self.blank(classes, dtype, multilabel, per_class=False)

    def learn_one(self, x: Any, y: Any, model: Model, sample_weight: float = 1.0) -> None:
        """Take one step of an open-ended run. The row is in any form that `predict_one` takes."""
        self.feed_of(model).learn(x, y, sample_weight)

    def feed_of(self, model: Model) -> Feed:
        feed: Feed | None = getattr(model, "feed", None)
        if feed is None or feed.trainer is not self:
            self._check_can_continue(model)
            feed = model.feed = Feed(self, model)
        return feed

    @cached_property
    def _feeds_plainly(self) -> bool:
        """Whether carrying on is one pass on one thread, and no more."""
        one_pass = self.epochs in (None, 1) and self.tol is None and self.holdout is None
        alike = self.fused and self.threads == 1 and self.class_weight != "balanced"
        usual = type(self).learn_from is OnlineTrainer.learn_from
        return self.is_feed(True) and one_pass and alike and usual

    def blank(self, classes: Any, dtype: Any, multilabel: bool, per_class: bool) -> Model:
        require_choice("dtype", np.dtype(dtype), PRECISIONS)
        request, task = self._request(classes, per_class, feed=True), Task()
        if request.classes is not None:
            require_two_classes(request.classes)
            task = Task(per_class=request.per_class, multilabel=multilabel).over(request.classes)
        elif multilabel or not request.regression:
            raise ValueError("name the classes, as in start(classes=[0, 1])")
        return self.new_model(task, np.dtype(dtype), fixed=True)

    def learn_from(
        self,
        data: Any,
        *,
        model: Model | None = None,
        classes: Any = None,
        validation: Any = None,
        callback: Callback | None = None,
        progress: Progress | None = None,
        monitor: Any = None,
        checkpoint: Any = None,
        per_class: bool = False,
        threads: int | None = None,
    ) -> Model:
        """Do the work of `train`. `OVA` sets the last two arguments."""
        backend, feed = get_backend(self.backend), self.is_feed(model is not None)
        request = self._request(classes, per_class, feed)
        if model is not None:
            self._check_can_continue(model, request.classes)
        if not all(hook is None or callable(hook) for hook in (callback, progress, monitor)):
            raise TypeError("callback, progress and monitor must be functions")
        if isinstance(data, Batches):
            from .streaming import Hooks, StreamRun  # training in memory needs no readers

            hooks = Hooks(callback, progress, monitor, checkpoint)
            return StreamRun(self, request, validation, hooks, threads).train(data, model)
        if monitor is not None or checkpoint is not None:
            raise ValueError("monitor and checkpoint are for streams; wrap the rows in bolt.stream")
        task, batch = prepare(data, model, request, backend)
        held = validation_for(batch, task, validation, self.holdout, self.seed)
        model = model or self.new_model(task, batch.rows.values.dtype, classes is not None)
        if not len(batch.order):
            return model
        planned = not feed and held is None and self.tol is None
        self.admit(model, task, batch, planned, classes is not None, callback)
        if task.per_class and not self.fused:
            self._run_apart(model, batch, held, feed, threads, progress)
        else:
            self._run(model, batch, held, feed, callback, progress)
        if not feed:
            self.finish_fit(model, batch, len(batch.order))
        return model

    def possible_holdout(self, rows: int) -> float | None:
        """Return the share of so many rows that it may hold out, if only by its own choice."""
        return self.holdout

    def new_model(self, task: Task, precision: Precision, fixed: bool) -> Model:
        return new_model(task, self.objective, precision, fixed)

    def admit(
        self,
        model: Model,
        task: Task,
        batch: Batch,
        planned: bool,
        fixed: bool,
        callback: Callback | None,
    ) -> None:
        """Grow a model to take a checked batch, whose columns become its slots."""
        apart = task.per_class and not self.fused
        if apart and callback is not None:
            raise ValueError("the classes train apart, so there is no shared epoch to call back on")
        averaging = not apart and self.averages(planned)
        batch.rows = model.weights.make_room(batch.rows, batch.rows.width, averaging, task.outputs)
        self.adopt(model, task, get_backend(self.backend))
        model.training.classes_fixed |= fixed
        model.training.first_rows = []

    def finish_fit(self, model: Model, sample: Batch | None, rows: int) -> None:
        """End a whole fit of these many rows, checking it against a fair sample of them."""
        model.weights.settle()
        model.training.settled_rows = rows
        if sample is not None:
            warn_if_worse_than_constant(model, sample, _ADVICE, depth=5)
        if self.objective.l1 and model.weights.column_map is not None:
            model.weights.start_mapping()  # forgets the columns that L1 left at zero

    def pass_apart(self, model: Model, batch: Batch, draw: int, threads: int | None) -> float:
        """Take each class over a batch once, as part of an epoch. Return the total loss."""
        state = model.training
        epochs, history, state.epochs, state.history = state.epochs, state.history, draw, []
        try:
            replace(self, epochs=1, tol=None)._run_apart(model, batch, None, True, threads, None)
            return state.history[-1].loss * len(batch.order)
        finally:
            state.epochs, state.history = epochs, history

    def adopt(self, model: Model, task: Task, backend: Backend) -> None:
        """Make this the trainer that a model is being trained by, on this task."""
        if task.per_class and task.classes is not None:
            if model.weights.view.outputs != len(task.classes):
                if not self.fused and model.training.class_clocks is None:
                    model.training.class_clocks = [model.training.clock.as_dict()] * 2
                add_classes(model, task.classes)
        model.objective, model.feed = self.objective_for(model.training.clock), None
        model.use_backend(backend)
        state = model.training
        state.trainer, state.options = type(self).__name__, self._options
        state.class_weights, state.solution, state.position = task.class_weights, None, None

    def begin(self, model: Model, batch: Batch, steps: int | None) -> Stepper:
        """Set a model up for a run of this many steps, or an open-ended one. Return its loop."""
        state = model.training
        self.plan(model, batch, steps)
        if self.averages(planned=steps is not None):
            model.weights.start_averaging(
                state.settled_rows * self.average_share(state.clock.steps)
            )
        elif model.weights.view.averaged:
            model.weights.settle()
        return self.stepper(model, batch.truth.sets, get_backend(self.backend))

    def epochs_for(self, rows: float, feed: bool, stops_early: bool) -> int:
        if self.epochs or stops_early or feed:
            return self.epochs or (MOST_EPOCHS if stops_early else 1)
        return min(max(math.ceil(ENOUGH_STEPS / rows), self.fewest_epochs), MOST_EPOCHS)

    def on_threads(
        self,
        model: Model,
        batch: Batch,
        step: Stepper,
        rows_per_epoch: int,
        last: Run | None = None,
    ) -> Run:
        """Share a loop out among the trainer's threads, with the last run's copies if they fit."""
        threads = max(min(int(self.threads), rows_per_epoch // FEWEST_ROWS), 1)
        if threads == 1:
            return Run(step)
        shared = last and last.step
        if not (isinstance(shared, SharedSteps) and shared.suits(model, threads)):
            shared = SharedSteps(model, threads, bool(self.hogwild))
        shared.bind = partial(
            self.stepper, sets=batch.truth.sets, backend=get_backend(self.backend)
        )
        return Run(shared, shared.rows_per_merge(rows_per_epoch))

    def _run(
        self,
        model: Model,
        batch: Batch,
        held: Validation | None,
        feed: bool,
        callback: Callback | None,
        progress: Progress | None,
    ) -> None:
        stops_early = held is not None or self.tol is not None
        epochs = self.epochs_for(len(batch.order), feed, stops_early)
        step = self.begin(model, batch, None if feed or stops_early else epochs * len(batch.order))
        stopping = self.stopping(held, model.weights.view.outputs) if stops_early else None
        if stopping is not None and model.training.clock.steps:
            stopping.start_from(model)
        run = self.on_threads(model, batch, step, len(batch.order))
        run_epochs(self, model, batch, run, epochs, stopping, callback, progress)
        if not feed:
            model.weights.settle()

    def _run_apart(
        self,
        model: Model,
        batch: Batch,
        held: Validation | None,
        feed: bool,
        threads: int | None,
        progress: Progress | None,
    ) -> None:
        held = held and Validation(model.weights.in_slots(held.rows), held.truth)

        def learn(k: int, member: LinearModel, keep_going: Progress) -> LinearModel:
            own = held and Validation(held.rows, versus_rest(held.truth, k))
            member.use_backend(get_backend(self.backend))
            member.objective = self.objective_for(member.training.clock)
            self._run(
                member,
                replace(batch, truth=versus_rest(batch.truth, k)),
                own,
                feed,
                None,
                keep_going,
            )
            return member

        train_separately(model, learn, threads, progress)
        model.training.settled_rows = model.training.settled_rows or len(batch.order)

    def _request(self, classes: Any, per_class: bool, feed: bool) -> Request:
        regression = self.is_regression
        if classes is not None and regression:
            raise ValueError(f"the {loss_name(self.objective)} loss is for regression, not classes")
        per_class = per_class or self.compares_classes
        fixed = None if classes is None else given_classes(classes)
        return Request(regression, per_class, self.class_weight, fixed, feed)

    def _check_can_continue(self, model: Model, classes: Array | None = None) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be one of Bolt's, not {type(model).__name__}")
        name, last = type(self).__name__, model.training.trainer
        suits = last in (None, name) or model.solution is not None
        if model.objective.loss != self.objective.loss or not suits:
            raise ValueError(
                f"the model was trained by {last or name} with the {model.loss} loss, "
                f"so {name} with the {loss_name(self.objective)} loss cannot carry on from it"
            )
        if classes is not None and model.classes is not None:
            if classes.tolist() != model.classes.tolist():
                raise DataError(f"the model's classes are {describe(model.classes)}")


def new_model(task: Task, objective: Objective, precision: Precision, fixed: bool) -> Model:
    state = TrainingState(classes_fixed=fixed)
    if task.classes is None or not task.per_class:
        return LinearModel(WeightStore(precision), task.classes, objective, state)
    weights = WeightStore(precision, len(task.classes))
    return GeneralizedLinearModel(weights, task.classes, objective, state, task.multilabel)
