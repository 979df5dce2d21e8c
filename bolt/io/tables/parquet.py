"""Parquet files, as Arrow tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...data.table import flattened
from ...errors import DataError

_PARQUET_BYTES = 1 << 24  # in a batch, about
_READ_BYTES = 1 << 20  # at a time; by default, Arrow holds a row group's whole column


def read_parquet(path: Any, name: str) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(
            path, page_checksum_verification=True, pre_buffer=False, buffer_size=_READ_BYTES
        ) as file:
            categorical, rows = _categorical(file.schema_arrow), 0
            for batch in file.iter_batches(_rows_per_batch(file.metadata)):
                _require_valid(batch)
                rows += len(batch)
                yield flattened(_encoded(pa.Table.from_batches([batch]), categorical))
            if rows != file.metadata.num_rows:
                raise ValueError(f"it lists {file.metadata.num_rows:,} rows, and has {rows:,}")
    except (pa.ArrowException, LookupError, OSError, TypeError, ValueError) as error:
        raise DataError(f"{name} is not a whole Parquet file: {error}") from None


def _require_valid(batch: Any) -> None:
    """Arrow does not check that text is UTF-8. It is far quicker to see that it is all ASCII."""
    for cells in batch.columns:
        is_text = cells.type in (pa.string(), pa.large_string())
        text = cells.buffers()[2] if is_text else None
        is_ascii = is_text and np.frombuffer(text or b"", np.uint8).max(initial=0) < 128
        cells.validate(full=not is_ascii)


def _rows_per_batch(facts: Any) -> int:
    stored = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    row_bytes = max(stored // max(facts.num_rows, 1), 8 * facts.num_columns, 256)
    return int(_PARQUET_BYTES // row_bytes + 1)


def _categorical(schema: Any) -> set[str]:
    """Return pandas' categorical columns. Arrow gives those of numbers back as plain numbers."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {each["name"] for each in columns if each["pandas_type"] == "categorical"}


def _encoded(table: Any, names: set[str]) -> Any:
    for k, name in enumerate(table.column_names):
        if name in names:
            table = table.set_column(k, name, table.column(k).dictionary_encode())
    return table
