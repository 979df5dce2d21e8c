"""Every trainer behaves alike on every source, in every composition, on every kind of data.

By default, enough cases run for any two choices to meet. The other cases are slow tests.
"""

import signal
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import Interrupted, counting_saves, loopback_client, main_with, problem, python

import bolt
import bolt.distributed
from bolt import OVA, Pipeline
from bolt.features import Columns, HashFeatures, HashText, Rescale, Standardize, TfIdf
from bolt.metrics import evaluate

pytestmark = pytest.mark.usefixtures("in_a_folder", "small_chunks")

ROWS, TEST_ROWS, PARTS, EPOCHS = 1800, 1000, 3, 4
NOISE = 0.05  # in accuracy or R², between runs that differ in their order of rows
HELD_OUT_NOISE = 0.07  # three standard errors of the difference, with a few hundred rows held out

ONLINE = {
    "sgd": bolt.SGD("log", epochs=EPOCHS),
    "sgd-squared": bolt.SGD("squared", epochs=EPOCHS),
    "pegasos": bolt.PEGASOS(reg=1e-3, epochs=EPOCHS),
    "maxent": bolt.MaxentSGD(epochs=EPOCHS),
    "perceptron": bolt.AveragedPerceptron(epochs=EPOCHS),
    "adagrad": bolt.AdaGrad(epochs=EPOCHS),
    "ftrl": bolt.FTRL(epochs=EPOCHS),
    "pa": bolt.PassiveAggressive(epochs=EPOCHS),
    "mlp": bolt.MLP(16, step=0.01, batch_size=32, epochs=EPOCHS),
    "ova": OVA(bolt.SGD(epochs=EPOCHS)),
}
EXACT = {
    "svm": bolt.LinearSVM(),
    "svm-hinge": bolt.LinearSVM(0.1, "hinge", tol=1e-3),
    "logistic": bolt.LogisticRegression(),
    "svr": bolt.LinearSVR(),
    "ridge": bolt.Ridge(),
}
TRAINERS = ONLINE | EXACT
REGRESSORS = {"sgd-squared", "svr", "ridge"}
NOT_BINARY = REGRESSORS | {"maxent", "perceptron", "mlp", "ova"}
NOT_ON_A_CLUSTER = ["pegasos", "mlp", "svm-hinge"]

SOURCES = ["memory", "file", "iterable", "dask"]
COMPOSITIONS = {
    "plain": lambda first, second, trainer: trainer,
    "pipeline": Pipeline,
    "nested": lambda first, second, trainer: Pipeline(first, Pipeline(second, trainer)),
    "ova-of-pipeline": lambda first, second, trainer: OVA(Pipeline(first, second, trainer)),
    "pipeline-of-ova": lambda first, second, trainer: Pipeline(first, second, OVA(trainer)),
}
NUMBERS = [f"x{k}" for k in range(6)]
STEPS = {
    "svmlight": (Rescale(), Standardize()),
    "text": (HashText(n_features=256), TfIdf()),
    "table": (
        Columns([(NUMBERS, Standardize()), ("city", HashFeatures(n_features=16))]),
        Standardize(),
    ),
}
KINDS = list(STEPS)


class Case(NamedTuple):
    trainer: str
    source: str
    composition: str
    kind: str

    @property
    def exists(self):
        if self.source == "dask" and self.trainer in NOT_ON_A_CLUSTER:
            return False
        return "ova" not in self.composition or self.trainer not in NOT_BINARY

    @property
    def chooses_features(self):
        """A trainer alone cannot take raw rows, so it goes through `bolt.train`."""
        return self.composition == "plain" and self.kind != "svmlight"

    def simplest(self):
        """Return the case in memory, with no nesting, that this one must agree with."""
        flat = {"nested": "pipeline", "ova-of-pipeline": "pipeline-of-ova"}
        return self._replace(
            source="memory", composition=flat.get(self.composition, self.composition)
        )


def covering(cases):
    """Return the cases as parameters, all slow but for some that have every pair of choices."""
    pairs = {case: set(combinations(enumerate(case), 2)) for case in cases}
    left, quick = set().union(*pairs.values()), set()
    while left:
        best = max(cases, key=lambda case: len(pairs[case] & left))
        left -= pairs[best]
        quick.add(best)
    return [
        pytest.param(case, id="/".join(case), marks=() if case in quick else pytest.mark.slow)
        for case in cases
    ]


CASES = [Case(*each) for each in product(TRAINERS, SOURCES, COMPOSITIONS, KINDS)]
CASES = [case for case in CASES if case.exists]


# The rows, and their sources.


def documents(classes, rng):
    common = rng.integers(60, size=(len(classes), 10))
    telling = 60 + 10 * classes[:, None] + rng.integers(12, size=(len(classes), 4))
    return [" ".join(f"word{k}" for k in row) for row in np.hstack([common, telling])]


