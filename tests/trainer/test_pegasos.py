import naive
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, problem

import bolt
from bolt.data.order import permutation

pytestmark = pytest.mark.filterwarnings("ignore::bolt.FitWarning")


@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize(("reg", "average"), [(0.05, True), (0.05, False), (1e-9, False)])
@pytest.mark.parametrize("padding", [0, 5000])
def test_matches_the_naive_version(backend, loss, batch_size, reg, average, padding):
    """A tiny reg makes the scale fold often; empty columns send that through the column list."""
    X, y = problem(40)
    weights = np.tile([0.5, 1.5], 20)
    cuts = range(batch_size, 40, batch_size)
    batches = [b for epoch in range(2) for b in np.split(permutation(40, 0, epoch), cuts)]
    w, b = naive.pegasos(
        X, 2.0 * y - 1, batches, weights, name=loss, reg=reg, bias=1, average=average
    )
    pegasos = bolt.PEGASOS(loss, reg, batch_size, average=average, epochs=2, backend=backend)
    model = pegasos.train(sp.hstack([sp.csr_array(X), sp.csr_array((40, padding))]), y, weights)
    np.testing.assert_allclose([*model.w[:12], model.b], [*w, b], rtol=1e-7, atol=1e-9)


def test_stays_within_its_ball():
    X, y = problem()
    model = bolt.PEGASOS(reg=1e-4, average=False, epochs=1).train(1000 * X, y)
    assert 50 < np.linalg.norm(model.w) <= 100.001


def test_the_average_survives_folding_in_float32():
    X, y = problem(2000, dtype=np.float32)
    pegasos = bolt.PEGASOS("log", reg=1e-3, epochs=50)
    assert_same_model(pegasos.train(3 * X.astype(np.float64), y), pegasos.train(3 * X, y), 0.01)


@pytest.mark.parametrize("loss", ["hinge", "log", "epsilon_insensitive", "squared"])
def test_reaches_the_objective_of_sgd(loss):
    X, y = problem(500, classes=2 if loss in ("hinge", "log") else None)
    pegasos, sgd = (
        kind(loss, reg=0.01, epochs=100).train(X, y) for kind in (bolt.PEGASOS, bolt.SGD)
    )
    assert bolt.metrics.objective(pegasos, X, y) < 1.01 * bolt.metrics.objective(sgd, X, y)


def test_incremental_training_does_not_depend_on_the_batches():
    X, y = problem()
    pegasos = bolt.PEGASOS(reg=1e-6, shuffle=False)
    whole, single = (pegasos.start([0, 1], np.float64) for _ in range(2))
    pegasos.train(X, y, model=whole)
    for row, label in zip(X, y, strict=True):
        pegasos.learn_one(row, label, single)
    assert_same_model(whole, single)


def test_refuses_no_reg():
    with pytest.raises(ValueError, match="reg cannot be 0"):
        bolt.PEGASOS(reg=0)
