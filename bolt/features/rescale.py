"""Putting columns on one scale by their range."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows

from ..data import Dataset
from ..data.columns import in_full, largest_magnitudes, only_columns
from ..data.matrix import INT32, as_rows
from ..data.order import distinct
from ..options import require_choice
from .matrix_step import MatrixStep, hold_array, require_room


@dataclass(frozen=True, eq=False)
class Rescale(MatrixStep):
    """Shrinks each column into the range from -1 to 1, going by a sample. Zeros stay zeros.

    Attributes:
        from_lowest: Map each column's range onto 0 to 1 instead. The rows are then dense.
    """

    from_lowest: bool = False
    columns: Array | None = field(default=None, repr=False, kw_only=True)  # those that change
    origins: Array | None = field(default=None, repr=False, kw_only=True)
    scales: Array | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        require_choice("from_lowest", self.from_lowest, (True, False))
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
