"""`bolt eval`."""

import click

from .common import backend_option, evaluation, json_option, label_weights_option, read, report


@click.command(
    "eval",
    epilog="""\b
Examples:
  bolt eval model.bolt test.svm
  bolt eval model.bolt test.svm.gz --json""",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("file")
@label_weights_option
@backend_option
@json_option
def evaluate(model_path: str, file: str, label_weights: bool, backend: str, as_json: bool) -> None:
    """Score a model on a labelled svmlight FILE, or on standard input for "-"."""
    from ..store import load_model

    model = load_model(model_path, backend)
    dtype, multilabel = model.weights.precision, model.multilabel
    data = read(file, dtype=dtype, multilabel=multilabel, label_weights=label_weights)
    report(evaluation(model, data), as_json)
