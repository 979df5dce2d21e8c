import itertools

import naive
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, problem
from sklearn.linear_model import ElasticNet, LogisticRegression

import bolt
from bolt.data.order import permutation
from bolt.trainer.algorithm import STEPPED_LOSSES as LOSSES

REGRESSION = ("squared", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
L1_SHARE = {"l2": 0.0, "l1": 1.0, "elasticnet": 0.15}


@pytest.mark.filterwarnings("ignore::bolt.FitWarning")
@pytest.mark.parametrize(("loss", "penalty"), list(itertools.product(LOSSES, L1_SHARE)))
@pytest.mark.parametrize("plain", [True, False])
def test_matches_the_naive_version(backend, loss, penalty, plain):
    """Plain is planned and unaveraged; the other is open, averaged, weighted and biased."""
    X, y = problem(40, classes=None if loss in REGRESSION else 2)
    weights = np.ones(40) if plain else np.random.default_rng(0).uniform(0.2, 3, 40)
    order = np.concatenate([permutation(40, 5, epoch) for epoch in range(2)])
    share, targets = L1_SHARE[penalty], y if loss in REGRESSION else 2.0 * y - 1
    settings = {"step": 0.3, "bias": not plain, "average": not plain}
    w, b = naive.sgd(
        *(X, targets, order, weights),
        **settings,
        name=loss,
        l1=0.02 * share,
        l2=0.02 * (1 - share),
        planned=plain,
    )
    schedule = "planned" if plain else "open"
    sgd = bolt.SGD(
        loss, penalty, 0.02, epochs=2, seed=5, schedule=schedule, backend=backend, **settings
    )
    for rows, tolerance in ((X, 1e-10), (sp.csr_array(X, dtype=np.float32), 1e-4)):
        model = sgd.train(rows, y, weights)
        np.testing.assert_allclose([*model.w, model.b], [*w, b], atol=tolerance)
        np.testing.assert_allclose(model.decision_function(rows), X @ w + b, atol=10 * tolerance)


def test_approaches_the_optimum_of_logistic_regression():
    X, y = problem(500)
    best = LogisticRegression(C=1 / (0.01 * 500), tol=1e-10).fit(X, y)
    model = bolt.SGD("log", reg=0.01, epochs=200).train(X, y)
    np.testing.assert_allclose([*model.w, model.b], [*best.coef_[0], *best.intercept_], atol=0.02)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
def test_finds_the_exact_zeros_of_the_optimum(penalty, average):
    X, y = problem(500, classes=None)
    X = np.hstack([X, np.random.default_rng(9).normal(size=(500, 20))])
    best = ElasticNet(0.1, l1_ratio=1 if penalty == "l1" else 0.5, tol=1e-10).fit(X, y)
    model = bolt.SGD("squared", penalty, 0.1, 0.5, average=average, epochs=200).train(X, y)
    np.testing.assert_allclose(model.w, best.coef_, atol=0.02)
    assert not model.w[12:].any()


def test_a_long_float32_average_keeps_its_precision():
    X, y = problem(2000, dtype=np.float32)
    sgd = bolt.SGD("log", reg=0.1, schedule="open", epochs=500)
    assert_same_model(sgd.train(X.astype(np.float64), y), sgd.train(X, y), rtol=2e-3)


@pytest.mark.parametrize("loss", REGRESSION)
def test_default_steps_follow_features_and_targets_of_any_scale(loss):
    X, y = problem(2000, classes=None)
    for x_scale, y_scale in ((3000, 2e5), (1e-3, 1), (1, 1e-4)):
        targets = y * y_scale + 50 * y_scale
        model = bolt.SGD(loss, reg=0, epsilon=min(0.1, y_scale / 10)).train(X * x_scale, targets)
        assert bolt.metrics.r2(targets, model.predict(X * x_scale)) > 0.95


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_no_reg_and_a_huge_reg_both_work(loss, penalty):
    X, y = problem(300, classes=None if loss in REGRESSION else 2)
    free, crushed = (bolt.SGD(loss, penalty, reg).train(X, y) for reg in (0, 1e9))
    assert np.abs(crushed.w).max() < 1e-6
    assert bolt.metrics.objective(free, X, y) < 0.5 * bolt.metrics.objective(crushed, X, y)


@pytest.mark.parametrize("penalty", L1_SHARE)
@pytest.mark.parametrize("average", [False, True])
def test_an_open_run_does_not_depend_on_its_batches(backend, penalty, average):
    X, y = problem(dtype=np.float32)
    X, weights = sp.csr_array(X), np.arange(120) % 3
    sgd = bolt.SGD(
        "log",
        penalty,
        0.01,
        average=average,
        schedule="open",
        step=0.5,
        shuffle=False,
        backend=backend,
    )
    whole, cut, single = sgd.train(X, y, weights), sgd.start([0, 1]), sgd.start([0, 1])
    for a, b in itertools.pairwise([0, 1, 2, 2, 50, 120]):
        sgd.train(X[a:b], y[a:b], weights[a:b], model=cut)
        cut.predict(X), cut.w
    for i in range(120):
        sgd.learn_one(X[[i]], y[i], single, weights[i])
    assert_same_model(whole, cut)
    np.testing.assert_array_equal(single.w, whole.w)


def test_the_default_step_and_balanced_weights_are_fixed_at_the_first_batch():
    X, y = problem()
    sgd = bolt.SGD(class_weight="balanced")
    model = sgd.train(X, y)
    before = model.training.clock.initial_rate, model.training.class_weights
    sgd.train(100 * X[y == 0], y[y == 0], model=model)
    assert (model.training.clock.initial_rate, model.training.class_weights) == before
    assert before[0] == pytest.approx(4 / np.mean(np.take(before[1], y) * (X**2).sum(axis=1)))


def test_a_fit_worse_than_a_constant_warns():
    X, y = problem(5000, classes=None)
    y = np.random.default_rng(0).permutation(y)
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        bolt.SGD("squared", step=100, average=False, tol=0.5, patience=1).train(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "logistic"}, "loss must be one of .*'log'"),
        ({"penalty": "l3"}, "penalty"),
        ({"reg": -1}, "reg"),
        ({"reg": float("nan")}, "reg"),
        ({"reg": "1"}, "reg"),
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 2.5}, "epochs"),
        ({"seed": -1}, "seed"),
        ({"step": 0}, "step"),
        ({"holdout": 1}, "holdout"),
        ({"bias": "no"}, "bias"),
        ({"threads": 0}, "threads"),
        ({"class_weight": "even"}, "class_weight"),
        ({"class_weight": {1: -1}}, "class 1"),
        ({"loss": "squared", "class_weight": "balanced"}, "class_weight"),
        ({"loss": "huber", "epsilon": 0}, "epsilon"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bolt.SGD(**options)


def test_a9a(backend, public_data):
    train, test = (bolt.load(public_data(f"a9a.{part}.svm.xz")) for part in ("train", "test"))
    model = bolt.SGD(reg=1e-4, epochs=5, backend=backend).train(train)
    assert bolt.metrics.accuracy(test.y, model.predict(test)) > 0.845
