"""The averaged perceptron. The step itself is in `bolt_backends.loops.perceptron`."""

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.perceptron import perceptron_pass
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from ..options import configurable
from .algorithm import Stepper, class_stepper
from .batch import Batch
from .online import OnlineTrainer


@configurable()
class AveragedPerceptron(OnlineTrainer):
    """Corrects each mistake between the label and its best rival, and averages over all steps.

    It has no learning rate and no penalty. Its loss, in histories and for stopping, is the error
    rate.

    Examples:
        >>> import bolt
        >>> model = bolt.AveragedPerceptron().train([[1, 0], [0, 1], [-1, -1]], ["a", "b", "c"])
        >>> model.predict([[0, 2]]).tolist()
        ['b']
    """

    def _objective_for(self, clock: Clock) -> Objective:
        return Objective(int(Loss.PERCEPTRON), 0.0, 0.0, 0.0, bool(self.bias))

    def _averages(self, planned: bool) -> bool:
        return True

    def _average_share(self, steps: int) -> float:
        return 1.0

    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        model.training.clock.initial_rate = 1.0

    def _stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        return class_stepper(perceptron_pass, model, sets, backend)
