"""What one call to `train` asks for, beside its trainer and its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from bolt_backends.datatypes import Array

from ..data import Dataset, as_dataset
from ..data.source import Progress, Source, as_source
from ..data.table import ColumnOrder
from ..model import Model
from ..model.base import checked_model
from ..model.training import Epoch
from .batch import given_classes
from .streaming import Checkpoints, Position, Status

Callback = Callable[[Any, Epoch], bool | None]


class Hooks(NamedTuple):
    """How a user watches a run, as `Trainer.train` describes."""

    callback: Callback | None = None
    progress: Progress | None = None
    monitor: Callable[[Status], object] | None = None
    checkpoint: Checkpoints | None = None


class Remote(Protocol):
    """Workers that hold a source's rows. `bolt.distributed` has the one for Dask."""

    def executor(self, trainer: Any, source: Any, job: "Job") -> Any: ...
    def solve(self, trainer: Any, source: Any, job: "Job") -> Model: ...


@dataclass(frozen=True)
class Job:
    """The arguments of `Trainer.train`, and then what `run` finds on the way to `fit`.

    Attributes:
        model: The model to continue, in place.
        classes: All of them, sorted, if the user fixed them.
        validation: The rows to stop on.
        names: Whether to note what the model's strongest columns stand for.
        trusts_labels: Labels are classes, however much they look like regression targets.
        is_chosen: Bolt chose the trainer.
        per_class: Each class has a score of its own, even if there are two.
        threads: For classes that train apart, and for exact solvers.
        remote: Where the rows are, if not here.
        held_out_classes: Those of a holdout's rows, which the training rows may lack.
        column_order: Notes, or follows, the names of data frames' columns.
        resumed: The checkpoint to go on from.
        position: How far the run has come.
    """

    model: Model | None = None
    classes: Array | None = None
    validation: Source | None = None
    hooks: Hooks = Hooks()  # noqa: RUF009 (it is immutable)
    names: bool = True
    trusts_labels: bool = False
    is_chosen: bool = False
    per_class: bool = False
    threads: int | None = None
    remote: Remote | None = None
    held_out_classes: Array | None = None
    column_order: ColumnOrder | None = None
    resumed: Model | None = None
    position: Position | None = None

    @classmethod
    def of(cls, model: Any, classes: Any, validation: Any, hooks: Hooks, **more: Any) -> "Job":
        """Check a user's arguments."""
        model = None if model is None else checked_model(model)
        if not all(hook is None or callable(hook) for hook in hooks[:3]):
            raise TypeError("callback, progress and monitor must be functions")
        if isinstance(validation, tuple | list):
            validation = as_dataset(*validation)
        if not isinstance(validation, Dataset | Source | None):
            raise TypeError(
                f"validation must be a Dataset or (X, y), not {type(validation).__name__}"
            )
        fixed = None if classes is None else given_classes(classes)
        return cls(
            model, fixed, None if validation is None else as_source(validation), hooks, **more
        )

    def equip(self, model: Model, source: Source) -> Model:
        """Give a new model all that it takes to predict the raw rows behind a source."""
        model.features = source.features
        model.layout = source.layout if source.features else None
        model.column_names = None if self.column_order is None else self.column_order.names
        return model
