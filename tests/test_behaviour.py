"""What every trainer promises, whatever its algorithm."""

import dataclasses
import multiprocessing
import pickle
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, dense, problem, with_int64

import bolt
from bolt.metrics import accuracy

TRAINERS = {
    "sgd": (bolt.SGD(reg=1e-3, epochs=4), 2),
    "sgd-log-l1-averaged": (bolt.SGD("log", "elasticnet", 1e-3, average=True, epochs=4), 2),
    "pegasos": (bolt.PEGASOS(reg=0.02, batch_size=2, epochs=4), 2),
    "sgd-one-versus-all": (bolt.SGD("squared_hinge", reg=1e-3, epochs=4), 3),
    "pegasos-one-versus-all": (bolt.PEGASOS(reg=0.02, epochs=4), 3),
    "maxent": (bolt.MaxentSGD("elasticnet", 1e-3, epochs=4), 3),
    "adagrad": (bolt.AdaGrad(epochs=4), 2),
    "ftrl-one-versus-all": (bolt.FTRL("hinge", epochs=4), 3),
    "passive-aggressive": (bolt.PassiveAggressive(epochs=4), 2),
    "perceptron": (bolt.AveragedPerceptron(epochs=4), 3),
}


@pytest.fixture(params=TRAINERS)
def case(request):
    trainer, classes = TRAINERS[request.param]
    return trainer, *problem(classes=classes)


def trains_apart(trainer, y):
    """Classes that train apart take no single rows."""
    return not trainer._has_many_class_loop and y.max() > 1


def changed(trainer, **options):
    return dataclasses.replace(trainer, **options)


def read_only(X):
    X = sp.csr_array(X)
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    return X


FORMS = [sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_array, with_int64]
FORMS += [read_only, np.asfortranarray, np.ndarray.tolist, lambda X: X.astype(">f8")]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_matrix_gives_the_same_model(case, form):
    trainer, X, y = case
    model = trainer.train(X, y)
    assert_same_model(model, trainer.train(form(X), y), 1e-9)
    np.testing.assert_allclose(model.decision_function(form(X)), X @ model.w + model.b, atol=1e-9)


def test_every_backend_gives_the_same_model(case, backend):
    trainer, X, y = case
    assert_same_model(trainer.train(X, y), changed(trainer, backend=backend).train(X, y), 1e-9)


@pytest.mark.parametrize("repeats", [1, 2])
def test_unsorted_and_repeated_columns_and_stored_zeros(case, repeats):
    trainer, X, y = case
    columns = np.tile(np.arange(12)[::-1], repeats)
    parts = X[:, columns].ravel() / repeats, np.tile(columns, 120), np.arange(121) * len(columns)
    messy = sp.csr_array(tuple(part.copy() for part in parts))
    assert_same_model(trainer.train(X, y), trainer.train(messy, y), 1e-9)
    for kept, given in zip((messy.data, messy.indices, messy.indptr), parts, strict=True):
        np.testing.assert_array_equal(kept, given)


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("data", np.nan, "row 7 has NaN"),
        ("data", -np.inf, "row 7 has infinity"),
        ("indices", 12, "row 7 has a column index outside"),
        ("indices", -1, "row 7 has a column index outside"),
        ("indices", 2**32 + 1, "row 7 has a column index outside"),
        ("indptr", 10**9, "row 7 has offsets"),
        ("indptr", -5, "row 7 has offsets"),
    ],
)
def test_a_bad_row_is_named_and_the_model_is_untouched(case, backend, part, value, message):
    trainer, X, y = case
    trainer, bad = changed(trainer, backend=backend), with_int64(X)
    getattr(bad, part)[8 if part == "indptr" else bad.indptr[7]] = value
    model = trainer.train(X, y)
    before = pickle.dumps(model)
    for call in (lambda: trainer.train(bad, y, model=model), lambda: model.predict(bad)):
        with pytest.raises(bolt.DataError, match=message):
            call()
    assert pickle.dumps(model) == before


def test_other_bad_matrices(case):
    trainer, X, y = case
    broken = sp.csc_array(X)
    broken.indices[0] = 10**6
    for bad, message in [
        (broken, "not a valid CSC"),
        (np.where(X > 2, np.nan, X), r"row \d+ has NaN in column"),
        (np.ma.masked_greater(X, 2), "NaN"),
        (1e200 * X, "row 0 has values so large"),
        (X[:, 0], "must be a matrix"),
        (X[:-1], "119 rows, but y"),
        (X.astype(str), "not text"),
        (X.astype(complex), "not complex"),
        ("train.svm", "bolt.load"),
        (sp.csr_array((120, 2**31 + 5)), "limit"),
    ]:
        with pytest.raises(bolt.DataError, match=message):
            trainer.train(bad, y)


