"""Bolt on a real cluster: three worker processes, on loopback."""

import gzip
import json
import os
import shlex
import signal
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import (
    assert_same_model,
    command,
    dense,
    loopback_client,
    problem,
    python,
    untidy_forms,
)

import bolt
from bolt.data import synthetic
from bolt.data.transform import through
from bolt.features import BagOfWords, Columns, HashText, RandomFourier, Standardize, TfIdf
from bolt.metrics import evaluate, objective

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402
import pandas as pd  # noqa: E402
import psutil  # noqa: E402

import bolt.distributed as on  # noqa: E402
from bolt.cli import bolt as cli  # noqa: E402
from bolt.distributed import cluster, online, sums  # noqa: E402

WORKERS = 3


@pytest.fixture(scope="module", autouse=True)
def client():
    with loopback_client(WORKERS) as client:
        yield client


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def split_badly(X, y, cuts=(0.01, 0.2, 0.3)):
    """Write uneven files of rows sorted by label, and an empty one. Return all their rows."""
    order = np.argsort(y, kind="stable")
    for k, own in enumerate(np.split(order, [round(cut * len(y)) for cut in cuts])):
        bolt.save_svmlight(f"part{k}.svm", X[own], y[own])
    Path("part9.svm").touch()
    Path("all.svm").write_bytes(b"".join(p.read_bytes() for p in sorted(Path().glob("part*"))))
    return bolt.load("all.svm")


def with_rare_columns(classes, rows=400):
    """Return rows whose last columns only the highest labels have, beyond many unused ones."""
    X, y = problem(rows, classes=classes)
    rare = (y == y.max())[:, None] * np.random.default_rng(0).normal(size=(rows, 2))
    return sp.csr_array(np.hstack([X, np.zeros((rows, 100)), rare])), y


def assert_same_optimum(model, expected, tol=1e-4):
    found, wanted = model.solution, expected.solution
    assert found.converged and found.relative_gap <= tol
    assert found.objective - found.gap <= wanted.objective * (1 + 1e-9)
    assert wanted.objective - wanted.gap <= found.objective * (1 + 1e-9)
    assert model.training.options == expected.training.options
    assert type(model.w) is type(expected.w) and model.w.shape == expected.w.shape


def run(line, capfd):
    cli.main(shlex.split(line), standalone_mode=False)
    return capfd.readouterr().out


@pytest.mark.parametrize(
    ("trainer", "classes", "largest_matrix"),
    [
        (bolt.LogisticRegression(class_weight="balanced"), 2, 1024),
        (bolt.LogisticRegression(), 4, 1024),
        (bolt.LogisticRegression(0.1), 4, 20),
        (bolt.LogisticRegression(0.1, class_weight={0: 0, 1: 2}), 3, 0),
        (bolt.LogisticRegression(0.2, "l1"), 3, 1024),
        (bolt.LogisticRegression(0.1, "l1", bias=False), 2, 0),
        (bolt.OVA(bolt.LinearSVM(bias_scale=2.0)), 2, 1024),
        (bolt.Ridge(), None, 0),
        (bolt.LinearSVR(epsilon=0.1), None, 1024),
        (bolt.LogisticRegression(0.1, bias_scale=0.1), 2, 1024),
    ],
)
def test_exact_solvers_reach_one_machines_optimum(trainer, classes, largest_matrix, monkeypatch):
    monkeypatch.setattr(sums, "LARGEST_MATRIX", largest_matrix)
    data = split_badly(*with_rare_columns(classes))
    model, expected = on.train("part*.svm", trainer=trainer), trainer.train(data)
    assert_same_optimum(model, expected)
    assert objective(model, data) == pytest.approx(objective(expected, data), rel=2e-4)


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    X, y = synthetic.rcv1(45_000)
    X = X[:, :1500]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(where := tmp_path_factory.mktemp("documents"))
        return where / "part*.svm", split_badly(X[:25_001], y[:25_001]), X[25_001:], y[25_001:]


@pytest.mark.parametrize(
    "trainer",
    [
        bolt.SGD(reg=1e-4, epochs=3),
        bolt.SGD("log", "elasticnet", epochs=3, average=True),
        bolt.FTRL(epochs=1),
    ],
)
def test_online_trainers_match_one_machine_on_sorted_uneven_files(trainer, documents):
    files, data, X, y = documents
    model, expected = on.train(files, trainer=trainer), trainer.train(data)
    assert np.mean(model.predict(X) == y) > np.mean(expected.predict(X) == y) - 0.003
    assert model.training.clock.steps == expected.training.clock.steps
    assert model.history[-1].rows == len(data)
    assert model.history[-1].loss == pytest.approx(expected.history[-1].loss, rel=0.1)


