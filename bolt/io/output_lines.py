"""Predictions as lines of text: fields between tabs, or a JSON object for each row."""

import json
from itertools import islice
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from .numerals import numerals

_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


class OutputLines:
    """Each method but `lines` returns one field, as a text for each row."""

    def __init__(self, classes: Array | None, as_json: bool) -> None:
        self.as_json = as_json
        labels = [] if classes is None else classes.tolist()
        no_label = b"null" if as_json else b""  # for code -1
        self._names = np.array([*map(self._name, labels), no_label], object)

    def numbers(self, numbers: Array) -> list[bytes]:
        return self._by_row(numerals(numbers.ravel()).split(b",")[:-1], numbers)

    def labels(self, codes: Array) -> list[bytes]:
        return self._by_row(self._names.take(codes.ravel()).tolist(), codes)

    def label_lists(self, codes: Array, sizes: Array) -> list[bytes]:
        names = iter(self._names.take(codes).tolist())
        return self._joined((islice(names, size) for size in sizes.tolist()), b",")

    def lines(self, fields: dict[str, list[bytes]]) -> bytes:
        rows = zip(*fields.values(), strict=True)
        if not self.as_json:
            return b"\n".join(map(b"\t".join, rows)) + b"\n"
        keys = (json.dumps(name).replace("%", "%%") for name in fields)
        template = ("{" + ", ".join(f"{key}: %b" for key in keys) + "}\n").encode()
        return b"".join(map(template.__mod__, rows))

    def _name(self, label: Any) -> bytes:
        """Return a label's text, which never breaks its line."""
        if isinstance(label, float) and label.is_integer():
            label = int(label)
        text = json.dumps(label, default=str) if self.as_json else str(label).translate(_ESCAPES)
        return text.encode()

    def _by_row(self, texts: list[bytes], array: Array) -> list[bytes]:
        if array.ndim == 1:
            return texts
        return self._joined(zip(*[iter(texts)] * array.shape[1], strict=True), b"\t")

    def _joined(self, rows: Any, separator: bytes) -> list[bytes]:
        if self.as_json:
            return [b"[%b]" % b", ".join(row) for row in rows]
        return list(map(separator.join, rows))
