import json
import shlex
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import command, problem
from sklearn import metrics
from sklearn.linear_model import RidgeClassifier

import bolt
from bolt.data.copies import matrix_fingerprints
from bolt.data.profile import Profile
from bolt.data.source import Memory
from bolt.data.split import Apart, split
from bolt.selection.validation import Folds


def folds_of(data, count, seed, trainer=None, times=None):
    return Folds.of(trainer or bolt.SGD(), Memory(data), count, None, seed, times).folds


@pytest.mark.parametrize("seed", range(5))
def test_folds_partition_the_rows_and_share_out_each_class(seed):
    rng = np.random.default_rng(seed)
    y, weights = (
        np.sort(rng.choice(list("abc"), 203, p=[0.8, 0.15, 0.05])),
        rng.integers(3, size=203),
    )
    folds = folds_of(bolt.Dataset(np.ones((203, 1)), y, weights), 5, seed)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(
        np.flatnonzero(weights)
    )
    assert all(np.ptp([np.sum(fold.y == label) for fold in folds]) <= 1 for label in "abc")
    assert not any(fold.features.whole().sample_weight[fold.held_out].any() for fold in folds)


@pytest.mark.parametrize(
    ("trainer", "classes", "metric", "oracle"),
    [
        (bolt.SGD(), 2, None, metrics.accuracy_score),
        (bolt.OVA(bolt.LinearSVM()), 3, "accuracy", metrics.accuracy_score),
        (bolt.LinearSVM(), 2, "f1", metrics.f1_score),
        (bolt.LinearSVM(), 2, "auc", metrics.roc_auc_score),
        (bolt.LogisticRegression(), 3, "log_loss", metrics.log_loss),
        (bolt.Ridge(), None, None, metrics.r2_score),
        (bolt.SGD("huber"), None, "rmse", metrics.root_mean_squared_error),
    ],
)
def test_scores_are_those_of_training_on_copies(trainer, classes, metric, oracle):
    X, y = problem(200, classes=classes)
    weights = 1.0 + np.arange(200) % 3
    scores = bolt.cross_validate(trainer, X, y, weights, folds=3, metric=metric)
    method = {"auc": "decision_function", "log_loss": "predict_proba"}.get(metric, "predict")
    for fold, score in zip(folds_of(bolt.Dataset(X, y), 3, 0, trainer), scores.folds, strict=True):
        held = np.isin(np.arange(200), fold.held_out)
        output = getattr(trainer.train(X[~held], y[~held], weights[~held]), method)(X[held])
        assert score == pytest.approx(oracle(y[held], output, sample_weight=weights[held]), 1e-2)


def test_a_trainer_that_is_not_bolts_and_several_labels():
    class Stranger:
        def train(self, X, y, sample_weight):
            return RidgeClassifier().fit(X, y, sample_weight)

    X, y = problem(300)
    assert bolt.cross_validate(Stranger(), X, y).mean > 0.85
    scores = bolt.cross_validate(bolt.LinearSVM(), X, X[:, :8] > 0.1)
    assert scores.metric == "precision_at_1" and scores.mean > 0.8
    assert bolt.search_C(bolt.LinearSVM(), X, X[:, :8] > 0.1, metric="f1").C > 0.1


