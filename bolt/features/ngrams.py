"""Counting n-grams, by hash or by vocabulary. The loops are in `bolt_backends.loops.text`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array, Precision, Rows
from bolt_backends.loops.hashing import Building
from bolt_backends.loops.items import RowForm
from bolt_backends.loops.text import Grams, count_characters, count_tokens, count_words
from bolt_backends.registry import fastest

from ..data.matrix import INT64, stacked
from ..errors import DataError
from ..options import require_count
from .building import building, built
from .documents import (
    CHUNK_BYTES,
    SPARE_BYTES,
    encoded,
    for_words,
    in_chunks,
    normalised,
    plain_items,
)
from .lexicon import HASHING, MOST_TERMS, Collector, Vocabulary

LONGEST_NGRAM = 32
_SPACES = re.compile(r"\s\s+")
_TOKEN_BYTES = 16


class Numbering(NamedTuple):
    """Where n-grams get their columns from."""

    width: int
    terms: Vocabulary | Collector | None = None  # or else their hashes
    signed: bool = False


class Ngrams(NamedTuple):
    """Which runs of words or characters to count.

    Attributes:
        analyzer: As in `HashText`; or "tokens", for documents that are lists of words already.
        shortest: The fewest characters of a word: 1 or 2.
    """

    low: int
    high: int
    analyzer: str = "word"
    tokens: str = "any_script"
    lowercase: bool = True
    shortest: int = 1
    stop_words: Vocabulary | None = None
    precision: Precision = FLOAT32

    def jobs(self, documents: Iterable[Any]) -> Iterator[list[Any]]:
        """Cut documents into chunks that are worth one call of `rows`. There is always one."""
        weight = (self.high - self.low + 1) * (4 if "char" in self.analyzer else 1)
        if type(documents) is list:
            yield from in_chunks(documents, weight)
            return
        chunk, size = list[Any](), 0  # the documents may be more than memory holds
        for document in documents:
            if size >= CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
            chunk.append(document)
            size += (
                (len(document) + 8) * weight * (_TOKEN_BYTES if self.analyzer == "tokens" else 1)
            )
        yield chunk

    def rows(self, chunk: list[Any], numbering: Numbering) -> Rows:
        return built(self.counted(chunk, numbering)[0])

    def collect(self, documents: Iterable[Any], collector: Collector) -> Rows:
        """Count every n-gram. Those that are new to the collector take its next numbers."""
        numbering = Numbering(MOST_TERMS, collector)
        rows = stacked([self.rows(chunk, numbering) for chunk in self.jobs(documents)])
        return rows._replace(width=len(collector.vocabulary()))

    def counted(
        self, chunk: list[Any], numbering: Numbering, traces: bool = False
    ) -> tuple[Building, Array]:
        """Return the rows, and the text that their origins are places in."""
        if self.analyzer == "tokens":
            return self._count_tokens(chunk, numbering, traces)
        texts = encoded(self._prepared(chunk))
        size = len(texts.text) + texts.size
        longest = size if texts.size < 2 else int((texts.starts[1:] - texts.starts[:-1]).max()) + 2
        marks = np.empty(longest + 4, INT64)
        if self.analyzer != "word":
            grams, out = self._room(numbering, traces, len(chunk), 2 * size, 2 * longest, 2 * size)
            within_words = self.analyzer == "char_wb"
            fastest(count_characters, self.precision)(*texts, within_words, grams, marks, out)
            return out, texts.text
        grams, out = self._room(
            numbering, traces, len(chunk), size // 2 + 1, longest // 2 + 1, size
        )
        words = np.empty(size + SPARE_BYTES, np.uint8)
        fastest(count_words, self.precision)(*texts, self.shortest, grams, words, marks, out)
        return out, words

    def _prepared(self, documents: list[str]) -> list[str]:
        if self.analyzer == "word":
            return for_words(documents, self.tokens, self.lowercase)
        documents = normalised(documents, self.tokens, self.lowercase)
        if self.analyzer == "char":
            return [_SPACES.sub(" ", each) for each in documents]
        return [" ".join(["", *each.split(), ""]) for each in documents]

    def _count_tokens(
        self, lists: list[Any], numbering: Numbering, traces: bool
    ) -> tuple[Building, Array]:
        items = plain_items(lists, RowForm.TOKENS) or plain_items(
            [list(map(exact_text, tokens)) for tokens in lists], RowForm.TOKENS
        )
        assert items is not None
        words, marks, starts = items.text, items.marks, items.starts
        longest = len(marks) if len(lists) < 2 else int((starts[1:] - starts[:-1]).max())
        grams, out = self._room(numbering, traces, len(lists), len(marks), longest, int(marks[-1]))
        fastest(count_tokens, self.precision)(words, marks, starts, len(lists), grams, out)
        return out, words

    def _room(
        self, numbering: Numbering, traces: bool, height: int, units: int, longest: int, size: int
    ) -> tuple[Grams, Building]:
        """Make room for so many words or characters in all and in any row, of `size` bytes."""
        (width, terms, signed), lengths = numbering, self.high - self.low + 1
        out = building(
            height, units * lengths, longest * lengths, width, signed, traces, self.precision
        )
        if isinstance(terms, Collector):
            lexicon = terms.with_room(units * lengths, size * lengths * self.high)
        else:
            lexicon = HASHING if terms is None else terms.lexicon
        stop_words = HASHING if self.stop_words is None else self.stop_words.lexicon
        return Grams(self.low, self.high, lexicon, stop_words), out


def exact_text(token: Any) -> str:
    """Return a plain str for any kind of one, such as NumPy's."""
    if not isinstance(token, str):
        raise DataError(f"a token must be text, not {type(token).__name__}")
    return str.__str__(token)


def ngram_range(ngrams: Any) -> tuple[int, int]:
    low, high = ngrams if isinstance(ngrams, tuple | list) and len(ngrams) == 2 else (1, ngrams)
    require_count("the shortest of ngrams", low, most=LONGEST_NGRAM)
    require_count("ngrams", high, low, LONGEST_NGRAM)
    return int(low), int(high)
