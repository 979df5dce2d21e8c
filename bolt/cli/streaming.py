"""The flags for training on a stream, and showing how training is going."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

import click

from .common import options, terminal_bar
from .inputs import FlagGroup

streaming_options = options(
    click.option("--stream", is_flag=True, help="Read a chunk at a time, even if all would fit."),
    click.option("--cache", metavar="FILE", help="Keep the rows here in binary, for later runs."),
    click.option(
        "--checkpoint",
        metavar="FILE",
        help="Save a stream's or a cluster's run here.  [default: MODEL.checkpoint]",
    ),
    click.option(
        "--checkpoint-every", type=click.FloatRange(0), metavar="SECONDS", help="[default: 60]"
    ),
    click.option("--resume", is_flag=True, help="Go on from the checkpoint, if there is one."),
    click.option("--progress", is_flag=True, help="Log a stream's loss, even with no terminal."),
)
_LOG_SECONDS = 60.0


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

        if exact:  # it has nothing to save, so --resume starts it afresh
            if replace(self, resume=False, stream=False).is_asked_for:
                raise click.UsageError(
                    "an exact trainer needs all rows at once; to stream, use -c sgd"
                )
            return None
        is_no_file = model_path is None or (
            Path(model_path).exists() and not Path(model_path).is_file()
        )
        if self.checkpoint is None and is_no_file:
            if self._checkpoints:
                raise click.UsageError(
                    "name the checkpoint with --checkpoint, or the model with -m"
                )
            return None
        return Checkpoint(
            self.checkpoint or f"{model_path}.checkpoint", self.checkpoint_every, self.resume
        )


@contextmanager
def watching(streams: bool, logs: bool) -> Iterator[dict[str, Any]]:
    """Give the arguments for `train` that draw a bar on a terminal, and log a stream's loss."""
    with terminal_bar("training", " rows" if streams else "") as bar:
        log = _Log()

        def monitor(status: Any) -> None:
            if logs:
                log.add(status, bar.write if bar else lambda line: click.echo(line, err=True))
            if bar:
                bar.note(_losses(status))

        yield {"progress": bar.advance if bar else None, "monitor": monitor if streams else None}


class _Log:
    """Writes a line for each epoch, whenever its rows have doubled, and at least once a minute."""

    def __init__(self) -> None:
        self.epoch, self.rows, self.time = 0, 0, monotonic()

    def add(self, status: Any, write: Any) -> None:
        if (
            status.epoch > self.epoch
            or status.rows >= 2 * self.rows
            or monotonic() - self.time > _LOG_SECONDS
        ):
            self.epoch, self.rows, self.time = status.epoch, status.rows, monotonic()
            write(f"epoch {status.epoch}, {status.rows:,} rows: {_losses(status)}")


def _losses(status: Any) -> str:
    kind = "progressive" if status.epoch == 1 else "training"
    return f"{kind} loss {status.loss:.5g}, recent {status.recent_loss:.5g}"
