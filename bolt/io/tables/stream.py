"""Files of raw rows as a stream of tables with their labels."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from typing import Any, Self

import numpy as np

from ...data import Dataset, LabelLists, cells
from ...data.dataset import Layout, joined
from ...data.multilabel import as_lists
from ...data.source import Expected, Source, while_they_fit
from ...data.spool import Spool
from ...data.table import Table, require_distinct
from ...errors import DataError
from ..files import FileStream
from ..reading import Reading, Skipped
from ..streams import popping
from ..text import text_blocks
from .delimited import read_delimited
from .json_lines import read_json_lines
from .labelled_text import read_fasttext, read_vw
from .parquet import read_parquet

_READERS = {
    "csv": read_delimited,
    "jsonl": read_json_lines,
    "fasttext": read_fasttext,
    "vw": read_vw,
}
_OWN_COLUMNS = {"fasttext": {"label": "label"}, "vw": {"label": "label", "weight": "weight"}}


@dataclass
class _Schema:
    """What only all the rows can tell. Every view of one stream shares it."""

    is_known: bool = False
    columns: dict[str, None] = field(default_factory=dict)  # in order of first appearance
    multilabel: bool = False
    tables: Spool | None = None  # a pipe's, with their labels still among their columns


class TableStream(FileStream):
    """Its chunks hold `Table`s.

    Attributes:
        layout: The `format`, the `label` and `weight` columns, and whether labels are `text`.
        needs_labels: Whether rows that lack them are an error.
    """

    layout: Layout
    needs_labels = True

    def __init__(self, source: Any, reading: Reading, layout: Layout) -> None:
        super().__init__(source, reading)
        own_columns = _OWN_COLUMNS.get(kind := layout["format"], {})
        for key, own in own_columns.items():
            if layout[key] not in (None, own):
                raise ValueError(f"{self.name} is in {kind} format, which has its own {key}s")
        self.layout = layout | {"text": None, "precision": reading.precision.name} | own_columns
        self._schema, self._skipped_tables = _Schema(), Skipped()

    @property
    def can_restart(self) -> bool:
        return self.is_stored or self._schema.tables is not None

    @property
    def is_live(self) -> bool:
        return not self.can_restart

    def make_restartable(self) -> None:
        """Also find every column and the kind of the labels, as reading all the rows would."""
        if not self.can_restart:
            self._schema.tables = Spool(self._tables(self._skipped_tables, False))
        if not self._schema.is_known:
            self._learn_schema(self._tables(Skipped(), False))

    def read_as(self, expected: Expected) -> Self:
        """Look ahead in files for columns and labels that come late, as loading would find them."""
        if self.is_stored and not self._schema.is_known:
            self._learn_schema(self._tables(Skipped(), False), expected.columns)
        return super().read_as(expected)

    def loaded(self, budget: float) -> Source:
        skipped = Skipped() if self.can_restart else self._skipped_tables
        rest = self._ahead(self._tables(skipped, False))
        tables, fits = while_they_fit(rest, budget)
        if not fits:
            if not self.can_restart:
                self._schema.tables = Spool(chain(popping(tables), rest))
            return self
        files = [joined(list(own)) for _, own in groupby(popping(tables), lambda data: data.source)]
        self._learn_schema(files)
        parts = list(self._labelled(files, skipped))
        self._report(skipped)
        return self._in_memory(parts)

    def _batches(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        return self._read(skipped, live)

    def _read(self, skipped: Skipped, live: bool) -> Iterator[Dataset]:
        if self._schema.tables is not None:
            skipped.take_over(self._skipped_tables)
        return self._ahead(self._labelled(self._tables(skipped, live), skipped))

    def _learn_schema(self, tables: Iterable[Dataset], wanted: Sequence[str] | None = None) -> None:
        """A model that knows its labels' kind needs only enough rows to show its own columns."""
        schema, label = self._schema, self.layout["label"] if self.needs_labels else None
        has_fixed_columns = len(self._files) == 1 and self.layout["format"] == "csv"
        spelling, has_text = None, False
        for data in tables:
            schema.columns |= dict.fromkeys(data.raw.columns)
            if label is not None and label in data.raw.columns:
                labels, several = cells.flat_labels(data.raw, label, self._splits_commas(data.raw))
                own = cells.LabelSpelling.of(labels, label)
                spelling = own if spelling is None else spelling.merged(own)
                schema.multilabel |= several
                has_text |= cells.is_text(labels)
            knows_labels = label is None or self.layout["text"] is not None
            if wanted is not None and knows_labels and schema.columns.keys() >= set(wanted):
                return
            if has_fixed_columns and (spelling is None or spelling.has_only_words):
                break  # the rest would tell nothing more
        if spelling is not None and has_text and self.layout["text"] is None:
            self.layout["text"] = spelling.is_text
        schema.is_known = True

    def _splits_commas(self, table: Table) -> bool:
        return self.reading.multilabel or has_label_lists(table, self.layout)

    def _tables(self, skipped: Skipped, live: bool) -> Generator[Dataset, None, None]:
        """Yield the rows with their labels and weights still among their columns."""
        if self._schema.tables is not None:
            yield from self._schema.tables
            return
        self._claim()
        skips = skipped if self.reading.skip_bad_lines else None
        for file in self._files:
            name, row = str(file) if self.paths else self.name, 0
            for arrow in self._arrow_tables(file, name, skips, live):
                require_distinct(arrow.column_names)
                columns = dict(zip(arrow.column_names, arrow.columns, strict=True))
                commas = b"decimal_comma" in (arrow.schema.metadata or ())
                if len(arrow):
                    yield Dataset(Table(columns, len(arrow), row, commas), source=name)
                row += len(arrow)

    def _arrow_tables(
        self, file: Any, name: str, skipped: Skipped | None, live: bool
    ) -> Iterator[Any]:
        if (kind := self.layout["format"]) != "parquet":
            blocks = text_blocks(file, live and kind != "csv", self._progress)
            return _READERS[kind](blocks, name, skipped)
        if not self.is_stored:
            raise DataError("Parquet must be read from a file, and not from a pipe")
        return read_parquet(file, name)

    def _labelled(
        self, tables: Iterable[Dataset], skipped: Skipped
    ) -> Generator[Dataset, None, None]:
        """Take the labels and weights out of the columns. A column that a table lacks is empty."""
        several = self.reading.multilabel or self._schema.multilabel
        known = dict(self._schema.columns)
        for each in tables:
            if self.layout["format"] == "jsonl":  # a key may be missing from a whole block
                known |= dict.fromkeys(each.raw.columns)
            is_unlabelled = self.layout["format"] == "fasttext" and "label" not in each.raw.columns
            if is_unlabelled and self.needs_labels:
                raise DataError(f"{each.source}: its lines have no __label__")
            try:
                if self.needs_labels and self.layout["format"] in ("csv", "parquet"):
                    each.raw.only(list(filter(None, [self.layout["label"]])))  # each file has it
                data = self._with_labels(
                    each.raw.with_columns(known), several, skipped, str(each.source)
                )
            except DataError as error:
                raise DataError(f"{each.source}: {error}") from None
            several |= isinstance(data.y, LabelLists)
            yield data

    def _with_labels(self, table: Table, several: bool, skipped: Skipped, name: str) -> Dataset:
        label = self.layout["label"]
        why = "name the column to learn with label= (--label); "
        why += f"{name} has {', '.join(map(repr, table.columns))}"
        data = Dataset(table, source=name, why_unlabelled=why)
        data.layout = self.layout
        if not self.needs_labels or label is None:
            return data
        data, empty = with_labels(data, self.layout, several)
        if empty.any():
            row = table.first_row + int(empty.argmax()) + 1
            cause = f"nothing in the label column {label!r}"
            if not self.reading.skip_bad_lines:
                raise DataError(f"data row {row} has {cause}; fill it in, or use --skip-bad-lines")
            skipped.add(int(empty.sum()), partial(str, f"{name}, data row {row}"), cause, row)
            data = data.take(np.flatnonzero(~empty))
        return data


def labelled_frame(table: Table, layout: Layout, several: bool) -> Dataset:
    """Take the labels and weights out of a data frame's columns. Every row must have a label."""
    data = Dataset(table)
    data.layout = layout
    data, empty = with_labels(data, layout, several)
    if empty.any():
        raise DataError(f"row {empty.argmax()} has nothing in the label column {layout['label']!r}")
    return data


def has_label_lists(table: Table, layout: Layout) -> bool:
    """Tell whether commas part several labels, as they always do in Vowpal Wabbit's format."""
    is_vw = layout["format"] == "vw"
    return is_vw and any("," in cell for cell in cells.categories(table, layout["label"])[0])


def with_labels(data: Dataset, layout: dict[str, Any], several: bool) -> tuple[Dataset, Any]:
    """Take a table's labels and weights out of its columns. Also return which rows have no label.

    The layout learns whether the labels are text, so that later rows are read alike.
    """
    table, label, weight = data.raw, layout["label"], layout["weight"]
    several = several or has_label_lists(table, layout)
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
