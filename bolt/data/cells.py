"""A table's cells as numbers, categories or labels. Spaces around a cell never matter."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bolt_backends.datatypes import Array
from bolt_backends.loops.hashing import write_hashes
from bolt_backends.registry import fastest

from ..errors import DataError
from .labels import as_names, whole_if_possible
from .multilabel import LabelLists
from .order import mixed
from .table import Table, as_arrow, is_categorical

NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_FORMATTED_NUMBER = (
    r"^[-+(−]?[$€£]? ?(\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+|\d+)([,.]\d+)? ?[%$€£]?\)?$"
    r"|^[-+]?inf(inity)?$|^[-+]?\d+(\.\d+ ?| )[a-z°/]{1,4}$"
)
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"
# What other programs add to the same value: 1.0 for 1, and midnight to a date.
_PADDING = re.compile(r"(?:(?<=^\d)|(?<=\d\d)|(?<=^-\d))(?:\.0+|[ T]00:00:00(?:\.0+)?)$")
_CODE = r"^0\d|^[-+]?\d{16,}$"
_ZONED = r":.*(Z|[-+]\d\d:?\d*)$"
_FEW_LABELS = 20


def is_text(cells: Any) -> bool:
    return bool(pa.types.is_large_string(cells.type))


def is_list(cells: Any) -> bool:
    return bool(pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type))


def trimmed(table: Table, name: str) -> Any:
    """Return a column as text, with empty text for its missing values."""
    cells = as_arrow(table[name])
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")
    except pa.ArrowException:
        raise DataError(
            f"column {name!r} holds {cells.type}, which Bolt cannot use; leave it out with --ignore"
        ) from None


def numeric_share(table: Table, name: str) -> float:
    """Return the share of a column's filled cells that look like numbers, however formatted."""
    cells = as_arrow(table[name])
    if not is_text(cells):
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        is_number = any(is_kind(cells.type) for is_kind in kinds)
        return float(is_number and not is_categorical(table[name]))
    with suppress(pa.ArrowInvalid):  # this is far quicker than matching
        if pc.all(pc.is_finite(cells.cast(pa.float64()))).as_py():
            return 1.0
    return float(pc.mean(like_numbers(table, name)).as_py() or 0.0)


def like_numbers(table: Table, name: str) -> Any:
    """Tell whether each cell looks like a number, however formatted. A missing value is null."""
    return pc.match_substring_regex(_filled(table, name), f"{PLAIN_NUMBER}|{_FORMATTED_NUMBER}")


def _filled(table: Table, name: str) -> Any:
    cells = pc.ascii_lower(trimmed(table, name))
    return pc.if_else(pc.is_in(cells, pa.array(NO_NUMBER, cells.type)), None, cells)


def numbers(table: Table, name: str) -> Array:
    """Return a column as float64, with NaN for its missing values."""
    cells = as_arrow(table[name])
    if table.decimal_comma and is_text(cells):
        cells = _with_points(cells, name)
        table = Table({name: cells}, first_row=table.first_row)
    try:
        try:
            cells = cells.cast(pa.float64(), safe=False)
        except pa.ArrowException:  # spaces, truth values, or words for "no number"
            cells = pc.replace_substring_regex(_filled(table, name), "^true$", "1")
            cells = pc.replace_substring_regex(cells, "^false$", "0").cast(pa.float64())
        values: Array = cells.to_numpy(zero_copy_only=False)
        bad = np.isinf(values)
    except pa.ArrowInvalid:
        good = pc.match_substring_regex(_filled(table, name), f"{PLAIN_NUMBER}|^(true|false)$")
        bad = ~good.fill_null(True).to_numpy(zero_copy_only=False)
    if bad.any():
        row = int(bad.argmax())
        raise DataError(
            f"column {name!r} holds numbers, but its data row {table.first_row + row + 1} has "
            f"{trimmed(table, name)[row].as_py()[:60]!r}; write plain finite numbers, with a point "
            "for decimals, or name the column in --category or --ignore"
        )
    return values


def _with_points(cells: Any, name: str) -> Any:
    dotted = cells.filter(pc.match_substring(cells, "."))
    if (
        1 < len(dotted) < len(cells)
        and pc.all(pc.match_substring_regex(dotted, _THOUSANDS)).as_py()
    ):
        raise DataError(
            f"in column {name!r}, the point in {dotted[0].as_py()!r} may be for thousands or for "
            "decimals; leave it out, or make it a comma"
        )
    return pc.replace_substring_regex(cells, r"^(\s*[-+]?\d+),(\d+([eE][-+]?\d+)?\s*)$", r"\1.\2")


def categories(table: Table, name: str) -> tuple[list[str], Array]:
    """Return a column's distinct cells as text, and each row's position among them."""
    coded = trimmed(table, name).dictionary_encode()
    return list(map(_plain_spelling, coded.dictionary.to_pylist())), coded.indices.to_numpy()


def _plain_spelling(cell: str) -> str:
    if cell in ("TRUE", "True", "FALSE", "False"):
        return cell.lower()
    if cell[-2:] in (".0", "00") and len(cell) < 40:
        return _PADDING.sub("", cell)
    return cell


def text_hashes(cells: Any) -> Array:
    """Return a 32-bit hash of each cell of an Arrow array of large strings, which has no nulls."""
    hashes = np.empty(len(cells), np.int64)
    if len(cells):
        _, offsets, content = cells.buffers()
        starts = np.frombuffer(offsets, np.int64)[cells.offset :][: len(cells) + 1]
        text = np.zeros(starts[-1] - starts[0] + 16, np.uint8)  # the loop reads whole words
        text[:-16] = np.frombuffer(content or b"", np.uint8)[starts[0] : starts[-1]]
        fastest(write_hashes)(text, starts - starts[0], len(cells), hashes)
    return hashes.view(np.uint64)


