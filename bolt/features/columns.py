"""Features of a table: each block takes some columns by name through its own steps."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset
from ..data.matrix import take_rows
from ..data.source import Memory, Source, fit_steps
from ..data.table import Table, as_table, is_table
from ..data.transform import Names, names_through, through
from ..options import (
    configurable,
    option,
)
from .building import side_by_side
from .documents import as_cells
from .hash_features import HashFeatures
from .step import Step, dtype_option, step_from_parts
from .text import BagOfWords, HashText


class _Input(NamedTuple):
    """A block's columns, and its first step if that hashes them, and so has nothing to learn."""

    names: tuple[str, ...]
    hashers: tuple[Step, ...]

    def of(self, table: Table) -> Any:
        if isinstance(table, _HashedTable) and self.hashers and self in table.hashed:
            return table.hashed[self]
        return through(self.hashers, table.only(self.names))


class _HashedTable(Table):
    """A table that keeps its hashed columns, as does any part that is taken from it."""

    hashed: Mapping[_Input, Rows] = {}

    def take(self, rows: Array) -> Self:
        part = super().take(rows)
        part.hashed = {key: take_rows(whole, rows) for key, whole in self.hashed.items()}
        return part


@configurable(eq=False)
class Columns(Step):
    """Puts blocks of features side by side. Columns are matched by name, and others are ignored.

    If the blocks read only one column, a plain list of its values will do for a table.

    Examples:
        >>> from bolt.features import Columns, HashText, Standardize
        >>> table = {"review": ["good", "bad"], "price": [10.0, 30.0]}
        >>> columns = Columns([("review", HashText(n_features=8)), ("price", Standardize())])
        >>> columns.fit(table).transform(table).shape
        (2, 9)
    """

    blocks: Sequence[tuple[Any, Any]] = option(
        MISSING, "Pairs of a column's name, or several, and a step, or several."
    )
    dtype: str = dtype_option()

    def __post_init__(self) -> None:
        blocks = tuple(
            (_several(names, str), _several(steps, Step)) for names, steps in self.blocks
        )
        if not blocks or not all(names and _are_steps(steps) for names, steps in blocks):
            raise ValueError("Columns takes a list of pairs, as in [('review', HashText())]")
        object.__setattr__(self, "blocks", blocks)
        super().__post_init__()

    @property
    def inputs(self) -> list[str]:
        """The names of the columns that it reads."""
        return list({name: None for names, _ in self.blocks for name in names})

    input_columns = inputs

    @property
    def is_fitted(self) -> bool:
        return all(step.is_fitted for _, steps in self.blocks for step in steps)

    def fitted(self, source: Source) -> Self:
        return self._fitted_blocks(source)[0]

    def fit_through(self, source: Source) -> Source:
        """In memory, keep each block's rows from fitting, so as not to make them twice."""
        step, outputs = self._fitted_blocks(source)
        blocks = [output.in_memory for output in outputs if output.in_memory is not None]
        if len(blocks) < len(outputs):
            return source.through([step])
        rows = self._side_by_side([data.raw for data in blocks])
        return Memory(blocks[0].with_X(rows), (*source.features, step))

    def _fitted_blocks(self, source: Source) -> tuple[Self, list[Source]]:
        source.make_restartable()
        blocks, outputs = [], []
        for given, rest in self._split_blocks:
            own = source.map(partial(self._narrowed, given)).with_features(())
            outputs.append(fit_steps(rest, own))
            blocks.append((given.names, (*given.hashers, *outputs[-1].features)))
        return replace(self, blocks=blocks), outputs

    def _narrowed(self, given: _Input, data: Dataset) -> Dataset:
        return data.with_X(given.of(self._table(data.raw)))

    def _side_by_side(self, blocks: list[Rows]) -> Rows:
        return side_by_side(blocks, np.dtype(self.dtype))

    @cached_property
    def _split_blocks(self) -> list[tuple[_Input, tuple[Step, ...]]]:
        cuts = (int(type(steps[0]) in (HashText, HashFeatures)) for _, steps in self.blocks)
        pairs = zip(self.blocks, cuts, strict=True)
        return [(_Input(names, steps[:cut]), steps[cut:]) for (names, steps), cut in pairs]

    def hashed(self, table: Table) -> Table:
        """Return the table with its hashing done, which many fits on its rows can then share."""
        kept = _HashedTable(table.columns, len(table), table.first_row, table.decimal_comma)
        kept.hashed = {given: given.of(table) for given, _ in self._split_blocks if given.hashers}
        return kept

    def rows(self, X: Any) -> Rows:
        table = self._table(X)
        return self._side_by_side(
            [through(rest, given.of(table)) for given, rest in self._split_blocks]
        )

    def names(self, X: Any, wanted: Array) -> Names:
        table = self._table(X)
        found: dict[int, str] = {}
        first = 0
        texts = {
            names for names, steps in self.blocks if isinstance(steps[0], HashText | BagOfWords)
        }
        for names, steps in self.blocks:
            width = through(steps, table.take(np.zeros(1, int)).only(names)).width
            own = wanted[(wanted >= first) & (wanted < first + width)] - first
            prefix = f"{names[0]}: " if names in texts and len(self.input_columns) > 1 else ""
            for k, name in names_through(steps, table.only(names), own).items():
                found[first + k] = prefix + name
            first += width
        return found

    def _table(self, X: Any) -> Table:
        if not is_table(X) and len(inputs := self.input_columns) == 1:
            cells = X if type(X) is list else as_cells(X)
            if not (cells and isinstance(cells[0], Mapping)):
                return Table({inputs[0]: cells})
        return as_table(X)

    def to_parts(self) -> dict[str, Any]:
        return {
            "step": "Columns",
            "dtype": self.dtype,
            "blocks": [[names, [s.to_parts() for s in steps]] for names, steps in self.blocks],
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Step:
        if not all(isinstance(name, str) for names, _ in parts["blocks"] for name in names):
            raise TypeError("a column's name is not text")
        blocks = [(names, list(map(step_from_parts, steps))) for names, steps in parts["blocks"]]
        return cls(blocks, dtype=parts.get("dtype", "float32"))


def _several(given: Any, kind: type) -> tuple[Any, ...]:
    """Take one of a kind, or any number of them."""
    return (given,) if isinstance(given, kind) else tuple(given)


def _are_steps(steps: tuple[Any, ...]) -> bool:
    return bool(steps) and all(isinstance(step, Step) for step in steps)
