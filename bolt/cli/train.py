"""`bolt train`."""

import shlex
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from .common import (
    backend_option,
    check_destination,
    evaluation,
    json_option,
    progress_bar,
    read,
    reading_flags,
    reading_options,
    report,
)
from .recipe import FLAGS, flags_of, is_exact, trainer_factory


@click.command(
    params=[click.Argument(["file"]), *FLAGS],
    epilog="""\b
Examples:
  bolt train train.svm -m model.bolt -t test.svm
  bolt train rcv1.svm.gz -c sgd -E 5 -r 0.00001 -l 0 -b -m ccat.bolt
  bolt train clicks.svm -l log -n l1 --class-weight balanced --holdout 0.1 -m clicks.bolt
  bolt train train.svm -c svm --cost 10 -m model.bolt
  bolt train topics.svm -c maxent -n l1 -m topics.bolt
  bolt train today.svm --from clicks.bolt -m clicks.bolt""",
)
@click.option("-m", "--model", "model_path", metavar="MODEL", help="Save the model here.")
@click.option("-t", "--test", metavar="FILE", help="Score the model on this file.")
@click.option("--validation", metavar="FILE", help="Stop on this file's loss.")
@click.option("--from", "start", metavar="MODEL", help="Carry on from this model and its options.")
@click.option(
    "--prune", type=click.IntRange(1), metavar="N", help="Keep only the N largest weights."
)
@reading_options
@backend_option
@json_option
def train(
    file: str,
    model_path: str | None,
    test: str | None,
    validation: str | None,
    start: str | None,
    multilabel: bool,
    prune: int | None,
    float64: bool,
    label_weights: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Train a model on an svmlight FILE, which may be compressed, or on standard input for "-"."""
    from bolt_backends.registry import get_backend

    from ..data import LabelLists
    from ..store import load_model
    from ..store.container import MAGIC

    if model_path is not None:
        check_destination(Path(model_path), MAGIC, "a model")
    model = None if start is None else load_model(start)
    make_trainer = trainer_factory(flags, model, validation is not None)
    dtype = "float64" if float64 else "float32"
    if model is not None and not is_exact(make_trainer(1)):
        if float64 and model.weights.precision != dtype:
            raise click.UsageError(f"--float64 cannot change {start}, which is in float32")
        if multilabel and not model.multilabel:
            raise click.UsageError(
                f"--multilabel cannot change {start}, which takes one label a row"
            )
        dtype = model.weights.precision.name

    began = perf_counter()
    reading = {"dtype": dtype, "label_weights": label_weights}
    data = read(file, multilabel=multilabel or bool(model and model.multilabel), **reading)
    reading["multilabel"] = isinstance(data.y, LabelLists)
    test_data, held = (
        None if path is None else read(path, **reading) for path in (test, validation)
    )
    was_read = perf_counter()
    trainer, epochs_before = make_trainer(max(len(data), 1)), model.training.epochs if model else 0
    with progress_bar("training", "") as progress:
        stopping = {} if held is None else {"validation": held}
        model = trainer.train(data, model=model, progress=progress, **stopping)
    solution = model.solution
    was_trained = perf_counter()
    model = model.pruned(prune) if prune else model
    if model_path is not None:
        model.save(model_path)

    epochs = max(model.training.epochs - epochs_before, 0)
    given = {"from": start, "validation": validation, "prune": prune}
    extras = [f"--{name}={value}" for name, value in given.items() if value is not None]
    extras += reading_flags(float64, multilabel, label_weights)
    facts = {
        "rows": len(data),
        "columns": model.n_features,
        "classes": None if model.classes is None else len(model.classes),
        "flags": shlex.join([*flags_of(trainer, model, epochs), *extras]),
        "backend": get_backend(flags["backend"]).name,
        **(_of_solution(solution) if solution else _of_epochs(model, epochs)),
        "read_seconds": was_read - began,
        "train_seconds": was_trained - was_read,
        "model": model_path or (None if as_json else "not saved; name a file with -m"),
        "test": None if test_data is None else evaluation(model, test_data),
    }
    if as_json and not solution:
        facts["history"] = [epoch._asdict() for epoch in model.history[-epochs:]] if epochs else []
    report(facts, as_json)


def _of_epochs(model: Any, epochs: int) -> dict[str, Any]:
    return {"epochs": epochs, "training_loss": model.history[-1].loss if epochs else None}


def _of_solution(solution: Any) -> dict[str, Any]:
    names = ("solver", "iterations", "objective", "gap", "relative_gap", "converged")
    return {name: getattr(solution, name) for name in names}