def test_the_rows_are_not_copied():
    X, y = problem(40_000, 400, dtype=np.float32)
    tracemalloc.start()
    bolt.cross_validate(bolt.SGD(epochs=1), X, y, folds=2, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * X.nbytes


@pytest.mark.parametrize("trainer", [bolt.LinearSVM(), bolt.LogisticRegression(), bolt.SGD("log")])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_search_finds_a_good_C_at_any_scale(trainer, scale):
    X, y = problem(400, 60)
    search = bolt.search_C(trainer, scale * X, y)
    assert search.scores[search.C].mean == max(each.mean for each in search.scores.values()) > 0.85
    again = bolt.cross_validate(search.trainer, scale * X, y)
    assert again.mean == pytest.approx(search.scores[search.C].mean, abs=0.02)


def test_the_search_waits_for_a_column_of_a_small_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    search = bolt.search_C(bolt.Ridge(), X * [1e4, 1], X.sum(axis=1))
    assert search.scores[search.C].mean > 0.999


def test_a_class_of_one_row_is_missed_and_small_folds_are_refused():
    X, y = problem()
    y[0] = 9
    assert bolt.search_C(bolt.LogisticRegression(class_weight={9: 2}), X, y).C > 0
    with pytest.raises(bolt.DataError, match="fewer folds"):
        bolt.cross_validate(bolt.Ridge(), X[:9], np.arange(9.0))


@pytest.mark.parametrize(
    ("trainer", "options", "message"),
    [
        (bolt.LinearSVM(), {"metric": "r2"}, "metric for classification"),
        (bolt.LinearSVM(), {"metric": "log_loss"}, "no probabilities"),
        (bolt.LinearSVM(), {"folds": 121}, "need as many rows"),
        (bolt.LinearSVM(), {"Cs": [1, 0]}, "each of Cs"),
        (bolt.AveragedPerceptron(), {}, "no C or reg"),
    ],
)
def test_refusals(trainer, options, message):
    with pytest.raises(ValueError, match=message):
        bolt.search_C(trainer, *problem(), **options)


@pytest.mark.parametrize(
    "flags", ["", "--solver 6", "-c sgd -l log", "-l squared", "--cost 3", "-c ftrl"]
)
def test_cv_prints_flags_that_train(flags, tmp_path):
    bolt.save_svmlight(tmp_path / "rows.svm", *problem(300))
    facts = json.loads(command("cv", tmp_path / "rows.svm", "--json", *flags.split()).stdout)
    assert (facts["C"] is None) == ("cost" in flags or "ftrl" in flags)
    trained = command("train", tmp_path / "rows.svm", "--json", *shlex.split(facts["flags"]))
    assert set(facts["flags"].split()) <= set(json.loads(trained.stdout)["flags"].split())


def test_folds_in_time_train_only_on_earlier_rows_and_score_only_new_groups():
    X, y = problem(300)
    times, weights = np.random.default_rng(0).integers(40, size=300), np.arange(300) % 7
    data = bolt.Dataset(X, y, weights, np.arange(300) % 250)
    folds = folds_of(data, 3, 0, times=times)
    for fold in folds:
        trains = fold.features.whole().sample_weight > 0
        assert (trains == (times < times[fold.held_out].min()) & (weights > 0)).all()
        assert not np.isin(data.groups[fold.held_out], data.groups[trains]).any()
        assert weights[fold.held_out].all()
    assert times[folds[-1].held_out].max() == 39
    for bad, cause in [(times[1:], "each of the 300"), (times * np.nan, "each"), (0 * y, "share")]:
        with pytest.raises(bolt.DataError, match=cause):
            bolt.cross_validate(bolt.SGD(), data, times=bad)
    data.groups = np.where(times < 39, 0, np.arange(300))
    with pytest.warns(bolt.DataWarning, match="late rows are of a new group"):
        split(Memory(data), Profile.of(Memory(data)), 0.2, 0, False, Apart(times=lambda _: times))


def test_cv_takes_targets_as_a_regression_and_sees_drift_in_time(write):
    x = np.random.default_rng(0).normal(size=300)
    lines = (f"{k},{x[k]},{x[k] + (k >= 150)}\n" for k in range(300))
    path = write("day,x,y\n" + "".join(lines), "rows.csv")
    shuffled, in_time = (
        json.loads(command("cv", path, "--label", "y", flag, "day", "--json").stdout)
        for flag in ("--ignore", "--time")
    )
    assert "-c ridge" in shuffled["flags"] and "--time=day" in in_time["flags"]
    assert in_time["r2"] < shuffled["r2"] - 0.1


def test_a_row_of_weight_zero_changes_no_fold():
    X, y = problem()
    plain = bolt.cross_validate(bolt.LinearSVM(tol=1e-9), X, y, metric="auc")
    more = np.r_[99 * X[:1], X], np.r_[5, y], np.r_[0, np.ones(len(y))]
    found = bolt.cross_validate(bolt.LinearSVM(tol=1e-9), *more, metric="auc")
    assert (found.mean, found.std) == pytest.approx((plain.mean, plain.std))


def test_a_rows_key_is_the_same_in_a_batch_of_any_width():
    X = np.array([[1.0, 2.0], [2.0, 1.0], [1.0, 2.0]])
    keys = matrix_fingerprints(bolt.Dataset(X), 2).keys
    assert keys[0] == keys[2] != keys[1]
    for width in (3, 2**30):
        wide = sp.csr_array(X)
        wide.resize((3, width))
        assert np.array_equal(matrix_fingerprints(bolt.Dataset(wide), width).keys, keys)
