"""From rows and some choices to a model with a score that can be trusted."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset
from ..data.labels import UNKNOWN, encode
from ..data.stream import Batches, joined
from ..errors import DataError, FitWarning
from ..features.matrix_step import counted
from ..io.streams import Stream
from ..model import Model
from ..model.explaining import drivers_in
from ..pipeline import Pipeline, replayed, sampling
from ..selection.deciding import calibrate, choose_abstention, choose_threshold
from ..selection.splits import MIXER, held_out, row_keys, together
from .choices import Choices
from .plan import Plan
from .summary import Summary, column_flags, held_out_scores

FEWEST_ROWS = 20  # to hold any out
PARTS, MOST_HELD = 5, 20_000
EXPLAINED_ROWS = 200
MOST_CALIBRATED = 4_000_000  # scores


@dataclass
class Session:
    """Splits the rows, settles each open choice on the training part, and then trains on all."""

    data: Any
    given: Choices
    hooks: dict[str, Any] = field(default_factory=dict)  # for the last call to `train`

    def __post_init__(self) -> None:
        self.plan = Plan(self.given)

    def run(self) -> Model:
        if isinstance(self.data, Batches):
            with replayed(self.data) as source:
                return self._run_on_stream(source)
        data, given, scores = self.plan.prepare(self.data, False), self.given, None
        decides = given.calibrate or given.threshold_for or given.abstain
        holds_out = given.trainer is None or decides or given.group or given.time
        data = counted(self.plan.hashed(data) if holds_out else data)
        if holds_out:
            rest, held = self._settle(data)
            if rest is not None and held is not None:
                trial = self.fit_quietly(rest)
                scores = self._judge(trial, held, rest.y)
                decision = trial.decision
                del rest, held, trial  # the last fit needs their memory
            elif decides:
                raise DataError("there are too few rows of each class to hold any out")
            else:
                self.plan.chosen = replace(self.plan.chosen, calibrate=None, threshold_for=None)
        model = self.plan.fit(data, self.hooks)
        if scores is not None:
            model.decision = decision
        _note_drivers(model, data)
        model.summary = self.summary(model, len(data), scores)
        return model

    def settle(self) -> tuple[Dataset | None, Dataset | None]:
        """Make every choice. Return the rows that it went by, and those that are held out."""
        return self._settle(counted(self.plan.prepare(self.data, False)))

    def _settle(self, data: Dataset) -> tuple[Dataset | None, Dataset | None]:
        if (parts := self._split(data)) is None:
            return None, None
        rest, held = (data.take(np.flatnonzero(part)) for part in parts)
        self.plan.choose_route(rest, len(data), False)
        self.plan.search(rest)
        return rest, held

    def fit_quietly(self, data: Dataset) -> Model:
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # the last fit warns
            return self.plan.fit(data, {"progress": self.hooks.get("progress")}, names=False)

    def for_folds(self) -> tuple[Any, Dataset]:
        """Return the pipeline and the rows, grouped, to cross-validate."""
        data = self.plan.prepare(self.data, False)
        self._group(data)
        return Pipeline(
            *self.plan.steps, self.plan.chosen.trainer
        ) if self.plan.steps else self.plan.chosen.trainer, data

    def column_flags(self) -> list[str]:
        return column_flags(self.plan.chosen, self.data.layout)

    def _group(self, data: Dataset) -> None:
        if self.given.group:
            from ..data.cells import categories

            data.groups = categories(data.raw, self.given.group)[1]
        data.groups = together(self.plan.keys(data), data.groups)

    def _split(self, data: Dataset) -> tuple[Array, Array] | None:
        """Return which rows train and which are scored, or None if there are too few."""
        given, times = self.given, None
        if given.time:
            from ..data import cells

            times = cells.times(data.raw, given.time)
        self._group(data)
        if len(data) < FEWEST_ROWS:
            return None
        try:
            trains, scored = held_out(
                data, max(PARTS, len(data) // MOST_HELD), given.seed, self.plan.regression, times
            )
        except DataError:
            if given.group or given.time:
                raise
            return None
        learnable = self.plan.regression or self.plan.several or len(np.unique(data.y[trains])) > 1
        return (trains, scored) if learnable else None

    def _judge(self, model: Model, held: Dataset, trained_on: Any) -> dict[str, Any] | None:
        """Score the held-out rows, and only then set thresholds by them."""
        chosen, held = self.plan.chosen, held if model.expands else model.featured(held)
        if model.classes is not None and not self.plan.several:
            known = encode(held.y, model.classes) != UNKNOWN
            if not known.any():
                return None
            held = held if model.task.per_class else held.take(np.flatnonzero(known))
        some = held.take(
            np.arange(0, len(held), len(held) * model.task.outputs // MOST_CALIBRATED + 1)
        )
        scores = held_out_scores(model, held, trained_on)
        if chosen.calibrate:
            calibrate(model, some)
        if chosen.threshold_for:
            choose_threshold(model, some, metric=chosen.threshold_for)
        if chosen.abstain:
            choose_abstention(model, some, accuracy=chosen.abstain)
            scores["answered"] = 1 - float(model.abstains(some).mean())
        return scores

    def summary(self, model: Model, rows: int, scores: dict[str, Any] | None) -> Summary:
        streams = isinstance(self.data, Batches)
        return replace(
            Summary.of(self.plan.chosen, model, rows, scores, streams), route=self.plan.route
        )

    def _run_on_stream(self, source: Any) -> Model:
        """One pass samples the rows to choose by, and one holds some out, never to train on."""
        given = self.given
        if given.time:
            raise ValueError("time needs all the rows at once, and these are streamed")
        sample: list[Dataset] = []
        if not (count := sum(map(len, sampling(source, sample)))):
            raise DataError("there are no rows to learn from")
        first = joined(sample)
        first = self.plan.prepare(first, True)

        def is_held(data: Dataset, every: int) -> Array:
            keys = row_keys(data, [given.group]) if given.group else self.plan.keys(data)
            return (keys * MIXER >> np.uint64(33)) % np.uint64(every) == 0  # type: ignore[no-any-return]

        every, parts, size = 2 * PARTS, list[Dataset](), 0
        for data in source:
            parts.append(data.take(np.flatnonzero(is_held(data, every))))
            if (size := size + len(parts[-1])) > MOST_HELD:
                every, whole = 2 * every, joined(parts)
                parts = [whole.take(np.flatnonzero(is_held(whole, every)))]
                size = len(parts[0])

        first = first.take(np.flatnonzero(~is_held(first, every)))
        if len(first):
            self._group(first)
            self.plan.choose_route(first, count, True)

        def rest() -> Iterator[Dataset]:
            return (data.take(np.flatnonzero(~is_held(data, every))) for data in source)

        model, held = self.plan.fit(Stream.derived(rest, self.data), self.hooks), joined(parts)
        model.layout = first.layout
        _note_drivers(model, first if len(first) else held)
        scores = self._judge(model, held, held.y) if len(held) else None
        model.summary = self.summary(model, model.history[-1].rows + len(held), scores)
        return model


def _note_drivers(model: Model, data: Dataset) -> None:
    if not model.is_linear:
        some = np.sort(np.random.default_rng(0).integers(len(data), size=EXPLAINED_ROWS))
        model.drivers = drivers_in(model, data.take(some))
