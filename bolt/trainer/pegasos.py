"""PEGASOS. The step itself is in `bolt_backends.loops.pegasos`."""

from functools import partial

import numpy as np

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.pegasos import UNLISTED, Listing, Workspace, pegasos_pass
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from ..model.losses import LOSSES
from ..options import (
    POSITIVE,
    SWITCH,
    Count,
    configurable,
    option,
)
from .algorithm import Stepper, epsilon_option, loss_option, require_epsilon
from .batch import Batch
from .defaults import calibrate_bias, epsilon_for, measure_units, target_factor
from .online import Regularized

DEFAULT_REG = 1e-4
LARGEST_BATCH = 1 << 24
_LISTED_SHARE = 16  # once more than 1/16 of the columns are in use, visiting all costs no more


@configurable()
class PEGASOS(Regularized):
    """Minimises mean loss + `reg`·½‖w‖² at the learning rate 1 / (`reg`·t), projecting onto a ball.

    Examples:
        >>> import bolt
        >>> model = bolt.PEGASOS(reg=0.01).train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    loss: str = loss_option("hinge")
    reg: float | None = option(
        None,
        "The regularization strength. It sets the learning rate too, so it cannot be 0. By default "
        "it is 1e-4 for rows of unit length, and follows the data's scale.",
        POSITIVE,
        short_flag="-r",
    )
    batch_size: int = option(
        1, "The rows in each step. An epoch's last step may have fewer.", Count(most=LARGEST_BATCH)
    )
    epsilon: float | None = epsilon_option()
    average: bool = option(
        True,
        "Whether the model is the average of its steps, or the last one as in the paper.",
        SWITCH,
    )

    _has_many_class_loop = False

    def __post_init__(self) -> None:
        if self.reg == 0:
            raise ValueError("PEGASOS steps by 1 / (reg·t), so reg cannot be 0; SGD allows it")
        super().__post_init__()
        require_epsilon(self.loss, self.epsilon)
        if self.threads != 1:
            raise ValueError(
                "PEGASOS projects after each step, which threads cannot share; use SGD"
            )

    def _reg_for(self, clock: Clock) -> float:
        if self.reg is not None:
            return self.reg
        unit = clock.feature_unit or 1.0  # a run needs many more steps than ‖x‖² / reg
        factor = target_factor(LOSSES[self.loss], False, clock)
        return DEFAULT_REG * (unit if unit <= 1 else unit / 10) * factor

    def _objective_for(self, clock: Clock) -> Objective:
        epsilon = epsilon_for(self.epsilon, clock)
        reg = float(self._reg_for(clock))
        return Objective(LOSSES[self.loss], epsilon, 0.0, reg, bool(self.bias))

    @property
    def _rows_per_step(self) -> int:
        return int(self.batch_size)

    def _schedule(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        if not clock.initial_rate:
            has_scale = measure_units(model, batch) > 0
            model.objective = self._objective_for(clock)
            clock.initial_rate = has_scale / model.objective.l2
            clock.initial_bias_rate = calibrate_bias(model, batch)

    def _averages(self, planned: bool) -> bool:
        return self.average

    def _stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        store, state = model.weights, model.training
        room = store.view.width // _LISTED_SHARE + 1
        workspace = Workspace(
            self._rows_per_step,
            np.empty(self._rows_per_step),
            Listing(
                size=UNLISTED if state.clock.steps or store.view.pending.squared_length else 0,
                room=room,
            ),
            np.empty(room, np.int32),
            np.empty(room, store.precision),
        )
        loop = backend.bind(pegasos_pass, store.precision)
        return partial(loop, model.objective, workspace, state.clock, store.view)