@cache
def rows_of(kind, regression, for_testing=False):
    """Return rows and labels, sorted by label so that no part of them stands for the whole."""
    count, seed = (TEST_ROWS, 7) if for_testing else (ROWS, 0)
    rng = np.random.default_rng(seed)
    X, y = problem(count, 6, seed, classes=None if regression else 3)
    if kind == "text":
        classes = rng.integers(3, size=count)
        y = classes + 0.1 * rng.normal(size=count) if regression else classes
    order = np.argsort(y, kind="stable")
    X, y = X[order].round(4), y[order].round(4)
    if kind == "svmlight":
        return sp.csr_array(X.astype(np.float32)), y
    y = y if regression else np.array(["ash", "elm", "oak"])[y]
    if kind == "text":
        return documents(classes[order], rng), y
    frame = pd.DataFrame((X + 20) * np.logspace(-1, 4, 6), columns=NUMBERS)
    return frame.assign(city=rng.choice(["Lima", "Oslo", "Pune"], count)), y


def batches_of(X, y):
    size = len(y) // PARTS
    return [(X[k : k + size], y[k : k + size]) for k in range(0, len(y), size)]


def as_frame(kind, X, y):
    return (pd.DataFrame({"text": X}) if kind == "text" else X).assign(label=y)


def write_files(kind, X, y):
    """Write the rows to a few files, unless that is done. Return their glob and label column."""
    suffix = "svm" if kind == "svmlight" else "csv"
    for k, batch in enumerate(batches_of(X, y)):
        if (path := Path(f"part{k}.{suffix}")).exists():  # a checkpoint knows their times
            continue
        if kind == "svmlight":
            bolt.save_svmlight(path, *batch)
        else:
            as_frame(kind, *batch).to_csv(path, index=False)
    return f"part*.{suffix}", None if kind == "svmlight" else "label"


def arguments_for(source, kind, regression=False):
    """Return the first arguments of any `train`."""
    X, y = rows_of(kind, regression)
    if source == "memory":
        return X, y
    if source == "iterable":
        return (bolt.stream(iter(batches_of(X, y))),)
    if source == "dask" and kind != "svmlight":
        frame = dd.from_pandas(as_frame(kind, X, y), npartitions=PARTS)
        return (frame["text"], frame["label"]) if kind == "text" else (frame, "label")
    files, label = write_files(kind, X, y)
    return (files,) if source == "dask" else (bolt.stream(files, label=label),)


@pytest.fixture(scope="module", autouse=True)
def client():
    with loopback_client(2, processes=False) as client:
        yield client


# Training, and what is compared.


def train_on(source, arguments, trainer, **hooks):
    if source == "dask":
        return bolt.distributed.train(*arguments, trainer=trainer, **hooks)
    return trainer.train(*arguments, **hooks)


def train(case, **hooks):
    trainer = COMPOSITIONS[case.composition](*STEPS[case.kind], TRAINERS[case.trainer])
    arguments = arguments_for(case.source, case.kind, case.trainer in REGRESSORS)
    if case.chooses_features and case.source != "dask":
        return bolt.train(*arguments, trainer=trainer, verbose=False)
    return train_on(case.source, arguments, trainer, **hooks)


expected_of = cache(train)


def classes_of(model):
    return None if model.classes is None else model.classes.tolist()


def score(model, kind):
    regression = model.classes is None
    metrics = evaluate(model, *rows_of(kind, regression, for_testing=True))
    return metrics["r2" if regression else "accuracy"]


def assert_same_run(model, expected, kind):
    X, _ = rows_of(kind, model.classes is None, for_testing=True)
    np.testing.assert_array_equal(model.decision_function(X), expected.decision_function(X))
    assert model.history == expected.history


@pytest.mark.parametrize("case", covering(CASES))
def test_the_same_task_rows_features_and_score(case):
    train(case).save("m.bolt")
    model, expected = bolt.load_model("m.bolt"), expected_of(case.simplest())
    assert classes_of(model) == classes_of(expected)
    assert (model.classes is None) == (case.trainer in REGRESSORS)
    if case.trainer in ONLINE:
        assert [epoch.rows for epoch in model.history] == [ROWS] * EPOCHS
    else:  # a sum over all the rows
        assert model.solution.objective == pytest.approx(expected.solution.objective, rel=5e-3)
    assert model.n_features == expected.n_features
    assert list(map(type, model.features)) == list(map(type, expected.features))
    assert score(expected, case.kind) > 0.75
    assert score(model, case.kind) == pytest.approx(score(expected, case.kind), abs=NOISE)