def test_teams_take_turns_and_no_row_is_left_out(monkeypatch):
    monkeypatch.setattr(online, "MOST_COPIES", 1)
    monkeypatch.setattr(online, "FEWEST_ROWS", 10)
    X, y = sp.eye_array(101, format="csr"), np.arange(101) % 2
    split_badly(X, y)
    model = on.train("part*.svm", trainer=bolt.SGD("log", epochs=1, bias=False))
    assert (np.sign(model.w) == 2 * y - 1).all() and model.training.clock.steps == 101


@pytest.mark.parametrize("workers", [1, 2, 8, 9, 17, 100])
def test_a_large_cluster_merges_few_copies_and_fills_most_workers(workers):
    teams = online.Teams.of({f"w{k}": 1 for k in range(workers)}, 10**8, 1)
    assert min(workers, 4) <= teams.copies <= online.MOST_COPIES
    assert len(teams.homes) % teams.copies == 0
    assert online.Teams.of(dict.fromkeys(teams.homes, 1), 30_000, 1).copies <= 3
    assert len(set(teams.homes)) >= 0.85 * workers


BOTH_KINDS = pytest.mark.parametrize(
    "trainer", [bolt.SGD("log", epochs=3), bolt.LogisticRegression(tol=1e-10)], ids=["sgd", "exact"]
)


def in_blocks(first, second):
    rows = da.zeros((120, 12), chunks=(60, 12))
    return rows.map_blocks(lambda _, block_id: (first, second)[block_id[0]], dtype=float)


@BOTH_KINDS
def test_every_form_of_a_block_gives_one_model(trainer):
    X, y = problem()
    expected = on.train(da.from_array(X, 60), y, trainer=trainer)
    forms = list(zip(untidy_forms(X[:60]), untidy_forms(X[60:]), strict=True))
    for first, second in [(0, 5), (1, 2), (4, 3)]:
        rows = in_blocks(forms[first][0], forms[second][1])
        assert_same_model(expected, on.train(rows, y, trainer=trainer), 1e-6)
    broken = sp.csr_array(X[60:])
    broken.indices[broken.indptr[7]] = 10**6
    for call in (partial(on.train, label=y, trainer=trainer), partial(on.predict, expected)):
        with pytest.raises(bolt.DataError, match="in partition 1, row 7"):
            call(in_blocks(sp.csr_array(X[:60]), broken))
    with pytest.raises(bolt.DataError, match="11 columns"):
        on.predict(expected, da.from_array(X[:, 1:], 60))


@BOTH_KINDS
def test_weights_are_honoured_and_zero_changes_nothing(trainer):
    X, y = problem()
    rows, weights = da.from_array(X, 60), 1 + 2 * y
    by_class = on.train(rows, y, trainer=replace(trainer, class_weight={1: 3}))
    assert_same_model(by_class, on.train(rows, y, weight=weights, trainer=trainer), 1e-6)
    rows = da.from_array(np.r_[99 * X[:1], X], ((61, 60), 12))
    found = on.train(rows, np.r_[5, y], weight=np.r_[0, weights], trainer=trainer)
    assert_same_model(by_class, found, 1e-6)


@BOTH_KINDS
@pytest.mark.parametrize("names", [[-1, 1], [False, True], ["no", "yes"]])
def test_labels_come_back_as_given_and_extreme_scores_have_probabilities(trainer, names):
    X, codes = problem()
    y, rows = np.take(names, codes), da.from_array(X, 60)
    model = on.train(rows, y, trainer=trainer)
    found = on.predict(model, rows).compute()
    assert found.dtype == y.dtype and np.mean(found == y) > 0.85
    np.testing.assert_allclose(on.predict(model, 1e6 * rows, method="predict_proba").sum(1), 1)


@pytest.mark.parametrize("trainer", [bolt.SGD("squared", reg=0, epochs=9), bolt.Ridge(), None])
def test_large_features_and_targets(trainer):
    X, y = problem(200, classes=None)
    split_badly(5000 * X, 2e5 * y)
    assert on.evaluate(on.train("part*.svm", trainer=trainer), "part*.svm")["r2"] > 0.9


