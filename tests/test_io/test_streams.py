"""Streams: every source gives every row once, in an order that learning can use."""

import gzip
import io
import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, command, main_with, problem, python

import bolt
from bolt.data.dataset import joined
from bolt.data.source import Passes
from bolt.data.synthetic import topic_documents
from bolt.io.cache.files import open_cache
from bolt.metrics import evaluate, tallies

pytestmark = pytest.mark.usefixtures("in_a_folder")
TRAINERS = [
    bolt.SGD(epochs=3),
    bolt.SGD("log", "l1", 1e-3, average=True, epochs=2, shuffle=False),
    bolt.SGD(tol=0.01),
    bolt.PEGASOS(reg=0.01, epochs=2),
    bolt.OVA(bolt.SGD(epochs=1)),
    bolt.MaxentSGD(epochs=2),
    bolt.AveragedPerceptron(epochs=2),
    bolt.AdaGrad(epochs=1),
    bolt.FTRL(epochs=2),
    bolt.PassiveAggressive(epochs=2),
]


def saved(rows=4000, classes=3, name="rows.svm"):
    X, y = problem(rows, classes=classes, dtype=np.float32)
    order = np.argsort(y, kind="stable")
    bolt.save_svmlight(name, X[order], y[order])
    return bolt.load(name)


def sources(data):
    """Yield each kind of stream of the rows in rows.svm."""
    text = open_bytes("rows.svm")
    lines = text.splitlines(keepends=True)
    for k in range(3):
        Path(f"part{k}.svm").write_bytes(b"".join(lines[k * 1500 : (k + 1) * 1500]).rstrip())
    with gzip.open("rows.gz", "wb") as file:
        file.write(text)
    bolt.stream("rows.svm").save_cache("rows.rows")
    batches = [(data.X[k : k + 70], data.y[k : k + 70]) for k in range(0, len(data), 70)]
    kinds = (
        "rows.svm",
        "part*.svm",
        "rows.gz",
        "rows.rows",
        io.BytesIO(text),
        batches,
        iter(batches),
    )
    return map(bolt.stream, kinds)


def open_bytes(name):
    return Path(name).read_bytes()


def fingerprints(data):
    X = data.X.toarray()
    return [
        (label, *np.trim_zeros(row, "b")) for label, row in zip(data.y.tolist(), X, strict=True)
    ]


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_each_epoch_of_each_source_has_each_row_once(small_chunks, seed):
    data = saved()
    for stream in sources(data):
        cached = stream.cached(Passes(is_shuffled=seed is not None))
        for epoch in range(2):
            chunks = [chunk.data for chunk in cached.chunks(epoch, seed)]
            found, expected = fingerprints(joined(chunks)), fingerprints(data)
            assert found == expected if seed is None else sorted(found) == sorted(expected)
            assert len(chunks) > 1 or stream.name == "rows.gz"  # which is one block of text


@pytest.mark.parametrize("seed", range(20))
def test_any_cuts_of_any_text_give_its_rows(seed, write):
    rng = np.random.default_rng(seed)
    long = "5 " + " ".join(f"{j}:1" for j in range(3000))
    lines = rng.choice(["1 1:2", "", "# 3 1:1", "2", "  ", "3 7:1 # 4", long], 30)
    breaks = rng.choice([["\n", "\r\n", "\r"][seed % 3]], 30)
    path = write("\ufeff" + "".join(np.char.add(lines, breaks)) + "9 2:1")
    stream = bolt.stream(path)
    text = stream._ranges(None)
    cuts = sorted({0, text.total, *rng.integers(text.total, size=40).tolist(), *range(60)})
    pieces = [text.read([pair]) for pair in itertools.pairwise(cuts)]
    for whole in (joined(pieces), text.read(list(itertools.pairwise(cuts)))):
        assert fingerprints(whole) == fingerprints(bolt.load(path))


