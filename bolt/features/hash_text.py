"""The hashing trick on text. The loops are in `bolt_backends.loops.text`."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from bolt_backends.datatypes import PRECISIONS, Array, Rows
from bolt_backends.loops.hashing import Building
from bolt_backends.loops.reweigh import Count
from bolt_backends.loops.text import hash_characters, hash_words
from bolt_backends.registry import fastest

from ..data.matrix import MAX_WIDTH
from ..validation import require_choice, require_count
from .building import NORMS, building, built, finished, first_origins, in_parallel
from .documents import SHORTEST_WORD, as_documents, encoded, for_words, in_spans, normalised
from .step import Names, Step

LONGEST_NGRAM = 32
_SPACES = re.compile(r"\s\s+")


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

    def rows(self, X: Any) -> Rows:
        def make(documents: list[str]) -> Rows:
            rows = built(self._hashed(documents, False)[0])
            return finished(rows, int(Count.BINARY) * bool(self.binary), self.norm)

        return in_parallel(make, in_spans(as_documents(X)))

    def names(self, X: Any, wanted: Array) -> Names:
        found: Names = {}
        for documents in in_spans(as_documents(X)):
            out, text = self._hashed(documents, True)
            for column, (start, stop) in first_origins(out, wanted):
                name = text[start:stop].tobytes().decode(errors="replace")
                found[column] = name if self.analyzer == "word" else f"[{name}]"
            if not len(wanted := np.setdiff1d(wanted, list(found))):
                break
        return found

    def _hashed(self, documents: list[str], traces: bool) -> tuple[Building, Array]:
        """Return the rows, and the text that their origins are places in."""
        low, high = self.ngrams  # type: ignore[misc]
        precision, by_word = np.dtype(self.dtype), self.analyzer == "word"
        if by_word:
            documents = for_words(documents, self.tokens, self.lowercase)
        else:
            documents = normalised(documents, self.tokens, self.lowercase)
            if self.analyzer == "char":
                documents = [_SPACES.sub(" ", each) for each in documents]
            else:
                documents = [" ".join(["", *each.split(), ""]) for each in documents]
        texts = encoded(documents)
        size = len(texts.text) + texts.size
        longest = size if texts.size < 2 else int(np.diff(texts.starts).max()) + 2
        most = [
            (count // 2 + 1 if by_word else 2 * count) * (high - low + 1)
            for count in (size, longest)
        ]
        out = building(
            texts.size, most[0], most[1], int(self.n_features), bool(self.signed), traces, precision
        )
        marks = np.empty(longest + 4, np.int64)
        if not by_word:
            fastest(hash_characters, precision)(
                *texts, self.analyzer == "char_wb", low, high, marks, out
            )
            return out, texts.text
        words = np.empty(size + 16, np.uint8)
        fastest(hash_words, precision)(
            *texts, SHORTEST_WORD[self.tokens], low, high, words, marks, out
        )
        return out, words


def ngram_range(ngrams: Any) -> tuple[int, int]:
    low, high = ngrams if isinstance(ngrams, tuple | list) and len(ngrams) == 2 else (1, ngrams)
    require_count("the shortest of ngrams", low, most=LONGEST_NGRAM)
    require_count("ngrams", high, low, LONGEST_NGRAM)
    return int(low), int(high)
