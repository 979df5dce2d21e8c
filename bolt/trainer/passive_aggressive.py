"""Passive-Aggressive learning (Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006).

Its step is the least change that mends a row, up to a limit C. That is `SGD`'s step, which never
overshoots, at the constant size C and with no penalty. So it runs the same loops.
"""

from dataclasses import dataclass

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import CONSTANT, Clock, Objective

from ..model import Model
from ..options import require_choice, require_number
from .batch import Batch
from .calibration import calibrate_bias, measure_units, unpenalised
from .epochs import Stepper
from .online import OnlineTrainer
from .sgd import sgd_stepper

_LOSSES = ("hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive")
REACH = 1.0  # how far the default C lets a step move an average row's own score
BIAS_SHARE = 0.1


@dataclass(frozen=True)
class PassiveAggressive(OnlineTrainer):
    """Leaves a row that it gets right, and mends one that it does not. It is made for one pass.

    Attributes:
        loss: "hinge" is PA-I and "squared_hinge" is PA-II. "epsilon_insensitive" and
            "squared_epsilon_insensitive" are the same for regression.
        step: The paper's C, which limits a step. By default it follows the first batch's scale.
        epsilon: As in `SGD`.
        average: Whether the model is the average of its steps, weighted toward the latest.
    """

    loss: str = "hinge"
    step: float | None = None
    epsilon: float | None = None
    average: bool = True

    fewest_epochs = 1

    def __post_init__(self) -> None:
        require_choice("loss", self.loss, _LOSSES)
        if self.step is not None:
            require_number("step", self.step, positive=True)
        if self.epsilon is not None:
            require_number("epsilon", self.epsilon)
        require_choice("average", self.average, (True, False))
        super().__post_init__()

    def objective_for(self, clock: Clock) -> Objective:
        return unpenalised(self.loss, self.epsilon, self.bias, clock)

    def averages(self, planned: bool) -> bool:
        return self.average

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        clock.planned_steps = CONSTANT
        if self.step is not None:
            clock.first_step = clock.first_bias_step = self.step
        elif not clock.first_step:
            norm = measure_units(model, batch)
            model.objective = self.objective_for(clock)
            reach = REACH * calibrate_bias(model, batch)
            clock.first_step, clock.first_bias_step = norm and reach / norm, BIAS_SHARE * reach

    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        return sgd_stepper(model, sets, backend)
