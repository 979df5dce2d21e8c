import dataclasses
import signal
import subprocess
import sys
import types

import naive
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, problem, python
from sklearn.linear_model import LogisticRegression, SGDClassifier

import bolt
from bolt.data.order import permutation
from bolt.metrics import accuracy
from bolt_backends.datatypes import FLOAT64
from bolt_backends.loops.class_losses import class_slopes
from bolt_backends.registry import get_backend

ORDER = np.concatenate([permutation(60, 0, epoch) for epoch in range(2)])
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 60)
TRAINERS = [bolt.SGD(), bolt.OVA(bolt.SGD("log")), bolt.MaxentSGD(), bolt.AveragedPerceptron()]
WITH_APART = [*TRAINERS, bolt.OVA(bolt.PEGASOS(reg=0.01))]


def labelled(several, rows=60, classes=11):
    """Return rows, their labels, and the same labels as an indicator matrix."""
    X, y = problem(rows, classes=classes)
    y[:classes] = range(classes)
    if not several:
        return X, y, np.eye(classes, dtype=bool)[y]
    held = X[:, :classes] > 0.6
    return X, held, held


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize(
    "trainer",
    [
        bolt.SGD(reg=0.01),
        bolt.SGD("log", "elasticnet", 0.01, average=True),
        bolt.SGD("modified_huber", "l1", 0.01, schedule="open", bias=False),
        bolt.PEGASOS(reg=0.05, batch_size=3),
    ],
)
@pytest.mark.filterwarnings("ignore::bolt.FitWarning")
def test_one_versus_all_equals_separate_models(backend, trainer, several):
    X, y, held = labelled(several)
    trainer = dataclasses.replace(trainer, epochs=2, backend=backend)
    model = bolt.OVA(trainer, threads=2).train(sp.csr_array(X), y, WEIGHTS)
    assert_same_model(model, trainer.train(sp.csr_array(X), y, WEIGHTS))
    scores = model.decision_function(X)
    for k in range(11):
        alone = trainer.train(X, held[:, k], WEIGHTS)
        np.testing.assert_allclose([*model.w[:, k], model.b[k]], [*alone.w, alone.b], atol=1e-9)
        np.testing.assert_allclose(scores[:, k], alone.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(("penalty", "share"), [("l2", 0), ("l1", 1), ("elasticnet", 0.15)])
def test_maxent_matches_the_naive_version(backend, several, average, penalty, share):
    X, y, held = labelled(several)
    targets = held / np.maximum(held.sum(axis=1, keepdims=True), 1)
    options = {"step": 0.3, "average": average}
    W, b = naive.maxent(
        X, targets, ORDER, WEIGHTS, l1=0.01 * share, l2=0.01 * (1 - share), **options
    )
    maxent = bolt.MaxentSGD(penalty, 0.01, schedule="open", epochs=2, backend=backend, **options)
    for rows, tolerance in ((X, 1e-10), (sp.csr_array(X, dtype=np.float32), 1e-4)):
        model = maxent.train(rows, y, WEIGHTS)
        np.testing.assert_allclose([*model.w, model.b], [*W, b], atol=tolerance)
        np.testing.assert_allclose(model.decision_function(rows), X @ W + b, atol=10 * tolerance)


@pytest.mark.parametrize("several", [False, True])
def test_the_perceptron_matches_the_naive_version(backend, several):
    X, y, held = labelled(several)
    W, b = naive.perceptron(X, held, ORDER, WEIGHTS)
    model = bolt.AveragedPerceptron(epochs=2, backend=backend).train(sp.csr_array(X), y, WEIGHTS)
    np.testing.assert_allclose([*model.w, model.b], [*W, b], atol=1e-9)


def test_the_softmax_slope_matches_finite_differences(backend):
    model = bolt.MaxentSGD().start(range(4))
    slopes = get_backend(backend).bind(class_slopes, FLOAT64)
    space = bolt.model.losses.class_space(4, FLOAT64)

    def loss(scores):
        space.scores[:] = scores
        return slopes(model.objective, space, bolt.data.task.ONE_LABEL_EACH, 2.0, 0.0)

    scores = np.array([0.3, -1.0, 0.5, 2.0])
    differences = [(loss(scores + e) - loss(scores - e)) / 2e-6 for e in 1e-6 * np.eye(4)]
    assert loss(scores) == pytest.approx(np.log(np.exp(scores).sum()) - 0.5)
    np.testing.assert_allclose(space.slopes[:4], differences, atol=1e-8)
    assert loss([1000.0, 0.0, -1000.0, 0.0]) == 2000


def test_maxent_approaches_the_optimum():
    X, y = problem(600, classes=4)
    best = LogisticRegression(C=1 / (0.01 * 600), tol=1e-10).fit(X, y)
    np.testing.assert_allclose(
        bolt.MaxentSGD(reg=0.01, epochs=200).train(X, y).w, best.coef_.T, atol=0.02
    )


@pytest.mark.parametrize("trainer", [bolt.MaxentSGD(), bolt.SGD("log"), bolt.SGD("modified_huber")])
def test_probabilities_of_extreme_scores_sum_to_one_and_follow_the_scores(trainer):
    X, y = problem(classes=4)
    model = trainer.train(X, y)
    for shift in (0, -2000):
        model.weights.view.biases[:] += shift
        chances = model.predict_proba(np.vstack([X, 1e4 * X]))
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        np.testing.assert_array_equal(
            chances[np.arange(120), model.predict(X)], chances[:120].max(axis=1)
        )


def test_the_top_k():
    X, y = problem(classes=5)
    model = bolt.MaxentSGD().train(X, np.array(list("abcde"))[y])
    order = np.argsort(-model.decision_function(X), axis=1, kind="stable")
    labels, scores = model.predict_top(X, 3)
    np.testing.assert_array_equal(labels, model.classes[order[:, :3]])
    np.testing.assert_array_equal(
        scores, np.take_along_axis(model.decision_function(X), order[:, :3], 1)
    )
    np.testing.assert_allclose(model.predict_top(X, 99, probabilities=True)[1].sum(axis=1), 1)
    assert model.predict_top(X[:0], 2)[0].shape == (0, 2)
    binary = bolt.SGD().train(X, y > 2)
    np.testing.assert_array_equal(binary.predict_top(X, 2)[0][:, 0], binary.predict(X))


@pytest.mark.parametrize("trainer", WITH_APART)
@pytest.mark.parametrize("first", [2, 3])
def test_a_later_batch_may_bring_a_new_class(trainer, first):
    X, y = problem(3000, classes=first + 1)
    names = np.array(["b", "d", "e", "c"][-first - 1 :])
    model = trainer.train(X[y < first], names[y[y < first]])
    assert trainer.train(X, names[y], model=model) is model
    assert isinstance(model, bolt.GeneralizedLinearModel)
    assert model.classes.tolist() == sorted(names)
    assert bolt.metrics.recall(names[y], model.predict(X), positive="c") > 0.7
    assert accuracy(names[y], model.predict(X)) > 0.8
    with pytest.raises(bolt.DataError, match="cannot join"):
        trainer.train(X[:1], [7], model=model)


def test_growing_keeps_what_two_classes_learned():
    X, y = problem()
    model = bolt.SGD(average=True, schedule="open", class_weight="balanced").train(X, 2 * y)
    before, weights = model.decision_function(X), model.training.class_weights
    bolt.SGD(step=1e-12, class_weight="balanced").learn_one(X[0], 1, model)
    expected = np.stack([-before, np.full(120, -1), before], axis=1)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-8)
    assert model.training.class_weights == [weights[0], 1, weights[1]]


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize(
    "trainer",
    [
        bolt.SGD("log", "l1", 0.01, step=0.5, shuffle=False),
        bolt.MaxentSGD(step=0.5, shuffle=False, class_weight={2: 3}),
        bolt.AveragedPerceptron(shuffle=False),
    ],
)
def test_a_feed_does_not_depend_on_its_batches(backend, trainer, several):
    X, y, held = labelled(several)
    y = [np.flatnonzero(row).tolist() for row in held] if several else y
    trainer = dataclasses.replace(trainer, backend=backend)
    whole, cut, single = (
        trainer.start(range(11), np.float64, multilabel=several) for _ in range(3)
    )
    trainer.train(X, y, model=whole)
    for chunk in (slice(0, 7), slice(7, 60)):
        trainer.train(X[chunk], y[chunk], model=cut)
    for row, label in zip(X, y, strict=True):
        trainer.learn_one(row, label, single)
    assert_same_model(whole, cut)
    assert_same_model(whole, single)
    assert [single.predict_one(row) for row in X] == list(whole.predict(X))


