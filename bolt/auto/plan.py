"""The task, the features and the trainer that suit a profile. `docs/raw-data.md` gives the rules.

Nothing here trains, and only the last choice of trainer depends on whether the rows are in memory.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bolt_backends.datatypes import Array

from .. import trainer as trainers
from ..data import Dataset
from ..data.copies import Fingerprints, group_keys, matrix_fingerprints, table_fingerprints
from ..data.dataset import Layout
from ..data.profile import Profile
from ..data.source import Source
from ..data.split import Apart
from ..data.table import as_table
from ..data.task import CLASSIFICATION, MULTILABEL, REGRESSION
from ..features import Columns, HashFeatures, HashText, Standardize, Step, TfIdf
from ..features.matrix_step import MatrixStep
from ..features.scaling import UnitVariance
from ..names import FEATURE_TYPES, TRAINERS
from ..options import options_of
from ..trainer import MLP, OVA, SGD, LinearSVM, LogisticRegression, MaxentSGD, Ridge
from ..trainer.base import for_labels, recipe_of, with_algorithm
from .choices import Choices
from .feature_maps import is_small, map_of, steps_on_matrix, steps_on_table
from .feature_types import FeatureTypes, feature_types_of, mean_words

SHORT_WORDS = 60  # on average; beyond, character n-grams cost much and add little
TEXT_C = 0.6  # for rows of unit length; each block adds 1 to their squared length
LOOSE_TOL, TOL = 0.05, 1e-3
NARROW = 2048  # columns
LARGE_VALUE = 5  # root mean square of sparse values; beyond it, a few columns drown the rest
FEW_VALUES = 200  # of all categories together
FEW_WORDS = 300_000  # in all; with more, a pair that only one row has is not worth its weights
MAP_EPOCHS = 8


@dataclass(frozen=True)
class Plan:
    """What `bolt.train` will do. `plan_for` makes one, and `tuning` improves on it.

    Attributes:
        given: What the user chose.
        trainer: One that takes the features; if it is Bolt's choice, an exact one or an `MLP`.
        types: The columns of each feature type, if the rows are a table of Bolt's featurizing.
        encoder: What makes a table's linear features.
        is_narrow: Whether a kernel can take all of those.
        scales: Whether a matrix's columns get unit variance, folded into the weights at the end.
        map: The non-linear feature map, if there is one.
        searches: Whether C is still to be chosen.
        reason: In words, why Bolt chose a non-linear model.
    """

    given: Choices
    profile: Profile
    task: str
    dtype: str
    trainer: Any = None
    types: FeatureTypes = field(default_factory=dict)
    encoder: Columns | None = None
    is_narrow: bool = False
    scales: bool = False
    map: MatrixStep | None = None
    searches: bool = False
    reason: str | None = None

    @property
    def steps(self) -> list[Step]:
        encoders: list[Step] = [] if self.encoder is None else [self.encoder]
        if self.map is None:
            return [UnitVariance()] if self.scales else encoders
        if self.encoder is None:
            return steps_on_matrix(self.map, self.is_narrow, self.given.standardize, self.dtype)
        numbers = len(self.types.get("number", ()))
        return [*encoders, *steps_on_table(self.map, numbers, self.is_narrow, self.dtype)]

    @property
    def calibrates(self) -> bool:
        """By default, a margin that Bolt chose is turned into probabilities."""
        given = self.given
        if given.calibrate is not None:
            return given.calibrate
        return given.trainer is given.class_weight is None and isinstance(self.trainer, LinearSVM)

    @property
    def threshold_for(self) -> str | None:
        is_open = self.task == MULTILABEL and self.given.trainer is None
        return self.given.threshold_for or ("f1" if is_open else None)

    def with_map(self, step: MatrixStep, C: float = 1.0) -> "Plan":
        trainer = self.exact_trainer(C) if self.given.trainer is None else self.trainer
        return replace(self, trainer=trainer, map=step, scales=False, searches=False)

    def exact_trainer(self, C: float = 1.0) -> Ridge | LinearSVM:
        """Return the trainer for wide or non-linear features."""
        options = self.given.trainer_options
        if self.task == REGRESSION:
            return Ridge(C, tol=TOL, **options)
        return LinearSVM(C, tol=LOOSE_TOL, **options)

    def trainer_on(self, source: Source) -> Any:
        """Return the trainer. Where Bolt's own choice lacks the rows in memory, SGD stands in."""
        exact, rows = self.trainer, self.profile.rows
        are_at_hand = source.holds_all_rows and (self.map is None or is_small(self.map, rows))
        if are_at_hand or self.given.trainer is not None or isinstance(exact, MLP):
            return exact
        options: Any = self.given.trainer_options | {"reg": float(f"{1 / (exact.C * rows):.2g}")}
        if self.map is not None:
            options["epochs"] = max(MAP_EPOCHS, SGD()._epochs_for(rows, False, False))
        classes = self.profile.labels.rows
        loss = exact._goal(self.task == CLASSIFICATION and len(classes) > 2).loss
        return MaxentSGD(**options) if loss == "softmax" else SGD(loss, **options)


