"""Writing svmlight (LIBSVM) text, on every core."""

import os
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows
from bolt_backends.loops.svmlight import Numerals, format_svmlight
from bolt_backends.registry import fastest_backend

from ...data import LabelLists, as_dataset
from ...data.checks import checked_importance, per_row, refuse_row, summed
from ...data.matrix import INT64, as_numbers, chunk_slices, flat, rows_between, rows_worth
from ...data.multilabel import as_lists, read_labels
from ...errors import DataError
from ...outputs import replacing_compressed
from ...parallel import map_in_order
from ..formats import data_file
from ..formatting import numerals

_CHUNK_WORK = 1 << 17
_BYTES_PER_COLUMN, _BYTES_PER_ROW = 12, 16  # at most, beside the numerals


def save_svmlight(
    path: str | os.PathLike[str], X: Any, y: Any = None, sample_weight: Any = None
) -> None:
    """Write rows as svmlight text, in the shortest digits that read back exactly.

    A column's index is its position, from 0. A name that ends in .gz, .bz2, .xz or .zst gives a
    compressed file. The file is replaced whole or not at all.

    Args:
        path: Where to write.
        X: A `Dataset`, whose groups are written as `qid`, or a matrix.
        y: A numeric label or a list of them for each row, or None for unlabelled rows.
        sample_weight: A weight for each row, written as `cost`.
    """
    data, backend = as_dataset(X, y, sample_weight), fastest_backend()
    rows = data.rows()
    labels = _label_lists(data.y, rows.height)
    importance = checked_importance(data.sample_weight, rows.height)
    groups = None if data.groups is None else _groups(data.groups, rows.height)
    lay_out = backend.bind(format_svmlight, rows.values.dtype)

    def text_of(chunk: slice) -> Array:
        part = _canonical(rows, chunk)
        starts = labels.starts[chunk.start : chunk.stop + 1]
        texts = [
            _digits(labels.labels, slice(starts[0], starts[-1])),
            _digits(groups, chunk),
            _digits(importance, chunk),
            _digits(part.values, slice(None)),
        ]
        room = _BYTES_PER_COLUMN * len(part.values) + _BYTES_PER_ROW * part.height
        out = np.empty(room + sum(map(len, texts)), np.uint8)
        grouped, weighted = groups is not None, importance is not None
        parts = Numerals(texts[0], starts, texts[1], grouped, texts[2], weighted, texts[3])
        return out[: lay_out(part, parts, out)]

    with replacing_compressed(path, data_file("svmlight")) as out:
        for text in map_in_order(text_of, chunk_slices(rows.height, rows_worth(rows, _CHUNK_WORK))):
            out.write(text.data)


def _digits(numbers: Array | None, chunk: slice) -> Array:
    return np.frombuffer(b"" if numbers is None else numerals(numbers[chunk]), np.uint8)


def _canonical(rows: Rows, chunk: slice) -> Rows:
    """Return a chunk of rows, checked, with the ascending columns that other readers insist on."""
    part = rows_between(rows, chunk)
    bad = ~np.isfinite(part.values)
    if not part.dense:
        bad |= part.columns.view(np.uint32) >= part.width
    if bad.any():
        j = int(bad.argmax())
        i = j // part.width if part.dense else int(np.searchsorted(part.starts, j, "right")) - 1
        refuse_row(rows, chunk.start + i)
    if part.dense:
        return part
    falls = np.zeros(len(part.columns) + 1, bool)
    np.less_equal(part.columns[1:], part.columns[:-1], out=falls[1:-1])
    falls[part.starts] = False
    return _canonical(summed(part), slice(0, part.height)) if falls.any() else part


def _label_lists(y: Any, height: int) -> LabelLists:
    if y is None:
        return LabelLists(np.empty(0), np.zeros(height + 1, INT64))
    y = as_lists(read_labels(y, height))
    labels = as_numbers(y.labels, "y, for an svmlight file,")
    labels = flat(labels, {"f": FLOAT64, "u": np.dtype(np.uint64)}.get(labels.dtype.kind, INT64))
    if not np.isfinite(labels).all():
        row = np.searchsorted(y.starts, np.isfinite(labels).argmin(), "right") - 1
        raise DataError(f"row {row} has a label that is not finite")
    return LabelLists(labels, flat(y.starts, INT64))


def _groups(groups: Any, height: int) -> Array:
    numbers = per_row(as_numbers(groups, "groups"), height, "groups")
    if numbers.dtype.kind not in "iu":
        raise DataError(f"groups must be whole numbers, not {numbers.dtype}")
    return flat(numbers, INT64)
