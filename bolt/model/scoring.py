"""From what a user gives to scores: raw rows, features, slots, scores. `decision` does the rest."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from bolt_backends.datatypes import FLOAT64, Array, Row, Rows
from bolt_backends.loops.class_losses import write_class_losses
from bolt_backends.registry import fastest

from ..data import Dataset
from ..data.checks import checked_rows, refuse_row
from ..data.matrix import as_held, as_rows, chunk_slices, converted, flat, is_in_place, rows_worth
from ..data.row import alone, as_row
from ..data.source import Expected, Source, as_source
from ..data.table import ColumnOrder
from ..data.task import Truth
from ..data.transform import through
from ..errors import DataError
from ..memory import keep_freed_blocks
from ..parallel import map_in_order
from .losses import class_space, row_losses
from .state import ModelState

Result = TypeVar("Result")
Finish = Callable[[Array, slice], Result]  # takes a chunk's scores, and which rows they are

_CHUNK_WORK, _CHUNK_SCORES = 1 << 21, 1 << 16
_COPIED_WORK = 1 << 19  # of a chunk that must be converted, and should then stay in the cache


def takes_raw(model: ModelState) -> bool:
    """Tell whether a model's methods take tables or documents, and not a matrix."""
    return bool(model.features) and not model.features[0].takes_matrix


def expected_by(model: ModelState) -> Expected:
    order = None if model.column_names is None else ColumnOrder(model.column_names)
    columns = model.features[0].input_columns if model.features else []
    return Expected(model.weights.precision, model.multilabel, order, columns)


def features_for(model: ModelState, source: Source) -> Source:
    """Return rows as a model's weights take them. They may be through some of its steps already."""
    if not source.features:
        source = source.read_as(expected_by(model))
    return source.through(model.features[len(source.features) :])


def for_each_row(model: ModelState, X: Any, finish: Callable[[Array], Array]) -> Array:
    """Return finish(scores) for all rows, without ever holding all their scores."""
    parts = [_gathered(model, rows, finish) for rows in _matrices(model, X)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def all_scored(model: ModelState, X: Any, finish: Finish[Result]) -> list[Result]:
    """Return all that `scored` yields, chunk after chunk. There is always something."""
    return [part for rows in _matrices(model, X) for part in scored(model, rows, finish)]


def _matrices(model: ModelState, X: Any) -> Iterator[Rows]:
    data = None
    for data in features_for(model, as_source(X)):
        yield rows_of(model, data)
    if data is None:
        yield as_rows(np.zeros((0, 0)))


def _gathered(model: ModelState, rows: Rows, finish: Callable[[Array], Array]) -> Array:
    shared: dict[str, Array] = {}

    def placed(scores: Array, chunk: slice) -> Array:
        part = finish(scores)
        if len(part) == rows.height:
            return part
        if not shared:  # of two threads that both come here, the first's array is kept
            shared.setdefault("all", np.empty((rows.height, *part.shape[1:]), part.dtype))
        shared["all"][chunk] = part
        return shared["all"]

    return list(scored(model, rows, placed))[-1]


def rows_of(model: ModelState, data: Dataset) -> Rows:
    """Return features for `scored`. A file's width is only its largest index, so it may differ."""
    rows = as_held(data.raw)
    if data.source is None:
        check_width(model, rows.width)
    return rows


def check_width(model: ModelState, width: int) -> None:
    if width != model.weights.n_features > 0:  # a blank model has no width yet
        raise DataError(f"X has {width:,} columns, but the model has {model.n_features:,}")


def scored(
    model: ModelState, rows: Rows, finish: Finish[Result], slotted: bool = False
) -> Iterator[Result]:
    """Score unchecked rows a chunk at a time, on every core. Yield finish(scores, chunk).

    The rows may be `as_held`, and `finish` runs on the chunk's own thread.
    """
    store, backend = model.weights, model.backend
    precision, outputs = store.precision, store.view.outputs

    def score(chunk: slice) -> Result:
        if slotted:
            scores, finite = store.score(converted(rows, chunk, precision), backend)
        else:
            scores, finite = store.score_held(rows, chunk, backend)
        if not finite:
            bad_row = chunk.start + int(np.isfinite(scores).ravel().argmin()) // outputs
            refuse_row(rows, bad_row, precision)
        return finish(scores, chunk)

    keep_freed_blocks()
    work = _CHUNK_WORK if is_in_place(rows, precision) else _COPIED_WORK
    size = min(rows_worth(rows, work, outputs), _CHUNK_SCORES // outputs + 1)
    threads = 1 if rows.height <= rows_worth(rows, 2 * work, outputs) else None
    return map_in_order(
        score, chunk_slices(rows.height, size) if rows.height else [slice(0, 0)], threads
    )


def losses_of(model: ModelState, scores: Array, truth: Truth) -> Array:
    """Return each row's loss, before its sample weight."""
    if scores.ndim == 1:
        return row_losses(model.objective, scores, truth.targets)
    losses, space = np.empty(len(scores)), class_space(scores.shape[1], FLOAT64)
    write, targets = fastest(write_class_losses, FLOAT64), flat(truth.targets, FLOAT64)
    write(model.objective, space, truth.sets, scores.ravel(), targets, len(losses), losses)
    return losses


def mean_loss(model: ModelState, rows: Rows, truth: Truth) -> float:
    """Return the objective's first term: the weighted losses, over the rows that have weight."""
    parts = scored(model, rows, lambda scores, chunk: losses_of(model, scores, truth.take(chunk)))
    return truth.mean(np.concatenate(list(parts)))


def one_row(model: ModelState, x: Any) -> Any:
    """Return one example's features, in a form that `as_row` takes."""
    if takes_raw(model) and hasattr(x, "keys") and not hasattr(x, "columns"):
        x = dict(x)  # a pandas Series too
    elif model.column_names is not None:
        x = ColumnOrder(model.column_names).applied_to_row(x)
    if not model.features:
        return x
    rows = through(model.features, as_batch(model, x))
    values = rows.values.astype(model.weights.precision, copy=False)
    return values if rows.dense else (rows.columns, values)


def as_batch(model: ModelState, x: Any) -> Any:
    """Return one example as a batch that a model's first step takes."""
    if not takes_raw(model) and isinstance(x, tuple | dict):  # it has no width of its own
        rows = checked_rows(alone(as_row(x, model.weights.precision)), model.backend)[0]
        return model.features[0].input_from(Dataset(rows, source="one row"))
    if not takes_raw(model) and not hasattr(x, "tocsr"):
        return np.atleast_2d(x)
    return x if hasattr(x, "tocsr") or hasattr(x, "columns") else [x]


def row_in_slots(model: ModelState, row: Row, x: Any) -> Row:
    """Return the row that was made from x as the weights take it."""
    if row.dense or hasattr(x, "tocsr"):
        check_width(model, row.stop if row.dense else x.shape[-1])
    if model.weights.column_map is None:
        return row
    rows = model.weights.in_slots(alone(row))
    return Row(rows.values, rows.columns, 0, len(rows.values), False)
