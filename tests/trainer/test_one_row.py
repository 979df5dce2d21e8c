import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, problem

import bolt

FORMS = {
    "ready pair": lambda x: (np.flatnonzero(x).astype(np.int32), x[x != 0]),
    "wide pair": lambda x: (np.flatnonzero(x), x[x != 0].astype(np.float64)),
    "strided pair": lambda x: (np.flatnonzero(x).astype(np.int32)[::-1], x[x != 0][::-1]),
    "lists": lambda x: (np.flatnonzero(x).tolist(), x[x != 0].tolist()),
    "repeats": lambda x: (np.tile(np.flatnonzero(x), 2), np.tile(x[x != 0] / 2, 2)),
    "dict": lambda x: {int(j): float(x[j]) for j in np.flatnonzero(x)[::-1]},
    "array": lambda x: x,
    "list": lambda x: x.tolist(),
    "matrix": lambda x: sp.csr_matrix(x),
    "sparse vector": lambda x: sp.csr_array(x[None])[0],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_a_row_learns_and_predicts_alike(backend, form):
    X, y = problem(60, dtype=np.float32)
    sgd = bolt.SGD(
        "log", step=0.5, schedule="open", shuffle=False, class_weight={0: 2}, backend=backend
    )
    whole, model = sgd.train(X, y), sgd.start(classes=[1, 0])
    for x, label in zip(X, y, strict=True):
        sgd.learn_one(form(x), label, model)
    assert_same_model(whole, model, 1e-5)
    assert [model.predict_one(form(x)) for x in X] == whole.predict(X).tolist()
    np.testing.assert_allclose(model.predict_proba_one(form(X[0])), whole.predict_proba(X)[0], 1e-4)


@pytest.mark.parametrize("loss", ["squared", "huber", "epsilon_insensitive"])
def test_a_feed_finds_its_own_step_even_after_an_empty_row(loss):
    X, y = problem(3000, classes=None)
    X, y, sgd = 1000 * X[3:], 1e5 * y[3:], bolt.SGD(loss, reg=0)
    model = sgd.start()
    for x, target in zip(X, y, strict=True):
        sgd.learn_one(x, target, model)
    assert bolt.metrics.r2(y, model.predict(X)) > 0.9


def test_unseen_columns_count_as_zero_and_are_learned():
    sgd = bolt.SGD()
    model = sgd.start(["no", "yes"])
    assert model.decision_one({5: 1.0}) == 0
    for _ in range(20):
        sgd.learn_one({5: 1.0}, "yes", model)
        sgd.learn_one({2**31 - 2: 1.0}, "no", model)
    assert (model.predict_one({5: 1.0, 99: 5.0}), model.predict_one({2**31 - 2: 1.0})) == (
        "yes",
        "no",
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({1: float("nan")}, "NaN in column 1"),
        ({99: float("inf")}, "infinity"),
        ({1: 1e300}, "float32"),
        ({-1: 1.0}, "column index outside"),
        ({2**31 - 1: 1.0}, "column index outside"),
        ({"word": 1.0}, "column numbers"),
        (([2**32], [1.0]), "column index outside"),
        (([0.5], [1.0]), "whole numbers"),
        (([1, 2], [1.0]), "2 columns but 1 values"),
        (np.ones((2, 12)), "one row"),
        ("text", "not text"),
    ],
)
def test_a_bad_row_is_refused(backend, row, message):
    sgd, (X, y) = bolt.SGD(backend=backend, epochs=2), problem(dtype=np.float32)
    model = sgd.train(X, y)
    for call in (model.predict_one, lambda row: sgd.learn_one(row, 1, model)):
        with pytest.raises(bolt.DataError, match=message):
            call(row)
    assert_same_model(sgd.train(X, y), model)


def test_bad_targets_and_weights_are_refused():
    sgd = bolt.SGD("squared")
    for target, weight, message in [
        (np.nan, 1, "target nan"),
        ("a", 1, "text"),
        (1.0, -1, "weight"),
    ]:
        with pytest.raises(bolt.DataError, match=message):
            sgd.learn_one({0: 1.0}, target, sgd.start(), weight)
    with pytest.raises(ValueError, match="cannot be balanced"):
        bolt.SGD(class_weight="balanced").learn_one({0: 1.0}, 1, bolt.SGD().start([0, 1]))


def test_a_one_row_matrix_has_a_width():
    sgd, row = bolt.SGD(), sp.csr_array([[1.0, 0, 0, 0]])
    model = sgd.start([0, 1])
    sgd.learn_one(row, 1, model)
    assert model.predict(row) == [1]
    with pytest.raises(bolt.DataError, match="9 columns"):
        model.predict_one(sp.csr_array((1, 9)))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "trainer",
    [bolt.SGD("log", class_weight={1: 2}), bolt.SGD("huber"), bolt.FTRL()],
)
def test_small_batches_take_the_steps_of_any_other_call(trainer, classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)), rng.integers(classes, size=200)
    quick, general = (trainer.train(X, y) for _ in range(2))
    for part in np.split(np.arange(200), 5):
        trainer.train(X[part], y[part], 1 + part % 3, model=quick)
        trainer.train(bolt.Dataset(X[part], y[part], 1 + part % 3), model=general)
    assert quick._row_learner is not None and general._row_learner is None
    assert np.array_equal(quick.w, general.w) and quick.history == general.history


@pytest.mark.parametrize("trainer", [bolt.SGD(), bolt.LinearSVM()])
def test_a_repeated_column_is_explained_once(trainer):
    model = trainer.train(*problem())
    assert (
        model.explain(([1, 3, 1], [1.0, 5.0, 1.0]))["features"]
        == (model.explain({1: 2.0, 3: 5.0})["features"])
    )
