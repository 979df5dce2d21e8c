"""From a trainer and raw rows to a model. Every way of training comes through `run`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data import Dataset, LabelLists, as_dataset
from ..data.checks import checked_importance
from ..data.multilabel import read_labels
from ..data.profile import Profile
from ..data.source import Expected, Progress, Source, fit_steps
from ..data.split import TooFewRowsError, split
from ..data.table import ColumnOrder
from ..model import Model
from ..model.scoring import expected_by
from ..options import options_of
from .algorithm import Algorithm, Needs
from .job import Hooks, Job
from .naming import name_strongest, watched
from .streaming import Position


class Recipe(NamedTuple):
    """What any trainer comes to, however its pipelines and `OVA` are nested.

    Attributes:
        steps: The feature steps, in order.
        one_versus_all: Whether each class stands against the others.
        threads: How many classes train at once, where they train apart.
    """

    algorithm: Algorithm
    steps: tuple[Any, ...] = ()
    one_versus_all: bool = False
    threads: int | None = None

    @property
    def needs(self) -> Needs:
        return self.algorithm._needs

    @property
    def is_regression(self) -> bool:
        return self.algorithm._is_regression


def run(recipe: Recipe, source: Source, job: Job) -> Model:
    """Hold rows out, fit the steps on the others, and train the algorithm on their features."""
    job = replace(job, per_class=recipe.one_versus_all, threads=job.threads or recipe.threads)
    job = _resuming(recipe, job)
    source, job = _read_for(recipe, source, job)
    algorithm = recipe.algorithm._for_rows(source, recipe.steps, job)
    algorithm._check(job)
    if job.hooks.checkpoint is not None:
        job = _noting(recipe._replace(algorithm=algorithm), job)
    if algorithm._holdout is not None:
        source, job = _holding_out(algorithm, algorithm._holdout, source, job)

    start = job.resumed or job.model
    steps = recipe.steps if start is None else start.features
    if recipe.steps and not steps:
        raise ValueError("the model has no features, so a pipeline cannot continue training it")
    has_names = job.names and recipe.steps and not any(step.mixes for step in steps)
    source, sample = watched(source) if has_names else (source, None)
    features = fit_steps(steps, source)
    model = algorithm._fit(features, job)
    if sample is not None and model.is_linear:
        name_strongest(model, sample(), features.in_memory)
    return model


def path_of(recipe: Recipe, features: Source, threads: int) -> Callable[[float, Progress], Model]:
    """Return what trains a recipe's algorithm at one C after another, as quickly as it can."""
    job = Job(per_class=recipe.one_versus_all, threads=threads)
    if (warm_path := recipe.algorithm._path(features, job)) is not None:
        return warm_path
    rows = Profile.of(features.unexpanded()).rows

    def train_at(C: float, progress: Progress) -> Model:
        own = recipe._replace(algorithm=recipe.algorithm._with_C(C, rows))
        return run(own, features, replace(job, hooks=Hooks(progress=progress)))

    return train_at


def _resuming(recipe: Recipe, job: Job) -> Job:
    checkpoint = job.hooks.checkpoint
    if checkpoint is None or recipe.needs.all_rows:
        return job
    if (saved := checkpoint.load(recipe.algorithm.backend)) is None:
        return job
    at, saved.training.position = Position.of(saved), None
    if at.is_finished and not isinstance(at.recipe["files"], list):
        return job  # only files can be shown to hold the same rows as before
    return replace(job, resumed=saved, position=at)


def _read_for(recipe: Recipe, source: Source, job: Job) -> tuple[Source, Job]:
    """Have the rows read as the model expects them, and data frames' columns matched by name."""
    expected = Expected() if job.model is None else expected_by(job.model)
    if (start := job.resumed or job.model) is not None and start.n_features:
        expected = expected._replace(column_order=expected_by(start).column_order)
    elif not recipe.steps or recipe.steps[0].takes_matrix:
        expected = expected._replace(column_order=ColumnOrder())
    return source.read_as(expected), replace(job, column_order=expected.column_order)


def _noting(recipe: Recipe, job: Job) -> Job:
    """Note what a checkpoint's run is, or hold a resumed run to that."""
    algorithm = recipe.algorithm
    facts = {each.name: getattr(algorithm, each.name) for each in options_of(type(algorithm))}
    del facts["backend"]
    facts = {"trainer": type(algorithm).__name__, **facts, "steps": recipe.steps}
    facts["per_class"] = algorithm._request(job).per_class
    facts |= {"validation": job.validation is not None, "chosen": job.is_chosen}
    at = job.position or Position({}, False, 0)
    at.require_same(facts)
    return replace(job, position=at)


def _holding_out(
    algorithm: Algorithm, share: float, source: Source, job: Job
) -> tuple[Source, Job]:
    """Make a share of the rows the validation set. They stay among the others, with weight 0."""
    source.make_restartable()
    counted = source
    if isinstance(by_class := algorithm.class_weight, dict) and not all(by_class.values()):
        counted = source.map(partial(_without_weightless_classes, by_class))
    profile, regression = Profile.of(counted), algorithm._is_regression
    if not source.holds_all_rows:
        share = min(share, profile.affordable(profile.rows) / profile.rows)
    seed = int(algorithm.seed)
    try:
        held = split(counted, profile, share, seed, regression).held_out
    except TooFewRowsError:  # there may be too few groups, and rows enough
        held = split(counted.map(_without_groups), profile, share, seed, regression).held_out
    classes = None if regression or counted is not source else profile.labels.classes
    job = replace(job, validation=source.take(held), held_out_classes=classes)
    return source.without(held), job


def _without_groups(data: Dataset) -> Dataset:
    return data.with_rows(data.raw, data.y, data.sample_weight, None)


def _without_weightless_classes(by_class: dict[Any, float], data: Dataset) -> Dataset:
    labels = read_labels(data.labels(), len(data))
    if isinstance(labels, LabelLists):
        return data
    counts = np.array([by_class.get(label, 1) != 0 for label in labels.tolist()])
    weights = checked_importance(data.sample_weight, len(data))
    return as_dataset(data, sample_weight=counts * (1.0 if weights is None else weights))
