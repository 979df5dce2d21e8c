"""Maps and neural networks beside scikit-learn's, on every core, with their peak memory."""

import tracemalloc
from functools import cache, partial

import nonlinear_data
import numpy as np
import pytest
import workloads
from peers import SKLEARN
from sklearn import ensemble, kernel_approximation, linear_model, neural_network, preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from workloads import COMPILED

import bolt
from bolt import features
from bolt.auto.feature_maps import map_of, steps_on_matrix

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
contestants = pytest.mark.parametrize("name", [*COMPILED, SKLEARN])


@pytest.fixture(scope="module")
def fashion():
    return nonlinear_data.fashion()


def score(model, data):
    predicted = model.predict(data.X_test)
    if data.y.dtype.kind == "f":
        return f"R² {bolt.metrics.r2(data.y_test, predicted):.3f}"
    return workloads.accuracy(predicted, data)


def race_with_memory(race, title, name, work, data):
    """The peak is of what one more run allocates."""

    def quality(model):
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{score(model, data)}, peak {peak / 1e6:,.0f} MB"

    race(title, name, work, quality, cores=None, rounds=1 if name == SKLEARN else 3)


@contestants
def test_rbf_features(race, fashion, name):
    if name == SKLEARN:
        sampler = kernel_approximation.RBFSampler(gamma="scale", n_components=4096, random_state=0)
        sgd = linear_model.SGDClassifier(
            alpha=1e-5, max_iter=5, tol=None, n_jobs=-1, random_state=0
        )
        fit = make_pipeline(sampler, sgd).fit
    else:
        sgd = bolt.SGD(reg=1e-6, epochs=5, backend=name)
        fit = bolt.Pipeline(features.RandomFourier(4096), sgd).train
    title = "Fashion-MNIST: 4,096 RBF features and 5 epochs"
    race_with_memory(race, title, name, lambda: fit(fashion.X, fashion.y), fashion)


@contestants
def test_dense_net(race, fashion, name):
    """Each takes the fewest epochs that reach 88% whatever the rounding."""
    if name == SKLEARN:
        fit = neural_network.MLPClassifier(256, max_iter=8, random_state=0).fit
    else:
        fit = bolt.MLP(256, epochs=3, step=0.003, backend=name).train
    title = "Fashion-MNIST: 256 units to 88%"
    race_with_memory(race, title, name, lambda: fit(fashion.X, fashion.y), fashion)


@contestants
def test_sparse_net(race, name):
    paths = [workloads.public_file(f"news20.{part}.tsv.xz") for part in ("train", "test")]
    train, test = (bolt.load(path, label="label") for path in paths)
    hashing = features.HashText(n_features=2**18, norm="l2")
    data = workloads.Split(hashing.transform(train.X), train.y, hashing.transform(test.X), test.y)
    if name == SKLEARN:
        fit = neural_network.MLPClassifier(64, max_iter=1, random_state=0).fit
    else:
        fit = bolt.MLP(64, epochs=1, batch_size=200, backend=name).train
    title = "news20 in 2^18 columns: an epoch of 64 units"
    race_with_memory(race, title, name, lambda: fit(data.X, data.y), data)


class Leaves(BaseEstimator):
    def __init__(self, forest):
        self.forest = forest

    def fit(self, X, y):
        self.one_hot_ = preprocessing.OneHotEncoder().fit(self.forest.fit(X, y).apply(X))
        return self

    def transform(self, X):
        return self.one_hot_.transform(self.forest.apply(X)) / np.sqrt(len(self.forest))


def same_map(step, regression):
    """Return scikit-learn's steps for a fitted map's settings."""
    scaler, random = preprocessing.StandardScaler(), {"random_state": 0}
    sized = random | {
        "n_components": getattr(step, "n_features", 0),
        "gamma": getattr(step, "gamma", 0),
    }
    match step:
        case features.RandomFourier():
            return scaler, kernel_approximation.RBFSampler(**sized)
        case features.Nystroem():
            return scaler, kernel_approximation.Nystroem(**sized)
        case features.TensorSketch():
            return scaler, kernel_approximation.PolynomialCountSketch(coef0=1, **sized)
        case features.AdditiveChi2():
            return preprocessing.MinMaxScaler(clip=True), kernel_approximation.AdditiveChi2Sampler()
        case features.Bins():
            return (preprocessing.KBinsDiscretizer(step.bins),)
    kind = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
    share = 0.5 if regression else "sqrt"
    return (Leaves(kind(min_samples_leaf=step.leaf_rows, max_features=share, n_jobs=-1, **random)),)


@cache
def chosen(table, route):
    """Return a table, and the model that `bolt.train` makes of it by a route."""
    data = nonlinear_data.table(table)
    how = {"trainer": bolt.MLP()} if route == "mlp" else {"features": route, "calibrate": False}
    return data, bolt.train(data.X, data.y, verbose=False, **how)


@pytest.mark.parametrize("name", [COMPILED[0], SKLEARN])
@pytest.mark.parametrize("route", ["rbf", "nystroem", "poly", "chi2", "bins", "forest", "mlp"])
@pytest.mark.parametrize("table", ["pendigits", "satimage", "california_housing"])
def test_routes(race, table, route, name):
    """Both take the C and the kernel's width that `bolt.train` chose. Nets take their defaults."""
    data, model = chosen(table, route)
    regression, options = model.classes is None, model.training.options
    if name != SKLEARN:
        trainer = getattr(bolt, model.training.trainer)(**options)
        steps = [] if route == "mlp" else steps_on_matrix(map_of(route, 0), True, None)
        fit = (bolt.Pipeline(*steps, trainer) if steps else trainer).train
    elif route == "mlp":
        kind = neural_network.MLPRegressor if regression else neural_network.MLPClassifier
        net, scaler = (
            kind(hidden_layer_sizes=options["hidden"], random_state=0),
            preprocessing.StandardScaler,
        )
        net = TransformedTargetRegressor(net, transformer=scaler()) if regression else net
        fit = make_pipeline(scaler(), net).fit
    else:
        C = options["C"]
        last = linear_model.Ridge(1 / C) if regression else LinearSVC(C=C)
        fit = make_pipeline(*same_map(model.features[-1], regression), last).fit
    work, rounds = partial(fit, data.X, data.y), 1 if name == SKLEARN else 2
    race(f"{table}: {route}", name, work, partial(score, data=data), cores=None, rounds=rounds)
