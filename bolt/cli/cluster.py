"""`--scheduler`: the commands on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from .inputs import Inputs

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


def partitions_on(
    cluster: Any, files: Sequence[str], inputs: Inputs, labelled: bool = True, **more: Any
) -> Any:
    from ..distributed.partitions import FilePartitions, Files

    named = Files(list(files), **inputs.reading() | more)
    return FilePartitions(cluster, named, layout=inputs.layout, labelled=labelled)


def evaluation_on(model: Any, source: Any) -> tuple[dict[str, Any], int]:
    """Return the metrics, and how many lines were passed over."""
    from ..distributed.scoring import tallied

    tally, skipped = tallied(model, source)
    return tally.results(model), skipped
