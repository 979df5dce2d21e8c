"""`HashingVectorizer`, `CountVectorizer` and `TfidfVectorizer`, with scikit-learn's matrices."""

# mypy: allow-subclassing-any

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text

from bolt_backends.datatypes import FLOAT32, FLOAT64, Array, Rows
from bolt_backends.loops.reweigh import Count, Weighing

from ..data.matrix import (
    NO_COLUMNS,
    chunk_slices,
    rows_between,
    rows_worth,
    stacked,
    with_precision,
)
from ..features.building import NORMS, finished, in_parallel, reweighed, with_sorted_columns
from ..features.lexicon import Collector, Vocabulary
from ..features.ngrams import Ngrams, Numbering
from ..features.tf_idf import idf_of, rows_having
from ..parallel import map_in_order
from .analysis import analysis
from .inputs import as_output
from .parameters import check_parameters

_ANALYSIS = """input encoding decode_error strip_accents lowercase preprocessor tokenizer stop_words
    token_pattern ngram_range analyzer binary dtype"""
_CHUNK_WORK = 1 << 17


def _counted(
    ngrams: Ngrams, documents: Iterable[Any], numbering: Numbering, finish: Callable[[Rows], Rows]
) -> Rows:
    def make(chunk: list[Any]) -> Rows:
        return finish(with_sorted_columns(ngrams.rows(chunk, numbering)))

    if type(documents) is list:
        return in_parallel(make, ngrams.jobs(documents))
    threads = 1 if ngrams.analyzer == "tokens" else None  # Python's part is most of the work
    return stacked(list(map_in_order(make, ngrams.jobs(documents), threads)))


