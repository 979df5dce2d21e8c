"""A multi-layer perceptron. Its steps are in `mlp_steps.py`."""

import math
import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Precision
from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.schedule import Clock, Objective

from ..data import Dataset
from ..data.expanded import Expanded
from ..data.matrix import take_rows
from ..data.multilabel import read_labels
from ..data.row import alone, as_row
from ..data.sampling import sample
from ..data.task import Task, are_amounts
from ..errors import DataWarning
from ..model import Model
from ..model.layers import ACTIVATIONS
from ..model.losses import LOSSES
from ..model.network import GeneralizedNetworkModel, Network, NetworkModel
from ..model.network_weights import SAMPLED_ROWS, NetworkWeights, are_sparse
from ..model.training import TrainingState
from ..options import require_choice, require_count, require_number
from .batch import Batch
from .epochs import Stepper
from .mlp_start import draw_weights, scale_new_columns, scale_targets
from .mlp_steps import Backpropagation, Optimizer
from .online import OnlineTrainer

MOST_UNITS, MOST_LAYERS = 1 << 20, 100
FEWEST_EPOCHS, MOST_EPOCHS, ENOUGH_UPDATES = 5, 200, 2000
USUAL_EPOCHS, AMPLE_UPDATES = 30, 4000
DEFAULT_STEPS = {"adam": 0.01, "momentum": 0.05}
OPEN_SHARE, SPARSE_SHARE = 0.3, 0.5  # of those steps
DEFAULT_REG = 1e-4
FEWEST_TO_HOLD_OUT, MOST_HELD_OUT, PREVIEWED_ROWS = 1000, 10_000, 20_000  # rows


