"""The neural network: its gradients, its steps against the textbook's, and its behaviour."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit, logsumexp

import bolt

FUNCTIONS = {"relu": lambda z: z.clip(0), "tanh": np.tanh, "logistic": expit, "identity": np.copy}


def checkers(count=1000, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return X * [1e4, 1e-3] + [5e4, 0], (X[:, 0] * X[:, 1] > 0).astype(int)


def small(task, width):
    random = np.random.default_rng(0)
    X = np.zeros((24, width))
    X[:, :5] = random.normal(size=(24, 5)) * (random.random((24, 5)) < 0.7)
    y = {
        "two": np.arange(24) % 2,
        "many": np.arange(24) % 3,
        "labels": random.random((24, 3)) < 0.5,
        "amount": random.normal(size=24),
    }[task]
    return X, y, np.tile([0.5, 1.5], 12)


def forward(layers, X, activation):
    for w, b in layers[:-1]:
        X = FUNCTIONS[activation](X @ w + b)
    return X @ layers[-1][0] + layers[-1][1]


def objective(layers, X, y, weights, task, activation, reg):
    z = forward(layers, X, activation)
    if task == "many":
        losses = logsumexp(z, axis=1) - z[np.arange(len(y)), y]
    elif task == "amount":
        losses = (z[:, 0] - y) ** 2 / 2
    else:
        losses = np.logaddexp(0, z * (1 - 2 * y.reshape(z.shape))).sum(axis=1)
    return np.mean(weights * losses) + reg / 2 * sum((w**2).sum() for w, _ in layers)


def numeric_gradients(layers, *problem):
    gradients = []
    for array in (array for layer in layers for array in layer):
        gradients.append(np.zeros_like(array[:5] if len(array) > 100 else array))
        for place in np.ndindex(gradients[-1].shape):
            values = []
            for change in (1e-6, -2e-6, 1e-6):
                array[place] += change
                values.append(objective(layers, *problem))
            gradients[-1][place] = (values[0] - values[1]) / 2e-6
    return gradients


def flat(layers):
    return [array[:5] if len(array) > 100 else array for layer in layers for array in layer]


@pytest.mark.parametrize("width", [5, 300], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("task", "activation", "hidden"),
    [
        ("two", "relu", (4, 3)),
        ("many", "tanh", (9,)),
        ("labels", "logistic", (3, 2, 3)),
        ("amount", "identity", (3,)),
        ("many", "relu", ()),
    ],
)
def test_a_plain_step_follows_the_gradient(task, activation, hidden, width, backend):
    X, y, weights = small(task, width)
    plain = {"optimizer": "momentum", "momentum": 0, "schedule": "open", "standardize": False}
    net = bolt.MLP(hidden, activation, reg=0.1, step=0.5, backend=backend, **plain)
    model = net.train(X, y, weights)
    before = model.layers
    assert model.weights.is_sparse == (width > 5)
    gradients = numeric_gradients(before, X, y, weights, task, activation, 0.1)
    after = net.train(X, y, weights, model=model).layers
    for old, new, gradient in zip(flat(before), flat(after), gradients, strict=True):
        np.testing.assert_allclose((old - new) / 0.5, gradient, atol=1e-7)


@pytest.mark.parametrize("width", [5, 300], ids=["dense", "sparse"])
@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_steps_are_the_textbook_ones(optimizer, width):
    X, y, weights = small("many", width)
    options = {"optimizer": optimizer, "schedule": "open", "standardize": False, "reg": 0.01}
    model = bolt.MLP(4, "tanh", step=0.05, epochs=5, **options).train(X, y, weights)
    layers = bolt.MLP(4, "tanh", step=1e-30, **options).train(X, y, weights).layers
    m, v = ([0 * array for array in flat(layers)] for _ in range(2))
    for t in range(1, 6):
        gradients = numeric_gradients(layers, X, y, weights, "many", "tanh", 0.01)
        for k, (array, g) in enumerate(zip(flat(layers), gradients, strict=True)):
            at_once = k == 0 and width > 5  # a sparse layer keeps no momentum
            if optimizer == "adam":
                beta = 0 if at_once else 0.9
                m[k], v[k] = beta * m[k] + (1 - beta) * g, 0.999 * v[k] + 0.001 * g * g
                array -= 0.05 * m[k] / (1 - beta**t) / (np.sqrt(v[k] / (1 - 0.999**t)) + 1e-8)
            elif at_once:
                array -= 0.05 * g / (1 - 0.9)
            else:
                m[k] = 0.9 * m[k] + g
                array -= 0.05 * (g + 0.9 * m[k])
    for found, expected in zip(flat(model.layers), flat(layers), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_defaults_suit_unscaled_columns_and_targets(optimizer):
    (X, y), (T, truth) = checkers(), checkers(seed=1)
    net = bolt.MLP(32, optimizer=optimizer)
    assert (net.train(X, y).predict(T) == truth).mean() > 0.95
    model = net.train(X, 1e6 + 1e4 * (X[:, 0] - 5e4) * X[:, 1])
    assert bolt.metrics.r2(1e6 + 1e4 * (T[:, 0] - 5e4) * T[:, 1], model.predict(T)) > 0.98
    np.testing.assert_allclose(forward(model.layers, T, "relu")[:, 0], model.predict(T))


@pytest.mark.parametrize("width", [5, 300])
def test_dense_and_sparse_input_give_one_model(width):
    X, y, _ = small("many", width)
    scores = [
        bolt.MLP(8, epochs=9, batch_size=7).train(form(X), y).decision_function(form(X))
        for form in (np.asarray, sp.csr_array, sp.csc_array)
    ]
    np.testing.assert_allclose(scores[1:], [scores[0]] * 2, atol=1e-9)


def test_a_sparse_net_costs_only_the_columns_that_it_has_seen():
    X, y, _ = small("many", 5)
    X = sp.csr_array(X)
    X.resize((24, 2**31 - 1))
    model = bolt.MLP(8, epochs=3).train(X, y)
    assert len(pickle.dumps(model)) < 20_000
    assert model.decision_one({0: 1.0, 10**9: 4.0}) == pytest.approx(model.decision_one({0: 1.0}))


@pytest.mark.parametrize("width", [5, 300])
@pytest.mark.parametrize("task", ["two", "many", "labels", "amount"])
def test_saving_does_not_change_how_it_carries_on(task, width, tmp_path):
    X, y, _ = small(task, width)
    net = bolt.MLP((6, 3), epochs=4, batch_size=5, schedule="open")
    model = net.train(X, y)
    model.save(tmp_path / "m")
    copies = [bolt.load_model(tmp_path / "m"), pickle.loads(pickle.dumps(model)), model]
    scores = [net.train(X, y, model=each).decision_function(X) for each in copies]
    np.testing.assert_array_equal(scores[1:], [scores[0]] * 2)
    assert bolt.metrics.evaluate(model, X, y)["objective"] > 0
    np.testing.assert_allclose(model.decision_one(X[3]), scores[0][3])


def test_it_grows_with_new_classes_and_columns():
    X, y = checkers()
    net = bolt.MLP(32, epochs=40)
    model = net.train(X, y)
    more, labels = np.c_[X, np.arange(1000) % 2 * 300], np.where(np.arange(1000) % 2, 2, y)
    assert (net.train(more, labels, model=model).predict(more) == labels).mean() > 0.95
    np.testing.assert_allclose(model.predict_proba(more).sum(axis=1), 1)


def test_a_row_at_a_time():
    X, y = checkers(3000)
    X, net = (X - [5e4, 0]) / [1e4, 1e-3], bolt.MLP(32)
    model = net.start(classes=[0, 1])
    assert model.predict_one({0: 1.0}) in (0, 1)
    for x, label in zip(X[:1500], y[:1500], strict=True):
        net.learn_one(dict(enumerate(x)), label, model)
    assert (model.predict(X[1500:]) == y[1500:]).mean() > 0.85


def test_stopping_early_keeps_the_best_epoch():
    (X, y), (T, truth) = checkers(60), checkers(300, seed=1)
    model = bolt.MLP(64, step=0.05).train(X, y ^ (np.arange(60) % 4 == 0), validation=(T, truth))
    losses = [epoch.validation_loss for epoch in model.history]
    assert len(losses) == np.argmin(losses) + 4
    assert bolt.metrics.evaluate(model, T, truth)["log_loss"] == pytest.approx(min(losses))


@pytest.mark.parametrize("validates", [False, True])
def test_a_stream_resumes(validates, tmp_path):
    X, y = checkers()
    bolt.save_svmlight(tmp_path / "rows", X[y.argsort()], np.sort(y))
    net, rows = bolt.MLP(32, epochs=40), tmp_path / "rows"
    options = {"validation": checkers(seed=1)} if validates else {}
    whole = net.train(bolt.stream(rows), **options)
    assert (whole.predict(X) == y).mean() > 0.93

    def crash(model, epoch):
        if epoch.number == 3:
            raise KeyboardInterrupt

    options["checkpoint"] = bolt.Checkpoint(tmp_path / "c", 0, resume=True)
    with pytest.raises(KeyboardInterrupt):
        net.train(bolt.stream(rows), callback=crash, **options)
    resumed = net.train(bolt.stream(rows), **options)
    np.testing.assert_array_equal(resumed.decision_function(X), whole.decision_function(X))


def test_rows_of_weight_zero_change_nothing():
    X, y = checkers(100)
    net = bolt.MLP(8, epochs=60)
    padded = net.train(np.r_[X, 9 * X], np.r_[y, 1 - y], np.repeat([1, 0], 100))
    np.testing.assert_allclose(padded.decision_function(X), net.train(X, y).decision_function(X))


def test_misuse_is_refused(tmp_path):
    X, y = checkers(100)
    model = bolt.MLP(4, epochs=30).train(X, y)
    for wrong, message in [
        (lambda: bolt.MLP(5).train(X, y, model=model), "hidden="),
        (lambda: bolt.SGD("log").train(X, y, model=model), "trained by MLP"),
        (lambda: bolt.MLP().train(X, y, model=bolt.LinearSVM().train(X, y)), "only a neural"),
        (lambda: bolt.LinearSVM().train(X, y, model=model), "neural network"),
        (lambda: bolt.OVA(bolt.MLP()).train(X, y), "without OVA"),
        (lambda: bolt.save_liblinear(model, tmp_path / "m"), "linear"),
        (lambda: bolt.MLP((4, 0)), "layer's size"),
        (lambda: model.predict([[1, 2], [np.inf, 0]]), "row 1"),
        (lambda: model.predict([[1, 2, 3]]), "3 columns"),
        (model.top_features, "non-linear"),
    ]:
        with pytest.raises(ValueError, match=message):
            wrong()
    with pytest.raises(MemoryError, match="fewer units"):
        bolt.MLP((2**20, 2**20)).train(X, y)


def test_a_sorted_stream_is_still_seen_to_hold_amounts():
    x = np.linspace(-1, 2, 3000)
    batches = ((x[k : k + 500, None], x[k : k + 500].clip(0)) for k in range(0, 3000, 500))
    assert bolt.MLP(8, epochs=9).train(bolt.stream(batches)).classes is None


@pytest.mark.filterwarnings("ignore::bolt.FitWarning")
@pytest.mark.parametrize("optimizer", ["adam", "momentum"])
def test_a_huge_penalty_gives_a_constant(optimizer):
    X, y = checkers()
    model = bolt.MLP(8, reg=100, optimizer=optimizer, epochs=30).train(X, y)
    assert np.ptp(model.decision_function(X)) < 0.01
