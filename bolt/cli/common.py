"""Options and output that several commands share."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import DataError

if TYPE_CHECKING:
    from ..data import Dataset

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


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a file to train on."""
    several = "Rows have any number of labels, even if none has two."
    command = click.option("--multilabel", is_flag=True, help=several)(command)
    double = "Keep values and weights in double precision."
    return label_weights_option(click.option("--float64", is_flag=True, help=double)(command))


def reading_flags(float64: bool, multilabel: bool, label_weights: bool) -> list[str]:
    switches = {"float64": float64, "multilabel": multilabel, "label-weights": label_weights}
    return [f"--{name}" for name, is_on in switches.items() if is_on]


def check_destination(path: Path, magic: bytes, kind: str) -> None:
    """Find out before any work that a file could not be written, or would destroy another kind."""
    folder = path.resolve().parent
    if str(path) == "-" or path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        if not path.is_char_device():
            raise click.UsageError(
                f"cannot write {kind} to {path}; name a file in a writable folder"
            )
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as existing:
            if existing.read(len(magic)) != magic:
                raise click.UsageError(
                    f"{path} exists and is not {kind}, so Bolt will not replace it"
                )


@contextmanager
def progress_bar(action: str, unit: str) -> Iterator[Callable[[int, int], None] | None]:
    """Give a `progress` callback that shows rate and time left, if a terminal is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=action, unit=unit, unit_scale=True, leave=False, delay=0.2) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total or None
            bar.update(done - bar.n)

        yield advance


def read(path: str, **options: Any) -> "Dataset":
    from ..io import load

    with progress_bar(f"reading {path}", "B") as progress:
        return load(path, progress=progress, **options)


def evaluation(model: Any, data: "Dataset") -> dict[str, Any]:
    from ..metrics import evaluate

    try:
        return evaluate(model, data)
    except DataError as error:
        named = str(error).startswith(str(data.source))
        raise DataError(error if named else f"in {data.source}, {error}") from None


def report(facts: Mapping[str, Any], as_json: bool) -> None:
    """Print facts as JSON, or as a table in which nested ones follow their heading."""
    if as_json:
        click.echo(json.dumps(facts))
        return
    lines = list(_lines(facts, ""))
    width = max(len(name) for name, _ in lines)
    click.echo("\n".join(f"{name:{width}}  {value}".rstrip() for name, value in lines))


def _lines(facts: Mapping[str, Any], indent: str) -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        name = indent + str(key).replace("_", " ")
        if (
            isinstance(value, Mapping)
            and value
            and all(isinstance(v, Mapping) for v in value.values())
        ):
            titles = [title.replace("_", " ") for title in next(iter(value.values()))]
            table = _aligned([titles, *(list(row.values()) for row in value.values())])
            yield from zip([name, *(f"{indent}  {label}" for label in value)], table, strict=True)
        elif isinstance(value, Mapping):
            yield name, ""
            yield from _lines(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], list):
            yield from (("" if i else name, row) for i, row in enumerate(_aligned(value)))
        elif value is not None:
            yield name, _text(value)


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
