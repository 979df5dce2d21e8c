"""A neural net's steps: a batch goes forward, its slopes come back, and each layer moves.

The rules are in `bolt_backends.loops.network`. Matrices have a row for each example of the batch.
"""

import math
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.interface import Backend
from bolt_backends.loops import network
from bolt_backends.loops.class_losses import LabelSets
from bolt_backends.loops.columns import Scaling, write_scaled
from bolt_backends.loops.examples import Examples

from ..data.columns import scaled_rows
from ..data.matrix import INT32, spans
from ..memory import aligned_zeros
from ..model.generalized import class_space
from ..model.layers import ACTIVATIONS, activate, padded, sparse_product
from ..model.network import Network
from ..parallel import serial_blas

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
        self.model, self.how, self.sets, self.backend = model, how, sets, backend
        store = self.store = model.weights
        self.clock = model.training.clock
        self.layers, precision = store.layers, store.precision
        self.moving = [layer.moving() for layer in self.layers]
        self.space = class_space(store.view.outputs, precision)
        rest = (1 - how.momentum) * how.adam
        rule = [0, model.objective.l2, how.momentum, rest, BETA_2, 1 - BETA_2, EPSILON, FLOOR]
        self.rule, self.bias_rule, self.sparse_rule = np.array([rule] * 3, precision)
        self.bias_rule[network.DECAY] = 0
        self.sparse_rule[[network.BETA_1, network.REST_1]] = 0, how.adam
        inputs = [0 if store.is_sparse else store.slots, *store.hidden]
        self.gradients = [
            aligned_zeros((size, padded(layer.units)), precision)
            for size, layer in zip(inputs, self.layers, strict=True)
        ]
        self.bias_gradients = [np.zeros(padded(layer.units), precision) for layer in self.layers]
        self.height, self.counts = 0, np.zeros(store.slots * store.is_sparse, INT32)
        self.gather = backend.bind(write_scaled, precision)
        self.output_slopes = backend.bind(network.write_output_slopes, precision)
        self.pass_back = backend.bind(network.pass_back, precision)
        self.move = backend.bind(network.step_parameters, precision)
        self.move_columns = backend.bind(network.step_columns, precision)

    def __call__(self, examples: Examples, order: Array, size: int) -> float:
        total, largest = 0.0, max(gradient.size for gradient in self.gradients)
        is_small = largest * min(size, self.how.batch_size) < THREADED_PRODUCT
        threads = serial_blas() if is_small and size > 1 else nullcontext()
        with threads, np.errstate(all="ignore"):  # the caller checks the loss
            for span in spans(size, self.how.batch_size):
                total += self.step(examples, order[span])
        return total

    def step(self, examples: Examples, order: Array) -> float:
        if len(order) != self.height:
            self._make_room(len(order))
        rows = self.forward(examples.rows, order)
        loss = self.backward(examples, order)
        self._set_rate(len(order))
        for (weights, biases), gradient, bias_gradient in zip(
            self.moving, self.gradients, self.bias_gradients, strict=True
        ):
            self.move(self.rule, weights, 0, gradient.size, gradient.ravel())
            self.move(self.bias_rule, biases, 0, len(bias_gradient), bias_gradient)
        if self.store.is_sparse:
            self._move_sparse(rows)
        return loss

    def _make_room(self, height: int) -> None:
        precision, self.height = self.store.precision, height
        self.own_order = np.arange(height, dtype=INT32)
        self.outputs, self.slopes = (
            [aligned_zeros((height, padded(layer.units)), precision) for layer in self.layers]
            for _ in range(2)
        )
        first = aligned_zeros((height, len(self.gradients[0])), precision)
        hidden = zip(self.outputs, self.store.hidden, strict=False)
        self.inputs = [first, *(z[:, :units] for z, units in hidden)]

    def forward(self, rows: Rows, order: Array) -> Rows:
        """Fill in each layer's outputs. Return the rows that a sparse first layer took."""
        store, x = self.store, self.inputs[0]
        if store.is_sparse:
            rows = scaled_rows(rows, order, store.scales)
            weights = self.layers[0].weights[0]
            sparse_product(rows, self.own_order, weights, self.outputs[0], self.backend)
        else:
            scaling = Scaling(store.centres, store.scales, store.limit, x.shape[1])
            self.gather(rows, order, len(order), scaling, x.ravel())
        for k, (layer, x, z) in enumerate(zip(self.layers, self.inputs, self.outputs, strict=True)):
            if k or not store.is_sparse:
                np.matmul(x, layer.weights[0, : x.shape[1]], out=z)
            activate(z, layer.biases[0], self._activation(k), self.backend)
        return rows

    def backward(self, examples: Examples, order: Array) -> float:
        """Fill in the slopes and the gradients of the batch's mean loss. Return its total loss."""
        store, scores, height = self.store, self.outputs[-1], self.height
        task = (self.model.objective, self.space, self.sets)
        batch = (examples, order, height, store.centre, store.spread_of_targets)
        share = 1 / (height * self.clock.feature_unit)
        loss: float = self.output_slopes(
            *(task + batch), scores.ravel(), scores.shape[1], share, self.slopes[-1].ravel()
        )
        for k in reversed(range(len(self.layers))):
            slopes, kind = self.slopes[k], ACTIVATIONS[self._activation(k)]
            self.pass_back(
                slopes.ravel(),
                self.outputs[k].ravel(),
                height,
                slopes.shape[1],
                kind,
                self.bias_gradients[k],
            )
            np.matmul(self.inputs[k].T, slopes, out=self.gradients[k])
            if k:
                weights = self.layers[k].weights[0]
                np.matmul(slopes, weights.T, out=self.slopes[k - 1][:, : len(weights)])
        return loss

    def _activation(self, layer: int) -> str:
        return self.store.activation if layer + 1 < len(self.layers) else "identity"

    def _set_rate(self, rows: int) -> None:
        """A planned run's rate rises briefly and then falls to zero. An open one's is constant."""
        clock, store = self.clock, self.store
        rate, store.updates = clock.first_step, store.updates + 1
        if clock.planned_steps:
            done = (clock.steps + rows / 2) / clock.planned_steps
            rate *= max(min(done / WARM_UP, 1 - done), 0.0)
        if self.how.adam:
            self.sparse_rule[network.RATE] = rate = rate * math.sqrt(1 - BETA_2**store.updates)
            rate /= 1 - self.how.momentum**store.updates
        else:
            if l2 := self.model.objective.l2:  # a longer step would overshoot zero ever further
                rate = min(rate, (1 - self.how.momentum) / l2)
            self.sparse_rule[network.RATE] = rate / (1 - self.how.momentum)
        self.rule[network.RATE] = self.bias_rule[network.RATE] = rate
        clock.steps += rows

    def _move_sparse(self, rows: Rows) -> None:
        size, slopes = len(rows.values) + 1, self.slopes[0]
        seen, owners = np.empty((2, size), INT32)
        by = network.Transposed(self.counts, seen, np.empty(size, slopes.dtype), owners)
        layer = (self.sparse_rule, self.moving[0][0], slopes.shape[1])
        batch = (rows, self.own_order, rows.height, slopes.ravel())
        self.move_columns(*(layer + batch), by, self.bias_gradients[0])
