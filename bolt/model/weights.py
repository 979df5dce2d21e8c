"""The arrays behind a model: growing them, averaging them and reading them out.

`bolt_backends.loops.weights` explains what they hold.
"""

from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Precision, Rows
from bolt_backends.loops.scoring import write_weights
from bolt_backends.loops.weights import AVERAGE_UNIT, Pending, Weights
from bolt_backends.registry import fastest

from ..data.matrix import INT32, MAX_WIDTH, as_rows, as_scipy
from .column_map import ColumnMap

# Weights for every column may take this many bytes, or as many as the rows do if that is more.
# Beyond that, only the columns that occur get weights.
FULL_WIDTH_BYTES = 1 << 27


class WeightStore:
    """Weights for `n_features` columns: one slot for each, or those that `column_map` gives.

    `view` is what loops take. It is replaced whole when the arrays grow.
    """

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.n_features = 0
        self.column_map: ColumnMap | None = None
        none = np.zeros(0, precision)
        self.view = Weights(none, none, np.zeros(1), np.zeros(1), Pending(scale=1.0), 0, False)

    @property
    def slots(self) -> int:
        return self.n_features if self.column_map is None else self.column_map.slots

    def make_room(self, rows: Rows, width: int) -> Rows:
        """Grow to hold checked rows of this width. Return them with slots for columns."""
        if self.column_map is None and width > self.n_features and not rows.dense:
            limit = max(FULL_WIDTH_BYTES, rows.values.nbytes + rows.columns.nbytes)
            if width * self.precision.itemsize > limit:
                self._start_mapping()
        self.n_features = max(self.n_features, width)
        if self.column_map is not None:
            rows = _sparse(rows)
            columns = self.column_map.assign(rows.columns)
            rows = rows._replace(columns=columns, width=self.slots)
        if self.slots > self.view.width:  # with room to spare, if this is not the first time
            self._move(slice(self.view.width), 0, max(self.slots, self.view.width * 3 // 2))
        return rows

    def in_slots(self, rows: Rows) -> Rows:
        """Return unchecked rows with slots for columns, for scoring."""
        if self.column_map is None:
            return rows
        rows = _sparse(rows)
        columns = self.column_map.find(rows.columns, rows.width)
        return Rows(rows.values, columns, rows.starts, rows.height, MAX_WIDTH, False)

    def _start_mapping(self) -> None:
        used = self.view.z != 0
        if self.view.averaged:
            used |= self.view.sums != 0
        columns = np.flatnonzero(used).astype(INT32)
        self._move(columns, 1, len(columns) + 1)
        self.column_map = ColumnMap(columns)

    def _move(self, kept: slice | Array, first: int, width: int) -> None:
        """Copy the kept slots into new arrays of this width, from slot `first` on."""

        def moved(old: Array) -> Array:
            new, values = np.zeros(width, self.precision), old[kept]
            new[first : first + len(values)] = values
            return new

        sums = moved(self.view.sums) if self.view.averaged else self.view.sums
        self.view = self.view._replace(z=moved(self.view.z), sums=sums, width=width)

    def start_averaging(self, steps: int) -> None:
        """Begin an average, in which the present weights stand for all the steps so far."""
        if not self.view.averaged:
            sums = np.zeros(self.view.width, self.precision)
            self.view = self.view._replace(sums=sums, averaged=True)
            pending = self.view.pending
            pending.mass = (steps * AVERAGE_UNIT) ** 3 * steps / 4  # Σ t³
            pending.scale_sum = pending.mass * pending.scale
            pending.threshold_sum = pending.scale_sum * pending.threshold

    def settle(self) -> None:
        """Make the average, and the zeros of a pending L1 penalty, the weights themselves."""
        view = self.view
        if view.averaged or view.pending.threshold:
            z, biases = self._written(view.width), self.biases()
            pending = Pending(scale=1.0, squared_length=_squared_length(z))
            self.view = Weights(z, z[:0], biases, np.zeros_like(biases), pending, view.width, False)

    def _written(self, size: int) -> Array:
        out = np.empty(size, self.precision)
        fastest(write_weights, self.precision)(self.view, size, out)
        return out

    def coefficients(self) -> Any:
        """Return w: an array, or a SciPy sparse array if only some columns have slots."""
        w = self._written(self.slots)
        if self.column_map is not None:
            from scipy.sparse import csr_array

            columns = self.column_map.columns()
            sparse = csr_array((w[1:], (columns,)), shape=(self.n_features,))
            sparse.eliminate_zeros()
            return sparse
        w.flags.writeable = False
        return w

    def norms(self) -> tuple[float, float]:
        """Return ‖w‖₁ and ‖w‖²."""
        w = self._written(self.slots)
        return float(np.abs(w).sum(dtype=np.float64)), _squared_length(w)

    def biases(self) -> Array:
        view = self.view
        return view.biases - (view.bias_sums / view.pending.mass if view.pending.mass else 0.0)

    def copy(self) -> Self:
        return self.from_parts(self.to_parts())

    def to_parts(self) -> dict[str, Any]:
        view = self.view
        return {
            "n_features": self.n_features,
            "columns": None if self.column_map is None else self.column_map.columns(),
            "z": view.z[: self.slots],
            "sums": view.sums[: self.slots] if view.averaged else None,
            "biases": view.biases,
            "bias_sums": view.bias_sums,
            "pending": view.pending.as_dict(),
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """Rebuild a store from copies of its parts, checking all that the loops rely on."""
        z, sums, columns = parts["z"], parts["sums"], parts["columns"]
        store = cls(PRECISIONS[PRECISIONS.index(z.dtype)])
        store.n_features = int(parts["n_features"])
        if columns is not None:
            if len(columns) and not 0 <= columns.min() <= columns.max() < store.n_features:
                raise ValueError("the column map is out of range")
            store.column_map = ColumnMap(np.array(columns, INT32).ravel())
        pending = Pending(**parts["pending"])
        in_range = 0 <= store.n_features <= MAX_WIDTH and pending.scale > 0
        if not in_range or (pending.mass and sums is None):
            raise ValueError("the weights do not match their description")
        store.view = Weights(
            np.array(z, store.precision).reshape(store.slots),
            store.view.sums
            if sums is None
            else np.array(sums, store.precision).reshape(store.slots),
            np.array(parts["biases"], np.float64).reshape(1),
            np.array(parts["bias_sums"], np.float64).reshape(1),
            pending,
            store.slots,
            sums is not None,
        )
        return store


def _squared_length(w: Array) -> float:
    return float(np.einsum("i,i", w, w, dtype=np.float64))


def _sparse(rows: Rows) -> Rows:
    return as_rows(as_scipy(rows)) if rows.dense else rows
