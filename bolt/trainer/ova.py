"""One versus all."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from bolt_backends.datatypes import FLOAT32
from bolt_backends.loops.losses import JOINT_LOSSES, REGRESSION_LOSSES, Loss

from ..model import Model
from ..options import configurable, option
from ..parallel import thread_count
from .algorithm import Algorithm
from .base import Trainer, recipe_of
from .online import OnlineTrainer
from .running import Recipe
from .sgd import SGD


@configurable()
class OVA(Trainer):
    """Trains each class against all the others, with a trainer for two classes.

    Around `SGD` all classes share one pass over the data, and around `PEGASOS` they take it on
    threads. The model is the one that separate runs would give, except that early stopping goes by
    the classes' total loss.

    Examples:
        >>> import bolt
        >>> model = bolt.OVA(bolt.SGD()).train([[1, 0], [0, 1], [-1, -1]], ["a", "b", "c"])
        >>> model.predict([[0, 2]]).tolist()
        ['b']
    """

    trainer: Any = option(
        SGD(),
        "One of Bolt's, a pipeline, or any object whose `train(X, y)` returns a model with `w` and "
        "`b`. Its `class_weight` names the many classes.",
    )
    threads: int | None = option(
        None, "How many classes train at once, where they train apart. By default, one a core."
    )

    def __post_init__(self) -> None:
        thread_count(self.threads)
        is_trainer = callable(getattr(self.trainer, "train", None))
        if (
            not is_trainer
            or isinstance(self.trainer, type)
            or recipe_of(self.trainer).one_versus_all
        ):
            raise TypeError(
                f"OVA takes a trainer for two classes, such as SGD(), not {self.trainer}"
            )
        if self._recipe.algorithm._loss_code in (*REGRESSION_LOSSES, *JOINT_LOSSES, Loss.ONE_CLASS):
            raise ValueError("OVA takes a trainer whose loss is for two classes")

    def start(self, classes: Any, dtype: Any = FLOAT32, *, multilabel: bool = False) -> Model:
        """Return a model that has learned nothing, as the trainer's `start` does."""
        if self._recipe.steps:
            raise ValueError("a pipeline must fit its steps, so it starts with train")
        return self._online._blank(classes, dtype, multilabel, per_class=True)

    def learn_one(self, x: Any, y: Any, model: Model, sample_weight: float = 1.0) -> None:
        """Take one step, as the trainer's `learn_one` does."""
        self._online.learn_one(x, y, model, sample_weight)

    @cached_property
    def _online(self) -> OnlineTrainer:
        if not isinstance(algorithm := self._recipe.algorithm, OnlineTrainer):
            raise ValueError("only an online trainer learns a row at a time")
        return algorithm

    @property
    def _recipe(self) -> Recipe:
        return recipe_of(self.trainer)._replace(one_versus_all=True, threads=self.threads)

    def _around(self, algorithm: Algorithm) -> Trainer:
        return replace(self, trainer=self.trainer._around(algorithm))
