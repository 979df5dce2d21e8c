"""`--scheduler`: the commands on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import click

from .common import progress_bar
from .inputs import Inputs
from .training_run import Outcome, TrainingRun

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on this Dask cluster, whose workers read the files.",
)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Give the `Cluster` at an address. It never starts one."""
    if not address.strip():
        raise click.UsageError("--scheduler takes an address, such as tcp://HOST:8786")
    try:
        from ..distributed.cluster import Cluster
    except ImportError as error:
        raise click.ClickException(str(error)) from None
    from distributed import CancelledError, Client, KilledWorker

    try:
        with Client(address, set_as_default=False) as client:
            yield Cluster(client)
    except KilledWorker:
        raise click.ClickException(
            "workers keep dying on one part of the work, most likely for lack of memory"
        ) from None
    except CancelledError:
        raise click.ClickException(f"the scheduler at {address} has dropped the work") from None


def source_on(
    cluster: Any, files: Sequence[str], inputs: Inputs, labelled: bool = True, **more: Any
) -> Any:
    from ..distributed.sources import Files, FileSource

    named = Files(list(files), **inputs.reading() | more)
    return FileSource(cluster, named, layout=inputs.layout, labelled=labelled)


def evaluation_on(model: Any, source: Any) -> tuple[dict[str, Any], int]:
    """Return the metrics, and how many lines were passed over."""
    from ..distributed.scoring import tallied

    tally, skipped = tallied(model, source)
    return tally.results(model), skipped


def train_on_cluster(run: TrainingRun, address: str) -> Outcome:
    if run.streaming.is_asked_for or run.streaming.cache:
        raise click.UsageError("workers keep their rows in memory, so --scheduler takes no stream")
    with connected(address) as cluster, progress_bar("training", "") as progress:
        from ..distributed.parts import Parts

        _job(run, run.make_trainer(1))  # refuses what it must before any row is read
        if run.test:
            source_on(cluster, [run.test], run.inputs)
        began = perf_counter()
        parts = Parts(source_on(cluster, run.files, run.inputs))
        run.inputs.layout, rows = parts.layout, sum(parts.heights)
        held = run.validation and run.inputs.beside(parts, run.validation, True)
        was_read, trainer = perf_counter(), run.make_trainer(rows)
        model = _job(run, trainer, validation=held, progress=progress).run(parts)
        outcome = Outcome(model, trainer, was_read - began, perf_counter() - was_read, rows)
        outcome.skipped_lines, outcome.flags = parts.skipped_lines, [f"--scheduler={address}"]
        run.save(outcome)
        if run.test:
            more: Any = {"multilabel": model.multilabel, "weight": None}
            source = source_on(cluster, [run.test], run.inputs, **more)
            outcome.test = evaluation_on(outcome.saved, source)[0]
    return outcome


def _job(run: TrainingRun, trainer: Any, **hooks: Any) -> Any:
    from ..distributed.training import Job

    return Job(run.choices(None, trainer), run.model, **hooks)
