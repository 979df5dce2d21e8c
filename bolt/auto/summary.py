"""What `bolt.train` chose, and how well that did."""

import shlex
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data.checks import checked_importance
from ..data.dataset import Layout
from ..data.profile import Profile
from ..data.source import Source
from ..data.task import REGRESSION
from ..io.formats import OWN_LABELS
from ..metrics import evaluate
from ..metrics.inputs import weighted_mean
from ..metrics.table import main_by_row, metrics_for
from ..model import Model
from ..trainer.flags import flags_of
from .feature_maps import name_of_map
from .plan import Plan

RARE = 0.4  # of an even share; the recall of such classes is shown
_SHOWN = 5


def held_out_scores(model: Model, held: Source, training: Profile) -> dict[str, Any]:
    """Return the main metric beside a constant's, and those that a rare class would hide."""
    found, data, task = evaluate(model, held), held.unexpanded().whole(), model.task.name
    labels, counts, main = training.labels.classes, training.labels.rows, metrics_for(task)[0]
    guess = training.mean_label if task == REGRESSION or labels is None else labels[counts.argmax()]
    weights = checked_importance(data.sample_weight, len(data))
    constant = weighted_mean(main_by_row(task, data.y, np.full(len(data), guess), weights), weights)
    scores = {"rows": len(data), main: found[main], "constant": constant}
    if task == REGRESSION or labels is None:
        return scores | {"rmse": found["rmse"]}
    for name in ("auc", "pr_auc", "macro_f1"):
        if found.get(name) is not None:
            scores[name] = found[name]
    if not model.multilabel and (recalls := _rare_recalls(labels, counts, found["per_class"])):
        scores["recall_of_rare_classes"] = recalls
    return scores


def _rare_recalls(labels: Array, counts: Array, per_class: dict[Any, Any]) -> dict[str, float]:
    """Return the recall of the classes that were rarest in training, of those that were scored."""
    rare = labels[counts.argsort()][: np.count_nonzero(counts < RARE * counts.mean())]
    scored = [label for label in rare.tolist() if per_class.get(label, {}).get("support")]
    return {str(label): per_class[label]["recall"] for label in scored[:_SHOWN]}


@dataclass(frozen=True)
class Summary:
    """`model.summary`, after `bolt.train`. It is not saved.

    Attributes:
        rows: How many there were.
        task: In words.
        columns: The columns of each feature type.
        held_out: Scores on rows that the choices and the scored model never saw; None if too few.
        flags: The flags for `bolt train` that repeat the run.
        non_linear: If Bolt chose a non-linear model, which and why.

    Examples:
        >>> import bolt
        >>> summary = bolt.train([[1.0], [-1.0]] * 20, [1, 0] * 20, verbose=False).summary
        >>> summary.task, summary.held_out["accuracy"]
        ('2 classes', 1.0)
    """

    rows: int
    task: str
    columns: dict[str, list[str]]
    held_out: dict[str, Any] | None
    flags: list[str]
    non_linear: str | None = None

    @classmethod
    def of(cls, plan: Plan, model: Model, source: Source, scores: dict[str, Any] | None) -> Self:
        given = plan.given
        flags = column_flags(plan, source.layout, scores is not None)
        flags += flags_of(plan.trainer_on(source), model, len(model.history))
        switches = {
            "standardize": plan.scales or (plan.map and given.standardize),
            "no-standardize": plan.map and given.standardize is False,
            "calibrate": plan.calibrates and scores is not None,
            "stream": not source.holds_all_rows,
        }
        flags += [f"--{name}" for name, is_on in switches.items() if is_on]
        columns = _columns(plan)
        return cls(plan.profile.rows, _task_in_words(model), columns, scores, flags, plan.reason)

    def __str__(self) -> str:
        lines = [f"{self.rows:,} rows, {self.task}"]
        lines += [f"{kind}: {', '.join(names)}" for kind, names in self.columns.items()]
        if self.non_linear:
            lines.append(f"non-linear: {self.non_linear}")
        if held := self.held_out:
            scores = (f"{name.replace('_', ' ')} {_rounded(value)}" for name, value in held.items())
            lines.append(f"held out: {', '.join(scores)}")
        return "\n".join([*lines, f"flags: {shlex.join(self.flags)}"])


def _task_in_words(model: Model) -> str:
    if model.classes is None:
        return "regression"
    count = len(model.classes)
    return f"{count:,} labels, any number a row" if model.multilabel else f"{count:,} classes"


def _columns(plan: Plan) -> dict[str, list[str]]:
    return {kind: names for kind, names in plan.types.items() if names}


def column_flags(plan: Plan, layout: Layout | None, has_held_out: bool) -> list[str]:
    given, named = plan.given, {}
    if layout is not None and layout["format"] not in OWN_LABELS:
        named = {"label": layout["label"], "weight": layout["weight"]}
    named |= {"task": given.task, "group": given.group, "time": given.time}
    named["features"] = plan.map and name_of_map(plan.map, given.seed)
    named |= {
        "threshold-for": plan.threshold_for if has_held_out else None,
        "abstain": given.abstain,
    }
    flags = [f"--{key}={value}" for key, value in named.items() if value is not None]
    for kind, names in _columns(plan).items():
        has_commas = any("," in name for name in names)  # then each takes a flag of its own
        values = names if has_commas else [",".join(names)]
        flags += [f"--{kind}={value}" for value in values]
    return flags + [f"--cross={a},{b}" for a, b in given.crosses]


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value
