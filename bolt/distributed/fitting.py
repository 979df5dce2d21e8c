"""Fitting a pipeline's steps on all the parts, to what they would be on one machine.

A step that needs only sums gets them from the workers, and one that learns from a sample gets one
of all the parts. For any other, its input passes through the client, a part at a time.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array
from bolt_backends.loops.reweigh import count_rows
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.columns import Moments
from ..data.expanded import through_steps
from ..data.matrix import INT32, as_rows
from ..data.table import as_table, is_table
from ..features import Columns, Standardize, Step, TfIdf
from ..features.matrix_step import MatrixStep
from .parts import FEWEST_SAMPLED, Parts


def fitted(steps: Sequence[Step], parts: Parts) -> tuple[Step, ...]:
    """Fit each step on what the last gives. The parts stay as they are."""
    done: list[Step] = []
    parts, applied = copy.copy(parts), 0
    for step in steps:
        if not step.is_fitted and done[applied:]:
            parts.apply(featured, tuple(done[applied:]))
            applied = len(done)
        done.append(step if step.is_fitted else _fit(step, parts))
    return tuple(done)


def featured(data: Dataset, steps: Sequence[Step]) -> Dataset:
    return through_steps(steps, data)


def _fit(step: Step, parts: Parts) -> Step:
    cluster, held = parts.cluster, parts.held
    if type(step) is Columns:
        return replace(step, blocks=[_fit_block(*block, parts) for block in step.blocks])
    if type(step) is TfIdf and not step.contrast:
        return _weighing(step, cluster.reduce(_add_counts, cluster.map(_counts, held)))
    if type(step) is Standardize:
        return _scaling(cluster.reduce(_add_spreads, cluster.map(_spread, held)))
    if isinstance(step, MatrixStep):
        return step.fit(parts.sample(max(step.sample_size, FEWEST_SAMPLED), step.seed))
    return step.fitted(lambda: (part.result() for part in held))


def _fit_block(
    names: Sequence[str], steps: Sequence[Step], parts: Parts
) -> tuple[Sequence[str], Sequence[Step]]:
    narrowed = copy.copy(parts)
    narrowed.apply(partial(_only, names=names))
    return names, fitted(steps, narrowed)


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


class _Spread(NamedTuple):
    columns: tuple[str, ...] | None
    height: int
    filled: Array
    means: Array
    scatter: Array  # the sum of squared distances from the mean
    binary: Array


def _spread(data: Dataset) -> _Spread:
    columns = tuple(as_table(data.raw).columns) if is_table(data.raw) else None
    own = Moments().add(Standardize(columns)._cells(data.raw, None))
    scatter = own.counts * own.deviations**2
    return _Spread(columns, own.rows, own.counts, own.means, scatter, own.are_binary)


def _add_spreads(*parts: _Spread) -> _Spread:
    return reduce(_pooled, parts)


def _pooled(a: _Spread, b: _Spread) -> _Spread:
    """Pool two samples, after Chan, Golub and LeVeque (1979)."""
    filled, apart = a.filled + b.filled, b.means - a.means
    share = b.filled / np.maximum(filled, 1)
    scatter = a.scatter + b.scatter + apart**2 * a.filled * share
    means = a.means + apart * share
    return _Spread(a.columns, a.height + b.height, filled, means, scatter, a.binary & b.binary)


def _scaling(spread: _Spread) -> Standardize:
    columns, height, filled, means, scatter, binary = spread
    deviations = np.sqrt(scatter / np.maximum(filled, 1))
    varies = deviations > 1e-12 * np.abs(means)
    scales = np.where(binary, 1.0, varies / np.where(varies, deviations, 1.0))
    return Standardize(columns, means, means * ~binary, scales, np.flatnonzero(filled < height))
