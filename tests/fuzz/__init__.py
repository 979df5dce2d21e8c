"""Seeded fuzzing of every reader. `nox -s fuzz` runs it at length, and `test_fuzz.py` briefly.

A target makes an input from its random numbers, and reads it. It returns if the input was read as
an independent reader reads it, raises `Refused` if Bolt gave its own clear error, and otherwise
fails.
"""

import warnings
from contextlib import chdir
from random import Random

from . import model_files, row_files, tables, texts
from .tools import Refused, running_on

TARGETS = {
    target.__name__: target
    for module in (row_files, tables, texts, model_files)
    for target in module.TARGETS
}


def run_case(name, seed, folder, backends):
    """Run one case on one of the backends. Tell whether its input was read."""
    rng = Random(f"{name} {seed}")
    backend, block_bytes = backends[seed % len(backends)], rng.choice([48, 200, 4096])
    with chdir(folder), running_on(backend, block_bytes), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            TARGETS[name](rng)
        except Refused:
            return False
        except Exception as error:
            error.add_note(f"in case {seed} of {name}, on {backend}")
            raise
    return True
