"""The exact trainers: the optimality conditions, checked directly, and their models' promises."""

import pickle
import signal
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from exact_problems import FREE_BIAS, data_for, losses_and_slopes, objective, of_type, signs
from helpers import assert_same_model, dense, problem
from sklearn import linear_model

import bolt
from bolt.data.synthetic import topic_documents
from bolt.model.solver_types import SOLVER_TYPES

TRAINERS = {f"type-{number}": (of_type(number), 2) for number in SOLVER_TYPES} | {
    "hinge-by-newton": (bolt.LinearSVM(loss="hinge", solver="newton", bias_scale=3), 2),
    "svr-by-newton": (bolt.LinearSVR(loss="epsilon_insensitive", solver="newton"), 2),
    "one-class-by-newton": (bolt.LinearSVM(loss="one_class", solver="newton", nu=0.2), 2),
    "ridge": (bolt.Ridge(solver="newton"), 2),
    "ridge-dual": (bolt.Ridge(0.1, solver="dual"), 2),
    "lasso": (bolt.Ridge(0.05, "l1"), 2),
    "softmax": (bolt.LogisticRegression(solver="newton"), 4),
    "softmax-dual": (bolt.LogisticRegression(0.3, solver="dual"), 4),
    "crammer-singer": (bolt.LinearSVM(0.3, "crammer_singer"), 4),
    "crammer-singer-by-newton": (bolt.LinearSVM(loss="crammer_singer", solver="newton"), 4),
    "one-versus-all": (bolt.LinearSVM(loss="hinge"), 4),
    "one-versus-all-log": (bolt.LogisticRegression(solver=7), 4),
    "one-versus-all-l1": (bolt.LinearSVM(0.1, penalty="l1", bias=False), 4),
}


@pytest.fixture(params=TRAINERS)
def case(request):
    trainer, classes = TRAINERS[request.param]
    return replace(trainer, tol=1e-10), *data_for(trainer, classes)


def assert_optimal(model, X, y, trainer, within=1e-3):
    goal, (losses, slopes) = trainer._goal(False), losses_and_slopes(model, X, y)
    columns = np.column_stack([dense(X), np.full(len(y), goal.constant)])
    w = np.concatenate([dense(model.w), [model.b / (goal.constant or 1)]])
    w[-1] *= model.loss not in FREE_BIAS
    if model.alpha is None:
        image = -trainer.C * columns.T @ slopes
    else:
        image = columns.T @ (model.alpha * signs(model, y))
        image[-1] -= goal.nu * len(y)
        assert_complementary(model, X, y, trainer, losses, slopes, within)
    if goal.penalty == "l1":
        assert np.abs(image).max() < 1 + within
        w, image = np.sign(w[w != 0]), image[w != 0]
    np.testing.assert_allclose(image, w, atol=within * np.abs(w).max())


def assert_complementary(model, X, y, trainer, losses, slopes, within):
    """α is 0 on the flat side of the loss, and C times its slope on the other."""
    alpha, C, z = model.alpha, trainer.C, model.decision_function(X)
    if model.loss == "crammer_singer":
        own = signs(model, y) > 0
        threats = z + ~own
        np.testing.assert_allclose(alpha[own], (alpha * ~own).sum(axis=1), atol=1e-12)
        assert not alpha[(threats < threats.max(axis=1, keepdims=True) - within) & ~own].any()
        np.testing.assert_allclose(alpha[own][losses > within], C)
    elif model.loss in ("hinge", "epsilon_insensitive", "one_class"):
        excess = {"hinge": 1 - signs(model, y) * z, "one_class": -z}.get(model.loss)
        excess = abs(z - y) - model.objective.epsilon if excess is None else excess
        assert np.abs(alpha).max() <= C * (1 + 1e-12) and not alpha[excess < -within].any()
        np.testing.assert_allclose(np.abs(alpha[excess > within]), C)
    else:
        np.testing.assert_allclose(alpha * signs(model, y), -C * slopes, atol=within * C)


def test_the_optimality_conditions_hold(case, backend):
    trainer, X, y = case
    model = replace(trainer, backend=backend).train(sp.csr_array(X), y)
    assert_optimal(model, X, y, trainer)
    assert model.solution.converged and 0 <= model.solution.relative_gap <= 1e-10
    assert model.solution.objective == pytest.approx(objective(model, X, y, trainer), rel=1e-11)
    mean = bolt.metrics.objective(model, X, y)
    assert mean * trainer.C * len(y) == pytest.approx(model.solution.objective, rel=1e-9)


