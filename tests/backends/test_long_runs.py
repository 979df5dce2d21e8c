"""Constant steps, under which the pending scale and threshold must be folded again and again."""

import numpy as np
import pytest
import scipy.sparse as sp

from bolt.sklearn import Perceptron, SGDClassifier, SGDRegressor
from bolt.trainer.scheduled import ScheduledSGD
from bolt_backends.conformance.samples import Samples
from bolt_backends.datatypes import FLOAT32, FLOAT64, PRECISIONS
from bolt_backends.loops import folding
from bolt_backends.loops.losses import Loss
from bolt_backends.loops.schedule import CONSTANT, Clock, Objective
from bolt_backends.loops.sgd import sgd_pass
from bolt_backends.registry import get_backend

each_precision = pytest.mark.parametrize("precision", PRECISIONS, ids=str)
averaged_or_not = pytest.mark.parametrize("average", [False, True])
TRUTH = np.array([2.0, -1.0, 0.5, 0.0, 0.0])


def normal_rows(rows, precision=FLOAT64):
    X = np.random.default_rng(0).normal(size=(rows, len(TRUTH)))
    return X.astype(precision), X @ TRUTH


def constant_steps(**options):
    fixed = {"power": 0.0, "schedule": "open", "shuffle": False, "bias": False, "epochs": 1}
    return ScheduledSGD(**fixed | options)


def textbook(X, y, step, l1, l2, average):
    """Least squares with every weight penalized at every step, and nothing pending."""
    z, owed = np.zeros(X.shape[1]), 0.0
    z_sum, owed_sum, mass = 0.0, 0.0, 0.0
    for t, (x, target) in enumerate(zip(X.astype(float), y, strict=True), 1):
        error = (z - z.clip(-owed, owed)) @ x - target
        z = (z - step * error / (1 + step * x @ x) * x) / (1 + step * l2)
        owed = (owed + step * l1) / (1 + step * l2)
        z_sum, owed_sum, mass = z_sum + t**3 * z, owed_sum + t**3 * owed, mass + t**3
    if average:
        z, owed = z_sum / mass, owed_sum / mass
    return z - z.clip(-owed, owed)


@each_precision
@averaged_or_not
@pytest.mark.parametrize("l1_ratio", [0.0, 0.2])
def test_folds_keep_the_textbook_weights(backend, precision, average, l1_ratio):
    X, y = normal_rows(3000, precision)  # the scale would fall to 1e-460 or less
    options = {"penalty": "elasticnet", "l1_ratio": l1_ratio, "average": average}
    model = constant_steps(loss="squared", step=0.5, reg=1.2, backend=backend, **options).train(
        X, y
    )
    expected = textbook(X, y, 0.5, 1.2 * l1_ratio, 1.2 * (1 - l1_ratio), average)
    np.testing.assert_allclose(model.w, expected, atol=2e-5 if precision == FLOAT32 else 1e-12)


@each_precision
@averaged_or_not
def test_each_of_many_outputs_folds_as_one_does(backend, precision, average):
    X, _ = normal_rows(2000, precision)
    labels = X[:, :3].argmax(axis=1)
    trainer = constant_steps(loss="log", step=0.5, reg=1.2, average=average, backend=backend)
    together = trainer.train(X, labels).w
    for k in range(3):
        np.testing.assert_allclose(together[:, k], trainer.train(X, labels == k).w, atol=1e-4)


@each_precision
@averaged_or_not
def test_incremental_training_across_folds_is_exact(backend, precision, average):
    X, y = normal_rows(1000, precision)
    trainer = constant_steps(loss="squared", step=0.5, reg=1.2, average=average, backend=backend)
    model = None
    for start in range(0, 1000, 37):
        model = trainer.train(X[start : start + 37], y[start : start + 37], model=model)
    np.testing.assert_array_equal(model.w, trainer.train(X, y).w)


@each_precision
def test_folding_the_scale_rounds_nothing(precision, monkeypatch):
    X, y = normal_rows(120, precision)
    trainer = constant_steps(loss="squared", step=0.5, reg=1.2, average=False, backend="numpy")
    folded = trainer.train(X, y)
    monkeypatch.setattr(folding, "SMALLEST_SCALE", 0.0)
    unfolded = trainer.train(X, y)
    assert unfolded.weights.view.pending.scale < 1e-15 < folded.weights.view.pending.scale
    np.testing.assert_array_equal(folded.w, unfolded.w)


@each_precision
@averaged_or_not
@pytest.mark.parametrize("backend", ["numba", "cython"], indirect=True)
def test_a_growing_l1_threshold_does_not_drown_the_weights(backend, precision, average):
    X, y = normal_rows(100_000, precision)
    options = {"penalty": "l1", "reg": 0.3, "average": average, "backend": backend}
    model = constant_steps(loss="squared", step=1e-3, epochs=300, **options).train(X, y)
    lasso = TRUTH - TRUTH.clip(-0.3, 0.3)
    np.testing.assert_allclose(model.w, lasso, atol=0.01 if average else 0.06)
    assert not model.w[3:].any()


@each_precision
@averaged_or_not
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("backend", ["numba", "cython"], indirect=True)
def test_the_copies_of_threads_fold_together(backend, precision, average, form):
    X, y = normal_rows(30_001, precision)
    options = {"average": average, "threads": 3, "epochs": 20, "backend": backend}
    model = constant_steps(loss="squared", step=2e-3, reg=1.0, **options).train(form(X), y)
    np.testing.assert_allclose(model.w, TRUTH / 2, atol=0.03 if average else 0.15)


@pytest.mark.parametrize(
    ("copies", "boost", "folds"), [(1, 1.0, True), (3, 3.0, True), (1, 3.0, False), (3, 1.0, False)]
)
def test_arrays_that_are_shared_or_out_of_step_are_not_folded(backend, copies, boost, folds):
    samples = Samples(FLOAT32)
    rows = samples.sparse()
    weights = samples.blank_weights(rows.width, False)._replace(copies=copies, boost=boost)
    weights.pending.scale = folding.SMALLEST_SCALE
    state = Objective(int(Loss.LOG), 0.1, 0.0, 1.0, True), Clock(0, CONSTANT, 0.1, 0.1), weights
    step = get_backend(backend).bind(sgd_pass, FLOAT32)
    step(*state, samples.examples(rows, False), samples.order(rows.height), 1)
    assert (weights.pending.scale >= 0.5) == folds


@each_precision
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "least"),
    [
        (SGDClassifier(learning_rate="constant", eta0=0.1, alpha=1e-3), 0.9),
        (SGDClassifier(learning_rate="constant", eta0=0.1, alpha=1e-3, average=True), 0.97),
        (SGDClassifier(learning_rate="adaptive", eta0=0.1, alpha=0.01, penalty="elasticnet"), 0.95),
        (Perceptron(penalty="l2"), 0.85),
    ],
    ids=["constant", "averaged", "adaptive", "perceptron"],
)
def test_drop_in_classifiers_fit_many_rows(estimator, least, classes, precision):
    X, _ = normal_rows(200_000, precision)
    labels = X[:, :classes].argmax(axis=1)
    assert estimator.fit(X, labels).score(X, labels) > least


@each_precision
@averaged_or_not
def test_a_drop_in_regressor_fits_many_rows(precision, average):
    estimator = SGDRegressor(alpha=1, average=average).fit(*normal_rows(200_000, precision))
    np.testing.assert_allclose(estimator.coef_, TRUTH / 2, atol=0.05)
