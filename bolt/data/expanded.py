"""Rows whose features are made a block at a time, because all of them would be too large."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Precision, Rows

from ..parallel import available_cores, map_in_order, one_ahead
from .checks import checked_importance
from .dataset import Dataset
from .matrix import spans
from .multilabel import read_labels
from .stream import Batches

BLOCK_BYTES = 1 << 22
FEWEST_ROWS, MOST_THREADS, _PROBES = 16, 8, 8


def split_steps(steps: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    """Return the steps before the first that expands its rows, and the rest."""
    first = next((k for k, step in enumerate(steps) if step.expands), len(steps))
    return steps[:first], steps[first:]


def through(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.rows(X)
    return X


def through_steps(steps: Sequence[Any], data: Dataset) -> Dataset:
    for step in steps:
        data = data.with_X(step.rows(step.input_from(data)))
    return data


@dataclass(frozen=True)
class Expansion:
    """Fitted steps, the first of which expands a matrix."""

    steps: Sequence[Any]

    def checked(self, data: Dataset) -> Dataset:
        """Return a batch as the first step takes it. An error names the row among all of them."""
        rows = self.steps[0].checked(self.steps[0].input_from(data))
        checked = data.with_X(rows)
        checked.y = None if data.y is None else read_labels(data.y, rows.height)
        checked.sample_weight = checked_importance(data.sample_weight, rows.height)
        return checked

    def of(self, data: Dataset) -> Dataset:
        """Return the features of a checked batch."""
        return through_steps(self.steps[1:], data.with_X(self.steps[0].mapped(data.rows())))

    def probe(self, data: Dataset) -> Rows:
        """Return the features of a few rows from all over a checked batch."""
        return self.of(data.take(np.arange(0, len(data), len(data) // _PROBES + 1))).rows()

    def bytes_a_row(self, data: Dataset) -> float:
        rows = self.probe(data)
        return (rows.values.nbytes + rows.columns.nbytes) / max(rows.height, 1) + 1

    def blocks(self, data: Dataset) -> Iterator[Dataset]:
        """Yield a checked batch's features in order, made ahead on every core."""
        if len(data) <= FEWEST_ROWS:
            return iter([self.of(data)])
        return self._made(self.of, data, np.arange(len(data)), 1, available_cores())

    def blocks_to_learn(self, data: Dataset, order: Array, unit: int) -> Iterator[Dataset]:
        """Yield them checked, in this order, in multiples of `unit`. One core is left to learn."""

        def made() -> Generator[Dataset, None, None]:
            threads = max(available_cores() - 1, 1)
            yield from self._made(
                lambda x: self.of(x).with_checked_rows(), data, order, unit, threads
            )

        return one_ahead(made())

    def _made(
        self,
        make: Callable[[Dataset], Dataset],
        data: Dataset,
        order: Array,
        unit: int,
        threads: int,
    ) -> Iterator[Dataset]:
        size = -(-max(int(BLOCK_BYTES / self.bytes_a_row(data)), FEWEST_ROWS) // unit) * unit
        threads = min(threads, MOST_THREADS)
        return map_in_order(
            lambda own: make(data.take(order[own])), spans(len(order), size), threads
        )


class Expanded(Batches):
    """A dataset or a stream, seen through an expansion. Online trainers shuffle it unexpanded."""

    def __init__(self, source: Dataset | Batches, expansion: Expansion) -> None:
        self.source, self.expansion, self.layout = source, expansion, source.layout

    def batches(
        self, precision: Precision | None = None, multilabel: bool = False
    ) -> Iterator[Dataset]:
        source = self.source
        for data in (
            [source] if isinstance(source, Dataset) else source.batches(precision, multilabel)
        ):
            yield from self.expansion.blocks(self.expansion.checked(data))
