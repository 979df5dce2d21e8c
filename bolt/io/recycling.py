"""Arrays whose memory is used again once they are dropped.

The system clears every page that it hands out, which takes about as long as filling it.
"""

import weakref
from collections import deque
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

_SMALLEST_BYTES = 1 << 20
_HEADROOM = 1.1


class Recycler:
    """Gives arrays of about one size, to any thread."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=2)

    def empty(self, size: int, dtype: np.dtype[Any]) -> Array:
        needed = size * dtype.itemsize
        if needed < _SMALLEST_BYTES:
            return np.empty(size, dtype)
        try:
            room = self._spare.pop()
        except IndexError:
            room = np.empty(0, np.uint8)
        room = room if len(room) >= needed else np.empty(int(_HEADROOM * needed), np.uint8)
        array = np.frombuffer(room.data, dtype, size)  # its views hold it, and not just the room
        weakref.finalize(array, self._spare.append, room)
        return array
