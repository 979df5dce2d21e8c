"""Passive-Aggressive learning (Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006).

Its step is the least change that mends a row, up to a limit C. That is `SGD`'s step, which never
overshoots, at the constant size C and with no penalty. So it runs the same loops.
"""

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import CONSTANT, Clock, Objective

from ..model import Model
from ..options import POSITIVE, SWITCH, Choice, configurable, option
from .algorithm import Stepper, epsilon_option
from .batch import Batch
from .defaults import calibrate_bias, measure_units, unpenalised
from .online import OnlineTrainer
from .sgd import sgd_stepper

_LOSSES = ("hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive")
REACH = 1.0  # how far the default C lets a step move an average row's own score
BIAS_SHARE = 0.1


@configurable()
class PassiveAggressive(OnlineTrainer):
    """Leaves a row that it gets right, and mends one that it does not. It is made for one pass.

    Examples:
        >>> import bolt
        >>> model = bolt.PassiveAggressive().train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    loss: str = option(
        "hinge",
        'The loss function: "hinge" is PA-I and "squared_hinge" is PA-II. '
        "The others are the same for regression.",
        Choice(*_LOSSES),
        short_flag="-l",
    )
    step: float | None = option(
        None,
        "The learning rate: the paper's C, which limits a step. "
        "By default it follows the first batch's scale.",
        POSITIVE,
    )
    epsilon: float | None = epsilon_option()
    average: bool = option(
        True, "Whether the model is the average of its steps, weighted toward the latest.", SWITCH
    )

    _fewest_epochs = 1

    def _objective_for(self, clock: Clock) -> Objective:
        return unpenalised(self.loss, self.epsilon, self.bias, clock)

    def _averages(self, planned: bool) -> bool:
        return self.average

    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        clock.planned_steps = CONSTANT
        if self.step is not None:
            clock.initial_rate = clock.initial_bias_rate = self.step
        elif not clock.initial_rate:
            norm = measure_units(model, batch)
            model.objective = self._objective_for(clock)
            reach = REACH * calibrate_bias(model, batch)
            clock.initial_rate, clock.initial_bias_rate = norm and reach / norm, BIAS_SHARE * reach

    def _stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        return sgd_stepper(model, sets, backend)
