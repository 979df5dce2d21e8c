"""`bolt train`."""

import os
import shlex
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from .common import (
    backend_option,
    evaluation,
    json_option,
    label_weights_option,
    progress_bar,
    read,
    report,
)
from .recipe import FLAGS, flags_of, trainer_factory


@click.command(
    params=[click.Argument(["file"]), *FLAGS],
    epilog="""\b
Examples:
  bolt train train.svm -m model.bolt -t test.svm
  bolt train rcv1.svm.gz -c sgd -E 5 -r 0.00001 -l 0 -b -m ccat.bolt
  bolt train clicks.svm -l log -n l1 --class-weight balanced --holdout 0.1 -m clicks.bolt
  bolt train topics.svm -c maxent -n l1 -m topics.bolt
  bolt train today.svm --from clicks.bolt -m clicks.bolt""",
)
@click.option("-m", "--model", "model_path", metavar="MODEL", help="Save the model here.")
@click.option("-t", "--test", metavar="FILE", help="Score the model on this file.")
@click.option("--validation", metavar="FILE", help="Stop on this file's loss.")
@click.option("--from", "start", metavar="MODEL", help="Carry on from this model and its options.")
@click.option(
    "--multilabel", is_flag=True, help="Rows have any number of labels, even if none has two."
)
@click.option(
    "--prune", type=click.IntRange(1), metavar="N", help="Keep only the N largest weights."
)
@click.option("--float64", is_flag=True, help="Keep values and weights in double precision.")
@label_weights_option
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

    if model_path is not None:
        _check_destination(Path(model_path))
    model = None if start is None else load_model(start)
    make_trainer = trainer_factory(flags, model, validation is not None)
    dtype = "float64" if float64 else "float32"
    if model is not None:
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
        model = trainer.train(data, model=model, validation=held, progress=progress)
    was_trained = perf_counter()
    model = model.pruned(prune) if prune else model
    if model_path is not None:
        model.save(model_path)

    epochs = model.training.epochs - epochs_before
    given = {"from": start, "validation": validation, "prune": prune}
    switches = {"float64": float64, "multilabel": multilabel, "label-weights": label_weights}
    extras = [f"--{name}={value}" for name, value in given.items() if value is not None]
    extras += [f"--{name}" for name, is_on in switches.items() if is_on]
    facts = {
        "rows": len(data),
        "columns": model.n_features,
        "classes": None if model.classes is None else len(model.classes),
        "flags": shlex.join([*flags_of(trainer, model, epochs), *extras]),
        "backend": get_backend(flags["backend"]).name,
        "epochs": epochs,
        "training_loss": model.history[-1].loss if epochs else None,
        "read_seconds": was_read - began,
        "train_seconds": was_trained - was_read,
        "model": model_path or (None if as_json else "not saved; name a file with -m"),
        "test": None if test_data is None else evaluation(model, test_data),
    }
    if as_json:
        facts["history"] = [epoch._asdict() for epoch in model.history[-epochs:]] if epochs else []
    report(facts, as_json)


def _check_destination(path: Path) -> None:
    """Find out before training that the model could not be saved, or would destroy data."""
    from ..store.container import MAGIC

    folder = path.resolve().parent
    if str(path) == "-" or path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        if not path.is_char_device():
            raise click.UsageError(
                f"cannot write a model to {path}; name a file in a writable folder"
            )
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as existing:
            if existing.read(len(MAGIC)) != MAGIC:
                raise click.UsageError(
                    f"{path} exists and is not a model, so -m will not replace it"
                )
