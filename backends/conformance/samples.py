"""Seeded arguments for the conformance cases."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..datatypes import Array, Precision, Row, Rows
from ..interface import stride_of
from ..loops.class_losses import ClassSpace, LabelSets
from ..loops.examples import Examples, row_at
from ..loops.weights import Pending, Weights

# Empty, single, and on each side of every multiple that a vector loop is likely to work in.
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257)
WIDTH = 300


class Case(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    exact: bool = False


class Samples:
    def __init__(self, precision: Precision) -> None:
        self.precision, self.random = precision, np.random.default_rng(0)

    def vector(self, size: int = WIDTH) -> Array:
        return self.random.normal(size=size).astype(self.precision)

    def sparse(self, width: int = WIDTH, ascending: bool = True) -> Rows:
        """Return two rows of each length."""
        columns = [self.random.choice(width, length, replace=False) for length in 2 * LENGTHS]
        joined = np.concatenate([np.sort(each) if ascending else each for each in columns])
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int64)
        values = self.vector(len(joined)) / 4
        return Rows(values, joined.astype(np.int32), starts, len(columns), width, False)

    def dense(self, width: int, height: int = 40) -> Rows:
        none = np.empty(0, np.int32)
        return Rows(self.vector(height * width), none, none.astype(np.int64), height, width, True)

    def matrices(self) -> list[Rows]:
        return [self.sparse(), self.sparse(ascending=False), self.dense(1), self.dense(37)]

    def single_rows(self) -> Iterator[Row]:
        for rows in (self.sparse(), self.sparse(ascending=False)):
            yield from (row_at(rows, i) for i in range(len(LENGTHS)))
        yield from (row_at(self.dense(length, 2), 1) for length in LENGTHS)

    def examples(self, rows: Rows, weighted: bool) -> Examples:
        each = (row_at(rows, i) for i in range(rows.height))
        norms = np.array(
            [np.square(r.values[r.start : r.stop]).sum() for r in each], self.precision
        )
        targets = self.random.choice([-1.0, 1.0], rows.height)
        return Examples(rows, targets, norms, self.random.uniform(0.5, 2, rows.height), weighted)

    def order(self, size: int) -> Array:
        return self.random.permutation(size).astype(np.int32)

    def blank_weights(self, width: int, averaged: bool, outputs: int = 1) -> Weights:
        stride = stride_of(outputs)
        z, sums = np.zeros((2, width * stride), self.precision)
        biases, bias_sums = np.zeros((2, outputs))
        pending = Pending(scale=1.0)
        return Weights(z, sums, biases, bias_sums, pending, width, averaged, outputs, stride)

    def trained_weights(self, width: int, outputs: int = 1) -> Iterator[Weights]:
        """Yield weights with and without a threshold pending, and an average."""
        for threshold, mass in product((0.0, 0.3), (0.0, 2.0)):
            weights = self.blank_weights(width, mass > 0, outputs)
            for array in weights[:4]:
                array[:] = self.vector(len(array))
            yield weights._replace(
                pending=Pending(0.5, threshold, mass, 0.7 * mass, threshold * mass)
            )

    def class_space(self, classes: int) -> ClassSpace:
        products, slopes = np.zeros((2, stride_of(classes)), self.precision)
        return ClassSpace(classes, products, np.zeros(classes), np.zeros(classes), slopes)

    def label_sets(self, count: int, classes: int, several: bool) -> tuple[LabelSets, Array]:
        """Return sets of up to two labels, and targets that are their numbers or else classes."""
        sets = [self.random.choice(classes, i % 3, replace=False) for i in range(count)]
        starts, labels = np.cumsum([0, *map(len, sets)]), np.concatenate(sets).astype(np.int32)
        targets = np.arange(count) if several else self.random.integers(classes, size=count)
        emphasis = self.random.uniform(0.5, 2, classes)
        return LabelSets(several, starts, labels, emphasis), targets.astype(float)


def text(content: bytes) -> Array:
    """Return text with the spare bytes that parsing may read."""
    return np.frombuffer(content + bytes(16), np.uint8)
