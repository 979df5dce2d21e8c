"""Each drop-in beside its original, with the same arguments, on 100 rows and on many."""

import csv
import lzma
import warnings
from functools import cache

import nonlinear_data
import numpy as np
import pandas as pd
import pytest
import workloads
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.pipeline import make_pipeline

from bolt import sklearn as drop_ins
from bolt.data import synthetic
from bolt_backends.registry import get_backend

PEER = "scikit-learn"
FIVE_EPOCHS = {"alpha": 1e-5, "max_iter": 5, "tol": None}


@pytest.fixture(params=[get_backend().name, PEER])
def who(request):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield request.param


def make(who, name, **options):
    cls = getattr(drop_ins, name)
    if who == PEER:
        cls = next(base for base in cls.__mro__ if base.__module__.startswith("sklearn."))
    seeded = {"random_state": 0} if "random_state" in cls().get_params() else {}
    return cls(**seeded | options)


@cache
def news(part):
    with lzma.open(workloads.public_file(f"news20.{part}.tsv.xz"), "rt") as file:
        labels, texts = zip(*(line.rstrip("\n").split("\t", 1) for line in file), strict=True)
    return list(texts[1:]), np.array(labels[1:])


@cache
def documents(size):
    if size == "large":
        return news("train")[0]
    with workloads.public_file("banking77.train.csv").open(newline="") as file:
        return [row[0] for row in csv.reader(file)][1:10_001:100]


@cache
def data(name):
    if name in ("iris", "cancer"):
        X, y = {"iris": load_iris, "cancer": load_breast_cancer}[name](return_X_y=True)
        return workloads.Split(X, y, X, y)
    if name == "frame":
        X, y, X_test, y_test = data("100")
        frames = (pd.DataFrame(each).add_prefix("x") for each in (X, X_test))
        return workloads.Split(next(frames), pd.Series(y), next(frames), y_test)
    if name == "rcv1":
        return workloads.rcv1()
    if name == "clicks":
        return workloads.split(*workloads.clicks(), 2_900_000)
    if name == "fashion":
        return nonlinear_data.fashion()
    if name == "news20":
        (texts, y), (held, y_test) = news("train"), news("test")
        hashed = drop_ins.HashingVectorizer(n_features=2**18, dtype=np.float32).transform
        return workloads.Split(hashed(texts), y, hashed(held), y_test)
    if name == "topics":
        X, y = synthetic.topic_documents(200_000, 53)
        return workloads.split(X, y, 180_000)
    rows, columns, per_row, classes = {
        "100": (100, 20, None, 2),
        "100x4": (100, 20, None, 4),
        "100-sparse": (100, 3000, 50, 2),
        "100x4-sparse": (100, 3000, 50, 4),
        "dense": (100_000, 100, None, 2),
        "dense-x10": (20_000, 100, None, 10),
        "sparse": (100_000, 20_000, 50, 2),
    }[name]
    X, y, X_test, y_test = workloads.gaussian(rows, columns, per_row, np.float64, classes)
    scale = 1 if per_row else np.sqrt(columns)  # dense columns are standardised
    return workloads.Split(scale * X, y, scale * X_test, y_test)


def timed(race, title, who, work, quality=None, *, small, cores=1):
    """Short work is repeated, so that a round is long enough to time."""
    repeats = 10 if small else 1

    def run():
        for _ in range(repeats):
            result = work()
        return result

    race(title, who, run, quality, rounds=5 if small else 2, per=repeats, cores=cores)


def score(split):
    return lambda fitted: f"test score {fitted.score(split.X_test, split.y_test):.3f}"


LINEAR = ["SGDClassifier", "SGDRegressor", "Perceptron", "LinearSVC", "LinearSVR"]
LINEAR += ["LogisticRegression"]
SMALL = ["100", "100-sparse", "frame", "100x4", "100x4-sparse", "iris"]


