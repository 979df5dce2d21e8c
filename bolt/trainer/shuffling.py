"""The order of an epoch's rows.

A jump to a random row of a large matrix takes longer than the step on it. But if neighbouring rows
are no more alike than any others, a run of them is as good a sample as rows drawn one by one. So
large data is shuffled in runs, which are only as long as its labels show to be harmless. Rows
that are sorted or clumped by label are shuffled singly.
"""

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.shuffle import expand_runs, shuffle
from bolt_backends.registry import fastest

from ..data.order import permutation
from .batch import Batch

RUN_LENGTHS = (256, 64, 16, 4)
FEWEST_ROWS = 1 << 16  # fewer mostly stay in the cache
FEWEST_RUNS = 2048
LARGEST_INFLATION = 2.0  # of the variance of a run's mean target, over that of random rows'
_SAMPLED_RUNS = 512


class Shuffler:
    def __init__(self, batch: Batch, seed: int, rows_in_all: int = 0) -> None:
        self.rows, self.seed = batch.order, seed
        self.length = run_length(batch, rows_in_all)
        self._order, self._shuffle = np.empty_like(self.rows), fastest(shuffle)

    def order(self, epoch: int) -> Array:
        """Return an epoch's rows, in an array that the next call overwrites."""
        if self.length == 1:
            self._order[:] = self.rows
            self._shuffle(self._order, len(self.rows), self.seed, epoch)
            return self._order
        runs = permutation(-(-len(self.rows) // self.length), self.seed, epoch)
        expand = fastest(expand_runs)
        expand(self.rows, len(self.rows), runs, self.length, self._order)
        return self._order


def run_length(batch: Batch, rows_in_all: int = 0) -> int:
    """Return the longest run whose rows look as unlike each other as random rows do.

    The batch may be one chunk of a stream that has `rows_in_all`.
    """
    count = len(batch.order)
    for length in RUN_LENGTHS:
        large = max(count, rows_in_all) >= max(FEWEST_ROWS, FEWEST_RUNS * length)
        if large and count >= _SAMPLED_RUNS * length:
            runs = batch.order[: count - count % length].reshape(-1, length)
            targets = batch.truth.targets[runs[:: len(runs) // _SAMPLED_RUNS]]
            # With no variance in the sample, a rare class is clumped somewhere else.
            if length * targets.mean(axis=1).var() < LARGEST_INFLATION * targets.var():
                return length
    return 1