@pytest.mark.parametrize(
    "names",
    [
        [-1, 1, 3, 4, 5],
        [1.0, 2.5, 3.0, 4.0, 5.0],
        ["ham", "spam", "z1", "z2", "z3"],
        np.array(["a", "b", "c", "d", "é"], object),
        [False, True],
    ],
)
def test_labels_come_back_as_given(case, names, tmp_path):
    trainer, X, y = case
    y = y % len(names)
    labels = np.asarray(names)[y]
    trainer.train(X, labels.tolist() if labels.dtype != object else labels).save(tmp_path / "m")
    predicted = bolt.load_model(tmp_path / "m").predict(X)
    assert predicted.dtype.kind == labels.dtype.kind
    np.testing.assert_array_equal(predicted, np.asarray(names)[trainer.train(X, y).predict(X)])


def test_labels_that_cannot_be_learned(case):
    trainer, X, y = case
    for rows, labels, message in [
        (X, 0 * y, "only one class"),
        (X[:0], y[:0], "no rows"),
        (X[:, :0], y, "no features"),
        (X, None, "no labels"),
        (X, np.where(np.arange(120) == 9, np.nan, y), "row 9 has no usable label"),
        (X, [None, *y[1:]], "row 0 has no usable label"),
        (X, ["a", *y[1:].tolist()], "int and str"),
    ]:
        with pytest.raises(bolt.DataError, match=message):
            trainer.train(rows, labels)


def test_incremental_training_takes_one_class_or_no_rows(case):
    trainer, X, y = case
    model = trainer.train(X, y)
    before = np.mean(model.predict(X) == 1)
    assert trainer.train(X[:0], y[:0], model=model) is model
    assert changed(trainer, epochs=200).train(X[y == 1], y[y == 1], model=model) is model
    assert np.mean(model.predict(X) == 1) > before


def test_a_fixed_list_of_classes_does_not_grow(case):
    trainer, X, y = case
    model = trainer.train(X, y, classes=np.unique(y))
    with pytest.raises(bolt.DataError, match="row 1 has label 77"):
        trainer.train(X[:2], [0, 77], model=model)
    with pytest.raises(ValueError, match="in batches" if trains_apart(trainer, y) else "label 77"):
        trainer.learn_one(X[0], 77, model)


@pytest.mark.parametrize("width", [40, 2**31 - 1])
def test_later_batches_may_bring_new_columns(case, width):
    trainer, X, y = case
    moved = sp.csr_array(X)
    wide = sp.csr_array((moved.data, width - 1 - moved.indices, moved.indptr), (120, width))
    padded = trainer.train(np.hstack([X, 0 * X]), y)
    trainer.train(np.hstack([0 * X, X]), y, model=padded)
    model = trainer.train(wide, y, model=trainer.train(X, y))
    assert model.n_features == model.w.shape[0] == width
    assert sp.issparse(model.w) == (width > 40)
    expected = padded.decision_function(np.hstack([0 * X, X]))
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.decision_function(wide), expected, atol=1e-9)
        np.testing.assert_allclose(each.decision_one(wide[[5]]), expected[5], atol=1e-9)


def test_weight_zero_changes_nothing(case):
    trainer, X, y = case
    weights = np.arange(120) % 4
    kept, trainer = weights > 0, changed(trainer, class_weight="balanced", holdout=0.2)
    junk = trainer.train(np.where(kept[:, None], X, 1e6), np.where(kept, y, 99), weights)
    assert_same_model(trainer.train(X[kept], y[kept], weights[kept]), junk)


def test_class_weights_are_sample_weights_by_class(case):
    trainer, X, y = case
    by_class = changed(trainer, class_weight={1: 8}).train(X, y)
    assert_same_model(trainer.train(X, y, np.where(y == 1, 8, 1)), by_class)
    assert (by_class.predict(X) == 1).sum() > (trainer.train(X, y).predict(X) == 1).sum()
    balanced = (len(y) / (np.bincount(y) * (y.max() + 1)))[y]
    assert_same_model(
        trainer.train(X, y, balanced), changed(trainer, class_weight="balanced").train(X, y), 1e-9
    )


def test_bad_weights(case):
    trainer, X, y = case
    for weights, message in [
        (-1.0 * y, "has weight -"),
        (y * np.nan, "nan"),
        (0 * y, "weight 0"),
        (y[1:], "shape"),
    ]:
        with pytest.raises(bolt.DataError, match=message):
            trainer.train(X, y, weights)
    with pytest.raises(bolt.DataError, match="class_weight names 'typo'"):
        changed(trainer, class_weight={"typo": 2}).train(X, y)


@pytest.mark.parametrize("rows", [4000, 140_000])
def test_rows_sorted_by_class_learn_as_well(case, rows):
    trainer, _, y = case
    X, y = problem(rows, classes=y.max() + 1)
    order = np.argsort(y)
    shuffled, ordered = trainer.train(X, y), trainer.train(X[order], y[order])
    assert accuracy(y, ordered.predict(X)) > accuracy(y, shuffled.predict(X)) - 0.005


