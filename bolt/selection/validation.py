"""Stratified k-fold cross-validation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, TypeVar

import numpy as np

from bolt_backends.datatypes import Array

from .. import metrics
from ..data import LabelLists, as_dataset
from ..data.labels import encode
from ..data.matrix import as_matrix
from ..data.multilabel import read_labels
from ..errors import DataError
from ..metrics.inputs import weighted_mean
from ..metrics.scores import surprise
from ..model import Model
from ..options import require_choice
from ..parallel import map_in_order, stopper
from ..pipeline import Pipeline
from ..trainer import MLP, OVA
from ..trainer.epochs import Progress
from ..trainer.exact import ExactTrainer
from ..trainer.online import OnlineTrainer
from ..trainer.options import TrainerOptions
from .folds import Fold, deal, featured

Result = TypeVar("Result")

LOWER_IS_BETTER = ("log_loss", "rmse")
REGRESSION_METRICS = ("r2", "rmse")
_METRICS = {
    "classes": ("accuracy", "log_loss", "auc", "f1"),
    "labels": ("precision_at_1", "f1"),
    "regression": REGRESSION_METRICS,
}


@dataclass(frozen=True)
class Scores:
    """A metric on each fold's held-out rows."""

    metric: str
    folds: tuple[float, ...]

    @property
    def mean(self) -> float:
        return float(np.mean(self.folds))

    @property
    def std(self) -> float:
        """The standard deviation between folds."""
        return float(np.std(self.folds, ddof=1))

    @property
    def merit(self) -> float:
        """The mean, signed so that more is better."""
        return -self.mean if self.metric in LOWER_IS_BETTER else self.mean


def cross_validate(
    trainer: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    folds: int = 5,
    metric: str | None = None,
    seed: int = 0,
    times: Any = None,
    threads: int | None = None,
) -> Scores:
    """Train without each fold in turn, and score on it. Held-out rows are given weight 0.

    Args:
        trainer: One of Bolt's, a `Pipeline`, or any whose `train(X, y, sample_weight=...)`
            returns a model with `predict`.
        X: A `Dataset` or a matrix.
        y: Labels or targets.
        sample_weight: A weight for each row, in training and in scoring.
        folds: How many folds. Each has its share of every class. A `Dataset`'s groups stay whole.
        metric: "accuracy" (the default), "log_loss", "auc" or "f1" for classes; "precision_at_1"
            or "f1" for several labels; "r2" or "rmse" for regression. "f1" is the second class's
            of two, and otherwise the mean over classes.
        seed: Decides the folds.
        times: A number or a date for each row. The rows are then cut into `folds` + 1 periods,
            and each after the first is scored by a model of those before it.
        threads: How many folds train at once. By default, one for each core.
    """
    data = as_dataset(X, y, sample_weight)
    trainer = with_task(trainer, data)
    dealt, metric = prepare_folds(trainer, data, folds, metric, seed, times)

    def run(fold: Fold, keep_going: Progress) -> float:
        return score(train_without(suited(bare(trainer), fold), fold, keep_going), fold, metric)

    return Scores(metric, tuple(for_each(dealt, run, threads)))


def prepare_folds(
    trainer: Any, data: Any, count: int, metric: str | None, seed: int, times: Any
) -> tuple[list[Fold], str]:
    steps, trainer = getattr(trainer, "steps", ()), bare(trainer)
    inner = trainer.trainer if isinstance(trainer, OVA) else trainer
    if isinstance(inner, ExactTrainer) and inner.goal(False).nu:
        raise ValueError("the one_class loss has no labels to validate against")
    is_own = isinstance(inner, TrainerOptions)
    regression = inner.is_regression if is_own else metric in REGRESSION_METRICS
    folds = deal(data, count, seed, regression, times)
    if regression:
        kind = "regression"
    else:
        kind = "labels" if isinstance(folds[0].y, LabelLists) else "classes"
    metric = metric or _METRICS[kind][0]
    require_choice(f"the metric for {kind}", metric, _METRICS[kind])
    fewest = {"r2": "two different targets", "auc": "both classes"}.get(metric)
    if fewest and any(len(_distinct(fold.y)) < 2 for fold in folds):
        raise DataError(f"{metric} needs {fewest} in each fold; use fewer folds, or another metric")
    if steps:
        whole = not isinstance(inner, OnlineTrainer)
        folds = [featured(fold, steps, whole) for fold in folds]
    return folds, metric


