"""Reading a whole file into memory."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from bolt_backends.datatypes import FLOAT32

from ..data import Dataset
from .cache import is_cache, open_cache, warn_if_stale
from .lines import Source
from .reading import Skipped, reading_of
from .svmlight_reader import Progress, read_blocks, read_whole


def load(
    source: Source,
    *,
    dtype: Any = FLOAT32,
    multilabel: bool = False,
    label_weights: bool = False,
    skip_bad_lines: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read an svmlight (LIBSVM) file, plain or compressed with gzip, bzip2, xz or Zstandard.

    A row cache is mapped into memory in its own precision, and not read.

    Args:
        source: A path, "-" for standard input, or a binary file.
        dtype: The values' precision: float32 or float64.
        multilabel: Give a list of labels for each row, even if no row has several.
        label_weights: Read a first token `LABEL:WEIGHT` as XGBoost does, and not as a feature.
        skip_bad_lines: Pass over lines that cannot be read or have no label. A `DataWarning` gives
            their count and the first, and the dataset's `skipped_lines` the count.
        threads: How many threads parse. By default, one for each core.
        progress: Called as `progress(bytes_done, bytes_in_all)`. A pipe has 0 in all.
    """
    reading, skipped = reading_of(dtype, multilabel, label_weights, skip_bad_lines), Skipped()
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
