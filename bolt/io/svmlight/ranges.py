"""Plain svmlight files, read from anywhere: a range of bytes owns the lines that start in it."""

import copy
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, islice
from operator import itemgetter
from pathlib import Path

from ...data import Dataset
from ...errors import DataError
from ..reading import Reading, Skipped
from ..shuffling import Range
from ..text import BLOCK_BYTES, LINE_BREAK, MAX_LINE_BYTES, LineTooLongError, with_room
from .csr_builder import CsrBuilder
from .parser import Block

CHUNK_BYTES = 1 << 24
_PART_BYTES = BLOCK_BYTES // 4
_OVERHANG = 4096  # read past a range's end, in the hope of finishing its last line


class TextRanges:
    """Files taken end to end, as one run of bytes."""

    def __init__(self, paths: Sequence[str], name: str, reading: Reading, skipped: Skipped) -> None:
        self.paths, self.name, self.reading, self.skipped = paths, name, reading, skipped
        self.firsts = [0, *accumulate(Path(path).stat().st_size for path in paths)]
        self.total = self.firsts[-1]
        self.chunks = max(-(-self.total // CHUNK_BYTES), 1)

    def boundary(self, chunk: int) -> int:
        return self.total * chunk // self.chunks

    def read(self, ranges: Sequence[Range]) -> Dataset:
        size = sum(stop - start for start, stop in ranges)
        block = Block(min(size + _OVERHANG, BLOCK_BYTES), self.reading)
        rows = CsrBuilder(self.reading.precision)
        multilabel = self.reading.multilabel
        unlabelled = -1  # the place of the first row that has no label
        done = 0
        for origins in self._fill(block, ranges):
            tally, place = block.parse().out.tally, partial(_place_of_line, block, origins)
            if block.problem is not None:
                raise DataError(f"{self.where(place(tally.lines))}: {block.problem}")
            if tally.skipped:
                first = place(tally.first_skipped_line)
                where = partial(self.where, first)
                self.skipped.add(tally.skipped, where, block.first_skipped(), first)
            if tally.first_unlabelled_line and unlabelled < 0:
                unlabelled = place(tally.first_unlabelled_line)
            multilabel |= tally.multilabel > 0
            done += block.size
            rows.add(block, done / max(size, done, 1))
        return rows.dataset(self.name, multilabel, partial(self.where, unlabelled))

    def probe(self, ranges: Sequence[Range]) -> Dataset:
        lenient = copy.copy(self)
        lenient.reading, lenient.skipped = self.reading._replace(skip_bad_lines=True), Skipped()
        return lenient.read(ranges)

    def _fill(self, block: Block, ranges: Sequence[Range]) -> Iterator[list[Range]]:
        """Fill the block again and again. Yield where its parts are, in it and in the files."""
        origins: list[Range] = []
        for k, parts in groupby(self._parts(ranges), itemgetter(0)):
            offset, size = self.firsts[k], self.firsts[k + 1] - self.firsts[k]
            with Path(self.paths[k]).open("rb", buffering=0) as file:
                for _, start, stop in parts:
                    if origins and block.size + stop - start + 2 * _OVERHANG > BLOCK_BYTES:
                        yield origins
                        origins, block.size = [], 0
                    origins.append((block.size, offset + max(start - 1, 0)))
                    try:
                        _append_lines(block, file.fileno(), start, stop, size)
                    except LineTooLongError as error:
                        raise DataError(f"{self.where(offset + stop - 1)}: {error}") from None
                    except EOFError:
                        raise DataError(f"{file.name} was cut short while being read") from None
        yield origins

    def _parts(self, ranges: Sequence[Range]) -> Iterator[tuple[int, int, int]]:
        """Yield the number of a file and a short range within it."""
        for start, stop in ranges:
            while start < stop:
                k = bisect_right(self.firsts, start) - 1
                end = min(stop, self.firsts[k + 1], start + _PART_BYTES)
                yield k, start - self.firsts[k], end - self.firsts[k]
                start = end

    def where(self, place: int) -> str:
        """Name the file and the line of a byte, by counting the line breaks before it."""
        k = bisect_right(self.firsts, place) - 1
        left, number, last = place - self.firsts[k], 1, b""
        with Path(self.paths[k]).open("rb") as file:
            while left and (text := file.read(min(left, BLOCK_BYTES))):
                number += text.count(b"\n") + text.count(b"\r") - (last + text).count(b"\r\n")
                left, last = left - len(text), text[-1:]
        return f"{self.paths[k]}, line {number}"


def _append_lines(block: Block, file: int, start: int, stop: int, size: int) -> None:
    """Add the lines that start in [start, stop). The end of the line before becomes a comment."""
    first, begin = max(start - 1, 0), block.size
    end, ahead, line_end = begin, stop - first + _OVERHANG, -1
    searched = last = begin + stop - 1 - first
    while line_end < 0 and (left := size - first - (end - begin)):
        if end - last > MAX_LINE_BYTES:
            raise LineTooLongError
        ahead = min(ahead, left)
        block.text = with_room(block.text, end, end + ahead + 1)
        if os.preadv(file, [memoryview(block.text)[end : end + ahead]], size - left) < ahead:
            raise EOFError
        if start and end == begin and _first_break(block.text, begin, last) < 0:
            return
        end += ahead
        line_end = _first_break(block.text, searched, end)
        searched = end
        ahead = min(2 * ahead, 1 << 24)
    if line_end < 0:
        block.text[end], line_end = ord("\n"), end
    if line_end - begin > MAX_LINE_BYTES:
        line_start = max(begin - 1, *(block.text.rfind(c, begin, last) for c in b"\n\r")) + 1
        if line_end - line_start > MAX_LINE_BYTES:
            raise LineTooLongError
    if start and block.text[begin] not in b"\r\n":
        block.text[begin] = ord("#")
    block.size = line_end + 1


def _first_break(text: bytearray, start: int, stop: int) -> int:
    newline = text.find(b"\n", start, stop)
    carriage_return = text.find(b"\r", start, stop if newline < 0 else newline)
    return newline if carriage_return < 0 else carriage_return


def _place_of_line(block: Block, origins: list[Range], line: int) -> int:
    breaks = islice(LINE_BREAK.finditer(block.text, 0, block.size), line - 1)
    offset = max((each.end() for each in breaks), default=0)
    own, place = max(origin for origin in origins if origin[0] <= offset)
    return place + offset - own