@pytest.mark.parametrize("trainer", TRAINERS, ids=lambda trainer: type(trainer).__name__)
def test_sorted_rows_from_any_source_learn_as_well_as_in_memory(small_chunks, trainer):
    data = saved()
    if isinstance(trainer, bolt.SGD):
        trainer = replace(trainer, shuffle=True)
    expected = evaluate(trainer.train(data), data)["accuracy"]
    for stream in sources(data):
        assert evaluate(trainer.train(stream), data)["accuracy"] > expected - 0.015


@pytest.mark.slow
def test_many_sorted_classes_are_all_in_each_window(chunk_bytes):
    chunk_bytes(1 << 22)
    X, y = topic_documents(14_000, 150)
    order = np.argsort(y[:12_000], kind="stable")
    bolt.save_svmlight("rows.svm", X[order], y[order])
    held, sgd = bolt.Dataset(X[12_000:], y[12_000:], source="held"), bolt.SGD(epochs=1)
    streamed, whole = (
        evaluate(sgd.train(read("rows.svm")), held) for read in (bolt.stream, bolt.load)
    )
    assert streamed["accuracy"] > whole["accuracy"] - 0.015


@pytest.mark.parametrize(
    "trainer",
    [t for t in TRAINERS if not isinstance(t, bolt.PEGASOS)],
    ids=lambda t: type(t).__name__,
)
def test_a_stream_of_one_window_gives_the_model_of_memory(trainer, backend):
    data = saved(300)
    trainer = trainer if isinstance(trainer, bolt.OVA) else replace(trainer, backend=backend)
    assert_same_model(trainer.train(data), trainer.train(bolt.stream("rows.svm")), 1e-5)


def test_a_feed_grows_its_classes_and_columns_in_arrival_order(small_chunks):
    def feed():
        for label, width in [("b", 2)] * 30 + [("a", 3), ("c", 4), ("b", 2)] * 30:
            yield sp.csr_array(np.tile(np.eye(width)[-1], (100, 1))), [label] * 100

    seen = []
    model = bolt.SGD(shuffle=False).train(bolt.stream(feed()), monitor=seen.append)
    assert model.predict(np.eye(4)[1:]).tolist() == ["b", "a", "c"]
    assert model.training.epochs == 1 and seen[-1].rows == 12_000 and seen[0].rows == 1024


def test_progressive_validation_scores_before_learning(small_chunks):
    rng = np.random.default_rng(0)
    stream = bolt.stream([(sp.eye_array(5000, format="csr"), rng.integers(2, size=5000))])
    seen = []
    model = bolt.SGD("log", epochs=2).train(stream, monitor=seen.append)
    first = [status for status in seen if status.epoch == 1][-1]
    assert first.loss == model.history[0].loss > np.log(2) > seen[-1].loss


@pytest.mark.parametrize("labels", ["text", "bool", "float32", "lists"])
def test_a_cache_keeps_all_that_rows_have(small_chunks, labels):
    X, y = problem(3000)
    y = {
        "text": np.array(["no", "yés"])[y],
        "bool": y > 0,
        "float32": np.float32(y + 0.1),
        "lists": [[1, 5][:k] for k in y],
    }[labels]
    weights = np.where(np.arange(3000) < 1000, 1.0, 2.0)
    batches = [
        (X[:1000], y[:1000]),
        bolt.Dataset(X[1000:], y[1000:], weights[1000:], np.arange(2000)),
    ]
    bolt.stream(batches).save_cache("rows.rows")
    for data in (bolt.load("rows.rows"), joined(list(bolt.stream("rows.rows")))):
        np.testing.assert_array_equal(data.X.toarray(), X)
        np.testing.assert_array_equal(data.sample_weight, weights)
        assert list(data.y) == list(y) and data.groups[-1] == 1999
        assert labels == "lists" or data.y.dtype == y.dtype


