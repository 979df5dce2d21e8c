"""Logistic regression, solved exactly. Its bias is free, unless it is given a scale."""

from dataclasses import KW_ONLY

from ..options import SWITCH, configurable, option
from .exact import ExactTrainer
from .goal import Goal, bias_option, penalty_option, tol_option
from .svm import BIAS_SCALES, bias_column


@configurable()
class LogisticRegression(ExactTrainer):
    """Logistic regression.

    Examples:
        >>> import bolt
        >>> model = bolt.LogisticRegression(C=10).train([[1.0, 0.0], [0.0, 1.0]], ["ham", "spam"])
        >>> model.predict([[0.0, 2.0]]).tolist()
        ['spam']
    """

    penalty: str | None = penalty_option()
    tol: float = tol_option()
    bias: bool = bias_option()
    _: KW_ONLY
    multinomial: bool | None = option(
        None,
        "Whether classes share one softmax, or each stands against the others. By default many "
        'classes share one, unless the penalty is "l1", the solver is one of LIBLINEAR\'s, or rows '
        "have several labels.",
        SWITCH,
    )
    bias_scale: float | None = option(
        None,
        "If given, the bias is penalised as `LinearSVM`'s is, and as LIBLINEAR's is.",
        BIAS_SCALES,
    )

    _losses = ("log",)

    def _goal(self, many: bool) -> Goal:
        loss, penalty, method = self._resolved(None, self.penalty)
        possible = penalty == "l2" and isinstance(self.solver, str)
        if self.multinomial and not possible:
            raise ValueError("multinomial takes the l2 penalty, and none of LIBLINEAR's solvers")
        if self.multinomial or (self.multinomial is None and many and possible):
            loss = "softmax"
        if self.bias_scale is None:
            return Goal(loss, penalty, method, self.tol, float(self.bias))
        constant = bias_column(self.bias, self.bias_scale)
        return Goal(loss, penalty, method, self.tol, constant, penalised_bias=True)
