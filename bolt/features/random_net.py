"""A neural net's hidden layers, left as they were drawn."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset
from ..data.matrix import as_rows
from ..model.layers import ACTIVATIONS, activate
from ..options import require_choice, require_count, require_number
from .matrix_step import DenseMap
from .projection import STRUCTURED_BEYOND, Projection, inverse_length, projection

MOST_LAYERS = 100
BIAS_DEVIATION = 0.5


@dataclass(frozen=True, eq=False)
class RandomNet(DenseMap):
    """The outputs of fixed random layers, each of `n_features` units.

    A unit is activation(w·x + b), where w is normal with variance `gamma` and b with ¼. With one
    layer of "relu", inner products approach half of Cho and Saul's arc-cosine kernel.

    Attributes:
        activation: "relu", "tanh", "logistic" or "identity".
        layers: How many.
        gamma: By default, 1 over the mean of ‖x‖².
    """

    activation: str = "relu"
    layers: int = 1
    gamma: float | None = None

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        require_count("layers", self.layers, most=MOST_LAYERS)
        if self.gamma is not None:
            require_number("gamma", self.gamma, positive=True)
        super().__post_init__()

    def learned(self, sample: Dataset) -> dict[str, Any]:
        return {"gamma": self.gamma or inverse_length(sample.rows())}

    @cached_property
    def _layers(self) -> list[tuple[Projection, Array]]:
        assert self.width is not None and self.gamma is not None
        random, units, layers = np.random.RandomState(self.seed), self.n_features, []
        shapes = [(self.width, self.gamma), *[(units, 2 / units)] * (self.layers - 1)]
        for width, variance in shapes:
            weights = projection(
                width, units, math.sqrt(variance), width > STRUCTURED_BEYOND, random
            )
            layers.append((weights, random.normal(0.0, BIAS_DEVIATION, units)))
        return layers

    def write(self, rows: Rows, out: Array) -> None:
        for weights, biases in self._layers:
            z = activate(weights.times(rows), biases.astype(out.dtype), self.activation)
            rows = as_rows(z)
        np.multiply(z, 1 / math.sqrt(self.n_features), out=out)