@pytest.mark.parametrize("classes", [None, 2, 4, "several"])
def test_predicting_and_evaluating_a_stream(small_chunks, classes, monkeypatch):
    X, y = problem(3000, classes=2 if classes == "several" else classes)
    y = [np.flatnonzero(row[:4] > 0).tolist() for row in X] if classes == "several" else y
    weights = np.arange(3000) // 100 % 3
    model = bolt.SGD("log" if classes else "squared").train(X, y)
    stream = bolt.stream(
        [(X[k : k + 100], y[k : k + 100], weights[k : k + 100]) for k in range(0, 3000, 100)]
    )
    np.testing.assert_array_equal(model.decision_function(stream), model.decision_function(X))
    assert list(model.predict(stream)) == list(model.predict(X))
    monkeypatch.setattr(tallies, "EXACT_ROWS", 500)
    streamed, whole = evaluate(model, stream), evaluate(model, X, y, weights)
    assert list(streamed) == list(whole)
    for name, value in whole.items():
        assert streamed[name] == (pytest.approx(value) if isinstance(value, float) else value)
    assert len(model.predict(bolt.stream([]))) == 0


def test_a_stream_that_cannot_start_again_says_so_unless_it_was_spooled():
    X, y = problem()
    stream = bolt.stream(iter([(X, y)]))
    model = bolt.SGD().train(stream)
    assert evaluate(model, stream)["rows"] == 120
    stream = bolt.stream(iter([(X, y)]))
    model.predict(stream)
    with pytest.raises(bolt.DataError, match="read already"):
        model.predict(stream)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("bad", [b"1 3:x", b"4:1 5:1", b"1,2,oops"])
def test_a_bad_line_is_named_or_skipped(small_chunks, end, bad, write):
    data, lines = saved(), open_bytes("rows.svm").splitlines()
    write(end.join(lines[:1000]), "a.svm")
    write(end.join([*lines[1000:3000], bad, *lines[3000:]]), "b.svm")
    write(gzip.compress(open_bytes("b.svm")), "b.svm.gz")
    for names in ("?.svm", ["a.svm", "b.svm.gz"]):
        with pytest.raises(bolt.DataError, match=r"^b\.svm(\.gz)?, line 2001: "):
            bolt.SGD().train(bolt.stream(names))
        stream = bolt.stream(names, skip_bad_lines=True)
        with pytest.warns(
            bolt.DataWarning, match=r"skipped 1 bad line; the first is b.* line 2001"
        ):
            model = bolt.SGD(epochs=2).train(stream)
        assert stream.skipped_lines == 1 and not model.multilabel
        assert [epoch.rows for epoch in model.history] == [len(data)] * 2
    with pytest.warns(bolt.DataWarning):
        assert bolt.load("b.svm", skip_bad_lines=True).skipped_lines == 1


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no rows"),
        ([(np.eye(2), [1, 1])], "only one class"),
        (
            [(np.eye(2), [0, 1]), (np.eye(2) * np.nan, [0, 1])],
            "batch 1 of the stream: row 0 has NaN",
        ),
        ([(np.eye(2), [0, 1]), (np.eye(2), ["a", "b"])], "cannot join"),
        ([np.eye(2)], "no labels"),
        ([(np.eye(2), [0, 1], [0, 0])], "weight 0"),
    ],
)
@pytest.mark.parametrize("shuffle", [True, False])
def test_refusals(batches, message, shuffle):
    with pytest.raises(bolt.DataError, match=message):
        bolt.SGD(shuffle=shuffle).train(bolt.stream(batches))


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_generator_may_fill_the_same_arrays_again(shuffle):
    X, y = problem(3000)

    def feed():
        rows, labels = X[:100].copy(), y[:100].copy()
        for k in range(0, 3000, 100):
            rows[:], labels[:] = X[k : k + 100], y[k : k + 100]
            yield rows, labels

    model = bolt.SGD(shuffle=shuffle).train(bolt.stream(feed(), dtype="float32"))
    assert evaluate(model, X, y)["accuracy"] > 0.9 and model.w.dtype == np.float32


def test_class_weights_are_of_the_whole_file(small_chunks):
    data, sgd = saved(), bolt.SGD(class_weight="balanced", shuffle=False)
    with _quietly():
        weights = [
            sgd.train(rows).training.class_weights for rows in (data, bolt.stream("rows.svm"))
        ]
    assert weights[0] == pytest.approx(weights[1])
    with pytest.raises(bolt.DataError, match="class_weight names 7"):
        bolt.SGD(class_weight={7: 2}).train(bolt.stream("rows.svm"))


