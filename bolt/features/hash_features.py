"""The hashing trick on named features. The loops are in `bolt_backends.loops.fields`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array, Precision, Rows
from bolt_backends.loops.fields import Named, hash_fields, most_entries, read_namespaces
from bolt_backends.loops.hashing import Building, write_hashes
from bolt_backends.loops.items import RowForm
from bolt_backends.registry import fastest

from ..data.matrix import INT64, MAX_WIDTH, chunk_slices
from ..data.table import Table, as_arrow, as_table, is_table
from ..data.transform import Names
from ..errors import DataError
from ..options import (
    Choice,
    Count,
    configurable,
    option,
)
from .building import MOST_ENTRIES, building, built, first_origins, in_parallel
from .documents import as_cells, as_documents, encoded, hashed_items, in_chunks, plain_items
from .step import Step

Namer = Callable[[int], str]  # of the feature with this number
Coded = tuple[list[str], Array, Array | float]  # a column's names, and each row's name and value
Job = Callable[[], tuple[Named, Namer]]

CHUNK_ROWS = 2048
_CHUNK_CELLS = 1 << 19
_VW_NAME = re.compile(rb"[^ \t|:]*(?::[A-Za-z\x80-\xff][^ \t|]*)?")


@configurable()
class HashFeatures(Step):
    """Adds up named features in the columns that their names hash to. It needs no fitting.

    A row is a list of tokens, or a dict. In a dict, `"age": 3` is the feature "age" with the
    value 3, `"city": "Oslo"` is the one-hot feature "city=Oslo", and a list gives such a feature
    for each item. In a table, every column is categorical. A missing value in a dict adds nothing.

    Examples:
        >>> from bolt.features import HashFeatures
        >>> X = HashFeatures().transform([{"age": 3, "city": "Oslo"}])
        >>> sorted(X.data.tolist())
        [1.0, 3.0]
    """

    crosses: tuple[tuple[str, str], ...] = option(
        (),
        "Feature crosses, as pairs of keys, columns or namespaces. Each feature of one is also "
        "multiplied by each of the other.",
    )
    _: KW_ONLY
    n_features: int = option(1 << 20, "The number of columns to hash into.", Count(most=MAX_WIDTH))
    signed: bool = option(
        False, "Whether half of the features are negated, so that collisions tend to cancel."
    )
    syntax: str | None = option(
        None,
        "With 'vw', a row is the text of Vowpal Wabbit's features, from the first bar.",
        Choice(None, "vw"),
    )

    def __post_init__(self) -> None:
        for pair in self.crosses:
            if isinstance(pair, str) or len(pair) != 2:
                raise ValueError(f"each of crosses is a pair of names, not {pair!r}")
        object.__setattr__(self, "crosses", tuple((str(a), str(b)) for a, b in self.crosses))
        super().__post_init__()

    @cached_property
    def _crossed(self) -> Array:
        return hashes_of([name for pair in self.crosses for name in pair])

    def rows(self, X: Any) -> Rows:
        return in_parallel(lambda job: built(self._hashed(job()[0], False)), self._jobs(X))

    def names(self, X: Any, wanted: Array) -> Names:
        found: Names = {}
        for job in self._jobs(X):
            named, name_of = job()
            for column, pair in first_origins(
                self._hashed(named, True), np.setdiff1d(wanted, list(found))
            ):
                found[column] = " × ".join(name_of(k) for k in pair if k >= 0)
        return found

    def _hashed(self, named: Named, traces: bool) -> Building:
        return hashed_fields(named, int(self.n_features), self._crossed, bool(self.signed), traces)

    def _jobs(self, X: Any) -> Iterator[Job]:
        if self.syntax == "vw":
            yield from (partial(_from_namespaces, lines) for lines in in_chunks(as_documents(X)))
        elif is_table(X):
            table = as_table(X).only(
                [*as_table(X).columns, *(name for pair in self.crosses for name in pair)]
            )
            size = _CHUNK_CELLS // max(len(table.columns), 1) + 1
            for chunk in list(chunk_slices(len(table), size)) or [slice(0, 0)]:
                part = {name: cells[chunk] for name, cells in table.columns.items()}
                yield partial(_from_categories, Table(part, chunk.stop - chunk.start))
        else:
            rows = X if type(X) is list else as_cells(X)
            for chunk in list(chunk_slices(len(rows), CHUNK_ROWS)) or [slice(0, 0)]:
                yield partial(_from_objects, rows[chunk], chunk.start, bool(self.crosses))


def hashed_fields(
    named: Named,
    width: int,
    crossed: Array,
    signed: bool,
    traces: bool,
    precision: Precision = FLOAT32,
) -> Building:
    height, pairs = len(named.starts) - 1, len(crossed) // 2
    most = np.zeros(height + 1, INT64)
    fastest(most_entries)(named, height, crossed, pairs, most)
    if most.max() > MOST_ENTRIES:  # however few columns they fall into, each takes time
        raise DataError(f"one row makes over {MOST_ENTRIES:,} features; shorten it, or cross fewer")
    out = building(height, int(most.sum()), int(most.max()), width, signed, traces, precision)
    fastest(hash_fields, precision)(named, height, crossed, pairs, out)
    return out


def hashes_of(names: list[str]) -> Array:
    hashes = np.empty(len(names), INT64)
    fastest(write_hashes)(*encoded(names), hashes)
    return hashes


def _from_objects(rows: list[Any], first_row: int, keyed: bool = True) -> tuple[Named, Namer]:
    items = plain_items(rows, RowForm.DICT_OR_TOKENS)
    if items is None:
        return _row_by_row(rows, first_row)
    items.values[np.isnan(items.values)] = 0.0

    def name_of(feature: int) -> str:
        name = items.text[items.marks[feature] : items.marks[feature + 1] - 1]
        return name.tobytes().decode(errors="surrogatepass")

    return hashed_items(items, keyed), name_of


def _row_by_row(rows: list[Any], first_row: int) -> tuple[Named, Namer]:
    names, keys, values, starts = list[str](), list[str](), list[float](), [0]
    for number, row in enumerate(rows, first_row):
        if isinstance(row, str | bytes) or not isinstance(row, Iterable):
            raise DataError(
                f"row {number} must be a dict or a list of tokens, not {type(row).__name__}"
            )
        if type(row) is dict or isinstance(row, Mapping):
            for key, value in row.items():
                if type(value) is str:
                    names.append(f"{key}={value}")
                    values.append(1.0)
                elif type(value) is float or isinstance(value, Real | np.bool_):
                    names.append(str(key))
                    values.append(value if value == value else 0.0)  # type: ignore[arg-type]
                elif value is not None:
                    several = isinstance(value, list | tuple | set | frozenset | np.ndarray)
                    names += [f"{key}={item}" for item in (value if several else [value])]
                    values += [1.0] * (len(names) - len(values))
                    keys += [str(key)] * (len(names) - len(keys))
                    continue
                else:
                    continue
                keys.append(key)
        else:
            names += map(str, row)
            values += [1.0] * (len(names) - len(values))
            keys += [""] * (len(names) - len(keys))
        starts.append(len(names))
    fields = hashes_of(list(map(str, keys)))
    return Named(
        hashes_of(names), fields, np.array(values, float), np.array(starts, INT64)
    ), names.__getitem__


def _from_categories(table: Table) -> tuple[Named, Namer]:
    from ..data.cells import categories, is_list  # only tables need Arrow

    if any(is_list(as_arrow(cells)) for cells in table.columns.values()):
        lists = {name: as_arrow(cells).to_pylist() for name, cells in table.columns.items()}
        return _from_objects(
            [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)], 0
        )
    coded: dict[str, Coded] = {}
    for name in table.columns:
        distinct, places = categories(table, name)
        coded[name] = [f"{name}={cell}" for cell in distinct], places, 1.0
    return _from_columns(coded, len(table))


def _from_columns(columns: dict[str, Coded], height: int) -> tuple[Named, Namer]:
    """Where every row has the same keys, each distinct name is hashed only once."""
    count, coded = len(columns), list(columns.values())
    hashes, values = np.empty((height, count), INT64), np.empty((height, count))
    for k, (names, places, own) in enumerate(coded):
        hashes[:, k], values[:, k] = hashes_of(names)[places], own

    def name_of(feature: int) -> str:
        names, places, _ = coded[feature % count]
        return str(names[places[feature // count]])

    fields, starts = np.tile(hashes_of(list(columns)), height), np.arange(height + 1) * count
    return Named(hashes.ravel(), fields, values.ravel(), starts), name_of


def _from_namespaces(lines: list[str]) -> tuple[Named, Namer]:
    texts = encoded([line + " " for line in lines])
    room = len(texts.text) // 2
    named = Named(
        np.empty(room, INT64),
        np.empty(room, INT64),
        np.empty(room),
        np.zeros(len(lines) + 1, INT64),
    )
    places, text = np.empty(2 * room, INT64), texts.text.data
    if (bad := fastest(read_namespaces)(*texts, named, places)) >= 0:
        token = bytes(text[bad : bad + 60]).split()[0].decode(errors="replace")
        raise DataError(
            f"the feature {token!r} needs one finite number, or a word, after its colon"
        )

    def name_of(feature: int) -> str:
        parts = (
            _VW_NAME.match(text, place)
            for place in places[2 * feature : 2 * feature + 2]
            if place >= 0
        )
        return "^".join(part[0].decode(errors="replace") for part in parts if part and part[0])

    return named, name_of
