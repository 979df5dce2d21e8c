"""Non-linear maps: their kernels, their input, and training through them a block at a time."""

import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.metrics import pairwise

import bolt
from bolt import features as F
from bolt.features.step import step_from_parts

MAPS = [
    F.RandomFourier(301),
    F.RandomFourier(256, structured=True),
    F.Nystroem(100),
    F.TensorSketch(256),
    F.RandomNet(256),
    F.RandomNet(128, "tanh", layers=2),
    F.AdditiveChi2(),
    F.Bins(),
    F.Forest(20),
    F.Augment(F.RandomFourier(256), 3),
    F.Rescale(),
    F.Winsorize(),
]
each_map = pytest.mark.parametrize("step", MAPS, ids=lambda step: type(step).__name__)


def rings(count=600, seed=0):
    """No line parts these classes."""
    X = np.random.default_rng(seed).normal(size=(count, 3))
    X[np.abs(X) < 0.1] = 0
    return X, np.where(np.hypot(X[:, 0], X[:, 1]) > 1.2, "out", "in")


def dense(X):
    return X.toarray() if sp.issparse(X) else X


def gram(step, X):
    Z = dense(step.fit(X).transform(X))
    return Z @ Z.T


def arc_cosine(X, gamma):
    X = np.c_[np.sqrt(gamma) * X, np.full(len(X), 0.5)]
    lengths = np.outer(*[np.linalg.norm(X, axis=1)] * 2)
    angles = np.arccos((X @ X.T / lengths).clip(-1, 1))
    return lengths * (np.sin(angles) + (np.pi - angles) * np.cos(angles)) / (2 * np.pi)


@pytest.mark.parametrize(
    ("width", "step", "kernel"),
    [
        (20, F.RandomFourier(gamma=0.5), lambda X: pairwise.rbf_kernel(X, gamma=0.5)),
        (200, F.RandomFourier(gamma=0.5), lambda X: pairwise.rbf_kernel(X, gamma=0.5)),
        (5000, F.RandomFourier(gamma=0.5), lambda X: pairwise.rbf_kernel(X, gamma=0.5)),
        (20, F.TensorSketch(gamma=0.5), lambda X: (0.5 * X @ X.T + 1) ** 2),
        (20, F.TensorSketch(degree=3, gamma=1, constant=0), lambda X: (X @ X.T) ** 3),
        (20, F.RandomNet(gamma=2), lambda X: arc_cosine(X, 2)),
    ],
)
def test_the_error_falls_as_the_root_of_the_features(width, step, kernel):
    X = np.random.default_rng(1).normal(size=(30, width)) / np.sqrt(width)
    errors = [
        np.mean(
            [(gram(replace(step, n_features=n, seed=s), X) - kernel(X)) ** 2 for s in range(20)]
        )
        for n in (64, 1024)
    ]
    assert 2.5 < np.sqrt(errors[0] / errors[1]) < 8 and errors[1] < 0.01


@pytest.mark.parametrize("width", [3, 64, 100, 1000, 3000])
def test_structured_features_suit_rows_of_one_column(width):
    X = sp.eye_array(min(width, 40), width, k=width - min(width, 40)).tocsr() * 1.5
    found = gram(F.RandomFourier(8192, gamma=0.3, structured=True), X)
    np.testing.assert_allclose(found, pairwise.rbf_kernel(X, gamma=0.3), atol=0.06)


def test_waves_are_cosines_and_sines():
    X = 50 * rings()[0]
    step = F.RandomFourier(10, gamma=1).fit(X)
    angles = 2 * np.pi * X @ step.frequencies.weights
    expected = np.c_[np.cos(angles), np.sin(angles)] / np.sqrt(5)
    np.testing.assert_allclose(step.transform(X), expected, atol=1e-8)


def test_chi2_approaches_its_kernel_with_more_steps():
    X = np.random.default_rng(0).random((20, 8))
    exact = (2 * X[:, None] * X / (X[:, None] + X)).sum(axis=2)
    errors = [np.abs(gram(F.AdditiveChi2(steps), X) / exact - 1).max() for steps in (1, 2, 4, 9)]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.005


@pytest.mark.parametrize("width", [3, 2**30])
def test_nystroem_is_exact_on_its_landmarks(width):
    X = sp.csr_array(rings(80)[0])
    exact = pairwise.rbf_kernel(X, gamma=0.7)
    X.resize((80, width))
    np.testing.assert_allclose(gram(F.Nystroem(gamma=0.7), X), exact, atol=1e-6)


@pytest.mark.parametrize("kind", [F.RandomFourier, F.Nystroem, F.TensorSketch, F.RandomNet, F.Bins])
def test_the_default_width_follows_the_scale(kind):
    X = rings(50)[0]
    np.testing.assert_allclose(gram(kind(), X), gram(kind(), 1000 * X), atol=1e-4)


