"""`bolt.train`: profile, choose, fit, report. It is one path for memory, streams and clusters."""

import math
import os
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from bolt_backends.datatypes import FLOAT32

from ..data import Dataset, as_dataset
from ..data.dataset import counted
from ..data.labels import UNKNOWN, encode
from ..data.multilabel import as_lists, read_labels
from ..data.profile import Profile
from ..data.sampling import drawn
from ..data.source import Expected, Memory, Source, as_source, memory_for_rows
from ..data.split import Split, TooFewRowsError, split
from ..data.table import Table, as_arrow, as_table, is_raw, is_table
from ..data.task import CLASSIFICATION, REGRESSION
from ..errors import DataError, FitWarning
from ..features.columns import Columns
from ..features.documents import as_documents
from ..features.scaling import UnitVariance
from ..io.opening import stream
from ..model import Model
from ..model.explaining import drivers_in
from ..model.scoring import features_for
from ..model.state import Decision
from ..selection import calibrate, choose_abstention, choose_threshold
from ..trainer.base import recipe_of
from ..trainer.job import Hooks, Job
from ..trainer.running import run
from .choices import Choices
from .plan import Plan, kept_apart, plan_for, takes_raw_rows
from .summary import Summary, held_out_scores
from .tuning import tuned

FEWEST_ROWS = 20  # to hold any out
HELD_SHARE, MOST_HELD = 0.2, 20_000
EXPLAINED_ROWS = 200
MOST_CALIBRATED = 4_000_000  # scores


def train(
    data: Any,
    label: Any = None,
    *,
    weight: str | None = None,
    multilabel: bool = False,
    verbose: bool = True,
    **choices: Any,
) -> Model:
    """Train a model on raw data with no options, and print what was chosen and how well it does.

    Args:
        data: A path or a glob in any format, a stream, a `Dataset`, a pandas, Polars or Arrow
            table, a list of documents, or a matrix.
        label: The name of the column to learn, or else the labels themselves.
        weight: The name of a column of sample weights.
        multilabel: Whether commas part several labels in a cell.
        verbose: Whether to print. `model.summary` has the same.
        **choices: Any of `bolt.auto.choices.Choices`.

    Examples:
        >>> import bolt
        >>> reviews = {"review": ["a lovely film", "an awful film"], "stars": ["five", "one"]}
        >>> model = bolt.train(reviews, label="stars", text="review", verbose=False)
        >>> model.predict(["lovely"]).tolist()
        ['five']
    """
    chosen = Choices(**choices)
    source = read(data, label, weight, multilabel)
    if not isinstance(data, Source):  # a user's own stream stays one
        source = source.loaded(memory_for_rows())
    model = train_on(source, chosen, Job())
    if verbose:
        print(model.summary)
    return model


def train_on(source: Source, choices: Choices, job: Job) -> Model:
    """Settle each open choice without some of the rows, score it on those, then train on all."""
    source, plan = planned(source, choices)
    scores, decision = None, Decision()
    if choices.trainer is None or choices.decides or choices.group or choices.time:
        source = with_hashing_done(source, plan)
        if (parts := held_out(source, plan)) is not None:
            plan = tuned(plan, source, parts)
            training = source.take(parts.training)
            trial = fit_quietly(plan, training, job)
            scores = _judged(trial, plan, Memory(source.sample(parts.held_out)), training)
            decision = trial.decision
            del training, trial  # the last fit needs their memory
        elif choices.decides:
            raise DataError("there are too few rows of each class to hold any out")
    model = fit_plan(plan, source, job)
    model.decision = decision
    if not model.is_linear:
        model.drivers = drivers_in(model, drawn(source.map(counted), EXPLAINED_ROWS, 0))
    model.summary = Summary.of(plan, model, source, scores)
    return model


def planned(source: Source, choices: Choices) -> tuple[Source, Plan]:
    """Profile a source, and plan by that. Also return its rows in the form that the plan takes."""
    source.make_restartable()
    own = source
    if not takes_raw_rows(choices.trainer) or choices.group or choices.time:
        own = source.map(_in_standard_form)
    is_vw = source.layout is not None and source.layout["format"] == "vw"
    profile = Profile.of(own, columns=not (is_vw or takes_raw_rows(choices.trainer)))
    if profile.shape is not None and not source.holds_all_rows:  # so that it is read from all over
        own = source.read_as(Expected(multilabel=profile.labels.multilabel))
    elif profile.labels.multilabel:
        own = own.map(_with_label_lists)
    if profile.columns:
        own = own.map(partial(_with_all_columns, list(profile.columns)))
    return own, plan_for(profile, choices, source.layout, _dtype_of(source, profile))


def _dtype_of(source: Source, profile: Profile) -> str:
    """Features are float32, which is faster, unless a file was read as float64 by request."""
    if source.layout is not None:
        return str(source.layout.get("precision", "float32"))
    is_from_file = source.in_memory is None or source.in_memory.source is not None
    return profile.shape.precision.name if profile.shape and is_from_file else "float32"


def _in_standard_form(data: Dataset) -> Dataset:
    """Return a table or checked rows, with labels that have been read."""
    X, labels = data.raw, read_labels(data.labels(), len(data))
    if not is_raw(X):
        return as_dataset(data, labels).with_checked_rows()
    is_named = is_table(X) or isinstance(next(iter(X), None), dict)
    table = as_table(X) if is_named else Table({"text": as_documents(X)})
    return data.with_rows(table, labels, data.sample_weight, data.groups)


def _with_all_columns(names: list[str], data: Dataset) -> Dataset:
    """Return the rows that have weight. A column that this chunk lacks has missing values."""
    data = counted(data)
    return data.with_rows(data.raw.with_columns(names), data.y, data.sample_weight, data.groups)


