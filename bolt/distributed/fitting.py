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

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.columns import Moments
from ..data.matrix import INT32, as_rows
from ..data.table import as_table, is_table
from ..features import Columns, Standardize, Step, TfIdf
from ..features.matrix_step import MatrixStep, counted
from ..features.tf_idf import add_by_class, counts_by_class, rows_having
from .parts import FEWEST_SAMPLED, Parts


def fitted(steps: Sequence[Step], parts: Parts) -> tuple[Step, ...]:
    """Fit each step on what the last gives. The parts stay as they are."""
    done: list[Step] = []
    parts, applied = copy.copy(parts), 0
    for step in steps:
        if not step.is_fitted and done[applied:]:
            parts.transform(done[applied:])
            applied = len(done)
        done.append(step if step.is_fitted else _fit(step, parts))
    return tuple(done)


def _fit(step: Step, parts: Parts) -> Step:
    cluster, held = parts.cluster, parts.held
    if type(step) is Columns:
        return replace(step, blocks=[_fit_block(*block, parts) for block in step.blocks])
    if type(step) is TfIdf:
        return _weighing(step, parts)
    if type(step) is Standardize:
        named, moments = cluster.reduce(_add_moments, cluster.map(_moments, held))
        return named.from_moments(moments)  # type: ignore[no-any-return]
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


def _countable(data: Dataset) -> Dataset:
    """Return the rows that have weight, each with any column once."""
    return counted(data.with_checked_rows())


def _counts(data: Dataset) -> _Counts:
    rows = as_rows(data.raw)
    counts = rows_having(rows)
    used = np.flatnonzero(counts).astype(INT32)
    return _Counts(rows.height, rows.width, used, counts[used])


def _add_counts(*parts: _Counts) -> _Counts:
    heights, widths, columns, rows = zip(*parts, strict=True)
    used, places = np.unique(np.concatenate(columns), return_inverse=True)
    return _Counts(sum(heights), max(widths), used, np.bincount(places, np.concatenate(rows)))


def _weighing(step: TfIdf, parts: Parts) -> TfIdf:
    cluster, held = parts.cluster, parts.cluster.map(_countable, parts.held)
    found = cluster.reduce(_add_counts, cluster.map(_counts, held))
    counts = np.zeros(found.width, np.int64)
    counts[found.columns] = found.rows
    return step.from_counts(
        counts,
        found.height,
        lambda kept: cluster.reduce(add_by_class, cluster.map(counts_by_class, held, kept)),
    )


def _moments(data: Dataset) -> tuple[Standardize, Moments]:
    return Standardize().measured([data])


def _add_moments(*parts: tuple[Standardize, Moments]) -> tuple[Standardize, Moments]:
    return parts[0][0], reduce(Moments.joined, (moments for _, moments in parts))
