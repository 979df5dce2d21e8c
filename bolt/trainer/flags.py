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
    if inner is not trainer and is_exact(inner):
        yield from ["--solver", "auto"] * (inner.solver == "auto")
        yield from ["-l", "log"] * (names == ["logistic"])
    trainer = inner
    options = {field.name: field.default for field in dataclasses.fields(trainer) if field.init}
    chosen: dict[str, Any] = {}
    if is_exact(trainer):
        chosen["loss"] = trainer.goal(False).loss
        if chosen["loss"] != "one_class":
            yield from ("--cost", repr(trainer.C).removesuffix(".0"))
    elif model is not None and "hidden" in options:  # its defaults follow the data alone
        chosen["loss"] = "squared" if model.classes is None else "log"
    elif model is not None:
        chosen["epochs"] = trainer.epochs or epochs or None
        if hasattr(trainer, "reg"):
            chosen["reg"] = trainer.reg_for(model.training.clock)
        if "epsilon" in model.loss or model.loss == "huber":
            chosen["epsilon"] = model.objective.epsilon
    for name in sorted(
        options.keys() - {"C", "backend"},
        key=lambda name: (name not in SHORT_FLAGS, name != "loss", name),
    ):
        value, flag = chosen.get(name, getattr(trainer, name)), name.replace("_", "-")
        unusual = value != options[name] or (name in inherited and value != inherited[name])
        if isinstance(value, bool):
            yield from [f"--{flag}" if value else f"--no-{flag}"] * unusual
        elif isinstance(value, tuple):
            yield f"--{flag}={','.join(map(str, value))}"
        elif isinstance(value, dict):
            yield f"--{flag}={','.join(f'{label}={w!r}' for label, w in value.items())}"
        elif value is not None and (unusual or name in ("loss", "reg")):
            yield from (SHORT_FLAGS.get(name, f"--{flag}"), str(value))
