"""`bolt inspect` and `bolt explain`."""

from collections.abc import Iterator
from typing import Any

import click

from .common import json_option, report
from .inputs import Inputs, format_option

top_option = click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="K",
    help="How many features.",
)


@click.command(
    epilog="""\b
Examples:
  bolt inspect model.bolt
  bolt inspect model.bolt --top 20 --json""",
)
@click.argument("model_path", metavar="MODEL")
@top_option
@json_option
def inspect(model_path: str, top: int, as_json: bool) -> None:
    """Show what a model is, and each class's strongest features."""
    from ..store import load_model

    model = load_model(model_path)
    facts = _facts(model)
    strongest = model.top_features(top) if model.is_linear or model.drivers else {}
    if as_json:
        facts["strongest"] = {str(label): own for label, own in strongest.items()}
    else:
        names = {label: ", ".join(name for name, _ in own) for label, own in strongest.items()}
        facts["strongest"] = names or None
        facts["features"] = facts["features"] and dict(enumerate(facts["features"], 1))
        facts["options"] = ", ".join(f"{key}={value}" for key, value in facts["options"].items())
    report(facts, as_json)


def _facts(model: Any) -> dict[str, Any]:
    decision, options = model.decision, model.training.options
    return {
        "task": _task(model),
        "classes": None if model.classes is None else len(model.classes),
        "label": model.layout and model.layout["label"],
        "features": list(_steps(model.features)) or None,
        "columns": model.n_features,
        "trainer": model.training.trainer,
        "loss": model.loss,
        "options": {key: value for key, value in options.items() if value is not None},
        "probabilities": "calibrated" if decision.scale else model.has_probabilities,
        "threshold": decision.threshold or None,
        "abstains_below": decision.confidence or None,
    }


def _task(model: Any) -> str:
    if model.classes is None:
        return "regression"
    return "labels" if model.multilabel else "classes"


def _steps(steps: Any) -> Iterator[str]:
    for step in steps:
        if hasattr(step, "blocks"):
            for names, own in step.blocks:
                yield f"{', '.join(names)}: {' → '.join(_steps(own))}"
        elif hasattr(step, "ngrams"):
            shortest, longest = step.ngrams
            yield f"{type(step).__name__} {shortest}-{longest} {getattr(step, 'analyzer', 'word')}"
        else:
            yield type(step).__name__


@click.command(
    epilog="""\b
Examples:
  bolt explain model.bolt --text "the card never arrived"
  bolt explain model.bolt new.csv --row 3""",
)
@click.argument("model_path", metavar="MODEL")
@click.argument("file", required=False)
@click.option(
    "--row", type=click.IntRange(1), default=1, show_default=True, help="Of the FILE's data."
)
@click.option("--text", help="A document, in place of a FILE.")
@top_option
@format_option
@json_option
def explain(
    model_path: str,
    file: str | None,
    row: int,
    text: str | None,
    top: int,
    as_json: bool,
    **flags: Any,
) -> None:
    """Show what drove one prediction: each feature's part in its score."""

    from ..model.scoring import takes_raw
    from ..store import load_model

    model, inputs = load_model(model_path), Inputs(**flags)
    if (file is None) == (text is None) or (text is not None and not takes_raw(model)):
        raise click.UsageError("give either a FILE or, to a model of text, --text")
    x: Any = text
    if file is not None:
        inputs.suit(model, model_path)
        one = _row_of(inputs, file, row)
        x = one.raw if takes_raw(model) else (one.rows().columns, one.rows().values)
    found = model.explain(x, top)
    if not as_json:
        found["features"] = {name: f"{part:+.4f}" for name, part in found["features"]}
    report(found, as_json)


def _row_of(inputs: Inputs, file: str, row: int) -> Any:
    """Read as far as a row, counted from 1, and return a dataset of it alone."""
    import numpy as np

    seen = 0
    for batch in inputs.stream([file], labelled=False):
        if row <= seen + len(batch):
            return batch.take(np.array([row - 1 - seen]))
        seen += len(batch)
    raise ValueError(f"{file} has only {seen:,} rows")
