"""Files and Dask collections, as parts that workers read for themselves."""

import glob
import hashlib
import heapq
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
from distributed import wait

from ..data import Dataset
from ..data.dataset import Layout
from ..data.multilabel import as_lists, read_labels
from ..data.source import Memory
from ..data.table import as_table
from ..errors import DataError
from ..io.cache.files import identity_of
from ..io.files import paths_of
from ..io.opening import layout_of, stream, stream_like
from ..io.streams import Stream
from ..model import Model
from .cluster import Cluster, Held, Ticket, task

Work = Callable[..., Any]  # it takes one part as a `Source`, and then what all parts share


@dataclass(frozen=True)
class Files:
    """Files that every worker can read at the same path. The client need not see them.

    Attributes:
        paths: A path, a glob or a list of them. Relative ones start from the client's folder.
        label: The column that holds a table's labels.
        weight: A column of sample weights.
        format: The files' format, as in `bolt.load`.
        dtype: The rows' precision. By default the model's, or else float32.
        multilabel: Give a list of labels for each row, even if no row has several.
        label_weights: Read a first token `LABEL:WEIGHT` as XGBoost does.
        skip_bad_lines: Pass over lines that cannot be read or have no label.

    Examples:
        >>> from bolt.distributed import Files
        >>> Files("logs/*.csv", label="clicked", skip_bad_lines=True).label
        'clicked'
    """

    paths: Any
    _: KW_ONLY
    label: str | None = None
    weight: str | None = None
    format: str | None = None
    dtype: Any = None
    multilabel: bool = False
    label_weights: bool = False
    skip_bad_lines: bool = False


@dataclass
class Partitions(ABC):
    """Rows in parts, none of them read yet."""

    cluster: Cluster
    _: KW_ONLY
    layout: Layout | None = None  # to read raw rows by
    labelled: bool = True

    @abstractmethod
    def start(self, work: Work, *shared: Any) -> Iterator[Held]:
        """Start work on each part in turn, as far as the caller draws them."""

    def identity(self) -> list[Any] | None:
        """Return what changes whenever the rows do; None unless they are in files."""
        return None

    def placed(self, parts: list[Held]) -> list[Held]:
        """Return the results of `start` with the homes that they have."""
        return parts


class FilePartitions(Partitions):
    """Each file is a part. Workers get about as many bytes each."""

    def __init__(self, cluster: Cluster, files: Files, **how: Any) -> None:
        super().__init__(cluster, **how)
        self.options = {field.name: getattr(files, field.name) for field in fields(files)[1:]}
        self.files = _found_everywhere(cluster, _absolute(files.paths))
        self.homes = _balanced([size for _, size in self.files], cluster.workers)

    def identity(self) -> list[Any]:
        paths = [path for path, _ in self.files]
        return [each[1:] for each in self.cluster.submit(partial(identity_of, paths)).result()]

    def start(self, work: Work, *shared: Any) -> Iterator[Held]:
        given = [self.cluster.shared_with(value, self.homes) for value in shared]
        opened = partial(stream_like, self.layout, labelled=self.labelled, **self.options)
        for (path, size), home in zip(self.files, self.homes, strict=True):
            on_file = partial(_read, opened, path, size, work)
            yield self.cluster.submit(
                on_file, *(each[home] for each in given), home=home, name=path
            )


def _read(opened: Callable[..., Stream], path: str, size: int, work: Work, *shared: Any) -> Any:
    if Path(path).stat().st_size != size:  # it may be read a second time, for a lost worker
        raise DataError(f"{path} has changed during the run")
    return work(opened([path]) if size else stream(iter(())), *shared)


def _absolute(paths: Any) -> list[str]:
    names = list(paths) if isinstance(paths, list | tuple) else [paths]
    if not names or "-" in names:
        raise ValueError("a cluster reads named files, and no standard input")
    for name in map(os.fspath, names):
        if "://" in name:
            raise ValueError(f"{name} is not a path; read it with Dask, and pass the data frame")
    return [str(_folder_for(os.fspath(name)) / name) for name in names]


