"""A trainer as the command-line flags that repeat it."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from ..names import SHORT_FLAGS, TRAINERS


def is_exact(trainer: Any) -> bool:
    return hasattr(getattr(trainer, "trainer", trainer), "C")


def flags_of(
    trainer: Any, model: Any = None, epochs: int = 0, inherited: Any = ()
) -> Iterator[str]:
    """Yield the flags that repeat a trainer, with the options that Bolt chose for its model.

    A default is given too if it overrides an `inherited` option.
    """
    inner = getattr(trainer, "trainer", trainer)
    names = [key for key, name in TRAINERS.items() if name == type(inner).__name__]
    yield from ("-c", names[0] if inner is trainer else "ova")
    if inner is not trainer and is_exact(inner):  # "ova" alone would mean SGD
        if inner.solver == "auto":
            yield from ("--solver", "auto")
        if names == ["logistic"]:
            yield from ("-l", "log")
    chosen = _chosen_options(inner, model, epochs)
    if is_exact(inner) and chosen["loss"] != "one_class":
        yield from ("--cost", repr(inner.C).removesuffix(".0"))
    defaults = {field.name: field.default for field in dataclasses.fields(inner) if field.init}
    for name in sorted(defaults.keys() - {"C", "backend"}, key=_place):
        value = chosen.get(name, getattr(inner, name))
        unusual = value != defaults[name] or (name in inherited and value != inherited[name])
        yield from _spelt(name, value, unusual)


def _chosen_options(trainer: Any, model: Any, epochs: int) -> dict[str, Any]:
    """Return the values that Bolt gave to options that were left open."""
    if is_exact(trainer):
        return {"loss": trainer.goal(False).loss}
    if model is None:
        return {}
    if hasattr(trainer, "hidden"):  # its defaults follow the data alone
        return {"loss": "squared" if model.classes is None else "log"}
    chosen = {"epochs": trainer.epochs or epochs or None}
    if hasattr(trainer, "reg"):
        chosen["reg"] = trainer.reg_for(model.training.clock)
    if "epsilon" in model.loss or model.loss == "huber":
        chosen["epsilon"] = model.objective.epsilon
    return chosen


def _place(name: str) -> tuple[bool, bool, str]:
    """The loss comes first, and then the other options that have short flags."""
    return name not in SHORT_FLAGS, name != "loss", name


def _spelt(name: str, value: Any, unusual: bool) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        if unusual:
            yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, tuple):
        yield f"--{flag}={','.join(map(str, value))}"
    elif isinstance(value, dict):
        yield f"--{flag}={','.join(f'{label}={w!r}' for label, w in value.items())}"
    elif value is not None and (unusual or name in ("loss", "reg")):
        yield from (SHORT_FLAGS.get(name, f"--{flag}"), str(value))