def plan_for(profile: Profile, given: Choices, layout: Layout | None, dtype: str) -> Plan:
    """Make every choice that needs no training."""
    task, trainer = _task_and_trainer(profile, given)
    plan = Plan(given, profile, task, dtype, trainer)
    if takes_raw_rows(trainer):
        if settled := given.about_features():
            raise ValueError(
                f"{settled[0]} does not apply to a pipeline that makes its own features"
            )
        return plan
    plan = (
        _for_matrix(plan)
        if profile.shape
        else _for_table(plan, layout["format"] if layout else None)
    )
    step = None if given.features is None else map_of(given.features, given.seed)
    return plan if step is None else plan.with_map(step)


def takes_raw_rows(trainer: Any) -> bool:
    """Tell whether a user's trainer is a pipeline that needs no features from Bolt."""
    steps = () if trainer is None or isinstance(trainer, str) else recipe_of(trainer).steps
    return bool(steps) and not steps[0].takes_matrix


def _task_and_trainer(profile: Profile, given: Choices) -> tuple[str, Any]:
    """Settle the task. Also return the user's trainer, with what it leaves to the data."""
    labels, trainer = profile.labels, given.trainer
    is_regression = given.task == REGRESSION if given.task else labels.suggest_regression
    if isinstance(trainer, str):
        trainer = named_trainer(trainer, is_regression, given.trainer_options)
    if trainer is not None:
        trainer = with_algorithm(trainer, partial(_network_as_chosen, given))
        trainer = for_labels(trainer, lambda: labels)
        is_regression = recipe_of(trainer).is_regression
        if given.task is not None and is_regression != (given.task == REGRESSION):
            raise ValueError(f"the task is {given.task}, which this trainer's loss is not for")
    return (
        REGRESSION if is_regression else MULTILABEL if labels.multilabel else CLASSIFICATION,
        trainer,
    )


def named_trainer(name: str, is_regression: bool, options: dict[str, Any]) -> Any:
    """Return a trainer by its name, with a loss for the task if it has the choice."""
    kind = getattr(trainers, TRAINERS[name])
    losses = next((each.bounds for each in options_of(kind) if each.name == "loss"), None)
    if is_regression and losses is not None and name != "ova":
        suited = [loss for loss in ("squared", "epsilon_insensitive") if losses.allows(loss)]
        options = options | ({"loss": suited[0]} if suited and name != "svr" else {})
    return OVA(kind(**options)) if name == "ova" else kind(**options)


def _network_as_chosen(given: Choices, algorithm: Any) -> Any:
    """A neural network tells its own task and scales its own inputs, unless the user has said."""
    if not isinstance(algorithm, MLP):
        return algorithm
    loss = given.task and ("squared" if given.task == REGRESSION else "log")
    scales = algorithm.standardize if given.standardize is None else given.standardize
    return replace(algorithm, loss=algorithm.loss or loss, standardize=scales)


def _is_network(trainer: Any) -> bool:
    return trainer is not None and isinstance(recipe_of(trainer).algorithm, MLP)


def _for_matrix(plan: Plan) -> Plan:
    given, shape = plan.given, plan.profile.shape
    assert shape is not None
    if any(getattr(given, name) for name in (*FEATURE_TYPES, "crosses", "group", "time")):
        raise ValueError("a matrix has no named columns to give feature types to")
    is_narrow = shape.is_dense or shape.width <= NARROW
    suits_logistic = is_narrow and plan.task != MULTILABEL
    needs_scaling = suits_logistic or shape.squares > LARGE_VALUE**2 * shape.entries
    scales = given.standardize or (given.standardize is plan.trainer is None and needs_scaling)
    plan = replace(plan, is_narrow=is_narrow, scales=scales and not _is_network(plan.trainer))
    return _with_linear_trainer(plan, suits_logistic, 0)


