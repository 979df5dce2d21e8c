"""From rows and some choices to a model with a score that can be trusted."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array

from ..data import Dataset, LabelLists
from ..data.labels import UNKNOWN, encode
from ..data.multilabel import read_labels
from ..data.stream import Batches, joined
from ..data.table import Table, as_table, is_raw, is_table
from ..data.task import are_amounts
from ..errors import DataError, FitWarning
from ..features.documents import as_documents
from ..features.step import fit_in_turn
from ..io.streams import Stream
from ..model import Model
from ..pipeline import Pipeline, replayed, sampling
from ..selection import search_C
from ..selection.deciding import calibrate, choose_abstention, choose_threshold
from ..selection.splits import MIXER, held_out, row_keys, together
from ..trainer import LinearSVM, LogisticRegression
from .choices import Choices
from .recipe import NARROW, column_scales, features_for, scaled, trainer_for, unscale
from .roles import ROLES, Roles, roles_of
from .summary import Summary, column_flags, held_out_scores

FEWEST_ROWS = 20  # to hold any out
PARTS, MOST_HELD, MOST_SEARCHED = 5, 20_000, 30_000
MOST_CALIBRATED = 4_000_000  # scores


@dataclass
class Session:
    """Splits the rows, settles each open choice on the training part, and then trains on all."""

    data: Any
    given: Choices
    hooks: dict[str, Any] = field(default_factory=dict)  # for the last call to `train`

    chosen: Choices = field(init=False)  # `given`, with nothing left open

    def run(self) -> Model:
        if isinstance(self.data, Batches):
            with replayed(self.data) as source:
                return self._run_on_stream(source)
        data = self._prepare(self.data, False)
        decides = self.chosen.calibrate or self.chosen.threshold_for or self.chosen.abstain
        scores = None
        if self.given.trainer is None or decides or self.given.group or self.given.time:
            held = self._split(data)
            if held is None and (
                self.given.calibrate or self.given.threshold_for or self.given.abstain
            ):
                raise DataError("there are too few rows of each class to hold any out")
            if held is not None:
                rest, scored = (data.take(np.flatnonzero(part)) for part in held)
                if self.searches:
                    self._search(rest)
                with warnings.catch_warnings(
                    action="ignore", category=FitWarning
                ):  # the last fit warns
                    trial = self._fit(rest, {"progress": self.hooks.get("progress")})
                scores = self._judge(trial, scored, rest.y)
            else:
                self.chosen = replace(self.chosen, calibrate=None, threshold_for=None)
        model = self._fit(data, self.hooks)
        if scores is not None:
            model.decision = trial.decision
        return self._finish(model, len(data), scores)

    def for_folds(self) -> tuple[Any, Dataset]:
        """Return the pipeline and the rows, grouped, to cross-validate."""
        data = self._prepare(self.data, False)
        self._group(data)
        return Pipeline(
            *self.steps, self.chosen.trainer
        ) if self.steps else self.chosen.trainer, data

    def column_flags(self) -> list[str]:
        return column_flags(self.chosen, self.data.layout)

    def _group(self, data: Dataset) -> None:
        if self.given.group:
            from ..data.cells import categories

            data.groups = categories(data.raw, self.given.group)[1]
        data.groups = together(self._keys(data), data.groups)

    def _prepare(self, data: Dataset, streams: bool) -> Dataset:
        """Make every choice that needs no training."""
        given, X = self.given, data.raw
        if is_raw(X):
            X = _as_table(X)
        elif any(getattr(given, name) for name in (*ROLES, "crosses", "group", "time")):
            raise ValueError("a matrix has no named columns to give roles to")
        if not len(data):
            raise DataError("there are no rows to learn from")
        data = data.with_rows(
            X, read_labels(data.labels(), len(data)), data.sample_weight, data.groups
        )
        self.several, trainer = isinstance(data.y, LabelLists), given.trainer
        if trainer is not None:
            self.regression = getattr(getattr(trainer, "trainer", trainer), "is_regression", False)
            if given.task not in (None, "regression" if self.regression else "classes"):
                raise ValueError(f"the task is {given.task}, which this trainer's loss is not for")
        else:
            self.regression = given.task == "regression" if given.task else are_amounts(data.y)
        self.roles: Roles | None = None
        self.text_blocks = 0  # if there are no others
        self.steps, self.scales, self.searches = list[Any](), None, False
        if isinstance(X, Table):
            narrow = self._choose_features(X, (data.layout or {}).get("format"), streams)
        else:
            data = data.with_checked_rows()
            narrow = not self.several and (data.rows().dense or data.rows().width <= NARROW)
            if given.standardize or (given.standardize is None and trainer is None and narrow):
                self.scales = column_scales(data)
        self.chosen = replace(
            given, standardize=self.scales is not None or None, **self.roles or {}
        )
        if trainer is None:
            options = {name: getattr(given, name) for name in ("seed", "backend", "class_weight")}
            trainer, self.searches = trainer_for(
                self.regression, self.text_blocks, narrow, streams, **options
            )
            by_margin = isinstance(trainer, LinearSVM) and given.class_weight is None
            self.chosen = replace(
                self.chosen,
                trainer=trainer,
                class_weight=None,
                calibrate=by_margin or None if given.calibrate is None else given.calibrate,
                threshold_for=given.threshold_for or ("f1" if self.several else None),
            )
        return data

    def _choose_features(self, table: Table, syntax: str | None, streams: bool) -> bool:
        """Set the steps. Tell whether they suit logistic regression better than a margin."""
        given = self.given
        if given.standardize is not None:
            raise ValueError("standardize is for a matrix; a table's numbers are always scaled")
        named = {role: getattr(given, role) for role in ROLES}
        if syntax == "vw" and any(named.values()):
            raise ValueError("Vowpal Wabbit's rows have no columns to give roles to")
        used = {name for names in named.values() for name in names}
        named["ignore"] = [*named["ignore"], *({given.group, given.time} - used - {None})]
        named["text"] = named["text"] or ["text"] * (syntax == "fasttext")
        self.roles = None if syntax == "vw" else roles_of(table, named)
        only_text = self.roles is not None and not (self.roles["number"] or self.roles["category"])
        contrast = only_text and not (self.regression or self.several or streams)
        self.steps = [features_for(table, self.roles or {}, given.crosses, syntax, contrast)]
        self.text_blocks = len(self.steps[0].blocks) * only_text
        return not (self.several or (self.roles and self.roles["text"]))

    def _keys(self, data: Dataset) -> Array:
        if not self.steps:
            return row_keys(data, ())
        return row_keys(data.with_X(_as_table(data.raw)), self.steps[0].inputs)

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
                data, max(PARTS, len(data) // MOST_HELD), given.seed, self.regression, times
            )
        except DataError:
            if given.group or given.time:
                raise
            return None
        learnable = self.regression or self.several or len(np.unique(data.y[trains])) > 1
        return (trains, scored) if learnable else None

    def _search(self, data: Dataset) -> None:
        """Choose C. A sample will do, since the best C changes little with the number of rows."""
        if len(data) > MOST_SEARCHED:
            data = data.take(np.linspace(0, len(data) - 1, MOST_SEARCHED).astype(int))
        [rows] = fit_in_turn(self.steps, [scaled(data, self.scales)].copy, True)[1]()
        by_loss = isinstance(self.chosen.trainer, LogisticRegression)
        metric = "rmse" if self.regression else "log_loss" if by_loss else None
        with (
            warnings.catch_warnings(action="ignore", category=FitWarning),
            suppress(DataError),
        ):  # too few rows
            found = search_C(self.chosen.trainer, rows, metric=metric, seed=self.given.seed)
            self.chosen = replace(self.chosen, trainer=found.trainer)

    def _fit(self, data: Any, hooks: dict[str, Any]) -> Model:
        trainer = self.chosen.trainer
        if self.given.task == "classes" and isinstance(data, Dataset) and not self.several:
            hooks = hooks | {"classes": np.unique(data.y)}  # however much they look like amounts
        if self.steps:
            model = Pipeline(*self.steps, trainer).train(data, **hooks)
            model.weights = model.weights.in_precision(FLOAT32)
        else:
            model = trainer.train(scaled(data, self.scales), **hooks)
            unscale(model, self.scales)
        if model.solution is not None and (
            self.steps or self.given.trainer is None or self.scales is not None
        ):
            model.training.solution = replace(model.solution, places=None, duals=None)
        model.training.classes_fixed = False
        return cast(Model, model)

    def _judge(self, model: Model, held: Dataset, trained_on: Any) -> dict[str, Any] | None:
        """Score the held-out rows, and only then set thresholds by them."""
        chosen, held = self.chosen, model.featured(held)
        if model.classes is not None and not self.several:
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

    def _finish(self, model: Model, rows: int, scores: dict[str, Any] | None) -> Model:
        model.summary = Summary.of(self.chosen, model, rows, scores, isinstance(self.data, Batches))
        return model

    def _run_on_stream(self, source: Any) -> Model:
        """One pass samples the rows to choose by, and one holds some out, never to train on."""
        given = self.given
        if given.time or given.standardize:
            raise ValueError(
                "time and standardize need all the rows at once, and these are streamed"
            )
        sample: list[Dataset] = []
        if not sum(map(len, sampling(source, sample))):
            raise DataError("there are no rows to learn from")
        first = joined(sample)
        self.given = given = replace(given, standardize=None if is_raw(first.raw) else False)
        self._prepare(first, True)

        def is_held(data: Dataset, every: int) -> Array:
            keys = row_keys(data, [given.group]) if given.group else self._keys(data)
            return (keys * MIXER >> np.uint64(33)) % np.uint64(every) == 0  # type: ignore[no-any-return]

        every, parts, size = 2 * PARTS, list[Dataset](), 0
        for data in source:
            parts.append(data.take(np.flatnonzero(is_held(data, every))))
            if (size := size + len(parts[-1])) > MOST_HELD:
                every, whole = 2 * every, joined(parts)
                parts = [whole.take(np.flatnonzero(is_held(whole, every)))]
                size = len(parts[0])

        def rest() -> Iterator[Dataset]:
            return (data.take(np.flatnonzero(~is_held(data, every))) for data in source)

        model, held = self._fit(Stream.derived(rest, self.data), self.hooks), joined(parts)
        model.layout = first.layout
        scores = self._judge(model, held, held.y) if len(held) else None
        return self._finish(model, model.history[-1].rows + len(held), scores)


def _as_table(X: Any) -> Table:
    named = is_table(X) or isinstance(next(iter(X), None), dict)
    return as_table(X) if named else Table({"text": as_documents(X)})