class HashingVectorizer(text.HashingVectorizer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """scikit-learn's `HashingVectorizer`.

    Examples:
        >>> from bolt.sklearn import HashingVectorizer
        >>> HashingVectorizer(n_features=16).transform(["red fish", "blue fish"]).shape
        (2, 16)
    """

    _honoured = f"{_ANALYSIS} n_features norm alternate_sign"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn."""
        check_parameters(self)
        self._warn_for_unused_params()
        analysis(self, X if isinstance(X, str) else [])
        return self

    def transform(self, X: Any) -> Any:
        """Return a sparse matrix with a row for each document."""
        check_parameters(self)
        counts = int(Count.BINARY if self.binary else Count.RAW)
        numbering = Numbering(int(self.n_features), None, bool(self.alternate_sign))
        rows = _counted(*analysis(self, X), numbering, lambda r: finished(r, counts, self.norm))
        if not rows.height:
            raise ValueError("Cannot vectorize empty sequence.")
        return as_output(rows, rows.values.dtype if self.norm else self.dtype)


class CountVectorizer(text.CountVectorizer):
    """scikit-learn's `CountVectorizer`.

    Examples:
        >>> from bolt.sklearn import CountVectorizer
        >>> CountVectorizer().fit_transform(["red fish", "blue fish"]).toarray().tolist()
        [[0, 1, 1], [1, 1, 0]]
    """

    _honoured = f"{_ANALYSIS} max_df min_df max_features vocabulary"
    _terms: Vocabulary
    _terms_of: dict[str, int] | None = None  # the `vocabulary_` that they stand for

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        """Each term's column. It is made when first read, since transforming does not need it."""
        if "_terms" not in vars(self):
            raise NotFittedError("Vocabulary not fitted or provided")
        self._terms_of = dict(zip(self._terms.terms(), range(len(self._terms)), strict=True))
        return self._terms_of

    def _vocabulary(self) -> Vocabulary:
        own = vars(self)
        if "_terms" in own and "vocabulary_" not in own:
            return self._terms
        self._check_vocabulary()
        columns = self.vocabulary_
        if columns is not self._terms_of or len(columns) != len(self._terms):
            if sorted(columns.values()) != list(range(len(columns))):
                raise ValueError("vocabulary_ must give its terms the columns from 0, once each")
            self._terms = Vocabulary.of(sorted(columns, key=columns.__getitem__))
            self._terms_of = columns
        return self._terms

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary."""
        self._fit(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary, and return a sparse matrix with a row for each document."""
        rows, numbers = self._fit(raw_documents)
        finish, width = self._finish(), len(self._terms)
        how = Weighing(int(Count.RAW), True, numbers, len(numbers), False, rows.values[:0], 0)

        def make(chunk: slice) -> Rows:
            return finish(with_sorted_columns(reweighed(rows_between(rows, chunk), how, width)))

        parts = list(chunk_slices(rows.height, rows_worth(rows, _CHUNK_WORK))) or [slice(0, 0)]
        return as_output(in_parallel(make, parts), self._dtype())

    def transform(self, raw_documents: Any) -> Any:
        """Return a sparse matrix with a row for each document."""
        terms = self._vocabulary()
        terms.lexicon  # noqa: B018 (it is made once, and not by each thread)
        rows = _counted(
            *analysis(self, raw_documents), Numbering(len(terms), terms), self._finish()
        )
        return as_output(rows, self._dtype())

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each column's term."""
        return np.array(self._vocabulary().terms(), object)

    def _fit(self, raw_documents: Any) -> tuple[Rows, Array]:
        """Return the documents' counts, and the final column of each of their columns."""
        check_parameters(self)
        self._warn_for_unused_params()
        ngrams, documents = analysis(self, raw_documents)
        self._validate_vocabulary()
        if self.fixed_vocabulary_:
            terms = self._vocabulary()
            if self.lowercase and any(term != term.lower() for term in self.vocabulary_):
                message = "Upper case characters found in vocabulary while 'lowercase' is True"
                warnings.warn(f"{message}, so some terms match nothing", stacklevel=3)
            rows = _counted(ngrams, documents, Numbering(len(terms), terms), lambda rows: rows)
            having, kept = rows_having(rows), np.arange(len(terms))
        else:
            collector = Collector()
            rows = ngrams.collect(documents, collector)
            having, terms = rows_having(rows), collector.vocabulary()
            kept = self._kept(rows, having, terms)
            self._terms, self._terms_of = terms.take(kept), None
            self.__dict__.pop("vocabulary_", None)
        self._fit_weights(having[kept], rows.height)
        numbers = np.full(rows.width, -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        return rows, numbers

    def _kept(self, rows: Rows, having: Array, terms: Vocabulary) -> Array:
        """Return the numbers of the terms to keep, in alphabetical order."""
        if not len(terms):
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        least, most = (
            limit if isinstance(limit, Integral) else limit * rows.height
            for limit in (self.min_df, self.max_df)
        )
        if most < least:
            raise ValueError("max_df corresponds to < documents than min_df")
        kept = terms.in_order(np.flatnonzero((least <= having) & (having <= most)))
        if not len(kept):
            raise ValueError("After pruning, no terms remain; lower min_df or raise max_df")
        if self.max_features is None or len(kept) <= self.max_features:
            return kept
        totals = having if self.binary else np.bincount(rows.columns, rows.values, rows.width)
        # Ties fall as scikit-learn's do only if the same sort is given the same type.
        kind = self.dtype if np.dtype(self.dtype).kind == "f" else np.int64
        return kept[np.sort((-totals[kept].astype(kind)).argsort()[: self.max_features])]

    def _fit_weights(self, having: Array, height: int) -> None:
        pass

    def _finish(self) -> Callable[[Rows], Rows]:
        return lambda rows: finished(rows, int(Count.BINARY if self.binary else Count.RAW), None)

    def _dtype(self) -> Any:
        return self.dtype


class TfidfVectorizer(CountVectorizer, text.TfidfVectorizer):
    """scikit-learn's `TfidfVectorizer`.

    Examples:
        >>> from bolt.sklearn import TfidfVectorizer
        >>> TfidfVectorizer().fit(["red fish", "blue fish"]).idf_.round(2).tolist()
        [1.41, 1.0, 1.41]
    """

    _honoured = f"{CountVectorizer._honoured} norm use_idf smooth_idf sublinear_tf"

    @property
    def idf_(self) -> Array:
        """Each column's inverse document frequency."""
        idf: Array | None = vars(self).get("_idf")
        if idf is None:
            raise NotFittedError("there is no idf_ until the vectorizer is fitted, with use_idf")
        return idf

    @idf_.setter
    def idf_(self, idf: Any) -> None:
        if not self.use_idf:
            raise ValueError("idf_ cannot be set without use_idf")
        self._validate_vocabulary()
        self._idf = np.asarray(idf)

    def _fit_weights(self, having: Array, height: int) -> None:
        self._check_params()
        self._idf = None  # type: ignore[assignment]
        if self.use_idf:
            self._idf = idf_of(having, height, bool(self.smooth_idf)).astype(self._dtype())

    def _finish(self) -> Callable[[Rows], Rows]:
        precision, width = self._dtype(), len(self._terms)
        factors = np.ascontiguousarray(self.idf_ if self.use_idf else (), precision)
        if self.use_idf and factors.shape != (width,):
            raise ValueError(f"idf_ has the shape {factors.shape}, but there are {width:,} terms")
        counts = Count.BINARY if self.binary else Count.LOG if self.sublinear_tf else Count.RAW
        scaling = bool(self.use_idf), factors, NORMS[self.norm]
        how = Weighing(int(counts), False, NO_COLUMNS, 0, *scaling)
        return lambda rows: reweighed(with_precision(rows, precision), how, width)

    def _dtype(self) -> Any:
        return FLOAT32 if np.dtype(self.dtype) == FLOAT32 else FLOAT64
