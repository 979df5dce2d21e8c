"""What every trainer is to its users, and to the rest of Bolt."""

from collections.abc import Callable
from typing import Any, cast

from bolt_backends.datatypes import Array
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.schedule import Objective
from bolt_backends.registry import get_backend

from ..data import Dataset
from ..data.matrix import as_matrix, take_rows
from ..data.profile import LabelCounts
from ..data.source import Progress, Source, as_source
from ..model import Model
from ..model.linear import new_model
from ..options import configurable
from ..parallel import map_in_order
from .algorithm import Algorithm, Needs
from .batch import prepare, versus_rest
from .job import Callback, Hooks, Job
from .running import Recipe, run
from .streaming import Checkpoints, Status


class Trainer:
    """An immutable recipe for a model: an algorithm, or a `Pipeline` or an `OVA` around a trainer.

    Examples:
        >>> import bolt
        >>> trainer = bolt.Pipeline(bolt.features.HashText(), bolt.OVA(bolt.SGD()))
        >>> trainer.train(["good film", "bad film"], ["yes", "no"]).predict(["good"]).tolist()
        ['yes']
    """

    def train(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        model: Model | None = None,
        classes: Any = None,
        validation: Dataset | Source | tuple[Any, ...] | None = None,
        callback: Callback | None = None,
        progress: Progress | None = None,
        monitor: Callable[[Status], object] | None = None,
        checkpoint: Checkpoints | None = None,
        names: bool = True,
    ) -> Model:
        """Train a new model, or continue training one in place. Return the model.

        It is a `LinearModel` for two classes or a regression, and otherwise a
        `GeneralizedLinearModel`. A trainer for two classes takes more by one versus all.

        Args:
            X: A `Dataset`, a stream, a data frame, a SciPy sparse matrix, or what NumPy reads as a
                matrix; for a pipeline, what its first step takes. An exact trainer loads a stream.
            y: For each row a label, a target or a list of labels; or a matrix of 0 and 1.
            sample_weight: A weight for each row, which multiplies its loss.
            model: The model to continue, with its own steps as they were fitted. Bad input leaves
                it as it was, but a stream's leaves what was learned before it. For an exact
                trainer it is a warm start, which saves time and does not change the optimum.
            classes: Fixes the classes. Otherwise the model grows as batches bring new ones.
            validation: For online trainers: a `Dataset`, or `(X, y)`, to stop early on. The best
                epoch's weights are kept.
            callback: For online trainers: called as `callback(model, epoch)` after each epoch.
                True stops the run.
            progress: Called as `progress(done, planned)` many times a second. Online trainers count
                rows. Planned is 0 where it is not known.
            monitor: For online trainers: called with a `Status` after each chunk.
            checkpoint: For online trainers: a `Checkpoint` that saves the run now and then, or
                resumes it.
            names: Whether a pipeline's model keeps the training words behind its strongest columns.
        """
        hooks = Hooks(callback, progress, monitor, checkpoint)
        job = Job.of(model, classes, validation, hooks, names=names)
        return self._train(X, y, sample_weight, job)

    def _train(self, X: Any, y: Any, sample_weight: Any, job: Job) -> Model:
        return run(self._recipe, as_source(X, y, sample_weight), job)

    @property
    def _recipe(self) -> Recipe:
        """An algorithm is its own recipe. Other trainers add to that of the one within them."""
        return Recipe(cast(Algorithm, self))

    def _around(self, algorithm: Algorithm) -> "Trainer":
        """Return the same trainer with another algorithm at its heart."""
        return cast(Trainer, algorithm)


@configurable()
class Foreign(Algorithm, Trainer):
    """Another library's trainer: any object whose `train(X, y)` returns a model."""

    trainer: Any

    @property
    def _loss_code(self) -> int:
        return int(Loss.HINGE)

    @property
    def _needs(self) -> Needs:
        return Needs(all_rows=True)

    def _fit(self, source: Source, job: Job) -> Model:
        data = source.whole()
        has_classes = job.classes is not None and not job.per_class
        if job.model or job.validation or has_classes or any(job.hooks._replace(progress=None)):
            raise ValueError(f"{type(self.trainer).__name__} is given only rows and their weights")
        if job.per_class:
            return job.equip(self._one_versus_all(data, job), source)
        model = self._trained(as_matrix(data.rows()), data.labels(), data.sample_weight)
        if source.features and not isinstance(model, Model):
            raise TypeError("a pipeline's trainer must return one of Bolt's models")
        return job.equip(model, source) if source.features else cast(Model, model)

    def _trained(self, matrix: Any, y: Any, weights: Array | None) -> Any:
        return self.trainer.train(
            matrix, y, **({} if weights is None else {"sample_weight": weights})
        )

    def _one_versus_all(self, data: Dataset, job: Job) -> Model:
        """Gather the `w` and `b` of a model for each class."""
        task, batch = prepare(data, None, self._request(job), get_backend())
        objective = Objective(self._loss_code, 0.0, 0.0, 0.0, True)
        model = new_model(task, objective, batch.rows.values.dtype, job.classes is not None)
        model.training.trainer, store = type(self.trainer).__name__, model.weights
        rows = store.make_room(batch.rows, batch.rows.width, False, task.outputs)
        matrix = as_matrix(take_rows(rows, batch.order) if len(batch.order) < rows.height else rows)

        def train_class(k: int) -> Any:
            targets, importance, _ = versus_rest(batch.truth, k).take(batch.counted())
            return self._trained(matrix, targets, importance)

        for k, member in enumerate(map_in_order(train_class, range(task.outputs), job.threads)):
            store.set_output(k, member.w, member.b)
        return model


def as_trainer(given: Any) -> Trainer:
    """Take one of Bolt's trainers, or any object that can `train`."""
    if isinstance(given, type) or not callable(getattr(given, "train", None)):
        raise TypeError(f"expected a trainer, such as SGD(), not {given!r}")
    is_own = isinstance(given, Trainer) and type(given).train is Trainer.train
    return given if is_own else Foreign(given)


def recipe_of(trainer: Any) -> Recipe:
    return as_trainer(trainer)._recipe


def with_algorithm(trainer: Any, change: Callable[[Any], Algorithm]) -> Any:
    """Return a trainer of the same shape, whose algorithm has been changed."""
    algorithm = recipe_of(trainer).algorithm
    return trainer if (new := change(algorithm)) is algorithm else trainer._around(new)


def with_C(trainer: Any, C: float, rows: int) -> Any:
    """Return a trainer with this C. An online one takes it as reg = 1 / (C·rows)."""
    return with_algorithm(trainer, lambda algorithm: algorithm._with_C(C, rows))


def for_labels(trainer: Any, labels: Callable[[], LabelCounts]) -> Any:
    """Have a trainer that tells its task from the labels do so once, from all of them."""
    return with_algorithm(trainer, lambda algorithm: algorithm._for_labels(labels))
