"""Taking steps on several threads.

By default each thread trains a private copy on its own share of the rows, and the copies are
averaged a few times an epoch. Plain averaging would divide every step by the number of copies, so
each takes its steps that many times over. With Hogwild the threads share one set of weights, and
write to it without locks. A cluster's workers train such copies too, by `as_copy` and `merged`.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from threading import Event

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.examples import Examples
from bolt_backends.loops.merge import Copies, merge_columns, merge_rows
from bolt_backends.registry import fastest

from ..data.matrix import chunk_slices, rows_worth
from ..model import Model
from ..parallel import map_in_order, stopper
from .algorithm import Stepper

SLICE_WORK = 1 << 22  # non-zeros that a loop takes in one call, so that Ctrl-C gets through
FEWEST_ROWS = 4096  # for each thread in an epoch; with fewer, it is left out
FEWEST_STEPS, MOST_STEPS = 32, 1 << 19  # of each thread, between merges
SCATTERED_COST = 8  # of merging one entry's column, in weights merged in order
_THREADED_WEIGHTS = 1 << 19  # numbers to merge that are worth a thread


def steps_per_merge(copies: int, rows_per_epoch: int) -> int:
    """More copies drift further apart, so each takes fewer steps between merges."""
    return min(max(math.ceil(rows_per_epoch / copies**3), FEWEST_STEPS), MOST_STEPS)


def as_copy(model: Model, copies: int) -> Model:
    """Return one of this many copies to train elsewhere, each for as many steps."""
    own = copy.copy(model)  # which is rebuilt from the model's parts, and shares none
    own.weights.view = own.weights.view._replace(copies=copies, boost=float(copies))
    return own


def merged(copies: Sequence[Model]) -> Model:
    """Return the model that trained copies make together. They stay as they are."""
    shared = SharedSteps(copy.copy(copies[0]), len(copies), hogwild=False)
    shared.take_in(copies)
    return shared.model


class SharedSteps:
    """A `Stepper` that shares its rows out among threads, and leaves the model merged."""

    bind: Callable[[Model], Stepper]

    def __init__(self, model: Model, threads: int, hogwild: bool) -> None:
        self.model, self.threads, self.hogwild = model, threads, hogwild
        store = model.weights
        self.view = view = store.view
        self.copies = (
            self._copies(view.z, view.stride),
            self._copies(view.sums, view.stride if view.averaged else 0),
            self._copies(store.state, store.depth),
        )

    def _copies(self, array: Array, depth: int) -> Copies:
        count, size = self.threads - 1, self.view.width * depth
        others = array if self.hogwild else np.tile(array[:size], count)
        return Copies(array, others, depth, 0 if self.hogwild else size, count)

    def suits(self, model: Model, threads: int) -> bool:
        return model.weights.view is self.view and threads == self.threads

    def rows_per_merge(self, rows_per_epoch: int) -> int:
        return self.threads * steps_per_merge(self.threads, rows_per_epoch)

    def _arrays(self, k: int) -> Iterator[Array]:
        """Yield copy k's weights, sums and adaptive state."""
        for each in self.copies:
            size = self.view.width * each.depth
            yield each.others[(k - 1) * each.apart :][:size] if k else each.own

    def _member(self, k: int) -> Model:
        """Return thread k's model. Thread 0 has the real arrays, and none has the real scalars."""
        member, view = object.__new__(type(self.model)), self.view
        vars(member).update(vars(self.model))
        z, sums, state = self._arrays(k)
        store = member.weights = copy.copy(member.weights)
        store.state, store.bias_roots = state, _apart(store.bias_roots)
        store.view = view._replace(
            z=z,
            sums=sums,
            biases=_apart(view.biases),
            bias_sums=_apart(view.bias_sums),
            pending=view.pending.apart(),
            copies=self.threads,
            boost=1.0 if self.hogwild else float(self.threads),
        )
        member.training = replace(member.training, clock=member.training.clock.apart())
        return member

    def __call__(self, examples: Examples, order: Array, size: int) -> float:
        share, abandoned = size // self.threads, Event()
        members = [self._member(k) for k in range(self.threads)]
        keep_going = stopper(abandoned)
        slice_size = rows_worth(examples.rows, SLICE_WORK, self.view.outputs)

        def learn(k: int) -> float:
            step, own, loss = self.bind(members[k]), order[k * share :], 0.0
            for chunk in chunk_slices(share, slice_size):
                keep_going()
                loss += step(examples, own[chunk], chunk.stop - chunk.start)
            return loss

        loss = sum(map_in_order(learn, range(self.threads), self.threads, abandoned))
        self._merge_scalars(members)
        if rest := size - self.threads * share:  # fewer than the threads; a merge shares them out
            store, boost = self.model.weights, members[0].weights.view.boost
            store.view = self.view._replace(boost=boost)
            last = self.bind(self.model)
            store.view = self.view
            loss += last(examples, order[size - rest :], rest)
        if not self.hogwild:
            self._merge_arrays(examples, order[:size])
        return loss

    def take_in(self, copies: Sequence[Model]) -> None:
        """Merge copies that were trained elsewhere. The model starts as the first of them."""
        for k, each in enumerate(copies[1:], 1):
            given = (each.weights.view.z, each.weights.view.sums, each.weights.state)
            for own, array in zip(self._arrays(k), given, strict=True):
                own[:] = array
        self._merge_scalars(copies)
        self._merge_columns()

    def _merge_scalars(self, members: Sequence[Model]) -> None:
        store, clock = self.model.weights, self.model.training.clock
        stores = [member.weights for member in members]
        store.view.biases[:] = np.mean([each.view.biases for each in stores], axis=0)
        store.view.bias_sums[:] = np.mean([each.view.bias_sums for each in stores], axis=0)
        store.bias_roots[:] = np.mean([each.bias_roots for each in stores], axis=0)
        store.view.pending.assign(stores[0].view.pending)
        clock.assign(members[0].training.clock)
        clock.norm_sum = sum(member.training.clock.norm_sum for member in members) / len(members)

    def _merge_arrays(self, examples: Examples, order: Array) -> None:
        rows, store = examples.rows, self.model.weights
        entries = len(order) * len(rows.values) / rows.height
        if not rows.dense and SCATTERED_COST * entries < store.slots:
            fastest(merge_rows, store.precision)(*self.copies, rows, order, len(order))
        else:
            self._merge_columns()

    def _merge_columns(self) -> None:
        store = self.model.weights
        merge = fastest(merge_columns, store.precision)

        def merge_chunk(chunk: slice) -> None:
            merge(*self.copies, chunk.start, chunk.stop)

        size = max(_THREADED_WEIGHTS // self.view.stride, store.slots // self.threads) + 1
        list(map_in_order(merge_chunk, chunk_slices(store.slots, size), self.threads))


def _apart(array: Array) -> Array:
    """Return a copy that shares no cache line with another thread's."""
    spare = np.empty(len(array) + 32)
    spare[16:-16] = array
    return spare[16:-16]
