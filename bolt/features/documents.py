"""Documents as the text loops take them. Whatever needs Unicode's tables happens here."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import Array

from ..data.table import as_table, is_table
from ..errors import DataError

SPAN_BYTES = 1 << 18
SPARE_BYTES = 16  # after any text, since loops read and write whole words
_SPARE = "\0" * SPARE_BYTES
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)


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
    """Take a sequence of strings, or a table of one column. An empty cell is an empty document."""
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
    if hasattr(X, "isna"):  # pandas has its own kind of empty cell
        return list(X.astype(object).where(~X.isna(), None))
    listing = (
        getattr(X, "to_pylist", None) or getattr(X, "to_list", None) or getattr(X, "tolist", None)
    )
    return listing() if listing else list(X)


def in_spans(items: list[Any], weight: int = 1) -> Iterator[list[Any]]:
    """Cut items into runs whose lengths, times `weight`, are worth one job."""
    if len(items) < 2 or (len(items) < 1024 and sum(map(len, items)) * weight < SPAN_BYTES):
        yield items
        return
    ends = np.cumsum(np.fromiter(map(len, items), np.int64, len(items)) + 8) * weight // SPAN_BYTES
    cuts = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(items)]
    yield from (items[start:stop] for start, stop in pairwise(cuts))
