"""`bolt cv`."""

import shlex
from time import perf_counter
from typing import Any

import click

from .automatic import Automatic, feature_options, time_option
from .common import backend_option, json_option, progress_bar, report
from .inputs import Inputs, reading_options
from .recipe import FLAGS, trainer_factory


@click.command(
    params=[click.Argument(["files"], nargs=-1, required=True, metavar="FILE..."), *FLAGS],
    epilog="""\b
Examples:
  bolt cv train.svm                            # choose C for an SVM
  bolt cv train.svm -c logistic --metric auc
  bolt cv train.svm --solver 3 --cost 10       # score this C alone
  bolt cv train.svm -c sgd --folds 3           # choose reg
  bolt cv sales.csv --label sold --time day    # train on the past, score on what follows""",
)
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True, help="How many.")
@click.option(
    "--metric",
    metavar="NAME",
    help="accuracy, log_loss, auc or f1; precision_at_1; r2 or rmse.  [default: the first of each]",
)
@feature_options
@time_option
@reading_options
@backend_option
@json_option
def cv(files: tuple[str, ...], folds: int, metric: str | None, as_json: bool, **flags: Any) -> None:
    """Cross-validate on FILEs, choose C unless it is given, and print the best flags.

    The trainer is an exact SVM, or ridge for amounts, unless -c, --solver or -l calls for another.
    """
    from ..selection.search import has_C
    from ..selection.validation import bare
    from ..trainer.flags import flags_of

    options = {"folds": folds, "metric": metric, "seed": flags["seed"] or 0}
    options["threads"], flags["threads"] = flags["threads"], None
    inputs, automatic = Inputs.taken_from(flags), Automatic.taken_from(flags)
    make_trainer = trainer_factory(flags, model=None, validates=False, exact=True)
    data = inputs.for_training(files, streams=False, whole=True)
    is_open = flags["trainer"] is flags["solver"] is flags["loss"] is None
    if is_open and _is_regression(data, automatic.task, metric):
        make_trainer = trainer_factory(flags | {"trainer": "ridge"}, model=None, validates=False)
    trainer, extras, began = make_trainer(max(len(data), 1)), inputs.flags(), perf_counter()
    if data.layout is not None or automatic.given():
        from ..auto.session import Session
        from ..data.cells import times

        session = Session(data, automatic.choices(data, trainer=trainer))
        trainer, data = session.for_folds()
        extras += session.column_flags()
        options["times"] = times(data.raw, automatic.time) if automatic.time else None
    searches = flags["cost"] is flags["reg"] is None and has_C(trainer)
    trainer, best, table = _scores(trainer, data, searches, options)
    facts = {
        "rows": len(data),
        "folds": folds,
        "C": table,
        best.metric: best.mean,
        "std": best.std,
        "seconds": perf_counter() - began,
        "flags": shlex.join([*flags_of(bare(trainer)), *extras]),
    }
    report(facts, as_json)


def _is_regression(data: Any, task: str | None, metric: str | None) -> bool:
    from ..data.task import are_amounts
    from ..selection.validation import REGRESSION_METRICS

    if task or metric:
        return task == "regression" if task else metric in REGRESSION_METRICS
    return bool(len(data)) and are_amounts(data.labels())


def _scores(trainer: Any, data: Any, searches: bool, options: Any) -> tuple[Any, Any, Any]:
    """Return the best trainer, its scores, and a table of those at each C that was tried."""
    from ..selection import cross_validate, search_C

    if not searches:
        return trainer, cross_validate(trainer, data, **options), None
    with progress_bar("searching", " values of C") as progress:
        search = search_C(trainer, data, progress=progress, **options)
    table = {f"{C:g}": {s.metric: s.mean, "std": s.std} for C, s in search.scores.items()}
    return search.trainer, search.scores[search.C], table
