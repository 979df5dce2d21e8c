"""Putting columns of numbers on one scale."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows, summed
from ..data.columns import Moments, in_full
from ..data.matrix import INT64, as_rows, as_scipy, with_precision
from ..data.table import as_table, is_table
from ..errors import DataError
from .matrix_step import counted, hold_array, matrix_from, require_width
from .step import Names, Source, Step


@dataclass(frozen=True, eq=False)
class Standardize(Step):
    """Gives each column of a matrix or a table a mean of 0 and a deviation of 1.

    Columns of only 0 and 1 stay as they are. An empty cell (NaN) takes its column's mean, or its
    median if outliers have drawn the mean out of the middle half of the cells. A column that had
    any when it was fitted gains a second, which is 1 for those cells.
    """

    columns: tuple[str, ...] | None = field(default=None, repr=False)  # fitted, as are the rest
    means: Array | None = field(default=None, repr=False)  # what empty cells take
    centres: Array | None = field(default=None, repr=False)
    scales: Array | None = field(default=None, repr=False)
    gaps: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.means is not None:
            if self.columns is not None and not self.columns:
                raise ValueError("Standardize needs at least one column")
            for name in ("means", "centres", "scales"):
                hold_array(self, name, FLOAT64, (len(self.columns or self.means),))
            hold_array(self, "gaps", INT64, (None,), below=len(self.means))

    @property
    def is_fitted(self) -> bool:
        return self.means is not None

    @property
    def takes_matrix(self) -> bool:
        return self.columns is None

    def input_from(self, data: Dataset) -> Any:
        return data.raw if self.means is None else matrix_from(data, len(self.means))

    def fitted(self, source: Source) -> Self:
        step, moments = self.measured(source())
        return step.from_moments(moments)

    def measured(self, batches: Iterable[Dataset]) -> tuple[Self, Moments]:
        """Return a copy that has a table's names, and the moments of the columns."""
        step, moments = self, Moments()
        for data in map(counted, batches):
            if not moments.rows and is_table(data.raw):
                step = replace(self, columns=tuple(as_table(data.raw).columns))
            may_grow = not moments.rows or data.source is not None
            moments.add(step._cells(data.raw, None if may_grow else len(moments.counts)))
        return step, moments

    def from_moments(self, moments: Moments) -> Self:
        if not moments.rows:
            raise DataError("there are no rows to fit on")
        means, deviations, binary = moments.means, moments.deviations, moments.are_binary
        if not np.isfinite(means + deviations).all():
            raise DataError("X has values so large that their squares overflow; scale them down")
        scales = np.where(binary, 1.0, (deviations > 0) / np.where(deviations, deviations, 1.0))
        gaps = np.flatnonzero(moments.counts < moments.rows)
        centres = means * ~binary
        return replace(self, means=moments.typical, centres=centres, scales=scales, gaps=gaps)

    def rows(self, X: Any) -> Rows:
        self.require_fitted()
        assert self.means is not None and self.gaps is not None
        cells = self._cells(X, len(self.means))
        scaled = in_full(cells, self.centres, self.scales)
        if len(self.gaps) or np.isnan(scaled.min(initial=0.0)):
            empty = np.isnan(scaled)
            np.copyto(scaled, (self.means - self.centres) * self.scales, where=empty)
            scaled = np.concatenate([scaled, empty[:, self.gaps]], axis=1)
        return with_precision(as_rows(scaled), FLOAT32)

    def inputs_of(self, columns: Array) -> Array:
        assert self.means is not None and self.gaps is not None
        return np.concatenate([np.arange(len(self.means)), self.gaps])[columns]

    def names(self, X: Any, wanted: Array) -> Names:
        if self.columns is None or self.gaps is None:
            return {}
        names = [*self.columns, *(f"{self.columns[k]} is empty" for k in self.gaps)]
        return {column: names[column] for column in wanted.tolist()}

    def _cells(self, X: Any, width: int | None) -> Rows:
        """Return rows whose columns are in range, and whose values are finite or NaN."""
        if self.columns is not None:
            from ..data.cells import numbers  # only tables need Arrow

            table = as_table(X)
            return as_rows(np.stack([numbers(table, name) for name in self.columns], axis=1))
        rows = as_rows(X)
        require_width(rows, width)
        if not rows.dense:
            checked_rows(rows._replace(values=np.zeros_like(rows.values)), fastest_backend())
            rows = rows if as_scipy(rows).has_canonical_format else summed(rows)
        if any(np.isinf(each.reduce(rows.values, initial=0.0)) for each in (np.fmin, np.fmax)):
            filled = np.where(np.isnan(rows.values), 0, rows.values)
            checked_rows(rows._replace(values=filled), fastest_backend())  # names the row
        return rows
