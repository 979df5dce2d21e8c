"""What all steps share, and running several in a row."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset, as_dataset
from ..data.expanded import through_steps
from ..data.matrix import as_matrix
from ..data.stream import Batches
from ..data.table import is_raw
from ..options import check_options

Source = Callable[[], Iterable[Dataset]]  # gives the same batches each time that it is called
Names = dict[int, str]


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

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(__package__):  # a model file can name only Bolt's own
            Step.kinds[cls.__name__] = cls

    def __post_init__(self) -> None:
        check_options(self)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Return a copy that is fitted on raw data, a `Dataset` or a stream."""
        return self.fitted(X.batches if isinstance(X, Batches) else lambda: [as_dataset(X, y)])

    def transform(self, X: Any) -> Any:
        """Return a matrix with a row for each example. Its rows' columns may be in any order."""
        return as_matrix(self.rows(self.input_from(X) if isinstance(X, Dataset) else X))

    @property
    def learns_labels(self) -> bool:
        return False

    @property
    def is_fitted(self) -> bool:
        return True

    @property
    def takes_matrix(self) -> bool:
        return False

    def input_from(self, data: Dataset) -> Any:
        """Return a dataset's rows in the form that `rows` takes."""
        return data.raw

    def fitted(self, source: Source) -> Self:
        return self

    def fitted_with_rows(self, source: Source, in_memory: bool) -> tuple[Self, Source]:
        step = self if self.is_fitted else self.fitted(source)
        return step, applied(step, source, in_memory)

    @abstractmethod
    def rows(self, X: Any) -> Rows: ...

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


def fit_in_turn(
    steps: Sequence[Step], source: Source, in_memory: bool
) -> tuple[tuple[Step, ...], Source]:
    """Fit each step on what the last gives. Return them, and the source of the final rows."""
    done = []
    for step in steps:
        step, source = step.fitted_with_rows(source, in_memory)
        done.append(step)
    return tuple(done), source


def applied(step: Step, source: Source, in_memory: bool) -> Source:
    def batches() -> Iterable[Dataset]:
        return (through_steps([step], data) for data in source())

    return list(batches()).copy if in_memory else batches


def names_through(steps: Sequence[Step], X: Any, wanted: Array) -> Names:
    """Trace columns back to the first step, which knows what they are made from."""
    if not steps:
        return {}
    if len(steps) == 1 and is_raw(X) and not steps[0].takes_matrix:
        return steps[0].names(X, wanted)
    return steps[-1].described(wanted, lambda inputs: names_through(steps[:-1], X, inputs))
