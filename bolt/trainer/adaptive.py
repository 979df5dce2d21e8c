"""Learners with a learning rate for each weight. The step is in `bolt_backends.loops.adaptive`."""

from functools import partial
from typing import ClassVar

from bolt_backends.interface import Backend
from bolt_backends.loops.adaptive import Adaptive, adaptive_classes_pass, adaptive_pass
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from ..model.losses import class_space
from ..options import POSITIVE, Number, configurable, option
from .algorithm import Stepper, epsilon_option, loss_option, require_epsilon
from .batch import Batch
from .defaults import calibrate_bias, measure_units, spread_of_targets, unpenalised
from .online import OnlineTrainer

# Larger learning rates lose on noisy two-class data, and gain on dense, correlated columns.
TWO_CLASS_STEP, MANY_CLASS_STEP, REGRESSION_STEP = 1.0, 4.0, 8.0
LOG_FACTOR = 2.0  # its scores are about twice a hinge's


@configurable()
class AdaGrad(OnlineTrainer):
    """Normalised AdaGrad. Rare columns take larger steps, and no column's scale matters.

    It is made for one pass, and has no penalty.

    Examples:
        >>> import bolt
        >>> model = bolt.AdaGrad().train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    loss: str = loss_option("log")
    step: float | None = option(
        None,
        "The learning rate: about how far one step first moves a score; for regression, in the "
        'targets\' spread. By default 1 for two classes and 4 for more, twice that for "log", '
        "and 8 for regression.",
        POSITIVE,
    )
    epsilon: float | None = epsilon_option()
    beta: float = option(
        1.0, "Damps the first steps of each weight, as that many typical gradients would.", POSITIVE
    )

    _fewest_epochs = 1
    _planes: ClassVar[int] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_epsilon(self.loss, self.epsilon)

    @property
    def _penalties(self) -> tuple[float, float]:
        return 0.0, 0.0

    def _objective_for(self, clock: Clock) -> Objective:
        return unpenalised(self.loss, self.epsilon, self.bias, clock)

    def _averages(self, planned: bool) -> bool:
        return False

    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        """Keep a typical gradient where other trainers keep the bias's learning rate."""
        clock = model.training.clock
        clock.planned_steps = 0 if steps is None else clock.steps + steps
        if not clock.initial_rate:
            measure_units(model, batch)
            model.objective = self._objective_for(clock)
            clock.score_unit = spread_of_targets(batch) if self._is_regression else 1.0
            clock.initial_bias_rate = clock.score_unit / calibrate_bias(model, batch)
        step = TWO_CLASS_STEP if model.weights.view.outputs == 1 else MANY_CLASS_STEP
        step = (
            REGRESSION_STEP
            if self._is_regression
            else step * (LOG_FACTOR if self.loss == "log" else 1)
        )
        clock.initial_rate = (self.step or step) * clock.score_unit
        model.weights.start_adapting(self._planes)

    def _stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        store, clock = model.weights, model.training.clock
        options = (self._planes > 1, float(self.beta), *self._penalties)
        adaptive = Adaptive(store.state, store.depth, store.bias_roots, *options)
        if store.view.outputs == 1:
            loop = backend.bind(adaptive_pass, store.precision)
            return partial(loop, adaptive, model.objective, clock, store.view)
        labels = (class_space(store.view.outputs, store.precision), sets)
        many = backend.bind(adaptive_classes_pass, store.precision)
        return partial(many, adaptive, model.objective, *labels, clock, store.view)


@configurable()
class FTRL(AdaGrad):
    """FTRL-Proximal: `AdaGrad` with penalties, which leaves most weights at exactly zero.

    Its penalties are on the summed loss, as in the paper, and on each weight times its column's
    largest value.

    Examples:
        >>> import bolt
        >>> model = bolt.FTRL(l1=0.01).train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    l1: float = option(
        0.1,
        "The L1 regularization strength. A weight stays zero until its gradients add up to this.",
        Number(),
    )
    l2: float = option(0.0, "The L2 regularization strength, of ½‖w‖².", Number())

    _planes = 2

    @property
    def _penalties(self) -> tuple[float, float]:
        return float(self.l1), float(self.l2)
