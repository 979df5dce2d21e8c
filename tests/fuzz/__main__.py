"""Fuzz for a time. A crash or a hang leaves its case's name and input in the folder."""

import argparse
import faulthandler
import sys
import tempfile
import time
import traceback
from collections import Counter
from itertools import count
from pathlib import Path

from . import TARGETS, run_case

HANG_SECONDS = 120  # a first case may wait for Numba

parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", help=f"by default, all of {', '.join(TARGETS)}")
parser.add_argument("--seconds", type=float, default=30, help="for each target")
parser.add_argument("--first", type=int, default=0, help="the first case's seed")
parser.add_argument("--backends", nargs="+", default=["cython", "numba", "cython", "numpy"])
options = parser.parse_args()
folder, failures = Path(tempfile.mkdtemp(prefix="bolt-fuzz-")), Counter()
print(f"working in {folder}")
faulthandler.enable()

for name in options.targets or TARGETS:
    outcomes, stop = Counter(), time.monotonic() + options.seconds
    for seed in count(options.first):
        (folder / "case").write_text(f"{name} --first {seed}\n")
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            outcomes["read" if run_case(name, seed, folder, options.backends) else "refused"] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            place = traceback.extract_tb(error.__traceback__)[-1][:2]
            if not failures[place]:
                traceback.print_exc(-4)
            failures[place] += 1
        if time.monotonic() > stop:
            break
    print(f"{name}: {outcomes.total():,} cases, {dict(outcomes)}", flush=True)
sys.exit(bool(failures))
