"""What a run reports, and what it saves, as its chunks stream past."""

import ast
import json
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..data.source import Cursor
from ..errors import DataError
from ..model import Model
from ..options import require_count, require_number

_STORED_AS = {"is_incremental": "feed", "chunks": "windows"}  # in the file
_COUNTS = ("first_epoch", "epochs", "epoch", "chunks", "rows_read", "rows", "rows_per_epoch")


class Status(NamedTuple):
    """How a run is going. Each row's loss is measured before learning from it.

    Attributes:
        epoch: The present epoch of this run, from 1. In the first, every row is new to the model,
            so the losses are those of progressive validation.
        rows: The rows learned from in this epoch.
        loss: The weighted mean of their losses.
        recent_loss: That of the latest chunk.

    Examples:
        >>> import bolt
        >>> seen = []
        >>> model = bolt.SGD(epochs=2).train([[1.0], [-1.0]], [1, 0], monitor=seen.append)
        >>> [(status.epoch, status.rows) for status in seen]
        [(1, 2), (2, 2)]
    """

    epoch: int
    rows: int
    loss: float
    recent_loss: float


class Checkpoints(Protocol):
    """Where a run is saved. `bolt.Checkpoint` is one."""

    def load(self, backend: str) -> Model | None: ...
    def is_due(self) -> bool: ...
    def save(self, model: Model) -> None: ...


@dataclass
class Position:
    """All that a run knows beside its model."""

    recipe: dict[str, Any]  # what a resumed run must share with it
    is_incremental: bool
    first_epoch: int  # the model's count of epochs when the run began
    epochs: int = 0  # that it may take; 0 until the first chunk tells the size of the data
    epoch: int = 0
    chunks: int = 0  # in this epoch so far, as are the next four
    rows_read: int = 0
    rows: int = 0
    weight: float = 0.0
    loss: float = 0.0
    rows_per_epoch: int = 0  # once one has ended
    stopping: Any = None  # the state of early stopping
    executor: Any = None  # and the executor's

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.chunks, self.rows_read)

    @property
    def is_finished(self) -> bool:
        return 0 < self.epochs <= self.epoch

    def next_epoch(self, is_last: bool) -> None:
        self.rows_per_epoch, self.epoch = self.rows, self.epochs if is_last else self.epoch + 1
        self.chunks = self.rows_read = self.rows = 0
        self.weight = self.loss = 0.0

    def require_same(self, facts: dict[str, Any]) -> None:
        """Hold a resumed run to whichever of these facts the first run noted, and note the rest."""
        for key, value in plain(facts).items():
            if self.recipe.setdefault(key, value) != value:
                what = (
                    "files that have changed since" if key == "files" else f"other options ({key})"
                )
                raise DataError(
                    f"the checkpoint is of a run with {what}; resume the same run, or delete it"
                )

    def to_parts(self) -> dict[str, Any]:
        return {_STORED_AS.get(name, name): value for name, value in vars(self).items()}

    @classmethod
    def of(cls, checkpoint: Model) -> "Position":
        """Return where a checkpoint's run had come to, checking all that resuming relies on."""
        names = {stored: name for name, stored in _STORED_AS.items()}
        parts = checkpoint.training.position or {}
        at = cls(**{names.get(key, key): value for key, value in parts.items()})
        if isinstance(at.recipe.get("options"), str):
            at.recipe, at.weight = _recipe_from_repr(at.recipe, checkpoint), at.rows
        for name in _COUNTS:
            require_count(name, getattr(at, name), least=0, most=2**53)
        require_number("loss", abs(at.loss))
        require_number("weight", at.weight, positive=at.rows > 0)
        at.recipe = json.loads(json.dumps(at.recipe))  # it is compared as plain data
        if not {"trainer", "files"} <= at.recipe.keys() or type(at.is_incremental) is not bool:
            raise ValueError("it does not say what its run was")
        return at


def plain(value: Any) -> Any:
    """Return options, or a step that has them, as JSON gives them back."""
    if is_dataclass(value):
        shown = {each.name: getattr(value, each.name) for each in fields(value) if each.repr}
        return {type(value).__name__: plain(shown)}
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else repr(value)


def _recipe_from_repr(stored: dict[str, Any], checkpoint: Model) -> dict[str, Any]:
    """Migrate a checkpoint of Bolt 0.4, which has its options as a `repr`. No code is run."""
    try:
        tree: Any = ast.parse(stored["options"], mode="eval").body
    except (MemoryError, SyntaxError) as error:
        raise ValueError(f"its options cannot be read: {error}") from None
    trainer, request, has_no_validation, reading, cache = tree.elts
    recipe = {each.arg: _literal(each.value) for each in trainer.keywords if each.arg != "backend"}
    per_class = next(each.value for each in request.keywords if each.arg == "per_class")
    recipe |= {"trainer": trainer.func.id, "per_class": _literal(per_class)}
    recipe |= {"validation": not _literal(has_no_validation), "files": stored["files"]}
    if not checkpoint.features:  # a pipeline's say nothing of how its raw rows were read
        recipe |= {"reading": _literal(reading), "cache": _literal(cache)}
    return dict(plain(recipe))


def _literal(node: Any) -> Any:
    if isinstance(node, ast.Call):  # as in np.float64(0.1), or dtype('float32')
        return _literal(node.args[0])
    if isinstance(node, ast.Tuple):
        return list(map(_literal, node.elts))
    if isinstance(node, ast.Dict):
        return dict(zip(map(_literal, node.keys), map(_literal, node.values), strict=True))
    return ast.literal_eval(node)
