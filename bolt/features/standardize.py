"""Putting columns of numbers on one scale."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array, Rows

from ..data.matrix import as_matrix, as_numbers, as_rows
from ..data.table import as_table, is_table
from ..errors import DataError
from .step import Names, Source, Step


@dataclass(frozen=True, eq=False)
class Standardize(Step):
    """Gives each column of a dense matrix or a table a mean of 0 and a deviation of 1.

    Columns of only 0 and 1 stay as they are. An empty cell (NaN) takes its column's mean, and a
    column that had any when it was fitted gains a second, which is 1 for those cells.
    """

    columns: tuple[str, ...] | None = field(default=None, repr=False)  # fitted, as are the rest
    means: Array | None = field(default=None, repr=False)
    centres: Array | None = field(default=None, repr=False)
    scales: Array | None = field(default=None, repr=False)
    gaps: Array | None = field(default=None, repr=False)

    @property
    def is_fitted(self) -> bool:
        return self.means is not None

    def fitted(self, source: Source) -> Self:
        step, sums, origin, rows, binary = self, np.zeros(1), None, 0, np.True_
        for data in source():
            if origin is None and is_table(data.raw):
                step = replace(self, columns=tuple(as_table(data.raw).columns))
            cells = step._cells(data.raw, None if origin is None else len(origin))
            filled = ~np.isnan(cells)
            if origin is None:  # near the means, so that the variances lose no digits
                origin = np.nansum(cells, axis=0) / np.maximum(filled.sum(axis=0), 1)
            shifted = np.where(filled, cells - origin, 0.0)
            sums = sums + np.array(
                [filled.sum(axis=0), shifted.sum(axis=0), np.square(shifted).sum(axis=0)]
            )
            rows, binary = (
                rows + len(cells),
                binary & ((cells == 0) | (cells == 1) | ~filled).all(axis=0),
            )
        if origin is None:
            raise DataError("there are no rows to fit on")
        shifts, squares = sums[1:] / np.maximum(sums[0], 1)
        means, deviations = origin + shifts, np.sqrt(np.maximum(squares - shifts**2, 0.0))
        varies = deviations > 1e-12 * np.abs(means)
        scales = np.where(binary, 1.0, varies / np.where(varies, deviations, 1.0))
        return replace(
            step,
            means=means,
            centres=means * ~binary,
            scales=scales,
            gaps=np.flatnonzero(sums[0] < rows),
        )

    def rows(self, X: Any) -> Rows:
        self.require_fitted()
        assert self.means is not None and self.gaps is not None
        cells = self._cells(X, len(self.means))
        empty = np.isnan(cells)
        scaled = (np.where(empty, self.means, cells) - self.centres) * self.scales
        return as_rows(np.concatenate([scaled, empty[:, self.gaps]], axis=1, dtype=FLOAT32))

    def names(self, X: Any, wanted: Array) -> Names:
        if self.columns is None or self.gaps is None:
            return {}
        names = [*self.columns, *(f"{self.columns[k]} is empty" for k in self.gaps)]
        return {column: names[column] for column in wanted.tolist()}

    def _cells(self, X: Any, width: int | None) -> Array:
        if self.columns is not None:
            from ..data.cells import numbers  # only tables need Arrow

            table = as_table(X)
            return np.array([numbers(table, name) for name in self.columns]).T
        X = as_matrix(X) if isinstance(X, Rows) else X
        cells = as_numbers(X.toarray() if hasattr(X, "toarray") else X, "X").astype(float)
        if cells.ndim != 2 or width not in (None, cells.shape[1]) or np.isinf(cells).any():
            raise DataError(
                f"X must be a matrix of {width or 'any number of'} columns, with no infinity; "
                f"its shape is {cells.shape}"
            )
        return cells
