"""One versus all."""

from dataclasses import dataclass
from typing import Any

from bolt_backends.datatypes import FLOAT32
from bolt_backends.loops.losses import JOINT_LOSSES, REGRESSION_LOSSES, Loss
from bolt_backends.registry import get_backend

from ..data import as_dataset
from ..data.matrix import as_matrix, take_rows
from ..data.stream import as_source
from ..model import GeneralizedLinearModel, LinearModel, Model
from ..parallel import thread_count
from .batch import Request, given_classes, prepare
from .epochs import Progress
from .online import new_model
from .options import TrainerOptions
from .separate import train_separately, versus_rest
from .sgd import SGD


@dataclass(frozen=True)
class OVA:
    """Trains each class against all the others, with a trainer for two classes.

    Around `SGD` all classes share one pass over the data. The model is the one that separate runs
    would give, except that stopping early goes by the classes' total loss. Other trainers run their
    classes on threads.

    Attributes:
        trainer: One of Bolt's, or any object whose `train(X, y)` returns a model with `w` and
            `b`. Its `class_weight` names the many classes.
        threads: How many classes train at once, where they train apart. By default, one a core.
    """

    trainer: Any = SGD()  # noqa: RUF009 (it is immutable)
    threads: int | None = None

    def __post_init__(self) -> None:
        thread_count(self.threads)
        if not callable(getattr(self.trainer, "train", None)) or isinstance(
            self.trainer, type | OVA
        ):
            raise TypeError(
                f"OVA takes a trainer for two classes, such as SGD(), not {self.trainer}"
            )
        if isinstance(self.trainer, TrainerOptions):
            if self.trainer.loss_code in (*REGRESSION_LOSSES, *JOINT_LOSSES, Loss.ONE_CLASS):
                raise ValueError("OVA takes a trainer whose loss is for two classes")

    def train(self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Any:
        """Train a `GeneralizedLinearModel`. The arguments are those of the trainer's `train`."""
        if isinstance(self.trainer, TrainerOptions):
            data = as_source(X, y, sample_weight)
            return self.trainer.learn_from(data, per_class=True, threads=self.threads, **options)
        return self._train_with_stranger(X, y, sample_weight, **options)

    def start(self, classes: Any, dtype: Any = FLOAT32, *, multilabel: bool = False) -> Any:
        """Return a model that has learned nothing, as the trainer's `start` does."""
        return self.trainer.blank(classes, dtype, multilabel, per_class=True)

    def learn_one(self, x: Any, y: Any, model: Model, sample_weight: float = 1.0) -> None:
        """Take one step, as the trainer's `learn_one` does."""
        self.trainer.learn_one(x, y, model, sample_weight)

    def _train_with_stranger(
        self, X: Any, y: Any, sample_weight: Any, *, classes: Any = None
    ) -> GeneralizedLinearModel:
        """Train with nothing but the `train(X, y)` of a trainer that is not Bolt's."""
        request = Request(
            per_class=True, classes=None if classes is None else given_classes(classes)
        )
        task, batch = prepare(as_dataset(X, y, sample_weight), None, request, get_backend())
        model: Any = new_model(task, SGD().objective, batch.rows.values.dtype, classes is not None)
        model.training.trainer = type(self.trainer).__name__
        rows = model.weights.make_room(batch.rows, batch.rows.width, False, task.outputs)
        if len(batch.order) < rows.height:
            rows = take_rows(rows, batch.order)
        matrix = as_matrix(rows)

        def learn(k: int, member: LinearModel, progress: Progress) -> Any:
            targets, importance, _ = versus_rest(batch.truth, k).take(batch.counted())
            weighted = {} if importance is None else {"sample_weight": importance}
            return self.trainer.train(matrix, targets, **weighted)

        train_separately(model, learn, self.threads, None)
        trained: GeneralizedLinearModel = model
        return trained
