"""`bolt curve`."""

import shlex
from pathlib import Path
from typing import Any

import click

from ..outputs import check_output
from .automatic import FEATURE_CHOICES, Automatic, flags_with
from .common import LazyCommand, backend_option, json_option, report
from .inputs import Inputs, reading_options
from .trainer_flags import leaves_trainer, trainer_factory

_BAR = 30  # characters


@click.command(
    cls=LazyCommand,
    flags=flags_with(FEATURE_CHOICES),
    params=[click.Argument(["files"], nargs=-1, required=True, metavar="FILE...")],
    epilog="""\b
Examples:
  bolt curve reviews.csv --label sentiment --plot curve.svg
  bolt curve 'logs/*.svm.gz' --rows 1000000 -c sgd""",
)
@click.option("--plot", metavar="FILE.svg", help="Draw the curve here.")
@click.option(
    "--rows",
    type=click.IntRange(1),
    default=200_000,
    show_default=True,
    help="Sample larger data down to this many.",
)
@reading_options
@backend_option
@json_option
def curve(files: tuple[str, ...], plot: str | None, rows: int, as_json: bool, **flags: Any) -> None:
    """Tell whether more rows would help, by training on ever more of FILEs."""
    from ..auto.curve import curve_of
    from ..data.sampling import drawn
    from ..data.source import Memory
    from ..report.learning_curve import PLOT_FILE

    if plot is not None:
        if Path(plot).suffix.lower() != ".svg":
            raise click.UsageError("the plot is an SVG picture, so its name must end in .svg")
        check_output(plot, PLOT_FILE)
    inputs, automatic = Inputs.taken_from(flags), Automatic.taken_from(flags)
    make_trainer = trainer_factory(flags, None, False)
    data = Memory(drawn(inputs.stream(files), rows, flags["seed"] or 0))
    trainer = None if leaves_trainer(flags) else make_trainer(data.count())
    found = curve_of(data, automatic.choices_with(data, trainer, flags), rows)
    if plot is not None:
        found.plot(plot)
    facts = {"metric": found.metric, "flags": shlex.join(found.flags), "plot": plot}
    if as_json:
        trend = {"gain": found.gain, "error": found.error, "helps": found.helps}
        points = [point._asdict() for point in found.points]
        report(facts | trend | {"points": points, "verdict": found.verdict}, True)
        return
    report(facts | {"rows": _table(found.points)}, False)
    click.echo(f"\n{found.verdict}")


def _table(points: list[Any]) -> dict[str, dict[str, str]]:
    low, high = (each(point.held_out for point in points) for each in (min, max))
    rows = {}
    for point in points:
        length = 1 + round(
            (_BAR - 1) * (point.held_out - low) / max(high - low, 4 * point.error, 1e-9)
        )
        scores = {"training": f"{point.training:.4f}", "held_out": f"{point.held_out:.4f}"}
        rows[f"{point.rows:,}"] = scores | {"": ("#" * length).ljust(_BAR)}
    return rows
