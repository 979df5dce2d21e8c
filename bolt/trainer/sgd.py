"""Stochastic gradient descent. The step itself is in `bolt_backends.loops.sgd`."""

from dataclasses import dataclass
from functools import cached_property, partial

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import Objective
from bolt_backends.loops.sgd import sgd_classes_pass, sgd_pass

from ..model import Model
from ..model.losses import LOSSES
from .batch import Batch
from .calibration import calibrate_bias, mean_squared_norm
from .epochs import Stepper, class_stepper
from .online import OnlineTrainer
from .options import require_choice, require_loss, require_number
from .pegasos import PEGASOS

__all__ = ["PEGASOS", "SGD"]

FIRST_REACH = 4.0  # how far a first, unclipped step moves an average row's own score


@dataclass(frozen=True)
class SGD(OnlineTrainer):
    """Minimises mean loss + `reg`·R(w) by stochastic gradient descent.

    Attributes:
        loss: "hinge", "squared_hinge", "modified_huber" or "log" for classes; "squared", "huber"
            or "epsilon_insensitive" for regression.
        penalty: R is ½‖w‖² for "l2", ‖w‖₁ for "l1", and a blend of them for "elasticnet".
        reg: The penalty's strength. It equals 1 / (C·n) for LIBLINEAR's C on n rows.
        l1_ratio: L1's share of the elastic net.
        epsilon: The error where "huber" turns linear, and that "epsilon_insensitive" forgives.
        average: Whether the model is the average of its steps, weighted toward the latest.
            By default it is, unless the schedule is planned.
        schedule: "planned" steps shrink to zero at the last epoch. "open" ones go on for ever, and
            do not depend on how rows are cut into calls. "auto" plans a whole fit, and is open
            when carrying on. A run that may stop early is never planned.
        step: The first step size. By default it follows the scale of the first batch.
    """

    loss: str = "hinge"
    penalty: str = "l2"
    reg: float = 1e-5
    l1_ratio: float = 0.15
    epsilon: float = 0.1
    average: bool | None = None
    schedule: str = "auto"
    step: float | None = None

    def __post_init__(self) -> None:
        self.check_loss()
        require_choice("penalty", self.penalty, ("l2", "l1", "elasticnet"))
        require_number("reg", self.reg)
        require_number("l1_ratio", self.l1_ratio, most=1)
        require_choice("average", self.average, (None, True, False))
        require_choice("schedule", self.schedule, ("auto", "planned", "open"))
        if self.step is not None:
            require_number("step", self.step, positive=True)
        super().__post_init__()

    def check_loss(self) -> None:
        require_loss(self.loss, self.epsilon)

    @cached_property
    def objective(self) -> Objective:
        share = {"l2": 0.0, "l1": 1.0, "elasticnet": self.l1_ratio}[self.penalty]
        l1, l2 = float(self.reg * share), float(self.reg * (1.0 - share))
        return Objective(LOSSES[self.loss], float(self.epsilon), l1, l2, bool(self.bias))

    def is_feed(self, carrying_on: bool) -> bool:
        return carrying_on if self.schedule == "auto" else self.schedule == "open"

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        clock.planned_steps = 0 if steps is None else clock.steps + steps
        if self.step is not None:
            clock.first_step = clock.first_bias_step = self.step
        elif not clock.first_step:
            clock.first_bias_step = FIRST_REACH * calibrate_bias(model, batch)
            mean_norm = mean_squared_norm(batch)
            clock.first_step = clock.first_bias_step / mean_norm if mean_norm else 0.0

    def averages(self, planned: bool) -> bool:
        return not planned if self.average is None else self.average

    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        if model.weights.view.outputs > 1:
            return class_stepper(sgd_classes_pass, model, sets, backend)
        loop = backend.bind(sgd_pass, model.weights.precision)
        return partial(loop, self.objective, model.training.clock, model.weights.view)
