"""Support vector machines, solved exactly. Their bias is penalised, as LIBLINEAR's is."""

from dataclasses import KW_ONLY

from ..options import Choice, Number, configurable, option
from .exact import ExactTrainer
from .goal import Goal, bias_option, penalty_option, tol_option

DEFAULT_NU = 0.5
BIAS_SCALES = Number(positive=True, most=1e15)
_BIAS_SCALE = (
    "The bias is the weight of a column of this value (LIBLINEAR's -B). More means less penalty."
)
_SVM_LOSSES = ("squared_hinge", "hinge", "crammer_singer", "one_class")
_SVR_LOSSES = ("squared_epsilon_insensitive", "epsilon_insensitive")


@configurable()
class LinearSVM(ExactTrainer):
    """The linear support vector machine. It takes many classes by one versus all.

    Examples:
        >>> import bolt
        >>> model = bolt.LinearSVM(C=10).train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    loss: str | None = option(
        None,
        'The loss function: "squared_hinge", which is the default, or "hinge"; "crammer_singer", '
        'which compares many classes; or "one_class", which ignores labels and gives outliers -1 '
        "and the rest +1.",
        Choice(*_SVM_LOSSES),
        short_flag="-l",
    )
    penalty: str | None = penalty_option()
    tol: float = tol_option()
    bias: bool = bias_option()
    _: KW_ONLY
    bias_scale: float = option(1.0, _BIAS_SCALE, BIAS_SCALES)
    nu: float | None = option(
        None,
        'In place of C for "one_class": about the share of outliers. By default 0.5.',
        Number(True, 1),
    )

    _losses = _SVM_LOSSES

    def _goal(self, many: bool) -> Goal:
        loss, penalty, method = self._resolved(self.loss, self.penalty)
        goal = Goal(loss, penalty, method, self.tol, bias_column(self.bias, self.bias_scale))
        if loss != "one_class":
            if self.nu is not None:
                raise ValueError("nu is for the one_class loss")
            return goal
        if (self.C, self.bias, self.bias_scale, self.class_weight) != (1, True, 1, None):
            raise ValueError("the one_class loss takes nu, and no C, bias options or class_weight")
        nu = DEFAULT_NU if self.nu is None else self.nu
        return goal._replace(nu=float(nu))


@configurable()
class LinearSVR(ExactTrainer):
    """Support vector regression.

    Examples:
        >>> import bolt
        >>> model = bolt.LinearSVR(C=1e4).train([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
        >>> model.predict([[3.0]]).round(1).tolist()
        [7.0]
    """

    loss: str | None = option(
        None,
        "The loss function. The default is the squared one.",
        Choice(*_SVR_LOSSES),
        short_flag="-l",
    )
    penalty: str | None = penalty_option()
    tol: float = tol_option()
    bias: bool = bias_option()
    _: KW_ONLY
    bias_scale: float = option(1.0, _BIAS_SCALE, BIAS_SCALES)
    epsilon: float = option(0.0, "The error that costs nothing.", Number())

    _losses = _SVR_LOSSES

    def _goal(self, many: bool) -> Goal:
        constant = bias_column(self.bias, self.bias_scale)
        return Goal(
            *self._resolved(self.loss, self.penalty), self.tol, constant, float(self.epsilon)
        )


def bias_column(bias: bool, scale: float) -> float:
    if scale != 1 and not bias:
        raise ValueError("bias_scale needs a bias")
    return float(scale) if bias else 0.0
