"""`bolt cv`."""

import shlex
from time import perf_counter
from typing import Any

import click

from .automatic import Automatic, feature_options
from .common import backend_option, json_option, progress_bar, report
from .inputs import Inputs, reading_options
from .recipe import FLAGS, trainer_factory


@click.command(
    params=[click.Argument(["file"]), *FLAGS],
    epilog="""\b
Examples:
  bolt cv train.svm                            # choose C for an SVM
  bolt cv train.svm -c logistic --metric auc
  bolt cv train.svm --solver 3 --cost 10       # score this C alone
  bolt cv train.svm -c sgd --folds 3           # choose reg""",
)
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True, help="How many.")
@click.option(
    "--metric",
    metavar="NAME",
    help="accuracy, log_loss, auc or f1; precision_at_1; r2 or rmse.  [default: the first of each]",
)
@feature_options
@reading_options
@backend_option
@json_option
def cv(
    file: str,
    folds: int,
    metric: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Cross-validate on FILE, choose C unless it is given, and print the best flags.

    The trainer is an exact SVM unless -c, --solver or -l calls for another.
    """
    from ..selection import cross_validate, search_C
    from ..selection.validation import bare
    from ..trainer.flags import flags_of

    threads, flags["threads"] = flags["threads"], None
    inputs, automatic = Inputs.taken_from(flags), Automatic.taken_from(flags)
    make_trainer = trainer_factory(flags, model=None, validates=False, exact=True)
    data = inputs.for_training([file], streams=False, whole=True)
    trainer = make_trainer(max(len(data), 1))
    began = perf_counter()
    extras = inputs.flags()
    if data.layout is not None or automatic.given():
        from ..auto.session import Session

        session = Session(data, automatic.choices(data, trainer=trainer))
        trainer, data = session.for_folds()
        extras += session.column_flags()
    options: dict[str, Any] = {"folds": folds, "metric": metric, "threads": threads}
    options["seed"] = flags["seed"] or 0
    table = None
    if flags["cost"] is None and flags["reg"] is None and flags["trainer"] != "avgperc":
        with progress_bar("searching", " values of C") as progress:
            search = search_C(trainer, data, progress=progress, **options)
        trainer, best = search.trainer, search.scores[search.C]
        table = {f"{C:g}": {s.metric: s.mean, "std": s.std} for C, s in search.scores.items()}
    else:
        best = cross_validate(trainer, data, **options)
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
