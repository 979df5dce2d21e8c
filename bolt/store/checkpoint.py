"""A run's model and position, saved now and then so that a killed run can resume."""

import json
import os
from pathlib import Path
from time import monotonic
from typing import Any

from ..errors import ModelFileError
from ..model import Model
from ..options import require_count, require_number
from ..trainer.stopping import Stopping
from ..trainer.streaming import Position
from . import load_model
from .container import describing

_PAUSE_SHARE = 0.1  # of the time, at most, that a default interval gives to saving


class Checkpoint:
    """Pass one to `train` with a stream. Its file is a model, which `load_model` reads too.

    Args:
        path: The file. Each save replaces it whole or not at all.
        seconds: The time between saves. By default a minute, or more if saving is slow.
        resume: Go on from the file, if there is one, to the model of an uninterrupted run. That
            needs the same rows and options. Without it, an unfinished run's file is an error.
    """

    def __init__(
        self, path: str | os.PathLike[str], seconds: float | None = None, resume: bool = False
    ) -> None:
        if seconds is not None:
            require_number("seconds", seconds)
        self.path, self.seconds, self.resume = Path(path), seconds, resume
        self._next = 0.0
        self.features: tuple[Any, ...] = ()  # a pipeline's, so that the file takes raw data

    def load(self, backend: str) -> Model | None:
        self._wait(0.0)
        if not self.path.exists():
            return None
        model: Model = load_model(self.path, backend)
        position = model.training.position
        if position is None:
            raise ModelFileError(f"{self.path} is a model and not a checkpoint; name another file")
        with describing(self.path):
            _require_sound(position, model)
        if not self.resume and position["epoch"] < position["epochs"]:
            raise FileExistsError(
                f"{self.path} holds an unfinished run; resume it (--resume), or delete it"
            )
        if self.features:  # the pipeline has applied them to the rows
            model.features = ()
        return model if self.resume else None

    def is_due(self) -> bool:
        return monotonic() >= self._next

    def save(self, model: Model) -> None:
        began = monotonic()
        own, model.features = model.features, self.features or model.features
        try:
            model.save(self.path)
        finally:
            model.features = own
        self._wait(monotonic() - began)

    def _wait(self, last_took: float) -> None:
        seconds = max(60, last_took / _PAUSE_SHARE) if self.seconds is None else self.seconds
        self._next = monotonic() + seconds


def _require_sound(position: dict[str, Any], model: Model) -> None:
    at = Position(**position)
    counts = ("first_epoch", "epochs", "epoch", "windows", "rows_read", "rows", "rows_per_epoch")
    for name in counts:
        require_count(name, position[name], least=0, most=2**53)
    require_number("loss", abs(at.loss))
    json.dumps(at.recipe)  # it is compared as plain data
    if not {"options", "files"} <= at.recipe.keys() or type(at.feed) is not bool:
        raise ValueError("it does not say what its run was")
    if at.stopping is not None:
        loss, _, stale_epochs = at.stopping
        require_number("the best loss", 0 if loss is None else abs(loss))
        require_count("stale epochs", stale_epochs, least=0)
        Stopping(None, 1, None).restore(at.stopping, model)