def _with_label_lists(data: Dataset) -> Dataset:
    return as_dataset(data, as_lists(read_labels(data.y)))


def with_hashing_done(source: Source, plan: Plan) -> Source:
    """Read a table's numbers and hash the rest once, if that can be kept for the later fits."""
    if plan.encoder is None or not source.holds_all_rows:
        return source
    return source.map(partial(_hashed, plan.encoder, plan.types.get("number", [])))


def _hashed(encoder: Columns, numeric: list[str], data: Dataset) -> Dataset:
    from ..data.cells import numbers  # only tables need Arrow

    table = encoder.hashed(data.raw)
    table.columns |= {name: numbers(data.raw, name) for name in numeric}
    return data.with_rows(table, data.y, data.sample_weight, data.groups)


def held_out(source: Source, plan: Plan) -> Split | None:
    """Return which rows train and which are scored, or None if there are too few."""
    given, profile = plan.given, plan.profile
    if profile.rows < FEWEST_ROWS:
        return None
    share = min(HELD_SHARE, profile.affordable(MOST_HELD) / profile.rows)
    regression = plan.task == REGRESSION
    try:
        parts = split(source, profile, share, given.seed, regression, kept_apart(plan))
    except TooFewRowsError:
        if given.group or given.time:
            raise
        return None
    return parts if parts.has_two_classes or plan.task != CLASSIFICATION else None


def fit_plan(plan: Plan, source: Source, job: Job) -> Model:
    recipe, given = recipe_of(plan.trainer_on(source)), plan.given
    if given.trainer is None and recipe.needs.all_rows:  # it has no epochs to watch or to save
        job = replace(job, hooks=Hooks(progress=job.hooks.progress))
    job = replace(job, trusts_labels=given.task is not None, is_chosen=given.trainer is None)
    job = replace(job, names=job.names and not plan.scales)
    is_folded = plan.scales and not recipe.steps
    steps = [UnitVariance(recipe.needs.centring)] if is_folded else plan.steps
    model = run(recipe._replace(steps=(*steps, *recipe.steps)), source, job)
    if is_folded:
        _fold_scales(model)
    if (solution := model.solution) is not None:
        if model.features and plan.dtype == "float32":
            model.weights = model.weights.in_precision(FLOAT32)
        if plan.steps or given.trainer is None:  # its dual variables are of rows that no user has
            model.training.solution = replace(solution, places=None, duals=None)
    return model


def fit_quietly(plan: Plan, source: Source, job: Job) -> Model:
    """Train a model that is only to be scored."""
    job = Job(hooks=Hooks(progress=job.hooks.progress), names=False, remote=job.remote)
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # the last fit warns
        return fit_plan(plan, source, job)


def _fold_scales(model: Model) -> None:
    """Fold the scaling into the weights and biases, so that they are for the rows as they are."""
    [step], store = cast(tuple[UnitVariance], model.features), model.weights
    assert step.scales is not None and step.shifts is not None
    store.settle()
    weights, columns = store.matrix(store.view.z), store.columns_of_slots()
    store.view.biases[:] -= step.shifts[columns] @ weights * store.view.pending.scale
    weights *= step.scales[columns, None]
    model.features = ()
    model.training.clock.initial_rate = 0.0  # incremental training must measure the rows afresh


def _judged(model: Model, plan: Plan, held: Memory, training: Source) -> dict[str, Any] | None:
    """Score the held-out rows, and only then calibrate and choose thresholds on them."""
    if model.classes is not None and not model.multilabel:
        known = encode(held.in_memory.y, model.classes) != UNKNOWN
        if not known.any():
            return None
        held = held if model.task.per_class else Memory(held.in_memory.take(np.flatnonzero(known)))
    features, rows = features_for(model, held), held.count()
    scores = held_out_scores(model, features, Profile.of(training))
    some = features.take(np.arange(0, rows, rows * model.task.outputs // MOST_CALIBRATED + 1))
    if plan.calibrates:
        calibrate(model, some)
    if plan.threshold_for:
        choose_threshold(model, some, metric=plan.threshold_for)
    if plan.given.abstain:
        choose_abstention(model, some, accuracy=plan.given.abstain)
        scores["answered"] = 1 - float(model.abstains(some).mean())
    return scores


def read(data: Any, label: Any, weight: str | None, multilabel: bool) -> Source:
    """Take whatever `bolt.train` does as its data, with its labels."""
    are_given = hasattr(label, "__len__") and not isinstance(label, str)
    name = None if are_given or label is None else str(label)
    if is_table(data):
        return Memory(_from_table(as_table(data), name or label, weight, multilabel))
    if isinstance(data, str | os.PathLike):
        rows = stream(data, label=name, weight=weight, multilabel=multilabel)
        return as_source(rows.loaded(math.inf).whole(), label) if are_given else rows
    if name is not None or weight is not None or multilabel:
        raise ValueError("a column's name, weight and multilabel are for a path or a table")
    return as_source(data, label)


def _from_table(table: Table, label: Any, weight: str | None, several: bool) -> Dataset:
    from ..io.tables.stream import labelled_frame  # only tables need Arrow

    if label is None:
        names = ", ".join(map(repr, table.columns))
        raise DataError(f"name the column to learn with label=, from {names}")
    if not isinstance(label, str):  # a frame's own column must not stay among its features
        name = str(getattr(label, "name", None) or "the labels")
        table, label = Table(table.columns | {name: as_arrow(label)}), name
    layout = {"format": "csv", "label": label, "weight": weight, "text": None}
    return labelled_frame(table, layout, several)
