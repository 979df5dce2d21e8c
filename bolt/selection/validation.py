"""Stratified k-fold cross-validation. A fold gives rows weight 0, so the matrix is never copied."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset, LabelLists, as_dataset
from ..data.checks import checked_importance
from ..data.labels import describe
from ..data.matrix import as_held, as_matrix, chunk_slices, rows_worth
from ..data.multilabel import as_lists, read_labels
from ..data.profile import LabelCounts, Profile
from ..data.source import Memory, Progress, Source, as_source, fit_steps
from ..data.split import Apart, Split
from ..data.split import folds as split_into_folds
from ..data.table import is_raw
from ..data.task import CLASSIFICATION, MULTILABEL, REGRESSION
from ..errors import DataError
from ..metrics.table import METRICS, HeldOut, metrics_for
from ..model import Model
from ..options import require_choice, require_count
from ..parallel import map_in_order, stopper
from ..trainer.base import Foreign, for_labels, recipe_of
from ..trainer.job import Hooks, Job
from ..trainer.running import Recipe, run

Result = TypeVar("Result")
_CHUNK_WORK = 1 << 20


@dataclass(frozen=True)
class Scores:
    """What `cross_validate` found.

    Attributes:
        metric: The metric's name.
        folds: Its value on each fold's held-out rows.

    Examples:
        >>> import bolt
        >>> bolt.cross_validate(bolt.LinearSVM(), [[1.0], [-1.0]] * 10, [1, 0] * 10).mean
        1.0
    """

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
        return -self.mean if METRICS[self.metric].lower_is_better else self.mean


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
        X: A `Dataset`, a matrix, or raw rows for a pipeline. A stream is loaded.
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
    plan = Folds.of(trainer, as_source(X, y, sample_weight), folds, metric, seed, times)

    def score_fold(fold: Fold, keep_going: Progress) -> float:
        return fold.score(fold.train(fold.recipe, keep_going), plan.metric)

    return Scores(plan.metric, tuple(for_each(plan.folds, score_fold, threads)))


class Fold(NamedTuple):
    """One fold.

    Attributes:
        recipe: What trains on it, which has no steps.
        features: Every row's, from steps that were fitted without the rows of weight 0.
        held_out: The numbers of the rows to score. `y` and `weights` are theirs.
    """

    recipe: Recipe
    features: Source
    held_out: Array
    y: Array | LabelLists
    weights: Array | None

    def train(self, recipe: Recipe, keep_going: Progress) -> Any:
        return run(recipe, self.features, Job(hooks=Hooks(progress=keep_going), threads=1))

    def outputs(self, model: Any, method: Callable[[Any], Any]) -> Any:
        """Return what one of a model's methods gives for the held-out rows, a few at a time."""
        size = rows_worth(as_held(self.features.unexpanded().whole().raw), _CHUNK_WORK)
        chunks = (
            self.features.take(self.held_out[own]) for own in chunk_slices(len(self.held_out), size)
        )
        is_own = isinstance(model, Model)
        parts = [method(each if is_own else as_matrix(each.whole().rows())) for each in chunks]
        return (
            LabelLists.joined(parts) if isinstance(parts[0], LabelLists) else np.concatenate(parts)
        )

    def score(self, model: Any, metric: str) -> float:
        return METRICS[metric].of(
            HeldOut(model, self.y, self.weights, partial(self.outputs, model))
        )


class Folds(NamedTuple):
    """A trainer whose task is settled, its folds, the metric, and how many rows have weight."""

    trainer: Any
    folds: list[Fold]
    metric: str
    rows: int

    @classmethod
    def of(
        cls, trainer: Any, source: Source, count: int, metric: str | None, seed: int, times: Any
    ) -> "Folds":
        require_count("folds", count, 2)
        require_count("seed", seed, 0)
        data = source.whole()
        data = data if is_raw(data.raw) else data.with_checked_rows()
        labels = read_labels(data.labels(), len(data))
        weights = checked_importance(data.sample_weight, len(data))
        source = Memory(as_dataset(data, labels, weights))
        profile = Profile.of(source)
        trainer = for_labels(trainer, lambda: profile.labels)
        recipe = recipe_of(trainer)
        task = _task_of(recipe, profile.labels, metric)
        metric = metric or metrics_for(task)[0]
        require_choice(f"the metric for {task}", metric, metrics_for(task))
        apart = Apart(times=None if times is None else _times_of(np.asarray(times), len(data)))
        splits = split_into_folds(source, profile, count, seed, task == REGRESSION, apart)
        if task == CLASSIFICATION and times is None:
            _require_repeated_classes(profile.labels)
        if (needs := METRICS[metric].needs) is not None:
            if any(len(np.unique(np.asarray(labels)[each.held_out])) < 2 for each in splits):
                raise DataError(
                    f"{metric} needs {needs} in each fold; use fewer folds, or another metric"
                )
        return cls(trainer, [_fold(recipe, source, each) for each in splits], metric, profile.rows)


def _fold(recipe: Recipe, source: Memory, parts: Split) -> Fold:
    data, held = source.in_memory, parts.held_out
    is_left_out = np.ones(len(data), bool)
    is_left_out[parts.training] = False
    features = fit_steps(recipe.steps, source.without(np.flatnonzero(is_left_out)))
    if features.in_memory is not None or recipe.needs.all_rows:
        features = Memory(features.whole().with_checked_rows())
    algorithm, y = recipe.algorithm, data.y.take(held)
    if isinstance(by_class := algorithm.class_weight, dict):  # a fold may hold out a whole class
        gone = set(as_lists(y).labels.tolist()) - set(
            as_lists(data.y.take(parts.training)).labels.tolist()
        )
        algorithm = replace(
            algorithm, class_weight={k: w for k, w in by_class.items() if k not in gone}
        )
    weights = None if data.sample_weight is None else data.sample_weight[held]
    return Fold(
        recipe._replace(algorithm=algorithm, steps=()), features.with_features(()), held, y, weights
    )


def _task_of(recipe: Recipe, labels: LabelCounts, metric: str | None) -> str:
    """Another library's trainer does not declare its task, so the metric tells."""
    if not recipe.needs.labels:
        raise ValueError("the one_class loss has no labels to validate against")
    is_foreign = isinstance(recipe.algorithm, Foreign)
    if recipe.is_regression or (is_foreign and metric in metrics_for(REGRESSION)):
        return REGRESSION
    return MULTILABEL if labels.multilabel else CLASSIFICATION


def _times_of(times: Array, height: int) -> Callable[[Dataset], Array]:
    if times.shape != (height,) or times.dtype.kind not in "iufM" or (times != times).any():
        raise DataError(f"times must be a number or a date for each of the {height:,} rows")
    return lambda data: times


def _require_repeated_classes(labels: LabelCounts) -> None:
    classes = labels.classes
    if classes is None or np.count_nonzero(labels.rows > 1) < 2 <= len(classes):
        among = "" if classes is None else f", among {describe(classes)}"
        raise DataError(
            f"folds need two classes of two rows or more{among}; "
            "for a numeric target, choose a regression such as Ridge (-c ridge)"
        )


def for_each(
    jobs: Iterable[Any], run: Callable[[Any, Progress], Result], threads: int | None
) -> list[Result]:
    """Run jobs on threads. Each must call its second argument often, so that Ctrl-C can end it."""
    abandoned = Event()
    return list(map_in_order(lambda job: run(job, stopper(abandoned)), jobs, threads, abandoned))
