"""The `bolt` command. It maps arguments onto the library, and holds no maths.

Commands import NumPy and the library only when they run, so that `--help` answers at once.
"""

import atexit
import gc
import os
import sys
import warnings
from typing import Any, NoReturn

import click

from .. import __version__
from .common import standard_output
from .convert import convert
from .curve import curve
from .cv import cv
from .demo import demo
from .evaluate import evaluate
from .inspect import explain, inspect
from .predict import predict
from .sample import sample
from .train import train

_INTERRUPTED = 130


@click.group(
    commands=[train, predict, evaluate, inspect, explain, cv, sample, curve, convert, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  bolt demo
  bolt train reviews.csv --label sentiment -m model.bolt
  bolt eval model.bolt test.csv
  bolt predict model.bolt new.csv""",
)
@click.version_option(__version__, prog_name="bolt")
@click.pass_context
def bolt(context: click.Context) -> None:
    """Fast online learning of linear predictors on large, sparse data."""
    if context.invoked_subcommand not in ("train", "convert", "sample"):  # which write files
        standard_output()


def main() -> NoReturn:
    """Run a command. Whatever goes wrong is one line on standard error, and a non-zero exit."""
    warnings.showwarning = _show_warning
    # Looking for garbage among imported modules, as they load and at the exit, is a quarter of a
    # short run's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(bolt.main(prog_name="bolt", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        sys.exit(0)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", _INTERRUPTED)
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(f"out of memory: {error}")
    except ValueError as error:
        _fail(str(error))


def _fail(message: str, status: int = 1) -> NoReturn:
    click.echo(f"bolt: error: {' '.join(message.split())}", err=True)
    sys.exit(status)


def _show_warning(message: Warning | str, *context: Any, **more: Any) -> None:
    click.echo(f"bolt: warning: {message}", err=True)
