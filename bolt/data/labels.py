"""Labels of any type, and their positions among sorted classes."""

from itertools import repeat
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array
from bolt_backends.loops.checks import encode_numbers
from bolt_backends.registry import fastest

from ..errors import DataError
from .checks import per_row
from .order import distinct

UNKNOWN = -1
_WIDEST = 64  # characters
_FEW_COMPARISONS = 1 << 15  # up to here, one compiled call beats several of NumPy's
_FEW_CLASSES = 4  # up to here, comparing with each class beats searching


def as_labels(y: Any, height: int | None = None, name: str = "y") -> Array:
    """Return one label for each row, in an array that keeps their type."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise DataError(f"{name} must have exactly one label for each row") from None
    if labels.dtype.kind in "SU" and not isinstance(y, np.ndarray) and labels.ndim == 1:
        if len(set(map(type, y))) > 1:  # NumPy has made text of them all
            labels = np.array(y, object)
    return per_row(labels, labels.size if height is None else height, name)


def whole_if_possible(labels: Array) -> Array:
    """Return labels that were read as float64 as integers, if they all are."""
    whole = labels.clip(-(2**53), 2**53).astype(np.int64)
    return whole if (whole == labels).all() else labels


def as_names(labels: list[Any]) -> Array:
    """Return labels as an array. NumPy's text pads each to the longest, and drops final NULs."""
    plain = all(len(text) <= _WIDEST and text[-1:] != "\0" for text in map(str, labels))
    return np.array(labels, None if plain else object)


def classes_and_codes(
    labels: Array, rows: Array | None, known: Array | None, fixed: bool, row_of: Array | None
) -> tuple[Array, Array]:
    """Like `find_classes`, starting from known classes, which may be fixed."""
    if known is None:
        return find_classes(labels, rows, row_of)
    if fixed:
        return known, encode_known(labels, known, rows, row_of)
    codes = encode(labels, known)
    if not ((codes if rows is None else codes[rows]) == UNKNOWN).any():
        return known, codes
    classes = union_of_classes(known, find_classes(labels, rows, row_of)[0])
    return classes, encode(labels, classes)


def union_of_classes(known: Array, new: Array) -> Array:
    """Return the sorted union of two sets of classes of one type."""
    require_alike(known, new)
    return np.union1d(known, new)


def require_alike(known: Array, new: Array) -> None:
    if len(known) and len(new) and is_text(known) != is_text(new):
        raise DataError(
            f"labels such as {new.item(0)!r} cannot join the classes {describe(np.unique(known))}"
        )


def find_classes(
    labels: Array, rows: Array | None = None, row_of: Array | None = None
) -> tuple[Array, Array]:
    """Return the sorted classes of the given rows, or of all, and every label's position there.

    Where rows have several labels, `rows` counts labels, and `row_of` gives each one's true row.
    """
    counted = labels if rows is None else labels[rows]
    try:  # a sample nearly always holds every class, and spares sorting all the labels
        classes = np.unique(counted[:: len(counted) // 512 + 1])
        codes = encode(labels, classes)
        missed = (codes if rows is None else codes[rows]) == UNKNOWN
        if np.count_nonzero(missed):
            classes = distinct(np.concatenate([classes, counted[missed]]))
            codes = encode(labels, classes)
        if classes.dtype.kind in "biuU" or not any(map(_is_missing, classes.tolist())):
            return classes, codes
    except TypeError:
        pass
    for row, label in enumerate(labels.tolist()):
        if _is_missing(label):
            raise DataError(f"row {_row(row, row_of)} has no usable label: {label}")
    kinds = " and ".join(sorted({type(label).__name__ for label in labels.tolist()}))
    raise DataError(f"labels must be of one type that can be sorted, not {kinds}")


def _is_missing(label: Any) -> bool:
    try:
        return bool(label is None or label != label or label in (np.inf, -np.inf))
    except TypeError:  # pandas' NA
        return True


def encode(labels: Array, classes: Array) -> Array:
    """Return each label's position among the sorted classes, or UNKNOWN."""
    if len(labels) * len(classes) <= _FEW_COMPARISONS and _are_plain_numbers(labels, classes):
        codes, numbers = np.empty(len(labels), np.int32), labels.astype(FLOAT64)
        fastest(encode_numbers)(numbers, len(codes), classes.astype(FLOAT64), len(classes), codes)
        return codes
    if object in (labels.dtype, classes.dtype) or labels.dtype.kind == "T":
        position = {label: k for k, label in enumerate(classes.tolist())}
        positions = map(position.get, labels.tolist(), repeat(UNKNOWN))
        return np.fromiter(positions, np.int32, len(labels))
    if len(classes) <= _FEW_CLASSES or is_text(labels) != is_text(classes):
        small = np.full(len(labels), UNKNOWN, np.int8)
        for k, label in enumerate(classes[:_FEW_CLASSES]):
            small += (labels == label).view(np.int8) * np.int8(k + 1)
        return small.astype(np.int32)
    if labels.dtype.kind == classes.dtype.kind == "i":
        low, high = int(classes[0]), int(classes[-1])
        if high - low < len(labels) and low <= labels.min() and labels.max() <= high:
            table = np.full(high - low + 1, UNKNOWN, np.int32)  # far quicker than searching
            table[classes.astype(np.int64) - low] = np.arange(len(classes))
            return table.take(labels.astype(np.int64, copy=False) - low)
    codes = np.searchsorted(classes[:-1], labels).astype(np.int32)
    codes[classes[codes] != labels] = UNKNOWN
    return codes


def _are_plain_numbers(labels: Array, classes: Array) -> bool:
    """Tell whether comparing them as float64 is exact."""
    numeric = all(each.dtype.kind in "biuf" and each.itemsize <= 8 for each in (labels, classes))
    return numeric and len(classes) > 0 and -(2**53) < classes.item(0) <= classes.item(-1) < 2**53


def is_text(labels: Array) -> bool:
    return len(labels) > 0 and isinstance(labels[0], str | bytes)


def encode_known(
    labels: Array, classes: Array, rows: Array | None = None, row_of: Array | None = None
) -> Array:
    """Like `encode`, but a label that is no class, in the given rows or in any, is an error."""
    codes = encode(labels, classes)
    unknown = (codes if rows is None else codes[rows]) == UNKNOWN
    if np.count_nonzero(unknown):
        row = unknown.argmax() if rows is None else rows[unknown.argmax()]
        raise DataError(
            f"row {_row(int(row), row_of)} has label {labels.item(row)!r}, "
            f"which is not among the classes {describe(classes)}"
        )
    return codes


def _row(position: int, row_of: Array | None) -> int:
    return position if row_of is None else int(row_of[position])


def describe(classes: Array) -> str:
    """Return the first few classes, for a message."""
    return ", ".join(map(repr, classes[:6].tolist())) + (", ..." if len(classes) > 6 else "")


def signs(codes: Array) -> Array:
    """Return the targets of two classes: -1 for the first, +1 for the second."""
    small: Array = codes.astype(np.int8) * np.int8(2) - np.int8(1)
    return small.astype(np.float64)