def _folder_for(name: str) -> Path:
    """Return the client's folder, whose own name must not count as part of a pattern."""
    is_pattern = glob.escape(name) != name and not Path(name).exists()
    return Path(glob.escape(str(Path.cwd()))) if is_pattern else Path.cwd()


def _found_everywhere(cluster: Cluster, names: list[str]) -> list[tuple[str, int]]:
    """Return each file's path and size. Were workers to differ, rows would be missed in silence."""
    files: list[tuple[str, int]] = cluster.submit(partial(_listed, names)).result()
    for worker, digest in cluster.on_every_worker(partial(_digest_of, names)).items():
        if digest != _digest(files):
            raise DataError(
                f"worker {worker} does not see the same files as another at {names[0]}; "
                "they must be on storage that all workers share, and not be changing"
            )
    return files


def _listed(names: list[str]) -> list[tuple[str, int]]:
    paths = paths_of(names)
    for path in paths:
        if not Path(path).is_file():
            raise DataError(f"{path} is not a regular file; for a folder, give a glob of its files")
    return [(path, Path(path).stat().st_size) for path in paths]


def _digest_of(names: list[str]) -> str | None:
    try:
        return _digest(_listed(names))
    except (OSError, DataError):
        return None


def _digest(files: list[tuple[str, int]]) -> str:
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _balanced(sizes: list[int], workers: dict[str, int]) -> list[str]:
    """Give each file, largest first, to the worker that has the fewest bytes for each thread."""
    loads, homes = [(0.0, worker) for worker in workers], [""] * len(sizes)
    for k in sorted(range(len(sizes)), key=lambda k: -sizes[k]):
        load, homes[k] = loads[0]
        heapq.heapreplace(loads, (load + sizes[k] / workers[homes[k]], homes[k]))
    return homes


class CollectionPartitions(Partitions):
    """Each block of rows of a Dask array, or partition of a frame or a series, is a part."""

    def __init__(
        self, cluster: Cluster, X: Any, label: Any, weight: Any, multilabel: bool, **how: Any
    ) -> None:
        super().__init__(cluster, **how)
        self.multilabel = multilabel
        self.named: dict[str, str | None] = {}
        if _is_array(X) and X.ndim == 2:
            X = X.rechunk({1: -1})  # so that each block has whole rows
        columns = []
        for role, given in (("label", label), ("weight", weight)):
            if isinstance(given, str) and not _is_frame(X):
                raise ValueError(f"the {role} is a column's name, but the rows have no columns")
            if _is_frame(X) and hasattr(given, "to_frame") and dask.is_dask_collection(given):
                name = str(given.name or f"the {role}s")  # so it cannot stay among the features
                X, given = X.assign(**{name: given}), name
            self.named[role] = given if isinstance(given, str) else None
            columns.append(None if given is None or isinstance(given, str) else given)
        self.blocks = list(zip(_blocks(X), *(_beside(X, each) for each in columns), strict=True))

    def start(self, work: Work, *shared: Any) -> Iterator[Held]:
        given = [self.cluster.hold(value).future for value in shared]
        layout = {"format": "csv", "text": self.layout and self.layout["text"], **self.named}
        on_block = partial(_on_block, layout, self.multilabel, work)
        names = [f"partition {k}" for k in range(len(self.blocks))]
        tasks = [
            dask.delayed(task(on_block, name), name="bolt_read", pure=False)(*block, *given)
            for name, block in zip(names, self.blocks, strict=True)
        ]
        for future, name in zip(self.cluster.client.compute(tasks), names, strict=True):
            yield Held(Ticket(self.cluster.graph, future.key, future), None, name)

    def placed(self, parts: list[Held]) -> list[Held]:
        futures = [part.future for part in parts]
        wait(futures)
        holders = self.cluster.client.who_has(futures)
        return [
            part._replace(home=min(holders.get(part.future.key, ()), default=None))
            for part in parts
        ]