def _for_table(plan: Plan, syntax: str | None) -> Plan:
    given, profile = plan.given, plan.profile
    if given.standardize is not None:
        raise ValueError("standardize is for a matrix; a table's numbers are always scaled")
    named = {kind: getattr(given, kind) for kind in FEATURE_TYPES}
    if syntax == "vw":
        if any(named.values()):
            raise ValueError("Vowpal Wabbit's rows have no columns to give feature types to")
        hasher = HashFeatures(tuple(given.crosses), n_features=1 << 22, syntax="vw")
        encoder = Columns([("features", [hasher, _seen_values()])], dtype=plan.dtype)
        return _with_linear_trainer(replace(plan, encoder=encoder), plan.task != MULTILABEL, 0)

    used = {name for names in named.values() for name in names}
    named["ignore"] = [*named["ignore"], *({given.group, given.time} - used - {None})]
    if syntax == "fasttext" and not named["text"]:
        named["text"] = ["text"]
    types = feature_types_of(profile, named)
    only_text = not (types["number"] or types["category"])
    encoder = _encoder(plan, types, contrast=only_text and plan.task == CLASSIFICATION)
    plan = replace(plan, types=types, encoder=encoder, is_narrow=_is_narrow(profile, types))
    if types["number"] and not plan.is_narrow and _is_network(plan.trainer):
        # Or else the network overfits rare words before it has learned the numbers.
        reg = float(f"{1 / profile.rows:.1g}")
        trainer = with_algorithm(
            plan.trainer, lambda mlp: replace(mlp, reg=reg) if mlp.reg is None else mlp
        )
        plan = replace(plan, trainer=trainer)
    suits_logistic = not (plan.task == MULTILABEL or types["text"])
    return _with_linear_trainer(plan, suits_logistic, len(encoder.blocks) if only_text else 0)


def _with_linear_trainer(plan: Plan, suits_logistic: bool, text_blocks: int) -> Plan:
    """C is left to a search, unless all the features are so many blocks of text."""
    if plan.trainer is not None:
        return plan
    if text_blocks and plan.task != REGRESSION:
        return replace(plan, trainer=plan.exact_trainer(round(TEXT_C / text_blocks, 3)))
    if suits_logistic and plan.task != REGRESSION:
        logistic = LogisticRegression(tol=TOL, **plan.given.trainer_options)
        return replace(plan, trainer=logistic, searches=True)
    return replace(plan, trainer=plan.exact_trainer(), searches=True)


def _seen_values() -> TfIdf:
    """Return the step that keeps one column for each hashed value that training saw."""
    return TfIdf(idf=False, sublinear=False, norm=None, min_rows=1)


def _encoder(plan: Plan, types: FeatureTypes, contrast: bool) -> Columns:
    crosses, categories = plan.given.crosses, types["category"]
    if not all(set(pair) <= set(categories) for pair in crosses):
        raise ValueError(f"crosses are of categories, which are {', '.join(categories) or 'none'}")
    blocks: list[tuple[Any, Any]] = []
    if types["number"]:
        blocks.append((types["number"], Standardize(dtype=plan.dtype)))
    if categories:
        blocks.append(
            (categories, [HashFeatures(tuple(crosses), n_features=1 << 22), _seen_values()])
        )
    for name in types["text"]:
        blocks += _text_blocks(plan, name, contrast)
    return Columns(blocks, dtype=plan.dtype)


def _text_blocks(plan: Plan, name: str, contrast: bool) -> list[tuple[Any, Any]]:
    """Return blocks of a column's words, its pairs of words and, if it is short, its characters."""
    rows, column = plan.profile.rows, plan.profile.columns[name]
    words = mean_words(column)
    is_short = words <= SHORT_WORDS

    def block(min_rows: int, *ngrams: Any) -> tuple[Any, Any]:
        weighting = TfIdf(min_rows=min_rows, contrast=contrast and not is_short)
        return name, [HashText(*ngrams, dtype=plan.dtype), weighting]

    blocks = [block(1), block(1 if words * column.filled < FEW_WORDS else 2, (2, 2))]
    if is_short:
        blocks.append(block(1 if rows < 1000 else 2, (3, 5), "char_wb"))
    return blocks


def _is_narrow(profile: Profile, types: FeatureTypes) -> bool:
    """Tell whether a table has no text, and so few categories that a kernel can take them all."""
    from ..data.column_profile import CellType  # only tables need Arrow

    categories = [profile.columns[name] for name in types["category"]]
    if types["text"] or any(column.type == CellType.LIST for column in categories):
        return False
    return sum(column.distinct + bool(column.blank) for column in categories) <= FEW_VALUES


def kept_apart(plan: Plan) -> Apart:
    """Return what must not cross a split of a plan's rows."""
    given, profile = plan.given, plan.profile
    copies: Callable[[Dataset], Fingerprints] | None = None
    if profile.shape is not None:
        copies = partial(matrix_fingerprints, width=profile.shape.width)
    elif plan.encoder is not None:
        numbers = {name: profile.columns[name].distinct for name in plan.types.get("number", ())}
        others: dict[str, int | None] = {
            name: None for name in plan.encoder.input_columns if name not in numbers
        }
        for name in plan.types.get("category", ()):  # a list has no count, and goes by its length
            others[name] = profile.columns[name].distinct or None
        copies = partial(table_fingerprints, numbers=numbers, others=others)
    groups = None if given.group is None else partial(group_keys, name=given.group)
    return Apart(groups, copies, None if given.time is None else partial(_times, name=given.time))


def _times(data: Dataset, name: str) -> Array:
    from ..data.cells import times  # only tables need Arrow

    return times(as_table(data.raw), name)
