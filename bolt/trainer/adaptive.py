"""Learners with a step size for each weight. The step is in `bolt_backends.loops.adaptive`."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from bolt_backends.interface import Backend
from bolt_backends.loops.adaptive import Adaptive, adaptive_classes_pass, adaptive_pass
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from ..model.generalized import class_space
from ..options import require_number
from .batch import Batch
from .calibration import calibrate_bias, measure_units, spread_of_targets, unpenalised
from .epochs import Stepper
from .online import OnlineTrainer
from .options import require_loss

# Larger steps lose on noisy two-class data, and gain where columns are dense and correlated.
TWO_CLASS_STEP, MANY_CLASS_STEP, REGRESSION_STEP = 1.0, 4.0, 8.0
LOG_FACTOR = 2.0  # its scores are about twice a hinge's


@dataclass(frozen=True)
class AdaGrad(OnlineTrainer):
    """Normalised AdaGrad. Rare columns take larger steps, and no column's scale matters.

    It is made for one pass, and has no penalty.

    Attributes:
        loss: Any of `SGD`'s.
        step: About how far a first step moves a score; for regression, in the targets' spread.
            By default 1 for two classes and 4 for more, twice that for "log", and 8 for regression.
        epsilon: As in `SGD`.
        beta: Damps the first steps of each weight, as that many typical slopes would.
    """

    loss: str = "log"
    step: float | None = None
    epsilon: float | None = None
    beta: float = 1.0

    fewest_epochs = 1
    planes: ClassVar[int] = 1

    def __post_init__(self) -> None:
        require_loss(self.loss, self.epsilon)
        if self.step is not None:
            require_number("step", self.step, positive=True)
        require_number("beta", self.beta, positive=True)
        super().__post_init__()

    @property
    def penalties(self) -> tuple[float, float]:
        return 0.0, 0.0

    def objective_for(self, clock: Clock) -> Objective:
        return unpenalised(self.loss, self.epsilon, self.bias, clock)

    def averages(self, planned: bool) -> bool:
        return False

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        """Keep a typical slope where other trainers keep the bias's first step."""
        clock = model.training.clock
        clock.planned_steps = 0 if steps is None else clock.steps + steps
        if not clock.first_step:
            measure_units(model, batch)
            model.objective = self.objective_for(clock)
            clock.score_unit = spread_of_targets(batch) if self.is_regression else 1.0
            clock.first_bias_step = clock.score_unit / calibrate_bias(model, batch)
        step = TWO_CLASS_STEP if model.weights.view.outputs == 1 else MANY_CLASS_STEP
        step = (
            REGRESSION_STEP
            if self.is_regression
            else step * (LOG_FACTOR if self.loss == "log" else 1)
        )
        clock.first_step = (self.step or step) * clock.score_unit
        model.weights.start_adapting(self.planes)

    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        store, clock = model.weights, model.training.clock
        options = (self.planes > 1, float(self.beta), *self.penalties)
        adaptive = Adaptive(store.state, store.depth, store.bias_roots, *options)
        if store.view.outputs == 1:
            loop = backend.bind(adaptive_pass, store.precision)
            return partial(loop, adaptive, model.objective, clock, store.view)
        labels = (class_space(store.view.outputs, store.precision), sets)
        many = backend.bind(adaptive_classes_pass, store.precision)
        return partial(many, adaptive, model.objective, *labels, clock, store.view)


@dataclass(frozen=True)
class FTRL(AdaGrad):
    """FTRL-Proximal: `AdaGrad` with penalties, which leaves most weights at exactly zero.

    Its penalties are on the summed loss, as in the paper, and on each weight times its column's
    largest value.

    Attributes:
        l1: A weight stays zero until its slopes add up to this.
        l2: The strength of ½‖w‖².
    """

    l1: float = 0.1
    l2: float = 0.0

    planes = 2

    def __post_init__(self) -> None:
        require_number("l1", self.l1)
        require_number("l2", self.l2)
        super().__post_init__()

    @property
    def penalties(self) -> tuple[float, float]:
        return float(self.l1), float(self.l2)
