"""Feature scaling: by mean and standard deviation, robustly, or by range."""

from dataclasses import field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows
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
from ..data.dataset import counted
from ..data.matrix import (
    INT32,
    INT64,
    as_matrix,
    as_rows,
    as_scipy,
    as_sparse,
    take_rows,
    with_precision,
)
from ..data.order import distinct
from ..data.source import Source
from ..data.table import as_table, is_raw, is_table
from ..data.transform import Names
from ..errors import DataError
from ..options import (
    SWITCH,
    configurable,
    option,
)
from .matrix_step import MatrixStep, hold_array, matrix_from, require_room, require_width
from .step import Step, dtype_option

Named = TypeVar("Named")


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

    skips_weightless_rows: ClassVar[bool] = True

    dtype: str = dtype_option()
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

    @property
    def input_columns(self) -> list[str]:
        return list(self.columns or ())

    def input_from(self, data: Dataset) -> Any:
        return data.raw if self.means is None else matrix_from(data, len(self.means))

    def fitted(self, source: Source) -> Self:
        step, moments = source.summarize(self._measured, _merged_moments, self._with_chunk)
        return step.from_moments(moments)

    def _measured(self, data: Dataset) -> tuple[Self, Moments]:
        """Return a copy that has a table's names, and the moments of the columns."""
        names = tuple(as_table(data.raw).columns) if is_table(data.raw) else None
        return self._with_chunk((replace(self, columns=names), Moments()), data)

    def _with_chunk(self, measured: tuple[Self, Moments], data: Dataset) -> tuple[Self, Moments]:
        step, moments = measured
        may_grow = not moments.rows or data.source is not None
        moments.add(step._cells(counted(data).raw, None if may_grow else len(moments.counts)))
        return measured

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
        return with_precision(as_rows(scaled), np.dtype(self.dtype))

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
        if self.columns is not None and is_raw(X):  # an array's columns go by position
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


def _merged_moments(a: tuple[Named, Moments], b: tuple[Named, Moments]) -> tuple[Named, Moments]:
    return a[0], a[1].joined(b[1])


@configurable(eq=False)
class UnitVariance(Step):
    """Divides each column of a matrix by its standard deviation, unless it holds only 0 and 1.

    Sparse columns stay sparse. `bolt.train` folds it into a linear model's weights at the end.
    """

    skips_weightless_rows: ClassVar[bool] = True

    centre: bool = option(
        False, "Whether to subtract the means that exceed their standard deviations.", SWITCH
    )
    scales: Array | None = field(default=None, repr=False)
    shifts: Array | None = field(default=None, repr=False)  # subtracted after scaling

    def __post_init__(self) -> None:
        if self.scales is not None:
            hold_array(self, "scales", FLOAT64, (None,))
            hold_array(self, "shifts", FLOAT64, self.scales.shape)

    @property
    def is_fitted(self) -> bool:
        return self.scales is not None

    @property
    def takes_matrix(self) -> bool:
        return True

    def input_from(self, data: Dataset) -> Any:
        return data.raw if self.scales is None else matrix_from(data, len(self.scales))

    def fitted(self, source: Source) -> Self:
        height, (totals, squares, non_binary) = source.summarize(_column_sums, _added_sums)
        means, squares = totals / height, squares / height
        variances = squares - means**2
        sizes = np.where(varies := variances > 1e-12 * squares, variances, squares)
        scales = 1 / np.sqrt(np.where((non_binary > 0) & (sizes > 0), sizes, 1.0))
        is_centred = self.centre & varies & (non_binary > 0) & (means**2 > variances)
        return replace(self, scales=scales, shifts=is_centred * means * scales)

    def rows(self, X: Any) -> Rows:
        assert self.scales is not None and self.shifts is not None
        require_width(rows := as_rows(X), len(self.scales))
        rows = checked_rows(rows, fastest_backend())[0]
        scales, shifts = (each.astype(rows.values.dtype) for each in (self.scales, self.shifts))
        if (scales == 1).all() and not shifts.any():
            return rows
        if rows.dense:
            return as_rows(as_matrix(rows) * scales - shifts)
        rows = rows._replace(values=rows.values * scales[rows.columns])
        if not shifts.any():
            return rows
        # A column whose mean exceeds its deviation is over half full, so this at most doubles it.
        each_row = take_rows(as_sparse(as_rows(shifts[None])), np.zeros(rows.height, INT32))
        return as_rows(as_scipy(rows) - as_scipy(each_row))


def _column_sums(data: Dataset) -> tuple[int, Array]:
    """Return the height, and each column's sum, sum of squares and count of values but 0 and 1."""
    rows = counted(data.with_checked_rows()).rows()
    if rows.dense:
        X = as_matrix(rows)
        squares, others = (
            np.einsum("ij,ij->j", X, X, dtype=float),
            ((X != 0) & (X != 1)).sum(axis=0),
        )
        return rows.height, np.array([X.sum(axis=0, dtype=float), squares, others])
    values = rows.values.astype(float)
    terms = (values, values**2, (values != 0) & (values != 1))
    return rows.height, np.array([np.bincount(rows.columns, each, rows.width) for each in terms])


def _added_sums(a: tuple[int, Array], b: tuple[int, Array]) -> tuple[int, Array]:
    narrow, wide = sorted((a[1], b[1]), key=np.size)
    return a[0] + b[0], wide + np.pad(narrow, ((0, 0), (0, wide.shape[1] - narrow.shape[1])))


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

    dtype: str = dtype_option()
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
        return with_precision(as_rows(cells), np.dtype(self.dtype))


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
