"""Work as Dask tasks.

No task changes its inputs, and nothing is scattered. So whatever a lost worker held, the scheduler
makes again from the tasks that made it. Bolt has no code for that, and no transport of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import WeakValueDictionary

import dask
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.utils import parse_timedelta
from distributed import Client, default_client

from .. import __version__
from ..data.matrix import chunk_slices
from ..errors import DataError
from .serialization import Payload, opened

_QUIETLY = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # it holds a model
BRANCHES = 8  # of each node in a tree; no worker sends or receives more models than this at a level


class Ticket:
    """A claim on a task's result. Workers keep the result for as long as the ticket lives."""

    def __init__(self, graph: "Graph", key: str, future: Any = None) -> None:
        self.graph, self.key, self.sent = graph, key, future

    @property
    def future(self) -> Any:
        if self.sent is None:
            self.graph.send()
        return self.sent


class Graph:
    """Tasks wait here until a result is wanted, and then go to the scheduler as one graph.

    That costs the client and the scheduler less than half of what sending each alone would.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._tasks: dict[str, tuple[Any, ...]] = {}
        self._homes: dict[str, list[str]] = {}
        self._tickets: WeakValueDictionary[str, Ticket] = WeakValueDictionary()

    def add(
        self, title: str, work: Callable[..., Any], inputs: Sequence[Ticket], home: str | None
    ) -> Ticket:
        """Plan work(*inputs), on the worker `home` if that is still there."""
        key = f"{title}-{uuid4().hex}"
        self._tasks[key] = (
            work,
            *(each.key if each.sent is None else each.sent for each in inputs),
        )
        self._homes[key] = [] if home is None else [home]
        ticket = self._tickets[key] = Ticket(self, key)
        return ticket

    def send(self) -> None:
        tickets, tasks, homes = list(self._tickets.values()), self._tasks, self._homes
        self._tickets, self._tasks, self._homes = WeakValueDictionary(), {}, {}
        if not tickets:
            return
        placing = {"workers": homes.get, "allow_other_workers": True}
        name = f"bolt-{uuid4().hex}"
        graph = HighLevelGraph({name: MaterializedLayer(tasks, placing)}, {name: set()})
        with dask.config.set(_QUIETLY):
            futures = self._client.get(graph, [each.key for each in tickets], sync=False)
        for ticket, future in zip(tickets, futures, strict=True):
            ticket.sent = future


class Held(NamedTuple):
    """A task's result, and the worker that should hold it for as long as that worker lives."""

    ticket: Ticket
    home: str | None = None
    name: str | None = None  # of its rows, for messages

    @property
    def future(self) -> Any:
        return self.ticket.future

    def result(self) -> Any:
        return opened(self.future.result())


