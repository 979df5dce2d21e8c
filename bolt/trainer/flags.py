"""A trainer as the command-line flags that repeat it."""

from collections.abc import Iterator
from typing import Any

from ..model import Model
from ..names import TRAINERS
from ..options import SWITCH, Option, options_of
from .base import recipe_of


def flags_of(
    trainer: Any, model: Model | None = None, epochs: int = 0, inherited: Any = ()
) -> Iterator[str]:
    """Yield the flags that repeat a trainer, with the options that Bolt chose for its model.

    A default is given too if it overrides an `inherited` option. A pipeline's steps have no flags.
    """
    recipe = recipe_of(trainer)
    algorithm, kind = recipe.algorithm, type(recipe.algorithm).__name__
    name = next((key for key, each in TRAINERS.items() if each == kind), kind)
    options = {each.name: each for each in options_of(type(algorithm)) if each.name != "backend"}
    values = {key: getattr(algorithm, key) for key in options}
    values |= algorithm._chosen_options(model, epochs)
    yield from ("-c", "ova" if recipe.one_versus_all else name)
    if recipe.one_versus_all and values.get("solver") == "auto":  # "ova" alone would mean SGD
        yield from ("--solver", "auto")
    if recipe.one_versus_all and name == "logistic":
        yield from ("-l", "log")
    if options.pop("C", None) and recipe.needs.C:
        yield from ("--cost", repr(values["C"]).removesuffix(".0"))
    for option in sorted(options.values(), key=_place):
        value = values[option.name]
        overrides = option.name in inherited and value != inherited[option.name]
        yield from _spelt(option, value, value != option.default or overrides)


def _place(option: Option) -> tuple[bool, bool, str]:
    """The loss comes first, and then the other options that are spelt by short flags."""
    return option.short_flag is None or option.bounds is SWITCH, option.name != "loss", option.name


def _spelt(option: Option, value: Any, unusual: bool) -> Iterator[str]:
    name, flag = option.name, option.name.replace("_", "-")
    if isinstance(value, bool):
        if unusual:
            yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, tuple):
        yield f"--{flag}={','.join(map(str, value))}"
    elif isinstance(value, dict):
        yield f"--{flag}={','.join(f'{label}={w!r}' for label, w in value.items())}"
    elif value is not None and (unusual or name in ("loss", "reg")):
        yield from (option.short_flag or f"--{flag}", str(value))
