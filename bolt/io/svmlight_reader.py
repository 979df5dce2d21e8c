"""Reading svmlight (LIBSVM) text: one thread reads blocks, and every core parses them."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT32, PRECISIONS, Array, Precision, Rows

from ..data import Dataset, LabelLists
from ..data.matrix import MAX_WIDTH
from ..errors import DataError
from ..parallel import map_in_order, thread_count
from .growing import GrowingArray
from .lines import LineReader, Source
from .svmlight_block import Block

Progress = Callable[[int, int], object]

_NO_ROWS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+")
# The Extreme Classification Repository's first line: rows, columns and labels.
_HEADER = re.compile(_NO_ROWS.pattern + rb"(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]*(?=[\r\n#])")


def load(
    source: Source,
    *,
    dtype: Any = FLOAT32,
    multilabel: bool = False,
    label_weights: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read an svmlight (LIBSVM) file, plain or compressed with gzip, bzip2, xz or Zstandard.

    Args:
        source: A path, "-" for standard input, or a binary file.
        dtype: The values' precision: float32 or float64.
        multilabel: Give a list of labels for each row, even if no row has several.
        label_weights: Read a first token `LABEL:WEIGHT` as XGBoost does, and not as a feature.
        threads: How many threads parse. By default, one for each core.
        progress: Called as `progress(bytes_done, bytes_in_all)`. A pipe has 0 in all.
    """
    with LineReader(source) as lines:
        reader = _Reader(lines, dtype, multilabel, label_weights)
        rows = _Gathered(reader.precision)
        for block in reader.blocks(threads, False, progress):
            rows.add(block, block.position / lines.size if lines.size else 1.0)
        return reader.dataset(rows)


def read_batches(
    source: Source,
    *,
    dtype: Any = FLOAT32,
    multilabel: bool = False,
    label_weights: bool = False,
    progress: Progress | None = None,
) -> Iterator[Dataset]:
    """Yield a file's rows a block at a time; a pipe's as soon as they arrive. Options as `load`."""
    with LineReader(source) as lines:
        reader = _Reader(lines, dtype, multilabel, label_weights)
        eager = lines.size is None
        for block in reader.blocks(1 if eager else None, eager, progress):
            if block.out.tally.rows:
                rows = _Gathered(reader.precision)
                rows.add(block, 1.0)
                yield reader.dataset(rows)


class _Gathered:
    """The rows of consecutive blocks."""

    def __init__(self, precision: Precision) -> None:
        self.values, self.columns = GrowingArray(precision), GrowingArray(np.int32)
        self.starts, self.label_starts = GrowingArray(np.int64, 0), GrowingArray(np.int64, 0)
        self.labels = GrowingArray(np.float64)
        self.groups: GrowingArray | None = None
        self.importance: GrowingArray | None = None
        self.height = self.width = 0

    def add(self, block: Block, share: float) -> None:
        """Add a block's rows, which complete this share of the file."""
        rows, out, tally = block.rows, block.out, block.out.tally
        self.starts.extend(rows.starts[1:] + self.values.size, share)
        self.values.extend(rows.values, share)
        self.columns.extend(rows.columns, share)
        self.label_starts.extend(out.label_ends[: tally.rows] + self.labels.size, share)
        self.labels.extend(out.labels[: tally.labels], share)
        if tally.grouped and self.groups is None:
            self.groups = GrowingArray(np.int64, 0, self.height)
        if tally.weighted and self.importance is None:
            self.importance = GrowingArray(np.float64, 1, self.height)
        for gathered, new in ((self.groups, out.groups), (self.importance, out.importance)):
            if gathered is not None:
                gathered.extend(new[: tally.rows], share)
        self.height, self.width = self.height + tally.rows, max(self.width, tally.width)


