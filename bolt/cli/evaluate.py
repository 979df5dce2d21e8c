"""`bolt eval`."""

from typing import Any

import click

from ..outputs import check_output
from .cluster import connected, evaluation_on, partitions_on, scheduler_option
from .common import (
    backend_option,
    evaluation,
    json_option,
    label_weights_option,
    report,
)
from .inputs import Inputs, format_option, label_option, skip_option, weight_option


@click.command(
    "eval",
    epilog="""\b
Examples:
  bolt eval model.bolt test.svm
  bolt eval model.bolt test.svm.gz --json
  bolt eval model.bolt test.csv --report report.html""",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--report", "page", metavar="FILE.html", help="Also write a page of curves and errors."
)
@label_option
@weight_option
@format_option
@label_weights_option
@skip_option
@scheduler_option
@backend_option
@json_option
def evaluate(
    model_path: str,
    files: tuple[str, ...],
    page: str | None,
    scheduler: str | None,
    backend: str,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score a model on labelled FILEs of any size, or on standard input for "-"."""
    from ..store import load_model

    if page is not None and scheduler is not None:
        raise click.UsageError("--report shows rows, which stay on a cluster's workers")
    if page is not None:
        from ..report import REPORT_FILE

        check_output(page, REPORT_FILE)
    model = load_model(model_path, backend)
    inputs = Inputs(**flags)
    inputs.suit(model, model_path)
    if scheduler is None:
        data = inputs.stream(files)
        facts, skipped = evaluation(model, data, page), data.skipped_lines
    else:
        with connected(scheduler) as cluster:
            facts, skipped = evaluation_on(model, partitions_on(cluster, files, inputs))
    report(facts | ({"skipped_lines": skipped} if inputs.skip_bad_lines else {}), as_json)
