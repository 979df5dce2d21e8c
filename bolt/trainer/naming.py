"""Noting what a model's strongest columns stand for, since a hash cannot be turned into a word."""

from collections.abc import Callable

import numpy as np

from bolt_backends.datatypes import Array, Rows

from ..data import Dataset
from ..data.matrix import take_rows
from ..data.sampling import drawn
from ..data.source import Source
from ..data.table import take
from ..data.transform import names_through
from ..model import Model
from ..model.explaining import strongest
from ..model.scoring import takes_raw

NAMED_FEATURES, NAMED_IN_ALL = 30, 20_000  # for each class
_NAMING_ROWS, _ROWS_A_CHUNK = 50_000, 1000


def watched(source: Source) -> tuple[Source, Callable[[], list[Dataset]]]:
    """Return the same rows, and what gives a sample of them once they have been read."""
    if source.holds_all_rows:  # a cluster's workers let go of theirs as training goes on
        rows = source.in_memory
        sample = [drawn(source, source.affordable(_NAMING_ROWS), 0) if rows is None else rows]
        return source, sample.copy
    kept: list[Dataset] = []
    every = seen = 0

    def keep_some(data: Dataset, first: int) -> Dataset:
        nonlocal every, seen
        if not first:
            kept[:], every, seen = [], 1, 0
        if seen % every == 0:
            kept.append(data.take(np.arange(0, len(data), len(data) // _ROWS_A_CHUNK + 1)))
            if len(kept) > _NAMING_ROWS // _ROWS_A_CHUNK:
                kept[:], every = kept[::2], 2 * every
        seen += 1
        return data

    return source.select(keep_some), kept.copy


def name_strongest(model: Model, sample: list[Dataset], featured: Dataset | None) -> None:
    """A sample that is all the rows comes `featured` too, which tells the few that need tracing."""
    features = None if featured is None else featured.rows()
    outputs = model.weights.view.outputs
    each = strongest(model, min(NAMED_FEATURES, max(NAMED_IN_ALL // outputs, 10)))
    wanted = np.unique(np.concatenate([columns for columns, _ in each]))
    names = {column: model.names[column] for column in wanted.tolist() if column in model.names}
    for data in sample:
        some, unnamed = data.raw, np.setdiff1d(wanted, list(names)).astype(int)
        if takes_raw(model):
            chosen = np.linspace(0, len(data) - 1, min(len(data), _NAMING_ROWS)).astype(int)
            if features is not None and not features.dense:
                chosen = chosen[_first_having(take_rows(features, chosen), unnamed)]
            some = take(some, chosen)
        names |= names_through(model.features, some, unnamed)
    model.names = names


def _first_having(rows: Rows, columns: Array) -> Array:
    """Return the numbers of the first row, and of the first that has each of some columns."""
    places = np.flatnonzero(np.isin(rows.columns, columns))
    firsts = places[np.unique(rows.columns[places], return_index=True)[1]]
    return np.union1d(rows.starts.searchsorted(firsts, "right") - 1, 0)[: rows.height]
