"""Neural nets. Their scores come through hidden layers, and then mean what a linear model's do."""

from contextlib import nullcontext
from typing import Any, ClassVar, NoReturn

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.checks import NO_ROW, check_rows

from ..data.checks import has_repeats, refuse_row, summed
from ..data.matrix import rows_between, spans
from ..data.row import alone, as_row
from ..parallel import serial_blas
from .base import Model
from .generalized import GeneralizedLinearModel
from .linear import LinearModel
from .network_weights import NetworkWeights

_BLOCK_CELLS = 1 << 20


class Network(Model):
    """What `MLP` trains. It lacks only `w`, `b`, `pruned` and `top_features`."""

    weights: NetworkWeights
    store_kind: ClassVar[Any] = NetworkWeights

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Copies of each layer's weights, of shape (inputs, units), and biases.

        They take rows, and give targets, as they are: the net's own scaling is folded in, but
        not its clipping of outliers.
        """
        return self.weights.plain_layers()

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def w(self) -> NoReturn:
        raise AttributeError("a neural net has no single w and b; see its layers")

    b: Any = w

    def pruned(self, keep: int | None = None, below: float = 0.0) -> NoReturn:
        raise ValueError("a neural net cannot be pruned")

    def score_slots(self, rows: Rows) -> tuple[Array, bool]:
        store, norms = self.weights, np.empty(rows.height, self.weights.precision)
        scores = np.zeros((rows.height, store.view.outputs))
        bad_row, _, longest_unsorted = self._backend.bind(check_rows, norms.dtype)(rows, norms)
        if bad_row != NO_ROW:
            scores[bad_row] = np.nan
        else:
            may_repeat = longest_unsorted and not store.is_sparse  # a sparse layer sums them itself
            if may_repeat and has_repeats(rows, longest_unsorted, self._backend):
                rows = summed(rows)
            widest = max(*store.hidden, 0 if store.is_sparse else store.slots, 1)
            with serial_blas() if rows.height > 1 else nullcontext(), np.errstate(all="ignore"):
                for span in spans(rows.height, _BLOCK_CELLS // widest + 1):
                    scores[span] = store.scores(rows_between(rows, span), self._backend)
        return scores if scores.shape[1] > 1 else scores[:, 0], bool(np.isfinite(scores).all())

    def decision_one(self, x: Any) -> Any:
        x = self.one_row(x) if self.features else x
        row = as_row(x, self.weights.precision)
        scores, finite = self.score_slots(alone(self.in_slots(row, x)))
        if not finite:
            refuse_row(alone(row), 0)
        return scores[0] if scores.ndim > 1 else float(scores[0])


class GeneralizedNetworkModel(Network, GeneralizedLinearModel):
    """A net with a score for each class."""

    kind = "generalized network"


class NetworkModel(Network, LinearModel):
    """A net with one score: two classes, or a regression."""

    kind = "network"
    kind_by_class: ClassVar[Any] = GeneralizedNetworkModel
