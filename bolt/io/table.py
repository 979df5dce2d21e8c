"""Predictions as lines of text: fields between tabs, or a JSON object for each row."""

import json
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from .numerals import numerals

_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


def number_texts(numbers: Array, as_json: bool) -> list[bytes]:
    """Return the text of each row's number, or of its several."""
    return _by_row(numerals(numbers.ravel()).split(b",")[:-1], numbers, as_json)


def label_texts(classes: Array, codes: Array, as_json: bool) -> list[bytes]:
    """Return the text of each row's class, or of its several. A label never breaks its line."""
    names = np.array([_label_text(label, as_json) for label in classes.tolist()], object)
    return _by_row(names.take(codes.ravel()).tolist(), codes, as_json)


def table_lines(fields: dict[str, list[bytes]], as_json: bool) -> bytes:
    rows = zip(*fields.values(), strict=True)
    if not as_json:
        return b"\n".join(map(b"\t".join, rows)) + b"\n"
    template = ("{" + ", ".join(f'"{name}": %b' for name in fields) + "}\n").encode()
    return b"".join(map(template.__mod__, rows))


def _label_text(label: Any, as_json: bool) -> bytes:
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return (json.dumps(label, default=str) if as_json else str(label).translate(_ESCAPES)).encode()


def _by_row(texts: list[bytes], array: Array, as_json: bool) -> list[bytes]:
    if array.ndim == 1:
        return texts
    rows = zip(*[iter(texts)] * array.shape[1], strict=True)
    return [b"[%b]" % b", ".join(row) for row in rows] if as_json else list(map(b"\t".join, rows))