def _on_block(
    layout: Layout, several: bool, work: Work, X: Any, y: Any, weights: Any, *shared: Any
) -> Any:
    if not X.shape[0]:
        return work(stream(iter(())), *shared)
    if _is_frame(X):
        data = _frame_rows(X, dict(layout), several)
    else:
        data = Dataset(X.tolist() if X.ndim == 1 else X)
    if y is not None:
        labels = read_labels(y.to_numpy() if hasattr(y, "to_numpy") else y, len(data))
        data.y = as_lists(labels) if several else labels
    if weights is not None:
        data.sample_weight = weights
    return work(Memory(data), *shared)


def _frame_rows(frame: Any, layout: Layout, several: bool) -> Dataset:
    from ..io.tables.stream import labelled_frame  # matrices need no Arrow

    why = f"name the column to learn with label=, from {', '.join(map(repr, frame.columns))}"
    data = Dataset(as_table(frame), why_unlabelled=why)
    if layout["label"] is None:
        if layout["weight"] is not None:
            raise ValueError("a weight column needs the label to be a column too")
        return data
    return labelled_frame(data.raw, layout, several)


def _is_array(X: Any) -> bool:
    return hasattr(X, "rechunk")


def _is_frame(X: Any) -> bool:
    return X.ndim == 2 and hasattr(X, "columns")


def _blocks(collection: Any) -> list[Any]:
    blocks = collection.to_delayed()
    return list(blocks.ravel() if _is_array(collection) else blocks)


def _beside(X: Any, column: Any) -> Sequence[Any]:
    """Return the blocks of labels or weights that go with those of X."""
    import dask.array

    if column is None:
        return [None] * X.npartitions
    known = _is_array(X) and not np.isnan(X.shape[0])
    if known and not dask.is_dask_collection(column):
        column = dask.array.from_array(np.asarray(column))
    if known and _is_array(column) and not np.isnan(column.shape[0]):
        if column.shape[0] != X.shape[0]:
            raise DataError(
                f"there are {X.shape[0]:,} rows, but {column.shape[0]:,} to go with them"
            )
        column = column.rechunk((X.chunks[0], *column.shape[1:]))
    if not dask.is_dask_collection(column) or column.npartitions != X.npartitions:
        raise DataError(
            "labels and weights must be Dask collections, in the same parts as the rows"
        )
    return _blocks(column)


def partitions_of(
    cluster: Cluster,
    data: Any,
    label: Any = None,
    weight: Any = None,
    multilabel: bool = False,
    model: Model | None = None,
    labelled: bool = True,
) -> Partitions:
    """Take what a user gives as rows. A model says how it would have them read."""
    layout = None if model is None else layout_of(model)
    how: Any = {"layout": layout, "labelled": labelled}
    multilabel = multilabel or (model is not None and model.multilabel)
    if dask.is_dask_collection(data) and hasattr(data, "ndim"):
        if data.ndim not in (1, 2):
            raise DataError(f"X must have a row for each example; its shape is {data.shape}")
        if label is None and labelled and layout and _is_frame(data):
            label = layout["label"]
        return CollectionPartitions(cluster, data, label, weight, multilabel, **how)
    files = _as_files(data, label, weight)
    dtype = files.dtype or (None if model is None else model.weights.precision)
    files = replace(files, dtype=dtype, multilabel=files.multilabel or multilabel)
    return FilePartitions(cluster, files, **how)


def _as_files(data: Any, label: Any, weight: Any) -> Files:
    files = data if isinstance(data, Files) else Files(data)
    names = files.paths if isinstance(files.paths, list | tuple) else [files.paths]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise TypeError(
            f"a cluster takes paths, or a Dask array or data frame, not {type(data).__name__}; "
            "rows that are in this process train faster here"
        )
    if not all(isinstance(each, str | None) for each in (label, weight)):
        raise ValueError("files bring their own labels and weights; name their columns")
    return replace(files, label=label or files.label, weight=weight or files.weight)
