"""A multi-layer perceptron. Its steps are in `backpropagation.py`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Precision
from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.schedule import Clock, Objective

from ..data import Dataset
from ..data.dataset import counted
from ..data.matrix import take_rows
from ..data.profile import LabelCounts, Profile
from ..data.row import alone, as_row
from ..data.sampling import drawn
from ..data.source import Memory, Source, fit_steps
from ..data.task import Task
from ..errors import DataError
from ..model import Model
from ..model.base import checked_model
from ..model.layers import ACTIVATIONS
from ..model.losses import LOSSES
from ..model.network import GeneralizedNetworkModel, Network, NetworkModel
from ..model.network_weights import SAMPLED_ROWS, NetworkWeights, are_sparse
from ..model.scoring import one_row
from ..model.training import TrainingState
from ..options import (
    POSITIVE,
    SWITCH,
    Choice,
    Count,
    Number,
    configurable,
    option,
    require_count,
)
from .algorithm import Stepper
from .backpropagation import Backpropagation, Optimizer
from .batch import Batch
from .job import Job
from .mlp_start import draw_weights, scale_new_columns, scale_targets
from .online import Regularized

MOST_UNITS, MOST_LAYERS = 1 << 20, 100
FEWEST_EPOCHS, MOST_EPOCHS, ENOUGH_UPDATES = 5, 200, 2000
USUAL_EPOCHS, AMPLE_UPDATES = 30, 4000
DEFAULT_STEPS = {"adam": 0.01, "momentum": 0.05}
OPEN_SHARE, SPARSE_SHARE = 0.3, 0.5  # of those steps
DEFAULT_REG = 1e-4
FEWEST_TO_HOLD_OUT, MOST_HELD_OUT, PREVIEWED_ROWS = 1000, 10_000, 2000  # rows


@configurable()
class MLP(Regularized):
    """A neural network that minimises mean loss + `reg`·½‖w‖², a batch of rows at a time.

    Examples:
        >>> import bolt
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 50, [0, 1, 1, 0] * 50
        >>> bolt.MLP(16).train(X, y).predict(X[:4]).tolist()
        [0, 1, 1, 0]
    """

    hidden: int | tuple[int, ...] = option(
        (128, 64), "The units of a hidden layer, or of each of several."
    )
    activation: str = option(
        "relu", "The hidden layers' activation function.", Choice(*ACTIVATIONS)
    )
    loss: str | None = option(
        None,
        'The loss function: "log" for classification, or "squared" for regression. By default the '
        "labels tell, as they do for `bolt.train`.",
        Choice("log", "squared"),
        short_flag="-l",
    )
    reg: float | None = option(
        None,
        "The L2 regularization strength, for scaled inputs and targets. By default 1e-4, "
        "or 0 on sparse data, where it would erase rare columns.",
        Number(),
        short_flag="-r",
    )
    optimizer: str = option("adam", "Adam, or Nesterov's momentum.", Choice(*DEFAULT_STEPS))
    step: float | None = option(
        None,
        "The learning rate. By default 0.01 for Adam and 0.05 for momentum, times 0.3 on an open "
        "schedule and 0.5 on sparse data.",
        POSITIVE,
    )
    momentum: float = option(
        0.9, "The share of the last steps that is kept: Adam's β₁.", Number(most=0.9999)
    )
    batch_size: int = option(128, "The rows in each step.", Count())
    schedule: str = option(
        "auto",
        'The learning rate schedule: "planned" falls to zero at the last epoch, and an "open" '
        'one is constant. "auto" plans a whole fit, and is open in incremental training or when '
        "stopping early.",
        Choice("auto", "planned", "open"),
    )
    standardize: bool = option(
        True, "Whether it scales its inputs and targets, by the first batch.", SWITCH
    )

    _takes_one_pass = False  # its first layer may have to grow, so a batch takes the usual path

    def __post_init__(self) -> None:
        is_several = not isinstance(self.hidden, Integral) and np.iterable(self.hidden)
        hidden: Any = tuple(self.hidden) if is_several else (self.hidden,)  # type: ignore[arg-type]
        require_count("the number of hidden layers", len(hidden), 0, MOST_LAYERS)
        for units in hidden:
            require_count("a hidden layer's size", units, most=MOST_UNITS)
        object.__setattr__(self, "hidden", tuple(map(int, hidden)))
        super().__post_init__()
        if self.threads != 1 or not self.bias:
            raise ValueError("an MLP always has biases, and its threads are those of BLAS")

    def _for_labels(self, labels: Callable[[], LabelCounts]) -> Self:
        if self.loss is not None:
            return self
        is_regression = self.class_weight is None and labels().suggest_regression
        return replace(self, loss="squared" if is_regression else "log")

    def _for_rows(self, source: Source, steps: Sequence[Any], job: Job) -> Self:
        """Settle the loss and the length of the run. A live stream cannot be looked at first."""
        if job.resumed is not None:
            saved = job.resumed.training.options
            names = [name for name in ("loss", "epochs", "holdout") if getattr(self, name) is None]
            settled: Any = {name: saved.get(name) for name in names}
            return replace(self, **settled)
        if job.model is not None:
            return replace(
                self, loss=self.loss or ("squared" if job.model.classes is None else "log")
            )
        if not (source.can_restart or self.shuffle):
            return self
        profile = cache(partial(Profile.of, source))
        trainer = self if job.classes is not None else self._for_labels(lambda: profile().labels)
        is_open = not (self.epochs or self.holdout or job.validation or self._is_incremental(False))
        if is_open and self.tol is None and (rows := profile().rows) >= FEWEST_TO_HOLD_OUT:
            if _gives_sparse_rows(
                source, steps, int(self.seed)
            ):  # it would soon overfit rare columns
                return replace(trainer, holdout=min(0.1, MOST_HELD_OUT / rows))
        return trainer

    def _check(self, job: Job) -> None:
        if job.per_class:
            raise ValueError("an MLP takes many classes by itself, without OVA")
        super()._check(job)

    def learn_one(self, x: Any, y: Any, model: Model, sample_weight: float = 1.0) -> None:
        """Take one step of an open-ended run, on one row. A batch's step costs little more."""
        x = one_row(checked_model(model), x)
        row = as_row(x, model.weights.precision)
        rows = alone(row)
        if not (row.dense or hasattr(x, "tocsr")):
            rows = rows._replace(width=max(int(rows.columns.max(initial=0)) + 1, model.n_features))
        elif not row.dense:
            rows = rows._replace(width=x.shape[-1])
        source, job = Memory(Dataset(rows, [y], [sample_weight]), model.features), Job(model)
        one_step = replace(self, epochs=1, tol=None, holdout=None, schedule="open")
        one_step = one_step._for_rows(source, (), job)
        one_step._check(job)
        one_step._fit(source, job)

    def _reg_for(self, clock: Clock) -> float:
        return self.reg or 0.0

    def _chosen_options(self, model: Model | None, epochs: int) -> dict[str, Any]:
        """Its other defaults follow the data alone."""
        return {} if model is None else {"loss": "squared" if model.classes is None else "log"}

    def _objective_for(self, clock: Clock) -> Objective:
        return Objective(LOSSES[self.loss or "log"], 0.0, 0.0, float(self._reg_for(clock)), True)

    def _is_incremental(self, has_model: bool) -> bool:
        return has_model if self.schedule == "auto" else self.schedule == "open"

    def _averages(self, planned: bool) -> bool:
        return False

    @property
    def _rows_per_step(self) -> int:
        return self.batch_size

    def _epochs_for(self, rows: float, incremental: bool, stops_early: bool) -> int:
        if self.epochs or incremental or stops_early:
            return self.epochs or (MOST_EPOCHS if stops_early else 1)
        updates = math.ceil(rows / self.batch_size)
        wanted = max(ENOUGH_UPDATES, min(USUAL_EPOCHS * updates, AMPLE_UPDATES))
        return min(max(math.ceil(wanted / updates), FEWEST_EPOCHS), MOST_EPOCHS)

    def _new_model(self, task: Task, precision: Precision, fixed: bool) -> Model:
        assert isinstance(self.hidden, tuple)
        store = NetworkWeights(precision, task.outputs, self.hidden, self.activation)
        kind = GeneralizedNetworkModel if task.outputs > 1 else NetworkModel
        state = TrainingState(classes_fixed=fixed)
        return kind(store, task.classes, self._objective, state, task.multilabel)

    def _adopt(self, model: Model, task: Task) -> None:
        super()._adopt(model, task)
        is_joint = task.outputs > 1 and not task.multilabel
        default = 0.0 if model.weights.column_map else DEFAULT_REG
        model.objective = self._objective._replace(
            loss=int(Loss.SOFTMAX) if is_joint else self._objective.loss,
            l2=default if self.reg is None else float(self.reg),
        )

    def _schedule(self, model: Any, batch: Batch, steps: int | None) -> None:
        store, clock, importance = model.weights, model.training.clock, batch.truth.importance
        if not store.updates:
            some = take_rows(batch.rows, batch.order[:: len(batch.order) // SAMPLED_ROWS + 1])
            draw_weights(store, some, int(self.seed))
            clock.feature_unit = 1.0 if importance is None else importance[batch.order].mean()
            if model.classes is None and self.standardize:
                scale_targets(store, batch)
        scale_new_columns(store, batch, self.standardize)
        clock.planned_steps = 0 if steps is None else clock.steps + steps
        usual = DEFAULT_STEPS[self.optimizer] * (OPEN_SHARE if steps is None else 1.0)
        clock.initial_rate = self.step or usual * (SPARSE_SHARE if store.is_sparse else 1.0)

    def _stepper(self, model: Any, sets: LabelSets, backend: Backend) -> Stepper:
        how = Optimizer(self.optimizer == "adam", float(self.momentum), int(self.batch_size))
        return Backpropagation(model, how, sets, backend)

    def _check_can_continue(self, model: Model) -> None:
        if not isinstance(model, Network):
            raise ValueError(
                f"an MLP can continue training only a neural network, and not {model!r}"
            )
        store = model.weights
        if (store.hidden, store.activation) != (self.hidden, self.activation):
            raise ValueError(
                f"the model has hidden={store.hidden} and activation={store.activation!r}, "
                "and so must the MLP that continues training it"
            )
        super()._check_can_continue(model)

    def _has_loss_of(self, model: Model) -> bool:
        """The softmax is the log loss of many classes."""
        loss = Loss.LOG if model.objective.loss == Loss.SOFTMAX else model.objective.loss
        return loss == self._loss_code


def _gives_sparse_rows(source: Source, steps: Sequence[Any], seed: int) -> bool:
    """Tell it from a sample, since rows must be held out before the steps are fitted on all."""
    sample = Memory(drawn(source.map(counted) if steps else source, PREVIEWED_ROWS, seed))
    try:
        return are_sparse(fit_steps(steps, sample).whole().with_checked_rows().rows())
    except DataError:  # training will name the bad row by its place among them all
        return False
