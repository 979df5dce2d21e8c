"""`bolt.distributed.train`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bolt_backends.datatypes import FLOAT32

from ..auto.choices import Choices
from ..auto.recipe import scaled, unscale
from ..auto.summary import Summary
from ..data import Dataset, as_dataset
from ..data.expanded import through_steps
from ..model import Model
from ..pipeline import Pipeline, name_strongest
from ..trainer import FTRL, OVA, SGD, AdaGrad, AveragedPerceptron, MaxentSGD, PassiveAggressive
from ..trainer.batch import Request, given_classes
from ..trainer.epochs import Callback, Progress
from ..trainer.exact import ExactTrainer
from .census import classes_of
from .choosing import Recipe, choose, features_chosen, require_possible
from .cluster import Cluster
from .exact import SMOOTH_LOSSES, ExactRun
from .fitting import fitted
from .online import OnlineRun
from .parts import SAMPLE_ROWS, Parts, warn_of_skipped
from .sources import source_of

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
    **choices: Any,
) -> Any:
    """Train on a Dask cluster, and return an ordinary model.

    Args:
        data: A path, a glob, a list of them or `Files`; or a Dask array, data frame or series.
        label: The name of the column to learn, or the labels as a Dask array or series.
        trainer: A trainer or a `Pipeline`. What is left out is chosen from a sample of the rows.
        client: A Dask `Client`. By default the current one.
        weight: Sample weights, given as the labels are.
        multilabel: Whether rows have any number of labels.
        model: A model to carry on from, in place. It changes only once the whole run is done.
        classes: As in a trainer's `train`, and so are `callback` and `progress`.
        validation: A `Dataset` or `(X, y)` in this process, for an online trainer to stop on.
        **choices: As in `bolt.train`, but for those that need held-out rows.
    """
    job = Job(Choices(trainer=trainer, **choices), model, classes, validation, callback, progress)
    parts = Parts(source_of(Cluster(client), data, label, weight, multilabel, model))
    warn_of_skipped(parts.skipped_lines)
    return job.run(parts)


@dataclass
class Job:
    """A call's arguments, which are checked before any row is read."""

    choices: Choices
    model: Model | None = None
    classes: Any = None
    validation: Any = None
    callback: Callback | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        require_possible(self.choices)
        self.trainer = self.choices.trainer
        settled = features_chosen(self.choices)
        if not isinstance(self.model, Model | None):
            raise TypeError(f"model must be one of Bolt's, not {type(self.model).__name__}")
        if self.model is not None and self.trainer is None:
            raise ValueError("give the trainer that is to carry on from the model")
        if settled and (self.model is not None or isinstance(self.trainer, Pipeline)):
            raise ValueError(f"{settled[0]} does not apply to a pipeline or a model")
        if self.trainer is not None:
            self._runner(self._given().trainer, ())

    def run(self, parts: Parts) -> Model:
        chooses = self.trainer is None or features_chosen(self.choices) or parts.is_raw
        recipe, fixed = self._given(), self.classes is not None
        if chooses and self.model is None and not recipe.steps:
            recipe = choose(parts, self.choices)
        steps, rows = fitted(recipe.steps, parts), sum(parts.heights)
        sample = [parts.sample(parts.affordable(SAMPLE_ROWS), 0)] if steps else []
        if steps:
            parts.transform(steps)
        if recipe.scales is not None:
            parts.apply(scaled, recipe.scales)
        if self.choices.task == "classes" and not fixed:
            self.classes = classes_of(parts)  # however much they look like amounts
        model = self._runner(recipe.trainer, steps)(parts, self.model)
        unscale(model, recipe.scales)
        model.training.classes_fixed &= fixed or self.model is not None
        if steps:
            model.features, model.layout = steps, (self.model or parts).layout or parts.layout
        if steps and model.is_linear:
            name_strongest(model, sample)
        if recipe.chosen is not None:
            model.weights = model.weights.in_precision(FLOAT32) if steps else model.weights
            model.summary = Summary.of(recipe.chosen, model, rows, None, False)
        if self.model is not None:
            self.model.become(model)
        return self.model or model

    def _given(self) -> Recipe:
        is_pipeline = isinstance(self.trainer, Pipeline)
        steps = self.trainer.steps if is_pipeline else ()
        if self.model is not None and steps and not self.model.features:
            raise ValueError("the model has no features, so a pipeline cannot carry on from it")
        steps = steps if self.model is None else self.model.features
        return Recipe(steps, self.trainer.trainer if is_pipeline else self.trainer)

    def _runner(self, given: Any, steps: Any) -> Callable[[Parts, Model | None], Model]:
        """Return what trains by this trainer, or refuse it."""
        trainer = given.trainer if isinstance(given, OVA) else given
        _require_supported(trainer)
        if self.classes is not None and trainer.is_regression:
            raise ValueError("the trainer's loss is for regression, so it takes no classes")
        request = Request(
            trainer.is_regression,
            isinstance(given, OVA) or trainer.compares_classes,
            trainer.class_weight,
            None if self.classes is None else given_classes(self.classes),
        )
        if isinstance(trainer, ExactTrainer):
            if self.validation is not None or self.callback is not None:
                raise ValueError("validation and callback are for online trainers")
            return ExactRun(trainer, request, self.progress).train
        if self.model is not None:
            trainer._check_can_continue(self.model, request.classes)
        request = replace(request, feed=trainer.is_feed(self.model is not None))
        held = self.validation
        if steps and held is not None:
            held = through_steps(steps, held if isinstance(held, Dataset) else as_dataset(*held))
        return OnlineRun(trainer, request, held, self.callback, self.progress).train


def _require_supported(trainer: Any) -> None:
    if isinstance(trainer, ExactTrainer):
        goal = trainer.goal(False)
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
        raise ValueError(
            "a cluster deals rows at random to copies; it needs shuffle, and no hogwild"
        )
    elif trainer.holdout is not None:
        raise ValueError("a cluster has no holdout; give a validation set, or tol")