def test_bins_hold_equally_many_rows():
    X = np.c_[np.random.default_rng(0).lognormal(size=400), np.arange(400) % 2, np.zeros(400)]
    step = F.Bins(4).fit(X)
    assert step.transform(X).sum(axis=0).tolist() == [100, 100, 100, 100, 200]
    assert step.transform([[-9.0, 7, 7], [1e30, 0, 0]]).toarray().tolist() == [
        [1, 0, 0, 0, 1],
        [0, 0, 0, 1, 0],
    ]


def test_a_forest_finds_the_leaves_that_its_library_does():
    X, y = rings()
    leaves = F.Forest(7)._grown(bolt.Dataset(X, y)).apply(X)
    shared = (leaves[:, None] == leaves).mean(axis=2)
    Z = F.Forest(7).fit(X, y).transform(X).toarray()
    np.testing.assert_allclose(Z @ Z.T, shared, atol=1e-12)


def test_a_saved_forest_needs_no_scikit_learn(tmp_path):
    bolt.Pipeline(F.Forest(5), bolt.SGD()).train(*rings()).save(tmp_path / "m")
    code = "import sys, bolt; sys.modules['sklearn'] = None\n"
    code += "print(bolt.load_model(sys.argv[1]).predict([[3, 3, 0]])[0])"
    found = subprocess.run([sys.executable, "-c", code, tmp_path / "m"], capture_output=True)
    assert found.stdout.split() == [b"out"]


@each_map
def test_the_form_of_the_rows_does_not_matter(step):
    X, y = rings()
    expected = dense(step.fit(X, y).transform(X))
    shuffled = sp.csr_array(X[:, ::-1])
    shuffled = sp.csr_array((shuffled.data, 2 - shuffled.indices, shuffled.indptr), X.shape)
    for other in (sp.coo_array(X), shuffled, np.asfortranarray(X)):
        np.testing.assert_allclose(dense(step.fit(other, y).transform(other)), expected, atol=1e-5)
    stream = bolt.stream([(X[k : k + 70], y[k : k + 70]) for k in range(0, 600, 70)])
    np.testing.assert_allclose(dense(step.fit(stream).transform(X)), expected, atol=1e-5)
    assert step.fit(X, y).transform(X.astype("f")).dtype == np.float32
    assert step.fit(X, y).transform(X[:0]).shape == (0, expected.shape[1])


@each_map
def test_bad_rows_are_named(step):
    X, y = rings()
    model = bolt.Pipeline(step, bolt.SGD(epochs=3)).train(X, y)
    with pytest.raises(bolt.DataError, match="2 columns"):
        model.predict(X[:, :2])
    X[555, 1] = np.nan
    for use in (model.predict, lambda X: step.fit(X, y)):
        with pytest.raises(bolt.DataError, match="row 555 has NaN"):
            use(X)


@each_map
@pytest.mark.parametrize("streams", [False, True])
def test_it_learns_saves_and_takes_any_row(step, streams, tmp_path):
    (X, y), (T, truth) = rings(), rings(seed=1)
    source = (bolt.stream(iter([(X[:300], y[:300]), (X[300:], y[300:])])),) if streams else (X, y)
    model = bolt.Pipeline(step, bolt.SGD("squared_hinge", reg=1e-4, epochs=20)).train(*source)
    if not isinstance(step, F.Rescale | F.Winsorize | F.AdditiveChi2):
        assert bolt.metrics.evaluate(model, T, truth)["accuracy"] > 0.85
    model.save(tmp_path / "m")
    scores = model.decision_function(T)
    for copy in (bolt.load_model(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(T), scores)
    for row in (T[0], dict(enumerate(T[0])) | {9: 1.0}, sp.csr_array(T[:1])):
        assert model.decision_one(row) == pytest.approx(scores[0], abs=1e-3)
    told = model.explain(T[0], label="out")
    assert told["score"] == pytest.approx(scores[0], abs=1e-3) and told["features"]


@pytest.mark.parametrize("first", [F.Standardize(), F.RandomFourier(64), F.Bins()])
def test_a_file_may_be_wider_or_narrower(first, write):
    X, y = rings()
    model = bolt.Pipeline(first, bolt.SGD(epochs=2)).train(X.astype("f"), y)
    expected = model.decision_function([[1.0, 0, 0]])
    for text in ("1 0:1\n", "1 0:1 70:5\n"):
        for source in (bolt.load(write(text)), bolt.stream(write(text))):
            np.testing.assert_allclose(model.decision_function(source), expected, 1e-4)


@pytest.mark.parametrize("options", [{}, {"holdout": 0.02}])
def test_large_features_never_exist_whole(options):
    X, y = rings(20_000)
    X, y = X[y.argsort()].astype("f"), np.sort(y)
    pipeline = bolt.Pipeline(F.RandomFourier(4096), bolt.SGD(epochs=1, **options))
    tracemalloc.start()
    accuracy = bolt.metrics.evaluate(pipeline.train(X, y), X, y)["accuracy"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.96 and peak < 20_000 * 4096 * 4 / 3


@pytest.mark.parametrize("whole_bytes", [0, 1 << 27])
def test_a_forest_never_learns_the_held_out_labels(whole_bytes, monkeypatch):
    monkeypatch.setattr("bolt.data.source.WHOLE_BYTES", whole_bytes)
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(2000, 100)), rng.integers(2, size=2000)
    weights, trainer = np.arange(2000) % 9 > 0, bolt.SGD("log", reg=1e-3, holdout=0.3)
    model = bolt.Pipeline(F.Forest(50), trainer).train(X, noise, weights)
    assert min(epoch.validation_loss for epoch in model.history) > 0.98 * np.log(2)


@pytest.mark.parametrize(
    "trainer", [bolt.MLP(8), bolt.MaxentSGD(reg=1e-3, holdout=0.3, class_weight={2: 0})]
)
@pytest.mark.parametrize("whole_bytes", [0, 1 << 27])
def test_nor_those_that_a_trainer_chooses_by_itself(trainer, whole_bytes, monkeypatch):
    monkeypatch.setattr("bolt.data.source.WHOLE_BYTES", whole_bytes)
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(6000, 100)), rng.integers(2, size=6000)
    noise[::50] = 2
    model = bolt.Pipeline(F.Forest(50), trainer).train(X, noise)
    losses = [epoch.validation_loss for epoch in model.history]
    assert losses == [None] or min(losses) > 0.98 * np.log(2)  # a net on blocks takes one pass


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("step", [F.Nystroem(20), F.Forest(2), F.TfIdf(), F.Bins()])
def test_part_of_a_data_frame_is_still_a_matrix(frame, step):
    X, y = rings(200)
    X, weights = abs(X), np.arange(200) % 9 > 0
    pipeline = bolt.Pipeline(step, bolt.SGD("log", holdout=0.2))
    expected, found = (pipeline.train(rows, y, weights) for rows in (X, frame(X)))
    np.testing.assert_allclose(found.decision_function(X), expected.decision_function(X), 1e-6)
    assert bolt.cross_validate(pipeline, frame(X), y).mean > 0.4


