"""What each column of a table is, and what its labels are."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..data.table import Table, as_arrow
from ..errors import DataError
from ..features import HashText

ROLES = ("number", "category", "text", "ignore")
Roles = dict[str, list[str]]

_SAMPLE_ROWS, _SAMPLE_BYTES, _FEWEST_SAMPLED = 20_000, 1 << 21, 1000
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key)$|^(index|row|unnamed.*|column 1)$)|[a-z]I[dD]$"
)
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[A-Za-z]{3,9} \d\d?, \d{4})([ T][-+\d:.APMZ ]+)?$"
)
_ZERO_LED = re.compile(r"0\d+$")
_MOSTLY, _FEWEST_ROWS = 0.9, 10


def roles_of(table: Table, given: Mapping[str, Sequence[str]]) -> Roles:
    """Return the columns in each role: as given, or else as their cells suggest."""
    named: dict[str, str] = {}
    for role, names in given.items():
        for name in table.only(names).columns:
            if named.setdefault(name, role) != role:
                raise ValueError(f"column {name!r} cannot be both {named[name]} and {role}")
    sample = table.take(np.arange(0, len(table), len(table) // _SAMPLE_ROWS + 1))
    roles = {name: named.get(name) or _role(sample, name) for name in table.columns}
    if set(roles.values()) <= {"ignore"}:
        raise DataError(
            f"no column is left to learn from among {', '.join(map(repr, roles))}; "
            "name one with --text, --category or --number"
        )
    return {role: [name for name in roles if roles[name] == role] for role in ROLES}


def _role(table: Table, name: str) -> str:
    import pyarrow as pa

    from ..data import cells

    column = as_arrow(table[name])
    if cells.is_list(column):
        return "ignore" if pa.types.is_floating(column.type.value_type) else "category"
    unusable = (pa.types.is_duration, pa.types.is_nested, pa.types.is_binary)
    if any(is_kind(column.type) for is_kind in unusable):
        return "ignore"
    if cells.is_text(column):  # fewer long documents tell as much
        every = min(column.nbytes // _SAMPLE_BYTES, len(column) // _FEWEST_SAMPLED)
        table = Table({name: column.take(np.arange(0, len(column), max(every, 1)))})
    distinct, places = cells.categories(table, name)
    filled = np.count_nonzero(np.array(list(map(bool, distinct)))[places])
    words = [cell for cell in distinct if cell]
    unique = len(words) > _MOSTLY * filled >= _FEWEST_ROWS * _MOSTLY
    is_id = bool(_ID_NAME.search(name))
    if len(distinct) < 2 or (unique and is_id):
        return "ignore"
    if pa.types.is_temporal(column.type) or all(map(_DATE.match, words[:100])):
        return "ignore" if len(words) > 0.3 * filled else "category"
    if cells.numeric_share(table, name) >= (_MOSTLY if len(words) < 50 or is_id else 0.6):
        if is_id or any(map(_ZERO_LED.match, words)):
            return "ignore" if unique else "category"
        return "ignore" if unique and _counts_rows(words) else "number"
    return _role_of_words(words, int(filled), bool(unique))


def _role_of_words(words: list[str], filled: int, unique: bool) -> str:
    """Judge a column that holds neither numbers nor dates, by its distinct cells."""
    length = mean_words(words)
    if length >= 1.5 and np.mean(list(map(_is_code, _some(words)))) <= _MOSTLY:
        return "text" if length > 6 or len(words) > min(0.3 * filled, 1000) else "category"
    if not unique:
        return "category"
    has_digits = np.mean([any(map(str.isdigit, cell)) for cell in words[:1000]]) > 0.5
    return "ignore" if has_digits else "text"


def _is_code(cell: str) -> bool:
    return len(cell.split(maxsplit=2)) < 3 and bool(re.search(r"\d", cell))


def _counts_rows(cells: list[str]) -> bool:
    """Tell whether distinct cells are whole numbers that rise evenly from 0 or 1."""
    return (
        cells[0] in ("0", "1")
        and all(map(str.isdecimal, cells))
        and len(set(np.diff(list(map(float, cells))))) == 1
    )


def mean_words(documents: list[str]) -> float:
    some = _some(documents)
    return float(HashText().rows(some).values.sum(dtype=float)) / max(len(some), 1)


def _some(cells: list[str]) -> list[str]:
    return cells[:: len(cells) // 1000 + 1]
