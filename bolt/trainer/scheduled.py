"""`SGD` for those who choose the steps themselves, as scikit-learn's users do."""

from dataclasses import dataclass

from bolt_backends.loops.schedule import CONSTANT

from ..model import Epoch, Model
from ..options import require_count, require_number
from .batch import Batch
from .options import PERCEPTRON_LOSS
from .sgd import SGD
from .stopping import Stopping, Validation

SLOWING, SMALLEST_STEP = 5.0, 1e-6


@dataclass(frozen=True, kw_only=True)
class ScheduledSGD(SGD):
    """Adds the textbook schedules to `SGD`'s options, and the "perceptron_criterion" loss.

    Attributes:
        power: Step t, from 1, is `step` / t^power. By default the schedule is `SGD`'s.
        bias_share: With a `power`, the bias's step is this share of the weights'.
        slows: With a `power`, a run that would stop divides its step by 5, down to 1e-6.
        min_gain: With `tol`, the loss must also fall by this much, for each output.
        average_after: An average leaves out this many first steps.
    """

    power: float | None = None
    bias_share: float = 1.0
    slows: bool = False
    min_gain: float = 0.0
    average_after: int = 0

    def __post_init__(self) -> None:
        if self.power is not None:
            require_number("power", self.power)
            require_number("step", self.step, positive=True)
            require_number("bias_share", self.bias_share)
        elif self.slows or self.bias_share != 1:
            raise ValueError("slows and bias_share need a power")
        if self.min_gain:
            require_number("min_gain", self.min_gain)
        if self.average_after:
            require_count("average_after", self.average_after)
        super().__post_init__()

    def check_loss(self) -> None:
        if self.loss != PERCEPTRON_LOSS:
            super().check_loss()

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        super().plan(model, batch, steps)
        clock = model.training.clock
        clock.unaveraged_steps = self.average_after
        if self.power is not None:
            clock.planned_steps, clock.power = CONSTANT, self.power
            clock.first_bias_step *= self.bias_share

    def stopping(self, held: Validation | None, outputs: int) -> Stopping:
        kind = _Slowing if self.slows else Stopping
        return kind(self.tol, self.patience, held, self.min_gain * outputs)


class _Slowing(Stopping):
    def is_over(self, model: Model, epoch: Epoch) -> bool:
        stalled, clock = super().is_over(model, epoch), model.training.clock
        if not stalled or clock.first_step <= SMALLEST_STEP:
            return stalled
        clock.first_step /= SLOWING
        clock.first_bias_step /= SLOWING
        self._stale_epochs = 0
        return False