@dataclass(frozen=True)
class MLP(OnlineTrainer):
    """A neural net that minimises mean loss + `reg`·½‖w‖², a batch of rows at a time.

    Attributes:
        hidden: The units of a hidden layer, or of each of several.
        activation: "relu", "tanh", "logistic" or "identity".
        loss: "log" for classes, which is the softmax's for many, or "squared" for regression.
            By default the labels tell, as they do for `bolt.train`.
        reg: The strength of the L2 penalty, on weights for scaled inputs and targets.
            By default 1e-4, or 0 on sparse data, where it would erase rare columns.
        optimizer: "adam", or "momentum", which is Nesterov's.
        step: The learning rate. By default 0.01 for Adam and 0.05 for momentum, times 0.3 on an
            open schedule and 0.5 on sparse data.
        momentum: The share of the last steps that is kept: Adam's β₁.
        batch_size: The rows of each step.
        schedule: "planned" steps fall to zero at the last epoch, and "open" ones stay as they are.
            "auto" plans a whole fit, and is open when carrying on or stopping early.
        standardize: Whether the net scales its inputs and targets, by the first batch.
    """

    hidden: int | tuple[int, ...] = (128, 64)
    activation: str = "relu"
    loss: str | None = None
    reg: float | None = None
    optimizer: str = "adam"
    step: float | None = None
    momentum: float = 0.9
    batch_size: int = 128
    schedule: str = "auto"
    standardize: bool = True

    def __post_init__(self) -> None:
        is_several = not isinstance(self.hidden, Integral) and np.iterable(self.hidden)
        hidden: Any = tuple(self.hidden) if is_several else (self.hidden,)  # type: ignore[arg-type]
        require_count("the number of hidden layers", len(hidden), 0, MOST_LAYERS)
        for units in hidden:
            require_count("a hidden layer's size", units, most=MOST_UNITS)
        object.__setattr__(self, "hidden", tuple(map(int, hidden)))
        require_choice("activation", self.activation, ACTIVATIONS)
        require_choice("loss", self.loss, (None, "log", "squared"))
        require_choice("optimizer", self.optimizer, DEFAULT_STEPS)
        require_choice("schedule", self.schedule, ("auto", "planned", "open"))
        require_choice("standardize", self.standardize, (True, False))
        if self.reg is not None:
            require_number("reg", self.reg)
        if self.step is not None:
            require_number("step", self.step, positive=True)
        require_number("momentum", self.momentum, most=0.9999)
        require_count("batch_size", self.batch_size)
        super().__post_init__()
        if self.threads != 1 or not self.bias:
            raise ValueError("an MLP always has biases, and its threads are those of BLAS")

    def suited_to(self, labels: Any) -> "MLP":
        """Return this trainer with its loss settled, as some labels suggest."""
        if self.loss is not None:
            return self
        is_regression = self.class_weight is None and are_amounts(labels)
        return replace(self, loss="squared" if is_regression else "log")

    def learn_from(self, data: Any, **options: Any) -> Model:
        if options.get("per_class"):
            raise ValueError("an MLP takes many classes by itself, without OVA")
        return OnlineTrainer.learn_from(self._with_defaults(data, options), data, **options)

    def _with_defaults(self, data: Any, options: dict[str, Any]) -> "MLP":
        """Settle the loss and the length of the run, by the model to carry on from or the rows."""
        if isinstance(model := options.get("model"), Model):
            return replace(self, loss=self.loss or ("squared" if model.classes is None else "log"))
        if (self.loss and self.epochs) or (seen := self._preview(data)) is None:
            return self
        trainer, rows = self, seen.rows()
        if options.get("classes") is None:
            trainer = self.suited_to(read_labels(seen.labels(), len(seen)))
        if isinstance(data, Expanded):
            rows = data.expansion.probe(data.expansion.checked(seen))
        if options.get("validation") is None and are_sparse(rows):
            return trainer._wary(len(seen) if seen is data else None)
        return trainer

    def _preview(self, data: Any) -> Dataset | None:
        """Return rows to choose defaults by: a stream's from all over it, or none from a feed."""
        source: Any = data.source if isinstance(data, Expanded) else data
        if isinstance(source, Dataset):
            return source if len(source) else None
        if not (source.can_restart or (self.shuffle and source.count())):  # counting spools it
            return None
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # training will warn
            return sample(source, size=PREVIEWED_ROWS, seed=self.seed)

    def possible_holdout(self, rows: int) -> float | None:
        return self._wary(rows).holdout

    def _wary(self, rows: int | None) -> "MLP":
        """A net soon learns rare columns by heart. So it stops early, or after one pass."""
        if self.epochs or self.holdout or self.tol is not None or self.is_feed(False):
            return self
        if rows is None:
            return replace(self, epochs=1)
        if rows < FEWEST_TO_HOLD_OUT:
            return self
        return replace(self, holdout=min(0.1, MOST_HELD_OUT / rows))

    def learn_one(self, x: Any, y: Any, model: Model, sample_weight: float = 1.0) -> None:
        """Take one step of an open-ended run, on one row. A batch's step costs little more."""
        self._check_kind(model)
        x = model.one_row(x) if model.features else x
        row = as_row(x, model.weights.precision)
        rows = alone(row)
        if not (row.dense or hasattr(x, "tocsr")):
            rows = rows._replace(width=max(int(rows.columns.max(initial=0)) + 1, model.n_features))
        elif not row.dense:
            rows = rows._replace(width=x.shape[-1])
        data = Dataset(rows, [y], [sample_weight]).with_X(rows)
        replace(self, epochs=1, tol=None, holdout=None, schedule="open").train(data, model=model)

    def objective_for(self, clock: Clock) -> Objective:
        return Objective(LOSSES[self.loss or "log"], 0.0, 0.0, float(self.reg or 0), True)

    def is_feed(self, carrying_on: bool) -> bool:
        return carrying_on if self.schedule == "auto" else self.schedule == "open"

    def averages(self, planned: bool) -> bool:
        return False

    @property
    def rows_per_step(self) -> int:
        return self.batch_size

    def epochs_for(self, rows: float, feed: bool, stops_early: bool) -> int:
        if self.epochs or feed or stops_early:
            return self.epochs or (MOST_EPOCHS if stops_early else 1)
        updates = math.ceil(rows / self.batch_size)
        wanted = max(ENOUGH_UPDATES, min(USUAL_EPOCHS * updates, AMPLE_UPDATES))
        return min(max(math.ceil(wanted / updates), FEWEST_EPOCHS), MOST_EPOCHS)

    def new_model(self, task: Task, precision: Precision, fixed: bool) -> Model:
        assert isinstance(self.hidden, tuple)
        store = NetworkWeights(precision, task.outputs, self.hidden, self.activation)
        kind = GeneralizedNetworkModel if task.outputs > 1 else NetworkModel
        state = TrainingState(classes_fixed=fixed)
        return kind(store, task.classes, self.objective, state, task.multilabel)

    def adopt(self, model: Model, task: Task, backend: Backend) -> None:
        super().adopt(model, task, backend)
        is_joint = task.outputs > 1 and not task.multilabel
        default = 0.0 if model.weights.column_map else DEFAULT_REG
        model.objective = self.objective._replace(
            loss=int(Loss.SOFTMAX) if is_joint else self.objective.loss,
            l2=default if self.reg is None else float(self.reg),
        )

    def plan(self, model: Any, batch: Batch, steps: int | None) -> None:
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
        clock.first_step = self.step or usual * (SPARSE_SHARE if store.is_sparse else 1.0)

    def stepper(self, model: Any, sets: LabelSets, backend: Backend) -> Stepper:
        how = Optimizer(self.optimizer == "adam", float(self.momentum), int(self.batch_size))
        return Backpropagation(model, how, sets, backend)

    def _check_kind(self, model: Any) -> None:
        if not isinstance(model, Network):
            raise ValueError(f"an MLP can carry on only from a neural net, and not from {model!r}")
        store = model.weights
        if (store.hidden, store.activation) != (self.hidden, self.activation):
            raise ValueError(
                f"the model has hidden={store.hidden} and activation={store.activation!r}, "
                "and so must the MLP that carries on from it"
            )

    def _check_can_continue(self, model: Model, classes: Array | None = None) -> None:
        self._check_kind(model)
        own = model.objective
        try:  # the softmax is the log loss of many classes
            model.objective = own._replace(loss=Loss.LOG) if own.loss == Loss.SOFTMAX else own
            super()._check_can_continue(model, classes)
        finally:
            model.objective = own
