"""A row cache's checksums: the running sum of its 32-bit words, at every 4 KiB and at its end.

A stream reads short ranges from all over the file. The difference of two entries checks any run of
pages, and adding words up is several times faster than a CRC.
"""

import mmap
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from bolt_backends.datatypes import Array

from ...data.matrix import chunk_slices
from ...parallel import map_in_order

PAGE = 4096
_WORD = np.dtype("<u4")
_PAGE_WORDS, _WORDS_AT_ONCE = PAGE // _WORD.itemsize, 1 << 23


def size_of_checksums(covered: int) -> int:
    return (covered // PAGE + 2) * _WORD.itemsize


def with_checksums(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a file's chunks, which are whole words, and then its checksums."""
    total, words, sums = np.zeros(1, _WORD), 0, [bytes(_WORD.itemsize)]
    for chunk in filter(None, chunks):
        yield chunk
        running = np.frombuffer(chunk, _WORD).cumsum(dtype=_WORD)
        sums.append((total + running[(-1 - words) % _PAGE_WORDS :: _PAGE_WORDS]).tobytes())
        total, words = total + running[-1:], words + len(running)
    yield from (*sums, total.tobytes())


class Checksums:
    """Those that follow the first `covered` bytes of a file."""

    def __init__(self, file: BinaryIO, covered: int) -> None:
        start = covered - covered % mmap.ALLOCATIONGRANULARITY
        self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, offset=start)
        self._sums = np.frombuffer(self._mapped, _WORD, offset=covered - start)
        self._covered = covered

    def widened(self, places: Array) -> Array:
        """Return the whole pages around each start and stop, in bytes."""
        pages: Array = (places + np.array([0, PAGE - 1])) // PAGE * PAGE
        return pages.clip(max=self._covered)

    def agree(self, places: Array, content: Array, margins: Array) -> bool:
        """Check ranges that lie end to end, with the rest of their pages in `margins`.

        Each is checked alone. Ranges may share a page, and a change that counts twice can cancel.
        """
        pages, sizes = self.widened(places), np.diff(places).ravel()
        found = _sums(content, sizes) + _sums(margins, np.diff(pages).ravel() - sizes)
        return np.array_equal(found, self._written(pages))

    def agree_with_start(self, content: Array, stop: int) -> bool:
        """Check the pages of a file's bytes that reach as far as `stop`."""
        pages = self.widened(np.array([[0, stop]]))
        words = content[: pages[0, 1]].view(_WORD)
        parts = (words[chunk] for chunk in chunk_slices(len(words), _WORDS_AT_ONCE))
        found = map_in_order(lambda part: int(part.sum(dtype=_WORD)), parts)
        return sum(found) % 2**32 == int(self._written(pages)[0])

    def _written(self, pages: Array) -> Array:
        lows, highs = self._sums[(pages + PAGE - 1) // PAGE].T
        self._mapped.madvise(mmap.MADV_DONTNEED)  # so that a stream's memory stays flat
        return np.asarray(highs - lows)


def _sums(content: Array, sizes: Array) -> Array:
    """Return the sum of each run of this many bytes."""
    totals, starts = np.zeros(len(sizes), _WORD), (sizes.cumsum() - sizes) // _WORD.itemsize
    totals[sizes > 0] = np.add.reduceat(content.view(_WORD), starts[sizes > 0], dtype=_WORD)
    return totals
