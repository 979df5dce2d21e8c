"""Reading a whole file into memory."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from bolt_backends.datatypes import FLOAT32

from ..data import Dataset
from .cache_files import is_cache, open_cache, warn_if_stale
from .formats import format_of
from .lines import Source
from .reading import Skipped, reading_of
from .streams import stream
from .svmlight_reader import Progress, read_blocks, read_whole


def load(
    source: Source,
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
    """
    reading, skipped = reading_of(dtype, multilabel, label_weights, skip_bad_lines), Skipped()
    format = format or format_of(source, "csv" if label else "svmlight")
    if format != "svmlight" or label or weight:
        from .fitting import whole_if_it_fits  # which reads svmlight by this function

        options: Any = {
            "multilabel": multilabel,
            "label_weights": label_weights,
            "skip_bad_lines": skip_bad_lines,
        }
        rows = stream(source, label=label, weight=weight, format=format, **options)
        return whole_if_it_fits(rows, progress, must=True)  # type: ignore[return-value]
    if is_cache(source):
        with closing(open_cache(source)) as cache:  # type: ignore[arg-type]
            return warn_if_stale(cache).mapped()
    data = read_whole(source, reading, skipped, threads, progress)
    data.skipped_lines = skipped.count
    skipped.report()
    return data


def read_batches(
    source: Source,
    *,
    dtype: Any = FLOAT32,
    multilabel: bool = False,
    label_weights: bool = False,
    progress: Progress | None = None,
) -> Iterator[Dataset]:
    """Yield a file's rows a block at a time; a pipe's as soon as they arrive. Options as `load`."""
    reading = reading_of(dtype, multilabel, label_weights, False)
    return read_blocks(source, reading, Skipped(), True, progress)
