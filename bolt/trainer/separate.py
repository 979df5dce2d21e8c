"""One versus all for trainers with no many-class loop: each class on its own, on threads."""

import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from bolt_backends.loops.schedule import Clock

from ..data.labels import signs
from ..data.task import Truth
from ..model import Epoch, LinearModel, Model
from ..model.training import TrainingState
from ..model.weights import WeightStore
from ..parallel import map_in_order, stopper
from .epochs import Progress

# Trains class k's model in place, or returns another. It must call the progress function often.
Learner = Callable[[int, LinearModel, Progress], LinearModel]


def train_separately(
    model: Model, learn: Learner, threads: int | None, progress: Progress | None
) -> None:
    """Train each output as a model of two classes, and put the results back."""
    store, state, classes = model.weights, model.training, model.weights.view.outputs
    store.settle()
    weights = store.matrix(store.view.z)
    weights *= store.view.pending.scale
    store.view.pending.scale = 1.0
    clocks = state.class_clocks or [state.clock.as_dict()] * classes
    abandoned = threading.Event()

    def train_class(k: int) -> LinearModel:
        return learn(k, _member(model, k, clocks[k]), stopper(abandoned))

    histories = []
    for k, member in enumerate(map_in_order(train_class, range(classes), threads, abandoned)):
        w = member.w
        weights[:, k] = w.toarray() if hasattr(w, "toarray") else w
        store.view.biases[k] = member.b
        if isinstance(member, LinearModel):
            clocks[k] = member.training.clock.as_dict()
            state.class_clocks = clocks
            model.objective = member.objective
            histories.append(member.history)
        if progress is not None:
            progress(k + 1, classes)
    state.clock = Clock(**clocks[0])
    _add_history(state, histories)


def versus_rest(truth: Truth, k: int) -> Truth:
    """Return the targets of class k against the others."""
    held, importance = truth.has(k), truth.importance
    if truth.sets.several and truth.sets.emphasis[k] != 1:
        emphasis = np.where(held, truth.sets.emphasis[k] or 1.0, 1.0)
        held &= truth.sets.emphasis[k] > 0
        importance = emphasis if importance is None else emphasis * importance
    return Truth(signs(held), importance)


def _member(model: Model, k: int, clock: dict[str, float]) -> LinearModel:
    store = model.weights
    z, bias = store.matrix(store.view.z)[:, k : k + 1], store.view.biases[k]
    weights = WeightStore.of(z, bias)
    weights.view.pending.squared_length = weights.norms()[1]
    state = replace(model.training, history=[], clock=Clock(**clock), class_clocks=None)
    return LinearModel(weights, np.array([False, True]), model.objective, state)


def _add_history(state: TrainingState, histories: list[list[Epoch]]) -> None:
    """Sum the classes' losses. One that stopped early keeps its last."""
    for epochs in zip_longest(*histories):
        latest = [epoch or history[-1] for epoch, history in zip(epochs, histories, strict=True)]
        checked = [epoch.validation_loss for epoch in latest if epoch.validation_loss is not None]
        loss = sum(epoch.loss for epoch in latest)
        state.add_epoch(latest[0].rows, loss, sum(checked) if checked else None)
