"""The steps and the trainer for some rows: each choice that the user left open."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from bolt_backends.datatypes import FLOAT32, Array

from ..data import Dataset, LabelLists
from ..data.multilabel import read_labels
from ..data.table import Table, as_table, is_raw, is_table
from ..data.task import are_amounts
from ..errors import DataError, FitWarning
from ..features import Winsorize
from ..features.documents import as_documents
from ..features.matrix_step import MatrixStep, counted
from ..features.step import fit_in_turn
from ..model import Model
from ..pipeline import Pipeline
from ..selection import search_C
from ..selection.splits import MIXER, row_keys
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
    steps_on_matrix,
    steps_on_table,
    trainer_at,
)
from .trial import Merits, Trial

FEWEST_TRIED, MOST_SEARCHED = 200, 30_000  # rows


class Plan:
    """Settled by `prepare`, which trains nothing, and then by `choose_route` and `search`.

    Attributes:
        chosen: The `given` choices, with nothing left open.
        steps: Those of the pipeline, which are `linear_steps` and then any route's.
        scales: What a matrix's columns are multiplied by, if there are no steps.
        route: In words, the non-linear route that won a trial.
    """

    def __init__(self, given: Choices) -> None:
        self.given = self.chosen = given
        self.regression = self.several = self.is_narrow = self.searches = False
        self.steps = self.linear_steps = list[Any]()
        self.scales: Array | None = None
        self.roles: Roles | None = None
        self.route: str | None = None
        self.text_blocks = 0  # if there are no others

    def prepare(self, data: Dataset, streams: bool) -> Dataset:
        """Make every choice that needs no training, by the rows that have any weight."""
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
        everything = data if isinstance(X, Table) else data.with_checked_rows()
        if not len(data := counted(everything)):
            raise DataError("every row has weight 0")
        self.several = isinstance(data.y, LabelLists)
        trainer = self._suited(given.trainer, data)
        step = None if given.features is None else map_of(given.features, given.seed)
        if isinstance(X, Table):
            narrow = self._choose_features(data.raw, (data.layout or {}).get("format"), streams)
            is_mixed = self.roles is not None and bool(self.roles["number"]) and not self.is_narrow
            if is_mixed and isinstance(trainer, MLP) and trainer.reg is None and not streams:
                # Or else the net learns rare words by heart before it has learned the numbers.
                trainer = replace(trainer, reg=float(f"{1 / len(data):.1g}"))
        else:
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
        self.chosen = replace(given, trainer=trainer, **settled | (self.roles or {}))
        self.linear_steps = self.steps
        if trainer is None:
            trainer, self.searches = trainer_for(
                self.regression, self.text_blocks, narrow, streams, **self._options
            )
            self._take_trainer(trainer, isinstance(trainer, LinearSVM))
        if step is not None:
            self._take_route(step, 1.0, len(data), streams)
        return everything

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
        return [*self.linear_steps, *steps_on_table(step, numbers, self.is_narrow)]

    def _take_route(self, step: MatrixStep, C: float, rows: int, streams: bool) -> None:
        self.steps, self.scales, self.searches = self._steps_with(step), None, False
        self.chosen = replace(self.chosen, features=step, standardize=self.given.standardize)
        if self.given.trainer is None:
            exact = exact_trainer(self.regression, C=C, **self._options)
            self._take_trainer(trainer_at(exact, step, rows, streams), not self.regression)

    def choose_route(self, data: Dataset, rows: int, streams: bool) -> None:
        """Choose C for the user's map; or try cheap maps, and take one that is clearly better."""
        given, step = self.given, self.chosen.features
        has_numbers = bool(self.roles and self.roles["number"])
        may_try = given.features is None and not self.several and (self.is_narrow or has_numbers)
        if given.trainer is not None or not (step or (may_try and len(data) >= FEWEST_TRIED)):
            return
        with suppress(DataError):  # too few rows of each class
            trial = Trial(data, given.seed, self.regression, given.time)
            if step is None:
                self._try_routes(trial, rows, streams)
            else:
                exact = exact_trainer(self.regression, **self._options)
                self._take_route(step, trial.run(self.steps, exact)[0], rows, streams)

    def _try_routes(self, trial: Trial, rows: int, streams: bool) -> None:
        exact, seed = exact_trainer(self.regression, **self._options), self.given.seed
        linear = trial.run(self.steps or [Winsorize()], linear_rival(exact))[1]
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

    def hashed(self, data: Dataset) -> Dataset:
        """Read a table's numbers and hash the rest once, for all the fits to come."""
        if not self.linear_steps:
            return data
        table = self.linear_steps[0].hashed(data.raw)
        table.columns |= self._numbers(data.raw)
        return data.with_rows(table, data.y, data.sample_weight, data.groups)

    def keys(self, data: Dataset) -> Array:
        """Return a number for each row, which its copies share."""
        if not self.linear_steps:
            return row_keys(data, ())
        data = data.with_X(_as_table(data.raw))
        numbers = self._numbers(data.raw)
        keys = row_keys(data, [name for name in self.steps[0].inputs if name not in numbers])
        for values in numbers.values():  # spelling them out would take far longer
            bits = (values + 0.0).view(np.uint64).byteswap()  # a round number's low bits are zeros
            keys = ((keys ^ keys >> np.uint64(32)) + bits) * MIXER
        return keys

    def _numbers(self, table: Table) -> dict[str, Array]:
        from ..data.cells import numbers  # only tables need Arrow

        return {name: numbers(table, name) for name in (self.roles or {}).get("number", ())}

    def search(self, data: Dataset) -> None:
        """Choose C. A sample will do, since the best C changes little with the number of rows."""
        if not self.searches:
            return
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

    def fit(self, data: Any, hooks: dict[str, Any], names: bool = True) -> Model:
        trainer = self.chosen.trainer
        if self.given.task == "classes" and isinstance(data, Dataset) and not self.several:
            hooks = hooks | {"classes": np.unique(data.y)}  # however much they look like amounts
        if self.steps:
            model = Pipeline(*self.steps, trainer).train(data, names=names, **hooks)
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


def _as_table(X: Any) -> Table:
    named = is_table(X) or isinstance(next(iter(X), None), dict)
    return as_table(X) if named else Table({"text": as_documents(X)})
