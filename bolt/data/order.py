"""Random orders that depend on a seed and a draw alone, and sorting without repeats."""

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.shuffle import shuffle
from bolt_backends.registry import fastest


def permutation(size: int, seed: int, draw: int) -> Array:
    numbers = np.arange(size, dtype=np.int32)
    fastest(shuffle)(numbers, size, seed, draw)
    return numbers


def distinct(numbers: Array) -> Array:
    """Return what `np.unique` does. Its hash table is a hundred times slower if most differ."""
    ordered = np.sort(numbers)
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return ordered[is_new]
