"""A model's weights: averaging them, reading them out and storing them.

`bolt_backends.loops.weights` explains what the arrays hold.
"""

from operator import index
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows
from bolt_backends.interface import ROW_GROUP, Backend, stride_of
from bolt_backends.loops.scoring import score_rows, score_rows_by_class, write_weights
from bolt_backends.loops.weights import Pending, Weights
from bolt_backends.registry import fastest

from ..data.matrix import MAX_WIDTH, converted
from .slots import ColumnMap, Slots

_FEW_ROWS = 256
_SPARSE_BEYOND = 4  # columns for each slot; short of that, a sparse w would save nothing


class WeightStore(Slots):
    """The weights in a model's slots, with whatever is still pending on them."""

    is_linear = True

    def score(self, rows: Rows, backend: Backend) -> tuple[Array, bool]:
        """Score rows in the store's precision whose columns are slots. Tell if all are finite."""
        view, precision = self.view, self.precision
        if view.outputs == 1:
            scores = np.empty(rows.height)
            return scores, backend.bind(score_rows, precision)(view, rows, scores)
        scores = np.empty((rows.height, view.outputs))
        products = np.empty(ROW_GROUP * view.stride, precision)
        score = backend.bind(score_rows_by_class, precision)
        return scores, score(view, rows, products, scores.ravel())

    def score_held(self, rows: Rows, chunk: slice, backend: Backend) -> tuple[Array, bool]:
        """Score some of a user's rows, in whatever type and layout they are held."""
        cells = rows.values
        by_column = cells.ndim == 2 and cells.flags.f_contiguous and cells.dtype == self.precision
        is_plain = self.is_linear and self.column_map is None and self.view.outputs == 1
        if by_column and is_plain and rows.width == self.slots and rows.height > _FEW_ROWS:
            # A data frame's columns are scored where they lie, which beats making rows of them.
            products = np.einsum("ij,j->i", cells[chunk], self.coefficients())
            scores = np.add(products, self.biases()[0], dtype=float)
            return scores, bool(np.isfinite(scores).all())
        return self.score(self.in_slots(converted(rows, chunk, self.precision)), backend)

    def spread(self, outputs: int, places: Array, signs: Array, new_bias: float) -> None:
        """Become this many outputs. The present ones, times their signs, take the given places."""
        self._require_memory(self.view.width, outputs, self.view.averaged)
        self.settle()
        old, stride = self.view, stride_of(outputs)
        biases = np.full(outputs, new_bias)
        biases[places] = signs * old.biases
        z = self._zeros(old.width, stride)
        z.reshape(-1, stride)[: self.slots, places] = self.matrix(old.z) * signs.astype(z.dtype)
        roots = np.zeros(outputs)
        if self.planes:
            roots[places] = self.bias_roots
            depth = 1 + self.planes * outputs
            last = self.state_matrix()
            state = self._zeros(old.width, depth)
            table = state.reshape(-1, depth)[: self.slots]
            table[:, 0] = last[:, 0]
            for plane, own in enumerate(np.split(last[:, 1:], self.planes, axis=1)):
                table[:, 1 + plane * outputs + places] = own * signs**plane
            self.state = state
        self.bias_roots = roots
        self.view = Weights(
            z, z[:0], biases, 0 * biases, old.pending, old.width, False, outputs, stride
        )

    def set_output(self, k: int, w: Any, bias: float) -> None:
        """Overwrite one output of a store that has nothing pending. `w` may be sparse."""
        dense = w.toarray() if hasattr(w, "toarray") else w
        self.matrix(self.view.z)[:, k], self.view.biases[k] = dense, bias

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
        self.planes = 0
        self.state = self.state[:0].copy()
        self.bias_roots = 0 * self.bias_roots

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

    def of_columns(self, columns: Array) -> Array:
        """Return a row of w for each of these columns, with zeros for those that it lacks."""
        slots = columns
        if self.column_map is not None:
            slots = self.column_map.find(columns, self.n_features)
        known = (slots >= 0) & (slots < self.slots)
        found = np.zeros((len(slots), self.view.outputs))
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
        adaptive: dict[str, Any] = {}
        if self.planes:
            adaptive = {"state": self.state_matrix(), "bias_roots": self.bias_roots}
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
        store.n_features = index(parts["n_features"])
        pending = Pending(**parts["pending"])
        if columns is not None:
            store.column_map = ColumnMap.checked(columns, store.n_features)
        _require_sound(parts, store.slots, pending)
        store.view = store.view._replace(pending=pending, averaged=sums is not None)
        if "state" in parts:
            store.planes = (parts["state"].shape[1] - 1) // z.shape[1]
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


def _require_sound(parts: dict[str, Any], slots: int, pending: Pending) -> None:
    z, sums, state = parts["z"], parts["sums"], parts.get("state")
    outputs = z.shape[1]
    depths = (1 + outputs, 1 + 2 * outputs)
    if not (
        0 <= parts["n_features"] <= MAX_WIDTH
        and z.shape == (slots, outputs)
        and (not pending.mass if sums is None else sums.shape == z.shape)
        and (state is None or state.shape in [(slots, depth) for depth in depths])
        and (parts["columns"] is None or not z[0].any())
        and pending.scale > 0
        and min(pending.threshold, pending.mass, pending.scale_sum, pending.threshold_sum) >= 0
    ):
        raise ValueError("the weights do not match their description")


def _squared_length(w: Array) -> float:
    return float(np.einsum("i,i", w, w, dtype=np.float64))


def pruned(weights: WeightStore, keep: int | None, below: float) -> WeightStore:
    """Return settled weights: the `keep` largest in magnitude, and none smaller than `below`."""
    if (keep is not None and keep < 1) or not below >= 0:
        raise ValueError("keep must be at least 1, and below at least 0")
    store = weights.copy()
    store.settle()
    store.forget_state()
    z = store.view.z
    sizes = np.abs(z)
    z[sizes < below / store.view.pending.scale] = 0
    if keep is not None and keep < np.count_nonzero(z):
        floor = np.partition(sizes[z != 0], -keep)[-keep]
        z[sizes < floor] = 0
        surplus = np.count_nonzero(z) - keep
        z[np.flatnonzero(sizes == floor)[:surplus]] = 0
    store.view.pending.squared_length = store.norms()[1]
    if store.column_map is not None:
        store.start_mapping()
    return store
