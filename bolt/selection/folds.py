"""Dealing rows into folds. A fold is a list of row numbers, so the matrix is never copied."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset, LabelLists, as_dataset
from ..data.checks import checked_importance, checked_targets
from ..data.labels import describe, find_classes
from ..data.matrix import INT32, rows_worth, spans, take_rows
from ..data.multilabel import as_single, read_labels
from ..data.order import permutation
from ..errors import DataError
from ..trainer.options import require_count

_FOLD_DRAW = -2  # stands for an epoch's number, so that the draw is like no epoch's order
_SPAN_WORK = 1 << 20


@dataclass
class Fold:
    """The rows that are held out, with their labels and weights, and the data without them."""

    training: Dataset
    rows: Array
    y: Array | LabelLists
    sample_weight: Array | None

    def pieces(self) -> Iterator[Rows]:
        """Yield the held rows, a little at a time."""
        matrix = self.training.rows()
        for span in spans(len(self.rows), rows_worth(matrix, _SPAN_WORK)):
            yield take_rows(matrix, self.rows[span])


def deal(data: Dataset, count: int, seed: int, regression: bool) -> list[Fold]:
    """Deal each class, or each stretch of a regression's targets, evenly among the folds."""
    require_count("folds", count, 2)
    require_count("seed", seed, 0)
    data = data.with_checked_rows()
    height = len(data)
    labels, weights = (
        read_labels(data.labels(), height),
        checked_importance(data.sample_weight, height),
    )
    order = permutation(height, seed, _FOLD_DRAW)
    order = order if weights is None else order[weights[order] > 0]
    if len(order) < count:
        raise DataError(f"{count:,} folds need as many rows, and there are {len(order):,}")
    places: Any = np.arange(len(order)) % count
    if regression:
        targets = checked_targets(as_single(labels, "regression"), height, data.rows().values.dtype)
        order = order[targets[order].argsort(kind="stable")]
        draws = permutation(len(order), seed, _FOLD_DRAW - 1) / len(order)
        order = order[(np.arange(len(order)) // count + draws).argsort()]
    elif not isinstance(labels, LabelLists):
        classes, codes = find_classes(labels, np.sort(order))
        sizes = np.bincount(codes[order])
        if np.count_nonzero(sizes > 1) < 2 <= len(classes):
            raise DataError(
                f"cross-validation needs two classes of two rows or more, among {describe(classes)}; "
                "for a numeric target, choose a regression such as Ridge (-c ridge)"
            )
        order = order[codes[order].astype(np.min_scalar_type(len(classes))).argsort(kind="stable")]
    folds = []
    for k in range(count):
        held = np.sort(order[places == k]).astype(INT32)
        kept = np.ones(height) if weights is None else weights.copy()
        kept[held] = 0.0
        own = labels.take(held)
        folds.append(
            Fold(
                as_dataset(data, labels, kept),
                held,
                own,
                None if weights is None else weights[held],
            )
        )
    return folds