def with_task(trainer: Any, data: Any) -> Any:
    """Have a trainer that tells its task from the labels do so once, from all of them."""
    if not isinstance(inner := bare(trainer), MLP):
        return trainer
    inner = inner.suited_to(read_labels(data.labels(), len(data)))
    return Pipeline(*trainer.steps, inner) if isinstance(trainer, Pipeline) else inner


def bare(trainer: Any) -> Any:
    return trainer.trainer if isinstance(trainer, Pipeline) else trainer


def for_each(
    jobs: Iterable[Any], run: Callable[[Any, Progress], Result], threads: int | None
) -> list[Result]:
    """Run jobs on threads. Each must call its second argument often, so that Ctrl-C can end it."""
    abandoned = Event()
    return list(map_in_order(lambda job: run(job, stopper(abandoned)), jobs, threads, abandoned))


def suited(trainer: Any, fold: Fold) -> Any:
    """Return the trainer without the weights of classes whose every row the fold holds out."""
    if isinstance(trainer, OVA):
        return replace(trainer, trainer=suited(trainer.trainer, fold))
    if not (isinstance(trainer, TrainerOptions) and isinstance(trainer.class_weight, dict)):
        return trainer
    kept = fold.training.y.take(np.flatnonzero(fold.training.sample_weight))
    gone = set(_distinct(fold.y)) - set(_distinct(kept))
    return replace(
        trainer, class_weight={k: w for k, w in trainer.class_weight.items() if k not in gone}
    )


def _distinct(y: Array | LabelLists) -> Any:
    return np.unique(y.labels if isinstance(y, LabelLists) else y).tolist()


def train_without(trainer: Any, fold: Fold, keep_going: Progress) -> Any:
    data = fold.training
    if fold.steps:
        return Pipeline(*fold.steps, trainer).train(data, progress=keep_going)
    if isinstance(trainer, OVA) and isinstance(trainer.trainer, TrainerOptions):
        return replace(trainer, threads=1).train(data, progress=keep_going)
    if isinstance(trainer, TrainerOptions):
        return trainer.learn_from(data, progress=keep_going, threads=1)
    return trainer.train(as_matrix(data.rows()), data.y, sample_weight=data.sample_weight)


def outputs(model: Any, fold: Fold, method: Callable[[Any], Any]) -> Any:
    """Return what one of a model's methods gives for a fold's held-out rows."""
    own = isinstance(model, Model)
    parts = [method(piece if own else as_matrix(piece)) for piece in fold.pieces()]
    return LabelLists.joined(parts) if isinstance(parts[0], LabelLists) else np.concatenate(parts)


def score(model: Any, fold: Fold, metric: str) -> float:
    y, weights = fold.y, fold.sample_weight
    if metric == "precision_at_1":
        best = outputs(model, fold, lambda X: model.predict_top(X, 1)[0])
        return metrics.precision_at_k(y, best, weights)
    if metric == "log_loss":  # a class that training lacked has the least probability
        chances: Array = outputs(model, fold, model.predict_proba)
        codes = encode(np.asarray(y), model.classes)
        right = np.where(codes < 0, 0.0, chances[np.arange(len(codes)), codes])
        return weighted_mean(surprise(right), weights)
    if metric == "auc":
        if len(model.classes) != 2:
            raise ValueError(f"auc is for two classes, and there are {len(model.classes):,}")
        scores = outputs(model, fold, model.decision_function)
        return metrics.auc(y, scores if scores.ndim == 1 else scores[:, 1] - scores[:, 0], weights)
    predicted = outputs(model, fold, model.predict)
    if metric == "f1":
        if len(model.classes) == 2 and not isinstance(y, LabelLists):
            return metrics.f1(y, predicted, weights, positive=model.classes[1])
        return metrics.f1(y, predicted, weights, average="macro")
    return float(getattr(metrics, metric)(y, predicted, weights))
