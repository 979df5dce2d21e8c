"""`bolt train`."""

import math
from contextlib import nullcontext
from time import perf_counter
from typing import Any

import click

from ..errors import DataError
from .automatic import ALL_CHOICES, flags_with
from .cluster import connected, evaluation_on, partitions_on, scheduler_option
from .common import LazyCommand, backend_option, evaluation, json_option, report
from .inputs import reading_options
from .streaming import streaming_options, watching
from .training_run import Outcome, TrainingRun


@click.command(
    cls=LazyCommand,
    flags=flags_with(ALL_CHOICES),
    params=[click.Argument(["files"], nargs=-1, required=True, metavar="FILE...")],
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
@click.option(
    "--from", "start", metavar="MODEL", help="Continue training this model, with its options."
)
@click.option(
    "--prune", type=click.IntRange(1), metavar="N", help="Keep only the N largest weights."
)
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
    run = TrainingRun.from_flags(flags)
    with nullcontext() if scheduler is None else connected(scheduler) as cluster:
        outcome = _train(run, cluster)
        run.save(outcome)  # before anything else can fail
        outcome.test = _tested(run, cluster, outcome.saved) if run.test else None
    outcome.flags += [] if scheduler is None else [f"--scheduler={scheduler}"]
    report(run.facts(outcome, as_json), as_json)


def _train(run: TrainingRun, cluster: Any) -> Outcome:
    from ..trainer.job import Hooks, Job

    began = perf_counter()
    source = _read_here(run) if cluster is None else _read_on(cluster, run)
    run.inputs.layout, is_in_memory = source.layout, source.in_memory is not None
    validation = None
    if run.validation:
        if source.layout is not None:
            source.make_restartable()  # which settles whether labels are text
        validation = run.inputs.loaded([run.validation], math.inf, weight=None)
    if run.test and cluster is None:
        run.inputs.stream([run.test])  # a name that is wrong is found out now
    was_read = perf_counter()

    is_counted = source.holds_all_rows or run.options["cost"]  # --cost must become a reg
    rows = source.count() if is_counted else None
    if rows == 0 and run.model is None:
        raise DataError("there are no rows to learn from")
    trainer = run.make_trainer(rows or 1)
    has_chunks = not (is_in_memory or run.is_exact)
    with watching(has_chunks, run.streaming.progress) as watchers:
        hooks = Hooks(**watchers, checkpoint=run.checkpoint if has_chunks else None)
        model = _fit(run, trainer, source, cluster, Job(run.model, None, validation, hooks))
    outcome = Outcome(model, trainer, was_read - began, perf_counter() - was_read, rows)
    outcome.skipped_lines, outcome.has_checkpoint = (
        source.skipped_lines,
        hooks.checkpoint is not None,
    )
    outcome.flags = [] if source.holds_all_rows or model.summary else ["--stream"]
    return outcome


def _read_here(run: TrainingRun) -> Any:
    from ..data.source import memory_for_rows

    if run.streaming.stream or (run.streaming.is_asked_for and not run.is_exact):
        return run.inputs.stream(run.files, cache=run.streaming.cache)
    budget = math.inf if run.is_exact else memory_for_rows()
    return run.inputs.loaded(run.files, budget, cache=run.streaming.cache)


def _read_on(cluster: Any, run: TrainingRun) -> Any:
    from ..distributed.shards import Shards
    from ..distributed.training import check_for_cluster
    from ..trainer.job import Job

    if run.streaming.stream or run.streaming.cache:
        raise click.UsageError("workers keep their rows in memory, so --scheduler takes no stream")
    check_for_cluster(run.choices(None, run.make_trainer(1)), Job(run.model))
    if run.test:
        partitions_on(cluster, [run.test], run.inputs)  # a name that is wrong is found out now
    return Shards(partitions_on(cluster, run.files, run.inputs))


def _fit(run: TrainingRun, trainer: Any, source: Any, cluster: Any, job: Any) -> Any:
    from ..trainer import running
    from ..trainer.base import recipe_of

    if cluster is not None:
        from ..distributed.training import train_on_shards

        return train_on_shards(source, run.choices(source, trainer), job)
    is_open = run.chooses or run.automatic.given() or source.layout
    if is_open and run.model is None and not run.resumes_plainly:
        from ..auto.training import train_on

        return train_on(source, run.choices(source, trainer), job)
    return running.run(recipe_of(trainer), source, job)


def _tested(run: TrainingRun, cluster: Any, model: Any) -> dict[str, Any]:
    reading: Any = {"multilabel": model.multilabel, "weight": None}
    if cluster is None:
        return evaluation(model, run.inputs.stream([str(run.test)], **reading))
    return evaluation_on(model, partitions_on(cluster, [str(run.test)], run.inputs, **reading))[0]
