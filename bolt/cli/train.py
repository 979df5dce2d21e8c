"""`bolt train`."""

import shlex
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from .common import backend_option, check_destination, evaluation, json_option, report
from .inputs import Inputs, reading_options
from .recipe import FLAGS, flags_of, is_exact, trainer_factory
from .streaming import Streaming, streaming_options
from .watching import watching


@click.command(
    params=[click.Argument(["files"], nargs=-1, required=True, metavar="FILE..."), *FLAGS],
    epilog="""\b
Examples:
  bolt train train.svm -m model.bolt -t test.svm
  bolt train rcv1.svm.gz -c sgd -E 5 -r 0.00001 -l 0 -b -m ccat.bolt
  bolt train clicks.svm -l log -n l1 --class-weight balanced --holdout 0.1 -m clicks.bolt
  bolt train train.svm -c svm --cost 10 -m model.bolt
  bolt train topics.svm -c maxent -n l1 -m topics.bolt
  bolt train today.svm --from clicks.bolt -m clicks.bolt
  bolt train 'logs/*.svm.gz' -c ftrl --stream --resume -m clicks.bolt""",
)
@click.option("-m", "--model", "model_path", metavar="MODEL", help="Save the model here.")
@click.option("-t", "--test", metavar="FILE", help="Score the model on this file.")
@click.option("--validation", metavar="FILE", help="Stop on this file's loss.")
@click.option("--from", "start", metavar="MODEL", help="Carry on from this model and its options.")
@click.option(
    "--prune", type=click.IntRange(1), metavar="N", help="Keep only the N largest weights."
)
@streaming_options
@reading_options
@backend_option
@json_option
def train(
    files: tuple[str, ...],
    model_path: str | None,
    test: str | None,
    validation: str | None,
    start: str | None,
    prune: int | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Train a model on svmlight FILEs, which may be compressed, or on standard input for "-".

    Data that would not fit in memory is streamed.
    """
    from bolt_backends.registry import get_backend

    from ..data import Dataset
    from ..store import load_model
    from ..store.container import MAGIC

    inputs, streaming = Inputs.taken_from(flags), Streaming.taken_from(flags)
    if model_path is not None:
        check_destination(Path(model_path), MAGIC, "a model")
    model = None if start is None else load_model(start)
    make_trainer = trainer_factory(flags, model, validation is not None)
    exact, before = is_exact(make_trainer(1)), model and model.training
    inherited, epochs_before = (dict(before.options), before.epochs) if before else ({}, 0)
    if model is not None and not exact:
        inputs.suit(model, str(start))
    checkpoint = streaming.checkpoint_for(model_path, exact)

    began = perf_counter()
    data = inputs.for_training(files, streaming.is_asked_for, exact, streaming.cache)
    whole = isinstance(data, Dataset)
    test_data, held = (
        test and inputs.beside(data, test, whole),
        validation and inputs.beside(data, validation, True),
    )
    was_read = perf_counter()
    trainer = make_trainer(max(len(data) if whole else data.count() if flags["cost"] else 1, 1))
    with watching(not whole, streaming.progress) as hooks:
        hooks |= {"validation": held} if validation else {}
        hooks |= {} if whole else {"checkpoint": checkpoint}
        model = trainer.train(data, model=model, **hooks)
    was_trained, solution = perf_counter(), model.solution
    model = model.pruned(prune) if prune else model
    if model_path is not None:
        model.save(model_path)
        if checkpoint is not None and not whole and streaming.checkpoint is None:
            checkpoint.path.unlink()

    epochs = max(model.training.epochs - epochs_before, 0)
    given = {"from": start, "validation": validation, "prune": prune, "cache": streaming.cache}
    extras = [f"--{name}={value}" for name, value in given.items() if value is not None]
    extras += [*inputs.flags(), *["--stream"] * (not whole)]
    facts = {
        "rows": len(data) if whole else model.history[-1].rows if epochs else 0,
        "skipped_lines": data.skipped_lines if inputs.skip_bad_lines else None,
        "columns": model.n_features,
        "classes": None if model.classes is None else len(model.classes),
        "flags": shlex.join([*flags_of(trainer, model, epochs, inherited), *extras]),
        "backend": get_backend(flags["backend"]).name,
        **(_of_solution(solution) if solution else _of_epochs(model, epochs)),
        "read_seconds": was_read - began,
        "train_seconds": was_trained - was_read,
        "model": model_path or (None if as_json else "not saved; name a file with -m"),
        "test": evaluation(model, test_data) if test else None,
    }
    if as_json and not solution:
        facts["history"] = [epoch._asdict() for epoch in model.history[-epochs:]] if epochs else []
    report(facts, as_json)


def _of_epochs(model: Any, epochs: int) -> dict[str, Any]:
    history = model.history
    first = history[-epochs].loss if 0 < epochs <= len(history) else None
    return {
        "epochs": epochs,
        "progressive_loss": first,
        "training_loss": history[-1].loss if epochs else None,
    }


def _of_solution(solution: Any) -> dict[str, Any]:
    names = ("solver", "iterations", "objective", "gap", "relative_gap", "converged")
    return {name: getattr(solution, name) for name in names}
