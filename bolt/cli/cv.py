"""`bolt cv`."""

import math
import shlex
from time import perf_counter
from typing import Any

import click

from .automatic import FEATURE_CHOICES, Automatic, flags_with
from .common import LazyCommand, backend_option, json_option, progress_bar, report
from .inputs import Inputs, reading_options
from .trainer_flags import trainer_factory


@click.command(
    cls=LazyCommand,
    flags=flags_with((*FEATURE_CHOICES, "time")),
    params=[click.Argument(["files"], nargs=-1, required=True, metavar="FILE...")],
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
@reading_options
@backend_option
@json_option
def cv(files: tuple[str, ...], folds: int, metric: str | None, as_json: bool, **flags: Any) -> None:
    """Cross-validate on FILEs, choose C unless it is given, and print the best flags.

    The trainer is an exact SVM, or ridge for regression, unless -c, --solver or -l needs another.
    """
    from ..trainer.base import recipe_of
    from ..trainer.flags import flags_of

    options = {"folds": folds, "metric": metric, "seed": flags["seed"] or 0}
    options["threads"], flags["threads"] = flags["threads"], None
    inputs, automatic = Inputs.taken_from(flags), Automatic.taken_from(flags)
    make_trainer = trainer_factory(flags, model=None, validates=False, exact=True)
    source = inputs.loaded(files, math.inf)
    data = source.whole()
    is_open = flags["trainer"] is flags["solver"] is flags["loss"] is None
    if is_open and _is_regression(source, automatic.task, metric):
        make_trainer = trainer_factory(flags | {"trainer": "ridge"}, model=None, validates=False)
    trainer, extras, began = make_trainer(max(len(data), 1)), inputs.flags(), perf_counter()
    if data.layout is not None or automatic.given():
        trainer, data, options["times"], more = _featured(
            source, automatic.choices(source, trainer=trainer)
        )
        extras += more
    searches = flags["cost"] is flags["reg"] is None and recipe_of(trainer).needs.C
    trainer, best, table = _scores(trainer, data, searches, options)
    facts = {
        "rows": len(data),
        "folds": folds,
        "C": table,
        best.metric: best.mean,
        "std": best.std,
        "seconds": perf_counter() - began,
        "flags": shlex.join([*flags_of(trainer), *extras]),
    }
    report(facts, as_json)


def _is_regression(source: Any, task: str | None, metric: str | None) -> bool:
    from ..data.profile import Profile
    from ..data.task import REGRESSION
    from ..metrics.table import metrics_for

    if task or metric:
        return task == REGRESSION if task else metric in metrics_for(REGRESSION)
    return Profile.of(source).labels.suggest_regression


def _featured(source: Any, choices: Any) -> tuple[Any, Any, Any, list[str]]:
    """Return the pipeline that `bolt train` would take, the grouped rows, their times and flags."""
    from ..auto.plan import kept_apart
    from ..auto.summary import column_flags
    from ..auto.training import planned
    from ..data.split import groups_of
    from ..data.task import REGRESSION
    from ..pipeline import Pipeline

    source, plan = planned(source, choices)
    data, apart = source.whole(), kept_apart(plan)
    data.groups = groups_of(source, plan.profile, plan.task == REGRESSION, apart)
    trainer = Pipeline(*plan.steps, plan.trainer) if plan.steps else plan.trainer
    times = None if apart.times is None else apart.times(data)
    return trainer, data, times, column_flags(plan, source.layout, False)


def _scores(trainer: Any, data: Any, searches: bool, options: Any) -> tuple[Any, Any, Any]:
    """Return the best trainer, its scores, and a table of those at each C that was tried."""
    from ..selection import cross_validate, search_C

    if not searches:
        return trainer, cross_validate(trainer, data, **options), None
    with progress_bar("searching", " values of C") as progress:
        search = search_C(trainer, data, progress=progress, **options)
    table = {f"{C:g}": {s.metric: s.mean, "std": s.std} for C, s in search.scores.items()}
    return search.trainer, search.scores[search.C], table
