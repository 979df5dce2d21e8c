"""`bolt.distributed.train`."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..auto.choices import Choices
from ..auto.plan import named_trainer, takes_raw_rows
from ..auto.training import train_on
from ..data.source import Progress
from ..model import Model
from ..model.state import become
from ..trainer import FTRL, SGD, AdaGrad, AveragedPerceptron, MaxentSGD, PassiveAggressive
from ..trainer.base import recipe_of
from ..trainer.exact import ExactTrainer
from ..trainer.job import Callback, Hooks, Job
from ..trainer.running import run
from ..trainer.streaming import Checkpoints, Status
from .cluster import Cluster
from .exact import SMOOTH_LOSSES, solve_on_cluster
from .online import ClusterExecutor
from .partitions import partitions_of
from .shards import Shards, warn_of_skipped

_MERGEABLE = (SGD, MaxentSGD, AdaGrad, FTRL, PassiveAggressive, AveragedPerceptron)


def train(
    data: Any,
    label: Any = None,
    *,
    trainer: Any = None,
    client: Any = None,
    weight: Any = None,
    multilabel: bool = False,
    model: Model | None = None,
    classes: Any = None,
    validation: Any = None,
    callback: Callback | None = None,
    progress: Progress | None = None,
    monitor: Callable[[Status], object] | None = None,
    checkpoint: Checkpoints | None = None,
    **choices: Any,
) -> Model:
    """Train on a Dask cluster, and return an ordinary model.

    Args:
        data: A path, a glob, a list of them or `Files`; or a Dask array, data frame or series.
        label: The name of the column to learn, or the labels as a Dask array or series.
        trainer: A trainer or a `Pipeline`. What is left out is chosen from a sample of the rows.
        client: A Dask `Client`. By default the current one.
        weight: Sample weights, given as the labels are.
        multilabel: Whether rows have any number of labels.
        model: A model to continue training, in place. It changes only once the whole run is done.
        classes: Fixes the classes.
        validation: A `Dataset` or `(X, y)` in this process, for an online trainer to stop on.
        callback: As in a trainer's `train`.
        progress: Likewise.
        monitor: Likewise.
        checkpoint: Likewise. The client writes it.
        **choices: As in `bolt.train`.
    """
    hooks, chosen = (
        Hooks(callback, progress, monitor, checkpoint),
        Choices(trainer=trainer, **choices),
    )
    job = Job.of(model, classes, validation, hooks)
    check_for_cluster(chosen, job)
    shards = Shards(partitions_of(Cluster(client), data, label, weight, multilabel, model))
    warn_of_skipped(shards.skipped_lines)
    return train_on_shards(shards, chosen, job)


class _Dask:
    """A `Remote` for the rows of `Shards`."""

    def executor(self, trainer: Any, source: Any, job: Job) -> ClusterExecutor:
        return ClusterExecutor(trainer, source, job)

    def solve(self, trainer: Any, source: Any, job: Job) -> Model:
        return solve_on_cluster(trainer, source, job)


def check_for_cluster(choices: Choices, job: Job) -> None:
    """Refuse what a cluster cannot do, before any row is read."""
    if job.model is not None:
        if choices.trainer is None or isinstance(choices.trainer, str):
            raise ValueError("give the trainer, such as SGD(), that is to continue the model")
        if choices.decides or choices.group or choices.time:
            raise ValueError(
                "a model that is continued holds no rows out, to calibrate or to score"
            )
    if choices.trainer is None:
        if job.validation is not None or any(job.hooks._replace(progress=None)):
            raise ValueError("validation, callback, monitor and checkpoint need an online trainer")
        return
    trainer = choices.trainer
    recipe = recipe_of(named_trainer(trainer, False, {}) if isinstance(trainer, str) else trainer)
    settled = [*choices.about_features(), *(["task"] if choices.task else [])]
    if settled and (job.model is not None or recipe.steps):
        raise ValueError(f"{settled[0]} does not apply to a pipeline or a model")
    _require_supported(recipe.algorithm)
    if not isinstance(trainer, str):
        recipe.algorithm._check(job)


def train_on_shards(shards: Shards, choices: Choices, job: Job) -> Model:
    """A model that is continued changes only once the whole run is done."""
    given, trainer = job.model, choices.trainer
    job = replace(job, remote=_Dask(), model=given and copy.copy(given))
    is_open = (
        trainer is None or isinstance(trainer, str) or choices.task or choices.about_features()
    )
    needs_features = shards.is_raw and not (is_open or recipe_of(trainer).steps)
    holds_out = choices.decides or choices.group or choices.time
    if given is None and (is_open or needs_features or holds_out):
        # Linear unless a map is asked for, since a search might choose an `MLP`.
        is_raw_pipeline = takes_raw_rows(trainer)
        features = choices.features or (None if is_raw_pipeline else "linear")
        return train_on(shards, replace(choices, features=features), job)
    model = run(recipe_of(trainer), shards, job)
    if given is not None:
        become(given, model)
    return given or model


def _require_supported(trainer: Any) -> None:
    if isinstance(trainer, ExactTrainer):
        goal = trainer._plain_goal
        if goal.loss not in SMOOTH_LOSSES:
            raise ValueError(
                f"a cluster solves smooth losses, which {goal.loss} is not; "
                "use squared_hinge, log or a squared loss for regression, or train by SGD"
            )
        if trainer.solver == "dual":
            raise ValueError("dual descent visits the rows in turn, so a cluster cannot share it")
    elif type(trainer) not in _MERGEABLE:
        name = getattr(trainer, "__name__", type(trainer).__name__)
        raise ValueError(
            f"{name} cannot train on a cluster, which merges copies of a model or sums "
            "gradients; use SGD, or an exact trainer such as LogisticRegression"
        )
    elif trainer.hogwild or not trainer.shuffle:
        raise ValueError("a cluster shuffles rows among copies; it needs shuffle, and no hogwild")
