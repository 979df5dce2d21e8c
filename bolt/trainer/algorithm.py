"""An algorithm is its options and its step. Trainers are algorithms, or are made of one.

The methods with an underscore are the protocol between an algorithm and the rest of this package.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

from bolt_backends.datatypes import Array, Precision
from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.examples import Examples
from bolt_backends.loops.losses import JOINT_LOSSES, REGRESSION_LOSSES, Loss
from bolt_backends.loops.schedule import Clock, Objective
from bolt_backends.loops.weights import late_share
from bolt_backends.registry import get_backend

from ..data.checks import LARGEST_WEIGHT
from ..data.labels import describe
from ..data.profile import LabelCounts
from ..data.source import Progress, Source
from ..data.task import ClassWeight, Task
from ..errors import DataError
from ..model import Model
from ..model.linear import add_classes, new_model
from ..model.losses import SINGLE_SCORE_LOSSES, class_space, loss_name
from ..options import (
    SWITCH,
    Choice,
    Count,
    Number,
    check_options,
    configurable,
    option,
    require_number,
)
from .batch import Batch, Request
from .job import Job
from .sanity import warn_if_worse_than_constant
from .stopping import Stopping
from .streaming import Position

Stepper = Callable[[Examples, Array, int], float]  # takes steps on rows; returns their total loss

MOST_THREADS = 1024
MOST_EPOCHS, ENOUGH_STEPS = 100, 100_000
PERCEPTRON_LOSS = "perceptron_criterion"  # only `ScheduledSGD` takes it
STEPPED_LOSSES = [name for name in SINGLE_SCORE_LOSSES if name != PERCEPTRON_LOSS]
_ADVICE = "standardise the columns, shuffle the rows, or try more epochs or another reg"


class Needs(NamedTuple):
    """What an algorithm declares to those who run it.

    Attributes:
        all_rows: It must have all the rows at once.
        labels: It learns from labels, as the one-class SVM does not.
        C: Its regularization strength is worth searching for.
        centring: It learns slowly from columns with large means, and has a bias to take them up.
    """

    all_rows: bool
    labels: bool = True
    C: bool = False
    centring: bool = False


@configurable(kw_only=True)
class Algorithm(ABC):
    """The options of every algorithm."""

    seed: int = option(0, "Decides the order of the rows, and those that are held out.", Count(0))
    class_weight: ClassWeight = option(
        None, '"balanced", or a weight for each class. It multiplies the sample weights.'
    )
    backend: str = option("auto", 'A name from `bolt.available_backends()`, or "auto".')

    def __post_init__(self) -> None:
        check_options(self)
        if isinstance(self.class_weight, Mapping):
            object.__setattr__(self, "class_weight", dict(self.class_weight))
            for label, weight in self.class_weight.items():
                require_number(f"the weight of class {label!r}", weight, most=LARGEST_WEIGHT)
        elif self.class_weight not in (None, "balanced"):
            raise ValueError(
                f"class_weight must be 'balanced' or a dict, not {self.class_weight!r}"
            )
        if self.class_weight is not None and self._is_regression:
            raise ValueError("class_weight needs a loss for classes; use sample_weight instead")
        if self.backend != "auto":
            get_backend(self.backend)

    @property
    @abstractmethod
    def _loss_code(self) -> int:
        """The `Loss`, as far as the options alone decide it."""

    @property
    @abstractmethod
    def _needs(self) -> Needs: ...

    @abstractmethod
    def _fit(self, source: Source, job: Job) -> Model:
        """Train on rows that are features already."""

    def _check(self, job: Job) -> None:
        """Refuse what cannot be done, before any row is read."""
        if job.classes is not None and self._is_regression:
            name = Loss(self._loss_code).name.lower()
            raise ValueError(f"the {name} loss is for regression, so it takes no classes")

    def _for_labels(self, labels: Callable[[], LabelCounts]) -> Self:
        """Return this algorithm with its task settled, if it leaves that to the labels."""
        return self

    def _for_rows(self, source: Source, steps: Sequence[Any], job: Job) -> Self:
        """Return this algorithm with the defaults that depend on the raw rows and their steps."""
        return self

    def _with_C(self, C: float, rows: int) -> Self:
        raise ValueError(f"{type(self).__name__} has no C or reg to choose")

    def _path(self, source: Source, job: Job) -> Callable[[float, Progress], Model] | None:
        """Return what trains at one C after another, each from the last, if that is possible."""
        return None

    def _chosen_options(self, model: Model | None, epochs: int) -> dict[str, Any]:
        """Return the values that Bolt gave to options that were left open."""
        return {}

    @property
    def _holdout(self) -> float | None:
        return None

    @property
    def _is_regression(self) -> bool:
        return self._loss_code in REGRESSION_LOSSES

    @property
    def _compares_classes(self) -> bool:
        return self._loss_code in JOINT_LOSSES

    @cached_property
    def _options(self) -> dict[str, Any]:
        """The options that shape a model. Weights by class are in its state, in class order."""
        options = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        for name in ("backend", "threads", "hogwild"):
            options.pop(name, None)
        if isinstance(self.class_weight, Mapping):
            del options["class_weight"]
        return options

    def _request(self, job: Job) -> Request:
        return Request(
            regression=self._is_regression,
            per_class=job.per_class or self._compares_classes,
            class_weight=self.class_weight,
            classes=job.held_out_classes if job.classes is None else job.classes,
            classes_fixed=job.classes is not None,
            trusts_labels=job.trusts_labels or job.per_class or self._compares_classes,
        )


@configurable(kw_only=True)
class OnlineAlgorithm(Algorithm):
    """The options, and the protocol, of every algorithm that learns a row at a time."""

    epochs: int | None = option(
        None,
        "Passes over the rows. By default 5 (1 for the one-pass learners), or up to 100 on small "
        "data, so as to take 100,000 steps; up to 100 when stopping early; and 1 in incremental "
        "training.",
        Count(),
        short_flag="-E",
    )
    bias: bool = option(
        True, "Whether to learn a bias. It is never penalised.", SWITCH, short_flag="-b"
    )
    shuffle: bool = option(
        True, "Whether each epoch visits the rows in a new random order.", SWITCH
    )
    tol: float | None = option(
        None,
        "Stop once the loss has failed to fall by this share of its best for `patience` epochs.",
        Number(most=1),
    )
    holdout: float | None = option(
        None, "Set this share of the rows aside, and stop early on their loss.", Number(True, 1)
    )
    patience: int = option(3, "How many epochs without progress end a run.", Count())
    threads: int = option(
        1,
        "How many threads take steps. Each trains a copy of the weights, and they are merged "
        "repeatably. Small data uses fewer.",
        Count(most=MOST_THREADS),
    )
    hogwild: bool = option(
        False,
        "The threads share one set of weights without locks, so that runs differ a little.",
        SWITCH,
    )

    _has_many_class_loop: ClassVar[bool] = True
    _fewest_epochs: ClassVar[int] = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hogwild and self.threads == 1:
            raise ValueError("hogwild is for several threads; give threads too")

    @abstractmethod
    def _objective_for(self, clock: Clock) -> Objective:
        """Return what it minimises, with defaults that suit the clock's units."""

    @abstractmethod
    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        """Set the model's learning rates for this many more steps, or for an open-ended run."""

    @abstractmethod
    def _stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        """Return the example loop, bound to the model's present arrays."""

    @abstractmethod
    def _averages(self, planned: bool) -> bool:
        """Tell whether a run's model is the average of its steps."""

    def _average_share(self, steps: int) -> float:
        return late_share(steps)

    def _is_incremental(self, has_model: bool) -> bool:
        """Tell whether a call is one part of an open-ended run, and not a whole fit."""
        return has_model

    def _stopping(self) -> Stopping:
        return Stopping(self.tol, self.patience)

    def _new_model(self, task: Task, precision: Precision, fixed: bool) -> Model:
        return new_model(task, self._objective, precision, fixed)

    def _start_run(self, model: Model) -> None:
        """Called before a run's first step, and not again if it is resumed."""

    @property
    def _rows_per_step(self) -> int:
        return 1

    @property
    def _shares_weights(self) -> bool:
        return bool(self.hogwild)

    @cached_property
    def _objective(self) -> Objective:
        return self._objective_for(Clock())

    @property
    def _loss_code(self) -> int:
        return self._objective.loss

    @property
    def _needs(self) -> Needs:
        return Needs(all_rows=False, centring=self.bias)

    @property
    def _holdout(self) -> float | None:
        return self.holdout

    def _epochs_for(self, rows: float, incremental: bool, stops_early: bool) -> int:
        if self.epochs or stops_early or incremental:
            return self.epochs or (MOST_EPOCHS if stops_early else 1)
        return min(max(math.ceil(ENOUGH_STEPS / rows), self._fewest_epochs), MOST_EPOCHS)

    def _chosen_options(self, model: Model | None, epochs: int) -> dict[str, Any]:
        if model is None:
            return {}
        chosen: dict[str, Any] = {"epochs": self.epochs or epochs or None}
        if "epsilon" in model.loss or model.loss == "huber":
            chosen["epsilon"] = model.objective.epsilon
        return chosen

    def _check(self, job: Job) -> None:
        super()._check(job)
        if self.holdout is not None and job.validation is not None:
            raise ValueError("give either holdout or validation, not both")
        if (model := job.resumed or job.model) is None:
            return
        self._check_can_continue(model)
        if job.classes is not None and model.classes is not None:
            if job.classes.tolist() != model.classes.tolist():
                raise DataError(f"the model's classes are {describe(model.classes)}")

    def _check_can_continue(self, model: Model) -> None:
        name, last = type(self).__name__, model.training.trainer
        suits = last in (None, name) or model.solution is not None
        if not (suits and self._has_loss_of(model)):
            raise ValueError(
                f"the model was trained by {last or name} with the {model.loss} loss, "
                f"so {name} with the {loss_name(self._objective)} loss cannot continue training it"
            )

    def _has_loss_of(self, model: Model) -> bool:
        return model.objective.loss == self._loss_code

    def _adopt(self, model: Model, task: Task) -> None:
        """Make this the algorithm that a model is being trained by, on this task."""
        state = model.training
        if task.classes is not None and task.outputs != model.weights.view.outputs:
            if not self._has_many_class_loop and state.class_clocks is None:
                state.class_clocks = [state.clock.as_dict()] * 2
            add_classes(model, task.classes)
        model.objective, model._row_learner = self._objective_for(state.clock), None
        model.backend = get_backend(self.backend)
        state.trainer, state.options = type(self).__name__, self._options
        state.class_weights, state.solution, state.position = task.class_weights, None, None

    def _begin(self, model: Model, batch: Batch, steps: int | None) -> Stepper:
        """Set a model up for this many more steps, or for an open-ended run. Return its loop."""
        state = model.training
        self._schedule(model, batch, steps)
        if self._averages(planned=steps is not None):
            share = self._average_share(state.clock.steps)
            model.weights.start_averaging(state.settled_rows * share)
        elif model.weights.view.averaged:
            model.weights.settle()
        return self._stepper(model, batch.truth.sets, get_backend(self.backend))

    def _finish(self, model: Model, sample: Batch | None, at: Position) -> None:
        """End a run. A whole fit is settled, and checked against a fair sample of its rows."""
        if at.is_incremental:
            return
        model.weights.settle()
        model.training.settled_rows = at.rows_per_epoch
        if sample is not None:
            warn_if_worse_than_constant(model, sample, _ADVICE)
        if self._objective.l1 and model.weights.column_map is not None:
            model.weights.start_mapping()  # forgets the columns that L1 left at zero


def class_stepper(
    loop: Callable[..., float], model: Model, sets: LabelSets, backend: Backend
) -> Stepper:
    """Bind a many-class loop to a model."""
    store = model.weights
    space = class_space(store.view.outputs, store.precision)
    bound = backend.bind(loop, store.precision)
    return partial(bound, model.objective, space, sets, model.training.clock, store.view)


def loss_option(default: str, *more: str) -> Any:
    """Declare the `loss` of an algorithm that takes any with one score."""
    help = 'The loss function. "squared", "huber" and those with an epsilon are for regression.'
    return option(default, help, Choice(*STEPPED_LOSSES, *more), short_flag="-l", kw_only=False)


def epsilon_option() -> Any:
    return option(
        None,
        'The error where "huber" turns linear, and that "epsilon_insensitive" forgives. '
        "By default it is a tenth of the targets' order of magnitude.",
        Number(),
    )


def require_epsilon(loss: str, epsilon: float | None) -> None:
    if loss == "huber" and epsilon is not None:
        require_number("epsilon", epsilon, positive=True)
