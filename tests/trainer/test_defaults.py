"""Default settings give a good model whatever the data's scale, and whatever comes first."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model, problem

import bolt
from bolt.metrics import accuracy, r2


@pytest.mark.parametrize("kind", [bolt.SGD, bolt.PEGASOS, bolt.MaxentSGD, bolt.AveragedPerceptron])
@pytest.mark.parametrize("scale", [1e-5, 1, 1e4])
def test_features_of_any_scale_with_one_wild_value(kind, scale):
    X, y = problem(1000)
    wild = scale * X
    wild[0, 0] = 1e5 * scale
    assert accuracy(y, kind().train(wild, y).predict(scale * X)) > 0.9


@pytest.mark.parametrize("kind", [bolt.SGD, bolt.PEGASOS])
@pytest.mark.parametrize("loss", ["squared", "huber", "epsilon_insensitive"])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_targets_of_any_scale(kind, loss, scale):
    X, y = problem(1000, classes=None)
    assert r2(scale * y, kind(loss).train(X, scale * y).predict(X)) > 0.95


@pytest.mark.parametrize("loss", ["squared", "huber", "epsilon_insensitive"])
def test_an_odd_first_row_does_not_set_a_feeds_scale(loss):
    X, y = problem(4000, classes=None)
    y, sgd = 1e4 * y, bolt.SGD(loss)
    model = sgd.start()
    sgd.learn_one(100 * X[0], 0.0, model)
    copy = pickle.loads(pickle.dumps(model))
    for x, target in zip(X, y, strict=True):
        for each in (model, copy):
            sgd.learn_one(x, target, each)
    assert r2(y, model.predict(X)) > 0.9
    assert_same_model(model, copy)


def test_incremental_training_never_ends_worse_on_the_validation_set():
    X, y = problem()
    sgd = bolt.SGD("log", epochs=3)
    model = sgd.train(X, y)
    before = model.decision_function(X)
    sgd.train(X, 1 - y, model=model, validation=(X, y))
    np.testing.assert_allclose(model.decision_function(X), before)


def test_balancing_waits_for_two_classes_and_fixed_classes_catch_a_typo():
    X, y = problem()
    sgd = bolt.SGD(class_weight="balanced")
    model = sgd.train(X, y, model=sgd.train(X[y == 0], y[y == 0], model=sgd.start([0, 1])))
    np.testing.assert_allclose(model.training.class_weights, 60 / np.bincount(y))
    with pytest.raises(bolt.DataError, match="class_weight names '1'"):
        bolt.SGD(class_weight={"1": 5}).train(X, y, model=sgd.start([0, 1]))


@pytest.mark.parametrize("solver", [0, 1, 2, 3, 4, 5, 6, 7, "auto"])
def test_exact_solvers_converge_on_unscaled_satimage(public_data, solver):
    kind = bolt.LogisticRegression if solver in (0, 6, 7, "auto") else bolt.LinearSVM
    model = kind(solver=solver).train(bolt.load(public_data("satimage.train.svm.xz")))
    test = bolt.load(public_data("satimage.test.svm.xz"))
    assert model.solution.converged and np.mean(model.predict(test) == test.y) > 0.78


@pytest.mark.parametrize(
    "trainer",
    [bolt.Ridge(), bolt.Ridge(penalty="l1"), *(bolt.LinearSVR(solver=n) for n in (11, 12, 13))],
)
def test_exact_solvers_converge_on_unscaled_housing(public_data, trainer):
    table = np.genfromtxt(public_data("california_housing.csv.xz"), delimiter=",", skip_header=1)
    table = table[~np.isnan(table[:, :9]).any(axis=1)]
    model = trainer.train(table[:, :8], table[:, 8])
    assert model.solution.converged
    assert trainer.solver == 13 or bolt.metrics.r2(table[:, 8], model.predict(table[:, :8])) > 0.6