def number_hashes(values: Array) -> Array:
    """Return a 64-bit hash of each float64."""
    return mixed((values + 0.0).view(np.uint64))


def times(table: Table, name: str) -> Array:
    """Return a column of numbers or ISO dates as numbers that are in the same order."""
    cells = as_arrow(table[name])
    is_numeric = numeric_share(Table({name: cells}), name) == 1
    values = numbers(table, name) if is_numeric else _microseconds(table, name, cells)
    if np.isnan(values).any():
        row = table.first_row + np.isnan(values).argmax() + 1
        raise DataError(f"data row {row} has no time in column {name!r}")
    return values


def _microseconds(table: Table, name: str, cells: Any) -> Array:
    try:
        zone = None
        if is_text(cells):
            cells = trimmed(table, name)
            zone = "UTC" if pc.any(pc.match_substring_regex(cells, _ZONED)).as_py() else None
        cells = cells.cast(pa.timestamp("us", zone), safe=False)
    except pa.ArrowException as error:
        raise DataError(
            f"column {name!r} must hold numbers, or dates as in 2024-01-31: {error}"
        ) from None
    counts = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
    values: Array = counts.to_numpy(zero_copy_only=False)
    return values


def labels(
    table: Table, name: str, several: bool, as_text: bool | None = None
) -> tuple[Array | LabelLists, Array]:
    """Return a column's labels, and which rows have none. Text that is all numbers is numbers.

    With `several`, commas part a cell's labels. A model says whether its classes are `as_text`.
    """
    cells = as_arrow(table[name])
    if several and not is_list(cells):
        cells = pc.split_pattern(trimmed(table, name), ",")
    if is_list(cells):
        flat, empty = labels(Table({name: cells.flatten()}), name, False, as_text)
        owners = pc.list_parent_indices(cells).to_numpy()[~empty]
        sizes = np.bincount(owners, minlength=len(cells))
        return LabelLists.of_sizes(np.asarray(flat)[~empty], sizes), np.zeros(len(cells), bool)
    if not as_text and (pa.types.is_boolean(cells.type) or pa.types.is_integer(cells.type)):
        return _exact_labels(cells)
    if as_text is None:
        as_text = LabelSpelling.of(cells, name).is_text
    if as_text:
        distinct, places = categories(table, name)
        blank = np.array([not cell for cell in distinct], bool)
        return as_names(distinct or [""])[places], blank[places]
    values = numbers(table, name)
    empty = np.isnan(values)
    return whole_if_possible(np.where(empty, 0.0, values)), empty


def flat_labels(table: Table, name: str, splits_commas: bool) -> tuple[Any, bool]:
    """Return all of a column's labels as one array, and whether any row has not exactly one."""
    cells = as_arrow(table[name])
    if splits_commas and not is_list(cells):
        cells = pc.split_pattern(trimmed(table, name), ",")
    if not is_list(cells):
        return cells, False
    sizes = pc.list_value_length(cells).fill_null(0).to_numpy()
    return as_arrow(cells.flatten()), bool((sizes != 1).any())


def _exact_labels(cells: Any) -> tuple[Array, Array]:
    empty = cells.is_null().to_numpy(zero_copy_only=False)
    if pa.types.is_boolean(cells.type):
        return cells.fill_null(False).to_numpy(zero_copy_only=False), empty
    values = cells.fill_null(0).to_numpy()
    return values if values.max(initial=0) >= 2**63 else values.astype(np.int64), empty


class LabelSpelling(NamedTuple):
    """What tells whether labels are text, which includes numbers whose spelling matters."""

    rows: int  # in chunks that have more than missing values
    numbers: float  # how many of them look like one
    has_codes: bool  # a leading zero, or more digits than a float holds
    few: frozenset[str] | None  # the distinct labels, unless there are many

    @classmethod
    def of(cls, cells: Any, name: str) -> "LabelSpelling":
        table = Table({name: cells})
        if not is_text(cells) and numeric_share(table, name) < 1:
            return cls(len(cells), 0, True, None)
        spelt = trimmed(Table({name: pc.unique(cells)}), name)
        rows = len(cells) if _filled(Table({name: spelt}), name).null_count < len(spelt) else 0
        has_codes = is_text(cells) and pc.any(pc.match_substring_regex(spelt, _CODE)).as_py()
        if len(spelt) <= _FEW_LABELS:
            few = frozenset(categories(Table({name: spelt}), name)[0])
            return cls(rows, _share_of_numbers(few) * rows, bool(has_codes), few)
        return cls(rows, numeric_share(table, name) * rows, bool(has_codes), None)

    def merged(self, other: "LabelSpelling") -> "LabelSpelling":
        few = None if self.few is None or other.few is None else self.few | other.few
        return LabelSpelling(
            self.rows + other.rows,
            self.numbers + other.numbers,
            self.has_codes or other.has_codes,
            few if few is not None and len(few) <= _FEW_LABELS else None,
        )

    @property
    def has_only_words(self) -> bool:
        return self.rows > 0 and self.numbers == 0

    @property
    def is_text(self) -> bool:
        if self.has_codes or self.few is None:
            return self.has_codes or self.numbers < 0.9 * self.rows
        return (
            any(word.lower() == "none" for word in self.few)  # a class, and not a missing value
            or any("." in word and f"{word}0" in self.few for word in self.few)  # 1.1 and 1.10
            or _share_of_numbers(self.few) < 1
        )


def _share_of_numbers(words: frozenset[str]) -> float:
    return numeric_share(Table({"": pa.array(words, pa.large_string())}), "")
