"""The arrays behind a model: growing them, averaging them and reading them out.

`bolt_backends.loops.weights` explains what they hold.
"""

from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Precision, Rows
from bolt_backends.interface import stride_of
from bolt_backends.loops.scoring import write_weights
from bolt_backends.loops.weights import Pending, Weights
from bolt_backends.registry import fastest

from ..data.matrix import INT32, MAX_WIDTH, as_sparse
from ..memory import memory_limit
from .column_map import ColumnMap

# Weights for every column may take this many bytes, or as many as the rows do if that is more.
# Beyond that, only the columns that occur get weights.
FULL_WIDTH_BYTES = 1 << 27
_SPARSE_BEYOND = 4  # columns for each slot; short of that, a sparse w would save nothing
_CACHE_LINE = 64


class WeightStore:
    """Weights for `n_features` columns: one slot for each, or those that `column_map` gives.

    `view` is what loops take. It is replaced whole when the arrays grow. Adaptive trainers also
    keep a `state`: for each slot a scale, and then `planes` numbers for each output.
    """

    def __init__(self, precision: Precision, outputs: int = 1) -> None:
        self.precision = PRECISIONS[PRECISIONS.index(precision)]  # the very object, for `is`
        self.n_features = 0
        self.column_map: ColumnMap | None = None
        none, biases = np.zeros(0, precision), np.zeros((2, outputs))
        pending, stride = Pending(scale=1.0), stride_of(outputs)
        self.view = Weights(none, none, biases[0], biases[1], pending, 0, False, outputs, stride)
        self.planes, self.state, self.bias_roots = 0, none, np.zeros(outputs)

    @property
    def depth(self) -> int:
        return self.planes and 1 + self.planes * self.view.outputs

    def state_matrix(self) -> Array:
        return self.state.reshape(-1, self.depth)[: self.slots]

    @property
    def slots(self) -> int:
        return self.n_features if self.column_map is None else self.column_map.slots

    def matrix(self, array: Array) -> Array:
        """Return a view of `z` or `sums` with a row for each slot and a column for each output."""
        return array.reshape(-1, self.view.stride)[: self.slots, : self.view.outputs]

    def make_room(self, rows: Rows, width: int, averaging: bool, outputs: int) -> Rows:
        """Grow to hold checked rows of this width. Return them with slots for columns.

        It plans for the outputs and the averaging to come, and changes nothing if they cannot fit.
        """
        view = self.view
        full_width = max(width, self.n_features) * stride_of(outputs) * self.precision.itemsize
        grows = width > self.n_features or outputs > view.outputs
        if self.column_map is None and grows and not rows.dense:
            if full_width > max(FULL_WIDTH_BYTES, rows.values.nbytes + rows.columns.nbytes):
                self.start_mapping()
        before, needed = self.slots, width
        if self.column_map is not None:
            rows = as_sparse(rows)
            columns, needed = self.column_map.assign(rows.columns), self.column_map.slots
            rows = rows._replace(columns=columns, width=needed)
        try:
            room = self.view.width  # it grows by half at least, so that feeding stays linear
            room = room if needed <= room else max(needed, room * 3 // 2)
            self._require_memory(room, outputs, averaging)
            if room > self.view.width:
                self._move(slice(self.view.width), 0, room)
        except MemoryError:
            if self.column_map is not None:
                self.column_map = ColumnMap(self.column_map.columns()[: before - 1])
            raise
        self.n_features = max(self.n_features, width)
        return rows

    def in_slots(self, rows: Rows) -> Rows:
        """Return unchecked rows with slots for columns, for scoring."""
        if self.column_map is None:
            return rows
        rows = as_sparse(rows)
        columns = self.column_map.find(rows.columns, rows.width)
        return Rows(rows.values, columns, rows.starts, rows.height, MAX_WIDTH, False)

    def start_mapping(self) -> None:
        """Keep slots only for the columns that have a weight."""
        used = self.matrix(self.view.z).any(axis=1)
        if self.view.averaged:
            used |= self.matrix(self.view.sums).any(axis=1)
        if self.planes:
            used |= self.state_matrix().any(axis=1)
        slots = np.flatnonzero(used).astype(INT32)
        columns = slots if self.column_map is None else self.column_map.columns()[slots - 1]
        self._move(slots, 1, len(slots) + 1)
        self.column_map = ColumnMap(columns)

    def _move(self, kept: slice | Array, first: int, width: int) -> None:
        """Copy the kept slots into new arrays of this width, from slot `first` on."""
        view = self.view

        def moved(old: Array, stride: int = view.stride) -> Array:
            new, values = self._zeros(width, stride), old.reshape(-1, stride)[kept]
            new.reshape(-1, stride)[first : first + len(values)] = values
            return new

        state = moved(self.state, self.depth) if self.planes else self.state
        sums = moved(view.sums) if view.averaged else view.sums
        self.view, self.state = view._replace(z=moved(view.z), sums=sums, width=width), state

    def _zeros(self, width: int, stride: int) -> Array:
        """Return zeros that start on a cache line, so that a slot's weights span the fewest."""
        spare = np.zeros(width * stride + _CACHE_LINE, self.precision)
        skip = -spare.__array_interface__["data"][0] % _CACHE_LINE // self.precision.itemsize
        return spare[skip : skip + width * stride]

    def _require_memory(self, width: int, outputs: int, averaging: bool) -> None:
        numbers = stride_of(outputs) * (1 + averaging) + self.planes * outputs + bool(self.planes)
        size = width * numbers * self.precision.itemsize
        if size > FULL_WIDTH_BYTES and size > memory_limit():
            ways = ["hash the features into fewer columns", "drop rare features or classes"]
            ways += ["use float32"] * (self.precision.itemsize > 4)
            ways += ["turn off averaging"] * averaging
            raise MemoryError(
                f"weights for {width:,} columns and {outputs:,} classes would take "
                f"{size / 1e9:,.1f} GB, and the limit is {memory_limit() / 1e9:,.1f} GB; "
                + ", or ".join(ways)
            )

    def spread(self, outputs: int, places: Array, signs: Array, new_bias: float) -> None:
        """Become this many outputs. The present ones, times their signs, take the given places."""
        self._require_memory(self.view.width, outputs, self.view.averaged)
        self.settle()
        old, biases, stride = self.view, np.full(outputs, new_bias), stride_of(outputs)
        biases[places] = signs * old.biases
        z = self._zeros(old.width, stride)
        z.reshape(-1, stride)[: self.slots, places] = self.matrix(old.z) * signs.astype(z.dtype)
        roots = np.zeros(outputs)
        if self.planes:
            last, state = self.state_matrix(), self._zeros(old.width, 1 + self.planes * outputs)
            table, roots[places] = (
                state.reshape(-1, 1 + self.planes * outputs)[: self.slots],
                self.bias_roots,
            )
            table[:, 0] = last[:, 0]
            for plane, own in enumerate(np.split(last[:, 1:], self.planes, axis=1)):
                table[:, 1 + plane * outputs + places] = own * signs**plane
            self.state = state
        self.bias_roots = roots
        self.view = Weights(
            z, z[:0], biases, 0 * biases, old.pending, old.width, False, outputs, stride
        )

    def start_averaging(self, mass: float) -> None:
        """Begin an average, in which the present weights have this share."""
        if not self.view.averaged:
            self._require_memory(self.view.width, self.view.outputs, averaging=True)
            sums = self._zeros(self.view.width, self.view.stride)
            self.view = self.view._replace(sums=sums, averaged=True)
            pending = self.view.pending
            pending.mass, pending.scale_sum = mass, mass * pending.scale
            pending.threshold_sum = pending.scale_sum * pending.threshold

    def start_adapting(self, planes: int) -> None:
        if not self.planes:
            self.planes = planes
            self._require_memory(self.view.width, self.view.outputs, averaging=False)
            self.state = self._zeros(self.view.width, self.depth)

    def forget_state(self) -> None:
        self.planes, self.state, self.bias_roots = 0, self.state[:0].copy(), 0 * self.bias_roots

    def settle(self) -> None:
        """Make the average, and the zeros of a pending L1 penalty, the weights themselves."""
        view = self.view
        if view.averaged or view.pending.threshold:
            z, biases = self._written(view.z), self.biases()
            length = _squared_length(z) if view.outputs == 1 else 0.0
            pending = Pending(scale=1.0, squared_length=length)
            self.view = view._replace(
                sums=z[:0], biases=biases, bias_sums=0 * biases, pending=pending, averaged=False
            )

    def _written(self, out: Array | None = None) -> Array:
        size = self.slots * self.view.stride
        out = np.empty(size, self.precision) if out is None else out
        fastest(write_weights, self.precision)(self.view, size, out)
        return out

    def table(self) -> Array:
        """Return the weights with a row for each slot, to read only: they may not be a copy."""
        pending = self.view.pending
        plain = pending.scale == 1 and not (pending.mass or pending.threshold)
        return self.matrix(self.view.z if plain else self._written())

    def coefficients(self) -> Any:
        """Return w: an array, or a SciPy sparse array if few of the columns have slots."""
        w = self.matrix(self._written())
        if self.column_map is None or self.n_features <= _SPARSE_BEYOND * self.slots:
            if self.column_map is not None:
                w, slotted = np.zeros((self.n_features, self.view.outputs), self.precision), w
                w[self.column_map.columns()] = slotted[1:]
            w.flags.writeable = False
            return w[:, 0] if self.view.outputs == 1 else w
        from scipy.sparse import coo_array

        slots, outputs = w.nonzero()
        places = self.column_map.columns()[slots - 1], outputs
        rank = 1 if self.view.outputs == 1 else 2
        shape: Any = (self.n_features, self.view.outputs)[:rank]
        sparse: Any = coo_array((w[slots, outputs], places[:rank]), shape=shape)
        return sparse.tocsr() if rank == 1 else sparse.tocsc()  # neither has an offset per column

    def columns_of_slots(self) -> Array:
        """Return each slot's column; -1 for the slot that stands for all unseen ones."""
        if self.column_map is None:
            return np.arange(self.slots, dtype=INT32)
        return np.concatenate([[-1], self.column_map.columns()], dtype=INT32)

    def of_columns(self, columns: Array) -> Array:
        """Return a row of w for each of these columns, with zeros for those that it lacks."""
        slots = (
            columns if self.column_map is None else self.column_map.find(columns, self.n_features)
        )
        known, found = (
            (slots >= 0) & (slots < self.slots),
            np.zeros((len(slots), self.view.outputs)),
        )
        found[known] = self.table()[slots[known]]
        return found

    def norms(self) -> tuple[float, float]:
        """Return ‖w‖₁ and ‖w‖²."""
        w = self._written()
        return float(np.abs(w, out=w).sum(dtype=np.float64)), _squared_length(w)

    def biases(self) -> Array:
        view = self.view
        return view.biases - (view.bias_sums / view.pending.mass if view.pending.mass else 0.0)

    def in_precision(self, precision: Precision) -> Self:
        """Return an exact trainer's weights, which have nothing pending, in another precision."""
        if precision == self.precision:
            return self
        return self.from_parts(self.to_parts() | {"z": self.matrix(self.view.z).astype(precision)})

    def blank_copy(self) -> Self:
        """Return a store with the same slots, and weights of zero."""
        store = type(self)(self.precision, self.view.outputs)
        store.n_features, store.column_map = self.n_features, self.column_map
        store._move(slice(0), 0, self.slots)
        return store

    def copy(self) -> Self:
        return self.from_parts(self.to_parts())

    def to_parts(self) -> dict[str, Any]:
        view = self.view
        adaptive = (
            {"state": self.state_matrix(), "bias_roots": self.bias_roots} if self.planes else {}
        )
        return adaptive | {
            "n_features": self.n_features,
            "columns": None if self.column_map is None else self.column_map.columns(),
            "z": self.matrix(view.z),
            "sums": self.matrix(view.sums) if view.averaged else None,
            "biases": view.biases,
            "bias_sums": view.bias_sums,
            "pending": view.pending.as_dict(),
        }

    @classmethod
    def of(cls, w: Array, biases: Any) -> Self:
        """Return a store of these weights, which have a column for each output."""
        parts = {"n_features": len(w), "columns": None, "z": w, "sums": None, "biases": biases}
        return cls.from_parts(parts | {"bias_sums": 0, "pending": {"scale": 1.0}})

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """Rebuild a store from copies of its parts, checking all that the loops rely on."""
        z, sums, columns = parts["z"], parts["sums"], parts["columns"]
        store = cls(z.dtype, z.shape[1])
        store.n_features, pending = int(parts["n_features"]), Pending(**parts["pending"])
        if columns is not None:
            if len(columns) and not 0 <= columns.min() <= columns.max() < store.n_features:
                raise ValueError("the column map is out of range")
            store.column_map = ColumnMap(np.array(columns, INT32).ravel())
        in_range = store.n_features <= MAX_WIDTH and pending.scale > 0 and len(z) == store.slots
        if not in_range or (pending.mass and sums is None):
            raise ValueError("the weights do not match their description")
        store.view = store.view._replace(pending=pending, averaged=sums is not None)
        if "state" in parts:
            store.planes = max((parts["state"].shape[1] - 1) // z.shape[1], 1)
        store._require_memory(store.slots, store.view.outputs, sums is not None)
        store._move(slice(0), 0, store.slots)
        view = store.view
        view.biases[:], view.bias_sums[:] = parts["biases"], parts["bias_sums"]
        store.matrix(view.z)[:] = z
        if sums is not None:
            store.matrix(view.sums)[:] = sums
        if store.planes:
            store.state_matrix()[:], store.bias_roots[:] = parts["state"], parts["bias_roots"]
        return store


def _squared_length(w: Array) -> float:
    return float(np.einsum("i,i", w, w, dtype=np.float64))
