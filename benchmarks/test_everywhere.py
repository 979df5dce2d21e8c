"""Each job on inputs of every shape and form, on every core. Nothing was tuned to them."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import workloads
from peers import SKLEARN
from sklearn import kernel_approximation, linear_model, neural_network, svm
from workloads import COMPILED

import bolt
from bolt import features

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn", "ignore::bolt.FitWarning")


def with_int64(data):
    X = data.X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return data._replace(X=X)


def with_strings(data):
    names = np.array(["sport", "politics", "science", "arts"], object)
    return data._replace(y=names[data.y], y_test=names[data.y_test])


def as_frames(data):
    frames = (pd.DataFrame(X).add_prefix("x") for X in (data.X, data.X_test))
    return data._replace(**dict(zip(("X", "X_test"), frames, strict=True)), y=pd.Series(data.y))


INPUTS = {
    "100 rows": lambda: workloads.gaussian(100, 30),
    "10 million rows of 5": lambda: workloads.gaussian(10**7, 30_000, 5),
    "rows of 5,000": lambda: workloads.gaussian(4000, 200_000, 5000),
    "dense": lambda: workloads.gaussian(100_000, 120),
    "float64": lambda: workloads.gaussian(200_000, 9000, 40, np.float64),
    "int64 indices": lambda: with_int64(workloads.gaussian(200_000, 9000, 40)),
    "string labels": lambda: with_strings(workloads.gaussian(200_000, 3000, 20, classes=4)),
    "data frame": lambda: as_frames(workloads.gaussian(200_000, 40, dtype=np.float64)),
}
SHORT = {"max_iter": 2, "tol": None, "n_jobs": -1, "random_state": 0}
JOBS = {
    "SGD": (partial(bolt.SGD, reg=1e-4, epochs=2), linear_model.SGDClassifier(**SHORT)),
    "SVM": (partial(bolt.LinearSVM, tol=1e-3), svm.LinearSVC()),
    "logistic": (partial(bolt.LogisticRegression, tol=1e-3), linear_model.LogisticRegression()),
    "MLP": (
        partial(bolt.MLP, 32, epochs=1, batch_size=200),
        neural_network.MLPClassifier(32, max_iter=1, random_state=0),
    ),
}
each_input = pytest.mark.parametrize("shape", INPUTS, scope="module")
contestants = pytest.mark.parametrize("name", [*COMPILED, SKLEARN])


@pytest.fixture(scope="module")
def data(shape):
    return INPUTS[shape]()


def rounds_for(name, data):
    return 20 if len(data.y) < 1000 else 1 if name == SKLEARN or len(data.y) > 10**6 else 3


def for_peer(X):
    """scikit-learn's trainers refuse 64-bit indices, so its users convert them first."""
    if not hasattr(X, "indices") or X.indices.dtype == np.int32:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


@each_input
@pytest.mark.parametrize("job", JOBS)
@contestants
def test_training(race, shape, data, job, name):
    if job == "MLP" and len(data.y) > 10**6:
        data = data._replace(X=data.X[:200_000], y=data.y[:200_000])
    ours, theirs = JOBS[job]

    def fit():
        if name == SKLEARN:
            return theirs.fit(for_peer(data.X), data.y)
        return ours(backend=name).train(data.X, data.y)

    def quality(model):
        return workloads.accuracy(model.predict(data.X_test), data)

    race(f"{job}: {shape}", name, fit, quality, cores=None, rounds=rounds_for(name, data))


@each_input
@contestants
def test_predicting(race, shape, data, name):
    some = data.X[:20_000], data.y[:20_000]
    ours, theirs = JOBS["SGD"]
    model = (
        theirs.fit(for_peer(some[0]), some[1])
        if name == SKLEARN
        else ours(backend=name).train(*some)
    )
    race(f"predict: {shape}", name, lambda: model.predict(data.X), cores=None, rounds=30)


@each_input
@pytest.mark.parametrize("name", [COMPILED[0], SKLEARN])
def test_rbf_features(race, shape, data, name):
    X, sampler = data.X[:50_000], kernel_approximation.RBFSampler(gamma=0.5, n_components=256)

    def transform():
        if name == SKLEARN:
            return sampler.fit_transform(X)
        return features.RandomFourier(256, 0.5).fit(X).transform(X)

    rounds = max(rounds_for(name, data), 3)
    race(f"RBF features: {shape}", name, transform, cores=None, rounds=rounds)


@cache
def svmlight_file(rows, folder):
    data = workloads.gaussian(rows, 5000, 30)
    bolt.save_svmlight(folder / f"{rows}.svm", workloads.from_column_one(data.X), data.y)
    return folder / f"{rows}.svm"


@pytest.mark.parametrize("rows", [100, 10_000, 100_000, 1_000_000])
@pytest.mark.parametrize("name", [COMPILED[0], "LIBLINEAR"])
def test_whole_process(race, tmp_path_factory, rows, name):
    """An exact SVM from a text file to a model. Ten times the rows should cost ten times."""
    path = svmlight_file(rows, tmp_path_factory.getbasetemp())
    ours = [sys.executable, "-m", "bolt", "train", path, "-c", "svm", "--tol", "0.001", "-m"]
    command = ["liblinear-train", "-q", path] if name == "LIBLINEAR" else ours
    run = partial(
        subprocess.run, [*command, path.with_suffix(f".{name}")], check=True, capture_output=True
    )
    race(f"command line: an SVM on {rows:,} rows", name, run, cores=None, rounds=1 + (rows < 10**6))
