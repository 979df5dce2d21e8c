"""`bolt predict`."""

import json
import sys
from dataclasses import dataclass
from typing import Any

import click

from .automatic import column_list
from .common import backend_option, label_weights_option, progress_bar
from .inputs import Inputs, format_option


@click.command(
    epilog="""\b
Examples:
  bolt predict model.bolt new.svm > labels.txt
  bolt predict model.bolt new.csv --keep id --proba > predictions.csv
  bolt predict topics.bolt new.svm --top 3 --proba --json
  tail -f live.svm | bolt predict model.bolt --scores""",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="Print the K best labels, best first."
)
@click.option(
    "--threshold", type=float, help="Print every label above this probability, or else score."
)
@click.option("--scores", is_flag=True, help="Add the score, or each class's.")
@click.option("--proba", is_flag=True, help="Add the probability of each class, or of the top K.")
@click.option(
    "--keep", multiple=True, metavar="COLUMN,...", help="Copy these columns of the input."
)
@format_option
@label_weights_option
@backend_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV with a header, as for a table.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each row.")
def predict(
    model_path: str,
    files: tuple[str, ...],
    keep: tuple[str, ...],
    backend: str,
    as_csv: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Print one line for each row of the FILEs, or of standard input as it arrives.

    Rows need no labels. A table's predictions are CSV. For other rows, fields are separated by
    tabs, and a list of labels by commas. Where the model abstains, the prediction is empty.
    """
    from ..data import LabelLists
    from ..io.formats import OWN_LABELS
    from ..io.output_lines import OutputLines
    from ..store import load_model

    model, inputs = load_model(model_path, backend), Inputs.taken_from(flags)
    wanted = Wanted(model, **flags)
    inputs.suit(model, model_path)
    source = inputs.stream(files or ["-"], labelled=False)
    if (keep and source.layout is None) or (as_csv and as_json):
        raise click.UsageError("--keep is for rows with named columns, and --csv excludes --json")
    is_table = source.layout and source.layout["format"] not in OWN_LABELS
    as_csv, lines, header = (
        as_csv or (not as_json and (is_table or bool(keep))),
        OutputLines(model.classes, as_json),
        True,
    )
    with progress_bar(f"predicting {source.name}", "B") as progress:
        for batch in source.batches(progress=None if sys.stdout.isatty() else progress):
            if isinstance(batch.y, LabelLists) and not (model.multilabel or batch.rows().width):
                raise ValueError(f"{batch.source} has commas and no features; CSV is not svmlight")
            kept = _kept(batch, keep)
            for found, span in model.scored(
                model.featured(batch).rows(), lambda z, span: (wanted.of(z), span)
            ):
                own = {name: cells[span] for name, cells in kept.items()}
                sys.stdout.buffer.write(
                    _as_csv(model, own, found, header) if as_csv else _as_lines(lines, own, found)
                )
                header = False
            sys.stdout.buffer.flush()


@dataclass
class Wanted:
    model: Any
    top: int | None
    threshold: float | None
    scores: bool
    proba: bool

    def __post_init__(self) -> None:
        if self.proba:
            self.model.require_probabilities()
        if self.top and (self.model.classes is None or self.threshold is not None):
            raise click.UsageError("--top takes a model of classes, and no --threshold")
        if self.threshold is not None and not self.model.task.per_class:
            raise click.UsageError("--threshold takes a model with a score for each class")

    def of(self, found: Any) -> dict[str, Any]:
        """Return arrays by name. A prediction is values, classes' places, or those and counts."""
        from numpy import take_along_axis, where

        model, extras = self.model, {"score": found} if self.scores else {}
        if self.proba:
            extras["probabilities"] = model.probabilities_from(found)
        if model.classes is None:
            return {"prediction": found} | extras
        if self.top:
            best = model.ranking(found, self.top)
            extras |= {"score": model.by_class(found)} if self.scores else {}
            return {"prediction": best} | {
                name: take_along_axis(each, best, axis=1) for name, each in extras.items()
            }
        if model.multilabel or self.threshold is not None:
            return {"prediction": model.chosen(found, self.threshold)} | extras
        return {"prediction": where(model.unsure(found), -1, model.best(found))} | extras


def _kept(batch: Any, keep: tuple[str, ...]) -> dict[str, list[Any]]:
    if not keep:
        return {}
    from ..features.documents import as_cells

    table = batch.raw.only(column_list(keep, batch.raw.columns))
    if taken := {"prediction", "score", "probabilities"} & set(table.columns):
        raise click.UsageError(f"--keep cannot copy {taken.pop()!r}, since the output has its own")
    return {name: as_cells(cells) for name, cells in table.columns.items()}


def _as_lines(lines: Any, kept: dict[str, list[Any]], found: dict[str, Any]) -> bytes:
    fields = {
        name: [json.dumps(cell, default=str).encode() for cell in cells]
        for name, cells in kept.items()
    }
    for name, each in found.items():
        if isinstance(each, tuple):
            fields[name] = lines.label_lists(*each)
        else:
            fields[name] = lines.numbers(each) if each.dtype.kind == "f" else lines.labels(each)
    return bytes(lines.lines(fields))


def _as_csv(model: Any, kept: dict[str, list[Any]], found: dict[str, Any], header: bool) -> bytes:
    import numpy as np

    from ..data import LabelLists
    from ..io.csv_lines import as_text, csv_lines

    labels = [] if model.classes is None else model.classes.tolist()
    names = np.array([*map(as_text, labels), ""], object)
    columns = [(name, list(map(as_text, cells))) for name, cells in kept.items()]
    ranked = getattr(found["prediction"], "ndim", 1) == 2
    for name, each in found.items():
        if isinstance(each, tuple):
            columns.append(
                (
                    name,
                    list(map(as_text, LabelLists.of_sizes(model.classes.take(each[0]), each[1]))),
                )
            )
            continue
        cells = each if each.dtype.kind == "f" else names[each]
        if each.ndim == 1:
            columns.append((name, cells.tolist()))
        else:
            titles = (
                f"{name.replace('ities', 'ity')}_{k}"
                for k in (range(1, each.shape[1] + 1) if ranked else labels)
            )
            columns += zip(titles, cells.T.tolist(), strict=True)
    return csv_lines(
        [[as_text(name) for name, _ in columns]] * header
        + list(zip(*(own for _, own in columns), strict=True))
    )