class _Reader:
    """What is known of a file from the blocks so far."""

    def __init__(self, lines: LineReader, dtype: Any, multilabel: bool, label_weights: bool):
        self.precision = np.dtype(dtype)
        if self.precision not in PRECISIONS:
            raise ValueError(f"dtype must be float32 or float64, not {self.precision}")
        self.lines, self.multilabel, self.label_weights = lines, multilabel, label_weights
        self.declared_multilabel = multilabel
        self.header: tuple[int, int, int] | None = None
        self.line_count = self.height = self.first_unlabelled_line = 0

    def blocks(
        self, threads: int | None, eager: bool, progress: Progress | None
    ) -> Iterator[Block]:
        """Yield parsed blocks in order. Each is valid until the next is asked for."""
        threads = thread_count(threads)
        texts = self._texts(2 * threads + 1 if threads > 1 else 1, eager)
        for block in map_in_order(Block.parse, texts, threads):
            tally = block.out.tally
            if tally.first_unlabelled_line and not self.first_unlabelled_line:
                self.first_unlabelled_line = self.line_count + tally.first_unlabelled_line
            self.line_count += tally.lines
            self.height += tally.rows
            self.multilabel |= tally.multilabel > 0
            if block.problem is not None:
                if tally.rows:  # whoever answers line by line still gets the good ones
                    yield block
                raise DataError(f"{self.lines.name}, line {self.line_count}: {block.problem}")
            self._check_against_header(block)
            if progress is not None:
                progress(block.position, self.lines.size or 0)
            yield block
        if self.header and self.height != self.header[0]:
            raise self._header_error(f"{self.header[0]:,} rows, but there are {self.height:,}")

    def _texts(self, buffers: int, eager: bool) -> Iterator[Block]:
        ring: list[Block] = []
        before_rows = True
        for turn in count():
            if turn < buffers:
                ring.append(Block(self.lines.block_size(), self.precision, self.label_weights))
            block = ring[turn % buffers]
            if not block.fill(self.lines, eager):
                return
            if before_rows:
                self._take_header(block)
                before_rows = not self.header and bool(
                    _NO_ROWS.fullmatch(block.text, 0, block.size)
                )
            block.multilabel = self.declared_multilabel or self.header is not None
            yield block
            if block.problem is not None:
                return

    def _take_header(self, block: Block) -> None:
        if match := _HEADER.match(block.text, 0, block.size):
            rows, columns, labels = (int(number[:20]) for number in match.groups())
            self.header, self.multilabel = (rows, columns, labels), True
            block.text[match.start(1)] = ord("#")
            if columns > MAX_WIDTH:
                raise self._header_error(f"{columns:,} columns; the limit is {MAX_WIDTH:,}")

    def _check_against_header(self, block: Block) -> None:
        if self.header:
            _, columns, labels = self.header
            tally = block.out.tally
            if tally.width > columns:
                raise self._header_error(f"{columns:,} columns, but index {tally.width - 1} occurs")
            highest = block.out.labels[: tally.labels].max(initial=0)
            if highest >= max(labels, 1):
                raise self._header_error(f"{labels:,} labels, but label {highest:g} occurs")

    def _header_error(self, claim: str) -> DataError:
        return DataError(f"{self.lines.name}: the header on its first line says {claim}")

    def dataset(self, gathered: _Gathered) -> Dataset:
        width = self.header[1] if self.header else gathered.width
        values, columns, starts = (
            part.finish() for part in (gathered.values, gathered.columns, gathered.starts)
        )
        labels = _whole_if_possible(gathered.labels.finish())
        y: Any = labels if len(labels) == gathered.height else None
        if self.multilabel:
            y = LabelLists(labels, gathered.label_starts.finish())
        return Dataset(
            Rows(values, columns, starts, gathered.height, width, False),
            y,
            gathered.importance and gathered.importance.finish(),
            gathered.groups and gathered.groups.finish(),
            source=self.lines.name,
            why_unlabelled=(
                f"{self.lines.name}, line {self.first_unlabelled_line}: the row has no label; "
                "if its first token is LABEL:WEIGHT, use label_weights=True (--label-weights), "
                "and if rows may have no labels, multilabel=True (--multilabel)"
            ),
        )


def _whole_if_possible(labels: Array) -> Array:
    whole = labels.clip(-(2**53), 2**53).astype(np.int64)
    return whole if (whole == labels).all() else labels