def test_a_cache_never_drops_labels(write):
    with pytest.raises(bolt.DataError, match="line 2: the row has no label"):
        bolt.stream(write("1 1:1\n2:1\n")).save_cache("c.rows")


def test_an_exact_trainer_refuses_a_stream_that_does_not_fit(monkeypatch):
    monkeypatch.setattr("bolt.data.source.memory_left", lambda: 1000)
    monkeypatch.setattr("bolt.data.source.WHOLE_BYTES", 1000)
    with pytest.raises(MemoryError, match="use an online trainer"):
        bolt.LinearSVM().train(bolt.stream([problem()] * 3))


def test_a_lasting_cache_is_used_until_it_is_stale(write):
    data = saved()
    assert bolt.stream("rows.svm", cache="c.rows").count() == len(data)
    made = Path("c.rows").stat().st_ino
    bolt.SGD().train(bolt.stream("rows.svm", cache="c.rows"))
    assert Path("c.rows").stat().st_ino == made
    write("1 1:1\n2 2:1\n", "rows.svm")
    with pytest.warns(bolt.DataWarning, match="has changed since"):
        bolt.load("c.rows")
    assert bolt.stream("rows.svm", cache="c.rows").count() == 2
    write(open_bytes("c.rows")[:-1], "c.rows")
    with pytest.raises(bolt.DataError, match="cut short"):
        bolt.load("c.rows")
    assert bolt.stream("rows.svm", cache="c.rows").count() == 2
    with pytest.raises(FileExistsError, match="will not replace"):
        bolt.stream("c.rows", cache="rows.svm").count()


def test_a_damaged_cache_never_crashes(write):
    saved(50)
    bolt.stream("rows.svm").save_cache("c.rows")
    whole, rng, refused = open_bytes("c.rows"), np.random.default_rng(0), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(8, 1200)] = rng.choice([0, 255, ord("9"), ord("-")])
        write(bytes(damaged), "d.rows")
        for read in (bolt.load, bolt.stream):
            try:
                with _quietly():
                    bolt.SGD(epochs=1).train(read("d.rows"))
            except bolt.DataError:
                refused += 1
    assert refused > 200