def test_every_form_of_several_labels_gives_the_same_model():
    X, held, _ = labelled(True)
    lists = [np.flatnonzero(row).tolist() for row in held]
    model = bolt.SGD().train(X, held)
    doubled = [2 * row[::-1] for row in lists]
    for y in (lists, list(map(set, lists)), doubled, sp.csr_array(held), held.astype(int).tolist()):
        assert_same_model(model, bolt.SGD().train(X, y))
    assert model.predict(X) == lists
    named = bolt.SGD().train(X, [[f"t{k:02}" for k in row] for row in lists])
    assert named.predict(X)[:] == [[f"t{k:02}" for k in row] for row in lists]


def test_labels_above_a_threshold(tmp_path):
    X, held, _ = labelled(True)
    bolt.SGD("log", reg=0.01).train(X, held).save(tmp_path / "m")
    model = bolt.load_model(tmp_path / "m")
    chances = model.predict_proba(X)
    np.testing.assert_allclose(chances, 1 / (1 + np.exp(-model.decision_function(X))))
    assert model.predict_labels(X, 0.2) == [np.flatnonzero(row > 0.2).tolist() for row in chances]
    assert model.predict(X) == model.predict_labels(X, 0.5)


@pytest.mark.parametrize("trainer", [bolt.SGD("log", reg=0.05), bolt.PEGASOS("log", reg=0.05)])
def test_a_labels_weight_favours_it(trainer):
    X, held, _ = labelled(True)
    plain, weighted = (
        dataclasses.replace(trainer, class_weight=w).train(X, held) for w in (None, {4: 9})
    )
    assert weighted.b[4] > plain.b[4] + 0.5
    np.testing.assert_array_equal(weighted.b[:4], plain.b[:4])


