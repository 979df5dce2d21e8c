"""PEGASOS. The step itself is in `bolt_backends.loops.pegasos`."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bolt_backends.interface import Backend
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.pegasos import UNLISTED, Listing, Workspace, pegasos_pass
from bolt_backends.loops.schedule import Objective

from ..model import Model
from ..model.losses import LOSSES
from .batch import Batch
from .calibration import calibrate_bias
from .epochs import Stepper
from .online import OnlineTrainer
from .options import require_choice, require_count, require_loss, require_number

_LISTED_SHARE = 16  # once more than 1/16 of the columns are in use, visiting all costs no more


@dataclass(frozen=True)
class PEGASOS(OnlineTrainer):
    """Minimises mean loss + `reg`·½‖w‖² with steps of 1 / (`reg`·t), projected onto a ball.

    Attributes:
        loss: Any of `SGD`'s. The method is made for "hinge".
        reg: The penalty's strength. It sets the step too, so it cannot be 0.
        batch_size: The rows in each step. An epoch's last step may have fewer.
        epsilon: As in `SGD`.
        average: Whether the model is the average of its steps, or the last one as in the paper.
    """

    loss: str = "hinge"
    reg: float = 1e-4
    batch_size: int = 1
    epsilon: float = 0.1
    average: bool = True

    fused = False

    def __post_init__(self) -> None:
        require_loss(self.loss, self.epsilon)
        if self.reg == 0:
            raise ValueError("PEGASOS steps by 1 / (reg·t), so reg cannot be 0; SGD allows it")
        require_number("reg", self.reg, positive=True)
        require_count("batch_size", self.batch_size)
        require_choice("average", self.average, (True, False))
        super().__post_init__()

    @cached_property
    def objective(self) -> Objective:
        loss, epsilon = LOSSES[self.loss], float(self.epsilon)
        return Objective(loss, epsilon, 0.0, float(self.reg), bool(self.bias))

    @property
    def rows_per_step(self) -> int:
        return int(self.batch_size)

    def plan(self, model: Model, batch: Batch, steps: int | None) -> None:
        clock = model.training.clock
        if not clock.first_step:
            clock.first_step = 1.0 / self.reg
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
        return partial(loop, self.objective, workspace, state.clock, store.view)
