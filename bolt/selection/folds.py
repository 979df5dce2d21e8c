"""Dealing rows into folds. A fold is a list of row numbers, so the matrix is never copied."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Rows

from ..data import Dataset, LabelLists, as_dataset
from ..data.checks import checked_importance, checked_targets
from ..data.expanded import split_steps, through_steps
from ..data.labels import describe, find_classes
from ..data.matrix import INT32, rows_worth, spans, take_rows
from ..data.multilabel import as_single, read_labels
from ..data.order import permutation
from ..data.table import is_raw
from ..errors import DataError, DataWarning
from ..features.step import fit_in_turn
from ..options import require_count
from ..pipeline import fit_in_blocks

_FOLD_DRAW = -2  # stands for an epoch's number, so that the draw is like no epoch's order
_SPAN_WORK = 1 << 20
_FEWEST_UNSEEN = 30


@dataclass
class Fold:
    """The rows that are held out, with their labels and weights, and the data without them."""

    training: Dataset
    rows: Array
    y: Array | LabelLists
    sample_weight: Array | None
    steps: tuple[Any, ...] = ()  # fitted, and still to be applied

    def pieces(self) -> Iterator[Rows]:
        """Yield the held rows, a little at a time."""
        matrix = self.training.rows()
        for span in spans(len(self.rows), rows_worth(matrix, _SPAN_WORK)):
            yield take_rows(matrix, self.rows[span])


def deal(data: Dataset, count: int, seed: int, regression: bool, times: Any = None) -> list[Fold]:
    """Deal at random; or, if rows have times, so that each fold trains only on earlier rows."""
    data = data if is_raw(data.raw) else data.with_checked_rows()
    labels = read_labels(data.labels(), len(data))
    weights = checked_importance(data.sample_weight, len(data))
    if times is None:
        numbers = fold_numbers(data, count, seed, regression)
        splits = [(numbers != k, numbers == k) for k in range(count)]
    else:
        splits = _in_time(data, count, np.asarray(times), weights)
    folds = []
    for trains, scored in splits:
        held = np.flatnonzero(scored).astype(INT32)
        kept = trains * (1.0 if weights is None else weights)
        own = None if weights is None else weights[held]
        folds.append(Fold(as_dataset(data, labels, kept), held, labels.take(held), own))
    return folds


def _in_time(
    data: Dataset, count: int, times: Array, weights: Array | None
) -> list[tuple[Array, Array]]:
    """Cut the rows into `count` + 1 periods. Each but the first is scored after those before it."""
    require_count("folds", count, 2)
    if times.shape != (len(data),) or times.dtype.kind not in "iufM" or (times != times).any():
        raise DataError(f"times must be a number or a date for each of the {len(data):,} rows")
    counted = np.ones(len(data), bool) if weights is None else weights > 0
    ordered = np.sort(times[counted])
    starts = (
        ordered[np.arange(count + 1) * len(ordered) // (count + 1)] if len(ordered) else ordered
    )
    if len(np.unique(starts)) <= count:
        raise DataError(f"{count:,} folds need {count + 1:,} periods; too many rows share a time")
    periods = np.where(counted, starts.searchsorted(times, "right"), count + 2)
    return [(periods < k, unseen(data, periods < k, periods == k)) for k in range(2, count + 2)]


def unseen(data: Dataset, earlier: Array, late: Array) -> Array:
    """Tell which of the late rows have no copy, nor any of their group, among the earlier ones."""
    if data.groups is None:
        return late
    groups = np.asarray(data.groups)
    new: Array = late & ~np.isin(groups, groups[earlier])
    if not new.any():
        raise DataError("every late row has a copy or a group among the earlier ones")
    if new.sum() < min(_FEWEST_UNSEEN, late.sum() / 2):
        message = f"only {new.sum()} of {late.sum():,} late rows are of a new group and no copy"
        warnings.warn(f"{message}, so their score is rough", DataWarning, stacklevel=2)
    return new


def fold_numbers(data: Dataset, count: int, seed: int, regression: bool) -> Array:
    """Deal each class, or each stretch of a regression's targets, evenly. Weight 0 is in fold -1.

    Rows with the same entry in `groups` go together, where the first of them that is drawn goes.
    """
    require_count("folds", count, 2)
    require_count("seed", seed, 0)
    height = len(data)
    labels = read_labels(data.labels(), height)
    weights = checked_importance(data.sample_weight, height)
    counted = np.arange(height) if weights is None else np.flatnonzero(weights)
    order = leaders = counted = counted[permutation(len(counted), seed, _FOLD_DRAW)]
    if data.groups is not None:
        groups = np.asarray(data.groups)[counted]
        _, first, own = np.unique(groups, return_index=True, return_inverse=True)
        order, leaders = counted[np.sort(first)], counted[first][own]
    if len(order) < count:
        kind = "rows" if data.groups is None else "groups"
        raise DataError(f"{count:,} folds need as many {kind}, and there are {len(order):,}")
    if regression:
        targets = checked_targets(as_single(labels, "regression"), height, FLOAT64)
        order = order[targets[order].argsort(kind="stable")]
        draws = permutation(len(order), seed, _FOLD_DRAW - 1) / len(order)
        order = order[(np.arange(len(order)) // count + draws).argsort()]
    elif not isinstance(labels, LabelLists):
        classes, codes = find_classes(labels, np.sort(counted))
        if np.count_nonzero(np.bincount(codes[counted]) > 1) < 2 <= len(classes):
            raise DataError(
                f"folds need two classes of two rows or more, among {describe(classes)}; "
                "for a numeric target, choose a regression such as Ridge (-c ridge)"
            )
        order = order[codes[order].astype(np.min_scalar_type(len(classes))).argsort(kind="stable")]
    numbers = np.full(height, -1)
    numbers[order] = np.arange(len(order)) % count
    numbers[counted] = numbers[leaders]
    return numbers


def featured(fold: Fold, steps: Any, whole: bool) -> Fold:
    """Return a fold of raw rows as features, from steps that are fitted without its held rows.

    Unless they must be `whole`, the steps that expand rows are left for training to apply.
    """
    data = fold.training
    early, late = split_steps(steps)
    early, source = fit_in_turn(early, [data.take(np.flatnonzero(data.sample_weight))].copy, True)
    late = fit_in_blocks(late, *source())
    data = through_steps([*early, *late] if whole else early, data).with_checked_rows()
    data.is_featured = False
    return replace(fold, training=data, steps=() if whole else late)
