"""`bolt train`."""

from time import perf_counter
from typing import Any

import click

from ..errors import DataError
from ..outputs import check_output
from .automatic import automatic_options
from .cluster import scheduler_option, train_on_cluster
from .common import backend_option, evaluation, json_option, report
from .inputs import reading_options
from .recipe import FLAGS
from .streaming import streaming_options
from .training_run import Outcome, TrainingRun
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
  bolt train 'logs/*.svm.gz' -c ftrl --stream --resume -m clicks.bolt
  bolt train 'part*.svm' --scheduler tcp://127.0.0.1:8786 -m model.bolt""",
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
@scheduler_option
@backend_option
@json_option
def train(scheduler: str | None, as_json: bool, **flags: Any) -> None:
    """Train a model on FILEs, which may be compressed, or on standard input for "-".

    With no trainer's flags, Bolt chooses everything and scores it on held-out rows.
    Data that would not fit in memory is streamed.
    """
    from ..store.container import MODEL_FILE

    if flags["model_path"] is not None:
        check_output(flags["model_path"], MODEL_FILE)
    run = TrainingRun.from_flags(flags)
    outcome = _train_here(run) if scheduler is None else train_on_cluster(run, scheduler)
    report(run.facts(outcome, as_json), as_json)


def _train_here(run: TrainingRun) -> Outcome:
    from ..data import Dataset

    inputs, streaming = run.inputs, run.streaming
    checkpoint, began = streaming.checkpoint_for(run.model_path, run.is_exact), perf_counter()
    data = inputs.for_training(run.files, streaming.is_asked_for, run.is_exact, streaming.cache)
    whole = isinstance(data, Dataset)
    if whole and not len(data) and run.model is None:
        raise DataError("there are no rows to learn from")
    test_data = run.test and inputs.beside(data, run.test, False)  # read once the model is saved
    hooks = {"validation": inputs.beside(data, run.validation, True)} if run.validation else {}
    was_read = perf_counter()

    trainer = run.make_trainer(max(len(data) if whole else _rows_for_cost(run, data), 1))
    with watching(not whole, streaming.progress) as watchers:
        hooks |= watchers | ({} if whole else {"checkpoint": checkpoint})
        model = _fit(run, trainer, data, whole, hooks)
    outcome = Outcome(model, trainer, was_read - began, perf_counter() - was_read)
    outcome.rows = len(data) if whole else None
    run.save(outcome)
    if run.model_path is not None and checkpoint and not whole and streaming.checkpoint is None:
        checkpoint.path.unlink()

    outcome.skipped_lines = data.skipped_lines
    outcome.flags = ["--stream"] * (not (whole or model.summary))
    outcome.test = evaluation(outcome.saved, test_data) if run.test else None
    return outcome


def _rows_for_cost(run: TrainingRun, stream: Any) -> int:
    """A stream is counted only where `--cost` must become a `reg`."""
    if run.options["cost"] and stream.layout:
        raise click.UsageError("a stream of raw rows takes --reg, and not --cost")
    return int(stream.count()) if run.options["cost"] else 1


def _fit(run: TrainingRun, trainer: Any, data: Any, whole: bool, hooks: dict[str, Any]) -> Any:
    model = run.model
    if model is None and (data.layout or run.automatic.given() or (run.chooses and whole)):
        from ..auto.session import Session

        return Session(data, run.choices(data, trainer), hooks).run()
    if model is not None and model.features:
        from ..pipeline import Pipeline

        trainer = Pipeline(*model.features, trainer)
    return trainer.train(data, model=model, **hooks)
