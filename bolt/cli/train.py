"""`bolt train`."""

import shlex
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from .automatic import Automatic, automatic_options
from .common import backend_option, check_destination, evaluation, json_option, report
from .inputs import Inputs, reading_options
from .recipe import FLAGS, trainer_factory
from .streaming import Streaming, streaming_options
from .watching import watching


@click.command(
    params=[click.Argument(["files"], nargs=-1, required=True, metavar="FILE..."), *FLAGS],
    epilog="""\b
Examples:
  bolt train reviews.csv --label sentiment -m model.bolt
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
@automatic_options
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
    """Train a model on FILEs, which may be compressed, or on standard input for "-".

    With no trainer's flags, Bolt chooses everything and scores it on held-out rows.
    Data that would not fit in memory is streamed.
    """
    from bolt_backends.registry import get_backend

    from ..data import Dataset
    from ..store import load_model
    from ..store.container import MAGIC
    from ..trainer.flags import flags_of, is_exact

    inputs, streaming = Inputs.taken_from(flags), Streaming.taken_from(flags)
    automatic = Automatic.taken_from(flags)
    for flag in automatic.given() * (start is not None):
        raise click.UsageError(f"{flag} does not apply to a model that is carried on from")
    chooses = start is validation is None and all(
        value is None
        for name, value in flags.items()
        if name not in ("seed", "backend", "class_weight")
    )
    if model_path is not None:
        check_destination(Path(model_path), MAGIC, "a model")
    model = None if start is None else load_model(start)
    make_trainer = trainer_factory(flags, model, validation is not None)
    exact, before = is_exact(make_trainer(1)), model and model.training
    inherited, epochs_before = (dict(before.options), before.epochs) if before else ({}, 0)
    if model is not None and (not exact or model.features):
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
    if flags["cost"] and data.layout and not whole:
        raise click.UsageError("a stream of raw rows takes --reg, and not --cost")
    trainer = make_trainer(
        max(len(data) if whole else data.count() if flags["cost"] and not data.layout else 1, 1)
    )
    with watching(not whole, streaming.progress) as hooks:
        hooks |= {"validation": held} if validation else {}
        hooks |= {} if whole else {"checkpoint": checkpoint}
        if model is None and (data.layout or automatic.given() or (chooses and whole)):
            from ..auto.session import Session

            own = {
                "trainer": None if chooses else trainer,
                "seed": flags["seed"] or 0,
                "backend": flags["backend"],
                "class_weight": flags["class_weight"] if chooses else None,
            }
            model = Session(data, automatic.choices(data, **own), hooks).run()
        elif model is not None and model.features:
            from ..pipeline import Pipeline

            model = Pipeline(*model.features, trainer).train(data, model=model, **hooks)
        else:
            model = trainer.train(data, model=model, **hooks)
    was_trained, solution, summary = perf_counter(), model.solution, model.summary
    model = model.pruned(prune) if prune else model
    if model_path is not None:
        model.save(model_path)
        if checkpoint is not None and not whole and streaming.checkpoint is None:
            checkpoint.path.unlink()

    epochs = max(model.training.epochs - epochs_before, 0)
    given = {"from": start, "validation": validation, "prune": prune, "cache": streaming.cache}
    extras = [f"--{name}={value}" for name, value in given.items() if value is not None]
    extras += [*inputs.flags(), *["--stream"] * (not (whole or summary))]
    facts = {
        "rows": summary.rows
        if summary
        else len(data)
        if whole
        else model.history[-1].rows
        if epochs
        else 0,
        "skipped_lines": data.skipped_lines if inputs.skip_bad_lines else None,
        **(
            {
                "task": summary.task,
                **{
                    role: names if as_json else ", ".join(names)
                    for role, names in summary.columns.items()
                },
            }
            if summary
            else {}
        ),
        "columns": model.n_features,
        "classes": None if model.classes is None else len(model.classes),
        "flags": shlex.join(
            [*(summary.flags if summary else flags_of(trainer, model, epochs, inherited)), *extras]
        ),
        "backend": get_backend(flags["backend"]).name,
        **(
            _of_solution(solution, chooses and not as_json)
            if solution
            else _of_epochs(model, epochs)
        ),
        "held_out": summary and summary.held_out,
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


def _of_solution(solution: Any, briefly: bool) -> dict[str, Any]:
    names = ("solver", "iterations", "objective", "gap", "relative_gap", "converged")
    return {name: getattr(solution, name) for name in names * (not briefly)}
