"""Quantile bins, which let a linear model give each column any shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows
from bolt_backends.loops.partitions import find_bins
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.matrix import INT32, INT64, as_matrix, rows_between, rows_worth, spans
from ..options import require_count
from .building import in_parallel
from .matrix_step import MatrixStep, hold_array
from .step import Names

MOST_BINS = 1 << 16
_JOB_WORK, _FEWEST_BINS = 1 << 18, 4


@dataclass(frozen=True, eq=False)
class Bins(MatrixStep):
    """Cuts each column into bins that hold equally many rows, and gives a cell's own bin a 1.

    A cell of zero is in no bin, so sparse rows stay sparse. Equal cells share a bin, so a column
    of few values has fewer. The columns need no scaling.

    Attributes:
        bins: How many a column of distinct values has. A common value has a bin to itself.
        sample: How many rows the edges are taken from.
    """

    bins: int = 32
    sample: int = 20_000
    edges: Array | None = field(default=None, repr=False, kw_only=True)  # each bin's lower one
    inputs: Array | None = field(default=None, repr=False, kw_only=True)  # and its column

    def __post_init__(self) -> None:
        require_count("bins", self.bins, 2, MOST_BINS)
        require_count("sample", self.sample)
        super().__post_init__()
        if self.width is not None:
            size = len(hold_array(self, "edges", FLOAT64, (None,)))
            inputs = hold_array(self, "inputs", INT32, (size,), below=self.width)
            if (np.diff(inputs) < 0).any():
                raise ValueError("the bins' columns are out of order")
            counts = np.bincount(inputs, minlength=1)
            object.__setattr__(self, "_firsts", np.concatenate([[0], np.cumsum(counts)]))

    @property
    def sample_size(self) -> int:
        return self.sample

    def learned(self, sample: Dataset) -> dict[str, Any]:
        columns, cells = _sorted_by_column(sample.rows())
        is_new = (np.diff(columns, prepend=-1) != 0) | (cells != np.roll(cells, 1))
        counts = np.diff(np.flatnonzero(is_new), append=len(cells))
        inputs, values = columns[is_new], cells[is_new]
        owners = np.unique(inputs, return_inverse=True)[1]
        starts = _starts_a_bin(owners, counts, len(sample) / self.bins)
        return {"edges": values[starts], "inputs": inputs[starts]}

    def mapped(self, rows: Rows) -> Rows:
        assert self.edges is not None
        edges, firsts, find = (
            self.edges,
            vars(self)["_firsts"],
            fastest(find_bins, rows.values.dtype),
        )

        def binned(span: slice) -> Rows:
            part = rows_between(rows, span)
            bins, starts = np.empty(len(part.values) + 1, INT32), np.zeros(part.height + 1, INT64)
            find(part, edges, firsts, len(firsts) - 1, bins, starts)
            ones = np.ones(starts[-1], rows.values.dtype)
            return Rows(ones, bins[: len(ones)], starts, part.height, max(len(edges), 1), False)

        jobs = list(spans(rows.height, rows_worth(rows, _JOB_WORK)))
        return in_parallel(binned, jobs or [slice(0, 0)])

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        assert self.inputs is not None
        wanted, firsts = wanted[wanted < len(self.inputs)], vars(self)["_firsts"]
        found, names = describe_inputs(self.inputs[wanted]), {}
        for column, own in zip(wanted.tolist(), self.inputs[wanted].tolist(), strict=True):
            first, count = firsts[own], firsts[own + 1] - firsts[own]
            place = f", bin {column - first + 1} of {count}" * int(count > 1)
            names[column] = found.get(own, f"column {own}") + place
        return names


def _starts_a_bin(owners: Array, counts: Array, share: float) -> Array:
    """Choose edges among the distinct values of columns 0, 1, ..., which so many cells have.

    A bin takes a `share` of cells.
    A value that could fill a bin has one to itself, and a few bins remain for the other cells.
    """
    is_full = counts >= share
    shares = np.minimum(np.bincount(owners, counts * ~is_full) / _FEWEST_BINS, share)[owners]
    is_full |= counts >= shares
    fills = np.where(is_full, 0.0, counts / np.maximum(shares, 1))
    before, is_first = np.cumsum(fills) - fills, np.diff(owners, prepend=-1) != 0
    numbers = np.floor(before - before[is_first][owners] + 1e-6)
    starts: Array = is_first | is_full | np.roll(is_full, 1) | (numbers != np.roll(numbers, 1))
    return starts


def _sorted_by_column(rows: Rows) -> tuple[Array, Array]:
    """Return the non-zero cells' columns and values, in order of both."""
    if rows.dense:
        cells = np.sort(as_matrix(rows).T, axis=1).ravel()
        columns = np.arange(rows.width).repeat(rows.height)
    else:
        order = np.argsort(rows.values)
        order = order[np.argsort(rows.columns[order], kind="stable")]
        cells, columns = rows.values[order], rows.columns[order]
    return columns[cells != 0], cells[cells != 0]