def test_incremental_training_through_a_pipeline_a_save_and_ctrl_c():
    def interrupt(*progress):
        raise KeyboardInterrupt

    frame, sgd = reviews(), bolt.SGD(epochs=2)
    model = bolt.Pipeline(HashText(), TfIdf(), sgd).train(frame["review"], frame["mood"])
    model.save("m.bolt")
    loaded, parts = bolt.load_model("m.bolt"), dd.from_pandas(frame[:40], 2)  # of one class
    carry_on = partial(on.train, parts["review"], parts["mood"], trainer=sgd)
    with pytest.raises(KeyboardInterrupt):
        carry_on(model=model, progress=interrupt)
    assert_same_model(model, loaded)
    assert_same_model(carry_on(model=model), carry_on(model=loaded))
    first = through(bolt.load_model("m.bolt").features, ["w1 is2"])
    np.testing.assert_array_equal(through(model.features, ["w1 is2"]).values, first.values)


def test_svmlight_in_every_form_and_wider_or_narrower(write):
    write(gzip.compress(b"\xef\xbb\xbf# c\r\n+1\t3:1 0:.5 3:1\r\n"), "part0.svm.gz")
    write("-1 qid:7 2:1e0\n\n-1", "part1.svm")
    trainer = bolt.LogisticRegression(tol=1e-10)
    model = on.train("part*", trainer=trainer)
    assert_same_model(model, trainer.train(bolt.load(write("1 0:0.5 3:2\n-1 2:1\n-1\n"))), 1e-4)
    files = [write("0:2\n", "narrow.svm"), write("0:2 2000000000:5\n", "wide.svm")]
    narrow, wide = on.predict(model, files, method="decision_function").compute()
    assert narrow == wide


@pytest.mark.parametrize("step", [Standardize(), TfIdf(), TfIdf(contrast=True)])
def test_a_row_of_weight_zero_changes_no_step(step):
    X, y = problem()
    pipeline = bolt.Pipeline(step, bolt.LogisticRegression(tol=1e-10))
    rows = da.from_array(np.abs(np.r_[99 + X[:1], X]), ((1, 60, 60), 12))
    found = on.train(rows, np.r_[1, y], weight=np.r_[0, np.ones(120)], trainer=pipeline)
    assert_same_model(found, pipeline.train(np.abs(X), y), 1e-4)


def test_the_clients_folder_is_no_pattern(monkeypatch):
    for folder, text in [("run1", "7 1:1\n8 2:1\n"), ("run[1]", "1 1:1\n2 2:1\n")]:
        Path(folder).mkdir()
        Path(folder, "a.svm").write_text(text)
    monkeypatch.chdir("run[1]")
    for name in ("*.svm", "a.svm"):
        assert on.train(name, trainer=bolt.LogisticRegression()).classes.tolist() == [1, 2]


def test_another_version_is_a_clear_error(client):
    def pretend(version):
        import bolt

        bolt.__version__ = version

    def change_a_worker(*progress):
        client.run(pretend, "0.1.9", workers=[worker])

    split_badly(*problem())
    worker = min(client.nthreads())
    try:
        with pytest.raises(ValueError, match=r"a worker has Bolt 0\.1\.9"):  # as if it joined late
            on.train("part*.svm", trainer=bolt.Ridge(), progress=change_a_worker)
        with pytest.raises(ValueError, match=f"worker {worker} has Bolt 0.1.9, and the client has"):
            on.train("part*.svm")
    finally:
        client.run(pretend, bolt.__version__)


def test_arrays_with_weights_and_text_labels():
    X, codes = problem(300, classes=3)
    y, weights = np.array(["ant", "bee", "cicada"])[codes], np.arange(300) % 3
    rows, trainer = da.from_array(X, ((100, 0, 150, 50), 5)), bolt.LogisticRegression(tol=1e-10)
    model = on.train(rows, da.from_array(y, 70), weight=weights, trainer=trainer)
    assert_same_model(model, trainer.train(X, y, weights), 1e-4)
    np.testing.assert_array_equal(on.predict(model, rows).compute(), model.predict(X))
    chances = on.predict(model, rows, method="predict_proba")
    assert chances.shape == (300, 3)
    np.testing.assert_allclose(chances.compute(), model.predict_proba(X))
    found = on.evaluate(model, rows.map_blocks(sp.csr_matrix), y, weight=weights)
    assert_same_metrics(found, evaluate(model, X, y, weights))


