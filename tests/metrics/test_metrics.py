import naive
import numpy as np
import pytest
from helpers import problem
from sklearn import metrics as theirs

import bolt
from bolt import metrics


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
def test_each_metric_agrees_with_scikit_learn(seed, weighted):
    rng = np.random.default_rng(seed)
    truth, predicted, many = (
        rng.integers(2, size=80),
        rng.integers(2, size=80),
        rng.integers(7, size=80),
    )
    scores, values = rng.random(80).round(1).clip(0.01, 0.99), rng.normal(size=80)
    weights = rng.integers(4, size=80) / 2 if weighted else None
    for ours, reference, arguments in [
        (metrics.accuracy, theirs.accuracy_score, (many, predicted)),
        (metrics.precision, theirs.precision_score, (truth, predicted)),
        (metrics.recall, theirs.recall_score, (truth, predicted)),
        (metrics.f1, theirs.f1_score, (truth, predicted)),
        (metrics.auc, theirs.roc_auc_score, (truth, scores)),
        (metrics.log_loss, theirs.log_loss, (truth, scores)),
        (metrics.log_loss, theirs.log_loss, (many, rng.dirichlet(np.ones(7), 80))),
        (metrics.confusion_matrix, theirs.confusion_matrix, (many, predicted)),
        (metrics.rmse, theirs.root_mean_squared_error, (values, scores)),
        (metrics.r2, theirs.r2_score, (values, scores)),
    ]:
        expected = reference(*arguments, sample_weight=weights)
        np.testing.assert_allclose(ours(*arguments, weights), expected)


def test_named_classes():
    truth, predicted = ["b", "a", "a"], ["b", "b", "a"]
    assert metrics.precision(truth, predicted) == 0.5
    assert metrics.precision(truth, predicted, positive="a") == 1
    assert metrics.confusion_matrix(truth, predicted, classes=["b", "a"]).tolist() == [
        [1, 0],
        [1, 1],
    ]
    assert metrics.log_loss(["b"], [[0.0, 1.0]], classes=["a", "b"]) == 0
    assert metrics.f1([0, 0], [0, 0], positive=1) == 0


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (metrics.accuracy, ([1, 2], [1]), "shape"),
        (metrics.accuracy, ([], []), "no rows"),
        (metrics.accuracy, ([1], ["1"]), "never equal"),
        (metrics.precision, ([1, 2], [2, 3]), "positive="),
        (metrics.auc, ([1, 1], [0.1, 0.2]), "two classes"),
        (metrics.auc, ([0, 1], [0.1, np.nan]), "row 1"),
        (metrics.log_loss, ([0, 1], [-1.0, 2.0]), "from 0 to 1"),
        (metrics.rmse, ([1.0], [1.0], [0]), "weight 0"),
    ],
)
def test_bad_input(metric, arguments, message):
    with pytest.raises(bolt.DataError, match=message):
        metric(*arguments)


def test_the_objective():
    X, y = problem()
    model = bolt.SGD("log", "elasticnet", 0.1, 0.25, class_weight={1: 3}).train(X, y)
    losses = [
        naive.loss("log", z, 2 * k - 1) for z, k in zip(X @ model.w + model.b, y, strict=True)
    ]
    penalty = 0.025 * np.abs(model.w).sum() + 0.075 * model.w @ model.w / 2
    assert metrics.objective(model, X, y) == pytest.approx(np.mean((1 + 2 * y) * losses) + penalty)


def test_evaluate_gathers_them():
    X, y = problem()
    model = bolt.SGD("log").train(X, y)
    results = metrics.evaluate(model, X, y)
    assert results["f1"] == metrics.f1(y, model.predict(X))
    assert results["log_loss"] == metrics.log_loss(y, model.predict_proba(X))
    assert metrics.evaluate(model, X[y == 1], y[y == 1])["auc"] is None


@pytest.mark.parametrize("several", [False, True])
def test_averages_and_the_report_agree_with_scikit_learn(several):
    rng = np.random.default_rng(0)
    truth, predicted = rng.random((2, 90, 6)) < 0.3 if several else rng.integers(6, size=(2, 90))
    weights = rng.random(90)
    for average in ("macro", "micro"):
        for ours, reference in (
            (metrics.f1, theirs.f1_score),
            (metrics.recall, theirs.recall_score),
        ):
            expected = reference(truth, predicted, average=average, sample_weight=weights)
            assert ours(truth, predicted, weights, average=average) == pytest.approx(expected)
    report = [list(row.values()) for row in metrics.class_report(truth, predicted).values()]
    np.testing.assert_allclose(
        np.transpose(report), theirs.precision_recall_fscore_support(truth, predicted)
    )


def test_rankings():
    truth, ranked = [["a", "b", "c"], ["z"], []], [["a", "b"], ["a", "b"], ["b", "c"]]
    assert metrics.precision_at_k(truth, ranked) == pytest.approx(1 / 3)
    assert metrics.recall_at_k(truth, ranked) == pytest.approx(2 / 9)
    assert metrics.top_k_accuracy(["b", "c", "c"], ranked, [1, 2, 1]) == 0.5


def test_evaluating_many_classes_counts_an_unknown_one_as_missed():
    X, y = problem(classes=4)
    model = bolt.MaxentSGD(reg=0.01).train(X, y)
    results, chances = metrics.evaluate(model, X, y), model.predict_proba(X)
    assert results["log_loss"] == pytest.approx(theirs.log_loss(y, chances))
    assert results["objective"] == pytest.approx(results["log_loss"] + 0.005 * (model.w**2).sum())
    assert results["top_3_accuracy"] == theirs.top_k_accuracy_score(y, chances, k=3)
    y[:10] = 9
    assert metrics.evaluate(model, X, y)["accuracy"] == np.mean(model.predict(X) == y)


def test_an_error_names_its_row_of_the_whole_stream():
    X, y = problem(100)
    model, odd = bolt.SGD().train(X, y), np.where(np.arange(100) == 7, 5, y)
    with pytest.raises(bolt.DataError, match="row 107 has label 5"):
        bolt.metrics.evaluate(model, bolt.stream([(X, y), (X, odd)]))
    with pytest.raises(bolt.DataError, match=r"no rows to score$"):
        bolt.metrics.evaluate(model, bolt.stream([]))
