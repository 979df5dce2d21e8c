"""What users can ask of an online trainer, beside `train`."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import FLOAT32, PRECISIONS
from bolt_backends.loops.schedule import Clock

from ..data.source import Source
from ..data.task import Task
from ..model import Model
from ..options import require_choice
from .algorithm import Needs, OnlineAlgorithm
from .base import Trainer
from .batch import require_two_classes
from .executors import executor_for
from .fit import fit
from .incremental import is_plain_batch, learner_for
from .job import Hooks, Job


class OnlineTrainer(OnlineAlgorithm, Trainer):
    """The methods of every trainer that learns a row at a time.

    Examples:
        >>> import bolt
        >>> sgd = bolt.SGD("log")
        >>> model = sgd.start(classes=["ham", "spam"])
        >>> sgd.learn_one({3: 1.0}, "spam", model)
        >>> model.predict_one({3: 1.0})
        'spam'
    """

    def start(
        self, classes: Any = None, dtype: Any = FLOAT32, *, multilabel: bool = False
    ) -> Model:
        """Return a model that has learned nothing, for `learn_one` or incremental `train`.

        Args:
            classes: All the classes, unless the loss is for regression.
            dtype: The weights' precision: float32 or float64.
            multilabel: Whether a row has any number of labels.
        """
        return self._blank(classes, dtype, multilabel, per_class=False)

    def learn_one(self, x: Any, y: Any, model: Model, sample_weight: float = 1.0) -> None:
        """Take one step of an open-ended run. The row is in any form that `predict_one` takes."""
        learner_for(self, model).learn_row(x, y, sample_weight)

    def _blank(self, classes: Any, dtype: Any, multilabel: bool, per_class: bool) -> Model:
        require_choice("dtype", np.dtype(dtype), PRECISIONS)
        job, task = Job.of(None, classes, None, Hooks(), per_class=per_class), Task()
        self._check(job)
        if job.classes is not None:
            require_two_classes(job.classes)
            task = Task(None, self._request(job).per_class, multilabel).over(job.classes)
        elif multilabel or not self._is_regression:
            raise ValueError("name the classes, as in start(classes=[0, 1])")
        return self._new_model(task, np.dtype(dtype), fixed=True)

    def _train(self, X: Any, y: Any, sample_weight: Any, job: Job) -> Model:
        """A small batch that brings nothing new takes the path of `learn_one`."""
        is_bare = job.classes is None and job.validation is None and not any(job.hooks)
        if job.model is not None and is_bare and self._takes_one_pass and is_plain_batch(X, y):
            if learner_for(self, job.model).learn_batch(X, y, sample_weight):
                return job.model
        return super()._train(X, y, sample_weight, job)

    @cached_property
    def _takes_one_pass(self) -> bool:
        """Whether incremental training is one pass on one thread, and no more."""
        one_pass = self.epochs in (None, 1) and self.tol is None and self.holdout is None
        alike = self._has_many_class_loop and self.threads == 1 and self.class_weight != "balanced"
        return self._is_incremental(True) and one_pass and alike

    def _fit(self, source: Source, job: Job) -> Model:
        if job.remote is None:
            executor = executor_for(self, job)
        else:
            executor = job.remote.executor(self, source, job)
        return fit(self, job.model, source, executor, job)


class Regularized(OnlineTrainer):
    """An online trainer that has a regularization strength, `reg`."""

    @abstractmethod
    def _reg_for(self, clock: Clock) -> float:
        """Return `reg`, or the default that suits the clock's units."""

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(C=True)

    def _with_C(self, C: float, rows: int) -> Self:
        return replace(self, reg=1 / (C * rows))  # type: ignore[call-arg]

    def _chosen_options(self, model: Model | None, epochs: int) -> dict[str, Any]:
        reg = {} if model is None else {"reg": self._reg_for(model.training.clock)}
        return super()._chosen_options(model, epochs) | reg
