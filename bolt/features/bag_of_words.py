"""Counting the words of a vocabulary."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..errors import DataError
from ..options import require_choice, require_count
from .building import in_parallel
from .documents import SHORTEST_WORD, as_documents
from .lexicon import Collector, Vocabulary
from .matrix_step import counted
from .ngrams import Ngrams, Numbering, ngram_range
from .step import Names, Source, Step


@dataclass(frozen=True)
class BagOfWords(Step):
    """Counts each document's words and n-grams, in a column for each that fitting kept.

    Fitting holds every distinct n-gram in memory. `HashText` holds none.

    Attributes:
        ngrams: As in `HashText`, and so are `lowercase` and `tokens`.
        min_count: Keep only those that occur this often.
        max_size: Keep only this many, the most frequent.
        stop_words: Words to take out before n-grams are made.
        vocabulary: What each column counts. Give it to skip fitting.
    """

    ngrams: int | tuple[int, int] = 1
    _: KW_ONLY
    min_count: int = 1
    max_size: int | None = None
    stop_words: Collection[str] = ()
    lowercase: bool = True
    tokens: str = "any_script"
    vocabulary: Collection[str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ngrams", ngram_range(self.ngrams))
        require_count("min_count", self.min_count)
        if self.max_size is not None:
            require_count("max_size", self.max_size)
        require_choice("tokens", self.tokens, SHORTEST_WORD)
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
        for data in map(counted, source()):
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
