"""Documents, dicts and lists of tokens, as the flat arrays that the loops take.

Whatever needs Unicode's tables happens here. The loops that read dicts and lists are in
`bolt_backends.loops.items`.
"""

import marshal
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.fields import Named
from bolt_backends.loops.items import Items, RowForm, hash_items, read_items
from bolt_backends.registry import fastest

from ..data.matrix import INT64
from ..data.table import as_table, is_table
from ..errors import DataError

CHUNK_BYTES = 1 << 18
SPARE_BYTES = 16  # after any text, since loops read and write whole words
_SPARE = "\0" * SPARE_BYTES
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
# Of marshal's format, each with its room for text in bytes a byte. The first is twice as fast. The
# second writes everything out in full, so its text always fits and no row is given by number.
_VERSIONS = {4: 6, 2: 1}
_OBJECTS_AN_ITEM = 3


class Texts(NamedTuple):
    text: Array
    starts: Array
    size: int


class _Spelling(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __init__(self, spell: Callable[[str], str]) -> None:
        self._spell = spell

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._spell(chr(code)))

    def apply(self, document: str) -> str:
        return _BEYOND_ASCII.sub(lambda run: run[0].translate(self), document)


def _in_any_script(character: str) -> str:
    kind = unicodedata.category(character)
    if kind == "So" or (_UNSPACED.match(character) and kind[0] in "LMN"):  # "So" holds the emoji
        return f" {character} "
    return character if kind[0] in "LMN" else " "


_SPELLINGS = {
    "any_script": _Spelling(_in_any_script),
    "sklearn": _Spelling(lambda character: character if character.isalnum() else " "),
}
SHORTEST_WORD = {"any_script": 1, "sklearn": 2}


def for_words(documents: list[str], tokens: str, lowercase: bool) -> list[str]:
    """Return documents in which all that is outside ASCII is part of a word."""
    spell, documents = _SPELLINGS[tokens].apply, normalised(documents, tokens, lowercase)
    return [each if each.isascii() else spell(each) for each in documents]


def normalised(documents: list[str], tokens: str, lowercase: bool) -> list[str]:
    if tokens == "any_script":
        documents = [
            each if each.isascii() else unicodedata.normalize("NFKC", each) for each in documents
        ]
    return list(map(str.lower, documents)) if lowercase else documents


def encoded(strings: list[str]) -> Texts:
    parts: list[Any] = strings
    if (joined := "".join([*strings, _SPARE])).isascii():
        text = joined.encode()
    else:
        parts = [each.encode(errors="surrogatepass") for each in strings]
        text = b"".join([*parts, _SPARE.encode()])
    starts = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
    return Texts(np.frombuffer(text, np.uint8), starts, len(parts))


def as_documents(X: Any) -> list[str]:
    """Take a sequence of strings, or a one-column table. A missing value is an empty document."""
    if isinstance(X, str | bytes):
        raise DataError("expected a list of documents, not one string; predict_one takes one")
    if type(X) is not list:
        X = as_cells(X)
    if set(map(type, X)) <= {str}:
        return X  # type: ignore[no-any-return]
    for row, cell in enumerate(X):
        if not isinstance(cell, str | int | float | None):
            raise DataError(f"row {row} must be text, not {type(cell).__name__}")
    return ["" if cell is None or cell != cell else str(cell) for cell in X]


def as_cells(X: Any) -> list[Any]:
    if is_table(X):
        columns = as_table(X).columns
        if len(columns) != 1:
            raise DataError(
                f"expected one column, not {', '.join(map(repr, columns))}; choose with Columns"
            )
        [X] = columns.values()
    if hasattr(X, "tocsr") or hasattr(X, "starts"):
        raise DataError("expected raw data, and not a matrix")
    if hasattr(X, "isna"):  # pandas has its own kind of missing value
        return list(X.astype(object).where(~X.isna(), None))
    listing = (
        getattr(X, "to_pylist", None) or getattr(X, "to_list", None) or getattr(X, "tolist", None)
    )
    return listing() if listing else list(X)


def in_chunks(items: list[Any], weight: int = 1) -> Iterator[list[Any]]:
    """Cut items into chunks whose lengths, times `weight`, are worth one job."""
    if len(items) < 2 or (len(items) < 1024 and sum(map(len, items)) * weight < CHUNK_BYTES):
        yield items
        return
    ends = np.cumsum(np.fromiter(map(len, items), np.int64, len(items)) + 8) * weight // CHUNK_BYTES
    cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(items)]
    yield from (items[start:stop] for start, stop in pairwise(cuts))


def plain_items(rows: list[Any], form: RowForm) -> Items | None:
    """Return the rows' items, if all that they hold is exactly a str, float, small int or bool."""
    if not set(map(type, rows)) <= {dict, list, tuple}:
        return None
    count = sum(map(len, rows))
    marks, key_sizes, bits = np.empty(count + 1, INT64), *np.empty((2, count), INT64)
    starts = np.zeros(len(rows) + 1, INT64)
    numbered = np.empty(_OBJECTS_AN_ITEM * (count + 1) + len(rows) + 2, INT64)
    for version, growth in _VERSIONS.items():
        try:
            data = np.frombuffer(marshal.dumps([*rows, bytes(SPARE_BYTES)], version), np.uint8)
        except ValueError:
            return None
        room = growth * len(data)
        text = np.empty(room + SPARE_BYTES, np.uint8)
        items = Items(text, marks, key_sizes, bits.view(float), bits, starts, numbered, count, room)
        if fastest(read_items)(data, len(rows), int(form), items) == count:
            return items
    return None


def hashed_items(items: Items, keyed: bool) -> Named:
    """Return the items by their hashes. Only if `keyed` do they have their fields'."""
    names, keys = np.empty((2, len(items.values)), INT64)
    fastest(hash_items)(items, len(names), keyed, names, keys)
    return Named(names, keys, items.values, items.starts)
