"""Reading svmlight (LIBSVM) text: one thread reads blocks, and every core parses them."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import count

from ...data import Dataset
from ...data.matrix import MAX_WIDTH
from ...data.source import Progress
from ...errors import DataError
from ...parallel import map_in_order, thread_count
from ..reading import Reading, Skipped, reading_threads
from ..text import FileOrPath, LineReader
from .csr_builder import CsrBuilder
from .parser import Block

_NO_ROWS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+")
# The Extreme Classification Repository's first line: rows, columns and labels.
_HEADER = re.compile(_NO_ROWS.pattern + rb"(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]*(?=[\r\n#])")


def read_whole(
    source: FileOrPath,
    reading: Reading,
    skipped: Skipped,
    threads: int | None,
    progress: Progress | None,
) -> Dataset:
    with LineReader(source) as lines:
        reader, rows = _Reader(lines, reading, skipped), CsrBuilder(reading.precision)
        for block in reader.blocks(threads, False, progress):
            rows.add(block, block.position / lines.size if lines.size else 1.0)
        return reader.dataset(rows)


def read_blocks(
    source: FileOrPath, reading: Reading, skipped: Skipped, live: bool, progress: Progress | None
) -> Iterator[Dataset]:
    """Yield a file's rows a block at a time; if `live`, a pipe's as soon as they arrive."""
    with LineReader(source) as lines:
        reader, eager = _Reader(lines, reading, skipped), live and lines.size is None
        for block in reader.blocks(1 if eager else reading_threads(), eager, progress):
            if block.out.tally.rows:
                rows = CsrBuilder(reading.precision)
                rows.add(block, 1.0)
                yield reader.dataset(rows)


def is_plain_rows(path: str) -> bool:
    """Tell whether any line of a regular file can be read alone: no compression, and no header."""
    with LineReader(path) as lines:
        return lines.is_plain and not _HEADER.match(lines.peek())


class _Reader:
    """What is known of a file from the blocks so far."""

    def __init__(self, lines: LineReader, reading: Reading, skipped: Skipped) -> None:
        self.lines, self.reading, self.skipped = lines, reading, skipped
        self.multilabel = reading.multilabel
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
            if tally.skipped:
                where = f"{self.lines.name}, line {self.line_count + tally.first_skipped_line}"
                self.skipped.add(tally.skipped, partial(str, where), block.first_skipped())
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
        if self.header and self.height != self.header[0] and not self.skipped.count:
            raise self._header_error(f"{self.header[0]:,} rows, but there are {self.height:,}")

    def _texts(self, buffers: int, eager: bool) -> Iterator[Block]:
        ring: list[Block] = []
        before_rows = True
        for turn in count():
            if turn < buffers:
                ring.append(Block(self.lines.block_size(), self.reading))
            block = ring[turn % buffers]
            if not block.fill(self.lines, eager):
                return
            if before_rows:
                self._take_header(block)
                is_blank = not self.header and _NO_ROWS.fullmatch(block.text, 0, block.size)
                before_rows = bool(is_blank)
            block.multilabel = self.reading.multilabel or self.header is not None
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

    def dataset(self, built: CsrBuilder) -> Dataset:
        built.width = self.header[1] if self.header else built.width
        where = f"{self.lines.name}, line {self.first_unlabelled_line}"
        return built.dataset(self.lines.name, self.multilabel, partial(str, where))
