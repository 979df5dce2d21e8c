"""The drop-ins as members of scikit-learn's ecosystem."""

import copy
import inspect
import pickle
import subprocess
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

from bolt import sklearn as drop_ins
from bolt.sklearn import LinearSVC, LogisticRegression, SGDClassifier, TfidfVectorizer
from bolt.sklearn.parameters import defaults_of

CLASSES = [getattr(drop_ins, name) for name in drop_ins.__all__]
LINEAR = [cls for cls in CLASSES if hasattr(cls, "coef_")]
X, Y = make_classification(240, 8, n_informative=5, n_classes=3, class_sep=2, random_state=0)
DOCUMENTS = [f"{word} film number {k}" for k, word in enumerate(["lovely", "awful", "dull"] * 12)]


def original(cls):
    return next(base for base in cls.__mro__ if base.__module__.startswith("sklearn."))


def quick(cls):
    options = {"max_iter": 60, "learning_rate_init": 0.02} if "MLP" in cls.__name__ else {}
    return cls(**options)


def failure(check, estimator):
    try:
        check(clone(estimator))
    except (Exception, pytest.skip.Exception) as error:
        return error
    return None


@pytest.mark.parametrize("cls", CLASSES)
@pytest.mark.slow
def test_each_check_passes_that_the_original_does(cls):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = original(cls)(**quick(cls).get_params())
        checks = [] if "Vectorizer" in cls.__name__ else estimator_checks_generator(quick(cls))
        failures = {
            check.func.__name__: repr(error)
            for estimator, check in checks
            if (error := failure(check, estimator)) and not failure(check, theirs)
        }
        if hasattr(cls, "predict"):
            check_dataframe_column_names_consistency(cls.__name__, quick(cls))
    assert not failures, "\n".join(map(str, failures.items()))


@pytest.mark.parametrize("cls", CLASSES)
def test_the_parameters_are_the_originals(cls):
    assert inspect.signature(cls) == inspect.signature(original(cls))
    assert clone(cls()).get_params() == original(cls)().get_params()
    assert set(defaults_of(cls)) == set(cls().get_params())


def test_a_parameter_that_bolt_does_not_know_is_refused():
    class Older(LinearSVC):
        _honoured = "C"

    Older(C=2).fit(X, Y)
    with pytest.raises(ValueError, match=r"does not take tol=0\.1"):
        Older(tol=0.1).fit(X, Y)
    with pytest.raises(ValueError, match="'C' parameter of LinearSVC must be"):
        LinearSVC(C=-1).fit(X, Y)


def test_scikit_learn_is_optional():
    program = (
        "import sys, bolt; bolt.SGD().train([[1.], [-1.]], [0, 1]);"
        "assert 'sklearn' not in sys.modules; sys.modules['sklearn'] = None; import bolt.sklearn"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'bolt-learn[sklearn]'" in result.stderr


@pytest.mark.slow
def test_a_grid_search_over_a_pipeline_on_several_jobs():
    pipeline = make_pipeline(TfidfVectorizer(), SGDClassifier(random_state=0))
    grid = {"tfidfvectorizer__min_df": [1, 20], "sgdclassifier__loss": ["hinge", "log_loss"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score=0)
        search.fit(DOCUMENTS, list("abc") * 12)
    assert search.best_score_ == 1
    assert search.predict(["an awful thing"]).tolist() == ["b"]


def test_meta_estimators():
    chances = CalibratedClassifierCV(LinearSVC(), cv=2).fit(X, Y).predict_proba(X)
    assert (chances.argmax(axis=1) == Y).mean() > 0.8
    assert OneVsRestClassifier(LogisticRegression()).fit(X, Y).score(X, Y) > 0.8
    chosen = SelectFromModel(LinearSVC(penalty="l1", C=0.003)).fit(X, Y).get_support()
    assert 0 < chosen.sum() < 8


@pytest.mark.parametrize("cls", LINEAR)
def test_copies_predict_alike_and_stand_alone(cls, tmp_path):
    fitted = cls(random_state=0, max_iter=5000).fit(X, Y)
    expected, coef = fitted.predict(X), fitted.coef_.copy()
    joblib.dump(fitted, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    for other in (pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted), loaded):
        assert np.array_equal(other.predict(X), expected)
        assert np.array_equal(other.coef_, coef)
        other.coef_[:] = 0
    assert np.array_equal(fitted.coef_, coef)


@pytest.mark.parametrize("cls", LINEAR)
def test_every_form_of_the_data_gives_the_same_model(cls):
    whole, names = np.round(3 * X), list("abcdefgh")
    expected = cls(random_state=0, max_iter=5000).fit(whole, Y)
    frames = pd.DataFrame(whole, columns=names), pl.DataFrame(whole, names)
    others = sp.csr_matrix(whole), sp.coo_array(whole), whole.astype(np.int8), whole.tolist()
    for form in (*frames, *others, np.asfortranarray(whole)):
        fitted = cls(random_state=0, max_iter=5000).fit(form, pd.Series(Y))
        assert fitted.score(form, Y) == pytest.approx(expected.score(whole, Y), abs=0.01)
        assert hasattr(fitted, "feature_names_in_") == hasattr(form, "columns")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("cls", LINEAR)
def test_predictions_follow_coef_however_it_is_changed(cls, order):
    fitted, large = cls(random_state=0, max_iter=5000).fit(X, Y), np.tile(X, (20, 1))
    large = np.asarray(large, order=order)
    scores = getattr(cls, "decision_function", cls.predict)

    def check(estimator):
        coef = estimator.coef_.toarray() if sp.issparse(estimator.coef_) else estimator.coef_
        expected = large @ coef.T + estimator.intercept_
        for each in (estimator, pickle.loads(pickle.dumps(estimator))):
            assert np.allclose(scores(each, large).ravel(), expected.ravel())

    check(fitted)
    fitted.coef_[..., 0] += 1
    check(fitted)
    fitted.intercept_ = fitted.intercept_ + 1
    check(fitted)
    fitted.coef_ = 2 * fitted.coef_
    check(fitted)
    large[4000, 3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        cls(max_iter=5000).fit(X, Y).predict(large)


def test_weights_can_be_given_with_no_fit():
    trained, blank = LogisticRegression().fit(X, Y), LogisticRegression()
    blank.coef_, blank.intercept_, blank.classes_ = trained.coef_, trained.intercept_, np.arange(3)
    assert np.allclose(blank.predict_proba(X), trained.predict_proba(X))
    assert np.array_equal(trained.sparsify().predict(X), blank.predict(X))
