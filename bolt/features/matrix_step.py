"""What the steps that take a matrix share: its width, its checks, a sample, and threads."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.registry import fastest_backend

from ..data import Dataset
from ..data.checks import checked_rows
from ..data.columns import BLOCK_CELLS, with_width
from ..data.dataset import counted
from ..data.matrix import MAX_WIDTH, as_rows, chunk_slices, rows_between
from ..data.sampling import drawn
from ..data.source import Source
from ..data.table import is_raw
from ..data.transform import Names
from ..errors import DataError
from ..memory import memory_limit
from ..options import (
    Count,
    configurable,
    option,
    require_count,
)
from ..parallel import map_in_order, serial_blas
from .step import Step

MOST_FEATURES = 1 << 20
_JOB_CELLS = 1 << 21


@configurable(eq=False, kw_only=True)
class MatrixStep(Step):
    """A step from a sparse or dense matrix to another of the same precision.

    `width` is set by `fit`.
    """

    skips_weightless_rows: ClassVar[bool] = True

    seed: int = option(
        0, "The random seed, which also draws the sample that it is fitted on.", Count(0, 2**32 - 1)
    )
    width: int | None = field(default=None, repr=False)  # of its input, once it is fitted

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width is not None:
            require_count("width", self.width, most=MAX_WIDTH)

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Step:
        step = super().from_parts(parts)
        if any(value is None for value in vars(step).values()):
            raise ValueError(f"the {cls.__name__} lacks something that fitting sets")
        return step

    @property
    def is_fitted(self) -> bool:
        return self.width is not None

    @property
    def takes_matrix(self) -> bool:
        return True

    @property
    def sample_size(self) -> int:
        """How many rows `learned` wants. With 0, it looks only at their width."""
        return 400

    def input_from(self, data: Dataset) -> Any:
        return data.raw if self.width is None else matrix_from(data, self.width)

    def fitted(self, source: Source) -> Self:
        widths = [0]

        def checked(data: Dataset) -> Dataset:
            rows = self._checked(data.raw, None if data.source else widths[-1] or None)
            widths.append(rows.width)
            return counted(data.with_rows(rows, data.y, data.sample_weight, None))

        sample = drawn(source.map(checked), self.sample_size or 1, self.seed)
        widths.append(sample.rows().width)  # a cluster's workers note theirs out of sight
        if not max(widths):
            raise DataError("there are no features to learn from")
        sample.X = with_width(sample.rows(), max(widths))
        with serial_blas() if self.sample_size else nullcontext():
            return replace(self, width=max(widths), **self.learned(sample))

    @abstractmethod
    def learned(self, sample: Dataset) -> dict[str, Any]:
        """Return the fields that depend on the data."""

    def rows(self, X: Any) -> Rows:
        self.require_fitted()
        return self.mapped(self.checked(X))

    def checked(self, X: Any) -> Rows:
        return self._checked(X, self.width)

    def _checked(self, X: Any, width: int | None) -> Rows:
        rows = as_rows(X)
        require_width(rows, width)
        return checked_rows(rows, fastest_backend())[0]

    @abstractmethod
    def mapped(self, rows: Rows) -> Rows:
        """Return the features of checked rows."""


@configurable(eq=False)
class DenseMap(MatrixStep):
    """A feature map whose every feature is made from all the columns.

    `width` is set by `fit`.
    """

    n_features: int = option(2048, "The number of output features.", Count(most=MOST_FEATURES))

    expands: ClassVar[bool] = True
    mixes: ClassVar[bool] = True

    @abstractmethod
    def write(self, rows: Rows, out: Array) -> None:
        """Write the features of a few checked rows."""

    def rows_at_once(self, rows: Rows) -> int:
        """Return how many rows `write` is best given."""
        return BLOCK_CELLS // self.n_features + 1

    def mapped(self, rows: Rows) -> Rows:
        shape = rows.height, self.n_features
        require_room(shape, rows.values.dtype, "the features", "use an online trainer")
        out, size = np.empty(shape, rows.values.dtype), self.rows_at_once(rows)

        def write(job: slice) -> None:
            with np.errstate(all="ignore"):  # whoever takes the features checks them
                for first in range(job.start, job.stop, size):
                    chunk = slice(first, min(first + size, job.stop))
                    self.write(rows_between(rows, chunk), out[chunk])

        jobs = chunk_slices(rows.height, max(_JOB_CELLS // self.n_features, size))
        with serial_blas() if rows.height > 1 else nullcontext():
            list(map_in_order(write, jobs))
        return as_rows(out)

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        return {column: f"{type(self).__name__} {column}" for column in wanted.tolist()}


def matrix_from(data: Dataset, width: int) -> Any:
    """Return a dataset's rows. A file's width is only its largest index, so it becomes this one."""
    if data.source is None or is_raw(data.raw):
        return data.raw
    return with_width(data.rows(), width)


def require_width(rows: Rows, width: int | None) -> None:
    if width not in (None, rows.width):
        raise DataError(f"X has {rows.width:,} columns, but the features were fitted on {width:,}")


def require_room(shape: tuple[int, int], dtype: Any, what: str, way_out: str) -> None:
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size > memory_limit():
        raise MemoryError(
            f"{what}, {shape[0]:,} by {shape[1]:,}, would take {size / 1e9:,.1f} GB, and the limit "
            f"is {memory_limit() / 1e9:,.1f} GB; make fewer features, or {way_out}"
        )


def hold_array(
    step: Step, name: str, dtype: Any, shape: tuple[int | None, ...], below: int | None = None
) -> Array:
    """Make a field an array that loops can trust, since it may come from a file. Return it.

    None in the shape stands for any size. With `below`, it holds positions from 0 up to that.
    """
    given = np.asarray(getattr(step, name))
    sizes = zip(shape, given.shape, strict=False)
    fits = given.ndim == len(shape) and all(size in (None, own) for size, own in sizes)
    if not fits or np.isnan(given).any() or (below is not None and given.dtype.kind not in "iu"):
        raise ValueError(f"the {name} of {type(step).__name__} are not of the right form")
    if below is not None and given.size and not 0 <= given.min() <= given.max() < below:
        raise ValueError(f"the {name} of {type(step).__name__} are out of range")
    array: Array = np.require(given, dtype, ["C", "A"])
    object.__setattr__(step, name, array)
    return array
