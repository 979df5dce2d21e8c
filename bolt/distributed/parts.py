"""A source's rows in the workers' memory: a `Dataset` for each part that has any."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data import Dataset
from ..data.checks import checked_importance
from ..data.expanded import through_steps
from ..data.matrix import as_sparse
from ..data.multilabel import as_lists, read_labels
from ..data.order import permutation
from ..data.stream import joined
from ..data.table import Table, is_raw
from ..errors import DataError, DataWarning
from ..io.layouts import Layout
from .cluster import Cluster, Held
from .parcel import bytes_in
from .sources import Source

SAMPLE_ROWS = 20_000  # that set a step size, name features, and check a model against a constant
SAMPLE_BYTES, FEWEST_SAMPLED = 1 << 26, 2000
_FEW_CLASSES = 20


class Outline(NamedTuple):
    """What the client knows of a part."""

    height: int
    size: int  # in bytes
    skipped_lines: int
    width: int | None  # of a matrix
    columns: list[str] | None  # of a table
    layout: Layout | None


class Parts:
    """The parts, as each stage of preparing them leaves them. Earlier stages are let go."""

    def __init__(self, source: Source) -> None:
        self.cluster: Cluster = source.cluster
        outlines = self._read(source)
        if len({each.layout["text"] for each in outlines if each.layout}) > 1:
            # Labels that are all numbers in one part are text, if they are text in another.
            source.layout = next(each.layout for each in outlines if each.layout["text"])
            outlines = self._read(source)
        self.heights = [each.height for each in outlines]
        self.size, self.layout = sum(each.size for each in outlines), outlines[0].layout
        self.is_raw = outlines[0].width is None
        for part, each in zip(self.held, outlines, strict=True):
            if (each.width is None) != self.is_raw:
                raise DataError(f"{self.held[0].name} and {part.name} are in different formats")
        columns = list({name: None for each in outlines for name in each.columns or ()})
        if any(each.columns not in (None, columns) for each in outlines):
            self.apply(partial(_with_columns, names=columns))
        if len(widths := {each.width for each in outlines}) > 1:
            self.apply(partial(_with_width, width=max(widths)))

    def _read(self, source: Source) -> list[Any]:
        parts = source.placed(list(source.start(_whole)))
        outlines = self.cluster.gather(self.cluster.map(_outline, parts))
        self.skipped_lines = sum(each.skipped_lines for each in outlines)
        self.held = [part for part, each in zip(parts, outlines, strict=True) if each.height]
        if not self.held:
            raise DataError("there are no rows to learn from")
        return [each for each in outlines if each.height]

    def apply(self, work: Callable[..., Dataset], *shared: Any) -> None:
        """Replace each part by work(part, *shared), which has the same rows."""
        self.held = self.cluster.map(work, self.held, *shared)

    def transform(self, steps: Sequence[Any]) -> None:
        """Replace each part by its features. The fitted steps go to each worker once."""
        self.apply(_featured, tuple(steps))

    def keep(self, work: Callable[[Dataset], Dataset]) -> None:
        """Like `apply`, for work that may drop rows."""
        self.apply(work)
        heights = self.cluster.gather(self.cluster.map(len, self.held))
        self.held = [part for part, height in zip(self.held, heights, strict=True) if height]
        self.heights = [height for height in heights if height]

    def release(self) -> list[Held]:
        """Hand the parts over, so that workers can free them once the next stage has them."""
        held, self.held = self.held, []
        return held

    def affordable(self, rows: int) -> int:
        """Return this many rows, or fewer if they are too large to bring to the client."""
        fitting = SAMPLE_BYTES * sum(self.heights) // self.size
        return min(rows, max(fitting, FEWEST_SAMPLED))

    def sample(self, rows: int, seed: int, every_class: bool = False) -> Dataset:
        """Bring about this many rows to the client, drawn evenly from all parts."""
        share = min(rows / sum(self.heights), 1.0)
        ends = np.ceil(np.cumsum([0, *self.heights]) * share).astype(int)
        drawn = [
            self.cluster.beside(part, partial(_draw, count=count, seed=seed, rare=every_class))
            for part, count in zip(self.held, np.diff(ends).tolist(), strict=True)
            if count or every_class
        ]
        return joined(self.cluster.gather(drawn))


def warn_of_skipped(lines: int) -> None:
    if lines:
        message = f"skipped {lines:,} bad line{'s' * (lines > 1)}; the workers' logs say where"
        warnings.warn(message, DataWarning, stacklevel=3)


def _whole(source: Any) -> Dataset:
    batches = [each for each in source.batches() if len(each)]
    read = joined(batches) if batches else Dataset(np.zeros((0, 0)), np.zeros(0))
    labels = read_labels(read.labels(), len(read))
    weights = checked_importance(read.sample_weight, len(read))
    data = Dataset(read.raw if is_raw(read.raw) else read.rows(), labels, weights)
    data.source, data.layout, data.skipped_lines = read.source, read.layout, source.skipped_lines
    return data


def _outline(data: Dataset) -> Outline:
    columns = list(data.raw.columns) if isinstance(data.raw, Table) else None
    width = None if is_raw(data.raw) else data.rows().width
    return Outline(len(data), bytes_in(data), data.skipped_lines, width, columns, data.layout)


def _featured(data: Dataset, steps: Sequence[Any]) -> Dataset:
    return through_steps(steps, data)


def _with_columns(data: Dataset, names: Sequence[str]) -> Dataset:
    """A column that a part lacks is empty there, as when one machine joins the files."""
    table = data.raw
    columns = {name: table.columns.get(name, [None] * len(table)) for name in names}
    whole: Any = Table(columns, len(table), table.first_row, table.decimal_comma)
    return data.with_rows(whole, data.y, data.sample_weight, None)


def _with_width(data: Dataset, width: int) -> Dataset:
    """A file's own width is only its largest index."""
    rows = as_sparse(data.rows())._replace(width=width)
    return data.with_rows(rows, data.y, data.sample_weight, None)


def _draw(data: Dataset, count: int, seed: int, rare: bool) -> Dataset:
    """Take random rows; and if `rare`, one of each class, unless there are too many for classes."""
    chosen = permutation(len(data), seed, 0)[:count]
    if rare:
        lists = as_lists(data.y)
        _, firsts = np.unique(lists.labels, return_index=True)
        if len(firsts) <= _FEW_CLASSES:
            chosen = np.union1d(chosen, lists.row_numbers()[firsts])
    return data.take(np.sort(chosen))
