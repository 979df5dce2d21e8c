"""The options of the exact trainers, and the problem that they describe."""

from abc import abstractmethod
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from bolt_backends.loops.losses import Loss

from ..model import Model
from ..model.losses import LOSSES
from ..model.solver_types import SOLVER_TYPES
from ..options import POSITIVE, SWITCH, Choice, Count, Number, configurable, option, require_choice
from ..solvers.solve import METHODS
from .algorithm import Algorithm, Needs
from .job import Job

DEFAULT_TOL = 1e-4
SMALLEST_C, LARGEST_C = 1e-30, 1e30
FREE_BIAS = (Loss.LOG, Loss.SOFTMAX, Loss.SQUARED, Loss.ONE_CLASS)
_L1_LOSSES = ("squared_hinge", "log", "squared", "squared_epsilon_insensitive")


class Goal(NamedTuple):
    """An exact trainer's options, with nothing left open."""

    loss: str
    penalty: str
    method: str
    tol: float
    constant: float  # the value of the bias's column, or 0 for no bias
    epsilon: float = 0.0
    nu: float = 0.0
    penalised_bias: bool = False  # even if the loss would leave it free

    @property
    def has_free_bias(self) -> bool:
        return LOSSES[self.loss] in FREE_BIAS and self.constant > 0 and not self.penalised_bias


@configurable()
class ExactAlgorithm(Algorithm):
    """The options of every algorithm that minimises R(w) + C·Σ loss to a tolerance."""

    C: float = option(
        1.0,
        "The cost of the loss: the inverse of the regularization strength. It equals 1 / (reg·n) "
        "for an online trainer's `reg` on n rows.",
        POSITIVE,
    )
    _: KW_ONLY
    solver: str | int = option(
        "auto",
        'An exact solver. "auto" chooses from the problem\'s shape. "dual" is coordinate descent, '
        'which hands over to "newton" if it stalls. One of LIBLINEAR\'s numbers sets the loss and '
        "the penalty too.",
    )
    max_iter: int = option(
        1000,
        "The most passes of dual descent plus Newton steps. Running out is a `FitWarning`.",
        Count(),
    )
    threads: int | None = option(
        None,
        "How many threads solve; by default, one for each core. The model does not depend on it.",
        Count(),
    )

    _losses: ClassVar[tuple[str, ...]]  # the default first

    def __post_init__(self) -> None:
        if self.solver not in METHODS:
            numbers = [n for n, kind in SOLVER_TYPES.items() if kind.loss in self._losses]
            require_choice("solver", self.solver, [*METHODS, *numbers])
        super().__post_init__()
        if not SMALLEST_C <= self.C <= LARGEST_C:
            raise ValueError(f"C must be from {SMALLEST_C:g} to {LARGEST_C:g}, not {self.C!r}")
        goal = self._plain_goal
        if goal.penalty == "l1" and goal.loss not in _L1_LOSSES:
            raise ValueError(f"the l1 penalty needs a smooth loss, which {goal.loss} is not")
        if goal.penalty == "l1" and goal.method == "dual":
            raise ValueError("the l1 penalty has no dual solver")

    @abstractmethod
    def _goal(self, many: bool) -> Goal:
        """Return the problem that the options describe; `many` if a row has one of many classes."""

    @cached_property
    def _plain_goal(self) -> Goal:
        return self._goal(many=False)

    @property
    def _loss_code(self) -> int:
        return LOSSES[self._plain_goal.loss]

    @property
    def _needs(self) -> Needs:
        has_labels = not self._plain_goal.nu
        return Needs(all_rows=True, labels=has_labels, C=has_labels)

    def _with_C(self, C: float, rows: int) -> Self:
        return replace(self, C=C)

    def _chosen_options(self, model: Model | None, epochs: int) -> dict[str, Any]:
        return {"loss": self._plain_goal.loss}

    def _check(self, job: Job) -> None:
        super()._check(job)
        if job.classes is not None and not self._needs.labels:
            raise ValueError("the one_class loss takes no classes")
        if job.validation or any(job.hooks._replace(progress=None)):
            raise ValueError("validation, callback, monitor and checkpoint are for online trainers")

    def _resolved(self, loss: str | None, penalty: str | None) -> tuple[str, str, str]:
        """Return the loss, the penalty and the method, from those given and `solver`."""
        if isinstance(self.solver, str):
            return loss or self._losses[0], penalty or "l2", self.solver
        kind = SOLVER_TYPES[self.solver]
        if loss not in (None, kind.loss) or penalty not in (None, kind.penalty):
            raise ValueError(
                f"solver {self.solver} is for the {kind.loss} loss with the {kind.penalty} penalty"
            )
        return kind.loss, kind.penalty, kind.method


def penalty_option() -> Any:
    help = 'The regularizer R: ½‖w‖² for "l2", which is the default, or ‖w‖₁ for "l1".'
    return option(None, help, Choice("l2", "l1"), short_flag="-n")


def tol_option() -> Any:
    help = "The relative duality gap to stop at: the objective is within this share of the optimum."
    return option(DEFAULT_TOL, help, Number(True, 1))


def bias_option() -> Any:
    return option(True, "Whether to learn a bias.", SWITCH, short_flag="-b")
