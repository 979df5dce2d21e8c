"""Whole processes that do next to nothing, and Numba's first run."""

import os
import subprocess
import sys
from functools import partial
from itertools import count

import pytest
import workloads
from peers import SKLEARN
from workloads import COMPILED

import bolt


def run(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


@pytest.fixture
def rows(tmp_path):
    data = workloads.gaussian(100, 1000, 20)
    bolt.save_svmlight(tmp_path / "rows.svm", data.X, data.y)
    bolt.SGD().train(data.X, data.y).save(tmp_path / "model.bolt")
    return tmp_path / "rows.svm"


@pytest.mark.parametrize("command", ["--help", "predict"])
@pytest.mark.parametrize("name", [COMPILED[0], SKLEARN])
def test_start_up(race, rows, command, name):
    ours = ["-m", "bolt", command, *[rows.with_name("model.bolt"), rows] * (command == "predict")]
    arguments = ["-c", "import sklearn.linear_model"] if name == SKLEARN else ours
    race(f"bolt {command}, beside an import", name, partial(run, *arguments), cores=None)


WITHOUT_CYTHON = (
    "import sys; sys.modules['bolt_backends.cython_backend'] = None; "
    "from bolt.cli import main; main()"
)


@pytest.mark.parametrize("trainer", ["sgd", "svm"])
@pytest.mark.parametrize("cache", ["empty cache", "warm cache"])
def test_numbas_first_run(race, rows, trainer, cache):
    """As on a machine with no compiler, so that Numba reads the file too."""
    numbers = count()

    def train():
        folder = rows.with_name(f"cache{next(numbers) * (cache == 'empty cache')}")
        run("-c", WITHOUT_CYTHON, "train", rows, "-c", trainer, NUMBA_CACHE_DIR=str(folder))

    rounds = 1 if cache == "empty cache" else 2
    race(f"bolt train -c {trainer} on Numba", cache, train, cores=None, rounds=rounds)