class Cluster:
    """A Dask client, whose workers have this version of Bolt.

    Attributes:
        workers: The number of threads of each, by address.
    """

    def __init__(self, client: Any = None) -> None:
        self.client = _checked_client(client)
        self.graph = Graph(self.client)
        patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        try:
            self.workers = self.client.nthreads() or self._first_workers(patience)
        except TimeoutError:
            raise ConnectionError(f"the cluster has had no workers for {patience:g} s") from None
        self.workers = dict(sorted(self.workers.items()))
        self._check_versions()

    def _first_workers(self, patience: float) -> Any:
        self.client.wait_for_workers(1, timeout=patience)
        return self.client.nthreads()

    def _check_versions(self) -> None:
        def version() -> str:  # a nested function travels whole, so it needs no Bolt to arrive
            try:
                import bolt
            except ImportError:
                return "none"
            return bolt.__version__

        _require_version(__version__, self.client.run_on_scheduler(version), "the scheduler")
        for worker, found in self.on_every_worker(version).items():
            _require_version(__version__, found, f"worker {worker}")

    def on_every_worker(self, work: Callable[[], Any]) -> dict[str, Any]:
        """Return the answer of each worker that is still there to give one."""
        answers = self.client.run(work, on_error="ignore")
        if not answers:
            raise ConnectionError("no worker answers")
        return dict(sorted(answers.items()))

    def submit(
        self,
        work: Callable[..., Any],
        *inputs: Held,
        home: str | None = None,
        name: str | None = None,
    ) -> Held:
        """Plan work(*inputs). Bind any other argument with `partial`, where Dask leaves it be."""
        title = f"bolt_{getattr(work, 'func', work).__name__.strip('_')}"  # for Dask's dashboard
        ticket = self.graph.add(title, task(work, name), [each.ticket for each in inputs], home)
        return Held(ticket, home, name)

    def beside(self, rows: Held, work: Callable[..., Any], *more: Held) -> Held:
        """Plan work(rows, *more) where the rows are."""
        return self.submit(work, rows, *more, home=rows.home, name=rows.name)

    def hold(self, value: Any, home: str | None = None) -> Held:
        """Send a value to one worker."""
        return self.submit(partial(_given, value), home=home)

    def broadcast(self, value: Any, homes: Sequence[str | None]) -> list[Held]:
        """Send a value out once. Return the relay of it that each of these homes should ask."""
        if len(homes) <= BRANCHES:
            return [self.hold(value, homes[0])] * len(homes)
        leaders = homes[::BRANCHES]
        relays = [
            self.submit(_given, above, home=home)
            for above, home in zip(self.broadcast(value, leaders), leaders, strict=True)
        ]
        return [relays[k // BRANCHES] for k in range(len(homes))]

    def map(self, work: Callable[..., Any], parts: Sequence[Held], *shared: Any) -> list[Held]:
        """Plan work(part, *shared) beside each part."""
        given = [self.shared_with(value, [part.home for part in parts]) for value in shared]
        return [self.beside(part, work, *(each[part.home] for each in given)) for part in parts]

    def shared_with(self, value: Any, homes: Sequence[str | None]) -> dict[str | None, Held]:
        distinct = list(dict.fromkeys(homes))
        return dict(zip(distinct, self.broadcast(value, distinct), strict=True))

    def reduce(self, combine: Callable[..., Any], parts: Sequence[Held]) -> Any:
        """Combine results in a tree, in a fixed order. Only the last comes to the client."""
        parts = [part for group in by_home(parts) for part in group]
        while len(parts) > 1:
            groups = (parts[chunk] for chunk in chunk_slices(len(parts), BRANCHES))
            parts = [self.submit(combine, *group, home=group[0].home) for group in groups]
        return parts[0].result()

    def gather(self, parts: Sequence[Held]) -> list[Any]:
        return list(map(opened, self.client.gather([part.future for part in parts])))


def by_home(parts: Sequence[Held]) -> Iterator[list[Held]]:
    """Yield the parts of each worker."""
    groups: dict[str | None, list[Held]] = {}
    for part in parts:
        groups.setdefault(part.home, []).append(part)
    yield from groups.values()


def task(work: Callable[..., Any], name: str | None) -> Callable[..., Any]:
    """Return work that names its rows in errors, and checks a worker that has joined since."""
    return partial(_run, __version__, Payload(work), name)


def _run(version: str, work: Payload, name: str | None, *inputs: Any) -> Payload:
    import bolt

    _require_version(version, bolt.__version__, "a worker")
    try:
        return Payload(work.content(*map(opened, inputs)))
    except DataError as error:
        raise DataError(
            error if name is None or name in str(error) else f"in {name}, {error}"
        ) from None


def _given(value: Any) -> Any:
    return value


def _require_version(wanted: str, found: str, whose: str) -> None:
    if found != wanted:
        has = "no Bolt" if found == "none" else f"Bolt {found}"
        raise ValueError(
            f"{whose} has {has}, and the client has {wanted}; "
            f"install bolt-learn=={wanted} all over the cluster"
        )


def _checked_client(client: Any) -> Any:
    if client is None:
        try:
            return default_client()
        except ValueError:
            raise ValueError("there is no Dask client; pass client=Client(ADDRESS)") from None
    if not isinstance(client, Client):
        raise TypeError(f"client must be a Dask Client, not {type(client).__name__}")
    return client