def test_the_seed_decides_the_model(case):
    trainer, X, y = case
    assert_same_model(trainer.train(X, y), trainer.train(X, y))
    assert not np.array_equal(trainer.train(X, y).w, changed(trainer, seed=1).train(X, y).w)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saving_or_pickling_does_not_change_what_follows(case, backend, dtype, tmp_path):
    trainer, X, y = case
    trainer, X = changed(trainer, backend=backend, class_weight="balanced"), X.astype(dtype)
    model = trainer.train(X[60:], y[60:], model=trainer.train(X[:60], y[:60]))
    model.save(tmp_path / "m")
    copies = bolt.load_model(tmp_path / "m"), pickle.loads(pickle.dumps(model))
    for each in (model, *copies):
        if not trains_apart(trainer, y):
            trainer.learn_one(X[0], y[0], each)
        trainer.train(X, y, model=each)
    for each in copies:
        assert_same_model(model, each)
        assert each.history == model.history
        assert each.w.dtype == dtype


def test_another_loss_cannot_carry_on(case):
    trainer, X, y = case
    with pytest.raises(ValueError, match="cannot continue training"):
        bolt.SGD("squared").train(X, y, model=trainer.train(X, y))


def test_predicting_changes_nothing_and_is_safe_from_threads(case):
    trainer, X, y = case
    model = trainer.train(X, y, model=trainer.train(X, y))
    before, expected = pickle.dumps(model), model.decision_function(X)
    with ThreadPoolExecutor(4) as pool:
        assert all((s == expected).all() for s in pool.map(model.decision_function, [X] * 20))
        np.testing.assert_array_equal(list(pool.map(model.decision_one, X)), expected)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="read-only"):
        model.w[0] = 1


def test_a_row_costs_no_memory_in_proportion_to_the_width(case):
    trainer, X, y = case
    X = sp.hstack([sp.csr_array(X), sp.csr_array((120, 10**6))], format="csr")
    model, few = trainer.train(X, y, model=trainer.train(X, y)), X[:5]
    tracemalloc.start()
    model.predict(few), model.predict_one({1: 2.0})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000


def test_files_may_differ_in_width_and_bare_arrays_may_not(case, write):
    trainer, X, y = case
    model = trainer.train(X, y)
    for text in ("0 1:2\n", "0 1:2 500:7\n"):
        scores = model.decision_function(bolt.load(write(text)))
        np.testing.assert_allclose(scores[0], 2 * dense(model.w)[1] + model.b)
    for call in (
        model.predict,
        lambda X: model.predict_one(X[0]),
        lambda X: trainer.train(X, y, model=model),
    ):
        with pytest.raises(bolt.DataError, match="11 columns, but the model has 12"):
            call(X[:, :11])


def test_history_callback_and_progress(case):
    trainer, X, y = case
    seen, steps = [], []
    model = trainer.train(
        X,
        y,
        callback=lambda model, epoch: seen.append(epoch) or epoch.number == 3,
        progress=lambda done, total: steps.append((done, total)),
    )
    assert seen == model.history
    assert [(epoch.number, epoch.rows) for epoch in seen] == [(1, 120), (2, 120), (3, 120)]
    assert seen[-1].loss < seen[0].loss
    assert steps[-1] == (360, 480)


def test_stopping_on_a_tolerance(case):
    trainer, X, y = case
    losses = [
        e.loss for e in changed(trainer, epochs=500, tol=0.02, patience=2).train(X, y).history
    ]
    assert 2 < len(losses) < 500
    assert min(losses[-2:]) >= 0.98**2 * min(losses[:-2])


def test_stopping_on_a_validation_set_keeps_the_best_epoch(case):
    trainer, X, y = case
    held, scores = problem(seed=5, classes=y.max() + 1), []
    model = changed(trainer, epochs=5000, tol=1e-4).train(
        X, y, validation=held, callback=lambda model, _: scores.append(model.decision_function(X))
    )
    losses = [epoch.validation_loss for epoch in model.history]
    assert len(losses) < 5000
    np.testing.assert_allclose(model.decision_function(X), scores[np.argmin(losses)], atol=1e-9)
    assert changed(trainer, holdout=0.25).train(X, y).history[0].rows == 90
    with pytest.raises(bolt.DataError, match="in the validation set, row 0 has label 77"):
        trainer.train(X, y, validation=(X[:1], [77]))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_training_from_threads_and_after_fork(case, backend):
    trainer, X, y = case
    trainer = changed(trainer, backend=backend)
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(trainer.train, [X] * 3, [y] * 3))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        models.append(pool.apply(trainer.train, (X, y)))
    for model in models:
        assert_same_model(trainer.train(X, y), model)


def test_ctrl_c_stops_a_run_that_would_never_end(case):
    trainer, _, y = case
    if trains_apart(trainer, y):
        pytest.skip("it reports no progress within a class; test_many_classes interrupts it")
    script = (
        "import pickle, sys, numpy as np; trainer = pickle.load(sys.stdin.buffer)\n"
        f"X, y = np.ones((10**6, 9)), np.arange(10**6) % {y.max() + 1}\n"
        "trainer.train(X, y, progress=lambda done, _: done < 10**6 and print(flush=True))"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        child.stdin.write(pickle.dumps(changed(trainer, epochs=10**9)))
        child.stdin.flush()
        assert child.stdout.readline() == b"\n"  # so an epoch is cut into slices
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


def test_a_trainer_is_immutable(case):
    with pytest.raises(dataclasses.FrozenInstanceError):
        case[0].epochs = 2
