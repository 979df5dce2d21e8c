"""A neural net's steps: a batch goes forward, its slopes come back, and each layer moves.

Each layer's part is in `mlp_stages.py`, and the rules are in `bolt_backends.loops.network`.
"""

import math
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import Array
from bolt_backends.interface import Backend
from bolt_backends.loops import network
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.examples import Examples

from ..data.matrix import spans
from ..model.generalized import class_space
from ..model.network import Network
from ..parallel import serial_blas
from .mlp_stages import DenseInput, Rules, SparseInput, Upper

BETA_2, EPSILON, FLOOR = 0.999, 1e-8, 1e-15
THREADED_PRODUCT = 1 << 23  # multiplications; fewer gain nothing from threads
WARM_UP = 0.02  # of a planned run; steps grow to their full size over it


class Optimizer(NamedTuple):
    adam: bool
    momentum: float
    batch_size: int


class Backpropagation:
    """Called as any trainer's loop is: it steps on rows, and returns their total loss."""

    def __init__(self, model: Network, how: Optimizer, sets: LabelSets, backend: Backend) -> None:
        store = self.store = model.weights
        self.model, self.how, self.sets, self.clock = model, how, sets, model.training.clock
        self.space = class_space(store.view.outputs, store.precision)
        rest = (1 - how.momentum) * how.adam
        rule = [0, model.objective.l2, how.momentum, rest, BETA_2, 1 - BETA_2, EPSILON, FLOOR]
        self.rules = Rules(*np.array([rule] * 3, store.precision))
        self.rules.biases[network.DECAY] = 0
        self.first = (SparseInput if store.is_sparse else DenseInput)(store, 0, backend)
        self.upper = [Upper(store, k, backend) for k in range(1, len(store.layers))]
        self.stages = [self.first, *self.upper]
        self.largest = max(stage.gradient.size for stage in self.stages)
        self.output_slopes = backend.bind(network.write_output_slopes, store.precision)

    def __call__(self, examples: Examples, order: Array, size: int) -> float:
        is_small = self.largest * min(size, self.how.batch_size) < THREADED_PRODUCT
        threads = serial_blas() if is_small and size > 1 else nullcontext()
        with threads, np.errstate(all="ignore"):  # the caller checks the loss
            batches = spans(size, self.how.batch_size)
            return sum(self.step(examples, order[span]) for span in batches)

    def step(self, examples: Examples, order: Array) -> float:
        """Step on the gradient of a batch's mean loss. Return its total loss."""
        if len(order) != self.first.height:
            for stage in self.stages:
                stage.resize(len(order))
        pairs = list(zip(self.upper, self.stages, strict=False))
        self.first.forward(examples.rows, order)
        for upper, below in pairs:
            upper.forward(below)
        loss = self._write_slopes(examples, order)
        self._set_rate(len(order))
        for upper, below in reversed(pairs):
            upper.backward(below, self.rules)
        self.first.backward(self.rules)
        return loss

    def _write_slopes(self, examples: Examples, order: Array) -> float:
        store, last = self.store, self.stages[-1]
        task = (self.model.objective, self.space, self.sets, examples, order, last.height)
        centre, spread = store.centre, store.spread_of_targets
        share = 1 / (last.height * (self.clock.feature_unit or 1.0))
        return self.output_slopes(
            *task, centre, spread, last.outputs.ravel(), last.stride, share, last.slopes.ravel()
        )

    def _set_rate(self, rows: int) -> None:
        """A planned run's rate rises briefly and then falls to zero. An open one's is constant."""
        clock, store, rules = self.clock, self.store, self.rules
        rate, store.updates = clock.first_step, store.updates + 1
        if clock.planned_steps:
            done = (clock.steps + rows / 2) / clock.planned_steps
            rate *= max(min(done / WARM_UP, 1 - done), 0.0)
        if self.how.adam:
            rules.columns[network.RATE] = rate = rate * math.sqrt(1 - BETA_2**store.updates)
            rate /= 1 - self.how.momentum**store.updates
        else:
            if l2 := self.model.objective.l2:  # a longer step would overshoot zero ever further
                rate = min(rate, (1 - self.how.momentum) / l2)
            rules.columns[network.RATE] = rate / (1 - self.how.momentum)
        rules.weights[network.RATE] = rules.biases[network.RATE] = rate
        clock.steps += rows
