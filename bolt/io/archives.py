"""A file's bytes, whether it is plain or compressed."""

import bz2
import io
import lzma
from functools import partial
from typing import Any

_CHUNK_BYTES = 1 << 16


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