@pytest.mark.parametrize("tol", [0.1, 1e-2, 1e-4])
def test_the_gap_bounds_the_true_error(case, tol):
    trainer, X, y = case
    best, rough = trainer.train(X, y).solution, replace(trainer, tol=tol).train(X, y).solution
    assert rough.objective - best.objective <= rough.gap + 1e-12 * abs(best.objective)
    assert rough.relative_gap <= tol


@pytest.mark.parametrize("shape", [(6000, 8), (60, 700)], ids=["tall", "wide"])
def test_other_shapes_and_float32(case, shape):
    """Tall rows have their Hessian sampled, and wide ones take conjugate gradients."""
    trainer, _, y = case
    X, y = data_for(trainer, len(np.unique(y)), rows=shape[0], columns=shape[1], dtype=np.float32)
    X = sp.csr_array(X * (np.random.default_rng(0).random(shape) < 50 / shape[1]), dtype=np.float32)
    model = trainer.train(X, y)
    assert model.solution.objective == pytest.approx(objective(model, X, y, trainer), rel=1e-10)
    assert_optimal(model, X, y, trainer, within=2e-2)


def test_a_free_bias_does_not_swing_between_measurements():
    rng = np.random.default_rng(1)
    X = sp.random_array((2000, 50_000), density=0.01, rng=rng, data_sampler=rng.standard_normal)
    X, y = X.tocsr() / np.sqrt(500), rng.integers(2, size=2000)
    fits = (bolt.LogisticRegression(C, tol=1e-3).train(X, y) for C in (0.03, 0.1, 0.3, 1))
    assert max(fit.solution.iterations for fit in fits) <= 6


def test_every_layout_gives_the_same_model(case):
    trainer, X, y = case
    model, spread = trainer.train(X, y), sp.csr_array(X)
    assert_same_model(model, trainer.train(sp.coo_array(X), y), 1e-3)
    for gap in (1000, 10**8):  # columns that are dropped for solving; and that the model maps too
        wide = sp.csr_array((spread.data, spread.indices * gap, spread.indptr), (len(y), 12 * gap))
        other = trainer.train(wide, y)
        np.testing.assert_allclose(
            other.decision_function(wide), model.decision_function(X), atol=1e-2
        )
        assert trainer.train(wide, y, model=other).solution.iterations <= model.solution.iterations


def test_weight_k_equals_k_copies(case):
    trainer, X, y = case
    counts = np.arange(len(y)) % 4
    weighted, copied = (
        trainer.train(X, y, counts),
        trainer.train(X.repeat(counts, 0), y.repeat(counts)),
    )
    assert weighted.solution.objective == pytest.approx(copied.solution.objective, rel=1e-9)
    assert weighted.alpha is None or not weighted.alpha[counts == 0].any()


def test_class_weights_are_sample_weights():
    X, y = problem(classes=3)
    for trainer in (bolt.LinearSVM(tol=1e-12), bolt.LogisticRegression(tol=1e-12)):
        weighted = replace(trainer, class_weight={1: 5}).train(X, y)
        assert_same_model(weighted, trainer.train(X, y, 1 + 4 * (y == 1)), 1e-5)


def test_a_warm_start_saves_work_and_keeps_the_optimum(case, tmp_path):
    trainer, X, y = case
    cold, model = trainer.train(X, y), trainer.train(X, y)
    model.save(tmp_path / "m.bolt")
    loaded = bolt.load_model(tmp_path / "m.bolt")
    assert loaded.solution == model.solution == pickle.loads(pickle.dumps(model)).solution
    np.testing.assert_array_equal(loaded.alpha, model.alpha)
    assert trainer.train(X, y, model=model) is model
    assert model.solution.iterations < cold.solution.iterations
    assert_same_model(model, trainer.train(X, y, model=loaded))
    for rows in (slice(None, None, -1), slice(80)):  # its α now belong to other rows
        again = trainer.train(X[rows], y[rows], model=model).solution.objective
        assert again == pytest.approx(trainer.train(X[rows], y[rows]).solution.objective, rel=1e-9)


def test_a_warm_start_from_sgd_and_one_that_cannot_be():
    X, y = problem()
    trainer, model = bolt.LinearSVM(tol=1e-12), bolt.SGD().train(X, y)
    assert_same_model(trainer.train(X, y, model=model), trainer.train(X, y), 1e-5)
    with pytest.raises(bolt.DataError, match="same classes"):
        trainer.train(X, y + 1, model=model)
    with pytest.raises(ValueError, match="cannot continue training"):
        bolt.SGD("log").train(X, y, model=model)
    before = model.w.copy()
    bolt.SGD("squared_hinge", reg=1 / 120).train(X[:5], y[:5], model=model)
    assert model.solution is None and np.abs(model.w - before).max() < 0.2


