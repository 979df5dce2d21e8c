"""The exact solvers beside LIBLINEAR and Snap ML, each to the objective that the peer reaches."""

import subprocess
import sys
from functools import cache, partial

import liblinear_peer as peer
import numpy as np
import pytest
import scipy.sparse as sp
import workloads
from sklearn import linear_model, svm

import bolt
from bolt.data.synthetic import topic_documents

TOLERANCES = [0.6, 0.3, 0.1, 0.03, 0.01, *np.geomspace(3e-3, 3e-9, 13)]
RCV1_C = 1 / (1e-5 * 781_265)
SHAPES = {
    "small, 300 x 15": lambda: workloads.gaussian(300, 15),
    "middling, 30,000 x 2,000": lambda: workloads.gaussian(30_000, 2000, 30),
    "tall, 1,000,000 x 20": lambda: workloads.gaussian(1_000_000, 20),
    "dense, 50,000 x 500": lambda: workloads.gaussian(50_000, 500),
    "wide, 20,000 x 1,000,000": lambda: workloads.gaussian(20_000, 1_000_000, 200),
    "20 classes, 50,000 x 47,152": lambda: topic_documents(50_000, 20),
}


@cache
def shaped(shape):
    return SHAPES[shape]()[:2]


_GOALS, _PREPARED = {}, {}


def loosest(make, X, y, goal):
    """Return the trainer with the loosest tolerance that reaches an objective."""
    trainers = (make(tol=float(tol)) for tol in TOLERANCES)
    return next(t for t in trainers if t.train(X, y).solution.objective <= goal + 1e-9 * abs(goal))


def rounds_for(X, usual):
    return usual if X.size > 1e6 else 10 if X.size > 1e4 else 200


def against_liblinear(race, title, name, X, y, solver, C):
    def objective(w, b):
        return peer.objective(w, b, X, y, solver, C)

    if name == peer.NAME:
        if id(X) not in _PREPARED:
            _PREPARED.clear()
            _PREPARED[id(X)] = peer.problem(X, y)

        def quality(model):
            _GOALS[title] = objective(*peer.weights(model, solver))
            return f"objective {_GOALS[title]:.8g}"

        race(
            title,
            name,
            partial(peer.train, _PREPARED[id(X)], solver, C),
            quality,
            rounds=rounds_for(X, 1 if X.size > 3e6 else 3),
        )
    else:
        key = title, "tol"
        if key not in _GOALS:
            _GOALS[key] = loosest(partial(peer.trainer, solver, C), X, y, _GOALS[title]).tol
        trainer = peer.trainer(solver, C, tol=_GOALS[key], backend=name)
        note = f"at tol {trainer.tol:.0e}"
        work = partial(trainer.train, X, y)
        rounds = rounds_for(X, 3)
        race(
            title,
            name,
            work,
            lambda m: f"objective {objective(m.w, m.b):.8g} {note}",
            rounds=rounds,
        )


@pytest.mark.parametrize("name", [peer.NAME, *workloads.COMPILED])
@pytest.mark.parametrize("solver", [3, 1, 7, 0, 2, 5, 6, 4, 11, 12, 13, 21])
@pytest.mark.filterwarnings("ignore::bolt.FitWarning")
def test_each_solver(race, rcv1, solver, name):
    against_liblinear(race, f"11: rcv1, -s {solver}", name, rcv1.X, rcv1.y, solver, RCV1_C)


@pytest.mark.parametrize("name", [peer.NAME, *workloads.COMPILED])
@pytest.mark.parametrize("solver", [3, 1, 0, 2, 6])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(race, shape, solver, name):
    against_liblinear(race, f"{shape}, -s {solver}", name, *shaped(shape), solver, 1.0)


