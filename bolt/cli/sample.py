"""`bolt sample`."""

import operator
import re
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from ..errors import DataWarning
from ..outputs import check_output
from .common import label_weights_option, progress_bar, standard_output
from .inputs import Inputs, format_option, skip_option

_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".parquet": "parquet",
    ".vw": "vw",
    ".svm": "svmlight",
}
# As in "-1,5", or "-" for no number. No spreadsheet runs these, and a mark would make them text.
_SIGNED_NUMBER = re.compile(r"\s*+[-+]?[\d.,]*+([eE][-+]?\d+)?\s*")


@click.command(
    epilog="""\b
Examples:
  bolt sample 'logs/*.svm.gz' -n 100000 -o sample.svm
  bolt sample reviews.csv -n 5000 --stratify --label sentiment > sample.csv""",
)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-n", "--rows", type=click.IntRange(1), required=True, help="How many to draw.")
@click.option("-o", "--output", metavar="FILE", help="[default: standard output]")
@click.option("--stratify", is_flag=True, help="Give each class its share, and at least one row.")
@click.option("--balance", is_flag=True, help="Give each class as many rows as the others.")
@click.option("--label", metavar="COLUMN", help="The column of classes.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Decides the draw.")
@click.option("--multilabel", is_flag=True, help="Rows have any number of labels.")
@click.option("--verbatim", is_flag=True, help="Do not mark CSV's formulas as text.")
@format_option
@label_weights_option
@skip_option
def sample(
    files: tuple[str, ...],
    rows: int,
    output: str | None,
    stratify: bool,
    balance: bool,
    seed: int,
    verbatim: bool,
    **flags: Any,
) -> None:
    """Draw rows at random in one pass, and write them in their own order and format."""
    from ..data.sampling import drawn
    from ..io.formats import data_file

    source = Inputs(float64=True, **flags).stream(files, labelled=False)
    if stratify and balance:
        raise click.UsageError("--stratify excludes --balance")
    if flags["label"] and not (stratify or balance):
        raise click.UsageError("--label is for --stratify and --balance")
    format = source.layout["format"] if source.layout else "svmlight"
    for suffix in Path(output or "").suffixes[-2:]:
        if _FORMATS.get(suffix.lower(), format) != format:
            raise click.UsageError(f"the sample is in {format} format, so do not name it {suffix}")
    if output in (None, "-"):
        standard_output()
    else:
        check_output(output, data_file(format), source.paths)
    strata = "balanced" if balance else "proportional" if stratify else None
    if strata and source.layout is not None and source.layout["label"] is None:
        raise click.UsageError("name the column of classes with --label")
    with progress_bar(f"reading {source.name}", "B") as progress:
        data = drawn(source.reporting_to(progress), rows, seed, strata, _labels)
    if format == "csv" and not verbatim:
        data = data.with_X(_marked(data.raw))
    if output not in (None, "-"):
        _write(data, source, Path(output))
        return
    with TemporaryDirectory() as folder:
        _write(data, source, path := Path(folder, "sample"))
        with path.open("rb") as file:
            shutil.copyfileobj(file, standard_output())


def _labels(data: Any) -> Any:
    from ..io.tables.stream import with_labels

    if data.layout is None:
        return data.labels()
    labelled, empty = with_labels(data, data.layout, False)
    if empty.any():
        row = data.raw.first_row + int(empty.argmax()) + 1
        raise ValueError(f"{data.source}: data row {row} has no label to stratify by")
    return labelled.y


def _marked(table: Any) -> Any:
    """Return a table in which text that a spreadsheet would run stays text, and say if any did."""
    from ..data.table import Table, as_arrow
    from ..io.formatting import as_text

    columns, count = {}, 0
    for name, cells in table.columns.items():
        texts = [name, *as_arrow(cells).to_pylist()]
        marked = [text if _SIGNED_NUMBER.fullmatch(text or "") else as_text(text) for text in texts]
        count += sum(map(operator.ne, texts, marked))
        columns[marked[0]] = marked[1:]
    if count:
        message = f"put ' before {count:,} of the cells, which a spreadsheet would run as formulas"
        warnings.warn(f"{message}; to train on the sample, add --verbatim", DataWarning, 2)
    return Table(columns, decimal_comma=table.decimal_comma)


def _write(data: Any, source: Any, path: Path) -> None:
    if source.layout is None:
        from ..io.svmlight.writer import save_svmlight

        if data.is_partly_labelled:
            data.labels()  # says which row has none
        save_svmlight(path, data)
        return
    from ..io.tables.writer import write_table

    named = path if path.suffix else Path(next(iter(source.paths), ""))
    write_table(data.raw, source.layout["format"], path, "\t" if ".tsv" in named.suffixes else ",")
