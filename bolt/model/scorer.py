"""From what a user gives to scores: through the features, into slots, a span at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from bolt_backends.datatypes import Array, Row, Rows
from bolt_backends.interface import Backend

from ..data import Dataset, as_dataset
from ..data.checks import checked_rows, refuse_row
from ..data.expanded import Expansion, split_steps, through, through_steps
from ..data.matrix import as_held, as_rows, converted, is_in_place, rows_worth, spans
from ..data.row import alone, as_row
from ..data.stream import Batches
from ..errors import DataError
from ..memory import keep_freed_blocks
from ..parallel import map_in_order
from .weights import WeightStore

Result = TypeVar("Result")
_SPAN_WORK, _SPAN_SCORES = 1 << 21, 1 << 16
_COPIED_WORK = 1 << 19  # of a span that must be converted, and should then stay in the cache


class Scorer(ABC):
    """The part of a `Model` that scores rows. It knows nothing of what the scores mean."""

    weights: WeightStore
    features: tuple[Any, ...]
    multilabel: bool

    def use_backend(self, backend: Backend) -> None:
        self._backend = backend
        self._score_row: Any = None  # bound on first use

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.weights.n_features

    @property
    def takes_raw(self) -> bool:
        """Whether its methods take tables or documents, and not a matrix."""
        return bool(self.features) and not self.features[0].takes_matrix

    def batches_of(self, X: Any) -> Iterable[Dataset]:
        """Return a stream's batches, read as suits the model, or anything else as one batch."""
        if isinstance(X, Batches):
            return X.batches(self.weights.precision, self.multilabel)
        return [as_dataset(X)]

    def datasets(self, X: Any) -> Iterator[Dataset]:
        """Yield the features of a stream's batches, read as suits the model, or of anything else.

        Features that are far larger than their rows come a block at a time.
        """
        early, late = split_steps(self.features)
        for data in self.batches_of(X):
            if data.is_featured or not late:
                yield self.featured(data)
            else:
                expansion = Expansion(late)
                yield from expansion.blocks(expansion.checked(through_steps(early, data)))

    @property
    def expands(self) -> bool:
        return any(step.expands for step in self.features)

    def featured(self, data: Dataset) -> Dataset:
        return data if data.is_featured else through_steps(self.features, data)

    def alone(self, x: Any) -> Any:
        """Return one example as a batch that the features take."""
        if not self.takes_raw and isinstance(x, tuple | dict):  # it has no width of its own
            rows = checked_rows(alone(as_row(x, self.weights.precision)), self._backend)[0]
            return self.features[0].input_from(Dataset(rows, source="one row"))
        if not self.takes_raw and not hasattr(x, "tocsr"):
            return np.atleast_2d(x)
        return x if hasattr(x, "tocsr") or hasattr(x, "columns") else [x]

    def one_row(self, x: Any) -> Any:
        """Return one raw example as its features' columns and values."""
        rows = through(self.features, self.alone(x))
        values = rows.values.astype(self.weights.precision, copy=False)
        return values if rows.dense else (rows.columns, values)

    def all_scored(self, X: Any, finish: Callable[[Array, slice], Result]) -> list[Result]:
        """Return all that `scored` yields, batch after batch. There is always something."""
        parts = [
            part for data in self.datasets(X) for part in self.scored(self.rows_of(data), finish)
        ]
        return parts or list(self.scored(as_rows(np.zeros((0, 0))), finish))

    def rows_of(self, data: Dataset) -> Rows:
        """Return rows for `scored`. A file's width is only its largest index, so it may differ."""
        rows = as_held(data.raw)
        if data.source is None:
            self.check_width(rows.width)
        return rows

    def check_width(self, width: int) -> None:
        if width != self.weights.n_features > 0:  # a blank model has no width yet
            raise DataError(f"X has {width:,} columns, but the model has {self.n_features:,}")

    def in_slots(self, row: Row, x: Any) -> Row:
        """Return the row made from x as the weights take it."""
        if row.dense or hasattr(x, "tocsr"):
            self.check_width(row.stop if row.dense else x.shape[-1])
        if self.weights.column_map is None:
            return row
        rows = self.weights.in_slots(alone(row))
        return Row(rows.values, rows.columns, 0, len(rows.values), False)

    def scored(
        self, rows: Rows, finish: Callable[[Array, slice], Result], slotted: bool = False
    ) -> Iterator[Result]:
        """Score unchecked rows a span at a time, on every core. Yield finish(scores, span).

        The rows may be `as_held`, and `finish` runs on the span's own thread.
        """
        precision, outputs = self.weights.precision, self.weights.view.outputs

        def score(span: slice) -> Result:
            scores, finite = self.score_span(rows, span, slotted)
            if not finite:
                bad_row = span.start + int(np.isfinite(scores).ravel().argmin()) // outputs
                refuse_row(rows, bad_row, precision)
            return finish(scores, span)

        keep_freed_blocks()
        work = _SPAN_WORK if is_in_place(rows, precision) else _COPIED_WORK
        size = min(rows_worth(rows, work, outputs), _SPAN_SCORES // outputs + 1)
        threads = 1 if rows.height <= rows_worth(rows, 2 * work, outputs) else None
        parts = spans(rows.height, size) if rows.height else [slice(0, 0)]
        return map_in_order(score, parts, threads)

    def for_each_row(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """Return finish(scores) for all rows, without ever holding all their scores."""
        if isinstance(X, Batches) or (self.features and self.expands):
            return np.concatenate(self.all_scored(X, lambda scores, _: finish(scores)))
        rows = self.rows_of(self.featured(as_dataset(X)))
        shared: dict[str, Array] = {}

        def placed(scores: Array, span: slice) -> Array:
            part = finish(scores)
            if len(part) == rows.height:
                return part
            if not shared:  # of two threads that both come here, the first's array is kept
                shared.setdefault("all", np.empty((rows.height, *part.shape[1:]), part.dtype))
            shared["all"][span] = part
            return shared["all"]

        return list(self.scored(rows, placed))[-1]

    def score_span(self, rows: Rows, span: slice, slotted: bool) -> tuple[Array, bool]:
        part = converted(rows, span, self.weights.precision)
        return self.score_slots(part if slotted else self.weights.in_slots(part))

    @abstractmethod
    def score_slots(self, rows: Rows) -> tuple[Array, bool]:
        """Score rows in the model's precision whose columns are slots. Tell if all are finite."""