@pytest.mark.parametrize(
    "case",
    covering([case for case in CASES if case.trainer in ONLINE and not case.chooses_features]),
)
def test_an_interrupted_run_resumes_to_the_same_model(case):
    whole, before, after = [], [], []
    expected = train(case, monitor=whole.append)

    def interrupt(status):
        before.append(status)
        if len(before) > len(whole) * 5 // 8:  # within the third epoch
            raise Interrupted

    with pytest.raises(Interrupted):
        train(case, monitor=interrupt, checkpoint=bolt.Checkpoint("run", seconds=0))
    assert score(bolt.load_model("run"), case.kind) > 0.6  # it takes raw rows
    model = train(case, monitor=after.append, checkpoint=bolt.Checkpoint("run", resume=True))
    assert after[0].epoch > 1  # starting afresh would give the same model
    assert_same_run(model, expected, case.kind)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_holdout_on_any_source(source, kind):
    trainer = Pipeline(*STEPS[kind], bolt.SGD("log", holdout=0.2, epochs=EPOCHS))
    model = train_on(source, arguments_for(source, kind), trainer)
    for epoch in model.history:
        assert epoch.rows == pytest.approx(0.8 * ROWS, rel=0.05) and epoch.validation_loss > 0
    assert model.history and score(model, kind) > 0.75


@pytest.mark.parametrize("source", SOURCES)
def test_an_exact_trainer_takes_no_checkpoint(source):
    with pytest.raises((TypeError, ValueError), match="checkpoint"):
        train(Case("logistic", source, "plain", "svmlight"), checkpoint=bolt.Checkpoint("run"))


@pytest.mark.parametrize("trainer", NOT_ON_A_CLUSTER)
@pytest.mark.parametrize("composition", ["plain", "pipeline", "nested"])
def test_a_cluster_refuses_what_it_cannot_merge(trainer, composition):
    with pytest.raises(ValueError, match=r"(PEGASOS|MLP|hinge).*SGD"):
        train(Case(trainer, "dask", composition, "svmlight"))


# With no options.


def train_with_no_options(source, kind, regression):
    arguments = arguments_for(source, kind, regression)
    if source == "dask":
        return bolt.distributed.train(*arguments)
    return bolt.train(*arguments, verbose=False)


expected_with_no_options = cache(train_with_no_options)


@pytest.mark.parametrize("source", SOURCES[1:])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.slow
def test_no_options_give_the_same_task_columns_rows_and_score(source, kind, regression):
    model = train_with_no_options(source, kind, regression)
    expected = expected_with_no_options("memory", kind, regression)
    found, wanted, metric = model.summary, expected.summary, "r2" if regression else "accuracy"
    assert found.task == wanted.task == ("regression" if regression else "3 classes")
    assert classes_of(model) == classes_of(expected)
    assert found.columns == wanted.columns
    assert found.rows == wanted.rows == ROWS
    assert found.held_out[metric] == pytest.approx(wanted.held_out[metric], abs=HELD_OUT_NOISE)
    assert score(model, kind) == pytest.approx(score(expected, kind), abs=NOISE)
    assert score(model, kind) == pytest.approx(found.held_out[metric], abs=HELD_OUT_NOISE)


# The command line.


def files_as_flags(kind):
    files, label = write_files(kind, *rows_of(kind, False))
    return f"{files} --label {label}" if label else files


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("svmlight", "-c ftrl -E 4"),
        ("svmlight", "-c sgd -E 4 --scheduler {}"),
        ("table", "-c sgd -E 4 --holdout 0.2 --stream"),
        pytest.param("svmlight", "--stream", marks=pytest.mark.slow),
        pytest.param("text", "--stream", marks=pytest.mark.slow),
        pytest.param("text", "-c maxent -E 4 --scheduler {}", marks=pytest.mark.slow),
        pytest.param("table", "-c mlp -E 4 --step 0.01 --stream", marks=pytest.mark.slow),
    ],
)
def test_a_killed_command_resumes_to_the_same_model(run, client, kind, flags):
    flags = flags.format(client.scheduler.address)
    line, whole, resumed = f"train {files_as_flags(kind)} {flags} --checkpoint-every 0", [], []
    with counting_saves(whole.append):
        run(f"{line} -m whole.bolt")
    main = main_with("chunks_of()", f"killed_after({len(whole) // 2})")
    killed = python(*main, *line.split(), "-m", "m.bolt")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    with counting_saves(resumed.append):
        run(f"{line} -m m.bolt --resume")
    assert len(resumed) < len(whole) and not Path("m.bolt.checkpoint").exists()
    assert_same_run(bolt.load_model("m.bolt"), bolt.load_model("whole.bolt"), kind)


@pytest.mark.parametrize("flags", ["", "--stream", "--scheduler {}"])
def test_resume_starts_an_exact_trainer_afresh(run, client, flags):
    line = f"train {files_as_flags('svmlight')} -c logistic"
    run(f"{line} -m whole.bolt")
    run(f"{line} -m m.bolt --resume {flags.format(client.scheduler.address)}")
    model, expected = bolt.load_model("m.bolt"), bolt.load_model("whole.bolt")
    assert model.solution.objective == pytest.approx(expected.solution.objective, rel=1e-3)
    assert not Path("m.bolt.checkpoint").exists()
