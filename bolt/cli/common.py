"""Options and output that several commands share."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO

import click

from ..errors import DataError

_USERS_KEYS = ("strongest", "features", "recall_of_rare_classes")  # what is under them is as typed
# Control characters are shown as escapes, and so kept from the terminal.
_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}

backend_option = click.option(
    "--backend",
    default="auto",
    metavar="NAME",
    help="cython, numba or numpy.  [default: $BOLT_BACKEND, or the fastest]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
label_weights_option = click.option(
    "--label-weights", is_flag=True, help="Read a line's first token as LABEL:WEIGHT."
)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combine options that commands share."""
    return lambda command: reduce(lambda done, each: each(done), reversed(decorators), command)


class Bar:
    """A progress bar that shows the rate and the time left."""

    def __init__(self, drawn: Any) -> None:
        self._drawn = drawn

    def advance(self, done: int, total: int) -> None:
        self._drawn.total = total or None
        self._drawn.update(done - self._drawn.n)

    def note(self, text: str) -> None:
        self._drawn.set_postfix_str(text, refresh=False)

    def write(self, line: str) -> None:
        self._drawn.write(line, sys.stderr)


@contextmanager
def terminal_bar(action: str, unit: str) -> Iterator[Bar | None]:
    """Give a bar if a terminal is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=action, unit=unit, unit_scale=True, leave=False, delay=0.2) as drawn:
        yield Bar(drawn)


@contextmanager
def progress_bar(action: str, unit: str) -> Iterator[Callable[[int, int], None] | None]:
    """Give a `progress` callback that draws such a bar."""
    with terminal_bar(action, unit) as bar:
        yield None if bar is None else bar.advance


def evaluation(model: Any, data: Any, page: str | None = None) -> dict[str, Any]:
    from ..metrics import evaluate

    try:
        if page is None:
            return evaluate(model, data)
        from ..report import write_report

        return write_report(model, data, page, f"Report on {Path(data.name).name}")
    except DataError as error:
        name = data.name
        named = str(error).startswith(name) or ", line " in str(error)
        raise DataError(error if named else f"in {name}, {error}") from None


def report(facts: Mapping[str, Any], as_json: bool) -> None:
    """Print facts as JSON, or as a table in which nested ones follow their heading."""
    if as_json:
        click.echo(json.dumps(facts))
        return
    lines = list(_lines(facts, ""))
    width = max(len(name) for name, _ in lines)
    texts = (f"{name:{width}}  {value}".rstrip().translate(_CONTROLS) for name, value in lines)
    click.echo("\n".join(texts))


def _lines(
    facts: Mapping[str, Any], indent: str, as_typed: bool = False
) -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        name = indent + (str(key) if as_typed else key.replace("_", " "))
        if _is_table(value):
            titles = [title.replace("_", " ") for title in next(iter(value.values()))]
            table = _aligned([titles, *(list(row.values()) for row in value.values())])
            yield from zip([name, *(f"{indent}  {label}" for label in value)], table, strict=True)
        elif isinstance(value, Mapping):
            yield name, ""
            yield from _lines(value, indent + "  ", key in _USERS_KEYS)
        elif isinstance(value, list) and value and isinstance(value[0], list):
            yield from (("" if i else name, row) for i, row in enumerate(_aligned(value)))
        elif value is not None:
            yield name, _text(value)


def _is_table(value: Any) -> bool:
    """Tell whether a fact has named rows, each with named cells."""
    rows = list(value.values()) if isinstance(value, Mapping) else []
    return bool(rows) and all(isinstance(row, Mapping) for row in rows)


def _aligned(rows: list[list[Any]]) -> list[str]:
    cells = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in cells]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.5g}"
    return f"{value:,}" if type(value) is int else str(value)


class LazyCommand(click.Command):
    """A command whose flags are made from the library's options, only when it is used."""

    def __init__(
        self, *arguments: Any, flags: Callable[[], list[click.Parameter]], **more: Any
    ) -> None:
        super().__init__(*arguments, **more)
        self._pending: Callable[[], list[click.Parameter]] | None = flags

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self._pending is not None:
            self.params, self._pending = [*self.params, *self._pending()], None
        return super().get_params(ctx)


def flag_for(option: Any, help: str, **settings: Any) -> click.Option:
    """Return an option's flag. It is None unless given, so that the library keeps the default."""
    from ..options import SWITCH, Choice, Count, Number

    flag, bounds = option.name.replace("_", "-"), option.bounds
    names = [f"--{flag}/--no-{flag}" if bounds is SWITCH else f"--{flag}"]
    if isinstance(bounds, Count | Number):
        settings.setdefault("type", int if isinstance(bounds, Count) else float)
    elif isinstance(bounds, Choice) and bounds is not SWITCH:
        settings.setdefault("metavar", "|".join(bounds.values))
    if not settings.get("multiple"):
        settings["default"] = None
    return click.Option([*filter(None, [option.short_flag]), *names], help=help, **settings)


def described(option: Any) -> str:
    """Return the first sentence of an option's help, and its default if that is a plain value."""
    text = re.split(r"(?<=\.) (?=[A-Z\"])", option.help.replace("`", ""))[0]
    default = (
        {True: "on", False: "off"}[option.default]
        if type(option.default) is bool
        else option.default
    )
    return text if default in (None, ()) else f"{text} [default: {default}]"


def standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise click.ClickException("standard output is closed, so there is nowhere to print")
    return sys.stdout.buffer
