"""Counting the words of a vocabulary."""

from collections import Counter
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise, repeat
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.fields import Named
from bolt_backends.loops.text import split_words
from bolt_backends.registry import fastest

from ..data.matrix import INT64, NO_STARTS
from ..errors import DataError
from ..parallel import map_in_order
from ..validation import require_choice, require_count
from .building import built, in_parallel
from .documents import SHORTEST_WORD, as_documents, encoded, for_words, in_spans
from .hash_features import hashed_fields
from .hash_text import ngram_range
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
        for name in ("stop_words", "vocabulary"):
            if (words := getattr(self, name)) is not None:
                if isinstance(words, str) or not all(isinstance(word, str) for word in words):
                    raise ValueError(f"{name} must be a list of words")
                ordered = sorted(words) if isinstance(words, set | frozenset) else words
                object.__setattr__(self, name, tuple(ordered))

    @property
    def is_fitted(self) -> bool:
        return self.vocabulary is not None

    @cached_property
    def _columns(self) -> dict[bytes, int]:
        return {word.encode(): column for column, word in enumerate(self.vocabulary or ())}

    @cached_property
    def _stops(self) -> frozenset[bytes]:
        return frozenset(self._words(list(self.stop_words))[0])

    def fitted(self, source: Source) -> Self:
        counts: Counter[bytes] = Counter()
        for data in source():
            for grams, _ in map_in_order(self._grams, in_spans(as_documents(data.raw))):
                counts.update(grams)
        kept = sorted(gram for gram, count in counts.items() if count >= self.min_count)
        if self.max_size is not None:
            kept = sorted(sorted(kept, key=counts.__getitem__, reverse=True)[: self.max_size])
        if not kept:
            raise DataError("the vocabulary is empty; lower min_count, or check the documents")
        return replace(self, vocabulary=[gram.decode() for gram in kept])

    def rows(self, X: Any) -> Rows:
        self.require_fitted()

        def make(documents: list[str]) -> Rows:
            grams, sizes = self._grams(documents)
            columns = np.fromiter(map(self._columns.get, grams, repeat(-1)), INT64, len(grams))
            named = Named(columns, columns, (columns >= 0).astype(float), np.cumsum([0, *sizes]))
            return built(hashed_fields(named, len(self.vocabulary or ()), NO_STARTS, False, False))

        return in_parallel(make, in_spans(as_documents(X)))

    def names(self, X: Any, wanted: Array) -> Names:
        words = tuple(self.vocabulary or ())
        return {column: words[column] for column in wanted.tolist()}

    def _words(self, documents: list[str]) -> tuple[list[bytes], list[int]]:
        texts = encoded(for_words(documents, self.tokens, self.lowercase))
        size, counts = len(texts.text) + texts.size, np.empty(texts.size, INT64)
        words, marks = np.empty(size + 16, np.uint8), np.empty(size, INT64)
        end = fastest(split_words)(*texts, SHORTEST_WORD[self.tokens], words, marks, counts)
        return words[:end].tobytes().split(), counts.tolist()

    def _grams(self, documents: list[str]) -> tuple[list[bytes], list[int]]:
        """Return all the documents' n-grams, and how many each has."""
        words, counts = self._words(documents)
        low, high = self.ngrams  # type: ignore[misc]
        if high == 1 and not self.stop_words:
            return words, counts
        each = []
        for start, stop in pairwise(accumulate(counts, initial=0)):
            own = (
                [word for word in words[start:stop] if word not in self._stops]
                if self.stop_words
                else words[start:stop]
            )
            runs = (
                zip(*(own[k:] for k in range(n)), strict=False)
                for n in range(max(low, 2), high + 1)
            )
            each.append([*own * (low == 1), *map(b" ".join, chain.from_iterable(runs))])
        return list(chain.from_iterable(each)), list(map(len, each))
