"""The flags for training on a stream."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ..outputs import check_output
from .common import options
from .inputs import FlagGroup

streaming_options = options(
    click.option("--stream", is_flag=True, help="Read a part at a time, even if all would fit."),
    click.option("--cache", metavar="FILE", help="Keep the rows here in binary, for later runs."),
    click.option(
        "--checkpoint",
        metavar="FILE",
        help="Save a stream's run here.  [default: MODEL.checkpoint]",
    ),
    click.option(
        "--checkpoint-every", type=click.FloatRange(0), metavar="SECONDS", help="[default: 60]"
    ),
    click.option("--resume", is_flag=True, help="Go on from the checkpoint, if there is one."),
    click.option("--progress", is_flag=True, help="Log a stream's loss, even with no terminal."),
)


@dataclass
class Streaming(FlagGroup):
    stream: bool
    cache: str | None
    checkpoint: str | None
    checkpoint_every: float | None
    resume: bool
    progress: bool

    @property
    def _checkpoints(self) -> bool:
        return self.resume or self.checkpoint is not None or self.checkpoint_every is not None

    @property
    def is_asked_for(self) -> bool:
        return self.stream or self.progress or self._checkpoints

    def checkpoint_for(self, model_path: str | None, exact: bool) -> Any:
        from ..store.checkpoint import Checkpoint
        from ..store.container import MODEL_FILE

        if exact and self.is_asked_for:
            raise click.UsageError("an exact trainer needs all rows at once; to stream, use -c sgd")
        if self.checkpoint is not None:
            check_output(self.checkpoint, MODEL_FILE)
        elif model_path is None or (Path(model_path).exists() and not Path(model_path).is_file()):
            if self._checkpoints:
                raise click.UsageError(
                    "name the checkpoint with --checkpoint, or the model with -m"
                )
            return None
        return Checkpoint(
            self.checkpoint or f"{model_path}.checkpoint", self.checkpoint_every, self.resume
        )
