"""Which columns of a table are numbers, categories or text, going by their profiles."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..data.profile import Profile
from ..data.table import Table
from ..errors import DataError
from ..features import HashText
from ..names import FEATURE_TYPES

if TYPE_CHECKING:
    from ..data.column_profile import ColumnProfile

FeatureTypes = dict[str, list[str]]  # the columns of each type

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^(index|row|unnamed.*|column 1)$)|[a-z]I[dD]$"
)
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[A-Za-z]{3,9} \d\d?, \d{4})([ T][-+\d:.APMZ ]+)?$"
)
_MOSTLY, _FEWEST_ROWS = 0.9, 10


def feature_types_of(profile: Profile, given: Mapping[str, Sequence[str]]) -> FeatureTypes:
    """Return the columns of each type: as given, or else as their values suggest."""
    named: dict[str, str] = {}
    for kind, names in given.items():
        for name in Table(dict.fromkeys(profile.columns, ())).only(names).columns:
            if named.setdefault(name, kind) != kind:
                raise ValueError(f"column {name!r} cannot be both {named[name]} and {kind}")
    kinds = {
        name: named.get(name) or _type_of(name, column, profile.rows)
        for name, column in profile.columns.items()
    }
    if not kinds:
        raise DataError("the table has no column to learn from beside its labels")
    if set(kinds.values()) <= {"ignore"}:
        raise DataError(
            f"no column is left to learn from among {', '.join(map(repr, kinds))}; "
            "name one with --text, --category or --number"
        )
    return {kind: [name for name in kinds if kinds[name] == kind] for kind in FEATURE_TYPES}


def _type_of(name: str, column: "ColumnProfile", rows: int) -> str:
    from ..data.column_profile import CellType  # only tables need Arrow

    if column.type in (CellType.LIST, CellType.UNUSABLE):
        return "category" if column.type == CellType.LIST else "ignore"
    distinct, filled, words = column.distinct, column.filled, list(column.examples.values())
    is_unique = distinct > _MOSTLY * filled >= _FEWEST_ROWS * _MOSTLY
    is_id = bool(_ID_NAME.search(name))
    if distinct + (filled < rows) < 2 or (is_unique and is_id):
        return "ignore"
    has_only_dates = not column.has_plain_numbers and all(map(_DATE.match, words[:100]))
    if column.type == CellType.TIME or has_only_dates:
        return "ignore" if distinct > 0.3 * filled else "category"
    if column.numeric_share >= (_MOSTLY if distinct < 50 or is_id else 0.6):
        if is_id or column.has_zero_led:
            return "ignore" if is_unique else "category"
        return "ignore" if is_unique and column.counts_rows else "number"
    return _type_of_words(words, distinct, filled, is_unique)


def _type_of_words(words: list[str], distinct: int, filled: int, is_unique: bool) -> str:
    """Judge a column that holds neither numbers nor dates, by some of its distinct values."""
    length = _count_words(words) / max(len(words), 1)
    if length >= 1.5 and np.mean(list(map(_is_code, words))) <= _MOSTLY:
        return "text" if length > 6 or distinct > min(0.3 * filled, 1000) else "category"
    if not is_unique:
        return "category"
    has_digits = not words or np.mean([any(map(str.isdigit, cell)) for cell in words]) > 0.5
    return "ignore" if has_digits else "text"


def _is_code(cell: str) -> bool:
    return len(cell.split(maxsplit=2)) < 3 and bool(re.search(r"\d", cell))


def mean_words(column: "ColumnProfile") -> float:
    """Return about how many words a filled cell of a text column has."""
    examples = list(column.examples.values())
    size = sum(len(each.encode()) for each in examples)
    return _count_words(examples) / max(size, 1) * column.characters / max(column.filled, 1)


def _count_words(documents: list[str]) -> float:
    return float(HashText().rows(documents).values.sum(dtype=float))
