"""The design matrix: checked rows and a constant column, times vectors, in float64.

Weights have one more entry than the rows have columns, for the constant. With many outputs,
weights and per-row arrays have a second axis. Work is cut into parts that depend only on the data,
and their sums are taken in order, so that no result depends on the number of threads.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows
from bolt_backends.interface import Backend, Function, stride_of
from bolt_backends.loops import lasso, products

from ..data.matrix import (
    INT32,
    INT64,
    chunk_slices,
    rows_between,
    rows_worth,
    take_rows,
    with_precision,
)
from ..parallel import map_in_order

Result = TypeVar("Result")

_PART_WORK = 1 << 22
_WORK_PER_SUM = 8  # a part does this much for each number of its own total, which must be added up
_BLOCK_ENTRIES = 1 << 17  # of a dense block, which should stay in the cache
_BLAS_SPEED = 12  # its multiplications in the time of a sparse one


@dataclass(frozen=True)
class Design:
    rows: Rows
    norms: Array
    constant: float
    backend: Backend
    threads: int | None = None
    tick: Callable[[], object] = lambda: None  # called between parts; it may raise to give up

    @property
    def width(self) -> int:
        return self.rows.width + 1

    @cached_property
    def row_length(self) -> float:
        """The mean number of stored entries, with the constant."""
        return len(self.rows.values) / self.rows.height + 1

    @cached_property
    def squared_lengths(self) -> Array:
        return np.add(self.norms, self.constant**2, dtype=FLOAT64)

    @cached_property
    def with_constant(self) -> Rows:
        """A copy of the rows in float64, with the constant as their last column."""
        rows, height = self.rows, self.rows.height
        if rows.dense:
            block = np.empty((height, self.width))
            block[:, :-1], block[:, -1] = rows.values.reshape(height, rows.width), self.constant
            return rows._replace(values=block.ravel(), width=self.width)
        starts = rows.starts + np.arange(height + 1)
        values, columns = np.full(starts[-1], self.constant), np.full(starts[-1], rows.width, INT32)
        own = np.ones(starts[-1], bool)
        own[starts[1:] - 1] = False
        values[own], columns[own] = rows.values, rows.columns
        return Rows(values, columns, starts, height, self.width, False)

    @cached_property
    def transpose(self) -> Rows:
        """A copy of it all, column by column."""
        return self.by_column(np.arange(self.rows.height, dtype=INT32), slice(None))

    def by_column(self, chosen: Array, wanted: Array | slice) -> Rows:
        """Return the transpose of the chosen rows, with entries for the wanted columns alone."""
        found, counts = np.zeros((2, self.width), INT64)
        self.bind(lasso.count_by_column)(self.rows, chosen, len(chosen), found)
        found[-1] = len(chosen)
        counts[wanted] = found[wanted]
        starts = np.concatenate([[0], np.cumsum(counts)])
        ends = np.where(counts, starts[:-1] + 1, 0)  # place 0 takes what is not wanted
        values = np.empty(starts[-1] + 1, self.rows.values.dtype)
        places, write = np.empty(len(values), INT32), self.bind(lasso.write_by_column)
        for chunk in chunk_slices(len(chosen), rows_worth(self.rows, _PART_WORK)):
            self.tick()
            write(self.rows, chosen, chunk.start, chunk.stop, ends, values, places)
        if ends[-1]:
            values[ends[-1] :], places[ends[-1] :] = self.constant, np.arange(len(chosen))
        return Rows(values[1:], places[1:], starts, self.width, len(chosen), False)

    def bind(self, loop: Function) -> Function:
        return self.backend.bind(loop, self.rows.values.dtype)

    def times(self, W: Array, chosen: Array) -> Array:
        """Return X·W for the chosen rows, and zeros for the others."""
        scores = np.zeros((self.rows.height, *W.shape[1:]))
        if not W[0].any() and not W[:-1].any():  # as at a cold start
            scores[chosen] = self.constant * W[-1]
            return scores
        if W.ndim == 1:
            write, bias = self.bind(products.write_products), self.constant * float(W[-1])
            parts = self._parts(
                lambda chunk: write(self.rows, chosen[chunk], _size(chunk), W, bias, scores), chosen
            )
        else:
            padded = W if self.is_dense else _padded(W)

            def write_part(chunk: slice) -> None:
                for inner, part in self._chunks(chosen, chunk):
                    scores[chosen[inner]] = self._chunk_times(part, W, padded)

            parts = self._parts(write_part, chosen, W.shape[1])
        for _ in parts:
            pass
        return scores

    def transposed_times(self, factors: Array) -> Array:
        """Return Xᵀ·factors, reading only the rows whose factors are not zero."""
        used = factors != 0
        chosen = (used if used.ndim == 1 else used.any(axis=1)).nonzero()[0].astype(INT32)
        factors = factors if len(chosen) == len(factors) else factors[chosen]
        if factors.ndim == 2:
            return self._sum_by_class(chosen, factors.shape[1], lambda chunk, _: factors[chunk])
        total = self._sum(products.add_rows, chosen, factors, self.width)
        total[-1] = self.constant * factors.sum()
        return total

    def squares(self, chosen: Array, factors: Array) -> Array:
        """Return the diagonal of Σ factor·x·xᵀ."""
        total = self._sum(products.add_squares, chosen, factors, self.width)
        total[-1] = self.constant**2 * factors.sum()
        return total

    def curved(self, chosen: Array, factors: Array, v: Array) -> Array:
        """Return Σ factor·x·xᵀ·v."""
        add, bias = self.bind(products.add_curved_rows), self.constant * float(v[-1])

        def part(chunk: slice) -> Array:
            out = np.zeros(self.width)
            total = add(self.rows, chosen[chunk], _size(chunk), factors[chunk], v, bias, out)
            out[-1] = self.constant * total
            return out

        return _total(self._parts(part, chosen, 1, self.width), self.width)

    def curved_by_class(
        self, chosen: Array, bend: Callable[[slice, Array], Array], V: Array
    ) -> Array:
        """Return Xᵀ·bend(X·V) over the chosen rows. `bend` is told which of them it is given."""
        padded = V if self.is_dense else _padded(V)
        return self._sum_by_class(
            chosen, V.shape[1], lambda chunk, part: bend(chunk, self._chunk_times(part, V, padded))
        )

    def gram(self, chosen: Array, factors: Array) -> Array:
        """Return Σ factor·x·xᵀ."""
        if self.gram_cost < self.width**2 / (2 * _BLAS_SPEED):
            inner, gram = self.rows.width, np.empty((self.width, self.width))
            side = self._sum(products.add_pairs, chosen, factors, inner**2, self.gram_cost)
            side = side.reshape(inner, inner)
            gram[:-1, :-1] = side + side.T - np.diag(side.diagonal())
            edge = self._sum(products.add_rows, chosen, self.constant * factors, self.width)
            edge[-1] = self.constant**2 * factors.sum()
            gram[-1] = gram[:, -1] = edge
            return gram

        def part(chunk: slice) -> Array:
            inner = self.block_slices(_size(chunk), self.width)
            blocks = (self._block_gram(chosen[chunk][each], factors[chunk][each]) for each in inner)
            return _total(blocks, shape)

        shape, weight = (self.width, self.width), int(self.gram_cost / self.row_length) + 1
        totals = _BLAS_SPEED * self.width**2
        return _total(self._parts(part, chosen, weight, totals), shape)

    def _block_gram(self, chosen: Array, factors: Array) -> Array:
        block, least = self.block(chosen), factors.min()
        gram: Array
        if least == factors.max():
            gram = least * (block.T @ block)
        elif least < 0:
            gram = block.T @ (block * factors[:, None])
        else:  # BLAS then does half the work
            block *= np.sqrt(factors)[:, None]
            gram = block.T @ block
        return gram

    @property
    def gram_cost(self) -> float:
        """What a row adds to the time of `gram`, in sparse multiplications."""
        return min(self.row_length**2 / 2, self.dense_cost(self.width**2 / 2))

    @staticmethod
    def dense_cost(multiplications: float) -> float:
        return multiplications / _BLAS_SPEED

    def block(self, chosen: Array) -> Array:
        """Return the chosen rows as a dense matrix."""
        self.tick()
        block = np.zeros((len(chosen), self.width))
        self.bind(products.write_block)(self.rows, chosen, len(chosen), self.width, block.ravel())
        block[:, -1] = self.constant
        return block

    @staticmethod
    def block_slices(count: int, width: int) -> Iterator[slice]:
        return chunk_slices(count, max(_BLOCK_ENTRIES // width, width))

    def _parts(
        self, work: Callable[[slice], Result], chosen: Array, outputs: int = 1, totals: float = 0
    ) -> Iterator[Result]:
        size = rows_worth(self.rows, max(_PART_WORK, int(_WORK_PER_SUM * totals)), outputs)
        if 0 < len(chosen) <= size:
            results: Iterable[Result] = [work(slice(0, len(chosen)))]
        else:
            results = map_in_order(work, chunk_slices(len(chosen), size), self.threads)
        for result in results:
            self.tick()
            yield result

    def _sum(
        self, loop: Callable[..., None], chosen: Array, factors: Array, size: int, cost: float = 0
    ) -> Array:
        add = self.bind(loop)

        def part(chunk: slice) -> Array:
            out = np.zeros(size)
            add(self.rows, chosen[chunk], _size(chunk), factors[chunk], out)
            return out

        return _total(self._parts(part, chosen, int(cost / self.row_length) + 1, size), size)

    # Many outputs. Their work dwarfs that of copying a chunk of the rows into float64.

    @property
    def is_dense(self) -> bool:
        return 3 * self.row_length > self.width

    def _chunks(self, chosen: Array, chunk: slice) -> Iterator[tuple[slice, Array | Rows]]:
        size = rows_worth(self.rows, _BLOCK_ENTRIES)
        for first in range(chunk.start, chunk.stop, size):
            inner = slice(first, min(first + size, chunk.stop))
            some = chosen[inner]
            if self.rows.dense:
                yield inner, self._dense_rows(some)
            elif self.is_dense:
                yield inner, self.block(some)[:, :-1]
            elif some[-1] - some[0] < len(some):
                rows = rows_between(self.rows, slice(some[0], some[-1] + 1))
                yield inner, with_precision(rows, FLOAT64)
            else:
                yield inner, with_precision(take_rows(self.rows, some), FLOAT64)

    def _dense_rows(self, some: Array) -> Array:
        """Return rows of a dense matrix in float64, to read only."""
        self.tick()
        matrix = self.rows.values.reshape(self.rows.height, self.rows.width)
        consecutive = some[-1] - some[0] < len(some)
        block = matrix[some[0] : some[-1] + 1] if consecutive else matrix.take(some, axis=0)
        return block.astype(FLOAT64, copy=False)

    def _chunk_times(self, chunk: Array | Rows, W: Array, padded: Array) -> Array:
        if not isinstance(chunk, Rows):
            scores: Array = chunk @ W[:-1]
            scores += self.constant * W[-1]
            return scores
        out = np.empty((chunk.height, padded.shape[1]))
        self._run_by_class(products.write_class_products, chunk, padded, out)
        return out[:, : W.shape[1]] + self.constant * W[-1:]

    def _sum_by_class(
        self, chosen: Array, outputs: int, factors_of: Callable[[slice, Array | Rows], Array]
    ) -> Array:
        shape = (self.width, outputs if self.is_dense else stride_of(outputs))

        def part(own: slice) -> Array:
            out = np.zeros(shape)
            for inner, chunk in self._chunks(chosen, own):
                factors = factors_of(inner, chunk)
                if isinstance(chunk, Rows):
                    self._run_by_class(products.add_class_rows, chunk, _padded(factors), out)
                else:
                    out[:-1] += (factors.T @ chunk).T
                out[-1, :outputs] += self.constant * np.einsum("ik->k", factors)
            return out

        parts = self._parts(part, chosen, outputs, shape[0] * shape[1])
        return _total(parts, shape)[:, :outputs]

    def _run_by_class(
        self, loop: Callable[..., None], rows: Rows, given: Array, out: Array
    ) -> None:
        order, stride = np.arange(rows.height, dtype=INT32), out.shape[1]
        run = self.backend.bind(loop, FLOAT64)
        run(rows, order, given.ravel(), stride, np.empty(stride), out.ravel())


def _size(chunk: slice) -> int:
    return int(chunk.stop - chunk.start)


def _total(parts: Iterator[Array], shape: int | tuple[int, int]) -> Array:
    total = next(parts, None)
    if total is None:
        return np.zeros(shape)
    for part in parts:
        total += part
    return total


def _padded(matrix: Array) -> Array:
    padded = np.zeros((len(matrix), stride_of(matrix.shape[1])))
    padded[:, : matrix.shape[1]] = matrix
    return padded
