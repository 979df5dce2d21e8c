"""What one column of a table holds, in statistics that merge across chunks.

Distinct values are counted by their lowest hashes (Bar-Yossef and others, 2002): exactly while they
are few, and within about 2% beyond. The values behind those hashes are a fair sample of the
distinct ones, whatever the order of the rows.
"""

import math
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bolt_backends.datatypes import Array

from ..parallel import map_in_order
from . import cells
from .order import distinct, mixed
from .table import Table, as_arrow, is_categorical

KEPT_HASHES, KEPT_EXAMPLES, EXAMPLE_LENGTH = 4096, 500, 1000
_ZERO_LED = r"^0\d+$"
_NO_HASHES = np.empty(0, np.uint64)
_THREADED_ROWS = 10_000


class CellType(IntEnum):
    """How a column is stored. Where chunks differ, the later member here wins."""

    NUMBER = 0
    TEXT = 1
    TIME = 2
    LIST = 3
    UNUSABLE = 4


class Numbers(NamedTuple):
    """The range of a column's plain numbers.

    Attributes:
        stride: What each row adds to the last, if that is a constant. NaN if not, and 0 if unknown.
    """

    lowest: float = math.inf
    highest: float = -math.inf
    stride: float = 0.0

    @classmethod
    def of(cls, values: Array) -> "Numbers":
        if not len(values):
            return cls()
        with np.errstate(invalid="ignore"):
            strides = np.diff(values)
        stride = float(strides[0]) if len(strides) else 0.0
        is_even = (strides == stride).all() and (stride > 0 or not len(strides))
        return cls(float(values.min()), float(values.max()), stride if is_even else math.nan)

    def merged(self, other: "Numbers") -> "Numbers":
        strides = {self.stride, other.stride} - {0.0}
        stride = math.nan if len(strides) > 1 else sum(strides)
        return Numbers(min(self.lowest, other.lowest), max(self.highest, other.highest), stride)


class ColumnProfile(NamedTuple):
    """One column's type, distinct values, range and missing values.

    Attributes:
        filled: How many cells are not blank.
        blank: How many are.
        missing: How many are blank, or a word for no number such as NA.
        numeric: How many look like numbers, however formatted.
        characters: The size in bytes of all the cells that are not plain numbers.
        has_zero_led: Whether any cell is digits with a leading zero, as a postal code may be.
        hashes: The lowest of the filled cells', sorted.
        examples: The starts of the cells that are not plain numbers, by their lowest hashes.
    """

    type: CellType
    filled: int
    blank: int = 0
    missing: int = 0
    numeric: int = 0
    characters: int = 0
    has_zero_led: bool = False
    numbers: Numbers = Numbers()
    hashes: Array = _NO_HASHES
    examples: dict[int, str] = {}  # noqa: RUF012 (it is never changed)

    def merged(self, other: "ColumnProfile") -> "ColumnProfile":
        examples = self.examples | other.examples
        return ColumnProfile(
            max(self.type, other.type),
            self.filled + other.filled,
            self.blank + other.blank,
            self.missing + other.missing,
            self.numeric + other.numeric,
            self.characters + other.characters,
            self.has_zero_led or other.has_zero_led,
            self.numbers.merged(other.numbers),
            _lowest(np.append(self.hashes, other.hashes)),
            {key: examples[key] for key in sorted(examples)[:KEPT_EXAMPLES]},
        )

    @property
    def distinct(self) -> int:
        """How many different values the filled cells have."""
        if len(self.hashes) < KEPT_HASHES:
            return len(self.hashes)
        return min(round((KEPT_HASHES - 1) * 2.0**64 / float(self.hashes[-1])), self.filled)

    @property
    def numeric_share(self) -> float:
        return self.numeric / max(self.filled + self.blank - self.missing, 1)

    @property
    def has_plain_numbers(self) -> bool:
        return self.numbers.lowest <= self.numbers.highest

    @property
    def counts_rows(self) -> bool:
        """Whether it holds whole numbers that rise evenly from 0 or 1."""
        lowest, highest, stride = self.numbers
        is_even = stride >= 1 and highest - lowest == stride * (self.filled - 1)
        return lowest in (0, 1) and is_even and stride.is_integer()


