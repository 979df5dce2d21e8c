"""What all steps share, and running several in a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Rows

from ..data import Dataset
from ..data.dataset import counted
from ..data.matrix import as_matrix
from ..data.source import Source, as_source
from ..data.transform import Names
from ..options import Choice, check_options, option


class Step(ABC):
    """The base of all feature steps, which turn raw data or a matrix into a matrix.

    A step is a frozen dataclass. Whatever it learns is in its fields, as plain data, so `fit`
    returns a fitted copy and leaves the step as it was.

    Examples:
        >>> from bolt.features import Standardize
        >>> step = Standardize()
        >>> fitted = step.fit([[1.0], [3.0]])
        >>> step.is_fitted, fitted.is_fitted
        (False, True)
        >>> fitted.transform([[4.0]]).tolist()
        [[2.0]]
    """

    kinds: ClassVar[dict[str, type["Step"]]] = {}
    expands: ClassVar[bool] = False  # its rows are far larger than those that it takes
    mixes: ClassVar[bool] = False  # each of its columns is made from many
    skips_weightless_rows: ClassVar[bool] = False  # by itself, so that its errors can count them

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(__package__):  # a model file can name only Bolt's own
            Step.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        check_options(self)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Return a copy that is fitted on raw data, a `Dataset` or a stream."""
        return self.fitted(self._to_learn_from(as_source(X, y)))

    def transform(self, X: Any) -> Any:
        """Return a matrix with a row for each example. Its rows' columns may be in any order."""
        return as_matrix(self.rows(self.input_from(X) if isinstance(X, Dataset) else X))

    @property
    def is_fitted(self) -> bool:
        return True

    @property
    def takes_matrix(self) -> bool:
        return False

    @property
    def input_columns(self) -> list[str]:
        """The names of the columns that it reads, if it takes them by name."""
        return []

    def input_from(self, data: Dataset) -> Any:
        """Return a dataset's rows in the form that `rows` takes."""
        return data.raw

    def fitted(self, source: Source) -> Self:
        return self

    def fit_through(self, source: Source) -> Source:
        """Fit the step, and return the rows that it makes."""
        source.make_restartable()
        return source.through([self.fitted(self._to_learn_from(source))])

    def _to_learn_from(self, source: Source) -> Source:
        """Rows that are held out have weight 0, and no step may learn from them."""
        return source if self.skips_weightless_rows else source.map(counted)

    @abstractmethod
    def rows(self, X: Any) -> Rows: ...

    def checked(self, X: Any) -> Any:
        """For a step that `expands`: check its input, before `mapped` takes a block at a time."""
        return X

    def mapped(self, rows: Rows) -> Rows:
        return self.rows(rows)

    def names(self, X: Any, wanted: Array) -> Names:
        """Return what the wanted columns stand for, as far as these rows show."""
        return {}

    def inputs_of(self, columns: Array) -> Array:
        """For a step that takes a matrix: return the column of it that each of its own is."""
        return columns

    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names:
        """For a step that takes a matrix: name the wanted columns, given a way to name its own."""
        inputs = self.inputs_of(wanted)
        found = describe_inputs(inputs)
        pairs = zip(wanted.tolist(), inputs.tolist(), strict=True)
        return {column: found[own] for column, own in pairs if own in found}

    def require_fitted(self) -> None:
        if not self.is_fitted:
            raise ValueError(
                f"this {type(self).__name__} is not fitted; use the one that fit returns"
            )

    def to_parts(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        if type(self) not in Step.kinds.values():
            raise TypeError(
                f"a model file cannot hold {type(self).__name__}; pickle this model instead"
            )
        return {"step": type(self).__name__, **own}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> "Step":
        own = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in parts.items()}
        flags = [each.name for each in fields(cls) if each.type is bool]  # type: ignore[arg-type]
        return cls(**own | {name: bool(own[name]) for name in flags if name in own})


def step_from_parts(parts: dict[str, Any]) -> Step:
    if parts["step"] not in Step.kinds:
        raise ValueError(f"the step {parts['step']!r} needs a newer Bolt")
    step = Step.kinds[parts["step"]].from_parts({k: v for k, v in parts.items() if k != "step"})
    step.require_fitted()
    return step


def dtype_option() -> Any:
    """Declare the precision of a step's result."""
    return option(
        "float32", "The precision of the matrix.", Choice(*map(str, PRECISIONS)), kw_only=True
    )
