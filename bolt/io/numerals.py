"""Numbers as the shortest text that reads back exactly."""

import numpy as np
import orjson

from bolt_backends.datatypes import FLOAT32, Array

# The shortest digits of this one float32, read as a float64 and then rounded, give its neighbour.
_ROUNDS_TWICE = (b"7.038531e-26", b"7.0385307e-26")


def numerals(numbers: Array) -> bytes:
    """Return a flat array of finite numbers as text, with a comma after each."""
    if not len(numbers):
        return b""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    if numbers.dtype == FLOAT32 and (np.abs(numbers) == np.float32(_ROUNDS_TWICE[1])).any():
        text = text.replace(*_ROUNDS_TWICE)
    return text[1:-1] + b","
