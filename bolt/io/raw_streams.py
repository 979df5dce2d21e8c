"""Files of raw rows as a stream of tables with their labels."""

from collections.abc import Generator, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..data import Dataset, LabelLists, cells
from ..data.multilabel import as_lists
from ..data.table import Table, require_distinct
from ..errors import DataError
from .delimited import read_delimited
from .reading import Reading, Skipped
from .records import read_fasttext, read_json_lines, read_parquet, read_vw
from .streams import Stream
from .svmlight_reader import Progress
from .text_blocks import text_blocks

_READERS = {
    "csv": read_delimited,
    "jsonl": read_json_lines,
    "fasttext": read_fasttext,
    "vw": read_vw,
}
_OWN_COLUMNS = {"fasttext": {"label": "label"}, "vw": {"label": "label", "weight": "weight"}}


class RawStream(Stream):
    """Its batches hold `Table`s.

    Attributes:
        layout: The `format`, the `label` and `weight` columns, and whether labels are `text`.
        needs_labels: Whether rows that lack them are an error.
    """

    layout: dict[str, Any]
    needs_labels = True

    def describe(self, layout: dict[str, Any]) -> "RawStream":
        kind = layout["format"]
        own_columns = _OWN_COLUMNS.get(kind, {})
        self.layout = {"label": None, "weight": None, "text": None} | layout | own_columns
        for key, own in own_columns.items():
            if layout[key] not in (None, own):
                raise ValueError(f"{self.name} is in {kind} format, which has its own {key}s")
        if self._cache_path is not None or self._reading.label_weights:
            raise ValueError("a row cache and label_weights are for svmlight, and not for raw rows")
        return self

    def ranges(self, reading: Reading, skipped: Skipped) -> None:
        return None

    def _read(
        self, reading: Reading, skipped: Skipped, live: bool, progress: Progress | None
    ) -> Generator[Dataset, None, None]:
        tables = self._unlabelled(reading, skipped, live, progress)
        yield from self.labelled(tables, reading, skipped)

    def labelled(
        self, tables: Iterable[Dataset], reading: Reading, skipped: Skipped
    ) -> Iterator[Dataset]:
        """Take the labels and weights out of tables that still have them among their columns."""
        several, skips = reading.multilabel, skipped if reading.skip_bad_lines else None
        for each in tables:
            try:
                data = self._labelled(each.raw, several, skips, str(each.source))
            except DataError as error:
                raise DataError(f"{each.source}: {error}") from None
            several |= isinstance(data.y, LabelLists)
            yield data

    def _unlabelled(
        self, reading: Reading, skipped: Skipped, live: bool, progress: Progress | None
    ) -> Iterator[Dataset]:
        skips = skipped if reading.skip_bad_lines else None
        for source in self.paths or [self._source]:
            name = source if self.paths else self.name
            known: dict[str, None] = {}
            row = 0
            for arrow in self._tables(source, name, skips, live, progress):
                require_distinct(arrow.column_names)
                columns = dict(zip(arrow.column_names, arrow.columns, strict=True))
                if self.layout["format"] == "jsonl":  # a key may be missing from a whole block
                    known |= dict.fromkeys(columns)
                    columns = {key: columns.get(key, pa.nulls(len(arrow))) for key in known}
                commas = b"decimal_comma" in (arrow.schema.metadata or ())
                table = Table(columns, len(arrow), row, commas)
                row += len(arrow)
                if len(table):
                    yield Dataset(table, source=name)

    def _tables(
        self, source: Any, name: str, skipped: Skipped | None, live: bool, progress: Progress | None
    ) -> Iterator[Any]:
        kind = self.layout["format"]
        if kind == "parquet":
            if not self.is_stored:
                raise DataError("Parquet must be read from a file, and not from a pipe")
            return read_parquet(source, name)
        return _READERS[kind](text_blocks(source, live and kind != "csv", progress), name, skipped)

    def _labelled(self, table: Table, several: bool, skipped: Skipped | None, name: str) -> Dataset:
        label = self.layout["label"]
        why = "name the column to learn with label= (--label); "
        why += f"{name} has {', '.join(map(repr, table.columns))}"
        data = Dataset(table, source=name, why_unlabelled=why)
        data.layout = self.layout
        if self.layout["format"] == "fasttext" and self.needs_labels and label not in table.columns:
            raise DataError("its lines have no __label__")
        if not self.needs_labels or label is None:
            return data
        data, empty = with_labels(data, self.layout, several)
        if empty.any():
            row = table.first_row + int(empty.argmax()) + 1
            cause = f"nothing in the label column {label!r}"
            if skipped is None:
                raise DataError(f"data row {row} has {cause}; fill it in, or use --skip-bad-lines")
            skipped.add(int(empty.sum()), partial(str, f"{name}, data row {row}"), cause, row)
            data = data.take(np.flatnonzero(~empty))
        return data


def with_labels(data: Dataset, layout: dict[str, Any], several: bool) -> tuple[Dataset, Any]:
    """Take a table's labels and weights out of its columns. Also return which rows have no label.

    The layout learns whether the labels are text, so that later rows are read alike.
    """
    table, label, weight = data.raw, layout["label"], layout["weight"]
    if layout["format"] == "vw":
        several |= any("," in cell for cell in cells.categories(table, label)[0])
    try:
        y, empty = cells.labels(table, label, several, layout["text"])
    except DataError as error:  # its advice is for a feature
        message, advice, _ = str(error).partition("; write")
        if advice:
            message += "; labels are all numbers, or text from the first rows on"
        raise DataError(message) from None
    if isinstance(y, LabelLists) and not several and (np.diff(y.starts) == 1).all():
        y = y.labels
    if layout["text"] is None and not empty.all():
        layout["text"] = as_lists(y).labels.dtype.kind in "UO"
    weights = None if weight is None else cells.numbers(table, weight)
    rest: Any = table.only([key for key in table.columns if key not in (label, weight)])
    if weights is not None and (weights == 1).all():
        weights = None
    return data.with_rows(rest, y, weights, None), empty