def test_a_warm_start_between_one_score_and_two():
    X, y = problem()
    one, two = bolt.LinearSVM(tol=1e-12), bolt.LinearSVM(loss="crammer_singer", tol=1e-12)
    for first, second in ((one, two), (two, one)):
        assert_same_model(second.train(X, y, model=first.train(X, y)), second.train(X, y), 1e-4)


def test_ridge_minds_no_offset_of_the_targets():
    X, y = problem(classes=None)
    np.testing.assert_allclose(
        bolt.Ridge().train(X, y + 1.7e12).w, bolt.Ridge().train(X, y).w, atol=0.01
    )


def test_a_path_gives_each_optimum():
    X, y = problem()
    trainer, Cs = bolt.LinearSVM(loss="hinge", tol=1e-9), [0.01, 0.1, 1, 0.3]
    for C, model in zip(Cs, list(trainer.path(X, y, Cs=Cs)), strict=True):
        best = replace(trainer, C=C).train(X, y).solution.objective
        assert objective(model, X, y, replace(trainer, C=C)) == pytest.approx(best, rel=1e-8)


def test_alpha_and_the_support_vectors():
    X, y = problem(1000)
    for trainer in (bolt.LinearSVM(), bolt.LinearSVM(loss="hinge"), bolt.LinearSVM(100.0)):
        model = trainer.train(X, y)
        np.testing.assert_allclose((model.alpha * (2 * y - 1)) @ X, model.w, atol=1e-3)
        np.testing.assert_array_equal(model.support, np.flatnonzero(model.alpha))
        assert model.alpha.min() == 0 and len(model.support) < 400
    primal = bolt.LinearSVM(solver=2).train(X, y)
    assert primal.alpha is primal.support is model.pruned(3).solution is None


def test_running_out_of_iterations_is_never_silent(case):
    trainer, X, y = case
    if trainer == bolt.Ridge(solver="newton", tol=trainer.tol):
        pytest.skip("one step solves it")
    with pytest.warns(bolt.FitWarning) as caught:
        model = replace(trainer, tol=1e-300, max_iter=1).train(X, y)
    assert "used all 1 iterations" in str(caught[0].message) and caught[0].filename == __file__
    assert not model.solution.converged


def test_columns_of_any_scale_converge(case):
    trainer, X, y = case
    X = (X + 3) * np.geomspace(0.01, 1000, X.shape[1])
    assert replace(trainer, tol=1e-4).train(X, y).solution.relative_gap <= 1e-4


def test_threads_do_not_change_the_model():
    X, topics = topic_documents(70_000, 3)
    for trainer, y in ((bolt.LinearSVM(solver=2), topics > 0), (bolt.LinearSVM(), topics)):
        one, three = (replace(trainer, tol=0.1, threads=n).train(X, y) for n in (1, 3))
        assert_same_model(one, three)


def test_solving_does_not_copy_the_rows():
    X, y = problem(20_000, 400, dtype=np.float32)
    for trainer in (bolt.LinearSVM(1e-3, solver=3), bolt.LogisticRegression(1e-3, solver=7)):
        tracemalloc.start()
        trainer.train(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 0.15 * X.nbytes


def test_ridge_and_softmax_match_scikit_learn():
    X, y = problem(classes=None)
    model, peer = bolt.Ridge(0.5, tol=1e-12).train(X, y), linear_model.Ridge(2.0).fit(X, y)
    np.testing.assert_allclose([*model.w, model.b], [*peer.coef_, peer.intercept_], atol=1e-5)
    X, y = problem(classes=4)
    model = bolt.LogisticRegression(tol=1e-12).train(X, y)
    peer = linear_model.LogisticRegression(tol=1e-10, max_iter=1000).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-5)


