"""A file, archive or pipe as blocks of whole lines."""

import bz2
import io
import lzma
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from ..data.source import Progress
from ..errors import DataError
from .reading import Skipped

_CHUNK_BYTES = 1 << 16
FileOrPath = str | os.PathLike[str] | BinaryIO

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 28
LINE_BREAK = re.compile(rb"\r\n?|\n")
SPARE_BYTES = 16  # after a block: a final line break, and room to read a word at a time


def unpacked(file: Any) -> Any:
    """Return the file itself if it is plain, and otherwise a reader of what it holds."""
    from xopen import xopen  # slow to import, and a row cache does without it

    opened = xopen(file, "rb", threads=0)
    if isinstance(opened, lzma.LZMAFile):
        return io.BufferedReader(_Streams(file, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), 4))
    if isinstance(opened, bz2.BZ2File):
        return io.BufferedReader(_Streams(file, bz2.BZ2Decompressor, 0))
    return opened


class _Streams(io.RawIOBase):
    """Compressed streams end to end. Python's own readers stop in silence at a bad later one.

    If `padding` is not 0, zeros may follow a stream, in multiples of that many.
    """

    def __init__(self, file: Any, decompressor: Any, padding: int) -> None:
        self._chunk = partial(getattr(file, "read1", file.read), _CHUNK_BYTES)
        self._decompressor, self._padding = decompressor, padding
        self._stream = decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, space: Any) -> int:
        text = b""
        while not text:
            if self._stream.eof:
                if not (data := self._after_padding()):
                    return 0
                self._stream = self._decompressor()
            elif not self._stream.needs_input:
                data = b""
            elif not (data := self._chunk()):
                raise EOFError("it ends in the middle of a stream")
            text = self._stream.decompress(data, len(space))
        space[: len(text)] = text
        return len(text)

    def _after_padding(self) -> bytes:
        """Return the next stream's first bytes, or none at the end of the file."""
        data, zeros = self._stream.unused_data or self._chunk(), 0
        while self._padding and data.startswith(b"\0"):
            rest = data.lstrip(b"\0")
            zeros, data = zeros + len(data) - len(rest), rest or self._chunk()
        if zeros and zeros % self._padding:
            raise ValueError(f"its padding is not a multiple of {self._padding} bytes")
        return bytes(data)


class LineTooLongError(DataError):
    """A line past the limit. The reader knows its number."""

    def __str__(self) -> str:
        return (
            f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB; "
            "check the file's line breaks, or pass such rows as arrays"
        )


class LineReader:
    """Reads a path, "-" for standard input, or a binary file, plain or compressed.

    Attributes:
        size: The bytes in the file as stored, or None for a pipe.
    """

    def __init__(self, source: FileOrPath) -> None:
        with ExitStack() as stack:
            self._raw: Any
            if source == "-":
                self.name, self._raw = "standard input", sys.stdin.buffer
            elif isinstance(source, str | os.PathLike):
                self.name = os.fspath(source)
                self._raw = stack.enter_context(Path(source).open("rb"))
            elif hasattr(source, "readinto"):
                self.name, self._raw = str(getattr(source, "name", "the file")), source
            else:
                raise TypeError(f"expected a path or a binary file, not {type(source).__name__}")
            self.size = _stored_size(self._raw)
            if self.size is None:
                _widen_pipe(self._raw)
            self._file = unpacked(self._raw)
            self._stack = stack.pop_all()
        self._rest, self._text_read = bytearray(), 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def position(self) -> int:
        """Return how many of the stored bytes have been read; of a pipe, how many of text."""
        return int(self._raw.tell()) if self.size else self._text_read

    def block_size(self) -> int:
        """Return a buffer size that suits the file."""
        return min(self.size + 1, BLOCK_BYTES) if self.size and self.is_plain else BLOCK_BYTES

    @property
    def is_plain(self) -> bool:
        return self._file is self._raw

    def peek(self) -> bytes:
        """Use up the reader to return its first bytes."""
        head = bytearray(1 << 16)
        return bytes(head[: self._read(memoryview(head), False)])

    def read_into(self, buffer: bytearray, eager: bool) -> tuple[bytearray, int]:
        """Fill a buffer, or a larger one, with whole lines. Return it and their size: 0 at the end.

        An eager read returns as soon as one line has arrived.
        """
        size = searched = len(self._rest)
        buffer = with_room(buffer, 0, size + 1)
        buffer[:size] = self._rest
        while count := self._read(memoryview(buffer)[size:-SPARE_BYTES], eager):
            size += count
            self._text_read += count
            end = buffer.rfind(b"\n", searched, size) + 1
            # A final carriage return may be half of a line break.
            end = end or buffer.rfind(b"\r", max(searched - 1, 0), size - 1) + 1
            if end:
                self._rest = buffer[end:size]
                return buffer, end
            if size > MAX_LINE_BYTES:
                raise LineTooLongError
            buffer, searched = with_room(buffer, size, size + 1), size
        if self.size and self.is_plain and self._raw.tell() < self.size:
            raise DataError(f"{self.name} was cut short while being read")
        self._rest = bytearray()
        buffer[size] = ord("\n")
        return buffer, size + 1 if size else 0

    def _read(self, space: memoryview, eager: bool) -> int:
        try:
            if not eager:
                return int(self._file.readinto(space))
            arrived = self._file.read1(len(space))
            space[: len(arrived)] = arrived
            return len(arrived)
        except Exception as error:  # each decompressor has exceptions of its own
            if self.is_plain:
                raise
            raise DataError(f"{self.name} is a truncated or damaged archive: {error}") from None


def with_room(buffer: bytearray, used: int, needed: int) -> bytearray:
    if needed + SPARE_BYTES <= len(buffer):
        return buffer
    larger = bytearray(min(2 * needed, max(needed, MAX_LINE_BYTES + 1)) + SPARE_BYTES)
    larger[:used] = memoryview(buffer)[:used]
    return larger


def _widen_pipe(file: Any) -> None:
    """Let a fast writer hand over a whole block at a time, where the system allows that."""
    with suppress(ImportError, AttributeError, OSError, TypeError, ValueError):
        import fcntl

        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, BLOCK_BYTES)


def _stored_size(file: Any) -> int | None:
    if not isinstance(file, io.BufferedReader | io.FileIO):
        return None
    status = os.fstat(file.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None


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


def text_blocks(source: FileOrPath, live: bool, progress: Progress | None) -> Iterator[TextBlock]:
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


def parse_lines(
    block: TextBlock, name: str, skipped: Skipped | None, parse: Callable[[str], Any]
) -> list[Any]:
    rows = []
    for number, line in enumerate(lines_of(block, name), block.line):
        try:
            if line.strip():
                rows.append(parse(line))
        except ValueError as error:
            if skipped is None:
                raise DataError(f"{name}, line {number}: {error}") from None
            skipped.add(1, partial(str, f"{name}, line {number}"), str(error), number)
    return rows
