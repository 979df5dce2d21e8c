"""Random orders that depend on a seed and a draw alone."""

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.shuffle import shuffle
from bolt_backends.registry import fastest


def permutation(size: int, seed: int, draw: int) -> Array:
    numbers = np.arange(size, dtype=np.int32)
    fastest(shuffle)(numbers, size, seed, draw)
    return numbers
