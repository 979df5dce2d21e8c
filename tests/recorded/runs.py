"""Whole runs. Each is a function that trains a model, in a folder where it may write."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from helpers import chunks_of

import bolt
from bolt.features import HashText, Nystroem, RandomFourier, Standardize, TfIdf
from bolt.trainer.scheduled import ScheduledSGD

from .inputs import documents, rows, svmlight_file

EXACT_TOL = 1e-6
BINARY, MULTICLASS, REGRESSION = rows(), rows(classes=3), rows(classes=None)
MULTILABEL = BINARY[0], [np.flatnonzero(row[:3] > 0.2).tolist() for row in BINARY[0]]
WEIGHTS = np.arange(300) % 4 / 2
VALIDATION = rows(100, seed=5)
SGD = partial(bolt.SGD, epochs=3)
MLP = partial(bolt.MLP, 6, "tanh", step=0.02, batch_size=16)
SVM = partial(bolt.LinearSVM, tol=EXACT_TOL, max_iter=100_000)
SVR = partial(bolt.LinearSVR, tol=EXACT_TOL, max_iter=100_000)
LOGISTIC = partial(bolt.LogisticRegression, tol=EXACT_TOL)


def summary_of(name, model):
    """Return what is recorded. There are more rows than features, so scores fix linear weights."""
    X = documents()[0] if name == "text" else BINARY[0]
    return {
        "scores": model.decision_function(X[:14]).tolist(),
        "classes": None if model.classes is None else model.classes.tolist(),
        "rows": [epoch.rows for epoch in model.history],
        "objective": model.solution and model.solution.objective,
    }


def fit(trainer, data, *weights, **options):
    return lambda: trainer.train(*data, *weights, **options)


def incrementally(trainer, data):
    def train():
        model = None
        for part in np.split(np.arange(300), 3):
            model = trainer.train(data[0][part], data[1][part], model=model)
        return model

    return train


def row_by_row():
    trainer = bolt.SGD("log")
    model = trainer.start([0, 1], np.float64)
    for x, y in zip(*BINARY, strict=True):
        trainer.learn_one(x, y, model)
    return model


def streamed(trainer, classes=2):
    def train():
        with chunks_of():
            return trainer.train(bolt.stream(svmlight_file(classes), dtype=np.float64))

    return train


RUNS = {
    "sgd-defaults": fit(bolt.SGD(), BINARY),
    "sgd-sparse": fit(SGD("modified_huber"), (sp.csr_array(BINARY[0]), BINARY[1])),
    "sgd-float32": fit(SGD("log"), (BINARY[0].astype(np.float32), BINARY[1])),
    "sgd-l1": fit(SGD("log", "l1", 0.01), BINARY),
    "sgd-elasticnet-average": fit(SGD("log", "elasticnet", 0.01, average=True), BINARY),
    "sgd-in-order-no-bias": fit(SGD(shuffle=False, bias=False), BINARY),
    "sgd-multiclass": fit(SGD(seed=7), MULTICLASS),
    "sgd-multilabel": fit(SGD("log"), MULTILABEL),
    "sgd-squared": fit(SGD("squared"), REGRESSION),
    "sgd-huber": fit(SGD("huber"), REGRESSION),
    "sgd-sample-weights": fit(SGD("log"), BINARY, WEIGHTS),
    "sgd-balanced": fit(SGD(class_weight="balanced"), MULTICLASS, WEIGHTS),
    "sgd-class-weights": fit(SGD(class_weight={1: 3}), BINARY),
    "sgd-given-classes": fit(SGD("log"), MULTICLASS, classes=[0, 1, 2, 3]),
    "sgd-threads": fit(SGD("log", threads=2), rows(9000)),
    "sgd-shuffled-in-runs": fit(SGD("log", epochs=2), rows(70_000)),
    "sgd-tol": fit(bolt.SGD("log", tol=0.01), BINARY),
    "sgd-validation": fit(bolt.SGD("log"), BINARY, validation=VALIDATION),
    "sgd-scheduled": fit(ScheduledSGD("log", step=0.1, power=0.5, epochs=3), BINARY),
    "sgd-min-gain": fit(ScheduledSGD("log", tol=0, min_gain=0.002), MULTICLASS),
    "sgd-incremental": incrementally(SGD("log"), BINARY),
    "sgd-incremental-open": incrementally(bolt.SGD("log", schedule="open"), MULTICLASS),
    "sgd-row-by-row": row_by_row,
    "sgd-stream": streamed(SGD("log")),
    "sgd-stream-in-order": streamed(SGD("squared", shuffle=False), None),
    "sgd-stream-balanced": streamed(SGD(class_weight="balanced"), 3),
    "pegasos": fit(bolt.PEGASOS(reg=0.01, epochs=3), BINARY),
    "pegasos-batches": fit(bolt.PEGASOS("huber", 0.01, batch_size=8, epochs=3), REGRESSION),
    "maxent": fit(bolt.MaxentSGD(epochs=3), MULTICLASS),
    "maxent-stream": streamed(bolt.MaxentSGD(epochs=2), 3),
    "perceptron": fit(bolt.AveragedPerceptron(epochs=3), MULTICLASS),
    "adagrad": fit(bolt.AdaGrad(epochs=3), MULTICLASS),
    "adagrad-squared": fit(bolt.AdaGrad("squared", epochs=3), REGRESSION, WEIGHTS),
    "ftrl": fit(bolt.FTRL(epochs=3), BINARY),
    "ftrl-incremental": incrementally(bolt.FTRL(), BINARY),
    "passive-aggressive": fit(bolt.PassiveAggressive(epochs=3), BINARY),
    "mlp": fit(MLP(epochs=5), MULTICLASS),
    "mlp-regression": fit(MLP(loss="squared", epochs=5), REGRESSION),
    "mlp-validation": fit(MLP(tol=0.05), BINARY, validation=VALIDATION),
    "ova-sgd": fit(bolt.OVA(SGD()), MULTICLASS),
    "ova-pegasos": fit(bolt.OVA(bolt.PEGASOS(reg=0.01, epochs=3)), MULTICLASS),
    "ova-pegasos-stream": streamed(bolt.OVA(bolt.PEGASOS(reg=0.01, epochs=2)), 3),
    "ova-svm": fit(bolt.OVA(SVM()), MULTICLASS),
    "svm": fit(SVM(), BINARY, WEIGHTS),
    "svm-hinge": fit(SVM(0.1, "hinge"), BINARY),
    "svm-l1": fit(SVM(0.1, penalty="l1"), BINARY),
    "svm-crammer-singer": fit(SVM(0.1, "crammer_singer"), MULTICLASS),
    "svm-multilabel": fit(SVM(0.1), MULTILABEL),
    "logistic": fit(LOGISTIC(class_weight="balanced"), BINARY),
    "logistic-l1": fit(LOGISTIC(0.2, "l1"), BINARY),
    "logistic-multinomial": fit(LOGISTIC(), MULTICLASS),
    "svr": fit(SVR(0.1, epsilon=0.1), REGRESSION),
    "ridge": fit(bolt.Ridge(tol=EXACT_TOL), REGRESSION, WEIGHTS),
    "text": fit(bolt.Pipeline(HashText(ngrams=2), TfIdf(), SGD("log")), documents()),
    "random-fourier": fit(bolt.Pipeline(Standardize(), RandomFourier(64), SGD("log")), BINARY),
    "nystroem": fit(bolt.Pipeline(Nystroem(32), LOGISTIC()), MULTICLASS),
}


def assert_as_recorded(name, model, recorded, tolerance):
    """Compare scores to within a share of the largest."""
    found = summary_of(name, model)
    assert (found["classes"], found["rows"]) == (recorded["classes"], recorded["rows"])
    largest = np.abs(recorded["scores"]).max()
    np.testing.assert_allclose(
        found["scores"], recorded["scores"], rtol=0, atol=tolerance * largest
    )
