"""The course of a call to `train`, which all exact trainers share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from ..data import Dataset, as_dataset
from ..model import Model
from ..model.losses import LOSSES
from ..model.solver_types import SOLVER_TYPES
from ..options import require_choice, require_count, require_number
from ..solvers.solve import METHODS
from .epochs import Progress
from .exact_fit import ExactFit, Goal
from .options import TrainerOptions

DEFAULT_TOL = 1e-4
_L1_LOSSES = ("squared_hinge", "log", "squared", "squared_epsilon_insensitive")
SMALLEST_C, LARGEST_C = 1e-30, 1e30


@dataclass(frozen=True)
class ExactTrainer(TrainerOptions):
    """Minimises R(w) + C·Σ loss, until the duality gap proves that it is within `tol`.

    Attributes:
        C: The cost of the loss. It equals 1 / (reg·n) for an online trainer's `reg` on n rows.
        solver: "auto" chooses from the problem's shape. "dual" is coordinate descent, which hands
            over to "newton" if it stalls. One of LIBLINEAR's numbers sets the loss and the
            penalty too.
        max_iter: The most passes of dual descent plus Newton steps. Running out is a `FitWarning`.
        threads: By default, one for each core. The model does not depend on it.
    """

    C: float = 1.0
    _: KW_ONLY
    solver: str | int = "auto"
    max_iter: int = 1000
    threads: int | None = None

    losses: ClassVar[tuple[str, ...]]  # the default first

    def __post_init__(self) -> None:
        require_number("C", self.C, positive=True)
        if not SMALLEST_C <= self.C <= LARGEST_C:
            raise ValueError(f"C must be from {SMALLEST_C:g} to {LARGEST_C:g}, not {self.C!r}")
        if self.solver not in METHODS:
            numbers = [n for n, kind in SOLVER_TYPES.items() if kind.loss in self.losses]
            require_choice("solver", self.solver, [*METHODS, *numbers])
        require_count("max_iter", self.max_iter)
        if self.threads is not None:
            require_count("threads", self.threads)
        goal = self.plain_goal
        require_number("tol", goal.tol, positive=True, most=1)
        if goal.penalty == "l1" and goal.loss not in _L1_LOSSES:
            raise ValueError(f"the l1 penalty needs a smooth loss, which {goal.loss} is not")
        if goal.penalty == "l1" and goal.method == "dual":
            raise ValueError("the l1 penalty has no dual solver")
        require_choice("bias", getattr(self, "bias"), (True, False))  # noqa: B009
        super().__post_init__()

    @abstractmethod
    def goal(self, many: bool) -> Goal:
        """Return the problem that the options describe; `many` if a row has one of many classes."""

    @cached_property
    def plain_goal(self) -> Goal:
        return self.goal(many=False)

    @property
    def loss_code(self) -> int:
        return LOSSES[self.plain_goal.loss]

    def resolved(self, loss: str | None, penalty: str | None) -> tuple[str, str, str]:
        """Return the loss, the penalty and the method, from those given and `solver`."""
        require_choice("loss", loss, (None, *self.losses))
        require_choice("penalty", penalty, (None, "l2", "l1"))
        if isinstance(self.solver, str):
            return loss or self.losses[0], penalty or "l2", self.solver
        kind = SOLVER_TYPES[self.solver]
        if loss not in (None, kind.loss) or penalty not in (None, kind.penalty):
            raise ValueError(
                f"solver {self.solver} is for the {kind.loss} loss with the {kind.penalty} penalty"
            )
        return kind.loss, kind.penalty, kind.method

    def train(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        model: Model | None = None,
        classes: Any = None,
        progress: Progress | None = None,
    ) -> Any:
        """Solve the problem on these rows. Return the model, whose `solution` tells how it went.

        Args:
            X: A `Dataset`, a SciPy sparse matrix, or anything that NumPy reads as a matrix.
            y: For each row a label, a target or a list of labels; or a matrix of 0 and 1.
            sample_weight: A weight for each row. Weight k is the same as k copies.
            model: A warm start, which is changed in place. It saves time, and does not change the
                optimum: rows that the model saw before count only if they are given again.
            classes: Fixes the classes.
            progress: Called as `progress(done, planned)`; planned is 0 where it is not known.
        """
        data = as_dataset(X, y, sample_weight)
        return self.learn_from(data, model=model, classes=classes, progress=progress)

    def path(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, Cs: Iterable[float]
    ) -> Iterator[Any]:
        """Yield a model for each C, each solved from the last. Ascending order is the fastest."""
        fit, model = ExactFit(self, as_dataset(X, y, sample_weight)), None
        for C in Cs:
            model = fit.solve(replace(self, C=C), model)
            fit.warn(model)
            yield model

    def learn_from(
        self,
        data: Dataset,
        *,
        model: Model | None = None,
        classes: Any = None,
        progress: Progress | None = None,
        per_class: bool = False,
        threads: int | None = None,
    ) -> Model:
        """Do the work of `train`. `OVA` sets the last two arguments."""
        data = model.featured(as_dataset(data)) if isinstance(model, Model) else as_dataset(data)
        fit = ExactFit(self, data, classes, per_class, threads)
        solved = fit.solve(self, model, progress)
        if model is not None:
            solved.features, solved.layout = model.features, model.layout
            model.become(solved)
        fit.warn(solved)
        return model or solved