def test_rows_too_wide_to_make_dense_are_refused():
    X = sp.eye_array(5000, 2**31 - 1, format="csr")
    with pytest.raises(MemoryError, match="from_lowest"):
        F.Rescale(from_lowest=True).fit(X)


def test_a_holdout_leaves_a_bad_row_its_number():
    X, y = rings(200)
    X[150:, 0] = np.nan
    with pytest.raises(bolt.DataError, match="row 150 "):
        bolt.Pipeline(F.RandomFourier(8), bolt.SGD(holdout=0.3)).train(X, y)


def test_a_stream_resumes_through_a_map(tmp_path):
    bolt.save_svmlight(tmp_path / "rows", rings()[0], rings()[1] == "in")
    pipeline = bolt.Pipeline(F.Nystroem(30), bolt.SGD(epochs=4))
    whole = pipeline.train(bolt.stream(tmp_path / "rows"))

    def crash(model, epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    saving = {"checkpoint": bolt.Checkpoint(tmp_path / "c", 0, resume=True)}
    with pytest.raises(KeyboardInterrupt):
        pipeline.train(bolt.stream(tmp_path / "rows"), callback=crash, **saving)
    np.testing.assert_array_equal(
        pipeline.train(bolt.stream(tmp_path / "rows"), **saving).w, whole.w
    )


@pytest.mark.parametrize("trainer", [bolt.SGD(epochs=9), bolt.LinearSVM(10, tol=0.1)])
def test_a_forest_in_a_fold_never_sees_the_held_labels(trainer):
    X, y = rings()
    noise = np.random.default_rng(0).permutation(y)
    pipeline = bolt.Pipeline(F.Forest(10, leaf_rows=1), trainer)
    assert bolt.cross_validate(pipeline, X, noise, folds=3).mean < 0.6
    assert bolt.cross_validate(pipeline, X, y, folds=3).mean > 0.85


@pytest.mark.parametrize(
    ("step", "field", "change"),
    [
        (F.Forest(2), "children", lambda a: a[::-1]),
        (F.Forest(2), "columns", lambda a: a + 3),
        (F.Bins(), "inputs", lambda a: a[::-1]),
        (F.Nystroem(9), "starts", lambda a: a[::-1]),
        (F.Nystroem(9), "whitening", lambda a: a[1:]),
        (F.Standardize(), "centres", lambda a: a[1:]),
    ],
)
def test_stored_arrays_are_checked(step, field, change):
    parts = step.fit(*rings()).to_parts()
    with pytest.raises(ValueError, match=r"out of|right form|trees"):
        step_from_parts(parts | {field: change(parts[field])})


def test_a_common_value_leaves_the_bins_to_the_others():
    X = np.r_[np.ones(980), np.arange(2.0, 22)][:, None]
    assert F.Bins(5).fit(X).transform(X).sum(axis=0).tolist() == [980, 5, 5, 5, 5]


def test_rows_of_weight_zero_do_not_scale_a_column():
    data = bolt.Dataset(np.array([[1.0], [3.0], [9999.0]]), [0, 1, 0], [1, 1, 0])
    assert F.Standardize().fit(data).transform([[3.0]]) == 1
