"""Random orders that depend on a seed and a draw alone; sorting without repeats; hashing."""

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.shuffle import shuffle
from bolt_backends.registry import fastest

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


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


def mixed(numbers: Array) -> Array:
    """Return a hash of each uint64, in which every bit depends on all of theirs."""
    for shift in (32, 29):
        numbers = (numbers ^ numbers >> np.uint64(shift)) * _ODD_MULTIPLIER
    hashes: Array = numbers ^ numbers >> np.uint64(32)
    return hashes


def first_equal(keys: Array) -> Array:
    """Return for each key the position of the first that equals it."""
    kinds, own = np.unique(keys, return_inverse=True)  # `return_index` would sort far more slowly
    first = np.full(len(kinds), len(keys))
    np.minimum.at(first, own, np.arange(len(keys)))
    return first[own]
