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

    def agree(self, places: Array, content: Array, margins: Array) -> bool:
        """Check ranges that lie end to end, with the rest of their pages in `margins`.

        Each is checked alone. Ranges may share a page, and a change that counts twice can cancel.
        """
        pages, sizes = self.widened(places), np.diff(places).ravel()
        found = _sums(content, sizes) + _sums(margins, np.diff(pages).ravel() - sizes)
        return bool(found.tolist() == [self._written(*span) for span in pages.tolist()])

    def agree_with_start(self, content: Array, stop: int) -> bool:
        """Check the pages of a file's bytes that reach as far as `stop`."""
        stop = int(self.widened(np.array([0, stop]))[1])
        words = content[:stop].view(_WORD)
        parts = (words[span] for span in spans(len(words), _WORDS_AT_ONCE))
        found = map_in_order(lambda part: int(part.sum(dtype=_WORD)), parts)
        return sum(found) % 2**32 == self._written(0, stop)

    def _written(self, start: int, stop: int) -> int:
        """Return the sum of whole pages. It is read each time, so a stream's memory stays flat."""
        size, first, last = _WORD.itemsize, -(-start // PAGE), -(-stop // PAGE)
        sums = os.pread(
            self._file.fileno(), size * (last - first + 1), self._covered + size * first
        )
        low, high = (int.from_bytes(word, "little") for word in (sums[:size], sums[-size:]))
        return (high - low) % 2**32


def _sums(content: Array, sizes: Array) -> Array:
    """Return the sum of each run of this many bytes."""
    totals, starts = np.zeros(len(sizes), _WORD), (sizes.cumsum() - sizes) // _WORD.itemsize
    totals[sizes > 0] = np.add.reduceat(content.view(_WORD), starts[sizes > 0], dtype=_WORD)
    return totals
