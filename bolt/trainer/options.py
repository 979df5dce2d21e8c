"""The options that trainers share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from bolt_backends.loops.losses import JOINT_LOSSES, REGRESSION_LOSSES
from bolt_backends.loops.schedule import Clock, Objective
from bolt_backends.registry import get_backend

from ..data.checks import LARGEST_WEIGHT
from ..data.importance import ClassWeight
from ..model.losses import SINGLE_SCORE_LOSSES
from ..options import require_choice, require_count, require_number

MOST_THREADS = 1024
PERCEPTRON_LOSS = "perceptron_criterion"  # only `ScheduledSGD` takes it
STEPPED_LOSSES = [name for name in SINGLE_SCORE_LOSSES if name != PERCEPTRON_LOSS]


@dataclass(frozen=True, kw_only=True)
class TrainerOptions(ABC):
    """The options of every trainer.

    Attributes:
        seed: Decides the order of the rows, and those that are held out.
        class_weight: "balanced", or a weight for each class. It multiplies the sample weights.
        backend: A name from `bolt.available_backends()`, or "auto".
    """

    seed: int = 0
    class_weight: ClassWeight = None
    backend: str = "auto"

    def __post_init__(self) -> None:
        require_count("seed", self.seed, 0)
        if isinstance(self.class_weight, Mapping):
            object.__setattr__(self, "class_weight", dict(self.class_weight))
            for label, weight in self.class_weight.items():
                require_number(f"the weight of class {label!r}", weight, most=LARGEST_WEIGHT)
        elif self.class_weight not in (None, "balanced"):
            raise ValueError(
                f"class_weight must be 'balanced' or a dict, not {self.class_weight!r}"
            )
        if self.class_weight is not None and self.is_regression:
            raise ValueError("class_weight needs a loss for classes; use sample_weight instead")
        if self.backend != "auto":
            get_backend(self.backend)

    @property
    @abstractmethod
    def loss_code(self) -> int:
        """The `Loss`, as far as the options alone decide it."""

    @abstractmethod
    def learn_from(
        self,
        data: Any,
        *,
        progress: Any = None,
        per_class: bool = False,
        threads: int | None = None,
    ) -> Any:
        """Do the work of `train`. `OVA` sets the last two arguments."""

    @property
    def is_regression(self) -> bool:
        return self.loss_code in REGRESSION_LOSSES

    @property
    def compares_classes(self) -> bool:
        return self.loss_code in JOINT_LOSSES

    @cached_property
    def _options(self) -> dict[str, Any]:
        """The options that shape a model. Weights by class are in its state, in class order."""
        options = {field.name: getattr(self, field.name) for field in fields(self) if field.init}
        del options["backend"], options["threads"]
        options.pop("hogwild", None)
        if isinstance(self.class_weight, Mapping):
            del options["class_weight"]
        return options


@dataclass(frozen=True, kw_only=True)
class OnlineOptions(TrainerOptions):
    """The options of every trainer that learns a row at a time.

    Attributes:
        epochs: Passes over the rows. By default 5 (1 for the one-pass learners), or up to 100 on
            small data, so as to take 100,000 steps; up to 100 when stopping early; and 1 on a feed
            or when carrying on.
        bias: Whether to learn a bias. It is never penalised.
        shuffle: Whether each epoch visits the rows in a new random order.
        tol: Stop once the loss has failed to fall by this share of its best for `patience` epochs.
        holdout: Set this share of the rows aside, and stop on their loss.
        patience: How many epochs without progress end a run.
        threads: How many threads take steps. Each trains a copy of the weights, and they are
            merged repeatably. Small data uses fewer.
        hogwild: The threads share one set of weights without locks, so that runs differ a little.
    """

    epochs: int | None = None
    bias: bool = True
    shuffle: bool = True
    tol: float | None = None
    holdout: float | None = None
    patience: int = 3
    threads: int = 1
    hogwild: bool = False

    def __post_init__(self) -> None:
        if self.epochs is not None:
            require_count("epochs", self.epochs)
        require_choice("bias", self.bias, (True, False))
        require_choice("shuffle", self.shuffle, (True, False))
        if self.tol is not None:
            require_number("tol", self.tol, most=1)
        if self.holdout is not None:
            require_number("holdout", self.holdout, positive=True, most=1)
        require_count("patience", self.patience)
        require_count("threads", self.threads, most=MOST_THREADS)
        require_choice("hogwild", self.hogwild, (True, False))
        if self.hogwild and self.threads == 1:
            raise ValueError("hogwild is for several threads; give threads too")
        super().__post_init__()

    @abstractmethod
    def objective_for(self, clock: Clock) -> Objective:
        """Return what the trainer minimises, with defaults that suit the clock's units."""

    @cached_property
    def objective(self) -> Objective:
        return self.objective_for(Clock())

    @property
    def loss_code(self) -> int:
        return self.objective.loss


def require_loss(loss: str, epsilon: float | None) -> None:
    require_choice("loss", loss, STEPPED_LOSSES)
    if epsilon is not None:
        require_number("epsilon", epsilon, positive=loss == "huber")
