"""Each kernel and each trainer on every backend."""

import numpy as np
import pytest
from workloads import BACKENDS

import bolt
from bolt_backends.datatypes import FLOAT32, Row
from bolt_backends.numpy_backend import kernels
from bolt_backends.registry import get_backend

SIZE = 20_000  # one long row, so that the call from Python is a small part of the time
KERNELS = {
    kernels.dot: lambda w, row: (w, row),
    kernels.shrunk_dot: lambda w, row: (w, row, 0.1),
    kernels.update: lambda w, row: (w, row, 1e-3),
    kernels.predict: lambda w, row: (w, len(w), row),
    kernels.squared_norm: lambda w, row: (row,),
    kernels.regularize: lambda w, row: (w, SIZE, 0.0, 1.0),
    kernels.dot_many: lambda w, row: (np.tile(w, 16), 16, len(w), row, 0.0, w[:16].copy()),
    kernels.update_many: lambda w, row: (np.tile(w, 16), 16, row, w[:16], 1e-3),
}
TRAINERS = {
    "SGD": bolt.SGD,
    "PEGASOS": bolt.PEGASOS,
    "MaxentSGD": bolt.MaxentSGD,
    "AveragedPerceptron": bolt.AveragedPerceptron,
}


@pytest.mark.parametrize("backend", BACKENDS)
def test_predict_many(race, backend):
    w, values = np.random.default_rng(0).normal(size=(2, 4 * SIZE)).astype(FLOAT32)
    arguments = w, 16, Row(values, np.empty(0, np.int32), 0, SIZE, True), np.empty(64, FLOAT32)
    bound = get_backend(backend).bind(kernels.predict_many, FLOAT32)
    race(f"Kernel predict_many, {SIZE:,} dense", backend, lambda: bound(*arguments), rounds=500)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layout", ["sparse", "dense"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
def test_kernel(race, kernel, layout, backend):
    rng = np.random.default_rng(0)
    w, values = rng.normal(size=(2, 2 * SIZE)).astype(FLOAT32)
    columns = np.sort(rng.choice(len(w), SIZE, replace=False)).astype(np.int32)
    arguments = KERNELS[kernel](w, Row(values, columns, 0, SIZE, layout == "dense"))
    bound = get_backend(backend).bind(kernel, FLOAT32)
    race(
        f"Kernel {kernel.__name__}, {SIZE:,} {layout}",
        backend,
        lambda: bound(*arguments),
        rounds=500,
    )


@pytest.mark.filterwarnings("ignore::bolt.FitWarning")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("trainer", TRAINERS)
def test_trainer(race, rcv1, trainer, backend):
    X, y, fit = rcv1.X[:20_000], rcv1.y[:20_000], TRAINERS[trainer](epochs=2, backend=backend).train
    race(f"{trainer}, 2 epochs of 20,000 rows", backend, lambda: fit(X, y), rounds=3)
