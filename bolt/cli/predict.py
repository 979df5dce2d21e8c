"""`bolt predict`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from .common import backend_option, label_weights_option, progress_bar
from .inputs import Inputs

if TYPE_CHECKING:
    from ..io.table import Table


@click.command(
    epilog="""\b
Examples:
  bolt predict model.bolt new.svm > labels.txt
  bolt predict model.bolt new.svm --proba --json
  bolt predict topics.bolt new.svm --top 3 --proba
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
@label_weights_option
@backend_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each row.")
def predict(
    model_path: str,
    files: tuple[str, ...],
    label_weights: bool,
    backend: str,
    as_json: bool,
    **wanted: Any,
) -> None:
    """Print one line for each row of the FILEs, or of standard input as it arrives.

    Rows need no labels. Fields are separated by tabs, and a row's list of labels by commas.
    """
    from ..data import LabelLists
    from ..io.table import Table
    from ..store import load_model

    model = load_model(model_path, backend)
    if wanted["proba"]:
        model.require_probabilities()
    if wanted["top"] and (model.classes is None or wanted["threshold"] is not None):
        raise click.UsageError("--top takes a model of classes, and no --threshold")
    if wanted["threshold"] is not None and not model.task.per_class:
        raise click.UsageError("--threshold takes a model with a score for each class")
    table = Table(model.classes, as_json)
    inputs = Inputs(label_weights=label_weights)
    inputs.suit(model, model_path)
    source = inputs.stream(files or ["-"])
    with progress_bar(f"predicting {source.name}", "B") as progress:
        batches = source.batches(progress=None if sys.stdout.isatty() else progress)
        for batch in batches:
            if isinstance(batch.y, LabelLists) and not (model.multilabel or batch.rows().width):
                raise ValueError(f"{batch.source} has commas and no features; CSV is not svmlight")
            for fields in model.scored(
                batch.rows(), lambda z, _: _fields(model, table, z, **wanted)
            ):
                sys.stdout.buffer.write(table.lines(fields))
            sys.stdout.buffer.flush()


def _fields(
    model: Any,
    table: "Table",
    found: Any,
    top: int | None,
    threshold: float | None,
    scores: bool,
    proba: bool,
) -> dict[str, list[bytes]]:
    from numpy import take_along_axis

    extras = {"score": found} if scores else {}
    if proba:
        extras["probabilities"] = model.probabilities_from(found)
    if model.classes is None:
        prediction = table.numbers(found)
    elif top:
        best = model.ranking(found, top)
        prediction = table.labels(best)
        extras |= {"score": model.by_class(found)} if scores else {}
        extras = {name: take_along_axis(values, best, axis=1) for name, values in extras.items()}
    elif model.multilabel or threshold is not None:
        prediction = table.label_lists(*model.chosen(found, threshold))
    else:
        prediction = table.labels(model.best(found))
    return {"prediction": prediction} | {name: table.numbers(each) for name, each in extras.items()}
