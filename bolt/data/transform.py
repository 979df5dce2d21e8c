"""Applying fitted steps to rows. `bolt.features` has the steps; this is what models need."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

from bolt_backends.datatypes import Array, Rows

from .dataset import Dataset
from .table import is_raw

Names = dict[int, str]


class Transform(Protocol):
    """A fitted `bolt.features.Step`, whose methods say what each of these means."""

    expands: ClassVar[bool]
    mixes: ClassVar[bool]

    @property
    def takes_matrix(self) -> bool: ...
    @property
    def input_columns(self) -> list[str]: ...
    def input_from(self, data: Dataset) -> Any: ...
    def checked(self, X: Any) -> Any: ...
    def rows(self, X: Any) -> Rows: ...
    def mapped(self, rows: Rows) -> Rows: ...
    def names(self, X: Any, wanted: Array) -> Names: ...
    def described(self, wanted: Array, describe_inputs: Callable[[Array], Names]) -> Names: ...
    def to_parts(self) -> dict[str, Any]: ...


def through(steps: Sequence[Transform], X: Any) -> Any:
    for step in steps:
        X = step.rows(X)
    return X


def transformed(steps: Sequence[Transform], data: Dataset) -> Dataset:
    for step in steps:
        data = data.with_X(step.rows(step.input_from(data)))
    return data


def names_through(steps: Sequence[Transform], X: Any, wanted: Array) -> Names:
    """Trace columns back to the first step, which knows what they are made from."""
    if not steps:
        return {}
    if len(steps) == 1 and is_raw(X) and not steps[0].takes_matrix:
        return steps[0].names(X, wanted)
    return steps[-1].described(wanted, lambda inputs: names_through(steps[:-1], X, inputs))