def assert_same_metrics(found, expected):
    assert list(found) == list(expected)
    for name, value in expected.items():
        assert found[name] == (pytest.approx(value) if isinstance(value, float) else value), name


@pytest.mark.parametrize("classes", [None, 2, 7])
def test_metrics_are_those_of_one_machine(classes, monkeypatch):
    monkeypatch.setattr(cluster, "BRANCHES", 2)  # so that three workers make a tree
    X, y = with_rare_columns(classes)
    data = split_badly(X, y if classes else y + 1e6)
    model = (bolt.LogisticRegression() if classes else bolt.Ridge()).train(data)
    assert_same_metrics(on.evaluate(model, "part*.svm"), evaluate(model, data))
    np.testing.assert_allclose(on.predict(model, "part*.svm"), model.predict(data), 1e-11)


def test_several_labels_in_only_some_files(write):
    lines = ["1 1:1\n2 2:1\n" * 9, "1,3 1:1 3:1\n3 3:1\n" * 5]
    for k, text in enumerate(lines):
        write(text, f"part{k}.svm")
    data, trainer = bolt.load(write("".join(lines))), bolt.LogisticRegression()
    model = on.train("part*.svm", trainer=trainer)
    assert_same_optimum(model, trainer.train(data))
    assert on.predict(model, "part*.svm").compute().tolist() == list(data.y)
    assert_same_metrics(on.evaluate(model, "part*.svm"), evaluate(model, data))
    assert on.train("part*.svm", trainer=bolt.SGD(epochs=4)).predict(data) == data.y


def test_huge_column_numbers(write):
    write("1 2000000000:1\n" * 5, "part0.svm"), write("-1 7:1\n" * 5, "part1.svm")
    for trainer in (bolt.LinearSVM(), bolt.AdaGrad(epochs=2)):
        model = on.train("part*.svm", trainer=trainer)
        assert model.n_features == 2_000_000_001 and model.w.nnz == 2
        assert on.evaluate(model, "part*.svm")["accuracy"] == 1


def reviews(rows=240):
    rng = np.random.default_rng(0)
    moods = np.sort(rng.choice(["1", "2", "other"], rows))
    sizes = rng.normal(1e4, 5, rows) + 4 * (moods == "2")
    texts = [
        f"w{rng.integers(9)} w{rng.integers(40)} is{m if rng.random() < 0.7 else ''}" for m in moods
    ]
    sizes[rows - 9 :] = np.nan
    return pd.DataFrame({"review": texts, "size": sizes, "mood": moods})


def test_a_pipeline_is_fitted_on_all_the_parts():
    frame = reviews()
    blocks = [
        ("review", [HashText(), TfIdf(min_rows=2)]),
        ("review", BagOfWords(min_count=5)),
        ("size", Standardize()),
    ]
    pipeline = bolt.Pipeline(Columns(blocks), bolt.LogisticRegression(tol=1e-10))
    expected, parts = pipeline.train(frame, frame["mood"]), dd.from_pandas(frame, 3)
    model = on.train(parts, parts["mood"], trainer=pipeline)
    assert_same_model(model, expected, 1e-3)
    assert set(model.names.values()) == set(expected.names.values())
    assert (
        on.evaluate(model, parts)["accuracy"]
        == evaluate(expected, frame, frame["mood"])["accuracy"]
    )

    text = bolt.Pipeline(HashText(), TfIdf(), bolt.SGD(epochs=3))
    model = on.train(parts["review"], parts["mood"], trainer=text)
    assert on.predict(model, parts["review"]).compute().tolist() == list(
        model.predict(frame["review"])
    )


def test_non_linear_steps():
    X = np.random.default_rng(0).normal(size=(600, 2))
    split_badly(X, (np.hypot(*X.T) > 1.2).astype(int))
    pipeline = bolt.Pipeline(Standardize(), RandomFourier(64), bolt.LinearSVM(10))
    model = on.train("part*.svm", trainer=pipeline)
    assert on.evaluate(model, "part*.svm")["accuracy"] > 0.95
    model = on.train("part*.svm", features="poly", trainer=bolt.LogisticRegression())
    assert on.evaluate(model, "part*.svm")["accuracy"] > 0.95


