"""The averaged perceptron. The step itself is in `bolt_backends.loops.perceptron`."""

from dataclasses import dataclass

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.perceptron import perceptron_pass
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from .batch import Batch
from .epochs import Stepper, class_stepper
from .online import OnlineTrainer


@dataclass(frozen=True)
class AveragedPerceptron(OnlineTrainer):
    """Corrects each mistake between the label and its best rival, and averages over all steps.

    It has no step size and no penalty. Its loss, in histories and for stopping, is the error rate.
    """

    def objective_for(self, clock: Clock) -> Objective:
        return Objective(int(Loss.PERCEPTRON), 0.0, 0.0, 0.0, bool(self.bias))

    def averages(self, planned: bool) -> bool:
        return True

    def average_share(self, steps: int) -> float:
        return 1.0

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        model.training.clock.first_step = 1.0

    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        return class_stepper(perceptron_pass, model, sets, backend)
