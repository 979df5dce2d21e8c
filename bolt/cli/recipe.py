"""Flags to a trainer, and a trainer back to the flags that repeat it.

Each flag's destination is the name of the trainer option that it sets. One that is not given is
None, so the defaults exist only in the trainers.
"""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import click

from ..names import TRAINERS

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


def _flag(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, default=None, **settings)


FLAGS = [
    _flag(
        "-c",
        "--trainer",
        callback=_trainer_name,
        metavar="NAME",
        help="Online: sgd (the default if flags set its options), pegasos, ova, "
        "avgperc, maxent, adagrad, ftrl, pa, mlp. "
        "Exact: svm, logistic, svr, ridge.",
    ),
    _flag(
        "-l",
        "--loss",
        callback=_loss_name,
        metavar="NAME",
        help="For classes: hinge (0, the default), modified_huber (1), log (2), squared_hinge. "
        "For regression: squared (5), huber (6), epsilon_insensitive, squared_epsilon_insensitive. "
        "svm has squared_hinge (its default), hinge, crammer_singer and one_class.",
    ),
    _flag("-n", "--penalty", metavar="l2|l1|elasticnet", help="[default: l2]"),
    _flag(
        "-r", "--reg", type=float, help="The penalty's strength.  [default: 1e-5, for unit scale]"
    ),
    _flag("--cost", type=float, metavar="C", help="LIBLINEAR's C, which is 1 / (reg·rows)."),
    _flag(
        "--solver",
        callback=_solver,
        metavar="N|auto|dual|newton",
        help="An exact solver. N is LIBLINEAR's -s, and sets the trainer, loss and penalty.",
    ),
    _flag("--max-iter", type=int, help="An exact solver's most iterations.  [default: 1000]"),
    _flag("--bias-scale", type=float, help="LIBLINEAR's -B, for svm and svr.  [default: 1]"),
    _flag("--nu", type=float, help="The share of outliers, for one_class.  [default: 0.5]"),
    _flag("--multinomial/--no-multinomial", help="One softmax for logistic's classes, or not."),
    _flag("--l1-ratio", type=float, help="L1's share of the elastic net.  [default: 0.15]"),
    _flag(
        "--epsilon",
        type=float,
        help="For huber and epsilon_insensitive.  [default: 0.1, for unit scale]",
    ),
    _flag("-E", "--epochs", type=int, help="[default: 5, or more on small data]"),
    _flag("-b", "--bias/--no-bias", help="Learn a bias.  [default: on]"),
    _flag("--shuffle/--no-shuffle", help="Visit rows in random order.  [default: on]"),
    _flag("--seed", type=int, help="Decides that order.  [default: 0]"),
    _flag("--average/--no-average", help="Average the steps.  [default: unless they are planned]"),
    _flag("--schedule", metavar="auto|planned|open", help="Whether steps end at zero, or go on."),
    _flag("--step", type=float, help="The first step size.  [default: from the data's scale]"),
    _flag("--beta", type=float, help="Damps adagrad's and ftrl's first steps.  [default: 1]"),
    _flag("--l1", type=float, help="ftrl's L1 penalty, on the summed loss.  [default: 0.1]"),
    _flag("--l2", type=float, help="ftrl's L2 penalty.  [default: 0]"),
    _flag("--batch-size", type=int, help="Rows in each step.  [default: pegasos 1, mlp 128]"),
    _flag("--hidden", callback=_sizes, metavar="N,...", help="Units in each of mlp's layers."),
    _flag("--activation", metavar="relu|tanh|logistic|identity", help="[default: relu]"),
    _flag("--optimizer", metavar="adam|momentum", help="For mlp.  [default: adam]"),
    _flag("--momentum", type=float, help="For mlp.  [default: 0.9]"),
    click.Option(
        ["--class-weight"],
        multiple=True,
        callback=_class_weight,
        metavar="balanced|LABEL=WEIGHT,...",
        help="Multiplies each row's loss by its class's weight.",
    ),
    _flag(
        "--tol",
        type=float,
        help="Online: stop once the loss falls by less than this share. "
        "Exact: the relative duality gap.  [default: 0.0001]",
    ),
    _flag("--holdout", type=float, help="Set this share of the rows aside, and stop on them."),
    _flag("--patience", type=int, help="Epochs without progress that end a run.  [default: 3]"),
    _flag("--threads", type=int, help="[default: 1 for online steps, or else one a core]"),
    _flag("--hogwild/--no-hogwild", help="Threads share one set of weights, without locks."),
]
_FLAG_OF = {flag.name: flag for flag in FLAGS}


def leaves_trainer(flags: Mapping[str, Any]) -> bool:
    """Tell whether the flags that are given suit any trainer, and so leave the choice to Bolt."""
    given = {name for name, value in flags.items() if value is not None}
    return given <= {"seed", "backend", "class_weight"}


def trainer_factory(
    flags: Mapping[str, Any], model: Any, validates: bool, exact: bool = False
) -> Callable[[int], Any]:
    """Check the flags. Return what makes their trainer, given the number of rows.

    A model to carry on from supplies the options that no flag gives. `exact` is the kind of trainer
    to take if nothing names one.
    """
    from .. import trainer as trainers

    options = {name: value for name, value in flags.items() if value is not None}
    name, cost, reg = (options.pop(key, None) for key in ("trainer", "cost", "reg"))
    kind = _kind(name, options, model, exact)
    if model and model.solution and not hasattr(kind, "C"):  # carry on with the same problem
        if cost is None and reg is None and hasattr(kind, "reg"):
            reg = model.objective.l1 or model.objective.l2
        if model.loss != "softmax":
            options.setdefault("loss", model.loss)
    known = _option_names(kind)
    if "loss" not in known and (options.get("loss"),) == getattr(kind, "losses", None):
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
        raise click.UsageError(f"{_FLAG_OF[strays[0]].opts[-1]} does not apply to {kind.__name__}")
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
    return next((kind for kind in kinds if loss in kind.losses), None)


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
