"""Write the records. Only Bolt 0.4.0 may, since later releases are tested against them."""

import json
import shutil
import sys
from contextlib import chdir, suppress
from tempfile import TemporaryDirectory

from helpers import Interrupted, chunks_of, interrupted_after

import bolt
from bolt.cli import bolt as cli

from . import RESUMED, SCORES, stored_checkpoint
from .checkpoints import COMMAND, STREAMED_RUNS, pipeline
from .inputs import svmlight_file
from .runs import RUNS, summary_of

SAVES = 12  # which ends a run in the middle of its third epoch


def write(path, summaries):
    def rounded(summary):
        return json.loads(json.dumps(summary), parse_float=lambda text: float(f"{float(text):.9g}"))

    lines = (f'"{name}": {json.dumps(rounded(each))}' for name, each in summaries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_checkpoints():
    finished = {name: summary_of(name, train()) for name, train in STREAMED_RUNS.items()}
    for name, train in (STREAMED_RUNS | {"pipeline": pipeline}).items():
        with suppress(Interrupted), interrupted_after(1 if name == "pipeline" else SAVES):
            train(checkpoint=bolt.Checkpoint(name, 0))
        shutil.copy(name, stored_checkpoint(name))

    svmlight_file()
    cli.main(COMMAND.split(), standalone_mode=False)
    finished["command"] = summary_of("command", bolt.load_model("m.bolt"))
    with suppress(Interrupted), interrupted_after(SAVES):
        cli.main([*COMMAND.split(), "--checkpoint-every=0"], standalone_mode=False)
    shutil.copy("m.bolt.checkpoint", stored_checkpoint("command"))
    write(RESUMED, finished)


if bolt.__version__ != "0.4.0":
    sys.exit(__doc__)
with TemporaryDirectory() as folder, chdir(folder):
    write(SCORES, {name: summary_of(name, train()) for name, train in RUNS.items()})
    with chunks_of():
        record_checkpoints()
