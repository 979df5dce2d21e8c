"""The faults of `test_pitfalls.py`, tried on `bolt.sklearn`."""

import multiprocessing
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import problem, untidy_forms

import bolt

sk = pytest.importorskip("bolt.sklearn")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NET = {"hidden_layer_sizes": (8,), "max_iter": 30, "learning_rate_init": 0.03}
SGD, MLP = partial(sk.SGDClassifier, loss="log_loss"), partial(sk.MLPClassifier, **NET)
EXACT = [partial(kind, tol=1e-9) for kind in (sk.LinearSVC, sk.LogisticRegression, sk.LinearSVR)]
CLASSIFIERS = [SGD, sk.Perceptron, *EXACT[:2], MLP]
ALL = [*CLASSIFIERS, sk.SGDRegressor, EXACT[2], partial(sk.MLPRegressor, **NET)]
MAPS = [sk.RBFSampler, partial(sk.Nystroem, n_components=9)]
X, Y = problem(200)


def each(kinds):
    made = [kind(random_state=0) for kind in kinds]
    return pytest.mark.parametrize("blank", made, ids=lambda one: type(one).__name__)


def fit(blank, *data, **options):
    return pickle.loads(pickle.dumps(blank)).fit(*data, **options)


def outputs(model, rows=X):
    names = ("decision_function", "predict_proba", "predict", "transform")
    return next(getattr(model, name) for name in names if hasattr(model, name))(rows)


def assert_alike(one, other, tolerance=1e-6):
    np.testing.assert_allclose(outputs(one), outputs(other), tolerance, tolerance)


@each(ALL + MAPS)
def test_every_form_of_a_matrix_gives_one_model_and_is_left_alone(blank):
    expected = fit(blank, X, Y)
    for form in untidy_forms(X):
        before = pickle.dumps(form)
        assert_alike(fit(blank, form, Y), expected, 1e-3)
        np.testing.assert_allclose(outputs(expected, form), outputs(expected), atol=1e-9)
        assert pickle.dumps(form) == before


@each(ALL + MAPS)
@pytest.mark.parametrize(
    ("part", "value"),
    [("data", np.nan), ("data", np.inf), ("indices", 10**6), ("indices", -1), ("indptr", 10**6)],
)
def test_a_broken_matrix_is_an_error_that_names_the_row(blank, part, value):
    broken, model = sp.csr_array(X), fit(blank, X, Y)
    getattr(broken, part)[8 if part == "indptr" else broken.indptr[7]] = value
    with pytest.raises(ValueError, match=r"row [78]\b"):
        outputs(model, broken)
    with pytest.raises(ValueError, match=r"row [78]\b"):
        outputs(fit(blank, broken, Y), broken)


def test_large_features_and_targets_are_fitted_or_warned_of():
    rows, targets = problem(200, classes=None)
    data = 5000 * rows, 2e5 * targets
    assert sk.LinearSVR(C=1e5, intercept_scaling=1e3).fit(*data).score(*data) > 0.9
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        sk.SGDRegressor(random_state=0).fit(*data)  # its step is scikit-learn's, at any scale
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        sk.LinearSVR().fit(X, 1e6 + Y)
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        sk.MLPRegressor(tol=1e12, random_state=0).fit(X, 1e6 + Y)


@each(CLASSIFIERS)
def test_any_labels_in_any_order_come_back_as_given(blank):
    order, shuffled = Y.argsort(), fit(blank, X, Y).score(X, Y)
    for names in map(np.array, ([-1, 1], [1, 2], ["no", "yes"], [False, True])):
        found = fit(blank, X[order], names[Y[order]]).predict(X)
        assert found.dtype == names.dtype and np.mean(found == names[Y]) > shuffled - 0.05


@each(CLASSIFIERS)
def test_one_class_no_rows_no_features_and_another_width(blank):
    for rows, labels, cause in [
        (X, 0 * Y, "one class"),
        (X[:0], Y[:0], "0 sample"),
        (X[:, :0], Y, "0 feature"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit(blank, rows, labels)
    with pytest.raises(ValueError, match="11 features"):
        fit(blank, X, Y).predict(sp.csr_array(X[:, 1:]))


@each(ALL)
def test_weights_are_honoured_and_zero_changes_nothing(blank):
    plain, weights = fit(blank, X, Y), np.r_[np.ones(200), 0]
    assert_alike(fit(blank, np.r_[X, 99 * X[:1]], np.r_[Y, 1], sample_weight=weights), plain, 1e-3)
    assert not np.allclose(outputs(fit(blank, X, Y, sample_weight=1 + 9 * Y)), outputs(plain))


@each(EXACT)
def test_for_an_exact_solver_a_weight_is_as_many_copies(blank):
    weighted = fit(blank, X, Y, sample_weight=1 + (np.arange(200) < 50))
    assert_alike(weighted, fit(blank, np.r_[X, X[:50]], np.r_[Y, Y[:50]]), 1e-3)


@pytest.mark.parametrize("options", [{}, {"penalty": "l1", "average": True}])
def test_other_batches_and_a_pickle_between_them_give_the_same_model(options):
    def fed(cuts):
        model = sk.SGDClassifier(learning_rate="constant", eta0=0.1, shuffle=False, **options)
        for rows in np.split(np.arange(200), cuts):
            model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], Y[rows], [0, 1])))
        return model

    assert_alike(fed([]), fed([20, 21, 22, 90]))


def test_no_penalty_and_a_huge_one():
    assert sk.SGDClassifier(alpha=0).fit(X, Y).score(X, Y) > 0.85
    assert np.abs(sk.SGDClassifier(alpha=1e12).fit(X, Y).coef_).max() < 1e-6


@each([SGD, sk.LogisticRegression, MLP])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_of_extreme_scores(blank, classes):
    chances = fit(blank, *problem(200, classes=classes)).predict_proba(1e6 * X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)


@each(ALL)
def test_threads_and_a_fork(blank):
    model = fit(blank, X, Y)
    before, expected = pickle.dumps(model), outputs(model)
    with ThreadPoolExecutor(3) as pool:
        found = [
            *pool.map(outputs, [model] * 9),
            *pool.map(lambda _: outputs(fit(blank, X, Y)), "abc"),
        ]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found.append(outputs(pool.apply_async(fit, (blank, X, Y)).get(30)))
    assert all(np.array_equal(each, expected) for each in found)
    assert pickle.dumps(model) == before


@each(
    [
        partial(sk.SGDClassifier, max_iter=10**9, tol=None),
        partial(sk.MLPClassifier, max_iter=10**9, n_iter_no_change=10**9),
    ]
)
def test_ctrl_c(blank):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        fit(blank, X, Y)  # it would not end otherwise
    signal.signal(signal.SIGALRM, previous)
