"""The parts of a neural network: a matrix that multiplies rows, an activation, and a layer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Precision, Rows
from bolt_backends.interface import OUTPUT_GROUP, Backend
from bolt_backends.loops.network import Activation, Moving, add_biases, multiply_rows
from bolt_backends.registry import fastest_backend

from ..data.columns import in_full
from ..data.matrix import INT32
from ..memory import aligned_zeros

ACTIVATIONS = {each.name.lower(): int(each) for each in Activation}
SPARSE_BELOW = 0.2  # the share of non-zeros; with more, BLAS is faster on the rows in full


def padded(units: int) -> int:
    return -(-units // OUTPUT_GROUP) * OUTPUT_GROUP


def activate(z: Array, biases: Array, activation: str, backend: Backend | None = None) -> Array:
    """Add biases to a contiguous matrix and apply an activation, in place. Return the matrix."""
    add = (backend or fastest_backend()).bind(add_biases, z.dtype)
    add(z.ravel(), len(z), z.shape[1], biases, activation == "relu")
    if activation == "tanh":
        np.tanh(z, out=z)
    elif activation == "logistic":  # by tanh, which cannot overflow
        np.tanh(np.multiply(z, 0.5, out=z), out=z)
        np.multiply(np.add(z, 1, out=z), 0.5, out=z)
    return z


def sparse_product(
    rows: Rows, order: Array, weights: Array, out: Array, backend: Backend | None = None
) -> Array:
    """Write some checked rows times padded weights. Columns beyond the weights count as zero."""
    stride, multiply = (
        weights.shape[1],
        (backend or fastest_backend()).bind(multiply_rows, out.dtype),
    )
    rows, room = rows._replace(width=len(weights)), np.empty(stride, out.dtype)
    multiply(rows, order, len(order), weights.ravel(), stride, room, out.ravel())
    return out


class Matrix:
    """Fixed weights that multiply sparse or dense rows of either precision."""

    def __init__(self, weights: Array) -> None:
        self.weights, self._padded = weights, dict[Precision, Array]()

    def times(self, rows: Rows) -> Array:
        precision, units = rows.values.dtype, self.weights.shape[1]
        if precision not in self._padded:
            weights = aligned_zeros((len(self.weights), padded(units)), precision)
            weights[:, :units] = self.weights
            self._padded[precision] = weights
        weights = self._padded[precision]
        if len(rows.values) >= SPARSE_BELOW * rows.height * rows.width:
            return in_full(rows) @ weights[:, :units]
        out = np.empty((rows.height, padded(units)), precision)
        sparse_product(rows, np.arange(rows.height, dtype=INT32), weights, out)
        return np.ascontiguousarray(out[:, :units])


@dataclass
class Layer:
    """Weights and biases, each followed by its two moments. Units are padded with zeros.

    Attributes:
        weights: Of shape (3, inputs, padded units). A first layer may have room for more inputs.
        biases: Of shape (3, padded units).
    """

    units: int
    weights: Array
    biases: Array

    @classmethod
    def blank(cls, inputs: int, units: int, precision: Precision) -> Self:
        shapes = (3, inputs, padded(units)), (3, padded(units))
        return cls(units, *(aligned_zeros(shape, precision) for shape in shapes))

    @property
    def w(self) -> Array:
        return self.weights[0, :, : self.units]

    @property
    def b(self) -> Array:
        return self.biases[0, : self.units]

    def moving(self) -> tuple[Moving, Moving]:
        return Moving(*(each.ravel() for each in self.weights)), Moving(*self.biases)

    def with_inputs(self, inputs: int) -> "Layer":
        """Return a copy with room for this many. New ones have weights of zero."""
        layer, kept = self.blank(inputs, self.units, self.weights.dtype), min(inputs, len(self.w))
        layer.weights[:, :kept], layer.biases[:] = self.weights[:, :kept], self.biases
        return layer

    def to_parts(self, inputs: int | None = None) -> dict[str, Any]:
        units = self.units
        return {"weights": self.weights[:, :inputs, :units], "biases": self.biases[:, :units]}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        _, inputs, units = parts["weights"].shape
        if not units or parts["weights"].dtype not in (FLOAT32, FLOAT64):
            raise ValueError("a layer needs units, and weights in float32 or float64")
        layer = cls.blank(inputs, units, parts["weights"].dtype)
        layer.weights[:, :, :units], layer.biases[:, :units] = parts["weights"], parts["biases"]
        return layer
