"""The linear drop-ins against their originals."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

import bolt
from bolt import sklearn as drop_ins
from bolt.sklearn import LinearSVC, LogisticRegression, Perceptron, SGDClassifier, SGDRegressor

X, MANY = make_classification(300, 8, n_informative=5, n_classes=3, random_state=0)
TWO = np.array(["no", "yes"])[(MANY == 1).astype(int)]
VALUES = X @ np.arange(8) / 8 + 3 + np.random.default_rng(0).normal(0, 0.3, 300)
WEIGHTS = np.random.default_rng(1).integers(0, 4, 300).astype(float)
IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 3}


def both(name, options, y, **fit):
    theirs = getattr(svm, name, None) or getattr(linear_model, name)
    seeded = {"random_state": 0} | options
    ours = getattr(drop_ins, name)(**seeded).fit(X, y, **fit)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it ends close
        return ours, theirs(**seeded).fit(X, y, **fit)


def assert_alike(ours, theirs, tolerance):
    assert ours.coef_.shape == theirs.coef_.shape
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=tolerance)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=tolerance)


@pytest.mark.filterwarnings("ignore:Inconsistent values", "ignore:.*deprecated")
@pytest.mark.parametrize(
    ("name", "options", "y"),
    [
        ("LinearSVC", {}, MANY),
        ("LinearSVC", {"C": 0.1, "loss": "hinge", "intercept_scaling": 3}, TWO),
        ("LinearSVC", {"C": 0.1, "dual": True, "fit_intercept": False}, TWO),
        ("LinearSVC", {"C": 0.1, "penalty": "l1"}, MANY),
        ("LinearSVC", {"class_weight": {0: 5, 2: 0.5}, "dual": False}, MANY),
        ("LinearSVC", {"class_weight": "balanced"}, TWO),
        ("LinearSVC", {"C": 0.01, "multi_class": "crammer_singer"}, MANY),
        ("LinearSVC", {"C": 0.01, "multi_class": "crammer_singer"}, TWO),
        ("LinearSVR", {"C": 0.1, "epsilon": 0.2}, VALUES),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive"}, VALUES),
        ("LogisticRegression", {"class_weight": "balanced"}, MANY),
        ("LogisticRegression", {"C": 0.01, "class_weight": {"no": 3}}, TWO),
        ("LogisticRegression", {"C": 0.01, "solver": "liblinear", "intercept_scaling": 2}, TWO),
        ("LogisticRegression", {"C": 0.1, "solver": "liblinear", "l1_ratio": 1}, TWO),
        ("LogisticRegression", {"C": 0.1, "solver": "saga", "penalty": "l1"}, TWO),
        ("LogisticRegression", {"C": np.inf}, TWO),
    ],
)
def test_exact_solvers_reach_the_same_optimum(name, options, y):
    weights = None if "multi_class" in options else WEIGHTS
    ours, theirs = both(name, options | {"tol": 1e-9, "max_iter": 10**6}, y, sample_weight=weights)
    assert_alike(ours, theirs, 2e-3)
    if name == "LogisticRegression":
        assert np.allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("y", [TWO, MANY])
@pytest.mark.parametrize("options", [{}, {"eta0": 0.1, "class_weight": "balanced"}])
def test_the_perceptron_takes_the_same_steps(options, y):
    ours, theirs = both("Perceptron", options | IN_ORDER, y, sample_weight=WEIGHTS + 1)
    assert_alike(ours, theirs, 1e-9)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert np.array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.filterwarnings("ignore::bolt.FitWarning")
@pytest.mark.parametrize(
    ("name", "options", "y"),
    [
        ("SGDRegressor", {}, VALUES),
        ("SGDRegressor", {"power_t": 0.1, "alpha": 0.5, "fit_intercept": False}, VALUES),
        ("SGDRegressor", {"loss": "huber", "epsilon": 1.0, "penalty": None}, VALUES),
        ("SGDRegressor", {"penalty": "elasticnet", "alpha": 0.3, "l1_ratio": 0.5}, VALUES),
        ("SGDClassifier", {"learning_rate": "constant", "loss": "log_loss"}, MANY),
        ("SGDClassifier", {"learning_rate": "invscaling", "loss": "modified_huber"}, TWO),
        ("SGDClassifier", {"learning_rate": "pa1", "penalty": None}, TWO),
        ("SGDClassifier", {"learning_rate": "pa2", "penalty": None}, MANY),
    ],
)
def test_small_steps_of_a_chosen_schedule_are_the_same(name, options, y):
    ours, theirs = both(name, options | IN_ORDER | {"eta0": 2e-4}, y)
    assert_alike(ours, theirs, 0.02 * np.abs(theirs.coef_).max())
    if hasattr(theirs, "predict_proba"):
        assert np.allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=0.01)


@pytest.mark.parametrize("name", ["SGDClassifier", "SGDRegressor"])
@pytest.mark.parametrize("options", [{}, {"average": True}, {"learning_rate": "adaptive"}])
def test_the_defaults_fit_as_well(name, options):
    y = VALUES if name == "SGDRegressor" else MANY
    scores = [
        [each.score(X, y) for each in both(name, options | {"random_state": seed}, y)]
        for seed in range(3)
    ]
    ours, theirs = np.mean(scores, axis=0)
    assert ours > theirs - 0.015


def test_stopping():
    def epochs(**options):
        return SGDRegressor(random_state=0, **options).fit(X, VALUES).n_iter_

    assert epochs(tol=10.0, n_iter_no_change=2) == 3
    assert epochs(tol=0.1) < epochs(tol=1e-4) < epochs(tol=1e-4, learning_rate="adaptive")
    assert epochs(early_stopping=True) < epochs(early_stopping=True, tol=None, max_iter=99) == 99
    for unfinished in (SGDClassifier(max_iter=2), LinearSVC(max_iter=1, loss="hinge")):
        with pytest.warns(ConvergenceWarning):
            unfinished.fit(X, TWO)


def test_an_average_starts_when_it_is_told_to():
    plain, late, early = (
        SGDClassifier(average=average, **IN_ORDER).fit(X, TWO).coef_
        for average in (False, 900, 600)
    )
    assert np.allclose(plain, late) and not np.allclose(plain, early)


def test_warm_starts():
    options = {"shuffle": False, "tol": None, "warm_start": True}
    twice = Perceptron(max_iter=1, **options).fit(X, MANY).fit(X, MANY)
    assert_alike(twice, Perceptron(max_iter=2, **options).fit(X, MANY), 1e-9)
    still = SGDRegressor()
    with pytest.raises(ValueError, match="shapes"):
        still.fit(X, VALUES, coef_init=np.ones(3))
    given = SGDRegressor(eta0=1e-12, **IN_ORDER).fit(X, VALUES * 0 + 5, np.zeros(8), [5])
    assert given.intercept_ == pytest.approx(5)
    exact = LogisticRegression(warm_start=True, C=100)
    assert exact.fit(X, MANY).n_iter_[0] > exact.fit(X, MANY).n_iter_[0]


@pytest.mark.parametrize("size", [1, 7, 300])
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
@pytest.mark.parametrize(("y", "weights"), [(TWO, None), (MANY, None), (MANY, {1: 3.0})])
def test_partial_fit_takes_the_steps_of_a_whole_pass(size, form, y, weights):
    options = {"shuffle": False, "class_weight": weights}
    fed, matrix = Perceptron(**options), form(X)
    for start in range(0, 300, size):
        part = slice(start, start + size)
        fed.partial_fit(matrix[part], y[part], np.unique(y), WEIGHTS[part] + 1)
        if start % 49 == 0:
            assert fed.coef_.any()
            fed = pickle.loads(pickle.dumps(fed))
    whole = linear_model.Perceptron(max_iter=1, tol=None, **options)
    assert_alike(fed, whole.fit(X, y, sample_weight=WEIGHTS + 1), 1e-9)
    assert fed.t_ == 301


def test_partial_fit_sees_new_parameters_and_weights():
    fed = SGDRegressor(learning_rate="constant").partial_fit(X, VALUES).partial_fit(X, VALUES)
    fed.coef_[:] = 7
    fed.set_params(eta0=1e-12).partial_fit(X, VALUES)
    assert np.allclose(fed.coef_, 7)
    fed.set_params(loss="huber").partial_fit(X[:1], VALUES[:1])
    assert np.allclose(fed.coef_, 7)


def test_reading_the_weights_does_not_change_training():
    watched, left = (SGDClassifier(penalty="l1", average=True, random_state=0) for _ in range(2))
    for _ in range(3):
        left.partial_fit(X, TWO, ["no", "yes"])
        assert watched.partial_fit(X, TWO, ["no", "yes"]).coef_.any()
    assert np.array_equal(watched.coef_, left.coef_)


@pytest.mark.parametrize("rows", [1, 5])
def test_bad_batches_leave_the_model_alone(rows):
    fed = SGDClassifier().partial_fit(X, MANY, [0, 1, 2]).partial_fit(X, MANY)
    before, part, labels = fed.coef_.copy(), X[:rows], MANY[:rows]
    for batch, message in [
        ((part, labels + 3), "not among the classes"),
        ((part * np.nan, labels), "NaN"),
        ((part[:, :3], labels), "expecting 8 features"),
        ((part, MANY[:9]), "rows"),
        ((part, labels, [0, 1]), "not the same"),
    ]:
        with pytest.raises(ValueError, match=message):
            fed.partial_fit(*batch)
    assert np.array_equal(pickle.loads(pickle.dumps(fed)).coef_, before)


def test_a_very_wide_model():
    wide = sp.csr_matrix(X.astype(np.float32))
    wide.resize(300, 5_000_000)
    fitted = SGDClassifier(**IN_ORDER).fit(wide, MANY).partial_fit(wide, MANY)
    scores = fitted.partial_fit(wide, MANY).decision_function(wide)
    assert (fitted.coef_.shape, fitted.coef_.dtype) == ((3, 5_000_000), np.float32)
    assert np.allclose(scores, X @ fitted.coef_[:, :8].T + fitted.intercept_, atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SGDClassifier("huber"), "does not take loss='huber'"),
        (SGDClassifier("log_loss", learning_rate="pa1"), "does not go with"),
        (LogisticRegression(l1_ratio=0.5), "supports only"),
        (LinearSVC("l1", "hinge"), "smooth loss"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, MANY)


def test_verbose(capsys):
    SGDClassifier(verbose=1, **IN_ORDER).fit(X, TWO)
    LinearSVC(verbose=1).fit(X, TWO)
    printed = capsys.readouterr().out
    assert "Epoch 3" in printed and "relative gap" in printed


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_penalties_that_bolt_lacks_are_left_to_the_original(l1_ratio, warm_start):
    options = {"solver": "saga", "warm_start": warm_start, "random_state": 0, "max_iter": 5}
    ours, theirs = LogisticRegression(**options), linear_model.LogisticRegression(**options)
    theirs.coef_, theirs.intercept_ = ours.fit(X, MANY).coef_.copy(), ours.intercept_.copy()
    for each in (ours, theirs):
        each.set_params(l1_ratio=l1_ratio).fit(X, MANY)
    assert np.allclose(pickle.loads(pickle.dumps(ours)).predict_proba(X), theirs.predict_proba(X))
    assert ours.set_params(l1_ratio=0, max_iter=100).fit(X, MANY).coef_.all()


def test_a_bad_fit_on_long_rows_is_a_warning():
    random = np.random.default_rng(0)
    rows, targets = random.normal(size=(600, 3000)), random.normal(size=600)
    stuck = SGDRegressor(learning_rate="constant", eta0=1e-12, max_iter=1, tol=None)
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        stuck.fit(rows, targets, coef_init=np.ones(3000))
