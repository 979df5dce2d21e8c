"""A neural network's steps: a batch goes forward, its gradients come back, and each layer moves.

Matrices have a row for each example of the batch. The update rules are in
`bolt_backends.loops.network`.
"""

import math
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.interface import Backend, stride_of
from bolt_backends.loops import network
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.columns import Scaling, write_scaled
from bolt_backends.loops.examples import Examples

from ..data.matrix import INT32, chunk_slices
from ..errors import DataError
from ..memory import aligned_zeros
from ..model.layers import ACTIVATIONS, activate, padded
from ..model.losses import class_space
from ..model.network import Network
from ..model.network_weights import NetworkWeights
from ..parallel import serial_blas

MOST_ENTRIES = 2**31 - 2  # in a sparse batch
BETA_2, EPSILON, FLOOR = 0.999, 1e-8, 1e-15
THREADED_PRODUCT = 1 << 23  # multiplications; fewer gain nothing from threads
WARM_UP = 0.02  # of a planned run; steps grow to their full size over it


class Rules(NamedTuple):
    """The constants of a step: for dense weights, for biases, and for a sparse layer's columns."""

    weights: Array
    biases: Array
    columns: Array


class Stage:
    """Layer k, with room for a batch's outputs and for the loss's slopes by them."""

    def __init__(self, store: NetworkWeights, k: int, backend: Backend) -> None:
        self.store, self.backend, self.layer = store, backend, store.layers[k]
        self.activation = store.activation if k + 1 < len(store.layers) else "identity"
        self.height, self.stride = 0, padded(self.layer.units)
        self.weights, self.biases = self.layer.moving()
        inputs = len(self.layer.w) if k else 0 if store.is_sparse else store.slots
        self.gradient = aligned_zeros((inputs, self.stride), store.precision)
        self.bias_gradient = np.zeros(self.stride, store.precision)
        self.used = np.s_[:, : stride_of(self.layer.units)]  # one unit is far quicker unpadded
        self.w = self.layer.weights[0, :inputs]
        self.pass_back = backend.bind(network.pass_back, store.precision)
        self.move = backend.bind(network.step_parameters, store.precision)

    def resize(self, height: int) -> None:
        self.height = height
        self.outputs, self.slopes = aligned_zeros((2, height, self.stride), self.store.precision)

    def multiply(self, x: Array) -> None:
        np.matmul(x, self.w[self.used], out=self.outputs[self.used])
        self.activate()

    def activate(self) -> None:
        activate(self.outputs, self.biases.w, self.activation, self.backend)

    def move_biases(self, rules: Rules) -> None:
        """Take the slopes back through the activation, and step the biases by them."""
        arrays, kind = (self.slopes.ravel(), self.outputs.ravel()), ACTIVATIONS[self.activation]
        self.pass_back(*arrays, self.height, self.stride, kind, self.bias_gradient)
        self.move(rules.biases, self.biases, self.stride, self.bias_gradient)

    def move_weights(self, x: Array, rules: Rules) -> None:
        np.matmul(x.T, self.slopes[self.used], out=self.gradient[self.used])
        self.move(rules.weights, self.weights, self.gradient.size, self.gradient.ravel())


class Upper(Stage):
    """A layer that takes another's outputs."""

    def forward(self, below: Stage) -> None:
        self.multiply(below.outputs[:, : len(self.w)])

    def backward(self, below: Stage, rules: Rules) -> None:
        self.move_biases(rules)
        units = max(self.layer.units, 2)  # NumPy does not give BLAS an outer product
        np.matmul(self.slopes[:, :units], self.w[:, :units].T, out=below.slopes[:, : len(self.w)])
        self.move_weights(below.outputs[:, : len(self.w)], rules)


class DenseInput(Stage):
    """A first layer that takes rows in full."""

    def resize(self, height: int) -> None:
        super().resize(height)
        self.x = aligned_zeros((height, len(self.w)), self.store.precision)

    def forward(self, rows: Rows, order: Array) -> None:
        store = self.store
        scaling = Scaling(store.centres, store.scales, store.limit, len(self.w))
        gather = self.backend.bind(write_scaled, store.precision)
        gather(rows, order, self.height, scaling, self.x.ravel())
        self.multiply(self.x)

    def backward(self, rules: Rules) -> None:
        self.move_biases(rules)
        self.move_weights(self.x, rules)


class SparseInput(Stage):
    """A first layer that takes only the batch's non-zeros, column by column."""

    def __init__(self, store: NetworkWeights, k: int, backend: Backend) -> None:
        super().__init__(store, k, backend)
        self.counts = np.zeros(store.slots, INT32)

    def forward(self, rows: Rows, order: Array) -> None:
        precision, size = self.store.precision, (rows.starts[1:][order] - rows.starts[order]).sum()
        if size > MOST_ENTRIES:
            raise DataError(f"a batch has over {MOST_ENTRIES:,} non-zeros; lower batch_size")
        seen, starts, owners = np.empty((3, size + 1), INT32)
        by = network.Transposed(seen, starts, np.empty(size, precision), owners)
        transpose = self.backend.bind(network.transpose_batch, precision)
        self.batch = by, transpose(rows, order, self.height, self.store.scales, self.counts, by)
        self.outputs[:] = 0
        multiply = self.backend.bind(network.multiply_columns, precision)
        multiply(*self.batch, self.weights.w, self.stride, self.outputs.ravel())
        self.activate()

    def backward(self, rules: Rules) -> None:
        self.move_biases(rules)
        move = self.backend.bind(network.step_columns, self.store.precision)
        slopes, room = self.slopes.ravel(), self.bias_gradient
        move(*self.batch, rules.columns, self.weights, self.stride, slopes, self.height, room)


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
            batches = chunk_slices(size, self.how.batch_size)
            return sum(self.step(examples, order[chunk]) for chunk in batches)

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
        rate, store.updates = clock.initial_rate, store.updates + 1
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