@pytest.mark.parametrize("place", np.linspace(0.01, 0.999, 12))
def test_one_changed_bit_of_a_cache_is_noticed(small_chunks, write, place):
    saved()
    bolt.stream("rows.svm").save_cache("c.rows")
    content = bytearray(open_bytes("c.rows"))
    content[int(place * len(content)) // 8 * 8] ^= 1  # a number's last bit, so it stays valid
    write(bytes(content), "c.rows")
    for read in (bolt.load, bolt.stream):
        with pytest.raises(bolt.DataError, match="row cache"):
            bolt.SGD(epochs=1).train(read("c.rows"))


def test_a_changed_sign_is_noticed_on_a_page_that_two_ranges_share(write):
    bolt.stream([(np.ones((4000, 1), np.float32), np.zeros(4000))]).save_cache("c.rows")
    content = bytearray(open_bytes("c.rows"))
    content[open_cache("c.rows").sections["values"].offset + 4 * 2000 + 3] ^= 0x80
    with pytest.raises(bolt.DataError, match="damaged"):
        open_cache(write(bytes(content), "d.rows")).read([(2000, 2001), (2001, 2002)])


def _quietly():
    return warnings.catch_warnings(action="ignore", category=UserWarning)


class Dying(bolt.Checkpoint):
    """Stops the run just after a given save."""

    def __init__(self, saves):
        super().__init__("run.ckpt", 0, resume=True)
        self.saves = saves

    def save(self, model):
        super().save(model)
        self.saves -= 1
        if not self.saves:
            raise KeyboardInterrupt


@pytest.mark.parametrize("trainer", TRAINERS, ids=lambda trainer: type(trainer).__name__)
@pytest.mark.parametrize("source", ["rows.svm", "rows.gz", "rows.rows"])
def test_resuming_gives_the_uninterrupted_model(small_chunks, trainer, source):
    data = saved(1500)
    sources(data)
    stopping = {"validation": data} if getattr(trainer, "tol", None) else {}
    with _quietly():
        expected = trainer.train(bolt.stream(source), **stopping)
        for stops in range(100):  # noqa: B007
            try:
                model = trainer.train(bolt.stream(source), checkpoint=Dying(2), **stopping)
                break
            except KeyboardInterrupt:
                assert bolt.load_model("run.ckpt").n_features == 12
    assert stops
    assert_same_model(expected, model)
    assert model.history == expected.history


def test_a_checkpoint_is_never_lost_or_misused(small_chunks):
    saved()
    with pytest.raises(KeyboardInterrupt):
        bolt.SGD().train(bolt.stream("rows.svm"), checkpoint=Dying(1))
    with pytest.raises(FileExistsError, match="unfinished run"):
        bolt.SGD().train(bolt.stream("rows.svm"), checkpoint=bolt.Checkpoint("run.ckpt"))
    with pytest.raises(bolt.DataError, match="other options"):
        bolt.SGD(reg=0.1).train(bolt.stream("rows.svm"), checkpoint=Dying(9))
    with pytest.raises(bolt.DataError, match="other options"):
        bolt.SGD().train(bolt.stream("rows.svm", cache="c.rows"), checkpoint=Dying(9))
    saved(100)
    with pytest.raises(bolt.DataError, match="files that have changed"):
        bolt.SGD().train(bolt.stream("rows.svm"), checkpoint=Dying(9))


@pytest.mark.slow
def test_a_real_kill_leaves_no_temporary_file_and_resumes(tmp_path):
    saved(20_000)
    (scratch := tmp_path / "scratch").mkdir()
    main = [sys.executable, *main_with("chunks_of()")]
    train = [*main, "train", "rows.svm", "-E", "20", "--stream", "-m"]
    options = {"env": os.environ | {"TMPDIR": str(scratch)}, "stdout": subprocess.DEVNULL}
    subprocess.run([*train, "whole.bolt"], check=True, **options)
    killed = [*train, "m.bolt", "--checkpoint-every", "0", "--progress"]
    with subprocess.Popen(killed, stderr=subprocess.PIPE, **options) as process:
        assert b"progressive loss" in process.stderr.readline()
        next(line for line in process.stderr if line.startswith(b"epoch 3"))
        time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not list(scratch.iterdir())
    subprocess.run([*train, "m.bolt", "--resume"], check=True, **options)
    assert_same_model(bolt.load_model("whole.bolt"), bolt.load_model("m.bolt"))
    assert not (tmp_path / "m.bolt.checkpoint").exists()


def test_a_full_disk_is_a_clear_error(tmp_path):
    saved()

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    text = open_bytes("rows.svm").decode()
    for line in ("train - --stream", "convert - rows.rows"):
        result = command(*line.split(), input=text, preexec_fn=fill)
        assert result.returncode == 1 and "no room for the row cache" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["rows.svm"]


@pytest.mark.parametrize("file", ["rows.svm", "rows.gz", "rows.rows", "-"])
@pytest.mark.slow
def test_the_command_line_streams_what_would_not_fit(file):
    sources(saved())
    for memory, streams in ((10**9, False), (10**5, True)):
        line = f"train {file} --json --cost 1 -t rows.svm"
        facts = json.loads(
            python(
                *main_with(f"free_memory({memory})"),
                *line.split(),
                input=open_bytes("rows.svm").decode(),
            ).stdout
        )
        assert ("--stream" in facts["flags"]) == streams and "-r 0.00025" in facts["flags"]
        assert facts["rows"] == 4000 and facts["test"]["accuracy"] > 0.8


@pytest.mark.slow
def test_memory_does_not_grow_with_the_stream(chunk_bytes):
    chunk_bytes(1 << 20)
    X, y = problem(10_000, dtype=np.float32)
    peaks = []
    for batches in (20, 200):
        tracemalloc.start()
        bolt.SGD(epochs=1).train(bolt.stream(itertools.repeat((X, y), batches)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 15e6 < 200 * X.nbytes / 5
