"""Reading and writing a gigabyte of svmlight text, and whole processes from file to model."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import xgboost
from sklearn.datasets import dump_svmlight_file
from workloads import COMPILED, VW, accuracy

import bolt
from bolt_backends.registry import get_backend

DEFAULT = COMPILED[0]


@pytest.mark.filterwarnings("ignore:.*Text file input has been deprecated")
@pytest.mark.parametrize("name", [*COMPILED, "XGBoost"])
def test_read(race, folder, name, monkeypatch):
    path = folder / "train.svm"
    title = f"Read {path.stat().st_size / 1e9:.2f} GB of svmlight, one thread"
    if name == "XGBoost":
        race(title, name, lambda: xgboost.DMatrix(f"{path}?format=libsvm", nthread=1), rounds=2)
    else:
        backend = get_backend(name)
        monkeypatch.setattr("bolt.io.svmlight.parser.fastest", backend.bind)
        race(title, name, lambda: len(bolt.load(path, threads=1)))


@pytest.mark.parametrize("name", [DEFAULT, "scikit-learn"])
def test_write(race, rcv1, tmp_path, name):
    X, y, path = rcv1.X[:50_000], rcv1.y[:50_000], str(tmp_path / "out.svm")
    write = (
        bolt.save_svmlight if name == DEFAULT else lambda path, X, y: dump_svmlight_file(X, y, path)
    )
    race("Write 50,000 rows of rcv1, one thread", name, lambda: write(path, X, y), rounds=2)


@pytest.mark.parametrize("name", [DEFAULT, "Vowpal Wabbit", "liblinear-train"])
def test_whole_process(race, folder, rcv1, name):
    if name == "liblinear-train" and not shutil.which(name):
        pytest.skip("LIBLINEAR's programs are not installed")
    python = f"{sys.executable} -m"
    vw = f"{sys.executable} -c '{VW}'"
    train, predict = {
        DEFAULT: (
            f"{python} bolt train train.svm -c sgd -E 5 -r 0.00001 -l 0 -b -m m.bolt",
            f"{python} bolt predict m.bolt test.svm > predicted",
        ),
        "Vowpal Wabbit": (
            f"{vw} -d train.vw --loss_function hinge --passes 5 -c -k --holdout_off -f m.vw",
            f"{vw} -d test.vw -t -i m.vw --binary -p predicted",
        ),
        "liblinear-train": (
            f"liblinear-train -s 3 -B 1 -c {1 / (1e-5 * len(rcv1.y))} train.svm m.txt",
            "liblinear-predict test.svm m.txt predicted",
        ),
    }[name]

    def run(line):
        subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True)

    def quality(_):
        run(predict)
        return accuracy(np.loadtxt(folder / "predicted"), rcv1)

    title = "Whole process: that file to a saved model, 5 epochs, every core"
    race(title, name, lambda: run(train), quality, cores=None, rounds=4 if name == DEFAULT else 1)
