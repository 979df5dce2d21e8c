"""PEGASOS. The step itself is in `bolt_backends.loops.pegasos`."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.pegasos import UNLISTED, Listing, Workspace, pegasos_pass
from bolt_backends.loops.schedule import Clock, Objective

from ..model import Model
from ..model.losses import LOSSES
from ..options import require_choice, require_count, require_number
from .batch import Batch
from .calibration import calibrate_bias, epsilon_for, measure_units, target_factor
from .epochs import Stepper
from .online import OnlineTrainer
from .options import require_loss

DEFAULT_REG = 1e-4
LARGEST_BATCH = 1 << 24
_LISTED_SHARE = 16  # once more than 1/16 of the columns are in use, visiting all costs no more


@dataclass(frozen=True)
class PEGASOS(OnlineTrainer):
    """Minimises mean loss + `reg`·½‖w‖² with steps of 1 / (`reg`·t), projected onto a ball.

    Attributes:
        loss: Any of `SGD`'s. The method is made for "hinge".
        reg: The penalty's strength. It sets the step too, so it cannot be 0. By default it is
            1e-4 for rows of unit length, and follows the data's scale.
        batch_size: The rows in each step. An epoch's last step may have fewer.
        epsilon: As in `SGD`.
        average: Whether the model is the average of its steps, or the last one as in the paper.
    """

    loss: str = "hinge"
    reg: float | None = None
    batch_size: int = 1
    epsilon: float | None = None
    average: bool = True

    fused = False

    def __post_init__(self) -> None:
        require_loss(self.loss, self.epsilon)
        if self.reg == 0:
            raise ValueError("PEGASOS steps by 1 / (reg·t), so reg cannot be 0; SGD allows it")
        if self.reg is not None:
            require_number("reg", self.reg, positive=True)
        require_count("batch_size", self.batch_size, most=LARGEST_BATCH)
        require_choice("average", self.average, (True, False))
        if self.threads != 1:
            raise ValueError(
                "PEGASOS projects after each step, which threads cannot share; use SGD"
            )
        super().__post_init__()

    def reg_for(self, clock: Clock) -> float:
        if self.reg is not None:
            return self.reg
        unit = clock.feature_unit or 1.0  # a run needs many more steps than ‖x‖² / reg
        factor = target_factor(LOSSES[self.loss], False, clock)
        return DEFAULT_REG * (unit if unit <= 1 else unit / 10) * factor

    def objective_for(self, clock: Clock) -> Objective:
        epsilon = epsilon_for(self.epsilon, clock)
        reg = float(self.reg_for(clock))
        return Objective(LOSSES[self.loss], epsilon, 0.0, reg, bool(self.bias))

    @property
    def rows_per_step(self) -> int:
        return int(self.batch_size)

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        if not clock.first_step:
            has_scale = measure_units(model, batch) > 0
            model.objective = self.objective_for(clock)
            clock.first_step = has_scale / model.objective.l2
            clock.first_bias_step = calibrate_bias(model, batch)

    def averages(self, planned: bool) -> bool:
        return self.average

    def stepper(self, model: Model, sets: LabelSets, backend: Backend) -> Stepper:
        store, state = model.weights, model.training
        room = store.view.width // _LISTED_SHARE + 1
        workspace = Workspace(
            self.rows_per_step,
            np.empty(self.rows_per_step),
            Listing(
                size=UNLISTED if state.clock.steps or store.view.pending.squared_length else 0,
                room=room,
            ),
            np.empty(room, np.int32),
            np.empty(room, store.precision),
        )
        loop = backend.bind(pegasos_pass, store.precision)
        return partial(loop, model.objective, workspace, state.clock, store.view)
