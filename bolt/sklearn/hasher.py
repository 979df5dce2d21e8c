"""`FeatureHasher`, on the loops of `HashFeatures`."""

# mypy: allow-subclassing-any

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn import feature_extraction

from bolt_backends.datatypes import FLOAT32, FLOAT64, Rows
from bolt_backends.loops.items import Items, RowForm

from ..data.matrix import NO_STARTS, stacked
from ..features.building import built, with_sorted_columns
from ..features.documents import hashed_items, plain_items
from ..features.hash_features import CHUNK_ROWS, hashed_fields
from ..parallel import map_in_order
from .inputs import as_output
from .parameters import check_parameters

_FORMS = {"dict": RowForm.DICT, "pair": RowForm.PAIRS, "string": RowForm.TOKENS}


class FeatureHasher(feature_extraction.FeatureHasher):
    """scikit-learn's `FeatureHasher`, with the same matrices.

    Examples:
        >>> from bolt.sklearn import FeatureHasher
        >>> X = FeatureHasher(n_features=16).transform([{"cat": 1, "dog": 2}])
        >>> X.shape, X.nnz
        ((1, 16), 2)
    """

    _honoured = "n_features input_type dtype alternate_sign"

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn."""
        check_parameters(self)
        return self

    def transform(self, raw_X: Iterable[Any]) -> Any:
        """Return a sparse matrix with a row for each example."""
        check_parameters(self)
        few = type(raw_X) is list and len(raw_X) <= CHUNK_ROWS
        parts = list(map_in_order(self._hashed, self._items(raw_X), 1 if few else None))
        if not parts:
            raise ValueError("Cannot vectorize empty sequence.")
        return as_output(stacked(parts), self.dtype)

    def _items(self, raw_X: Iterable[Any]) -> Iterator[Items]:
        if type(raw_X) is not list:  # an iterator may refill one object for every row
            raw_X = (self._copied(row) for row in raw_X)
        rest = iter(raw_X)
        while rows := list(islice(rest, CHUNK_ROWS)):
            items = plain_items(rows, _FORMS[self.input_type])
            items = items or plain_items(list(map(self._plain_pairs, rows)), RowForm.PAIRS)
            assert items is not None
            yield items

    def _copied(self, row: Any) -> Any:
        if self.input_type == "dict":
            return row.copy() if type(row) is dict else dict(row.items())
        return row if isinstance(row, str) else list(row)

    def _plain_pairs(self, row: Any) -> list[tuple[str, str | float]]:
        if self.input_type != "string":
            pairs = row.items() if self.input_type == "dict" else row
            return [_plain_pair(name, value) for name, value in pairs]
        if isinstance(row, str):
            raise ValueError("Samples can not be a single string; each is a list of strings")
        return [_plain_pair(name, 1.0) for name in row]

    def _hashed(self, items: Items) -> Rows:
        named, dtype = hashed_items(items, keyed=False), np.dtype(self.dtype)
        if dtype.kind in "iu":  # each value is cut to a whole number before any are summed
            np.trunc(named.values, out=named.values)
        shape = int(self.n_features), NO_STARTS, bool(self.alternate_sign), False
        out = hashed_fields(named, *shape, FLOAT32 if dtype == FLOAT32 else FLOAT64)
        return with_sorted_columns(built(out))


def _plain_pair(name: Any, value: Any) -> tuple[str, str | float]:
    if isinstance(value, str):
        return str(name), str.__str__(value)
    if not isinstance(name, str | bytes):
        raise TypeError("feature names must be strings")
    return name.decode() if isinstance(name, bytes) else str.__str__(name), float(value)
