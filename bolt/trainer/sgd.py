"""Stochastic gradient descent. The step itself is in `bolt_backends.loops.sgd`."""

from dataclasses import dataclass
from functools import partial

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import Clock, Objective
from bolt_backends.loops.sgd import sgd_classes_pass, sgd_pass

from ..model import Model
from ..model.losses import LOSSES
from ..options import require_choice, require_number
from .batch import Batch
from .calibration import calibrate_bias, epsilon_for, measure_units, target_factor
from .epochs import Stepper, class_stepper
from .online import OnlineTrainer
from .options import require_loss
from .pegasos import PEGASOS

__all__ = ["PEGASOS", "SGD"]

DEFAULT_REG = 1e-5
FIRST_REACH = 4.0  # how far a first, unclipped step moves an average row's own score


@dataclass(frozen=True)
class SGD(OnlineTrainer):
    """Minimises mean loss + `reg`·R(w) by stochastic gradient descent.

    Attributes:
        loss: "hinge", "squared_hinge", "modified_huber" or "log" for classes; "squared", "huber",
            "epsilon_insensitive" or "squared_epsilon_insensitive" for regression.
        penalty: R is ½‖w‖² for "l2", ‖w‖₁ for "l1", and a blend of them for "elasticnet".
        reg: The penalty's strength. It equals 1 / (C·n) for LIBLINEAR's C on n rows.
            By default it is 1e-5, or less where the data's scale would make that stronger.
        l1_ratio: L1's share of the elastic net.
        epsilon: The error where "huber" turns linear, and that "epsilon_insensitive" forgives.
            By default it is a tenth of the targets' order of magnitude.
        average: Whether the model is the average of its steps, weighted toward the latest.
            By default it is, unless the schedule is planned.
        schedule: "planned" steps shrink to zero at the last epoch. "open" ones go on for ever, and
            do not depend on how rows are cut into calls. "auto" plans a whole fit, and is open
            when carrying on. A run that may stop early is never planned.
        step: The first step size. By default it follows the scale of the first batch.
    """

    loss: str = "hinge"
    penalty: str = "l2"
    reg: float | None = None
    l1_ratio: float = 0.15
    epsilon: float | None = None
    average: bool | None = None
    schedule: str = "auto"
    step: float | None = None

    def __post_init__(self) -> None:
        self.check_loss()
        require_choice("penalty", self.penalty, ("l2", "l1", "elasticnet"))
        if self.reg is not None:
            require_number("reg", self.reg)
        require_number("l1_ratio", self.l1_ratio, most=1)
        require_choice("average", self.average, (None, True, False))
        require_choice("schedule", self.schedule, ("auto", "planned", "open"))
        if self.step is not None:
            require_number("step", self.step, positive=True)
        super().__post_init__()

    def check_loss(self) -> None:
        require_loss(self.loss, self.epsilon)

    def reg_for(self, clock: Clock) -> float:
        if self.reg is not None:
            return self.reg
        factor = target_factor(LOSSES[self.loss], self.penalty != "l2", clock)
        return DEFAULT_REG * min(clock.feature_unit or 1.0, 1.0) * factor

    def objective_for(self, clock: Clock) -> Objective:
        reg, share = (
            self.reg_for(clock),
            {"l2": 0, "l1": 1, "elasticnet": self.l1_ratio}[self.penalty],
        )
        l1, l2 = float(reg * share), float(reg * (1.0 - share))
        epsilon = epsilon_for(self.epsilon, clock)
        return Objective(LOSSES[self.loss], epsilon, l1, l2, bool(self.bias))

    def is_feed(self, carrying_on: bool) -> bool:
        return carrying_on if self.schedule == "auto" else self.schedule == "open"

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        clock.planned_steps = 0 if steps is None else clock.steps + steps
        if self.step is not None:
            clock.first_step = clock.first_bias_step = self.step
        elif not clock.first_step:
            norm = measure_units(model, batch)
            model.objective = self.objective_for(clock)
            clock.first_bias_step = FIRST_REACH * calibrate_bias(model, batch)
            clock.first_step = clock.first_bias_step / norm if norm else 0.0

    def averages(self, planned: bool) -> bool:
        return not planned if self.average is None else self.average

    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        return sgd_stepper(model, sets, backend)


def sgd_stepper(model: Model, sets: LabelSets, backend: Backend) -> Stepper:
    if model.weights.view.outputs > 1:
        return class_stepper(sgd_classes_pass, model, sets, backend)
    loop = backend.bind(sgd_pass, model.weights.precision)
    return partial(loop, model.objective, model.training.clock, model.weights.view)