def test_bad_lists_of_labels():
    X, _ = problem(4)
    for trainer, labels, message in [
        (bolt.SGD(), [[1], 2, [3], []], "row 1 has 2"),
        (bolt.SGD(), [[1], [2, None], [3], []], "row 1 has no usable label"),
        (bolt.SGD(), [[]] * 4, "no labels"),
        (bolt.SGD(), np.full((4, 3), 2), "only 0 and 1"),
        (bolt.SGD("squared"), [[1], [2, 3], [3], [4]], "row 1 has 2 labels"),
    ]:
        with pytest.raises(bolt.DataError, match=message):
            trainer.train(X, labels)
    with pytest.raises(bolt.DataError, match="row 0 has 2 labels"):
        bolt.SGD().train(X[:1], [[3, 4]], model=bolt.SGD().start([3, 4]))


def test_a_numeric_target_is_not_mistaken_for_classes():
    with pytest.raises(bolt.DataError, match="choose a loss such as squared"):
        bolt.SGD().train(*problem(classes=None))


def test_classes_that_train_apart_stop_on_their_total_loss():
    (X, y), held = problem(classes=3), problem(seed=5, classes=3)
    model = bolt.PEGASOS(reg=0.02, tol=1e-3).train(X, y, validation=held)
    losses = [epoch.validation_loss for epoch in model.history]
    assert 3 < len(losses) < 100
    assert losses.index(min(losses)) < len(losses) - 1


def test_ctrl_c_stops_classes_on_threads():
    script = (
        "import bolt, numpy as np\n"
        "class Loud(bolt.PEGASOS):\n"
        "    def _schedule(self, *given): print(flush=True); super()._schedule(*given)\n"
        "bolt.OVA(Loud(epochs=10**9), threads=2).train(np.ones((999, 9)), np.arange(999) % 5)"
    )
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


def test_one_versus_all_around_anyones_trainer():
    class LeastSquares:
        def train(self, X, y):
            *w, b = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y)[0]
            return types.SimpleNamespace(w=w, b=b)

    X, y = problem(classes=3)
    model = bolt.OVA(LeastSquares()).train(X, y)
    np.testing.assert_allclose(model.w[:, 1], LeastSquares().train(X, 2.0 * (y == 1) - 1).w)
    for inner, error in (
        (bolt.SGD, TypeError),
        (bolt.MaxentSGD(), ValueError),
        (bolt.SGD("huber"), ValueError),
    ):
        with pytest.raises(error, match="two classes"):
            bolt.OVA(inner)


