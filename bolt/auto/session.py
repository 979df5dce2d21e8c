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
from ..features import Standardize
from ..features.documents import as_documents
from ..features.matrix_step import MatrixStep
from ..features.step import fit_in_turn
from ..io.streams import Stream
from ..model import Model
from ..pipeline import Pipeline, replayed, sampling
from ..selection import search_C
from ..selection.deciding import calibrate, choose_abstention, choose_threshold
from ..selection.splits import MIXER, held_out, row_keys, together
from ..trainer import MLP, LinearSVM, LogisticRegression
from .choices import Choices
from .recipe import NARROW, column_scales, features_for, is_narrow, scaled, trainer_for, unscale
from .roles import ROLES, Roles, roles_of
from .routes import (
    cheap_maps,
    exact_trainer,
    is_small,
    linear_rival,
    map_of,
    route_of,
    step_on_table,
    steps_on_matrix,
    trainer_at,
)
from .summary import Summary, column_flags, held_out_scores
from .trial import Merits, Trial

FEWEST_ROWS, FEWEST_TRIED = 20, 200  # to hold any out, and to try non-linear features
PARTS, MOST_HELD, MOST_SEARCHED = 5, 20_000, 30_000
MOST_CALIBRATED = 4_000_000  # scores


@dataclass
class Session:
    """Splits the rows, settles each open choice on the training part, and then trains on all."""

    data: Any
    given: Choices
    hooks: dict[str, Any] = field(default_factory=dict)  # for the last call to `train`

    chosen: Choices = field(init=False)  # `given`, with nothing left open
    route: str | None = field(init=False, default=None)

    def run(self) -> Model:
        if isinstance(self.data, Batches):
            with replayed(self.data) as source:
                return self._run_on_stream(source)
        data, given, scores = self._prepare(self.data, False), self.given, None
        decides = given.calibrate or given.threshold_for or given.abstain
        if given.trainer is None or decides or given.group or given.time:
            rest, held = self._settle(data)
            if rest is not None and held is not None:
                trial = self.fit_quietly(rest)
                scores = self._judge(trial, held, rest.y)
            elif decides:
                raise DataError("there are too few rows of each class to hold any out")
            else:
                self.chosen = replace(self.chosen, calibrate=None, threshold_for=None)
        model = self._fit(data, self.hooks)
        if scores is not None:
            model.decision = trial.decision
        model.summary = self.summary(model, len(data), scores)
        return model

    def settle(self) -> tuple[Dataset | None, Dataset | None]:
        """Make every choice. Return the rows that it went by, and those that are held out."""
        return self._settle(self._prepare(self.data, False))

    def _settle(self, data: Dataset) -> tuple[Dataset | None, Dataset | None]:
        if (parts := self._split(data)) is None:
            return None, None
        rest, held = (data.take(np.flatnonzero(part)) for part in parts)
        self._choose_route(rest, len(data), False)
        if self.searches:
            self._search(rest)
        return rest, held

    def fit_quietly(self, data: Dataset) -> Model:
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # the last fit warns
            return self._fit(data, {"progress": self.hooks.get("progress")})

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
        self.several = isinstance(data.y, LabelLists)
        trainer = self._suited(given.trainer, data)
        self.roles: Roles | None = None
        self.text_blocks = 0  # if there are no others
        self.steps, self.scales, self.searches = list[Any](), None, False
        step = None if given.features is None else map_of(given.features, given.seed)
        if isinstance(X, Table):
            narrow = self._choose_features(X, (data.layout or {}).get("format"), streams)
        else:
            data = data.with_checked_rows()
            self.is_narrow = data.rows().dense or data.rows().width <= NARROW
            narrow = self.is_narrow and not self.several
            scales = given.standardize or (given.standardize is None and trainer is None and narrow)
            if scales and not (step or isinstance(trainer, MLP)):
                if streams and given.standardize:
                    raise ValueError(
                        "standardize needs all the rows, or features; these are streamed"
                    )
                self.scales = None if streams else column_scales(data)
        settled: Any = {"standardize": self.scales is not None or None, "features": None}
        self.chosen = replace(given, trainer=trainer, **settled, **self.roles or {})
        self.linear_steps = self.steps
        if trainer is None:
            trainer, self.searches = trainer_for(
                self.regression, self.text_blocks, narrow, streams, **self._options
            )
            self._take_trainer(trainer, isinstance(trainer, LinearSVM))
        if step is not None:
            self._take_route(step, 1.0, len(data), streams)
        return data

    def _suited(self, trainer: Any, data: Dataset) -> Any:
        """Settle the task. Return the user's trainer, if any, with what it leaves to the data."""
        task, standardize = self.given.task, self.given.standardize
        if trainer is None:
            self.regression = task == "regression" if task else are_amounts(data.y)
            return None
        if isinstance(trainer, MLP):
            loss = trainer.loss or {"classes": "log", "regression": "squared"}.get(task or "")
            scales = trainer.standardize if standardize is None else standardize
            trainer = replace(trainer, loss=loss, standardize=scales).suited_to(data.y)
        self.regression = getattr(getattr(trainer, "trainer", trainer), "is_regression", False)
        if task not in (None, "regression" if self.regression else "classes"):
            raise ValueError(f"the task is {task}, which this trainer's loss is not for")
        return trainer

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self.given, name) for name in ("seed", "backend", "class_weight")}

    def _take_trainer(self, trainer: Any, by_margin: bool) -> None:
        given = self.given
        calibrates = (by_margin and given.class_weight is None) or None
        self.chosen = replace(
            self.chosen,
            trainer=trainer,
            class_weight=None,
            calibrate=calibrates if given.calibrate is None else given.calibrate,
            threshold_for=given.threshold_for or ("f1" if self.several else None),
        )

    def _steps_with(self, step: MatrixStep) -> list[Any]:
        if not self.linear_steps:
            return steps_on_matrix(step, self.is_narrow, self.given.standardize)
        numbers = len(self.roles["number"]) if self.roles else 0
        return [
            *self.linear_steps,
            step_on_table(step, numbers, not self.is_narrow and numbers > 0),
        ]

    def _take_route(self, step: MatrixStep, C: float, rows: int, streams: bool) -> None:
        self.steps, self.scales, self.searches = self._steps_with(step), None, False
        self.chosen = replace(self.chosen, features=step, standardize=self.given.standardize)
        if self.given.trainer is None:
            exact = exact_trainer(self.regression, C=C, **self._options)
            self._take_trainer(trainer_at(exact, step, rows, streams), not self.regression)

    def _choose_route(self, data: Dataset, rows: int, streams: bool) -> None:
        """Choose C for the user's map; or try cheap maps, and take one that is clearly better."""
        given, step = self.given, self.chosen.features
        has_numbers = bool(self.roles and self.roles["number"])
        may_try = given.features is None and not self.several and (self.is_narrow or has_numbers)
        if given.trainer is not None or not (step or (may_try and len(data) >= FEWEST_TRIED)):
            return
        with suppress(DataError):  # too few rows of each class
            trial = Trial(data, given.seed, self.regression)
            if step is None:
                self._try_routes(trial, rows, streams)
            else:
                exact = exact_trainer(self.regression, **self._options)
                self._take_route(step, trial.run(self.steps, exact)[0], rows, streams)

    def _try_routes(self, trial: Trial, rows: int, streams: bool) -> None:
        exact, seed = exact_trainer(self.regression, **self._options), self.given.seed
        linear = trial.run(self.steps or [Standardize()], linear_rival(exact))[1]
        tried: list[tuple[float, Merits, Any]] = [
            (*trial.run(self._steps_with(cheap), exact), full)
            for cheap, full in cheap_maps(seed)
            if is_small(full, rows, streams)
            or not (full.expands and self.is_narrow)  # a net is cheaper
        ]
        if self.is_narrow:
            net = self._suited(
                MLP(loss="squared" if self.regression else "log", **self._options), trial.training
            )
            tried.append((0.0, trial.run_once(self.steps, net), net))
        C, merits, best = max(tried, key=lambda each: each[1].score)
        if not merits.clearly_beats(linear):
            return
        if isinstance(best, MLP):
            self.scales, self.searches = None, False
            self.chosen = replace(self.chosen, standardize=None)
            self._take_trainer(best, False)
        else:
            self._take_route(best, C, rows, streams)
        self.route = (
            f"{'mlp' if isinstance(best, MLP) else route_of(best, seed)}, which scored "
            f"{merits.score:.3f} on a sample against a linear model's {linear.score:.3f}; "
            "--features linear keeps the model linear"
        )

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
        self.is_narrow = self.roles is not None and is_narrow(table, self.roles)
        return not (self.several or (self.roles and self.roles["text"]))

    def _keys(self, data: Dataset) -> Array:
        if not self.linear_steps:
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
            if model.solution is not None:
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
        chosen, held = self.chosen, held if model.expands else model.featured(held)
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

    def summary(self, model: Model, rows: int, scores: dict[str, Any] | None) -> Summary:
        streams = isinstance(self.data, Batches)
        return replace(Summary.of(self.chosen, model, rows, scores, streams), route=self.route)

    def _run_on_stream(self, source: Any) -> Model:
        """One pass samples the rows to choose by, and one holds some out, never to train on."""
        given = self.given
        if given.time:
            raise ValueError("time needs all the rows at once, and these are streamed")
        sample: list[Dataset] = []
        if not (count := sum(map(len, sampling(source, sample)))):
            raise DataError("there are no rows to learn from")
        first = joined(sample)
        self._choose_route(self._prepare(first, True), count, True)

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
        model.summary = self.summary(model, model.history[-1].rows + len(held), scores)
        return model


def _as_table(X: Any) -> Table:
    named = is_table(X) or isinstance(next(iter(X), None), dict)
    return as_table(X) if named else Table({"text": as_documents(X)})
