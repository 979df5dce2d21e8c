"""Working on a matrix by its columns: choosing some, measuring them, and scaling them."""

import math

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.columns import (
    Scaling,
    Sums,
    add_to_sums,
    gather_scaled,
    raise_peaks,
    write_scaled,
)
from bolt_backends.registry import fastest

from .matrix import INT32, INT64, as_matrix, as_rows, chunk_slices, rows_between, take_rows

BLOCK_CELLS = 1 << 18  # fit in the cache
FURTHEST, CLIPPED_AT = 12.0, 24.0  # in sizes from the centre
_SORTED_CELLS = 1 << 21
_KEPT_ROWS, _FEWEST_KEPT = 1024, 32


def in_full(
    rows: Rows, centres: Array | None = None, scales: Array | None = None, limit: float = math.inf
) -> Array:
    """Return checked rows as a dense matrix of (x - centres)·scales, as wide as those are."""
    if centres is None or scales is None:
        if rows.dense:
            return rows.values.reshape(rows.height, rows.width)
        centres, scales = np.zeros(rows.width), np.ones(rows.width)
    out = np.empty((rows.height, len(scales)), rows.values.dtype)
    order, how = np.arange(rows.height, dtype=INT32), Scaling(centres, scales, limit, len(scales))
    fastest(write_scaled, out.dtype)(rows, order, rows.height, how, out.ravel())
    return out