@pytest.mark.parametrize("name", ["Snap ML", *workloads.COMPILED])
@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # or Snap ML would give up AVX2
def test_hinge_to_a_thousandth(race, rcv1, cores, name):
    X, y = rcv1.X, rcv1.y
    best = peer.trainer(3, RCV1_C, tol=1e-6).train(X, y).solution.objective

    def excess(model):
        w = np.ravel(model.coef_ if name == "Snap ML" else model.w)
        return peer.objective(w, 0.0, X, y, 3, RCV1_C) / best - 1

    if name == "Snap ML":  # with the fewest epochs that get there
        from snapml import SupportVectorMachine

        X = sp.csr_matrix(X)
        options = {"regularizer": 1 / RCV1_C, "n_jobs": cores, "tol": 1e-12}
        fits = (SupportVectorMachine(max_iter=n, **options).fit for n in range(1, 30))
        fit = next(fit for fit in fits if excess(fit(X, y)) <= 1e-3)
    else:
        fit = peer.trainer(3, RCV1_C, tol=1e-3, backend=name).train
    title = f"10: hinge to 0.1% of the optimum, {cores} cores"
    race(title, name, partial(fit, X, y), lambda m: f"{excess(m):.1e} above it", cores=cores)


@pytest.mark.parametrize("name", ["scikit-learn", workloads.COMPILED[0]])
@pytest.mark.parametrize("work", ["softmax, text", "softmax, dense", "ridge, text", "ridge, dense"])
def test_softmax_and_ridge(race, work, name):
    X, y = (
        topic_documents(50_000, 20)
        if "text" in work
        else workloads.gaussian(100_000, 100, classes=10)[:2]
    )
    softmax = "softmax" in work
    theirs = linear_model.LogisticRegression(max_iter=1000) if softmax else linear_model.Ridge()

    def objective(model):
        w, b = (model.coef_.T, model.intercept_) if model is theirs else (model.w, model.b)
        z = X @ w.astype(float) + b
        losses = (
            np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]
            if softmax
            else (z - y) ** 2 / 2
        )
        return losses.sum() + np.square(w, dtype=float).sum() / 2

    fit = theirs.fit
    if name != "scikit-learn":
        make = partial(bolt.LogisticRegression if softmax else bolt.Ridge, backend=name)
        fit = loosest(make, X, y, objective(theirs.fit(X, y))).train
    race(
        work, name, partial(fit, X, y), lambda m: f"objective {objective(m):.8g}", cores=2, rounds=2
    )


SMALL_FITS = {
    "squared hinge": (bolt.LinearSVM, svm.LinearSVC),
    "squared hinge, L1": (
        partial(bolt.LinearSVM, penalty="l1"),
        partial(svm.LinearSVC, penalty="l1"),
    ),
    "logistic": (bolt.LogisticRegression, linear_model.LogisticRegression),
    "ridge": (bolt.Ridge, linear_model.Ridge),
}


@pytest.mark.parametrize("name", ["scikit-learn", workloads.COMPILED[0]])
@pytest.mark.parametrize("work", SMALL_FITS)
@pytest.mark.parametrize("shape", [(100, 5), (300, 15), (1000, 20), (3000, 20)], ids=str)
def test_small_fits(race, shape, work, name):
    """These are the fits that `bolt.solvers.small` exists for."""
    X, y = workloads.gaussian(*shape, dtype=np.float64)[:2]
    ours, theirs = SMALL_FITS[work]
    fit = theirs().fit if name == "scikit-learn" else ours(backend=name).train
    race(f"{shape[0]:,} x {shape[1]}, {work}", name, partial(fit, X, y), rounds=50)


@pytest.mark.parametrize("name", ["liblinear-train", workloads.COMPILED[0]])
@pytest.mark.parametrize("rows", [20_000])
def test_search_over_C(race, rcv1, tmp_path, rows, name):
    bolt.save_svmlight(
        tmp_path / "rows.svm", workloads.from_column_one(rcv1.X[:rows]), rcv1.y[:rows]
    )
    command = [name, "-C"] if name == "liblinear-train" else [sys.executable, "-m", "bolt", "cv"]
    work = partial(subprocess.check_output, [*command, tmp_path / "rows.svm"], text=True)

    def best(output):
        return " ".join(
            " ".join(output.splitlines()[-1 if name == "liblinear-train" else -4 :]).split()
        )

    race(f"search over C, whole process, {rows:,} rows of rcv1", name, work, best, rounds=1)
