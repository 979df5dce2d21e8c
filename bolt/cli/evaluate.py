"""`bolt eval`."""

import click

from .common import backend_option, evaluation, json_option, label_weights_option, report
from .inputs import Inputs, skip_option


@click.command(
    "eval",
    epilog="""\b
Examples:
  bolt eval model.bolt test.svm
  bolt eval model.bolt test.svm.gz --json""",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@label_weights_option
@skip_option
@backend_option
@json_option
def evaluate(
    model_path: str, files: tuple[str, ...], backend: str, as_json: bool, **flags: bool
) -> None:
    """Score a model on labelled FILEs of any size, or on standard input for "-"."""
    from ..store import load_model

    model = load_model(model_path, backend)
    inputs = Inputs(**flags)
    inputs.suit(model, model_path)
    data = inputs.stream(files)
    facts = evaluation(model, data)
    report(
        facts | ({"skipped_lines": data.skipped_lines} if inputs.skip_bad_lines else {}), as_json
    )
