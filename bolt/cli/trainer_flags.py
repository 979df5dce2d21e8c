"""The trainers' options as flags, and flags to a trainer.

Each flag's destination is the name of the trainer option that it sets. One that is not given is
None, so the defaults exist only in the trainers. So do the options' help and types.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import click

from ..names import TRAINERS
from .common import described, flag_for

_NUMBERED_LOSSES = {"0": "hinge", "1": "modified_huber", "2": "log", "5": "squared", "6": "huber"}


def _trainer_name(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    if name is None or name in TRAINERS:
        return name
    if name.replace(".", "").isdigit():
        raise click.BadParameter(f"it names the trainer; for LIBLINEAR's C, use --cost {name}")
    raise click.BadParameter(f"{name!r} is not one of {', '.join(TRAINERS)}")


def _loss_name(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    return name and _NUMBERED_LOSSES.get(name, name.replace("-", "_"))


def _solver(context: click.Context, option: click.Parameter, name: str | None) -> str | int | None:
    return int(name) if name and name.isdecimal() else name


def _sizes(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    return tuple(click.INT(size, option, context) for size in text.split(",") if size)


def _class_weight(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    if texts in ((), ("balanced",)):
        return texts[0] if texts else None
    try:
        pairs = [re.split("[=:](?!.*[=:])", pair) for pair in ",".join(texts).split(",")]
        numeric = all(re.fullmatch(r"[-+.\deE]*\d\.?", label) for label, _ in pairs)
        return {
            float(label) if numeric else label.strip(): float(weight) for label, weight in pairs
        }
    except ValueError:
        raise click.BadParameter("give 'balanced', or LABEL=WEIGHT pairs such as 1=5") from None


# What the type of an option does not tell about its flag.
_PARSERS: dict[str, dict[str, Any]] = {
    "loss": {"callback": _loss_name, "metavar": "NAME"},
    "solver": {"callback": _solver, "metavar": "N|auto|dual|newton"},
    "hidden": {"callback": _sizes, "metavar": "N,..."},
    "class_weight": {
        "callback": _class_weight,
        "metavar": "balanced|LABEL=WEIGHT,...",
        "multiple": True,
    },
}
_ELSEWHERE = ("C", "backend", "standardize")  # --cost stands for C


@cache
def trainer_flags() -> list[click.Parameter]:
    """Return a flag for each option of any trainer."""
    from .. import trainer as trainers
    from ..options import options_of

    users: dict[str, dict[str, Any]] = defaultdict(
        dict
    )  # each option, by the trainers that have it
    for name, kind in TRAINERS.items():
        for option in options_of(getattr(trainers, kind)) if name != "ova" else ():
            users[option.name][name] = option
    names = f"One of {', '.join(TRAINERS)}. By default sgd, if other flags set its options."
    cost = "LIBLINEAR's C, which is 1 / (reg·rows)."
    flags: list[click.Parameter] = [
        click.Option(["-c", "--trainer"], callback=_trainer_name, metavar="NAME", help=names),
        click.Option(["--cost"], type=float, metavar="C", help=cost),
    ]
    for name, own in users.items():
        if name not in _ELSEWHERE:
            text = _help(own, len(own) == len(TRAINERS) - 1)
            flags.append(flag_for(next(iter(own.values())), text, **_PARSERS.get(name, {})))
    return flags


def _help(options: dict[str, Any], is_shared: bool) -> str:
    """Say what an option means to each trainer that has it."""
    option = next(iter(options.values()))
    if option.name == "loss":
        losses = {loss: None for each in options.values() for loss in each.bounds.values}
        numbers = ", ".join(f"{number} is {loss}" for number, loss in _NUMBERED_LOSSES.items())
        return f"The loss function: {', '.join(losses)}. By number, {numbers}."
    users = defaultdict(list)
    for name, each in options.items():
        users[described(each)].append(name)
    if is_shared and len(users) == 1:
        return next(iter(users))
    return " ".join(f"({', '.join(names)}) {text}" for text, names in users.items())


def leaves_trainer(flags: Mapping[str, Any]) -> bool:
    """Tell whether the flags that are given suit any trainer, and so leave the choice to Bolt."""
    given = {name for name, value in flags.items() if value is not None}
    return given <= {"seed", "backend", "class_weight"}


def trainer_factory(
    flags: Mapping[str, Any], model: Any, validates: bool, exact: bool = False
) -> Callable[[int], Any]:
    """Check the flags. Return what makes their trainer, given the number of rows.

    A model that is continued supplies the options that no flag gives. `exact` is the kind of
    trainer to take if nothing names one.
    """
    from .. import trainer as trainers

    options = {name: value for name, value in flags.items() if value is not None}
    name, cost, reg = (options.pop(key, None) for key in ("trainer", "cost", "reg"))
    kind = _kind(name, options, model, exact)
    if model and model.solution and not hasattr(kind, "C"):  # continue on the same problem
        if cost is None and reg is None and hasattr(kind, "reg"):
            reg = model.objective.l1 or model.objective.l2
        if model.loss != "softmax":
            options.setdefault("loss", model.loss)
    known = _option_names(kind)
    if "loss" not in known and (options.get("loss"),) == getattr(kind, "_losses", None):
        del options["loss"]  # it names the only one that the trainer has
    _require_applicable(kind, options, cost, reg, validates)
    inherited = _inherited(model, kind, options.get("solver"), validates)
    own, other = ("C", "reg") if "C" in known else ("reg", "C")
    strength = {"C": cost, "reg": reg}
    if strength[own] is not None:
        options[own] = strength[own]
    trainer = kind(**{key: inherited[key] for key in inherited.keys() & known} | options)

    def make(rows: int) -> Any:
        changed = {} if strength[other] is None else {own: 1 / (strength[other] * rows)}
        made = dataclasses.replace(trainer, **changed)
        return trainers.OVA(made) if name == "ova" else made

    return make


def _option_names(kind: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(kind) if field.init}


def _require_applicable(
    kind: Any, options: Mapping[str, Any], cost: float | None, reg: float | None, validates: bool
) -> None:
    known = _option_names(kind)
    strays = [name for name in options if name not in known]
    if known.isdisjoint({"C", "reg"}):
        strays += [name for name, value in (("cost", cost), ("reg", reg)) if value is not None]
    if strays:
        raise click.UsageError(f"--{strays[0].replace('_', '-')} does not apply to {kind.__name__}")
    if validates and "holdout" not in known:
        raise click.UsageError(f"--validation does not apply to {kind.__name__}")
    if cost is not None and (reg is not None or not cost > 0):
        raise click.UsageError("--cost takes a number above 0, and stands in place of --reg")
    if "C" in known and reg is not None and not reg > 0:
        raise click.UsageError(f"{kind.__name__} needs a --reg above 0")


def _kind(name: str | None, options: Mapping[str, Any], model: Any, exact: bool) -> Any:
    """Return the trainer's class. A solver or a loss can tell which of the exact ones is meant."""
    from .. import trainer as trainers
    from ..model.solver_types import SOLVER_TYPES

    solver = options.get("solver")
    last = getattr(trainers, model.training.trainer or "", None) if model else None
    if name is solver is None and model and model.solution:  # to solve again would forget its rows
        return trainers.MaxentSGD if model.loss == "softmax" else trainers.SGD
    if name in (None, "ova", "svm") and solver in SOLVER_TYPES:
        return _exact_kind(SOLVER_TYPES[solver].loss) or trainers.LinearSVM
    if name in (None, "ova") and not last and (solver is not None or exact):
        loss = options.get("loss")
        usual = trainers.SGD if loss and solver is None else trainers.LinearSVM
        return _exact_kind(loss) or usual
    return getattr(trainers, TRAINERS[name]) if name else last or trainers.SGD


