"""What `bolt.train` chose, and how well that did."""

import shlex
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bolt_backends.datatypes import Array

from ..data import Dataset, LabelLists
from ..data.multilabel import as_lists
from ..io.formats import OWN_LABELS
from ..metrics import evaluate, precision_at_k, r2
from ..model import Model
from ..trainer.flags import flags_of
from .roles import ROLES
from .routes import route_of

RARE = 0.4  # of an even share; the recall of such classes is shown
_SHOWN = 5


def held_out_scores(model: Model, held: Dataset, trained_on: Any) -> dict[str, Any]:
    """Return the main metric beside a constant's, and those that a rare class would hide."""
    found, weights = evaluate(model, held), held.sample_weight
    if model.classes is None:
        constant = r2(held.y, np.full(len(held), np.mean(trained_on)), weights)
        return {"rows": len(held), "r2": found["r2"], "constant": constant, "rmse": found["rmse"]}
    labels, counts = np.unique(as_lists(trained_on).labels, return_counts=True)
    constant = precision_at_k(held.y, np.full((len(held), 1), labels[counts.argmax()]), weights)
    main = "precision_at_1" if isinstance(held.y, LabelLists) else "accuracy"
    scores = {"rows": len(held), main: found[main], "constant": constant}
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
        columns: The columns in each role.
        held_out: Scores on rows that the choices and the scored model never saw; None if too few.
        flags: The flags for `bolt train` that repeat the run.
        route: If Bolt chose a non-linear route, which and why.
    """

    rows: int
    task: str
    columns: dict[str, list[str]]
    held_out: dict[str, Any] | None
    flags: list[str]
    route: str | None = None

    @classmethod
    def of(cls, chosen: Any, model: Model, rows: int, scores: Any, streamed: bool) -> Self:

        flags = column_flags(chosen, model.layout)
        flags += flags_of(chosen.trainer, model, len(model.history))
        switches = {
            "standardize": chosen.standardize,
            "calibrate": chosen.calibrate,
            "stream": streamed,
        }
        flags += [f"--{name}" for name, is_on in switches.items() if is_on]
        if chosen.standardize is False and chosen.features:
            flags.append("--no-standardize")
        return cls(rows, _task_in_words(model), _columns(chosen), scores, flags)

    def __str__(self) -> str:
        lines = [f"{self.rows:,} rows, {self.task}"]
        lines += [f"{role}: {', '.join(names)}" for role, names in self.columns.items()]
        if self.route:
            lines.append(f"non-linear: {self.route}")
        if held := self.held_out:
            scores = (f"{name.replace('_', ' ')} {_rounded(value)}" for name, value in held.items())
            lines.append(f"held out: {', '.join(scores)}")
        return "\n".join([*lines, f"flags: {shlex.join(self.flags)}"])


def _task_in_words(model: Model) -> str:
    if model.classes is None:
        return "regression"
    count = len(model.classes)
    return f"{count:,} labels, any number a row" if model.multilabel else f"{count:,} classes"


def _columns(chosen: Any) -> dict[str, list[str]]:
    return {role: getattr(chosen, role) for role in ROLES if getattr(chosen, role)}


def column_flags(chosen: Any, layout: dict[str, Any] | None) -> list[str]:
    named = {}
    if layout is not None and layout["format"] not in OWN_LABELS:
        named = {"label": layout["label"], "weight": layout["weight"]}
    named |= {"task": chosen.task, "group": chosen.group, "time": chosen.time}
    named["features"] = chosen.features and route_of(chosen.features, chosen.seed)
    named |= {"threshold-for": chosen.threshold_for, "abstain": chosen.abstain}
    flags = [f"--{key}={value}" for key, value in named.items() if value is not None]
    for role, names in _columns(chosen).items():
        has_commas = any("," in name for name in names)  # then each takes a flag of its own
        values = names if has_commas else [",".join(names)]
        flags += [f"--{role}={value}" for value in values]
    return flags + [f"--cross={a},{b}" for a, b in chosen.crosses]


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value
