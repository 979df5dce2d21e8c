"""Least squares, solved exactly. Its bias is free."""

from dataclasses import dataclass

from .exact import DEFAULT_TOL, ExactTrainer
from .exact_fit import Goal


@dataclass(frozen=True)
class Ridge(ExactTrainer):
    """Minimises ½‖w‖² + C·Σ ½(w·x + b - y)², so C is 1 / scikit-learn's `alpha`.

    Its options are those of `LinearSVM`. With the "l1" penalty it is the lasso.
    """

    penalty: str | None = None
    tol: float = DEFAULT_TOL
    bias: bool = True

    losses = ("squared",)

    def goal(self, many: bool) -> Goal:
        return Goal(*self.resolved(None, self.penalty), self.tol, float(self.bias))