def test_one_versus_all_is_each_class_alone():
    X, y = problem(classes=3)
    lists = [[k for k in range(3) if row[k] > 0] for row in X]
    trainer = bolt.LogisticRegression(tol=1e-12)
    for model, first in (
        (bolt.OVA(trainer).train(X, y), y == 0),
        (trainer.train(X, lists), X[:, 0] > 0),
    ):
        np.testing.assert_allclose(model.w[:, 0], trainer.train(X, first).w, atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", 0, 6, 7])
def test_a_class_with_no_rows_is_never_predicted(solver):
    X, y = problem()
    model = bolt.LogisticRegression(solver=solver).train(X, y, classes=[0, 1, 2])
    assert model.predict_proba(X)[:, 2].max() < 1e-9


def test_one_class_marks_its_share_of_outliers():
    X = problem(500)[0]
    model = bolt.LinearSVM(loss="one_class", nu=0.1).train(X + 2)
    assert np.mean(model.predict(X + 2) == -1) == pytest.approx(0.1, abs=0.02)
    with pytest.warns(bolt.FitWarning, match="surround the origin"):
        bolt.LinearSVM(loss="one_class").train(X)


def test_a_path_and_a_wide_l1_model_are_checked_against_a_constant_too():
    X, y = problem(classes=None)
    wide = sp.csr_array(X)
    wide.resize((120, 2**30))
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        list(bolt.LinearSVR(penalty="l1").path(wide, y + 1e4, Cs=[1e-7]))


def test_a_penalised_bias_that_falls_short_is_not_silent():
    X, y = problem(classes=None)
    with pytest.warns(bolt.FitWarning, match="worse than a constant.*bias_scale"):
        bolt.LinearSVR(loss="epsilon_insensitive").train(X, y + 1e5)
    assert bolt.Ridge().train(X, 0 * y + 1e5).b == pytest.approx(1e5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bolt.LinearSVM(0), "C must be"),
        (lambda: bolt.LinearSVM(loss="hinge", penalty="l1"), "smooth loss"),
        (lambda: bolt.LinearSVM(loss="hinge", solver=1), "solver 1 is for the squared_hinge"),
        (lambda: bolt.LinearSVM(solver=0), "solver must be one of"),
        (lambda: bolt.LinearSVM(nu=0.1), "nu is for"),
        (lambda: bolt.LinearSVM(2.0, "one_class"), "no C"),
        (lambda: bolt.LinearSVM(bias=-1), "bias must be"),
        (lambda: bolt.LinearSVM(tol=0), "tol must be"),
        (lambda: bolt.LogisticRegression(penalty="l1", multinomial=True), "multinomial takes"),
        (lambda: bolt.Ridge(class_weight="balanced"), "class_weight needs"),
        (lambda: bolt.OVA(bolt.LinearSVM(solver=4)), "two classes"),
        (lambda: bolt.LinearSVM(solver=4).train(np.eye(2), [[0, 1], [1]]), "one label"),
        (lambda: bolt.LinearSVM().train([[0.0], [np.nan]], [0, 1]), "row 1 has NaN"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_ctrl_c_stops_a_solver():
    code = (
        "import bolt; from bolt.data.synthetic import topic_documents as documents\n"
        "X, y = documents(20_000, 200); trainer = bolt.LinearSVM(1e3, solver=2, tol=0.01)\n"
        "trainer.train(X, y, progress=lambda *_: print(flush=True))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]


@pytest.mark.parametrize("spread", [1, 5])
def test_one_class_proves_its_gap_on_many_rows(spread):
    rng = np.random.default_rng(0)
    X, costs = rng.random((40_000, 6)), rng.integers(1, spread + 1, 40_000).astype(float)
    model = bolt.LinearSVM(loss="one_class", nu=0.3, tol=1e-7, solver="dual").train(X, None, costs)
    losses = np.maximum(-model.decision_function(X), 0)
    primal = model.w @ model.w / 2 + costs @ losses + 0.3 * costs.sum() * model.b
    dual = -np.square(X.T @ model.alpha).sum() / 2
    assert model.alpha.sum() == pytest.approx(0.3 * costs.sum()) and (model.alpha <= costs).all()
    assert model.solution.objective == pytest.approx(primal, rel=1e-9)
    assert primal - dual <= 1.01e-7 * abs(primal)


@pytest.mark.parametrize(
    "trainer",
    [
        bolt.LinearSVM(loss="hinge", solver="newton", tol=1e-8),
        bolt.LinearSVM(penalty="l1", tol=1e-8),
        bolt.LogisticRegression(penalty="l1", tol=1e-8),
        bolt.LogisticRegression(solver="newton", bias_scale=2.0, tol=1e-8),
        bolt.Ridge(solver="newton", tol=1e-8),
    ],
)
def test_small_problems_end_where_the_general_method_does(trainer, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 12)) * np.geomspace(0.1, 30, 12)
    y = np.sign(X[:, 5] + rng.normal(size=80))
    small = trainer.train(X, y).solution
    monkeypatch.setattr("bolt.solvers.solve.is_small", lambda problem: False)
    assert small.objective == pytest.approx(trainer.train(X, y).solution.objective, rel=2e-8)


def test_wide_classes_step_in_float32_and_still_prove_their_gap(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 400)) / 20, np.arange(30)
    trainer = bolt.LinearSVM(solver="dual", tol=1e-9)
    expected = bolt.OVA(trainer).train(X, y).solution
    monkeypatch.setattr("bolt.solvers.one_versus_all._CACHED_BYTES", 0)
    assert bolt.OVA(trainer).train(X, y).solution.objective == pytest.approx(
        expected.objective, 2e-9
    )
