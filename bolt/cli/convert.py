"""`bolt convert`."""

from pathlib import Path
from typing import Any

import click

from ..outputs import check_output
from .common import json_option, progress_bar, report
from .inputs import Inputs, reading_options


@click.command(
    epilog="""\b
Examples:
  bolt convert 'logs/*.svm.gz' logs.rows       # text to a row cache
  bolt convert heart_scale.model heart.bolt    # from LIBLINEAR
  bolt convert model.bolt liblinear.model      # to LIBLINEAR""",
)
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.argument("destination")
@click.option(
    "--zero-based", is_flag=True, help="Bolt's column 0 is LIBLINEAR's feature 1, as for arrays."
)
@reading_options
@json_option
def convert(
    sources: tuple[str, ...], destination: str, zero_based: bool, as_json: bool, **flags: Any
) -> None:
    """Turn data into a binary row cache, or a LIBLINEAR model into a Bolt model, or the reverse."""
    from ..model.container import MAGIC
    from ..store.liblinear import FIRST_WORD

    inputs, start = Inputs(**flags), _first_bytes(sources)
    if start.startswith(MAGIC) or FIRST_WORD in start:
        if given := inputs.flags():
            raise click.UsageError(f"{given[0]} does not apply to a model")
        facts = _convert_model(sources[0], Path(destination), start.startswith(MAGIC), zero_based)
    else:
        if zero_based:
            raise click.UsageError("--zero-based does not apply to data")
        if (source := inputs.stream(sources)).layout is not None:
            raise click.UsageError("a row cache holds svmlight's rows, and these are raw")
        facts = _convert_rows(source, Path(destination))
    report({"wrote": destination} | facts, as_json)


def _first_bytes(sources: tuple[str, ...]) -> bytes:
    """Return the start of the source if it is one file, as a model must be."""
    if len(sources) != 1 or not Path(sources[0]).is_file():
        return b""
    with Path(sources[0]).open("rb") as file:
        return file.read(64)


def _convert_model(
    source: str, destination: Path, exporting: bool, zero_based: bool
) -> dict[str, Any]:
    from ..model.container import MODEL_FILE
    from ..store import liblinear, load_model

    if exporting:
        check_output(destination, liblinear.LIBLINEAR_FILE)
        model = load_model(source)
        liblinear.save_liblinear(model, destination, zero_based=zero_based)
    else:
        check_output(destination, MODEL_FILE)
        model = liblinear.load_liblinear(source, zero_based=zero_based)
        model.save(destination)
    return {
        "format": "LIBLINEAR model" if exporting else "Bolt model",
        "loss": model.loss,
        "columns": model.n_features,
        "classes": None if model.classes is None else len(model.classes),
    }


def _convert_rows(source: Any, destination: Path) -> dict[str, Any]:
    with progress_bar(f"converting {source.name}", "B") as progress:
        rows = source.save_cache(destination, progress)
    return {"format": "row cache", "rows": rows, "skipped_lines": source.skipped_lines or None}
