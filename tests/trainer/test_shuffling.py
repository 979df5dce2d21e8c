from collections import Counter

import numpy as np
import pytest

from bolt.data.order import permutation
from bolt.data.task import Truth
from bolt.trainer.batch import Batch
from bolt.trainer.shuffling import Shuffler

ROWS = 600_001


def shuffler(targets):
    return Shuffler(
        Batch(None, None, Truth(targets, None), np.arange(ROWS, dtype=np.int32)), seed=0
    )


def test_every_permutation_is_equally_likely():
    for draws in ([(0, e) for e in range(4800)], [(s, 0) for s in range(4800)]):
        counts = Counter(tuple(permutation(4, seed, epoch)) for seed, epoch in draws)
        assert len(counts) == 24
        assert 150 < min(counts.values()) <= max(counts.values()) < 250


def test_runs_visit_each_row_once_in_a_new_order():
    mixed = shuffler(np.random.default_rng(0).choice([-1.0, 1.0], ROWS))
    assert mixed.length == 256
    first, second = mixed.order(0).copy(), mixed.order(1)
    np.testing.assert_array_equal(np.sort(first), np.arange(ROWS))
    assert np.mean(first == second) < 0.01


@pytest.mark.parametrize(
    "targets",
    [
        np.arange(ROWS) > ROWS // 2,
        np.arange(ROWS) > ROWS - 100,
        np.arange(ROWS) // 1000 % 2,
        np.arange(ROWS),
    ],
)
def test_sorted_or_clumped_rows_are_shuffled_singly(targets):
    assert shuffler(targets.astype(float)).length == 1
