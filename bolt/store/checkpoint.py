"""A run's model and position, saved now and then so that a killed run can resume."""

import os
from pathlib import Path
from time import monotonic

from ..errors import ModelFileError
from ..model import Model
from ..model.container import describing
from ..options import require_number
from ..trainer.executors import restored_members
from ..trainer.stopping import Stopping
from ..trainer.streaming import Position
from . import load_model

_PAUSE_SHARE = 0.1  # of the time, at most, that a default interval gives to saving


class Checkpoint:
    """Pass one to an online trainer's `train`. Its file is a model, which `load_model` reads too.

    Args:
        path: The file. Each save replaces it whole or not at all.
        seconds: The time between saves. By default a minute, or more if saving is slow.
        resume: Go on from the file, if there is one, to the model of an uninterrupted run. That
            needs the same rows and options. Without it, an unfinished run's file is an error.

    Examples:
        >>> import tempfile, bolt
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     checkpoint = bolt.Checkpoint(f"{folder}/run.checkpoint", resume=True)
        ...     model = bolt.SGD().train([[1.0], [-1.0]], [1, 0], checkpoint=checkpoint)
        ...     bolt.load_model(checkpoint.path).predict([[2.0]]).tolist()
        [1]
    """

    def __init__(
        self, path: str | os.PathLike[str], seconds: float | None = None, resume: bool = False
    ) -> None:
        if seconds is not None:
            require_number("seconds", seconds)
        self.path, self.seconds, self.resume = Path(path), seconds, resume
        self._next = 0.0

    def load(self, backend: str) -> Model | None:
        self._wait(0.0)
        if not self.path.exists():
            return None
        model: Model = load_model(self.path, backend)
        if model.training.position is None:
            raise ModelFileError(f"{self.path} is a model and not a checkpoint; name another file")
        with describing(self.path):
            at = Position.of(model)
            restored_members(at.executor, model)
            if at.stopping is not None:
                Stopping(None, 1).restore(at.stopping, model)
        if not (self.resume or at.is_finished):
            raise FileExistsError(
                f"{self.path} holds an unfinished run; resume it (--resume), or delete it"
            )
        return model if self.resume else None

    def is_due(self) -> bool:
        return monotonic() >= self._next

    def save(self, model: Model) -> None:
        began = monotonic()
        model.save(self.path)
        self._wait(monotonic() - began)

    def _wait(self, last_took: float) -> None:
        seconds = max(60, last_took / _PAUSE_SHARE) if self.seconds is None else self.seconds
        self._next = monotonic() + seconds
