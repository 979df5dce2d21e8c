"""Stochastic gradient descent. The step itself is in `bolt_backends.loops.sgd`."""

from functools import partial

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import Clock, Objective
from bolt_backends.loops.sgd import sgd_classes_pass, sgd_pass

from ..model import Model
from ..model.losses import LOSSES
from ..options import (
    POSITIVE,
    SWITCH,
    Choice,
    Number,
    configurable,
    option,
)
from .algorithm import Stepper, class_stepper, epsilon_option, loss_option, require_epsilon
from .batch import Batch
from .defaults import calibrate_bias, epsilon_for, measure_units, target_factor
from .online import Regularized
from .pegasos import PEGASOS

__all__ = ["PEGASOS", "SGD"]

DEFAULT_REG = 1e-5
FIRST_REACH = 4.0  # how far a first, unclipped step moves an average row's own score


@configurable()
class SGD(Regularized):
    """Minimises mean loss + `reg`·R(w) by stochastic gradient descent.

    Examples:
        >>> import bolt
        >>> model = bolt.SGD("log", reg=1e-4).train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    loss: str = loss_option("hinge")
    penalty: str = option(
        "l2",
        'The regularizer R: ½‖w‖² for "l2", ‖w‖₁ for "l1", and a blend of them for "elasticnet".',
        Choice("l2", "l1", "elasticnet"),
        short_flag="-n",
    )
    reg: float | None = option(
        None,
        "The regularization strength. It equals 1 / (C·n) for LIBLINEAR's C on n rows. By default "
        "it is 1e-5, or less where the data's scale would make that stronger.",
        Number(),
        short_flag="-r",
    )
    l1_ratio: float = option(0.15, "L1's share of the elastic net.", Number(most=1))
    epsilon: float | None = epsilon_option()
    average: bool | None = option(
        None,
        "Whether the model is the average of its steps, weighted toward the latest. By default it "
        "is, unless the schedule is planned.",
        SWITCH,
    )
    schedule: str = option(
        "auto",
        'The learning rate schedule. "planned" falls to zero at the last epoch. "open" '
        'goes on for ever, and ignores how rows are cut into calls. "auto" plans a whole '
        "fit, and is open in incremental training. A run that may stop early is never planned.",
        Choice("auto", "planned", "open"),
    )
    step: float | None = option(
        None,
        "The initial learning rate. By default it follows the scale of the first batch.",
        POSITIVE,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_epsilon(self.loss, self.epsilon)

    def _reg_for(self, clock: Clock) -> float:
        if self.reg is not None:
            return self.reg
        factor = target_factor(LOSSES[self.loss], self.penalty != "l2", clock)
        return DEFAULT_REG * min(clock.feature_unit or 1.0, 1.0) * factor

    def _objective_for(self, clock: Clock) -> Objective:
        reg, share = (
            self._reg_for(clock),
            {"l2": 0, "l1": 1, "elasticnet": self.l1_ratio}[self.penalty],
        )
        l1, l2 = float(reg * share), float(reg * (1.0 - share))
        epsilon = epsilon_for(self.epsilon, clock)
        return Objective(LOSSES[self.loss], epsilon, l1, l2, bool(self.bias))

    def _is_incremental(self, has_model: bool) -> bool:
        return has_model if self.schedule == "auto" else self.schedule == "open"

    def _start_run(self, model: Model) -> None:
        if self.step is not None:
            model.training.clock.initial_rate = 0.0  # so that the given rate replaces the model's

    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        clock.planned_steps = 0 if steps is None else clock.steps + steps
        if clock.initial_rate:
            return
        if self.step is not None:
            clock.initial_rate = clock.initial_bias_rate = self.step
        else:
            norm = measure_units(model, batch)
            model.objective = self._objective_for(clock)
            clock.initial_bias_rate = FIRST_REACH * calibrate_bias(model, batch)
            clock.initial_rate = clock.initial_bias_rate / norm if norm else 0.0

    def _averages(self, planned: bool) -> bool:
        return not planned if self.average is None else self.average

    def _stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        return sgd_stepper(model, sets, backend)


def sgd_stepper(model: Model, sets: LabelSets, backend: Backend) -> Stepper:
    if model.weights.view.outputs > 1:
        return class_stepper(sgd_classes_pass, model, sets, backend)
    loop = backend.bind(sgd_pass, model.weights.precision)
    return partial(loop, model.objective, model.training.clock, model.weights.view)
