"""A row cache's checksums: the running sum of its 32-bit words, at every 4 KiB and at its end.

A stream reads short ranges from all over the file. The difference of two entries checks any run of
pages, and adding words up is several times faster than a CRC.
"""

import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from bolt_backends.datatypes import Array

from ..data.matrix import spans
from ..parallel import map_in_order

PAGE = 4096
_WORD = np.dtype("<u4")
_PAGE_WORDS, _WORDS_AT_ONCE = PAGE // _WORD.itemsize, 1 << 23


def size_of_sums(covered: int) -> int:
    return (covered // PAGE + 2) * _WORD.itemsize


def with_sums(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a file's chunks, which are whole words, and then its sums."""
    total, words, sums = np.zeros(1, _WORD), 0, [bytes(_WORD.itemsize)]
    for chunk in filter(None, chunks):
        yield chunk
        running = np.frombuffer(chunk, _WORD).cumsum(dtype=_WORD)
        sums.append((total + running[(-1 - words) % _PAGE_WORDS :: _PAGE_WORDS]).tobytes())
        total, words = total + running[-1:], words + len(running)
    yield from (*sums, total.tobytes())


class Sums:
    """Those that follow the first `covered` bytes of a file."""

    def __init__(self, file: BinaryIO, covered: int) -> None:
        self._file, self._covered = file, covered

    def widened(self, places: Array) -> Array:
        """Return the whole pages around each start and stop, in bytes."""
        return np.minimum((places + np.array([0, PAGE - 1])) // PAGE * PAGE, self._covered)

    def agree(self, pages: Array, *contents: Array) -> bool:
        """Tell whether these arrays, between them, hold what was written in such pages."""
        written = sum(self._between(*span) for span in ((pages + PAGE - 1) // PAGE).tolist())
        return (sum(map(_sum, contents)) - written) % 2**32 == 0

    def agree_with_start(self, content: Array, stop: int) -> bool:
        """Check the pages of a file's bytes that reach as far as `stop`."""
        pages = self.widened(np.array([[0, stop]]))
        return self.agree(pages, content[: pages[0, 1]])

    def _between(self, first: int, last: int) -> int:
        """Sums are read as they are needed, so that a stream's memory stays flat."""
        size = _WORD.itemsize
        sums = os.pread(
            self._file.fileno(), size * (last - first + 1), self._covered + size * first
        )
        return int.from_bytes(sums[-size:], "little") - int.from_bytes(sums[:size], "little")


def _sum(content: Array) -> int:
    words = content.view(_WORD)
    if len(words) <= _WORDS_AT_ONCE:
        return int(words.sum(dtype=_WORD))
    return sum(map_in_order(_sum, (words[span] for span in spans(len(words), _WORDS_AT_ONCE))))
