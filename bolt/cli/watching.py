"""Showing how training is going."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import click

from .common import terminal_bar

_LOG_SECONDS = 60.0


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

        arguments: dict[str, Any] = {"progress": bar.advance if bar else None}
        if streams:
            arguments["monitor"] = monitor
        yield arguments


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
