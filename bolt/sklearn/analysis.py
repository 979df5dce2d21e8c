"""A vectorizer's parameters as Bolt's `Ngrams`.

Bolt takes over at the earliest stage that it can. What comes before, such as a user's tokenizer or
a subclass's `build_analyzer`, runs as it would in scikit-learn.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, FLOAT64

from ..features.lexicon import Vocabulary
from ..features.ngrams import Ngrams, ngram_range

# The patterns that are runs of \w, with the least length of each.
_PATTERNS = {
    f"{flag}{edge}{run}{edge}": shortest
    for run, shortest in {r"\w+": 1, r"\w{1,}": 1, r"\w\w+": 2, r"\w{2,}": 2}.items()
    for flag in ("", "(?u)")
    for edge in ("", r"\b")
}
_OWN_ANALYSIS = {"build_analyzer", "_word_ngrams", "_char_ngrams", "_char_wb_ngrams"}
_STAGES = {*_OWN_ANALYSIS, "decode", "build_preprocessor", "build_tokenizer"}


def analysis(vectorizer: Any, documents: Any) -> tuple[Ngrams, Iterable[Any]]:
    """Return what to count, and the documents in the form that it takes."""
    if isinstance(documents, str):
        raise ValueError("Iterable over raw text documents expected, string object received.")
    precision = FLOAT32 if np.dtype(vectorizer.dtype) == FLOAT32 else FLOAT64
    cls: type = type(vectorizer)
    changed = _overridden(cls) | (vars(vectorizer).keys() & _STAGES)
    if callable(vectorizer.analyzer) or changed & _OWN_ANALYSIS:
        tokens = map(list, map(vectorizer.build_analyzer(), documents))
        return Ngrams(1, 1, "tokens", precision=precision), _like(documents, tokens)

    vectorizer._validate_ngram_range()
    (low, high), by_word = ngram_range(vectorizer.ngram_range), vectorizer.analyzer == "word"
    stop_words = _stop_words(vectorizer) if by_word else None
    texts = _decoded(vectorizer, documents, changed)
    shortest = _PATTERNS.get(vectorizer.token_pattern)
    if by_word and (vectorizer.tokenizer or not shortest or "build_tokenizer" in changed):
        words = map(vectorizer.build_tokenizer(), map(vectorizer.build_preprocessor(), texts))
        ngrams = Ngrams(low, high, "tokens", stop_words=stop_words, precision=precision)
        return ngrams, _like(texts, map(list, words))

    lowercase = bool(vectorizer.lowercase)
    if vectorizer.preprocessor or vectorizer.strip_accents or "build_preprocessor" in changed:
        texts, lowercase = map(vectorizer.build_preprocessor(), texts), False
    kind = (vectorizer.analyzer, "sklearn", lowercase, shortest or 1, stop_words)
    return Ngrams(low, high, *kind, precision), texts


def _like(documents: Any, made: Iterable[Any]) -> Iterable[Any]:
    """Many documents' tokens are made a chunk at a time. One's need no such arrangement."""
    return list(made) if type(documents) is list and len(documents) == 1 else made


@cache
def _overridden(cls: type) -> set[str]:
    return {name for name in _STAGES if not getattr(cls, name).__module__.startswith("sklearn.")}


def _decoded(vectorizer: Any, documents: Any, changed: set[str]) -> Iterable[Any]:
    if vectorizer.input == "content" and "decode" not in changed and hasattr(documents, "__len__"):
        flat = getattr(documents, "ndim", None) == 1 and hasattr(documents, "tolist")
        documents = documents.tolist() if flat else list(documents)
        if set(map(type, documents)) <= {str}:
            return documents  # type: ignore[no-any-return]
    texts = map(vectorizer.decode, documents)
    takes_anything = vectorizer.preprocessor or vectorizer.tokenizer or changed
    return texts if takes_anything else map(_require_text, texts)


def _require_text(document: Any) -> str:
    if not isinstance(document, str):
        raise ValueError(f"a document must be text, not {type(document).__name__}")
    return document


def _stop_words(vectorizer: Any) -> Vocabulary | None:
    words = vectorizer.get_stop_words()
    if not words:
        return None
    if vectorizer.stop_words != "english" or vectorizer.tokenizer:
        stages = vectorizer.build_preprocessor(), vectorizer.build_tokenizer()
        vectorizer._check_stop_words_consistency(words, *stages)
    return _listed(frozenset(words))


@lru_cache(8)
def _listed(words: frozenset[Any]) -> Vocabulary:
    return Vocabulary.of([word for word in words if isinstance(word, str)])
