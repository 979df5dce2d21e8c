"""`bolt.load` and `bolt.stream`: from what a user names to the reader of its format."""

import io
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, cast

from bolt_backends.datatypes import FLOAT32

from ..data import Dataset
from ..data.dataset import Layout
from ..data.source import Progress
from ..errors import DataError
from ..options import require_choice
from .cache.files import is_cache, open_cache, warn_if_stale
from .files import FileStream, is_dash, paths_of
from .formats import FORMATS, OWN_LABELS, format_of
from .reading import Reading, Skipped
from .streams import IterableStream, Stream
from .svmlight.reader import read_blocks
from .svmlight.stream import SvmlightStream
from .text import FileOrPath

_NO_LASTING_CACHE = "only files can have a lasting cache, since only they can be checked"


def load(
    source: FileOrPath,
    *,
    label: str | None = None,
    weight: str | None = None,
    format: str | None = None,
    dtype: Any = FLOAT32,
    multilabel: bool = False,
    label_weights: bool = False,
    skip_bad_lines: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read a file, plain or compressed with gzip, bzip2, xz or Zstandard.

    svmlight gives a matrix, and a row cache is mapped into memory in its own precision. The other
    formats give a `Table` of raw rows, for `bolt.train` or a `Pipeline`.

    Args:
        source: A path, "-" for standard input, or a binary file.
        label: The column that holds a table's labels. Without it the rows have none.
        weight: A column of sample weights.
        format: "svmlight", "csv" (any delimiter), "jsonl", "parquet", "fasttext" or "vw". By
            default a file's content and name tell; a pipe is svmlight, or CSV if it has a `label`.
        dtype: The values' precision: float32 or float64.
        multilabel: Give a list of labels for each row, even if no row has several.
        label_weights: Read a first token `LABEL:WEIGHT` as XGBoost does, and not as a feature.
        skip_bad_lines: Pass over lines that cannot be read or have no label. A `DataWarning` gives
            their count and the first, and the dataset's `skipped_lines` the count.
        threads: How many threads parse. By default, one for each core.
        progress: Called as `progress(bytes_done, bytes_in_all)`. A pipe has 0 in all.

    Examples:
        >>> import io, bolt
        >>> bolt.load(io.BytesIO(b"1 0:0.5 3:1\\n-1 2:1\\n"))
        <Dataset of 2 rows by 4 columns, float32>
    """
    reading = Reading.of(dtype, multilabel, label_weights, skip_bad_lines)
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "readinto"):
        raise TypeError(f"expected a path or a binary file, not {type(source).__name__}")
    if is_cache(source) and label is weight is None:
        with closing(open_cache(str(source))) as cache:
            return warn_if_stale(cache).mapped()
    rows = _file_stream(source, reading, format, label, weight, None).reporting_to(progress)
    if isinstance(rows, SvmlightStream):
        return rows.loaded(math.inf, threads).whole()
    return rows.loaded(math.inf).whole()


def read_batches(
    source: FileOrPath,
    *,
    dtype: Any = FLOAT32,
    multilabel: bool = False,
    label_weights: bool = False,
    progress: Progress | None = None,
) -> Iterator[Dataset]:
    """Yield a file's rows a block at a time; a pipe's as soon as they arrive. Options as `load`."""
    reading = Reading.of(dtype, multilabel, label_weights, False)
    return read_blocks(source, reading, Skipped(), True, progress)


def stream(
    source: Any,
    *,
    label: str | None = None,
    weight: str | None = None,
    format: str | None = None,
    dtype: Any = None,
    multilabel: bool = False,
    label_weights: bool = False,
    skip_bad_lines: bool = False,
    cache: str | os.PathLike[str] | None = None,
) -> Stream:
    """Name rows to read a chunk at a time, for out-of-core training, predicting and `evaluate`.

    Args:
        source: A path, a glob or a list of paths, in any format that `load` reads;
            "-" or a binary file; or any iterable of batches, each a `Dataset`, a matrix,
            `(X, y)` or `(X, y, sample_weight)`.
        label: As in `load`, and so are `weight` and `format`.
        dtype: The rows' precision. By default the model's, or else float32.
        multilabel: As in `load`.
        label_weights: As in `load`.
        skip_bad_lines: As in `load`.
        cache: Keep the rows in this file, in binary, and read that in place of the source's files
            for as long as they stay unchanged.
    """
    reading = Reading.of(dtype, multilabel, label_weights, skip_bad_lines)
    if paths_of(source) or is_dash(source) or hasattr(source, "readinto"):
        return _file_stream(source, reading, format, label, weight, cache)
    if (
        not isinstance(source, Iterable)
        or hasattr(source, "shape")
        or isinstance(source, io.TextIOBase)
    ):
        raise TypeError(
            "a stream takes paths, a binary file or an iterable of batches, "
            f"not {type(source).__name__}"
        )
    if cache is not None:
        raise ValueError(_NO_LASTING_CACHE)
    if any(each is not None for each in (label, weight, format)):
        raise ValueError("an iterable has no named columns or format; yield (X, y) batches")
    return IterableStream(source, reading)


def _file_stream(
    source: Any,
    reading: Reading,
    format: str | None,
    label: str | None,
    weight: str | None,
    cache: str | os.PathLike[str] | None,
) -> FileStream:
    require_choice("format", format, (None, *FORMATS))
    first = next(iter(paths_of(source)), None)
    if (format := format or format_of(first, "csv" if label else "svmlight")) != "svmlight":
        from .tables.stream import TableStream  # svmlight needs no Arrow

        if cache is not None or reading.label_weights:
            raise ValueError("a row cache and label_weights are for svmlight, and not for raw rows")
        return TableStream(source, reading, {"format": format, "label": label, "weight": weight})
    rows = SvmlightStream(source, reading, cache)
    if label is not None or weight is not None:
        raise ValueError(f"{rows.name} has no named columns, so it takes no label or weight column")
    if cache is not None and not rows.is_stored:
        raise ValueError(_NO_LASTING_CACHE)
    return rows


def layout_of(model: Any) -> Layout | None:
    """Return how a model's raw rows are read, or None if it takes a matrix."""
    if not model.features or model.features[0].takes_matrix:
        return None
    return model.layout or {"format": "fasttext", "label": None, "weight": None, "text": None}


def stream_like(
    layout: Layout | None, files: Sequence[str], labelled: bool, **options: Any
) -> FileStream:
    """Return `stream(files, **options)`, with what the options leave open taken from a layout."""
    if layout is not None:
        format = options.get("format") or format_of(files[0], layout["format"])
        if format == "svmlight":
            raise DataError(f"the model takes raw rows, and {files[0]} is svmlight")
        label = None if format in OWN_LABELS else options.get("label") or layout["label"]
        options |= {"format": format, "label": label}
    source: Any = stream(files[0] if len(files) == 1 else files, **options)
    if source.layout is not None:
        source.needs_labels = labelled
        source.layout["text"] = layout and layout["text"]
    return cast(FileStream, source)
