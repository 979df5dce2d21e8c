"""Working on a matrix by its columns: choosing some, measuring them, and scaling them."""

import numpy as np

from bolt_backends.datatypes import Array, Rows
from bolt_backends.loops.columns import Sums, add_to_sums, gather_scaled, raise_peaks, write_scaled
from bolt_backends.registry import fastest

from .matrix import INT32, INT64, as_matrix, as_rows, rows_between, spans

BLOCK_CELLS = 1 << 18  # fit in the cache


def in_full(
    rows: Rows, centres: Array | None = None, scales: Array | None = None, out: Array | None = None
) -> Array:
    """Return checked rows as a dense matrix of (x - centres)·scales, as wide as those are."""
    if centres is None or scales is None:
        if rows.dense:
            return rows.values.reshape(rows.height, rows.width)
        centres, scales = np.zeros(rows.width), np.ones(rows.width)
    if out is None:
        out = np.empty((rows.height, len(scales)), rows.values.dtype)
    order, write = np.arange(rows.height, dtype=INT32), fastest(write_scaled, out.dtype)
    write(rows, order, rows.height, centres, scales, len(scales), out.ravel())
    return out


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
        self.rows, self._sums = 0, Sums(*np.zeros((6, 0)))

    def add(self, rows: Rows) -> "Moments":
        if (more := rows.width - len(self.counts)) > 0:
            self._sums = Sums(*np.pad(self._sums, ((0, 0), (0, more))))
            self.counts[-more:] = self.rows  # they were zeros
        width, add = len(self.counts), fastest(add_to_sums, rows.values.dtype)
        for span in spans(rows.height, BLOCK_CELLS // max(width, 1) + 1):
            cells = in_full(with_width(rows_between(rows, span), width))
            if len(new := np.flatnonzero(self.counts == 0)):  # measured from near their means,
                filled = ~np.isnan(cells[:, new])  # variances lose no digits
                totals = cells[:, new].sum(axis=0, where=filled, dtype=float)
                self._sums.origins[new] = totals / np.maximum(filled.sum(axis=0), 1)
            add(cells.ravel(), len(cells), width, self._sums)
        self.rows += rows.height
        return self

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
                np.maximum(mine.peaks, theirs.peaks + np.abs(shifts)),
                mine.impurities + theirs.impurities,
            ),
        )
        return both

    @property
    def counts(self) -> Array:
        return self._sums.counts

    @property
    def means(self) -> Array:
        means: Array = self._sums.origins + self._shifts
        return means

    @property
    def deviations(self) -> Array:
        """Zero for a column that varies by no more than rounding."""
        variances = self._sums.squares / np.maximum(self.counts, 1) - self._shifts**2
        deviations = np.sqrt(np.maximum(variances, 0.0))
        return np.where(deviations > 1e-12 * np.abs(self.means), deviations, 0.0)

    @property
    def reaches(self) -> Array:
        """About how far each column's furthest cell is from its mean."""
        return self._sums.peaks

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
