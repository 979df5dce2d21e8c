"""AdaGrad, FTRL and Passive-Aggressive, and training on threads."""

from dataclasses import replace

import naive
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, problem

import bolt
from bolt.data.synthetic import topic_documents
from bolt.metrics import evaluate, objective


def fed(trainer, X, y, classes):
    return trainer.train(X, y, model=trainer.start(classes, X.dtype))


@pytest.mark.parametrize("loss", ["log", "hinge", "squared_hinge"])
@pytest.mark.parametrize("penalties", [None, (0.0, 0.0), (0.5, 2.0)])
def test_adaptive_steps_match_the_naive_version(backend, loss, penalties):
    X, y = problem(60)
    options = {"step": 0.7, "beta": 0.5, "shuffle": False, "backend": backend}
    trainer = bolt.AdaGrad(loss, **options)
    if penalties:
        trainer = bolt.FTRL(loss, l1=penalties[0], l2=penalties[1], **options)
    model = fed(trainer, sp.csr_array(X), y, [0, 1])
    w, b = naive.adaptive(X, 2.0 * y - 1, loss, 0.7, 0.5, *penalties or (0, 0))
    np.testing.assert_allclose([*model.w, model.b], [*w, b], atol=1e-9)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_passive_aggressive_takes_the_papers_step(backend, loss):
    X, y = problem(60)
    w, C = np.zeros(12), 0.1
    for x, sign in zip(X, 2 * y - 1, strict=True):
        shortfall, norm = max(0, 1 - sign * w @ x), x @ x + 1e-300
        w += (
            sign
            * x
            * (min(C, shortfall / norm) if loss == "hinge" else shortfall / (norm + 0.5 / C))
        )
    options = {"average": False, "bias": False, "shuffle": False, "epochs": 1, "backend": backend}
    np.testing.assert_allclose(bolt.PassiveAggressive(loss, C, **options).train(X, y).w, w)


@pytest.mark.parametrize(
    "trainer", [bolt.AdaGrad(), bolt.FTRL(l1=1), bolt.FTRL("squared")], ids=str
)
def test_no_columns_scale_matters(trainer):
    X, y = problem(500, classes=None if trainer._is_regression else 3)
    scales = 2.0 ** np.arange(-18, 18, 3)
    scaled = trainer.train(X * scales, y).decision_function(X * scales)
    np.testing.assert_allclose(scaled, trainer.train(X, y).decision_function(X), atol=1e-9)


def test_each_class_learns_as_it_would_alone_and_a_third_can_join():
    X, y = problem(200, classes=3)
    trainer = bolt.FTRL(step=1, shuffle=False)
    np.testing.assert_allclose(
        fed(trainer, X, y, [0, 1, 2]).w[:, 2], fed(trainer, X, y == 2, [False, True]).w
    )
    model = trainer.train(X[y < 2], y[y < 2])
    assert evaluate(bolt.FTRL(epochs=5).train(X, y, model=model), X, y)["accuracy"] > 0.85


def test_ftrl_leaves_most_weights_at_zero():
    X, y = topic_documents(5000, 2)
    sparse, full = (bolt.FTRL(l1=l1, epochs=1).train(X, y) for l1 in (2, 0))
    assert np.count_nonzero(sparse.w) < 0.1 * np.count_nonzero(full.w)
    assert evaluate(sparse, X, y)["accuracy"] > 0.95


# Vowpal Wabbit 9.11's default after one shuffled pass; `benchmarks/test_streams.py` measures it.
@pytest.mark.parametrize("kind", [bolt.AdaGrad, bolt.FTRL, bolt.PassiveAggressive])
@pytest.mark.parametrize(("name", "bar"), [("a9a", 0.848), ("satimage", 0.76), ("abalone", 0.40)])
def test_one_default_pass_is_as_good_as_vowpal_wabbits(public_data, kind, name, bar):
    if name == "abalone":
        data = bolt.load(public_data("abalone.svm.xz"))
        held = np.arange(len(data)) % 5 == 0
        loss = "epsilon_insensitive" if kind is bolt.PassiveAggressive else "squared"
        assert evaluate(kind(loss, epochs=1).train(data, None, ~held), data, None, held)["r2"] > bar
    else:
        train, test = (
            bolt.load(public_data(f"{name}.{part}.svm.xz")) for part in ("train", "test")
        )
        assert evaluate(kind(epochs=1).train(train), test)["accuracy"] > bar


SHARING = [
    bolt.SGD(epochs=3),
    bolt.SGD("log", "elasticnet", average=True, epochs=3),
    bolt.MaxentSGD(epochs=3),
    bolt.AveragedPerceptron(epochs=2),
    bolt.AdaGrad(epochs=1),
    bolt.FTRL(epochs=1),
    bolt.PassiveAggressive(epochs=1),
]


@pytest.fixture(scope="module")
def documents():
    X, y = topic_documents(40_001, 2)
    return X[:33_001], y[:33_001], X[33_001:], y[33_001:]


@pytest.mark.parametrize("trainer", SHARING, ids=lambda trainer: type(trainer).__name__)
def test_threads_are_repeatable_and_learn_as_one_does(documents, trainer):
    X, y, *held = documents
    one = trainer.train(X, y)
    for options in ({"threads": 2}, {"threads": 8}, {"threads": 2, "hogwild": True}):
        model = replace(trainer, **options).train(X, y)
        assert evaluate(model, *held)["accuracy"] > evaluate(one, *held)["accuracy"] - 0.005
        assert model.training.clock.steps == one.training.clock.steps
        if "hogwild" not in options:
            assert_same_model(model, replace(trainer, **options).train(X, y))
            assert not np.array_equal(model.w, one.w)


@pytest.mark.slow
def test_merged_copies_reach_one_threads_objective(documents):
    X, y = documents[:2]
    one, eight = (objective(bolt.SGD(reg=1e-4, threads=n).train(X, y), X, y) for n in (1, 8))
    assert eight < 1.01 * one


def test_merging_only_the_touched_columns_gives_the_same_model(documents, monkeypatch, backend):
    X, y, trainer = (
        documents[0][:8200],
        documents[1][:8200],
        bolt.SGD(epochs=1, threads=2, backend=backend),
    )
    every = trainer.train(X, y)
    monkeypatch.setattr("bolt.trainer.threads.SCATTERED_COST", 0)
    assert_same_model(every, trainer.train(X, y))


def test_many_threads_do_not_diverge_on_a_squared_loss():
    X, y = problem(70_000, classes=None)
    assert evaluate(bolt.SGD("squared", threads=16).train(X + 5, y), X + 5, y)["r2"] > 0.9


def test_threads_on_a_stream(documents, chunk_bytes):
    chunk_bytes(1 << 21)
    X, y, *held = documents
    model = bolt.SGD(threads=3).train(bolt.stream([(X[:9], y[:9]), (X[9:], y[9:])]))
    assert evaluate(model, *held)["accuracy"] > 0.96
