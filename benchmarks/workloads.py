"""Seeded data to race on, and measures of a result that do not depend on who produced it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp

import bolt
from bolt.data import synthetic

BACKENDS = bolt.available_backends()
COMPILED = [name for name in BACKENDS if name != "numpy"]
VW = "import sys, vowpalwabbit; vowpalwabbit.Workspace(arg_list=sys.argv[1:]).finish()"
PUBLIC = Path(__file__).parents[2] / "shared" / "data"


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def split(X, y, rows):
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def rcv1(files=None):
    if files is None:
        return split(*synthetic.rcv1(), synthetic.RCV1_TRAINING_ROWS)
    train, test = map(bolt.load, files)
    test.X.resize((len(test), train.X.shape[1]))
    return Split(train.X, train.y, test.X, test.y)


def public_file(name):
    if not (PUBLIC / name).exists():
        pytest.skip(f"{name} is not beside the checkout")
    return PUBLIC / name


def public(name):
    """Return a public set in svmlight format. One with no test file holds out every fifth row."""
    if name == "abalone":
        data = bolt.load(public_file("abalone.svm.xz"))
        held = np.arange(len(data)) % 5 == 0
        return Split(data.X[~held], data.y[~held], data.X[held], data.y[held])
    return rcv1([public_file(f"{name}.{part}.svm.xz") for part in ("train", "test")])


def clicks(rows=3_000_000):
    """A hashed click log: 39 categorical fields in 2^24 columns."""
    rng, width, fields = np.random.default_rng(0), 1 << 24, 39
    columns = np.empty((rows, fields), np.int32)
    for field, size in enumerate(np.geomspace(8, 1e7, fields).astype(np.int64)):
        columns[:, field] = rng.integers(width, size=size)[synthetic.zipf(rng, size, rows, 1.0)]
    starts = np.arange(rows + 1, dtype=np.int32) * fields
    X = sp.csr_array((np.ones(columns.size, np.float32), columns.ravel(), starts), (rows, width))
    X.sum_duplicates()
    score = X @ rng.normal(0, 0.25, width).astype(np.float32)
    return X, np.where(rng.random(rows) < 1 / (1 + np.exp(1.4 - score + score.mean())), 1.0, -1.0)


def gaussian(rows, columns, per_row=None, dtype=np.float32, classes=2):
    """Rows of about unit length, dense or with `per_row` non-zeros, and noisy linear labels."""
    rng, total = np.random.default_rng(0), rows + max(rows // 10, 1000)
    X = (rng.normal(size=(total, per_row or columns)) / np.sqrt(per_row or columns)).astype(dtype)
    if per_row:
        places = rng.integers(columns, size=X.size, dtype=np.int32)
        starts = np.arange(total + 1, dtype=np.int32) * per_row
        X = sp.csr_array((X.ravel(), places, starts), (total, columns))
        X.sum_duplicates()
    scores = X @ rng.normal(size=(columns, classes)).astype(dtype)
    return split(X, (scores + 0.3 * rng.normal(size=scores.shape)).argmax(axis=1), rows)


def objective(model, X, y, loss="hinge", penalty="l2", reg=1e-5, **_):
    """Return mean loss + reg·R(w), for Bolt's model or scikit-learn's."""
    w = np.ravel(model.coef_ if hasattr(model, "coef_") else model.w).astype(np.float64)
    margins = np.where(y > 0, 1, -1) * model.decision_function(X).astype(np.float64)
    losses = np.logaddexp(0, -margins) if loss == "log" else np.maximum(0, 1 - margins)
    l1 = {"l2": 0, "l1": 1, "elasticnet": 0.15}[penalty]
    return f"objective {losses.mean() + reg * (l1 * np.abs(w).sum() + (1 - l1) * w @ w / 2):.5f}"


def accuracy(predicted, data):
    return f"test accuracy {np.mean(predicted == data.y_test):.2%}"


def from_column_one(X):
    """LIBLINEAR's programs refuse index 0."""
    return sp.csr_array((X.data, X.indices + 1, X.indptr), (X.shape[0], X.shape[1] + 1))