def robust_scaling(rows: Rows) -> tuple[Array, Array]:
    """Return the columns' centres and sizes, without outliers. Those of 0 and 1 have 0 and 1.

    A size is a deviation, or more if that would leave a cell over FURTHEST from the centre. It is
    0 for a constant. An outlier is eight times further out than the middle 90% of cells span.
    """
    step = rows.height * rows.width // _SORTED_CELLS + 1
    cells = np.sort(in_full(take_rows(rows, np.arange(0, rows.height, step))).T, axis=1)
    tail = cells.shape[1] // 20
    low, high = (cells[:, [k]].astype(float) for k in (tail, -1 - tail))
    reach = np.where(high > low, 8 * (high - low), np.inf)
    strays = (cells < low - reach) | (cells > high + reach)
    kept = np.where(strays, cells[:, [cells.shape[1] // 2]], cells)
    moments = Moments().add(as_rows(kept.T))
    means, binary = moments.means, moments.are_binary
    furthest = np.maximum(kept.max(axis=1) - means, means - kept.min(axis=1))
    sizes = np.maximum(moments.deviations, furthest * (moments.deviations > 0) / FURTHEST)
    centres, sizes = means * ~binary, np.where(binary, means > 0, sizes)
    if step > 1 and 0 < len(unseen := np.flatnonzero(sizes == 0)) < rows.width:
        centres[unseen], sizes[unseen] = robust_scaling(only_columns(rows, unseen))
    return centres, sizes


def with_width(rows: Rows, width: int) -> Rows:
    """Return rows without their columns from `width` on, or with columns of zeros up to it."""
    if rows.width == width or (rows.width < width and not rows.dense):
        return rows._replace(width=width)
    if rows.dense:
        return as_rows(in_full(rows, np.zeros(width), np.ones(width)))
    return _kept(rows, rows.columns < width, width)


def only_columns(rows: Rows, columns: Array) -> Rows:
    """Return some columns of checked rows. They are given in ascending order, and are not none."""
    if rows.dense:
        return as_rows(as_matrix(rows).take(columns, axis=1))
    places = columns[:-1].searchsorted(rows.columns).astype(INT32)
    return _kept(rows._replace(columns=places), columns[places] == rows.columns, len(columns))


def _kept(rows: Rows, kept: Array, width: int) -> Rows:
    starts = np.concatenate([[0], np.cumsum(kept)])[rows.starts]
    return Rows(rows.values[kept], rows.columns[kept], starts, rows.height, width, False)


class Moments:
    """The mean and the spread of each column, over batches that may grow wider. NaN is skipped."""

    def __init__(self) -> None:
        self.rows, self._sums = 0, Sums(*np.zeros((5, 0)))
        self._kept, self._every = np.zeros((0, 0)), 1  # the rows whose numbers are multiples of it

    def add(self, rows: Rows) -> "Moments":
        if (more := rows.width - len(self.counts)) > 0:
            self._sums = Sums(*np.pad(self._sums, ((0, 0), (0, more))))
            self.counts[-more:] = self.rows  # they were zeros
            self._kept = np.hstack([self._kept, np.zeros((len(self._kept), more))])
        width, add = len(self.counts), fastest(add_to_sums, rows.values.dtype)
        for chunk in chunk_slices(rows.height, BLOCK_CELLS // max(width, 1) + 1):
            cells = in_full(with_width(rows_between(rows, chunk), width))
            if len(new := np.flatnonzero(self.counts == 0)):  # measured from near their means,
                filled = ~np.isnan(cells[:, new])  # variances lose no digits
                totals = cells[:, new].sum(axis=0, where=filled, dtype=float)
                self._sums.origins[new] = totals / np.maximum(filled.sum(axis=0), 1)
            add(cells.ravel(), len(cells), width, self._sums)
            self._keep(cells[-(self.rows + chunk.start) % self._every :: self._every])
        self.rows += rows.height
        return self

    def _keep(self, cells: Array) -> None:
        most = max(min(_KEPT_ROWS, BLOCK_CELLS // max(cells.shape[1], 1)), 2 * _FEWEST_KEPT)
        self._kept = np.vstack([self._kept, cells])
        while len(self._kept) > most:
            self._kept, self._every = self._kept[::2], 2 * self._every

    def joined(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows, which are equally wide."""
        mine, theirs, both = self._sums, other._sums, Moments()
        origins = np.where(mine.counts > 0, mine.origins, theirs.origins)
        shifts = theirs.origins - origins
        totals = theirs.totals + theirs.counts * shifts
        squares = theirs.squares + (theirs.totals + totals) * shifts
        both.rows, both._sums = (
            self.rows + other.rows,
            Sums(
                origins,
                mine.counts + theirs.counts,
                mine.totals + totals,
                mine.squares + squares,
                mine.impurities + theirs.impurities,
            ),
        )
        both._every = max(self._every, other._every)
        both._kept = self._kept[:: both._every // self._every]
        both._keep(other._kept[:: both._every // other._every])
        return both

    @property
    def counts(self) -> Array:
        return self._sums.counts

    @property
    def means(self) -> Array:
        means: Array = self._sums.origins + self._shifts
        return means

    @property
    def typical(self) -> Array:
        """The mean, or the median if outliers have drawn the mean out of the middle half."""
        cells = np.sort(self._kept, axis=0)  # NaN comes last
        counts = np.count_nonzero(~np.isnan(cells), axis=0)
        places = [counts // 4, counts // 2, counts - 1 - counts // 4]
        low, median, high = np.take_along_axis(cells, np.array(places), axis=0)
        is_drawn_out = (self.means < low) | (self.means > high)
        is_sure = counts >= np.minimum(self.counts, _FEWEST_KEPT)
        return np.where(is_drawn_out & is_sure & ~self.are_binary, median, self.means)

    @property
    def deviations(self) -> Array:
        """Zero for a column that varies by no more than rounding."""
        variances = self._sums.squares / np.maximum(self.counts, 1) - self._shifts**2
        deviations = np.sqrt(np.maximum(variances, 0.0))
        return np.where(deviations > 1e-12 * np.abs(self.means), deviations, 0.0)

    @property
    def are_binary(self) -> Array:
        return self._sums.impurities == 0  # type: ignore[no-any-return]

    @property
    def _shifts(self) -> Array:
        shifts: Array = self._sums.totals / np.maximum(self.counts, 1)
        return shifts


def largest_magnitudes(rows: Rows) -> Array:
    """Return that of each column of checked rows, or 1 if that is more."""
    peaks = np.ones(rows.width)
    fastest(raise_peaks, rows.values.dtype)(rows, peaks)
    return peaks


def scaled_rows(rows: Rows, order: Array, scales: Array) -> Rows:
    """Return a copy of some checked sparse rows, times their columns' scales."""
    size = (rows.starts[1:].take(order) - rows.starts.take(order)).sum()
    arrays = (
        np.empty(size, rows.values.dtype),
        np.empty(size, INT32),
        np.zeros(len(order) + 1, INT64),
    )
    fastest(gather_scaled, rows.values.dtype)(rows, order, len(order), scales, *arrays)
    return Rows(*arrays, len(order), rows.width, False)
