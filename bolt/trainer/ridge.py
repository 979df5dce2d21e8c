"""Least squares, solved exactly. Its bias is free."""

from ..options import configurable
from .exact import ExactTrainer
from .goal import Goal, bias_option, penalty_option, tol_option


@configurable()
class Ridge(ExactTrainer):
    """Minimises ½‖w‖² + C·Σ ½(w·x + b - y)², so C is 1 / scikit-learn's `alpha`.

    With the "l1" penalty it is the lasso.

    Examples:
        >>> import bolt
        >>> model = bolt.Ridge(C=1e4).train([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
        >>> model.predict([[3.0]]).round(1).tolist()
        [7.0]
    """

    penalty: str | None = penalty_option()
    tol: float = tol_option()
    bias: bool = bias_option()

    _losses = ("squared",)

    def _goal(self, many: bool) -> Goal:
        return Goal(*self._resolved(None, self.penalty), self.tol, float(self.bias))
