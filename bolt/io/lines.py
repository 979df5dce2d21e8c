"""A file, archive or pipe as blocks of whole lines."""

import io
import os
import re
import stat
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

from ..errors import DataError
from .archives import unpacked

Source = str | os.PathLike[str] | BinaryIO

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 28
LINE_BREAK = re.compile(rb"\r\n?|\n")
SPARE_BYTES = 16  # after a block: a final line break, and room to read a word at a time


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

    def __init__(self, source: Source) -> None:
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
