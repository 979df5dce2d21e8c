"""Tasks wait here until a result is wanted, and then go to the scheduler as one graph.

That costs the client and the scheduler less than half of what sending each alone would.
"""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import dask
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

_QUIETLY = {"distributed.admin.large-graph-warning-threshold": "1 TB"}  # it holds a model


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
