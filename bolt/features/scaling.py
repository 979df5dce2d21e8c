"""Feature scaling: by mean and standard deviation, robustly, or by range."""

from collections.abc import Iterable
from dataclasses import field, replace
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows, summed
from ..data.columns import (
    CLIPPED_AT,
    Moments,
    in_full,
    largest_magnitudes,
    only_columns,
    robust_scaling,
)
from ..data.matrix import INT32, INT64, as_rows, as_scipy, with_precision
from ..data.order import distinct
from ..data.table import as_table, is_table
from ..errors import DataError
from ..options import (
    SWITCH,
    configurable,
    option,
)
from .matrix_step import MatrixStep, counted, hold_array, matrix_from, require_room, require_width
from .step import Names, Source, Step


@configurable(eq=False)
class Standardize(Step):
    """Gives each column of a matrix or a table a mean of 0 and a standard deviation of 1.

    Columns of only 0 and 1 stay as they are. A missing value (NaN) is imputed with its column's
    mean, or its median if outliers have drawn the mean out of the interquartile range. A column
    that had missing values when it was fitted gains an indicator column, which is 1 for them.

    `columns`, `means`, `centres`, `scales` and `gaps` are set by `fit`.

    Examples:
        >>> from bolt.features import Standardize
        >>> X = [[10.0], [30.0], [float("nan")]]
        >>> Standardize().fit(X).transform(X).tolist()
        [[-1.0, 0.0], [1.0, 0.0], [0.0, 1.0]]
    """

    columns: tuple[str, ...] | None = field(default=None, repr=False)  # a table's names
    means: Array | None = field(default=None, repr=False)  # what missing values are imputed with
    centres: Array | None = field(default=None, repr=False)
    scales: Array | None = field(default=None, repr=False)
    gaps: Array | None = field(default=None, repr=False)  # the columns with missing values

    def __post_init__(self) -> None:
        super().__post_init__()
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
            missing = np.isnan(scaled)
            np.copyto(scaled, (self.means - self.centres) * self.scales, where=missing)
            scaled = np.concatenate([scaled, missing[:, self.gaps]], axis=1)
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


@configurable(eq=False)
class Winsorize(MatrixStep):
    """Like `Standardize`, but outliers do not count, and are clipped to ±24.

    One code such as 9999 would otherwise squeeze the rest of its column, and blind a kernel to it.
    It takes no missing values.

    `width`, `centres` and `scales` are set by `fit`.

    Examples:
        >>> from bolt.features import Winsorize
        >>> scaler = Winsorize().fit([[float(k)] for k in range(100)])
        >>> scaler.transform([[9999.0]]).tolist()
        [[24.0]]
    """

    centres: Array | None = field(default=None, repr=False, kw_only=True)
    scales: Array | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_fitted:
            hold_array(self, "centres", FLOAT64, (self.width,))
            hold_array(self, "scales", FLOAT64, (self.width,))

    @property
    def sample_size(self) -> int:
        return 20_000

    def learned(self, sample: Dataset) -> dict[str, Any]:
        centres, sizes = robust_scaling(sample.rows())
        return {"centres": centres, "scales": (sizes > 0) / np.where(sizes, sizes, 1.0)}

    def mapped(self, rows: Rows) -> Rows:
        cells = in_full(rows, self.centres, self.scales, CLIPPED_AT)
        return with_precision(as_rows(cells), FLOAT32)


@configurable(eq=False)
class Rescale(MatrixStep):
    """Shrinks each column into the range from -1 to 1, going by a sample. Zeros stay zeros.

    `width`, `columns`, `origins` and `scales` are set by `fit`.

    Examples:
        >>> from bolt.features import Rescale
        >>> X = [[-4.0], [0.0], [2.0]]
        >>> Rescale().fit(X).transform(X).tolist()
        [[-1.0], [0.0], [0.5]]
    """

    from_lowest: bool = option(
        False,
        "Whether to map each column's range onto 0 to 1 instead (min-max scaling). The rows are "
        "then dense.",
        SWITCH,
    )
    columns: Array | None = field(default=None, repr=False, kw_only=True)  # those that change
    origins: Array | None = field(default=None, repr=False, kw_only=True)
    scales: Array | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_fitted:
            count = self.width if self.from_lowest else None
            columns = hold_array(self, "columns", INT32, (count,), below=self.width)
            hold_array(self, "origins", FLOAT64, columns.shape)
            hold_array(self, "scales", FLOAT64, columns.shape)

    @property
    def sample_size(self) -> int:
        return 20_000

    def learned(self, sample: Dataset) -> dict[str, Any]:
        rows = sample.rows()
        if self.from_lowest:
            shape = rows.height + 4, rows.width  # with the columns' own numbers
            require_room(shape, FLOAT64, "the dense rows", "leave from_lowest off")
            cells = in_full(rows)
            origins = cells.min(axis=0).astype(float)
            columns, sizes = np.arange(rows.width), cells.max(axis=0) - origins
        else:
            used = np.arange(rows.width) if rows.dense else distinct(np.append(rows.columns, 0))
            peaks = largest_magnitudes(only_columns(rows, used))
            columns, sizes = used[peaks > 1], peaks[peaks > 1]
            origins = np.zeros(len(columns))
        return {"columns": columns, "origins": origins, "scales": 1 / np.where(sizes, sizes, 1)}

    def mapped(self, rows: Rows) -> Rows:
        assert self.columns is not None and self.scales is not None
        if not len(self.columns):
            return rows
        if rows.dense or self.from_lowest:
            origins, scales = np.zeros(rows.width), np.ones(rows.width)
            origins[self.columns], scales[self.columns] = self.origins, self.scales
            return as_rows(in_full(rows, origins, scales))
        places = self.columns[:-1].searchsorted(rows.columns)
        scales = np.where(self.columns[places] == rows.columns, self.scales[places], 1.0)
        return rows._replace(values=np.multiply(rows.values, scales, dtype=rows.values.dtype))