def test_incremental_training_grows_the_model_and_bad_input_leaves_it(write):
    X, y = with_rare_columns(3)
    sgd, known = bolt.SGD("log", epochs=3), y < 2
    model = sgd.train(X[known][:, :12], y[known])
    data, before = split_badly(X, y), dense(model.w).copy()
    with pytest.raises(bolt.DataError, match=r"bad\.svm, line 2"):
        on.train(["part0.svm", write("1 1:1\n0 2:x\n", "bad.svm")], trainer=sgd, model=model)
    np.testing.assert_array_equal(model.w, before)
    assert on.train("part*.svm", trainer=sgd, model=model) is model
    assert model.w.shape == (114, 3) and model.training.epochs == 6
    assert evaluate(model, data)["accuracy"] > 0.8

    solved = bolt.LogisticRegression().train(data)
    on.train("part*.svm", trainer=bolt.LogisticRegression(), model=solved)
    assert solved.solution.iterations <= 1


def test_a_fit_that_is_worse_than_a_constant_is_a_warning():
    X, y = problem(classes=None)
    split_badly(X, y + 1000)
    with pytest.warns(bolt.FitWarning, match="worse than a constant"):
        on.train("part*.svm", trainer=bolt.LinearSVR(1e-4))


def test_stopping_early_and_running_out():
    data = split_badly(*with_rare_columns(2))
    model = on.train("part*.svm", trainer=bolt.SGD(tol=0.5, patience=1), validation=data)
    assert len(model.history) < 5 and model.history[-1].validation_loss > 0
    with pytest.warns(bolt.FitWarning, match="used all 1 iterations"):
        on.train("part*.svm", trainer=bolt.LogisticRegression(max_iter=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trainer": bolt.PEGASOS()}, "PEGASOS cannot train on a cluster"),
        ({"trainer": bolt.Pipeline(Standardize(), bolt.MLP())}, "MLP cannot train on a cluster"),
        ({"trainer": bolt.LinearSVM(loss="hinge")}, "smooth losses, which hinge is not"),
        ({"trainer": bolt.LinearSVM(solver="dual")}, "dual descent"),
        ({"trainer": bolt.SGD(shuffle=False)}, "needs shuffle"),
    ],
)
def test_what_a_cluster_cannot_do_is_refused_before_reading(options, message):
    with pytest.raises(ValueError, match=message):
        on.train("missing*.svm", **options)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["", "# nothing\n"], "no rows"),
        (["1 1:1\n", "1 2:1\n"], "only one class"),
        (["1\n", "2\n"], "no features"),
        (["1 cost:0 1:1\n", "2 cost:0 1:1\n"], "every row has weight 0"),
        (["1 1:1\n", "2 1:1\n2 1:nan\n"], r"part1\.svm, line 2"),
        (["1 1:1\n", "2 1:1\n3:1\n"], r"part1\.svm, line 2: the row has no label"),
        (["1 1:1\n", "__label__a some words\n"], "different formats"),
        (["".join(f"{k}.5 1:1\n" for k in range(30))], "different numbers"),
    ],
)
def test_bad_files(texts, message, write):
    for k, text in enumerate(texts):
        write(text, f"part{k}.svm")
    with pytest.raises(bolt.DataError, match=message):
        on.train("part*.svm", trainer=bolt.SGD())


def test_other_bad_input(write):
    X, y = problem()
    X[47, 2] = np.nan
    with pytest.raises(bolt.DataError, match="in partition 1, row 7 has NaN in column 2"):
        on.train(da.from_array(X, 40), y, trainer=bolt.SGD())
    with pytest.raises(bolt.DataError, match="120 rows, but 119"):
        on.train(da.from_array(X, 40), y[1:])
    with pytest.raises(TypeError, match="not ndarray"):
        on.train(X, y)
    with pytest.raises(FileNotFoundError):
        on.train("missing*.svm")
    files = on.Files(write("1 1:1\n1 oops\n2 2:1\n"), skip_bad_lines=True)
    with pytest.warns(bolt.DataWarning, match="skipped 1 bad line"):
        on.train(files, trainer=bolt.LinearSVM())


def test_a_file_that_changes_under_a_run_is_an_error(client, write):
    source = on.partitions.partitions_of(cluster.Cluster(client), write("1 1:1\n"))
    write("1 1:1\n2 2:1\n")
    with pytest.raises(bolt.DataError, match="has changed"):
        on.shards.Shards(source)


