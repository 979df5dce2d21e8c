"""The hashing trick on text. The loops are in `bolt_backends.loops.text`."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Rows
from bolt_backends.loops.reweigh import Count

from ..data.matrix import MAX_WIDTH
from ..options import require_choice, require_count
from .building import NORMS, finished, first_origins, in_parallel
from .documents import SHORTEST_WORD, as_documents
from .ngrams import Ngrams, Numbering, ngram_range
from .step import Names, Step


@dataclass(frozen=True)
class HashText(Step):
    """Counts each document's n-grams in the columns that they hash to. It needs no fitting.

    Attributes:
        ngrams: The longest run of words or characters, from 1; or the shortest and the longest.
        analyzer: Runs of "word"s, of "char"acters, or of characters within words ("char_wb").
        n_features: The number of columns.
        lowercase: Whether case is ignored.
        tokens: In "any_script", a word is a run of letters, marks, digits and underscores, but each
            emoji is one, and so is each character of a script with no spaces. "sklearn" is two or
            more of what `\\\\w` matches.
        signed: Whether half of the n-grams count as -1, so that collisions tend to cancel.
        binary: Whether a count is at most 1.
        norm: Scale each row to an "l2" or "l1" length of 1. Leave it None before `TfIdf`.
        dtype: "float32" or "float64".
    """

    ngrams: int | tuple[int, int] = 1
    analyzer: str = "word"
    _: KW_ONLY
    n_features: int = 1 << 20
    lowercase: bool = True
    tokens: str = "any_script"
    signed: bool = False
    binary: bool = False
    norm: str | None = None
    dtype: str = "float32"

    def __post_init__(self) -> None:
        object.__setattr__(self, "ngrams", ngram_range(self.ngrams))
        require_choice("analyzer", self.analyzer, ("word", "char", "char_wb"))
        require_count("n_features", self.n_features, most=MAX_WIDTH)
        require_choice("tokens", self.tokens, SHORTEST_WORD)
        require_choice("norm", self.norm, NORMS)
        require_choice("dtype", np.dtype(self.dtype), PRECISIONS)
        object.__setattr__(self, "dtype", np.dtype(self.dtype).name)

    @cached_property
    def _ngrams(self) -> Ngrams:
        words = (self.analyzer, self.tokens, self.lowercase, SHORTEST_WORD[self.tokens])
        low, high = ngram_range(self.ngrams)
        return Ngrams(low, high, *words, None, np.dtype(self.dtype))

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(int(self.n_features), None, bool(self.signed))

    def rows(self, X: Any) -> Rows:
        return in_parallel(self._span_rows, self._ngrams.jobs(as_documents(X)))

    def _span_rows(self, documents: list[str]) -> Rows:
        rows = self._ngrams.rows(documents, self._numbering)
        return finished(rows, int(Count.BINARY) if self.binary else 0, self.norm)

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
