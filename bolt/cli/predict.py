"""`bolt predict`."""

import sys
from typing import TYPE_CHECKING

import click

from .common import backend_option, label_weights_option, progress_bar

if TYPE_CHECKING:
    from ..data import Dataset
    from ..model import LinearModel


@click.command(
    epilog="""\b
Examples:
  bolt predict model.bolt new.svm > labels.txt
  bolt predict model.bolt new.svm --proba --json
  tail -f live.svm | bolt predict model.bolt --scores""",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("file", default="-")
@click.option("--scores", is_flag=True, help="Add the score w·x + b.")
@click.option("--proba", is_flag=True, help="Add each class's probability, in sorted order.")
@label_weights_option
@backend_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each row.")
def predict(
    model_path: str,
    file: str,
    scores: bool,
    proba: bool,
    label_weights: bool,
    backend: str,
    as_json: bool,
) -> None:
    """Print one line for each row of an svmlight FILE, or of standard input as it arrives.

    Rows need no labels. Added fields follow the prediction, after tabs.
    """
    from ..io import read_batches
    from ..store import load_model

    model = load_model(model_path, backend)
    if proba:
        model.require_probabilities()
    with progress_bar(f"predicting {file}", "B") as progress:
        batches = read_batches(
            file,
            dtype=model.weights.precision,
            label_weights=label_weights,
            progress=None if sys.stdout.isatty() else progress,
        )
        for batch in batches:
            sys.stdout.buffer.write(_lines(model, batch, scores, proba, as_json))
            sys.stdout.buffer.flush()


def _lines(
    model: "LinearModel", batch: "Dataset", scores: bool, proba: bool, as_json: bool
) -> bytes:
    from ..io.table import label_texts, number_texts, table_lines

    found = model.decision_function(batch)
    if model.classes is None:
        fields = {"prediction": number_texts(found, as_json)}
    else:
        fields = {"prediction": label_texts(model.classes, model.best_classes(found), as_json)}
    if scores:
        fields["score"] = number_texts(found, as_json)
    if proba:
        fields["probabilities"] = number_texts(model.probabilities_from(found), as_json)
    return table_lines(fields, as_json)
