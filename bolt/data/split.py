"""Holding rows out: for early stopping, for an honest score, and for cross-validation's folds.

A split is drawn before any step is fitted. It goes by the rows alone, so memory, a stream and a
cluster hold out the same ones. Each class, or each range of a regression's targets, gives its
share. Rows of weight 0 take no part.
"""

import math
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array

from ..errors import DataError, DataWarning
from .checks import checked_importance, checked_targets
from .copies import Fingerprints, kept_together
from .dataset import Dataset
from .labels import encode
from .multilabel import as_single, read_labels
from .order import first_equal, mixed, permutation
from .profile import Profile
from .source import Source

MOST_ROWS = 1 << 20  # that a split is drawn among, so that its memory is bounded
_DRAW = -2  # stands for an epoch's number, so that the draw is like no epoch's order
_FEWEST_UNSEEN, _FEWEST_GROUPS, _FEWEST_OF_A_CLASS = 30, 100, 100

Outline = Mapping[str, Array]  # for each row: "row", and any of "stratum", "group", "time", ...


class TooFewRowsError(DataError):
    """A split would leave nothing to learn from."""


class Apart(NamedTuple):
    """What must not cross a split. Each function gives a value for every row of a chunk.

    Attributes:
        groups: Rows with equal values stay on one side. By default, a dataset's own `groups`.
        copies: So do rows that are copies beyond chance.
        times: The latest rows are held out.
    """

    groups: Callable[[Dataset], Array] | None = None
    copies: Callable[[Dataset], Fingerprints] | None = None
    times: Callable[[Dataset], Array] | None = None


class Split(NamedTuple):
    """Rows by their numbers in the source, in ascending order.

    Attributes:
        training: Those that may be learned from. Of a very large source, about `MOST_ROWS`.
        held_out: Those to score.
        groups: For each training row, what keeps it with others, or None.
        has_two_classes: Whether the training rows' labels differ.
    """

    training: Array
    held_out: Array
    groups: Array | None
    has_two_classes: bool = True


class _Thinning(NamedTuple):
    """The share of a large source's rows to split, and whether to draw them as whole groups."""

    share: float = 1.0
    by_group: bool = True


def split(
    source: Source,
    profile: Profile,
    share: float,
    seed: int,
    regression: bool,
    apart: Apart = Apart(),  # noqa: B008 (it is immutable)
) -> Split:
    """Hold out this share of the rows; of a very large source, at most half of `MOST_ROWS`."""
    kept = min(MOST_ROWS / profile.rows, 1.0)
    asked, share = share, share if kept == 1 else min(share / kept, 0.5)
    outline = _outline(source, profile, _Thinning(kept, True), regression, apart)
    if kept < 1 and "group" in outline and len(np.unique(outline["group"])) < _FEWEST_GROUPS:
        outline = _outline(source, profile, _Thinning(kept, False), regression, apart)
    rows, strata, groups = outline["row"], outline.get("stratum"), _groups(outline, profile.rows)
    if (times := outline.get("time")) is not None:
        late = times >= np.sort(times)[-max(int(share * len(times)), 1)]
        if late.all():
            raise DataError("nearly all rows have the same time, so none are later than the rest")
        training, held = ~late, unseen(groups, ~late, late)
    else:
        order, leaders = _stratified_order(
            len(rows), strata, groups, seed, round(1 / share) if regression else 0
        )
        count = max(round(share * len(order)), 1)
        if count >= len(order):
            kind = "rows" if groups is None else "groups"
            raise TooFewRowsError(
                f"holdout={asked:g} leaves none of the {len(order):,} {kind} to learn from"
            )
        chosen = np.zeros(len(rows), bool)
        chosen[order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]] = True
        training, held = ~chosen[leaders], chosen[leaders]
    labels_differ = strata is None or bool(np.ptp(strata[training]))
    return Split(
        rows[training], rows[held], None if groups is None else groups[training], labels_differ
    )