WIDE = """
import bolt, numpy as np, scipy.sparse as sp
def data(rows, classes):
    rng = np.random.default_rng(0)
    columns = rng.choice(2**22, 5 * rows, replace=False).astype(np.int32)
    X = sp.csr_array((np.ones(5 * rows, "f"), columns, np.arange(rows + 1) * 5), (rows, 2**22))
    return X, [[k % classes, (k + 1) % classes] for k in range(rows)]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="measures memory in Linux's units")
@pytest.mark.slow
def test_736_labels_on_100_000_of_4_million_columns_train_in_under_a_gigabyte():
    script = WIDE + (
        "X, y = data(20_000, 736); model = bolt.SGD(average=True, epochs=1).train(X, y)\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
        "print(*model.predict_top(X[:1], 1)[0][0])"
    )
    kilobytes, best = map(int, python("-c", script).stdout.split())
    assert kilobytes < 10**6
    assert best in (0, 1)


def test_a_model_that_cannot_fit_is_refused_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr("bolt.model.slots.memory_limit", lambda: 2e8)
    namespace = {}
    exec(WIDE, namespace)
    X, y = namespace["data"](20_000, 736)
    model = bolt.SGD(epochs=1).train(X[:736], y[:736])
    before = model.decision_function(X[700:800])
    with pytest.raises(
        MemoryError, match=r"100,001 columns and 736 classes would take 0.6 GB.*hash"
    ):
        bolt.SGD().train(X, y, model=model)
    np.testing.assert_array_equal(model.decision_function(X[700:800]), before)


@pytest.mark.parametrize("width", [600, 2**30])
@pytest.mark.parametrize("classes", [2, 9])
def test_pruning_and_l1_make_small_files(tmp_path, width, classes):
    X, y = problem(1000, classes=classes)
    X = sp.hstack([sp.csr_array(X), sp.random_array((1000, 588), rng=0)], format="csr")
    X.resize((1000, width))
    full = bolt.SGD("log", reg=1e-3, epochs=5).train(X, y)
    small = full.pruned(keep=10 * classes)
    sizes = []
    for model in (full, small, bolt.SGD("log", "l1", 3e-3, epochs=5).train(X, y)):
        model.save(tmp_path / "m")
        sizes.append((tmp_path / "m").stat().st_size - 2000)
        assert accuracy(full.predict(X), bolt.load_model(tmp_path / "m").predict(X)) > 0.8
    assert max(sizes[1:]) < sizes[0] / 4
    assert (small.w != 0).sum() == 10 * classes
    kept = sp.coo_array(full.pruned(below=0.5).w).data
    assert len(kept) == (np.abs(sp.coo_array(full.w).data) >= 0.5).sum()


@pytest.mark.parametrize("name", ["pendigits", "satimage"])
@pytest.mark.parametrize(
    ("trainer", "theirs"),
    [
        (bolt.SGD(), {"loss": "hinge"}),
        (bolt.MaxentSGD(), {"loss": "log_loss"}),
        (
            bolt.AveragedPerceptron(),
            {"loss": "perceptron", "average": True, "learning_rate": "constant", "eta0": 1},
        ),
    ],
)
def test_as_accurate_as_scikit_learn(public_data, name, trainer, theirs):
    train, test = (bolt.load(public_data(f"{name}.{part}.svm.xz")) for part in ("train", "test"))
    peer = SGDClassifier(random_state=0, **theirs).fit(train.X.toarray(), train.y)
    assert accuracy(test.y, trainer.train(train).predict(test)) >= peer.score(
        test.X.toarray(), test.y
    )


def test_lists_of_zero_and_one_are_labels_unless_they_can_only_be_a_matrix():
    sgd = bolt.SGD(epochs=20)
    model = sgd.train([[1.0]], [[0, 1]], model=sgd.start([0, 1, 2], multilabel=True))
    assert model.predict([[1.0]]) == [[0, 1]]
    named = sgd.train([[1.0]], [[0, 0, 1]], model=sgd.start(["a", "b", "c"], multilabel=True))
    assert named.predict([[1.0]]) == [["c"]]
    with pytest.raises(bolt.DataError, match="2 columns, but there are 3 classes"):
        sgd.train([[1.0]], np.array([[0, 1]]), model=named)
    with pytest.raises(bolt.DataError, match="pass it as an array"):
        sgd.train([[1.0], [2.0]], [[0, 1], [1, 0]])


def test_classes_that_cannot_fit_are_not_added(monkeypatch):
    monkeypatch.setattr("bolt.model.slots.memory_limit", lambda: 2e8)
    model = bolt.SGD().train([[1.0], [-1.0]], [0, 1])
    with pytest.raises(MemoryError):
        bolt.OVA().train(sp.eye_array(100_000), np.arange(100_000) % 500, model=model)
    assert model.predict([[1.0], [-1.0]]).tolist() == model.classes.tolist() == [0, 1]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", ["columns", "int64"])
def test_a_large_matrix_that_needs_converting_scores_alike(form, classes):
    X = np.random.default_rng(0).normal(size=(30_000, 20))
    model, other = bolt.SGD().train(X[:300], X[:300, :classes].argmax(axis=1)), np.asfortranarray(X)
    if form == "int64":
        other = sp.csr_array(X)
        other.indices, other.indptr = other.indices.astype("i8"), other.indptr.astype("i8")
    np.testing.assert_allclose(model.decision_function(other), model.decision_function(X))
    other[29_000, 3] = np.nan
    with pytest.raises(bolt.DataError, match="row 29000 has NaN"):
        model.predict(other)


def test_classes_that_train_apart_survive_a_stream_that_turns_very_wide():
    X, y = problem(600, 3, classes=3)
    rows = sp.csr_array(X)
    wide = sp.csr_array((rows.data, rows.indices, rows.indptr), (600, 2**28))
    batches = [(rows, y), (rows, y), (wide[:20], y[:20])]
    pegasos = bolt.PEGASOS(shuffle=False, reg=1e-2, epochs=1)
    model, narrow = (pegasos.train(bolt.stream(iter(batches[:count]))) for count in (3, 2))
    assert np.mean(model.predict(wide) == narrow.predict(rows)) > 0.85
