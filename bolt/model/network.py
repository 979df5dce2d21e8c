"""Neural networks. Their scores come through hidden layers, and mean what linear scores do."""

from typing import Any, NoReturn

from bolt_backends.datatypes import Array

from ..data.checks import refuse_row
from ..data.row import alone, as_row
from .base import Model
from .linear import GeneralizedLinearModel, LinearModel
from .network_weights import NetworkWeights
from .scoring import one_row, row_in_slots


class Network(Model):
    """What `MLP` trains. It lacks only `w`, `b`, `pruned` and `top_features`.

    Examples:
        >>> import bolt
        >>> model = bolt.MLP(4).train([[0.0], [1.0]], ["no", "yes"])
        >>> [weights.shape for weights, biases in model.layers]
        [(1, 4), (4, 1)]
    """

    weights: NetworkWeights
    _store_kind = NetworkWeights

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Copies of each layer's weights, of shape (inputs, units), and biases.

        They take rows, and give targets, as they are: the network's own scaling is folded in, but
        not its clipping of outliers.
        """
        return self.weights.plain_layers()

    @property
    def w(self) -> NoReturn:
        raise AttributeError("a neural network has no single w and b; see its layers")

    b: Any = w

    def pruned(self, keep: int | None = None, below: float = 0.0) -> NoReturn:
        raise ValueError("a neural network cannot be pruned")

    def decision_one(self, x: Any) -> Any:
        """Return the score, or the scores, of one row."""
        x = one_row(self, x)
        row = as_row(x, self.weights.precision)
        scores, finite = self.weights.score(alone(row_in_slots(self, row, x)), self.backend)
        if not finite:
            refuse_row(alone(row), 0)
        return scores[0] if scores.ndim > 1 else float(scores[0])


class GeneralizedNetworkModel(Network, GeneralizedLinearModel):
    """A neural network with a score for each class."""

    _kind = "generalized network"


class NetworkModel(Network, LinearModel):
    """A neural network with one score: two classes, or a regression."""

    _kind = "network"

    def _with_more_classes(self) -> type[Model]:
        return GeneralizedNetworkModel