def _exact_kind(loss: str | None) -> Any:
    """Return the exact trainer that has a loss, or None."""
    from ..trainer import LinearSVM, LinearSVR, LogisticRegression, Ridge

    kinds = (LinearSVM, LogisticRegression, LinearSVR, Ridge)
    return next((kind for kind in kinds if loss in kind._losses), None)


def _inherited(model: Any, kind: Any, solver: str | int | None, validates: bool) -> dict[str, Any]:
    """Return the options that a model was trained with, if that was by this kind of trainer."""
    if not model or model.training.trainer != kind.__name__:
        return {}
    inherited = _options_of(model)
    if validates:
        inherited.pop("holdout", None)
    if solver is not None and inherited.get("solver", solver) != solver:
        return _for_solver(inherited, solver)
    return inherited


def _for_solver(inherited: dict[str, Any], solver: str | int) -> dict[str, Any]:
    """A number names a problem as well as a method, so a change of method keeps the problem."""
    from ..model.solver_types import SOLVER_TYPES

    if solver in SOLVER_TYPES:
        return inherited | {"loss": None, "penalty": None, "multinomial": None}
    if last := SOLVER_TYPES.get(inherited["solver"]):
        return inherited | {"loss": last.loss, "penalty": last.penalty, "multinomial": False}
    return inherited


def _options_of(model: Any) -> dict[str, Any]:
    state = model.training
    weights = None
    if state.class_weights:
        weights = dict(zip(model.classes.tolist(), state.class_weights, strict=True))
    return {"class_weight": weights, **state.options}
