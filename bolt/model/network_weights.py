"""The arrays behind a neural network, with the methods that trainers ask of any weights."""

import math
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows
from bolt_backends.interface import Backend, stride_of
from bolt_backends.loops.checks import NO_ROW, check_rows

from ..data.checks import has_repeats, summed
from ..data.columns import in_full, scaled_rows
from ..data.matrix import INT32, MAX_WIDTH, NO_COLUMNS, chunk_slices, rows_between, take_rows
from ..memory import memory_limit
from ..parallel import serial_blas
from .layers import ACTIVATIONS, Layer, activate, padded, sparse_product
from .slots import ColumnMap, room_for
from .weights import WeightStore

NARROW, DENSE_ENOUGH = 256, 0.05  # columns, and the share of non-zeros, for a dense first layer
SAMPLED_ROWS = 256
_BLOCK_CELLS = 1 << 20


def are_sparse(rows: Rows) -> bool:
    """Tell whether rows suit a sparse first layer, by their cells and not by how they are held."""
    if rows.width <= NARROW:
        return False
    some = take_rows(rows, np.arange(0, rows.height, rows.height // SAMPLED_ROWS + 1))
    return bool(np.count_nonzero(some.values) < DENSE_ENOUGH * some.height * rows.width)


class NetworkWeights(WeightStore):
    """Layers, the last of which gives the scores. The first has a row for each slot.

    The first batch decides its kind. A dense one takes rows in full, less `centres` and times
    `scales`. A sparse one has a column map, and only scales them. A scale of 0 marks a column that
    has yet to vary. A regression's value is `centre` + `spread`·score.
    """

    is_linear = False

    def __init__(
        self, precision: Precision, outputs: int, hidden: tuple[int, ...], activation: str
    ) -> None:
        super().__init__(precision, outputs)
        sizes = pairwise((0, *hidden, outputs))
        self.activation, self.centre, self.spread_of_targets = activation, 0.0, 1.0
        self.require_room(0, (*hidden, outputs))
        self.layers = [Layer.blank(inputs, units, self.precision) for inputs, units in sizes]
        self.centres, self.scales = np.zeros((2, 0))
        self.limit = math.inf  # on a scaled cell of a dense first layer
        self.updates = 0  # how many steps the moments have seen

    @property
    def hidden(self) -> tuple[int, ...]:
        return tuple(layer.units for layer in self.layers[:-1])

    @property
    def is_sparse(self) -> bool:
        return self.column_map is not None

    def require_room(self, slots: int, units: tuple[int, ...]) -> None:
        count = sum(a * padded(b) for a, b in pairwise((slots, *units)))
        if (size := 4 * count * self.precision.itemsize) > memory_limit():
            raise MemoryError(
                f"a network of {count:,} weights would take {size / 1e9:,.1f} GB, and the limit is "
                f"{memory_limit() / 1e9:,.1f} GB; use fewer units, or hash into fewer columns"
            )

    def _map_if_better(self, rows: Rows, width: int, outputs: int) -> None:
        if not self.n_features and are_sparse(rows):
            self.column_map = ColumnMap(NO_COLUMNS)

    def _grow(self, slots: int, outputs: int, averaging: bool) -> None:
        if (room := room_for(slots, len(self.scales))) > len(self.scales):
            self.require_room(room, (*self.hidden, outputs))
            self.layers[0] = self.layers[0].with_inputs(room)
            more = np.zeros((2, room - len(self.scales)))
            self.centres, self.scales = np.hstack([(self.centres, self.scales), more])

    def spread(self, outputs: int, places: Array, signs: Array, new_bias: float) -> None:
        last = self.layers[-1]
        layer = Layer.blank(len(last.w), outputs, self.precision)
        layer.b[:] = new_bias
        layer.w[:, places], layer.b[places] = last.w * signs, last.b * signs
        self.layers[-1] = layer
        self.view = self.view._replace(outputs=outputs, stride=stride_of(outputs))

    def score(self, rows: Rows, backend: Backend) -> tuple[Array, bool]:
        norms = np.empty(rows.height, self.precision)
        scores = np.zeros((rows.height, self.view.outputs))
        bad_row, _, longest_unsorted = backend.bind(check_rows, norms.dtype)(rows, norms)
        if bad_row != NO_ROW:
            scores[bad_row] = np.nan
        else:
            may_repeat = longest_unsorted and not self.is_sparse  # a sparse layer sums them itself
            if may_repeat and has_repeats(rows, longest_unsorted, backend):
                rows = summed(rows)
            widest = max(*self.hidden, 0 if self.is_sparse else self.slots, 1)
            with serial_blas() if rows.height > 1 else nullcontext(), np.errstate(all="ignore"):
                for chunk in chunk_slices(rows.height, _BLOCK_CELLS // widest + 1):
                    scores[chunk] = self.forward(rows_between(rows, chunk), backend)
        return scores if scores.shape[1] > 1 else scores[:, 0], bool(np.isfinite(scores).all())

    def forward(self, rows: Rows, backend: Backend) -> Array:
        """Return the scores of checked rows whose columns are slots, a column for each output."""
        first, slots = self.layers[0], self.slots
        if self.is_sparse:
            z = np.empty((rows.height, padded(first.units)), self.precision)
            order = np.arange(rows.height, dtype=INT32)
            rows = scaled_rows(rows, order, self.scales)
            sparse_product(rows, order, first.weights[0], z, backend)
        else:
            x = in_full(rows, self.centres[:slots], self.scales[:slots], self.limit)
            z = x @ first.weights[0, :slots]
        for layer, following in pairwise(self.layers):
            activate(z, layer.biases[0], self.activation, backend)
            z = z[:, : layer.units] @ following.weights[0]
        last = self.layers[-1]
        scores: Array = np.add(z[:, : last.units], last.b, dtype=float)
        return self.centre + self.spread_of_targets * scores if last.units == 1 else scores

    def plain_layers(self) -> list[tuple[Array, Array]]:
        """Return each layer's weights and biases, for rows and targets as they are."""
        layers, slots = [(each.w.copy(), each.b.copy()) for each in self.layers], self.slots
        w, b = layers[0]
        w = (w[:slots] * self.scales[:slots, None]).astype(self.precision)
        b -= (self.centres[:slots] @ w).astype(self.precision)
        if self.column_map is not None:
            w, slotted = np.zeros((self.n_features, len(b)), self.precision), w
            w[self.column_map.columns()] = slotted[1:]
        layers[0] = w, b
        w, b = layers[-1]
        layers[-1] = w * self.spread_of_targets, b * self.spread_of_targets + self.centre
        return layers

    def norms(self) -> tuple[float, float]:
        """Return 0 for ‖w‖₁, which penalises no network, and ‖w‖² in the units of the loss."""
        squares = sum(float(np.square(layer.w).sum(dtype=float)) for layer in self.layers)
        return 0.0, squares * self.spread_of_targets**2

    def to_parts(self) -> dict[str, Any]:
        slots = self.slots
        return {
            "n_features": self.n_features,
            "columns": None if self.column_map is None else self.column_map.columns(),
            "activation": self.activation,
            "layers": [self.layers[0].to_parts(slots), *(x.to_parts() for x in self.layers[1:])],
            "scaling": np.array([self.centres[:slots], self.scales[:slots]]),
            "limit": None if math.isinf(self.limit) else self.limit,
            "updates": self.updates,
            "targets": [self.centre, self.spread_of_targets],
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        shapes = [layer["weights"].shape for layer in parts["layers"]]
        units, precision = tuple(shape[2] for shape in shapes), parts["layers"][0]["weights"].dtype
        store = cls(precision, units[-1], units[:-1], parts["activation"])
        store.n_features, columns = int(parts["n_features"]), parts["columns"]
        if columns is not None:
            store.column_map = ColumnMap.checked(columns, store.n_features)
        if (
            [shape[1] for shape in shapes] != [store.slots, *units[:-1]]
            or store.n_features > MAX_WIDTH
            or store.activation not in ACTIVATIONS
            or any(layer["weights"].dtype != precision for layer in parts["layers"])
            or parts["scaling"].shape != (2, store.slots)
        ):
            raise ValueError("the layers do not match their description")
        store.require_room(store.slots, units)
        store.layers = list(map(Layer.from_parts, parts["layers"]))
        store.centres, store.scales = np.array(parts["scaling"], float)
        store.limit = float(parts["limit"] or math.inf)
        store.updates = max(int(parts["updates"]), 0)
        store.centre, store.spread_of_targets = map(float, parts["targets"])
        return store