def profile_columns(table: Table) -> dict[str, ColumnProfile]:
    threads = None if len(table) >= _THREADED_ROWS else 1
    profiles = map_in_order(lambda name: _profile(table[name], name), table.columns, threads)
    return dict(zip(table.columns, profiles, strict=True))


def _profile(given: Any, name: str) -> ColumnProfile:
    column = as_arrow(given)
    if (kind := _type_of(column)) in (CellType.LIST, CellType.UNUSABLE):
        return ColumnProfile(kind, len(column))
    if kind == CellType.NUMBER and not is_categorical(given):
        return _of_numbers(_as_floats(column))
    if cells.is_text(column):
        with suppress(pa.ArrowInvalid):  # this is far quicker than matching each distinct cell
            _as_floats(column[:100])  # failing is slow, so words must fail early
            if np.isfinite(values := _as_floats(column)).all():
                return _of_numbers(values)._replace(has_zero_led=_has_zero_led(column))
    return _of_text(column, name, may_be_numbers=cells.is_text(column))._replace(type=kind)


def _type_of(column: Any) -> CellType:
    kind, types = column.type, pa.types
    if cells.is_list(column):
        return CellType.UNUSABLE if types.is_floating(kind.value_type) else CellType.LIST
    if types.is_duration(kind) or types.is_nested(kind) or types.is_binary(kind):
        return CellType.UNUSABLE
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return CellType.NUMBER
    return CellType.TIME if types.is_temporal(kind) else CellType.TEXT


def _as_floats(column: Any) -> Array:
    values: Array = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _of_numbers(values: Array) -> ColumnProfile:
    filled = values[~np.isnan(values)]
    blank, hashes = len(values) - len(filled), _lowest(cells.number_hashes(filled))
    numbers = Numbers.of(filled)
    return ColumnProfile(
        CellType.NUMBER, len(filled), blank, blank, len(filled), numbers=numbers, hashes=hashes
    )


def _of_text(column: Any, name: str, may_be_numbers: bool) -> ColumnProfile:
    """Judge each distinct cell once. Plain numbers hash by value, as in a chunk of only numbers."""
    coded = cells.trimmed(Table({name: column}), name).dictionary_encode()
    words, places = coded.dictionary, coded.indices.to_numpy()
    counts = np.bincount(places, minlength=len(words))
    lengths = pc.binary_length(words).to_numpy()
    is_short = pa.array(lengths < 100)  # a number is, and a document need not be matched
    short = pc.if_else(is_short, words, "long")
    likeness = cells.like_numbers(Table({name: short}), name)
    is_plain = _flags(pc.match_substring_regex(short, cells.PLAIN_NUMBER, ignore_case=True))
    is_plain &= may_be_numbers

    values = np.zeros(len(words))
    values[is_plain] = _as_floats(words.filter(pa.array(is_plain)))
    hashes = np.where(is_plain, cells.number_hashes(values), mixed(cells.text_hashes(words)))
    worded = np.flatnonzero(~is_plain & (lengths > 0))
    chosen = worded[np.argsort(hashes[worded])[:KEPT_EXAMPLES]]
    starts = pc.utf8_slice_codeunits(words.take(chosen), 0, EXAMPLE_LENGTH).to_pylist()
    return ColumnProfile(
        CellType.TEXT,
        filled=int(counts[lengths > 0].sum()),
        blank=int(counts[lengths == 0].sum()),
        missing=int(counts[_flags(likeness.is_null())].sum()),
        numeric=int(counts[_flags(likeness)].sum()) if may_be_numbers else 0,
        characters=int(counts[worded] @ lengths[worded]),
        has_zero_led=_has_zero_led(short),
        numbers=Numbers.of(values[places[is_plain[places]]]),
        hashes=_lowest(hashes[lengths > 0]),
        examples=dict(zip(hashes[chosen].tolist(), starts, strict=True)),
    )


def _flags(truths: Any) -> Array:
    return np.array(truths.fill_null(False).to_numpy(zero_copy_only=False))


def _has_zero_led(texts: Any) -> bool:
    starts_so = pc.and_not(pc.starts_with(texts, "0"), pc.starts_with(texts, "0."))
    suspects = pc.unique(texts.filter(starts_so))
    return bool(pc.any(pc.match_substring_regex(suspects, _ZERO_LED)).as_py())


def _lowest(hashes: Array) -> Array:
    return distinct(hashes)[:KEPT_HASHES].copy()
