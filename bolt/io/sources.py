"""What a stream is given: the names of files, or a user's own batches."""

import copy
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..data import Dataset, as_dataset
from ..data.checks import checked_importance
from ..data.multilabel import read_labels
from ..data.table import is_raw
from ..errors import DataError


def is_dash(source: Any) -> bool:
    return isinstance(source, str) and source == "-"


def paths_of(source: Any) -> list[str]:
    """Return the files that a source names. A glob's are sorted."""
    names = source if isinstance(source, list | tuple) else [source]
    if is_dash(source) or not all(isinstance(name, str | os.PathLike) for name in names):
        return []
    paths = []
    for name in map(os.fspath, names):
        found = [] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
        paths += [path for path in found if not Path(path).is_dir()] or [name]
        Path(paths[-1]).stat()
    return paths


def name_of(source: Any, paths: list[str]) -> str:
    """Return what messages call a source."""
    if not paths:
        return "standard input" if is_dash(source) else "the stream"
    if isinstance(source, list | tuple):
        return f"{paths[0]} and others" if len(source) > 1 else paths[0]
    return str(os.fspath(source))


def checked_batches(batches: Iterable[Any], copies: bool) -> Iterator[Dataset]:
    """Yield batches as checked datasets. It takes `copies` if their maker may fill them again."""
    for number, batch in enumerate(batches):
        try:
            data = _checked(batch, copies)
        except (DataError, TypeError) as error:
            raise DataError(f"batch {number} of the stream: {error}") from None
        if not (is_raw(data.raw) or data.rows().dense):  # its width may be only its largest index
            data.source = data.source or f"batch {number} of the stream"
        if len(data):
            yield data


def _checked(batch: Any, copies: bool) -> Dataset:
    data = as_dataset(*batch) if isinstance(batch, tuple) else as_dataset(batch)
    if copies and not is_raw(data.raw):
        data = data.with_rows(data.rows(), data.y, data.sample_weight, data.groups)
    data = copy.deepcopy(data) if copies else data
    data = data if is_raw(data.raw) else data.with_checked_rows()
    data.y = None if data.y is None else read_labels(data.y, len(data))
    data.sample_weight = checked_importance(data.sample_weight, len(data))
    return data
