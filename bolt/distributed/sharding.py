"""Shuffling rows into equal shards.

Copies of a model that each see their own kind of rows do not average to a good one, and files are
often sorted by class or by time. So rows move once, between workers, before any step is taken.
The result depends on the seed and the parts alone, and not on where they are.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.order import permutation
from ..trainer.batch import Batch
from .cluster import Held
from .preparing import Encoding
from .shards import Shards

Slices = list[tuple[int, Dataset]]  # rows of some parts, each with its part's first place


class Sharding(NamedTuple):
    """Shuffled parts lie end to end and row p goes to shard p % `shards`.

    The last rows, too few to go round, make one more shard.
    """

    shards: int
    rows_each: int
    seed: int

    def shuffles(self, starts: Sequence[int], *parts: Dataset) -> list[Array]:
        pairs = zip(starts, parts, strict=True)
        return [permutation(len(part), self.seed, -2 - start) for start, part in pairs]

    def slices(
        self, shard: int, starts: Sequence[int], orders: list[Array], *parts: Dataset
    ) -> Slices:
        found = []
        for start, order, part in zip(starts, orders, parts, strict=True):
            even = max(self.shards * self.rows_each - start, 0)
            first = (shard - start) % self.shards
            chosen = order[even:] if shard == self.shards else order[first : even : self.shards]
            if len(chosen):
                found.append((start, part.take(np.sort(chosen))))
        return found


def reshard(
    parts: Shards, homes: list[str], encoding: Encoding, seed: int
) -> tuple[list[Held], Held | None]:
    """Return a batch at each of these homes, and one of the rows left over if there are any."""
    cluster = parts.cluster
    rows_each, rest = divmod(sum(parts.heights), len(homes))
    plan = Sharding(len(homes), rows_each, seed)
    if rest:
        homes = [*homes, homes[0]]
    groups: dict[str | None, dict[int, Held]] = {}
    for part, start in zip(parts.held, accumulate(parts.heights, initial=0), strict=False):
        groups.setdefault(part.home, {})[start] = part
    slices: list[list[Held]] = [[] for _ in homes]
    for home, group in groups.items():
        starts, own = list(group), list(group.values())
        orders = cluster.submit(partial(plan.shuffles, starts), *own, home=home)
        for shard, taken in enumerate(slices):
            work = partial(plan.slices, shard, starts)
            taken.append(cluster.submit(work, orders, *own, home=home))
    encodings = cluster.shared_with(encoding, homes)
    shards = [
        cluster.submit(_shard, encodings[home], *own, home=home)
        for home, own in zip(homes, slices, strict=True)
    ]
    return shards[: plan.shards], shards[-1] if rest else None


def _shard(encoding: Encoding, *given: Slices) -> Batch:
    slices = dict(each for slices in given for each in slices)
    return encoding.batch(*(slices[start] for start in sorted(slices)))
