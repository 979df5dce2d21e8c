"""A text file as blocks of whole lines that know their line numbers."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..errors import DataError
from .lines import LINE_BREAK, SPARE_BYTES, LineReader, LineTooLongError, Source
from .svmlight_reader import Progress


class TextBlock(NamedTuple):
    text: bytes
    line: int  # of its first

    def line_of(self, offset: int) -> int:
        """Return the number of the line that holds a byte."""
        codes = np.frombuffer(self.text, np.uint8, offset)
        breaks = codes == ord("\n")
        if b"\r" in self.text:
            returns = codes == ord("\r")
            breaks[1:] &= ~returns[:-1]
            breaks |= returns
        return self.line + int(np.count_nonzero(breaks))

    def start_of(self, lines: int) -> int:
        """Return the offset that follows this many lines."""
        breaks = islice(LINE_BREAK.finditer(self.text), lines)
        return max((each.end() for each in breaks), default=0)


def text_blocks(source: Source, live: bool, progress: Progress | None) -> Iterator[TextBlock]:
    with LineReader(source) as lines:
        buffer, line = bytearray(lines.block_size() + SPARE_BYTES), 1
        while True:
            try:
                buffer, size = lines.read_into(buffer, live and lines.size is None)
            except LineTooLongError as error:
                raise DataError(f"{lines.name}, line {line}: {error}") from None
            if not size:
                return
            text = bytes(memoryview(buffer)[:size])
            block = TextBlock(text.removeprefix(b"\xef\xbb\xbf") if line == 1 else text, line)
            if progress is not None:
                progress(lines.position(), lines.size or 0)
            yield block
            line = block.line_of(len(block.text))


def decoded(block: TextBlock, name: str) -> str:
    try:
        return block.text.decode()
    except UnicodeDecodeError as error:
        raise DataError(
            f"{name}, line {block.line_of(error.start)}: the text is not UTF-8; "
            "save the file as UTF-8"
        ) from None


def lines_of(block: TextBlock, name: str) -> list[str]:
    """Return a block's lines. Only a line feed or a carriage return ends one."""
    text = decoded(block, name)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n")[:-1]
