"""Counts of the n-grams in text, by the hashing trick or by a vocabulary."""

from collections.abc import Collection
from dataclasses import KW_ONLY, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Rows
from bolt_backends.loops.reweigh import Count as Counting

from ..data.matrix import MAX_WIDTH
from ..data.source import Source
from ..data.transform import Names
from ..errors import DataError
from ..options import (
    Choice,
    Count,
    configurable,
    option,
)
from .building import NORMS, finished, first_origins, in_parallel
from .documents import SHORTEST_WORD, as_documents
from .lexicon import Collector, Vocabulary
from .ngrams import Ngrams, Numbering, ngram_range
from .step import Step

_NGRAMS = "The longest n-gram, counting from 1; or a pair of the shortest and the longest."
_LOWERCASE = "Whether case is ignored."
_TOKENS = (
    "The tokenizer. In 'any_script', a word is a run of letters, marks, digits and underscores, "
    "but each emoji is one, and so is each character of a script with no spaces. In 'sklearn', it "
    "is two or more letters, digits or underscores."
)


@configurable()
class HashText(Step):
    """Counts each document's n-grams in the columns that they hash to. It needs no fitting.

    Examples:
        >>> from bolt.features import HashText
        >>> X = HashText(ngrams=2).transform(["not very good"])
        >>> X.shape, X.nnz
        ((1, 1048576), 5)
    """

    ngrams: int | tuple[int, int] = option(1, _NGRAMS)
    analyzer: str = option(
        "word",
        "Whether n-grams are of words, of characters, or of characters within words.",
        Choice("word", "char", "char_wb"),
    )
    _: KW_ONLY
    n_features: int = option(1 << 20, "The number of columns to hash into.", Count(most=MAX_WIDTH))
    lowercase: bool = option(True, _LOWERCASE)
    tokens: str = option("any_script", _TOKENS, Choice(*SHORTEST_WORD))
    signed: bool = option(
        False, "Whether half of the n-grams count as -1, so that collisions tend to cancel."
    )
    binary: bool = option(False, "Whether a count is at most 1.")
    norm: str | None = option(
        None,
        "The norm in which each row is scaled to a length of 1. Leave it None before `TfIdf`.",
        Choice(*NORMS),
    )
    dtype: str = option("float32", "The precision of the matrix.", Choice(*map(str, PRECISIONS)))

    def __post_init__(self) -> None:
        object.__setattr__(self, "ngrams", ngram_range(self.ngrams))
        object.__setattr__(self, "dtype", str(np.dtype(self.dtype)))
        super().__post_init__()

    @cached_property
    def _ngrams(self) -> Ngrams:
        words = (self.analyzer, self.tokens, self.lowercase, SHORTEST_WORD[self.tokens])
        low, high = ngram_range(self.ngrams)
        return Ngrams(low, high, *words, None, np.dtype(self.dtype))

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(int(self.n_features), None, bool(self.signed))

    def rows(self, X: Any) -> Rows:
        return in_parallel(self._chunk_rows, self._ngrams.jobs(as_documents(X)))

    def _chunk_rows(self, documents: list[str]) -> Rows:
        rows = self._ngrams.rows(documents, self._numbering)
        return finished(rows, int(Counting.BINARY) if self.binary else 0, self.norm)

    def names(self, X: Any, wanted: Array) -> Names:
        found: Names = {}
        for documents in self._ngrams.jobs(as_documents(X)):
            out, text = self._ngrams.counted(documents, self._numbering, traces=True)
            for column, (start, stop) in first_origins(out, wanted):
                name = text[start:stop].tobytes().decode(errors="replace")
                found[column] = name if self.analyzer == "word" else f"[{name}]"
            if not len(wanted := np.setdiff1d(wanted, list(found))):
                break
        return found


@configurable()
class BagOfWords(Step):
    """Counts each document's words and n-grams, in a column for each that fitting kept.

    Fitting holds every distinct n-gram in memory. `HashText` holds none.

    Examples:
        >>> from bolt.features import BagOfWords
        >>> words = BagOfWords(stop_words=["the"]).fit(["the cat sat", "the cat ran"])
        >>> words.vocabulary
        ('cat', 'ran', 'sat')
        >>> words.transform(["cat sat cat"]).toarray().tolist()
        [[2.0, 0.0, 1.0]]
    """

    ngrams: int | tuple[int, int] = option(1, _NGRAMS)
    _: KW_ONLY
    min_count: int = option(1, "Keep only the n-grams that occur at least this often.", Count())
    max_size: int | None = option(None, "Keep only this many n-grams, the most frequent.", Count())
    stop_words: Collection[str] = option((), "Words to remove before n-grams are made.")
    lowercase: bool = option(True, _LOWERCASE)
    tokens: str = option("any_script", _TOKENS, Choice(*SHORTEST_WORD))
    vocabulary: Collection[str] | None = field(
        default=None,
        repr=False,
        metadata=option(
            None, "Each column's n-gram. `fit` sets it; give it to skip fitting."
        ).metadata,
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "ngrams", ngram_range(self.ngrams))
        super().__post_init__()
        self._hold_words("stop_words")
        if self.vocabulary is not None:
            self._hold_words("vocabulary")

    def _hold_words(self, name: str) -> None:
        words = getattr(self, name)
        if words is None or isinstance(words, str) or not all(isinstance(w, str) for w in words):
            raise ValueError(f"{name} must be a list of words")
        ordered = sorted(words) if isinstance(words, set | frozenset) else words
        object.__setattr__(self, name, tuple(ordered))

    @property
    def is_fitted(self) -> bool:
        return self.vocabulary is not None

    @cached_property
    def _ngrams(self) -> Ngrams:
        words = Ngrams(1, 1, "word", self.tokens, self.lowercase, SHORTEST_WORD[self.tokens])
        (low, high), stop_words = ngram_range(self.ngrams), Collector()
        words.collect(self.stop_words, stop_words)
        return words._replace(low=low, high=high, stop_words=stop_words.vocabulary())

    @cached_property
    def _numbering(self) -> Numbering:
        self.require_fitted()
        terms = Vocabulary.of(list(self.vocabulary or ()))
        return Numbering(len(terms), terms)

    def fitted(self, source: Source) -> Self:
        collector = Collector()
        counts: Array = np.zeros(0)
        for data in source:
            rows = self._ngrams.collect(as_documents(data.raw), collector)
            before, counts = counts, np.zeros(rows.width)
            counts += np.bincount(rows.columns, rows.values, rows.width)
            counts[: len(before)] += before
        terms = collector.vocabulary()
        kept = terms.in_order(np.flatnonzero(counts >= self.min_count))
        if self.max_size is not None:
            kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[: self.max_size])]
        if not len(kept):
            raise DataError("the vocabulary is empty; lower min_count, or check the documents")
        return replace(self, vocabulary=terms.take(kept).terms())

    def rows(self, X: Any) -> Rows:
        make = partial(self._ngrams.rows, numbering=self._numbering)
        return in_parallel(make, self._ngrams.jobs(as_documents(X)))

    def names(self, X: Any, wanted: Array) -> Names:
        words = tuple(self.vocabulary or ())
        return {column: words[column] for column in wanted.tolist()}
