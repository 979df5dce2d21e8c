"""`bolt predict`."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import click

from .automatic import column_list
from .cluster import connected, partitions_on, scheduler_option
from .common import backend_option, label_weights_option, progress_bar, standard_output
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
@scheduler_option
@backend_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV with a header, as for a table.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each row.")
def predict(
    model_path: str,
    files: tuple[str, ...],
    keep: tuple[str, ...],
    scheduler: str | None,
    backend: str,
    as_csv: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Print one line for each row of the FILEs, or of standard input as it arrives.

    Rows need no labels. A table's predictions are CSV. For other rows, fields are separated by
    tabs, and a list of labels by commas. Where the model abstains, the prediction is empty.
    """
    from ..store import load_model

    if as_csv and as_json:
        raise click.UsageError("--csv excludes --json")
    model, inputs = load_model(model_path, backend), Inputs.taken_from(flags)
    printer = Printer(Wanted(model, **flags), keep, as_csv, as_json)
    inputs.suit(model, model_path)
    if scheduler is None:
        source = inputs.stream(files or ["-"], labelled=False)
        with progress_bar(f"predicting {source.name}", "B") as progress:
            _write(printer.texts(source, None if sys.stdout.isatty() else progress))
        return
    with connected(scheduler) as cluster:
        from ..distributed.scoring import in_order

        source = partitions_on(cluster, files, inputs, labelled=False)
        _write(chain.from_iterable(in_order(source, _texts_of_file, printer)))


def _write(texts: Iterable[tuple[bytes, bytes]]) -> None:
    for number, (header, lines) in enumerate(texts):
        standard_output().write(lines if number else header + lines)
        standard_output().flush()


def _texts_of_file(source: Any, printer: "Printer") -> list[tuple[bytes, bytes]]:
    return list(printer.texts(source)) if hasattr(source, "paths") else []


@dataclass
class Printer:
    wanted: "Wanted"
    keep: tuple[str, ...]
    as_csv: bool
    as_json: bool

    def texts(self, source: Any, progress: Any = None) -> Iterator[tuple[bytes, bytes]]:
        """Yield the lines of a stream's rows as they come, each lot with the output's header."""
        from ..data import LabelLists
        from ..io.formats import OWN_LABELS
        from ..io.formatting import OutputLines

        model, layout = self.wanted.model, source.layout
        if self.keep and layout is None:
            raise click.UsageError("--keep is for rows with named columns")
        has_columns = bool(self.keep) or (layout and layout["format"] not in OWN_LABELS)
        as_csv = self.as_csv or (has_columns and not self.as_json)
        lines = OutputLines(model.classes, self.as_json)
        for batch in source.reporting_to(progress):
            if isinstance(batch.y, LabelLists) and not (model.multilabel or batch.rows().width):
                raise ValueError(f"{batch.source} has commas and no features; CSV is not svmlight")
            for kept, found in self._predictions(batch):
                if as_csv:
                    yield _as_csv(model, kept, found)
                else:
                    yield b"", _as_lines(lines, kept, found)

    def _predictions(self, batch: Any) -> Iterator[tuple[dict[str, list[Any]], dict[str, Any]]]:
        from ..data.source import Memory
        from ..model.scoring import features_for, scored

        wanted, kept = self.wanted, _kept(batch, self.keep)
        first = 0
        for block in features_for(wanted.model, Memory(batch)):
            parts = scored(wanted.model, block.rows(), lambda z, chunk: (wanted.of(z), chunk))
            for found, chunk in parts:
                own = slice(first + chunk.start, first + chunk.stop)
                yield {name: cells[own] for name, cells in kept.items()}, found
            first += len(block)


@dataclass
class Wanted:
    model: Any
    top: int | None
    threshold: float | None
    scores: bool
    proba: bool

    def __post_init__(self) -> None:
        from ..model.decision import require_probabilities

        if self.proba:
            require_probabilities(self.model)
        if self.top and (self.model.classes is None or self.threshold is not None):
            raise click.UsageError("--top takes a model of classes, and no --threshold")
        if self.threshold is not None and not self.model.task.per_class:
            raise click.UsageError("--threshold takes a model with a score for each class")

    def of(self, scores: Any) -> dict[str, Any]:
        """Return arrays by name. A prediction is values, classes' places, or those and counts."""
        from numpy import take_along_axis

        from ..model.decision import by_class, probabilities

        model, prediction = self.model, self._prediction(scores)
        extras = {}
        if self.scores:
            extras["score"] = by_class(scores) if self.top else scores
        if self.proba:
            extras["probabilities"] = probabilities(model, scores)
        if self.top:
            extras = {name: take_along_axis(each, prediction, 1) for name, each in extras.items()}
        return {"prediction": prediction} | extras

    def _prediction(self, scores: Any) -> Any:
        from numpy import where

        from ..model.decision import are_unsure, best_class, classes_above, top_classes

        model = self.model
        if model.classes is None:
            return scores
        if self.top:
            return top_classes(scores, self.top)
        if model.multilabel or self.threshold is not None:
            return classes_above(model, scores, self.threshold)
        return where(are_unsure(model, scores), -1, best_class(model, scores))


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


def _as_csv(model: Any, kept: dict[str, list[Any]], found: dict[str, Any]) -> tuple[bytes, bytes]:
    """Return the header and the rows."""
    from ..io.formatting import as_text, csv_lines

    columns = [(name, list(map(as_text, cells))) for name, cells in kept.items()]
    columns += _csv_columns(model, found)
    header = [as_text(name) for name, _ in columns]
    rows = zip(*(cells for _, cells in columns), strict=True)
    return csv_lines([header]), csv_lines(rows)


def _csv_columns(model: Any, found: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """Yield titles and cells. An array of several columns has one for each rank, or each class."""
    import numpy as np

    from ..data import LabelLists
    from ..io.formatting import as_text

    labels = [] if model.classes is None else model.classes.tolist()
    names = np.array([*map(as_text, labels), ""], object)  # an abstention is class -1
    ranked = getattr(found["prediction"], "ndim", 1) == 2
    for name, each in found.items():
        if isinstance(each, tuple):
            codes, sizes = each
            lists = LabelLists.of_sizes(model.classes.take(codes), sizes)
            yield name, list(map(as_text, lists))
            continue
        cells = each if each.dtype.kind == "f" else names[each]
        if each.ndim == 1:
            yield name, cells.tolist()
        else:
            singular = "probability" if name == "probabilities" else name
            suffixes = range(1, each.shape[1] + 1) if ranked else labels
            for suffix, own in zip(suffixes, cells.T.tolist(), strict=True):
                yield f"{singular}_{suffix}", own
