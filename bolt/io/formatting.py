"""Numbers and predictions as text."""

import csv
import io
import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import orjson

from bolt_backends.datatypes import FLOAT32, Array

# The shortest digits of this one float32, read as a float64 and then rounded, give its neighbour.
_ROUNDS_TWICE = (b"7.038531e-26", b"7.0385307e-26")
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})
_FORMULA = re.compile(r"\s*[=+@\-\t\r＝＋＠－]")
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?")


def numerals(numbers: Array) -> bytes:
    """Return a flat array of finite numbers as text, with a comma after each."""
    if not len(numbers):
        return b""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    if numbers.dtype == FLOAT32 and (np.abs(numbers) == np.float32(_ROUNDS_TWICE[1])).any():
        text = text.replace(*_ROUNDS_TWICE)
    return text[1:-1] + b","


class OutputLines:
    """Predictions as fields between tabs, or as a JSON object for each row.

    Each method but `lines` returns one field, as a text for each row.
    """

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


def as_text(cell: Any) -> Any:
    """Mark a CSV cell as text if a spreadsheet would run it as a formula."""
    if isinstance(cell, list):
        cell = ",".join(map(str, cell))
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    """Return rows whose text has been through `as_text`."""
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue().encode(errors="replace")
