"""Logistic regression, solved exactly. Its bias is free, unless it is given a scale."""

from dataclasses import KW_ONLY, dataclass

from ..options import require_choice
from .exact import DEFAULT_TOL, ExactTrainer
from .exact_fit import Goal
from .svm import bias_column


@dataclass(frozen=True)
class LogisticRegression(ExactTrainer):
    """Logistic regression. Its other options are those of `LinearSVM`.

    Attributes:
        multinomial: Whether classes share one softmax, or each stands against the others. By
            default many classes share one, unless the penalty is "l1", the solver is
            one of LIBLINEAR's, or rows have several labels.
        bias_scale: If given, the bias is penalised as `LinearSVM`'s is, and as LIBLINEAR's is.
    """

    penalty: str | None = None
    tol: float = DEFAULT_TOL
    bias: bool = True
    _: KW_ONLY
    multinomial: bool | None = None
    bias_scale: float | None = None

    losses = ("log",)

    def goal(self, many: bool) -> Goal:
        require_choice("multinomial", self.multinomial, (None, True, False))
        loss, penalty, method = self.resolved(None, self.penalty)
        possible = penalty == "l2" and isinstance(self.solver, str)
        if self.multinomial and not possible:
            raise ValueError("multinomial takes the l2 penalty, and none of LIBLINEAR's solvers")
        if self.multinomial or (self.multinomial is None and many and possible):
            loss = "softmax"
        if self.bias_scale is None:
            return Goal(loss, penalty, method, self.tol, float(self.bias))
        constant = bias_column(self.bias, self.bias_scale)
        return Goal(loss, penalty, method, self.tol, constant, penalised_bias=True)
