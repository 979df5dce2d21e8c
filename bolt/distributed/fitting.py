"""Fitting a pipeline's steps on all the parts, to what they would be on one machine.

A step that needs only sums gets them from the workers. For any other, its input passes through
the client, one part at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array
from bolt_backends.loops.reweigh import count_rows
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.matrix import INT32, as_rows
from ..data.table import as_table, is_table
from ..features import Columns, Standardize, Step, TfIdf
from ..features.step import through
from .cluster import Cluster, Held


def fitted(cluster: Cluster, steps: Sequence[Step], parts: Sequence[Held]) -> tuple[Step, ...]:
    """Fit each step on what the last gives."""
    done: list[Step] = []
    waiting: list[Step] = []  # fitted, but not applied to `parts` yet
    for step in steps:
        if not step.is_fitted:
            parts = cluster.map(featured, parts, tuple(waiting)) if waiting else parts
            step, waiting = _fit(cluster, step, parts), []
        done.append(step)
        waiting.append(step)
    return tuple(done)


def featured(data: Dataset, steps: Sequence[Step]) -> Dataset:
    return data.with_X(through(steps, data.raw))


def _fit(cluster: Cluster, step: Step, parts: Sequence[Held]) -> Step:
    if type(step) is Columns:
        blocks = [
            (names, fitted(cluster, steps, cluster.map(partial(_only, names=names), parts)))
            for names, steps in step.blocks
        ]
        return replace(step, blocks=blocks)
    if type(step) is TfIdf and not step.contrast:
        return _weighing(step, cluster.reduce(_add_counts, cluster.map(_counts, parts)))
    if type(step) is Standardize:
        return _scaling(cluster.reduce(_add_moments, cluster.map(_moments, parts)))

    def one_by_one() -> Iterator[Dataset]:
        return (part.result() for part in parts)

    return step.fitted(one_by_one)


def _only(data: Dataset, names: Sequence[str]) -> Dataset:
    whole = is_table(data.raw) or len(names) > 1 or isinstance(data.raw[0], dict)
    return data.with_X(as_table(data.raw if whole else {names[0]: data.raw}).only(names))


class _Counts(NamedTuple):
    """How many rows have each of the columns that any has."""

    height: int
    width: int
    columns: Array
    rows: Array


def _counts(data: Dataset) -> _Counts:
    rows = as_rows(data.raw)
    TfIdf(width=rows.width)  # which refuses too many columns
    counts = np.zeros(rows.width, INT32)
    fastest(count_rows, rows.values.dtype)(rows, counts)
    used = np.flatnonzero(counts).astype(INT32)
    return _Counts(rows.height, rows.width, used, counts[used])


def _add_counts(*parts: _Counts) -> _Counts:
    heights, widths, columns, rows = zip(*parts, strict=True)
    used, places = np.unique(np.concatenate(columns), return_inverse=True)
    return _Counts(sum(heights), max(widths), used, np.bincount(places, np.concatenate(rows)))


def _weighing(step: TfIdf, counts: _Counts) -> TfIdf:
    kept = counts.rows >= (step.min_rows or 1)
    factors = 1 + step.idf * np.log((1 + counts.height) / (1.0 + counts.rows[kept]))
    return replace(
        step, width=counts.width, kept=counts.columns[kept], factors=factors.astype(FLOAT32)
    )


class _Moments(NamedTuple):
    columns: tuple[str, ...] | None
    height: int
    filled: Array
    means: Array
    scatter: Array  # the sum of squared distances from the mean
    binary: Array


def _moments(data: Dataset) -> _Moments:
    columns = tuple(as_table(data.raw).columns) if is_table(data.raw) else None
    cells = Standardize(columns)._cells(data.raw, None)
    empty = np.isnan(cells)
    filled = len(cells) - empty.sum(axis=0)
    means = np.nansum(cells, axis=0) / np.maximum(filled, 1)
    binary = ((cells == 0) | (cells == 1) | empty).all(axis=0)
    scatter = np.nansum(np.square(cells - means), axis=0)
    return _Moments(columns, len(cells), filled, means, scatter, binary)


def _add_moments(*parts: _Moments) -> _Moments:
    return reduce(_pooled, parts)


def _pooled(a: _Moments, b: _Moments) -> _Moments:
    """Pool two samples, after Chan, Golub and LeVeque (1979)."""
    filled, apart = a.filled + b.filled, b.means - a.means
    share = b.filled / np.maximum(filled, 1)
    scatter = a.scatter + b.scatter + apart**2 * a.filled * share
    means = a.means + apart * share
    return _Moments(a.columns, a.height + b.height, filled, means, scatter, a.binary & b.binary)


def _scaling(moments: _Moments) -> Standardize:
    columns, height, filled, means, scatter, binary = moments
    deviations = np.sqrt(scatter / np.maximum(filled, 1))
    varies = deviations > 1e-12 * np.abs(means)
    scales = np.where(binary, 1.0, varies / np.where(varies, deviations, 1.0))
    return Standardize(columns, means, means * ~binary, scales, np.flatnonzero(filled < height))