def folds(
    source: Source, profile: Profile, count: int, seed: int, regression: bool, apart: Apart
) -> list[Split]:
    """Hold out each of `count` folds in turn; with times, train only on the periods before it."""
    outline = _outline(source, profile, _Thinning(), regression, apart)
    rows, groups = outline["row"], _groups(outline, profile.rows)
    if (times := outline.get("time")) is not None:
        starts = np.sort(times)[np.arange(count + 1) * len(times) // (count + 1)]
        if len(np.unique(starts)) <= count:
            raise DataError(
                f"{count:,} folds need {count + 1:,} periods; too many rows share a time"
            )
        periods = starts.searchsorted(times, "right")
        sides = [
            (periods < k, unseen(groups, periods < k, periods == k)) for k in range(2, count + 2)
        ]
    else:
        order, leaders = _stratified_order(
            len(rows), outline.get("stratum"), groups, seed, count if regression else 0
        )
        if len(order) < count:
            kind = "rows" if groups is None else "groups"
            raise DataError(f"{count:,} folds need as many {kind}, and there are {len(order):,}")
        numbers = np.empty(len(rows), np.int32)
        numbers[order] = np.arange(len(order)) % count
        sides = [(numbers[leaders] != k, numbers[leaders] == k) for k in range(count)]
    return [Split(rows[training], rows[held], None) for training, held in sides]


def groups_of(source: Source, profile: Profile, regression: bool, apart: Apart) -> Array | None:
    """Return a number for each row, which those that must stay on one side of a split share."""
    outline = _outline(source, profile, _Thinning(), regression, apart)
    if (own := _groups(outline, profile.rows)) is None:
        return None
    groups = np.zeros(source.count(), own.dtype)
    groups[outline["row"]] = own
    return groups


def unseen(groups: Array | None, earlier: Array, late: Array) -> Array:
    """Tell which of the late rows have no copy, nor any of their group, among the earlier ones."""
    if groups is None:
        return late
    new: Array = late & ~np.isin(groups, groups[earlier])
    if not new.any():
        raise DataError("every late row has a copy or a group among the earlier ones")
    if new.sum() < min(_FEWEST_UNSEEN, late.sum() / 2):
        message = f"only {new.sum()} of {late.sum():,} late rows are of a new group and no copy"
        warnings.warn(f"{message}, so their score is rough", DataWarning, stacklevel=2)
    return new


def _stratified_order(
    height: int, strata: Array | None, groups: Array | None, seed: int, block: int
) -> tuple[Array, Array]:
    """Return an order in which evenly spaced rows are a stratified sample, and each row's leader.

    A group is in the order once, as its first row to be drawn, which leads the others. Regression
    targets are sorted, and then shuffled within each `block` of neighbours.
    """
    order, leaders = permutation(height, seed, _DRAW), np.arange(height)
    if groups is not None:
        leaders[order] = order[first_equal(groups[order])]
        order = order[leaders[order] == order]
    if strata is not None:
        order = order[strata[order].argsort(kind="stable")]
    if block:
        draws = permutation(len(order), seed, _DRAW - 1) / len(order)
        order = order[(np.arange(len(order)) // block + draws).argsort()]
    return order, leaders


def _outline(
    source: Source, profile: Profile, kept: _Thinning, regression: bool, apart: Apart
) -> Outline:
    """Return what a split goes by, for the rows that are kept."""
    measure = partial(
        _outline_of_chunk, profile=profile, kept=kept, regression=regression, apart=apart
    )
    outlines = source.unexpanded().select(measure).summarize(_outline_in, add)
    parts = sorted(outlines, key=lambda each: each["row"][:1].sum())
    return {
        key: np.concatenate([each.get(key, np.zeros(len(each["row"]), np.int64)) for each in parts])
        for key in {key for each in parts for key in each}  # a chunk may have no `qid`
    }


def _outline_in(data: Dataset) -> list[Outline]:
    return [data.y]


def _outline_of_chunk(
    data: Dataset, first: int, profile: Profile, kept: _Thinning, regression: bool, apart: Apart
) -> Dataset:
    height, classes = len(data), profile.labels.classes
    outline, labels = {"row": first + np.arange(height)}, read_labels(data.labels(), height)
    if regression:
        outline["stratum"] = checked_targets(as_single(labels, "regression"), height, FLOAT64)
    elif classes is not None and not profile.labels.multilabel:
        codes = encode(np.asarray(labels), classes)
        outline["stratum"] = codes.astype(np.min_scalar_type(len(classes)))  # which sorts fastest
    if apart.groups is not None or data.groups is not None:
        outline["group"] = apart.groups(data) if apart.groups else np.asarray(data.groups)
    if apart.copies is not None:
        outline["copy"], outline["information"] = apart.copies(data)
    if apart.times is not None:
        outline["time"] = apart.times(data)
    weights = checked_importance(data.sample_weight, height)
    wanted = np.ones(height, bool) if weights is None else weights > 0
    if kept.share < 1:
        share: Array | float = kept.share
        if "stratum" in outline and not regression:  # a rare class must not vanish
            fewest = min(_FEWEST_OF_A_CLASS, MOST_ROWS / 10 / len(counts := profile.labels.rows))
            share = np.maximum(share, fewest / np.maximum(counts, 1)).take(codes, mode="clip")
        wanted &= mixed(_thinning_keys(outline, profile.rows, kept.by_group)) < share * 2.0**64
    kept_rows = outline if wanted.all() else {k: v[wanted] for k, v in outline.items()}
    return Dataset(np.zeros((1, 1)), kept_rows)  # as a chunk of one row, which none can drop


def _thinning_keys(outline: Outline, rows: int, by_group: bool) -> Array:
    """Return numbers that rows share if they must be kept, or left out, together."""
    if by_group and "group" in outline and outline["group"].dtype.kind in "iu":
        return outline["group"].astype(np.uint64)
    keys = outline["row"].astype(np.uint64)
    if "copy" in outline:
        keys = np.where(outline["information"] > _chance_level(rows), outline["copy"], keys)
    return keys


def _chance_level(rows: int) -> float:
    """Return the information at which a row has a 1% chance of a twin by coincidence."""
    return math.log(100 * rows)


def _groups(outline: Outline, rows: int) -> Array | None:
    if "copy" not in outline:
        return outline.get("group")
    is_telling = outline["information"] > _chance_level(rows)
    keys = np.where(is_telling, outline["copy"], outline["row"].astype(np.uint64))
    return kept_together(keys, outline.get("stratum"), outline.get("group"))
