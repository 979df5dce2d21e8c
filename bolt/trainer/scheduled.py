"""`SGD` for those who choose the learning rate themselves, as scikit-learn's users do."""

from bolt_backends.loops.schedule import CONSTANT

from ..model import Model
from ..options import Count, Number, configurable, option, require_number
from .algorithm import PERCEPTRON_LOSS, loss_option
from .batch import Batch
from .sgd import SGD
from .stopping import Stopping

SLOWING, SMALLEST_STEP = 5.0, 1e-6


@configurable(kw_only=True)
class ScheduledSGD(SGD):
    """Adds the textbook schedules to `SGD`'s options, and the "perceptron_criterion" loss.

    Examples:
        >>> from bolt.trainer.scheduled import ScheduledSGD
        >>> model = ScheduledSGD("log", step=0.1, power=0.5).train(
        ...     [[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"]
        ... )
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    loss: str = loss_option("hinge", PERCEPTRON_LOSS)
    power: float | None = option(
        None,
        "The learning rate of step t, from 1, is `step` / t^power. By default it is `SGD`'s.",
        Number(),
    )
    bias_share: float = option(
        1.0, "With a `power`, the bias's learning rate is this share of the weights'.", Number()
    )
    slows: bool = option(
        False, "With a `power`, a run that would stop divides its learning rate by 5, down to 1e-6."
    )
    min_gain: float = option(
        0.0, "With `tol`, the loss must also fall by this much, for each output.", Number()
    )
    average_after: int = option(0, "An average leaves out this many first steps.", Count(0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.power is not None:
            require_number("step", self.step, positive=True)
        elif self.slows or self.bias_share != 1:
            raise ValueError("slows and bias_share need a power")

    @property
    def _shares_weights(self) -> bool:
        """These rates make a penalty pile up, and no thread can apply it to shared weights."""
        return super()._shares_weights and (self.power is None or self.reg == 0)

    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        is_first = not clock.initial_rate
        super()._schedule(model, batch, steps)
        clock.unaveraged_steps = self.average_after
        if self.power is not None:
            clock.planned_steps, clock.power = CONSTANT, self.power
            clock.initial_bias_rate *= self.bias_share if is_first else 1.0

    def _stopping(self) -> Stopping:
        return (_Slowing if self.slows else Stopping)(self.tol, self.patience, self.min_gain)


class _Slowing(Stopping):
    def is_over(self, model: Model, loss: float) -> bool:
        stalled, clock = super().is_over(model, loss), model.training.clock
        if not stalled or clock.initial_rate <= SMALLEST_STEP:
            return stalled
        clock.initial_rate /= SLOWING
        clock.initial_bias_rate /= SLOWING
        self._stale_epochs = 0
        return False
