"""Predictions as CSV. Text that a spreadsheet would run as a formula is marked as text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"\s*[=+@\-\t\r＝＋＠－]")
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(cell: Any) -> Any:
    if isinstance(cell, list):
        cell = ",".join(map(str, cell))
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    """Return rows whose text has been through `as_text`."""
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue().encode(errors="replace")
