"""Training and predicting in memory, through the public API with all its checks."""

import numpy as np
import peers
import pytest
import scipy.sparse as sp
import workloads
from liblinear import liblinearutil
from river import linear_model
from workloads import COMPILED, accuracy, objective

import bolt

CONTESTANTS = [*COMPILED, peers.SKLEARN]
VARIANTS = {
    "hinge": {},
    "hinge, file order": {"shuffle": False},
    "log loss": {"loss": "log"},
    "averaged": {"average": True},
    "L1": {"penalty": "l1"},
    "elastic net": {"penalty": "elasticnet"},
}
SHAPES = {
    "100 x 20, dense": (100, 20),
    "10,000 x 100, dense float64": (10_000, 100, None, np.float64),
    "200,000 x 500, dense": (200_000, 500),
    "3,000,000 rows of 5 non-zeros": (3_000_000, 10_000, 5),
    "10,000 rows of 5,000 non-zeros, float64": (10_000, 200_000, 5000, np.float64),
}
ONE_ROW_CALLS = 20_000


@pytest.mark.parametrize("name", CONTESTANTS)
@pytest.mark.parametrize("variant", VARIANTS)
def test_rcv1(race, rcv1, variant, name):
    fit, (X, y, *_) = peers.sgd(name, **VARIANTS[variant]), rcv1
    race(
        f"SGD on rcv1, 5 epochs: {variant}",
        name,
        lambda: fit(X, y),
        lambda model: objective(model, X, y, **VARIANTS[variant]),
        rounds=3 if name == peers.SKLEARN else 5,
    )


@pytest.mark.parametrize("name", CONTESTANTS)
def test_rcv1_sorted(race, rcv1, name):
    order = np.argsort(rcv1.y, kind="stable")
    fit, X, y = peers.sgd(name), rcv1.X[order], rcv1.y[order]
    title = "SGD on rcv1, 5 epochs: hinge, rows sorted by class"
    race(title, name, lambda: fit(X, y), lambda model: objective(model, X, y), rounds=3)


@pytest.mark.parametrize("name", [*CONTESTANTS, "LIBLINEAR"])
def test_the_classic_rcv1_table(race, rcv1, name):
    title, (X, y, X_test, _) = "RCV1-CCAT: linear SVM, reg 1e-5", rcv1
    if name != "LIBLINEAR":
        fit = peers.sgd(name)
        race(title, name, lambda: fit(X, y), lambda m: accuracy(m.predict(X_test), rcv1), rounds=3)
        return
    problem = liblinearutil.problem(y, sp.csr_matrix(X, dtype=np.float64))
    flags = f"-s 3 -B 1 -q -c {1 / (1e-5 * len(y))}"

    def quality(model):
        w, b = model.get_decfun()
        return accuracy(np.where(X_test @ np.array(w) + b > 0, *model.get_labels()), rcv1)

    race(title, name, lambda: liblinearutil.train(problem, flags), quality, rounds=2)


@pytest.fixture(scope="module")
def clicks():
    return workloads.clicks()


@pytest.mark.parametrize("name", CONTESTANTS)
def test_clicks(race, clicks, name):
    fit, title = peers.sgd(name, "log", epochs=1), "Log SGD on clicks, one epoch"
    race(title, name, lambda: fit(*clicks), lambda model: objective(model, *clicks, "log"))


@pytest.fixture(scope="module", params=SHAPES)
def shaped(request):
    return request.param, workloads.gaussian(*SHAPES[request.param])


@pytest.mark.parametrize("name", CONTESTANTS)
def test_other_shapes(race, shaped, name):
    (shape, (X, y, *_)), fit = shaped, peers.sgd(name)
    rounds = 3 if len(y) > 100 else 200
    race(
        f"SGD, 5 epochs: {shape}",
        name,
        lambda: fit(X, y),
        lambda m: objective(m, X, y),
        rounds=rounds,
    )


@pytest.mark.parametrize("name", CONTESTANTS)
def test_predict(race, rcv1, name):
    model = peers.sgd(name, epochs=1)(rcv1.X, rcv1.y)
    race("Predict rcv1, every core", name, lambda: model.predict(rcv1.X), cores=None, rounds=20)


@pytest.mark.parametrize("name", [*COMPILED, "river"])
@pytest.mark.parametrize("form", ["arrays", "a dict"])
@pytest.mark.parametrize("action", ["Predict", "Learn"])
def test_one_row(race, rcv1, action, form, name):
    X, labels = rcv1.X, (rcv1.y[:ONE_ROW_CALLS] > 0).tolist()
    chunk_slices = map(slice, X.indptr[:ONE_ROW_CALLS], X.indptr[1:])
    rows = [(X.indices[chunk], X.data[chunk]) for chunk in chunk_slices]
    if name == "river" or form == "a dict":  # river takes nothing else
        rows = [
            dict(zip(columns.tolist(), values.tolist(), strict=True)) for columns, values in rows
        ]
    if name == "river":
        model = linear_model.LogisticRegression()
        learn_one, arguments = model.learn_one, list(zip(rows, labels, strict=True))
    else:
        sgd = bolt.SGD("log", backend=name)
        model = sgd.start([False, True])
        learn_one = sgd.learn_one
        arguments = [(row, label, model) for row, label in zip(rows, labels, strict=True)]

    def learn():
        for each in arguments:
            learn_one(*each)

    learn()
    work = learn if action == "Learn" else lambda: [model.predict_one(row) for row in rows]
    race(f"{action} one row, given as {form}", name, work, per=ONE_ROW_CALLS)
