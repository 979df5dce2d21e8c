"""Writing raw rows in the format that they were read in.

Cells are copied as they are, so the rows read back the same, and nothing becomes a formula that
was not one in their own file.
"""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...data.table import Table, as_arrow
from ...outputs import replacing, replacing_compressed
from ..formats import data_file


def write_table(table: Table, format: str, path: Path, delimiter: str = ",") -> None:
    """Write a table whole or not at all. A name such as `rows.csv.gz` gives a compressed file."""
    arrow = pa.table({name: as_arrow(cells) for name, cells in table.columns.items()})
    if format == "parquet":
        from pyarrow import parquet

        with replacing(path, data_file(format)) as file:
            parquet.write_table(arrow, file)
        return
    if format == "csv":
        text = _delimited(arrow, ";" if table.decimal_comma else delimiter)
    else:
        text = "".join(f"{line}\n" for line in _LINES[format](arrow.to_pylist()))
    with replacing_compressed(path, data_file(format)) as file:
        file.write(text.encode())


def _delimited(arrow: Any, delimiter: str) -> str:
    out = io.StringIO()
    rows = zip(*arrow.to_pydict().values(), strict=True)
    csv.writer(out, delimiter=delimiter).writerows([arrow.column_names, *rows])
    return out.getvalue()


def _json_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(row, ensure_ascii=False) for row in rows)


def _fasttext_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        yield " ".join([*(f"__label__{label}" for label in row.get("label") or ()), row["text"]])


def _vw_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        weight = f"{row['weight']!r} " if row["weight"] != 1 else ""
        tag = f"'{row['tag']}" if row["tag"] else ""
        yield f"{row['label']} {weight}{tag}{row['features']}".lstrip()


_LINES = {"jsonl": _json_lines, "fasttext": _fasttext_lines, "vw": _vw_lines}
