"""An array that is filled before its length is known."""

from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

_HEADROOM = 1.1
_LARGE_BYTES = 1 << 22


class GrowingArray:
    def __init__(self, dtype: Any, first: float | None = None, repeats: int = 1) -> None:
        self._array = np.empty(0, dtype) if first is None else np.full(repeats, first, dtype)
        self.size = len(self._array)

    def extend(self, values: Array, share: float) -> None:
        """Append values that complete about this share of the whole."""
        end = self.size + len(values)
        if end > len(self._array):
            if self._array.nbytes < _LARGE_BYTES:  # room that is never written costs no memory
                room = int(max(_HEADROOM * end / max(share, 1e-3), 2 * self.size))
                self._array, old = np.empty(room, self._array.dtype), self._array
                self._array[: self.size] = old[: self.size]
            else:  # the system moves the pages, so two copies never exist
                self._array.resize(int(_HEADROOM * end), refcheck=False)
        self._array[self.size : end] = values
        self.size = end

    def finish(self) -> Array:
        self._array.resize(self.size, refcheck=False)
        return self._array
