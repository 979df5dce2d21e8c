"""`bolt demo`."""

from time import perf_counter
from typing import Any

import click

from .common import json_option, progress_bar, report

_EPOCHS = 5


@click.command(
    epilog="""\b
Examples:
  bolt demo
  bolt demo --rows 781265 --backend cython --backend numba   # the full size of RCV1""",
)
@click.option(
    "--rows", type=click.IntRange(100), default=50_000, show_default=True, help="Training rows."
)
@click.option(
    "--backend", "backends", multiple=True, metavar="NAME", help="Only this one. May be repeated."
)
@json_option
def demo(rows: int, backends: tuple[str, ...], as_json: bool) -> None:
    """Make documents shaped like RCV1, train on each backend, and show the times."""
    from bolt_backends.registry import available_backends

    from ..data.synthetic import rcv1
    from ..metrics import accuracy
    from ..trainer import SGD

    trainers = [SGD(epochs=_EPOCHS, backend=name) for name in backends or available_backends()]
    X, y = rcv1(rows + rows // 10)
    X, y, X_test, y_test = X[:rows], y[:rows], X[rows:], y[rows:]
    results: dict[str, Any] = {}
    for trainer in trainers:
        trainer.train(X[:100], y[:100])  # Numba compiles outside the timing
        with progress_bar(trainer.backend, " rows") as progress:
            start = perf_counter()
            model = trainer.train(X, y, progress=progress)
            seconds = perf_counter() - start
        results[trainer.backend] = {
            "seconds": seconds,
            "rows_per_second": round(_EPOCHS * rows / seconds),
            "accuracy": accuracy(y_test, model.predict(X_test)),
        }
    facts = {"data": "synthetic, shaped like RCV1", "rows": rows, "columns": X.shape[1]}
    report(facts | {"training": f"hinge SGD, {_EPOCHS} epochs", "backends": results}, as_json)
