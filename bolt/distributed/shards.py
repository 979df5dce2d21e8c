"""Rows in the workers' memory, as a `Source`: a `Dataset` for each partition that has any."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from ..data import Dataset
from ..data.checks import checked_importance
from ..data.dataset import Layout, joined
from ..data.matrix import as_sparse
from ..data.multilabel import read_labels
from ..data.source import ChunkStep, RowFilter, Source
from ..data.table import Table, is_raw
from ..data.transform import Transform, transformed
from ..errors import DataError, DataWarning, warn
from .cluster import Cluster, Held
from .partitions import Partitions
from .serialization import bytes_in

Summary = TypeVar("Summary")
SAMPLE_BYTES, FEWEST_SAMPLED = 1 << 26, 2000


class Outline(NamedTuple):
    """What the client knows of a part."""

    height: int
    size: int  # in bytes
    skipped_lines: int
    width: int | None  # of a matrix
    columns: list[str] | None  # of a table
    layout: Layout | None


class Shards(Source):
    """Steps and summaries run on the workers. Only iterating brings rows to the client."""

    holds_all_rows = True

    def __init__(self, partitions: Partitions) -> None:
        self.cluster: Cluster = partitions.cluster
        self.name, self._partitions = "the cluster's rows", partitions
        self.held, outlines = self._read(partitions)
        if len({each.layout["text"] for each in outlines if each.layout}) > 1:
            # Labels that are all numbers in one part are text, if they are text in another.
            partitions.layout = next(each.layout for each in outlines if each.layout["text"])
            self.held, outlines = self._read(partitions)
        self._row_bytes = sum(each.size for each in outlines) / sum(
            each.height for each in outlines
        )
        self.layout, self.is_raw = outlines[0].layout, outlines[0].width is None
        for part, each in zip(self.held, outlines, strict=True):
            if (each.width is None) != self.is_raw:
                raise DataError(f"{self.held[0].name} and {part.name} are in different formats")
        columns = list({name: None for each in outlines for name in each.columns or ()})
        if any(each.columns not in (None, columns) for each in outlines):
            self.held = self.map(partial(_with_columns, names=columns)).held
        if len(widths := {each.width for each in outlines}) > 1:
            self.held = self.map(partial(_with_width, width=max(widths))).held

    def _read(self, partitions: Partitions) -> tuple[list[Held], list[Any]]:
        parts = partitions.placed(list(partitions.start(_whole)))
        outlines = self.cluster.gather(self.cluster.map(_outline, parts))
        self._skipped_lines: int = sum(each.skipped_lines for each in outlines)
        held = [part for part, each in zip(parts, outlines, strict=True) if each.height]
        if not held:
            raise DataError("there are no rows to learn from")
        return held, [each for each in outlines if each.height]

    @property
    def skipped_lines(self) -> int:
        return self._skipped_lines

    @cached_property
    def heights(self) -> list[int]:
        return self.cluster.gather(self.cluster.map(len, self.held))

    def __iter__(self) -> Iterator[Dataset]:
        return filter(len, (part.result() for part in self.held))

    def map(self, step: ChunkStep) -> "Shards":
        """The step, with whatever it has fitted, goes to each worker once."""
        return self._of(self.cluster.map(_applied, self.held, step))

    def select(self, choose: RowFilter) -> "Shards":
        given = self.cluster.shared_with(choose, [part.home for part in self.held])
        firsts = zip(self.held, accumulate(self.heights, initial=0), strict=False)
        return self._of(
            [
                self.cluster.beside(part, partial(_selected, first=first), given[part.home])
                for part, first in firsts
            ]
        )

    def summarize(
        self,
        measure: Callable[[Dataset], Summary],
        merge: Callable[[Summary, Summary], Summary],
        add: Callable[[Summary, Dataset], Summary] | None = None,
    ) -> Summary:
        measured = self.cluster.map(_measured, self.held, measure)
        summary: Summary | None = self.cluster.reduce(partial(_merged, merge), measured)
        if summary is None:
            raise DataError("every row has weight 0")
        return summary

    def count(self) -> int:
        return sum(self.heights)

    def affordable(self, rows: int) -> int:
        return min(rows, max(int(SAMPLE_BYTES / self._row_bytes), FEWEST_SAMPLED))

    def whole(self) -> Dataset:
        parts = self.cluster.gather(self.held)
        return joined(list(filter(len, parts)) or parts[:1])

    def identity(self) -> dict[str, Any]:
        return {"files": self._partitions.identity() or self.count()}

    def filled(self) -> "Shards":
        """Return the same rows, without the shards that have lost all of theirs."""
        return self._of(
            [part for part, height in zip(self.held, self.heights, strict=True) if height]
        )

    def _expanded(self, step: Transform) -> "Shards":
        """Workers hold all the features."""
        return self.map(partial(transformed, (step,)))

    def _of(self, held: list[Held]) -> "Shards":
        shards = copy.copy(self)
        shards.held = held
        vars(shards).pop("heights", None)
        return shards


def warn_of_skipped(lines: int) -> None:
    if lines:
        count = f"{lines:,} bad line{'s' if lines > 1 else ''}"
        warn(f"skipped {count}; the workers' logs say where", DataWarning)


def _whole(source: Source) -> Dataset:
    read = source.loaded(math.inf).whole()
    labels = read_labels(read.labels(), len(read))
    weights = checked_importance(read.sample_weight, len(read))
    data = Dataset(read.raw if is_raw(read.raw) else read.rows(), labels, weights, read.groups)
    data.source, data.layout, data.skipped_lines = read.source, read.layout, source.skipped_lines
    return data


def _outline(data: Dataset) -> Outline:
    columns = list(data.raw.columns) if isinstance(data.raw, Table) else None
    width = None if is_raw(data.raw) else data.rows().width
    return Outline(len(data), bytes_in(data), data.skipped_lines, width, columns, data.layout)


def _applied(data: Dataset, step: ChunkStep) -> Dataset:
    return step(data) if len(data) else data


def _selected(data: Dataset, choose: RowFilter, first: int) -> Dataset:
    return choose(data, first) if len(data) else data


def _measured(data: Dataset, measure: Callable[[Dataset], Summary]) -> Summary | None:
    return measure(data) if len(data) else None


def _merged(merge: Callable[[Summary, Summary], Summary], *parts: Summary | None) -> Summary | None:
    present = [part for part in parts if part is not None]
    return reduce(merge, present) if present else None


def _with_columns(data: Dataset, names: Sequence[str]) -> Dataset:
    """A column that a part lacks is empty there, as when one machine joins the files."""
    return data.with_rows(data.raw.with_columns(names), data.y, data.sample_weight, None)


def _with_width(data: Dataset, width: int) -> Dataset:
    """A file's own width is only its largest index."""
    rows = as_sparse(data.rows())._replace(width=width)
    return data.with_rows(rows, data.y, data.sample_weight, data.groups)