@pytest.mark.parametrize("source", [*SMALL, "dense", "sparse", "dense-x10"])
@pytest.mark.parametrize("name", LINEAR)
def test_fit(race, who, name, source):
    if name in ("SGDRegressor", "LinearSVR") and source in ("100x4", "100x4-sparse", "dense-x10"):
        pytest.skip("these are classes")
    split, estimator = data(source), make(who, name)
    if name == "LinearSVR" and source == "dense":  # the original takes half a minute on all
        split = split._replace(X=split.X[:10_000], y=split.y[:10_000])
    work = lambda: estimator.fit(split.X, split.y)  # noqa: E731
    timed(race, f"{name}.fit, {source}", who, work, score(split), small=source in SMALL)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize(
    "source", ["one", "100", "100x4-sparse", "frame", "dense", "sparse", "dense-x10"]
)
def test_predict(race, who, source, method):
    X, y, *_ = data("100-sparse" if source == "one" else source)
    predict = getattr(make(who, "LogisticRegression", max_iter=5).fit(X, y), method)
    X = X[:1] if source == "one" else X
    timed(race, f"{method}, {source}", who, lambda: predict(X), small=True, cores=2)


@pytest.mark.parametrize("rows", [1, 1000])
@pytest.mark.parametrize("source", ["narrow", "dense", "rcv1", "dense-x10"])
@pytest.mark.parametrize("name", ["SGDClassifier", "SGDRegressor", "Perceptron", "MLPClassifier"])
def test_partial_fit(race, who, name, source, rows):
    if name == "MLPClassifier" and source != "dense":
        pytest.skip("one shape is enough")
    if name == "SGDRegressor" and source == "dense-x10":
        pytest.skip("these are classes")
    split = workloads.gaussian(20_000, 20, dtype=np.float64) if source == "narrow" else data(source)
    count = min(len(split.y) // rows, 300 if rows == 1 else 100)
    parts = [slice(start, start + rows) for start in range(0, count * rows, rows)]
    batches = [(split.X[part], split.y[part]) for part in parts]
    classes = {} if name == "SGDRegressor" else {"classes": np.unique(split.y)}

    def feed():
        estimator = make(who, name)
        for X, y in batches:
            estimator.partial_fit(X, y, **classes)
        return estimator

    title = f"{name}.partial_fit, {source}, batches of {rows}"
    race(title, who, feed, score(split), rounds=3, per=count)


@pytest.mark.parametrize(
    ("name", "source", "options"),
    [
        ("SGDClassifier", "rcv1", FIVE_EPOCHS),
        ("SGDClassifier", "rcv1", FIVE_EPOCHS | {"shuffle": False}),
        ("SGDClassifier", "rcv1", FIVE_EPOCHS | {"loss": "log_loss"}),
        ("SGDClassifier", "rcv1", FIVE_EPOCHS | {"average": True}),
        ("SGDClassifier", "rcv1", FIVE_EPOCHS | {"penalty": "l1"}),
        ("SGDClassifier", "topics", FIVE_EPOCHS),
        ("SGDClassifier", "clicks", FIVE_EPOCHS | {"max_iter": 1, "loss": "log_loss"}),
        ("LinearSVC", "rcv1", {"loss": "hinge", "C": 0.128}),
        ("LogisticRegression", "rcv1", {"C": 0.128}),
        ("LogisticRegression", "sparse", {"tol": 1e-6}),  # by default the original stops at once
    ],
    ids=lambda value: "-".join(list(value)[3:]) if isinstance(value, dict) else value,
)
def test_large_sparse(race, who, name, source, options):
    split, estimator = data(source), make(who, name, **options)
    work = lambda: estimator.fit(split.X, split.y)  # noqa: E731
    race(
        f"{name}.fit, {source}, {options}", who, work, score(split), rounds=1 if who == PEER else 2
    )


@pytest.mark.parametrize("size", ["one", "100", "large"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("HashingVectorizer", {}),
        ("HashingVectorizer", {"ngram_range": (1, 2)}),
        ("CountVectorizer", {}),
        ("CountVectorizer", {"tokenizer": str.split}),
        ("TfidfVectorizer", {}),
        ("TfidfVectorizer", {"ngram_range": (1, 2), "stop_words": "english", "min_df": 2}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_text(race, who, name, options, size):
    vectorizer, texts = make(who, name, **options), documents(size)
    method = vectorizer.fit_transform
    if size == "one":
        method, texts = vectorizer.fit(texts).transform, texts[:1]
    title = f"{name}({', '.join(options)}).{method.__name__}, {size}"
    timed(race, title, who, lambda: method(texts), small=size != "large")


def test_text_to_a_model(race, who):
    steps = (
        make(who, "TfidfVectorizer", ngram_range=(1, 2), sublinear_tf=True),
        make(who, "LinearSVC"),
    )
    split = workloads.Split(*news("train"), *news("test"))
    work = lambda: make_pipeline(*steps).fit(split.X, split.y)  # noqa: E731
    race("tf-idf of pairs and LinearSVC, news20", who, work, score(split), rounds=1, cores=2)


def test_softmax_on_raw_counts(race, who):
    (texts, y), (held, y_test), counts = news("train"), news("test"), drop_ins.CountVectorizer()
    split = workloads.Split(
        counts.fit_transform(texts[::4]), y[::4], counts.transform(held), y_test
    )
    work = lambda: make(who, "LogisticRegression").fit(split.X, split.y)  # noqa: E731
    race("LogisticRegression.fit, word counts", who, work, score(split), rounds=1)


@pytest.mark.parametrize("rows", [100, 100_000])
@pytest.mark.parametrize("kind", ["numbers", "categories", "tokens"])
def test_feature_hasher(race, who, kind, rows):
    codes = np.random.default_rng(0).zipf(1.3, (rows, 20)).tolist()
    X = {
        "numbers": lambda: [{f"word{code}": code / 7 for code in row} for row in codes],
        "categories": lambda: [
            {f"f{k}": f"v{code}" for k, code in enumerate(row)} for row in codes
        ],
        "tokens": lambda: [[f"word{code}" for code in row] for row in codes],
    }[kind]()
    hasher = make(who, "FeatureHasher", input_type="string" if kind == "tokens" else "dict")
    timed(
        race, f"FeatureHasher, {rows} of {kind}", who, lambda: hasher.transform(X), small=rows < 999
    )


@pytest.mark.parametrize(
    ("source", "components"),
    [("100", 100), ("100-sparse", 100), ("dense", 100), ("dense-x10", 1000)],
)
@pytest.mark.parametrize("name", ["RBFSampler", "Nystroem"])
def test_kernel_map(race, who, name, source, components):
    X, step = data(source).X, make(who, name, gamma=0.01, n_components=components)
    title = f"{name}.fit_transform, {source}"
    timed(race, title, who, lambda: step.fit_transform(X), small=source in SMALL, cores=2)


@pytest.mark.parametrize("source", ["100", "dense-x10", "sparse"])
@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_mlp(race, who, name, source):
    split, epochs = data(source), {"100": 200, "dense-x10": 10, "sparse": 1}[source]
    estimator = make(who, name, max_iter=epochs)
    work = lambda: estimator.fit(split.X[:10_000], split.y[:10_000])  # noqa: E731
    race(f"{name}.fit, {source}", who, work, score(split), rounds=1 + (who != PEER), cores=2)


@pytest.mark.parametrize(("source", "units", "epochs"), [("fashion", 256, 8), ("news20", 64, 1)])
def test_large_mlp(race, who, source, units, epochs):
    split, net = data(source), make(who, "MLPClassifier", hidden_layer_sizes=units, max_iter=epochs)
    work = lambda: net.fit(split.X, split.y)  # noqa: E731
    race(f"MLPClassifier.fit, {source}", who, work, score(split), rounds=1 + (who != PEER), cores=2)


def test_rbf_features_to_a_model(race, who):
    sampler = make(who, "RBFSampler", gamma="scale", n_components=4096)
    split, sgd = data("fashion"), make(who, "SGDClassifier", n_jobs=-1, **FIVE_EPOCHS)
    work = lambda: make_pipeline(sampler, sgd).fit(split.X, split.y)  # noqa: E731
    race("RBFSampler and SGDClassifier, fashion", who, work, score(split), rounds=1, cores=2)
