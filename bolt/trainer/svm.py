"""Support vector machines, solved exactly. Their bias is penalised, as LIBLINEAR's is."""

from dataclasses import KW_ONLY, dataclass

from ..options import require_number
from .exact import DEFAULT_TOL, ExactTrainer
from .exact_fit import Goal

DEFAULT_NU = 0.5


@dataclass(frozen=True)
class LinearSVM(ExactTrainer):
    """The linear support vector machine. It takes many classes by one versus all.

    Attributes:
        loss: "squared_hinge" (the default) or "hinge"; "crammer_singer", which compares many
            classes; or "one_class", which ignores labels and gives outliers -1 and the rest +1.
        penalty: R is ½‖w‖² for "l2" (the default), and ‖w‖₁ for "l1".
        tol: The objective is proven to be within this share of the optimum.
        bias: Whether to learn a bias.
        bias_scale: The bias is the weight of a column of this value. More means less penalty.
        nu: In place of C for "one_class": about the share of outliers. By default 0.5.
    """

    loss: str | None = None
    penalty: str | None = None
    tol: float = DEFAULT_TOL
    bias: bool = True
    _: KW_ONLY
    bias_scale: float = 1.0
    nu: float | None = None

    losses = ("squared_hinge", "hinge", "crammer_singer", "one_class")

    def goal(self, many: bool) -> Goal:
        loss, penalty, method = self.resolved(self.loss, self.penalty)
        goal = Goal(loss, penalty, method, self.tol, bias_column(self.bias, self.bias_scale))
        if loss != "one_class":
            if self.nu is not None:
                raise ValueError("nu is for the one_class loss")
            return goal
        if (self.C, self.bias, self.bias_scale, self.class_weight) != (1, True, 1, None):
            raise ValueError("the one_class loss takes nu, and no C, bias options or class_weight")
        nu = DEFAULT_NU if self.nu is None else self.nu
        require_number("nu", nu, positive=True, most=1)
        return goal._replace(nu=float(nu))


@dataclass(frozen=True)
class LinearSVR(ExactTrainer):
    """Support vector regression. Its other options are those of `LinearSVM`.

    Attributes:
        loss: "squared_epsilon_insensitive" (the default) or "epsilon_insensitive".
        epsilon: The error that costs nothing.
    """

    loss: str | None = None
    penalty: str | None = None
    tol: float = DEFAULT_TOL
    bias: bool = True
    _: KW_ONLY
    bias_scale: float = 1.0
    epsilon: float = 0.0

    losses = ("squared_epsilon_insensitive", "epsilon_insensitive")

    def goal(self, many: bool) -> Goal:
        require_number("epsilon", self.epsilon)
        constant = bias_column(self.bias, self.bias_scale)
        return Goal(
            *self.resolved(self.loss, self.penalty), self.tol, constant, float(self.epsilon)
        )


def bias_column(bias: bool, scale: float) -> float:
    require_number("bias_scale", scale, positive=True, most=1e15)
    if scale != 1 and not bias:
        raise ValueError("bias_scale needs a bias")
    return float(scale) if bias else 0.0
