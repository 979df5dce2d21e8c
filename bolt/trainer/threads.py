"""Taking steps on several threads.

By default each thread trains a private copy on its own share of the rows, and the copies are
averaged a few times an epoch. Plain averaging would divide every step by the number of copies, so
each takes its steps that many times over. With Hogwild the threads share one set of weights, and
write to it without locks.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.loops.examples import Examples
from bolt_backends.loops.merge import Copies, merge_columns, merge_rows
from bolt_backends.registry import fastest

from ..data.matrix import rows_worth, spans
from ..model import Model
from ..parallel import map_in_order, stopper
from .epochs import SLICE_WORK, Stepper

FEWEST_ROWS = 4096  # for each thread in an epoch; with fewer, it is left out
FEWEST_STEPS, MOST_STEPS = 32, 1 << 19  # of each thread, between merges
SCATTERED_COST = 8  # of merging one entry's column, in weights merged in order
_SPAN = 1 << 19  # numbers to merge that are worth a thread


class SharedSteps:
    """A `Stepper` that deals its rows among threads, and leaves the model merged."""

    bind: Callable[[Model], Stepper]

    def __init__(self, model: Model, threads: int, hogwild: bool) -> None:
        self.model, self.threads, self.hogwild = model, threads, hogwild
        store = model.weights
        self.view, view = store.view, store.view
        arrays = (
            (view.z, view.stride),
            (view.sums, view.stride * view.averaged),
            (store.state, store.depth),
        )
        self.copies = [self._copies(array, depth) for array, depth in arrays]

    def _copies(self, array: Array, depth: int) -> Copies:
        count, size = self.threads - 1, self.view.width * depth
        others = array if self.hogwild else np.tile(array[:size], count)
        return Copies(array, others, depth, 0 if self.hogwild else size, count)

    def suits(self, model: Model, threads: int) -> bool:
        return model.weights.view is self.view and threads == self.threads

    def rows_per_merge(self, rows_per_epoch: int) -> int:
        """More copies drift further apart, so they are merged more often."""
        return self.threads * min(
            max(math.ceil(rows_per_epoch / self.threads**3), FEWEST_STEPS), MOST_STEPS
        )

    def _member(self, k: int) -> Model:
        """Return thread k's model. Thread 0 has the real arrays, and none has the real scalars."""
        member, view = object.__new__(type(self.model)), self.view
        vars(member).update(vars(self.model))
        z, sums, state = (
            each.others[(k - 1) * each.apart :][: self.view.width * each.depth] if k else each.own
            for each in self.copies
        )
        store = member.weights = copy.copy(member.weights)
        store.state, store.bias_roots = state, _apart(store.bias_roots)
        scalars: Any = {"biases": _apart(view.biases), "bias_sums": _apart(view.bias_sums)}
        boost = 1.0 if self.hogwild else float(self.threads)
        store.view = view._replace(
            z=z,
            sums=sums,
            pending=view.pending.apart(),
            copies=self.threads,
            boost=boost,
            **scalars,
        )
        member.training = replace(member.training, clock=member.training.clock.apart())
        return member

    def __call__(self, examples: Examples, order: Array, size: int) -> float:
        share, abandoned = size // self.threads, Event()
        members, keep_going = [self._member(k) for k in range(self.threads)], stopper(abandoned)
        slice_size = rows_worth(examples.rows, SLICE_WORK, self.view.outputs)

        def learn(k: int) -> float:
            step, own, loss = self.bind(members[k]), order[k * share :], 0.0
            for span in spans(share, slice_size):
                keep_going()
                loss += step(examples, own[span], span.stop - span.start)
            return loss

        loss = sum(map_in_order(learn, range(self.threads), self.threads, abandoned))
        self._merge_scalars(members)
        if rest := size - self.threads * share:  # fewer than the threads; a merge shares them out
            store, boost = self.model.weights, members[0].weights.view.boost
            store.view = self.view._replace(boost=boost)
            last, store.view = self.bind(self.model), self.view
            loss += last(examples, order[size - rest :], rest)
        if not self.hogwild:
            self._merge_arrays(examples, order[:size])
        return loss

    def _merge_scalars(self, members: list[Model]) -> None:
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
            fastest(merge_rows, store.precision)(*self._arguments, rows, order, len(order))
            return
        merge, size = fastest(merge_columns, store.precision), _SPAN // self.view.stride + 1
        parts = spans(store.slots, max(size, store.slots // self.threads + 1))
        list(
            map_in_order(
                lambda span: merge(*self._arguments, span.start, span.stop), parts, self.threads
            )
        )

    @property
    def _arguments(self) -> tuple[Copies, Copies, Copies]:
        return self.copies[0], self.copies[1], self.copies[2]


def _apart(array: Array) -> Array:
    """Return a copy that shares no cache line with another thread's."""
    spare = np.empty(len(array) + 32)
    spare[16:-16] = array
    return spare[16:-16]
