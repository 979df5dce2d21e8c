"""Non-linear features of a few columns, beside all the columns as they are."""

from collections.abc import Callable
from dataclasses import MISSING, field, replace
from typing import Any, ClassVar

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset
from ..data.columns import only_columns
from ..data.matrix import INT32, as_sparse, with_precision
from ..data.source import Memory, fit_steps
from ..data.transform import Names
from ..options import (
    Count,
    configurable,
    option,
)
from .building import side_by_side
from .matrix_step import MatrixStep, hold_array
from .scaling import Winsorize
from .step import Step, dtype_option, step_from_parts


@configurable(eq=False)
class Augment(MatrixStep):
    """Keeps every column, and adds a feature map of the strongest, winsorized.

    A table's numbers and common categories have the greatest mean squares. Its words and rare
    categories would only blur a kernel, and so stay linear.

    `width`, `columns` and `scaler` are set by `fit`.

    Examples:
        >>> from bolt.features import Augment, RandomFourier
        >>> X = [[0.0, 1.0, 5.0], [1.0, 0.0, 7.0], [1.0, 1.0, 2.0]]
        >>> Augment(RandomFourier(16), strongest=2).fit(X).transform(X).shape
        (3, 19)
    """

    map: MatrixStep = option(MISSING, "A feature map, such as `RandomFourier()`.")
    strongest: int = option(64, "The most columns that the feature map takes.", Count())
    dtype: str = dtype_option()
    columns: Array | None = field(default=None, repr=False, kw_only=True)
    scaler: Winsorize = field(default=Winsorize(), repr=False, kw_only=True)  # of those columns

    expands: ClassVar[bool] = True
    mixes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not isinstance(self.map, MatrixStep):
            raise TypeError("Augment takes a map, as in Augment(RandomFourier())")
        super().__post_init__()
        if self.is_fitted:
            self.map.require_fitted()
            if not isinstance(self.scaler, Winsorize) or self.scaler.width != self.map.width:
                raise ValueError("the scaler does not suit the map")
            hold_array(self, "columns", INT32, (self.map.width,), below=self.width)

    @property
    def sample_size(self) -> int:
        return max(self.map.sample_size, 5000)

    def learned(self, sample: Dataset) -> dict[str, Any]:
        rows = as_sparse(sample.rows())
        used, places = np.unique(np.append(rows.columns, 0), return_inverse=True)
        squares = np.bincount(places, np.append(np.square(rows.values, dtype=float), 0))
        columns = np.sort(used[np.argsort(-squares, kind="stable")[: self.strongest]])
        some = sample.with_X(only_columns(rows, columns))
        steps = Winsorize(seed=self.seed, dtype=self.dtype), replace(self.map, width=None)
        scaler, fitted = fit_steps(steps, Memory(some)).features
        return {"columns": columns, "scaler": scaler, "map": fitted}

    def mapped(self, rows: Rows) -> Rows:
        assert self.columns is not None
        rows = with_precision(rows, np.dtype(self.dtype))
        some = self.scaler.mapped(only_columns(rows, self.columns))
        return side_by_side([rows, self.map.mapped(some)], rows.values.dtype)

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        assert self.width is not None and self.columns is not None
        width, columns = self.width, self.columns

        def describe_chosen(places: Array) -> Names:
            found = describe_inputs(columns[places])
            return {k: found.get(columns[k], f"column {columns[k]}") for k in places.tolist()}

        added = self.map.described(wanted[wanted >= width] - width, describe_chosen)
        return describe_inputs(wanted[wanted < width]) | {width + k: v for k, v in added.items()}

    def to_parts(self) -> dict[str, Any]:
        return super().to_parts() | {"map": self.map.to_parts(), "scaler": self.scaler.to_parts()}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Step:
        return super().from_parts(
            parts | {key: step_from_parts(parts[key]) for key in ("map", "scaler")}
        )