def test_the_command_line(client, capfd):
    where = f"--scheduler {client.scheduler.address}"
    X, y = problem(400, 5, classes=3)
    split_badly(1e3 * X, y)
    done = command(*shlex.split(f"train part*.svm {where} -m m.bolt -t all.svm --json"))
    assert (done.returncode, done.stderr) == (0, "")
    facts = json.loads(done.stdout)
    assert facts["rows"] == 400 and facts["test"]["accuracy"] > 0.75
    run(f"train part*.svm {facts['flags']} -m again.bolt", capfd)
    assert_same_model(bolt.load_model("m.bolt"), bolt.load_model("again.bolt"))
    for line in ("predict m.bolt part*.svm --top 2 --proba", "eval m.bolt part*.svm"):
        assert run(f"{line} {where}", capfd) == run(line, capfd) != ""


def test_tables_on_the_command_line(client, capfd):
    """The first file's labels all look like numbers, and the last has lost a column."""
    where, frame = f"--scheduler {client.scheduler.address}", reviews()
    frame[:0].to_csv("part0.csv", index=False)
    frame[:30].to_csv("part1.csv", index=False)
    frame[30:-9][["mood", "size", "review"]].to_csv("part2.csv", index=False)
    frame[-9:].drop(columns="size").to_csv("rest.csv", index=False)
    line = f"train part*.csv rest.csv --label mood {where} -m m.bolt -t part2.csv --json"
    facts = json.loads(run(line, capfd))
    assert (facts["rows"], facts["text"], facts["number"]) == (240, ["review"], ["size"])
    assert facts["test"]["accuracy"] > 0.8
    assert bolt.load_model("m.bolt").classes.tolist() == ["1", "2", "other"]
    line = "predict m.bolt part*.csv --keep mood --scores"
    assert run(f"{line} {where}", capfd) == run(line, capfd) != ""


def test_bolt_listens_on_no_port(client):
    def ports():
        found = psutil.Process().net_connections()
        return {each.laddr for each in found if each.status == psutil.CONN_LISTEN}

    split_badly(*problem())
    before, during = ports(), []
    on.train("part*.svm", trainer=bolt.Ridge(), progress=lambda *_: during.append(ports()))
    assert during and all(each == before for each in during)
    assert {address.ip for address in before} == {"127.0.0.1"}


def test_dask_is_optional():
    code = """if True:
        import sys, bolt, bolt.cli
        bolt.SGD, bolt.Pipeline, bolt.train
        assert not {"dask", "distributed"} & set(sys.modules)
        sys.modules["distributed"] = None
        sys.argv = ["bolt", "train", "a.svm", "--scheduler", "tcp://127.0.0.1:1"]
        bolt.cli.main()
    """
    error = "bolt: error: a cluster needs Dask: pip install 'bolt-learn[dask]'\n"
    assert python("-c", code).stderr == error


@pytest.mark.skipif(sys.platform == "win32", reason="it closes a descriptor before starting")
def test_closed_standard_input_is_one_line():
    done = command("train", "-", preexec_fn=lambda: os.close(0))
    assert done.stderr == "bolt: error: standard input is closed; name a file\n"


def test_a_killed_worker_loses_nothing(documents, client, monkeypatch):
    """An online run starts inside an exact one, so that one death takes rows from both.

    It comes last, since the worker may not come back.
    """
    monkeypatch.setattr(cluster, "BRANCHES", 2)
    files, exact, sgd = documents[0], bolt.LogisticRegression(0.1), bolt.SGD(epochs=2)
    expected = [on.train(files, trainer=trainer) for trainer in (sgd, exact)]
    models, killed = [], []

    def kill_a_worker(*progress):
        for worker, keys in client.has_what().items():
            if not killed and {"bolt_shard", "bolt_order"} <= {k.split("-")[0] for k in keys}:
                os.kill(client.run(os.getpid)[worker], signal.SIGKILL)
                killed.append(worker)

    def run_sgd(*progress):
        if not models:
            models.append(on.train(files, trainer=sgd, progress=kill_a_worker))

    models.append(on.train(files, trainer=exact, progress=run_sgd))
    assert killed and killed[0] not in client.nthreads()
    for model, whole in zip(models, expected, strict=True):
        assert_same_model(model, whole)
