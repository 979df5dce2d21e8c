"""Dealing rows afresh, at random, into hands of one size.

Copies of a model that each see their own kind of rows do not average to a good one, and files are
often sorted by class or by time. So rows move once, between workers, before any step is taken.
The deal depends on the seed and the parts alone, and not on where they are.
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
from .parts import Parts
from .slots import Encoding

Pieces = list[tuple[int, Dataset]]  # rows of some parts, each with its part's place in the deck


class Deal(NamedTuple):
    """Shuffled parts lie end to end in a deck. Its row p goes to hand p % `hands`.

    The last rows, too few to go round, make one more hand.
    """

    hands: int
    rows_each: int
    seed: int

    def shuffles(self, starts: Sequence[int], *parts: Dataset) -> list[Array]:
        pairs = zip(starts, parts, strict=True)
        return [permutation(len(part), self.seed, -2 - start) for start, part in pairs]

    def pieces(
        self, hand: int, starts: Sequence[int], orders: list[Array], *parts: Dataset
    ) -> Pieces:
        found = []
        for start, order, part in zip(starts, orders, parts, strict=True):
            dealt = max(self.hands * self.rows_each - start, 0)
            first = (hand - start) % self.hands
            chosen = order[dealt:] if hand == self.hands else order[first : dealt : self.hands]
            if len(chosen):
                found.append((start, part.take(np.sort(chosen))))
        return found


def deal(
    parts: Parts, homes: list[str], encoding: Encoding, seed: int
) -> tuple[list[Held], Held | None]:
    """Return a batch at each of these homes, and one of the rows left over if there are any."""
    cluster = parts.cluster
    rows_each, rest = divmod(sum(parts.heights), len(homes))
    plan = Deal(len(homes), rows_each, seed)
    if rest:
        homes = [*homes, homes[0]]
    groups: dict[str | None, dict[int, Held]] = {}
    for part, start in zip(parts.release(), accumulate(parts.heights, initial=0), strict=False):
        groups.setdefault(part.home, {})[start] = part
    pieces: list[list[Held]] = [[] for _ in homes]
    for home, group in groups.items():
        starts, own = list(group), list(group.values())
        orders = cluster.submit(partial(plan.shuffles, starts), *own, home=home)
        for hand, taken in enumerate(pieces):
            work = partial(plan.pieces, hand, starts)
            taken.append(cluster.submit(work, orders, *own, home=home))
    encodings = cluster.shared_with(encoding, homes)
    hands = [
        cluster.submit(_hand, encodings[home], *own, home=home)
        for home, own in zip(homes, pieces, strict=True)
    ]
    return hands[: plan.hands], hands[-1] if rest else None


def _hand(encoding: Encoding, *given: Pieces) -> Batch:
    pieces = dict(piece for pieces in given for piece in pieces)
    return encoding.batch(*(pieces[start] for start in sorted(pieces)))
