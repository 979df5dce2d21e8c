"""Faults that users of other tools have reported, tried through the command line.

`test_behaviour.py` and `test_svmlight.py` try them through the library.
"""

import bz2
import gzip
import json
import lzma
import os
import pickle
import resource
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_model, command, problem, python

import bolt
from bolt.data.transform import through

ONLINE = ["sgd", "pegasos", "ova", "avgperc", "maxent", "adagrad", "ftrl", "pa", "mlp"]
TRAINERS = [
    *(f"-c {name} -E 3" for name in ONLINE),
    "-c sgd -E 3 --stream",
    "-c svm",
    "-c logistic",
    "",
]
each_trainer = pytest.mark.parametrize("flags", TRAINERS)
X, Y = problem(200, dtype=np.float32)


@pytest.fixture
def run(run):
    bolt.save_svmlight("train.svm", X, Y)
    return run


def trained(run, flags, text=None):
    if text is not None:
        Path("train.svm").write_text(text)
    run(f"train train.svm -m m.bolt {flags}")
    return bolt.load_model("m.bolt")


def assert_same_scores(one, other, tolerance):
    np.testing.assert_allclose(
        one.decision_function(X), other.decision_function(X), tolerance, 10 * tolerance
    )


def lines_of(rows, labels, form="{0}:{1!r}".format):
    pairs = (" ".join(form(j, float(x)) for j, x in enumerate(row) if x) for row in rows)
    return [f"{label} {row}\n" for label, row in zip(labels, pairs, strict=True)]


@each_trainer
def test_unsorted_and_repeated_indices_and_stored_zeros(run, flags):
    halves = lines_of(X / 2, Y, "{0}:{1!r} 0:0 {0}:{1!r}".format)
    clean = trained(run, flags)
    assert_same_scores(clean, trained(run, flags, "".join(halves)), 1e-3)


@each_trainer
def test_labels_come_back_as_given(run, flags):
    for names in (["-1", "1"], ["1", "2"]):
        trained(run, flags, "".join(lines_of(X, np.take(names, Y))))
        assert np.mean(np.array(run("predict m.bolt train.svm").split()) == np.take(names, Y)) > 0.7


@pytest.mark.parametrize("names", [["no", "yes"], ["false", "true"]])
@pytest.mark.parametrize("flags", ["", "-c sgd", "--stream"])
def test_text_and_truth_labels_come_back_as_given(run, flags, names):
    Path("t.csv").write_text(
        "x,y\n" + "".join(f"{y + k / 999},{names[y]}\n" for k, y in enumerate(Y))
    )
    run(f"train t.csv --label y -m m.bolt {flags}")
    assert run("predict m.bolt t.csv").split()[1:] == np.take(names, Y).tolist()


@each_trainer
def test_one_class_no_rows_and_no_features(run, flags):
    for text, cause in [
        ("1 1:1\n" * 9, "one class"),
        ("", "no rows"),
        ("1\n2\n" * 9, "no features"),
    ]:
        Path("bad.svm").write_text(text)
        assert cause in run(f"train bad.svm -m m.bolt {flags}", fails=True)
    assert not Path("m.bolt").exists()


@pytest.mark.parametrize("name", ONLINE)
def test_incremental_training_takes_one_class_a_new_class_and_a_new_column(run, name):
    start = trained(run, f"-c {name} -E 1")
    Path("one.svm").write_text("1 1:1\n")
    Path("new.svm").write_text("7 40:1\n" * 30)
    run("train one.svm --from m.bolt -m more.bolt")
    run("train new.svm --from more.bolt -m more.bolt")
    model = bolt.load_model("more.bolt")
    assert (model.classes.tolist(), model.n_features) == ([0, 1, 7], 41) and start.n_features == 12


@pytest.mark.parametrize("flags", TRAINERS[:-1])
def test_weights_are_honoured_and_zero_changes_nothing(run, flags):
    plain, lines = trained(run, flags), lines_of(X, Y)
    assert_same_scores(plain, trained(run, flags, "".join([*lines, "5 cost:0 1:99\n"])), 1e-4)
    by_class = trained(run, f"{flags} --class-weight 1=3", "".join(lines))
    by_row = trained(run, flags, "".join(lines_of(X, np.take(["0", "1 cost:3"], Y))))
    assert_same_scores(by_class, by_row, 1e-4)
    assert not np.allclose(by_row.decision_function(X), plain.decision_function(X))


def test_for_an_exact_solver_a_weight_is_as_many_copies(run):
    flags, lines = "-c svm --tol 1e-9 --float64", lines_of(X, Y)
    weighted = "".join(line.replace(" ", " cost:2 ", 1) for line in lines[:50]) + "".join(
        lines[50:]
    )
    assert_same_model(
        trained(run, flags, "".join(lines + lines[:50])), trained(run, flags, weighted), 1e-3
    )


def test_no_reg_and_a_huge_reg(run):
    assert np.abs(trained(run, "-c sgd -r 0").w).max() > 0.1
    assert np.abs(trained(run, "-c sgd -r 1e12").w).max() < 1e-6
    assert "reg" in run("train train.svm -c pegasos -r 0", fails=True)


@pytest.mark.parametrize("flags", ["-c sgd -l squared", "-c adagrad -l squared", ""])
def test_large_features_and_targets(run, flags):
    rows, targets = problem(200, classes=None)
    trained(run, flags, "".join(lines_of(5000 * rows, 2e5 * targets)))
    assert json.loads(run("eval m.bolt train.svm --json"))["r2"] > 0.9


def test_rows_sorted_by_class_from_any_source(run):
    rows, labels = problem(3000)
    order = labels.argsort()
    text = "".join(lines_of(rows[order], labels[order])).encode()
    Path("sorted.svm").write_bytes(text)
    Path("sorted.gz").write_bytes(gzip.compress(text, 1))
    shuffled = np.mean(bolt.SGD().train(rows, labels).predict(rows) == labels)
    for source in ("sorted.svm", "sorted.svm --stream", "sorted.gz --stream", "- --stream"):
        run(f"train {source} -c sgd -m m.bolt", stdin=text)
        assert json.loads(run("eval m.bolt sorted.svm --json"))["accuracy"] > shuffled - 0.005


def test_other_batches_and_a_save_between_them_give_the_same_model(run):
    flags, lines = "--no-shuffle --schedule open --step 0.1 -n l1 --average -E 1", lines_of(X, Y)
    whole = trained(run, flags)
    trained(run, flags, "".join(lines[:70]))
    assert_same_model(whole, trained(run, "--from m.bolt", "".join(lines[70:])), 1e-5)


@pytest.mark.parametrize("flags", ["-c sgd -l log", "-c maxent", "-c ova -l log"])
def test_probabilities_of_extreme_scores(run, flags):
    trained(run, flags, "".join(lines_of(*problem(200, classes=2 if "sgd" in flags else 3))))
    answers = run("predict m.bolt - --proba --json", stdin=b"1 1:1e6 2:1e6\n1 1:-1e6 2:-1e6\n")
    for answer in map(json.loads, answers.splitlines()):
        chances = [value for value in answer.values() if isinstance(value, list)] or [
            [*answer.values()][1:]
        ]
        assert np.sum(chances) == pytest.approx(1)


@each_trainer
def test_a_test_file_may_be_wider_or_narrower(run, flags):
    trained(run, flags)
    before = Path("m.bolt").read_bytes()
    narrow = run("predict m.bolt - --scores", stdin=b"1 1:2\n")
    assert run("predict m.bolt - --scores", stdin=b"1 1:2 2000000000:5\n") == narrow
    assert Path("m.bolt").read_bytes() == before


def test_incremental_training_keeps_a_pipelines_features(run):
    Path("a.txt").write_text("__label__a red sky\n__label__b blue sea\n" * 20)
    Path("b.txt").write_text("__label__a red red rose\n__label__b green sea\n" * 20)
    run("train a.txt -c sgd -m a.bolt")
    run("train b.txt --from a.bolt -m b.bolt")
    first, second = (bolt.load_model(name) for name in ("a.bolt", "b.bolt"))
    for one, other in zip(
        *(through(m.features, ["red sea rose"]) for m in (first, second)), strict=True
    ):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize(
    "verb", ["predict {} train.svm", "inspect {}", "train train.svm --from {}"]
)
def test_a_truncated_altered_or_foreign_model(run, verb):
    model = trained(run, "-c sgd -E 1")
    whole = Path("m.bolt").read_bytes()
    for content in (whole[:-1], whole.replace(b"hinge", b"huber"), pickle.dumps(model), b""):
        Path("bad.bolt").write_bytes(content)
        error = run(verb.format("bad.bolt"), fails=True)
        assert "bad.bolt is truncated or altered" in error or "is not a Bolt model" in error


def test_a_full_disk_leaves_the_old_model(run):
    trained(run, "-c sgd -E 1")
    before = Path("m.bolt").read_bytes()
    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (500, 500))
    result = command("train", "train.svm", "-c", "sgd", "-m", "m.bolt", preexec_fn=full)
    assert result.returncode == 1 and "m.bolt" in result.stderr
    assert Path("m.bolt").read_bytes() == before and not list(Path().glob(".bolt-*"))


@pytest.mark.slow
def test_numba_compiles_on_a_full_disk(tmp_path):
    code = (
        "from bolt_backends import datatypes, registry; from bolt_backends.loops import shuffle\n"
        "print(registry.get_backend('numba').bind(shuffle.scramble, datatypes.FLOAT32)(0))"
    )
    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert python("-c", code, preexec_fn=full, env=settings).stdout == "0\n"


CLEAN = b"1 0:0.5 3:2\n-1 2:1\n2\n"
FORMS = {
    "comments": b"# c\n\n+1\t0:.5  3:2. # c\r\n-1.0 2:1e0\r\n\r\n2",
    "a mark, unsorted and repeated": b"\xef\xbb\xbf1 3:1 0:0.50000000000000000001 3:1\n-1 2:1\n2\n",
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "padded xz": lzma.compress(CLEAN[:9]) + bytes(8) + lzma.compress(CLEAN[9:]) + bytes(4),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_svmlight_from_a_file_and_a_pipe(run, form):
    clean = trained(run, "-c sgd", CLEAN.decode())
    Path("form").write_bytes(FORMS[form])
    for source in ("form", "form --stream", "-"):
        run(f"train {source} -c sgd -m form.bolt", stdin=FORMS[form])
        assert_same_model(clean, bolt.load_model("form.bolt"))


@pytest.mark.parametrize(
    "token", ["1:nan", "1:inf", "3:", "-1:2", "2:1,5", "1:0.52:0.3", "1:1e39", "2147483647:1"]
)
def test_every_command_names_the_file_the_line_and_the_token(run, token):
    trained(run, "-c sgd -E 1")
    Path("bad.svm").write_text(f"0 1:1\n1 2:1\n1 {token}\n")
    readers = [
        "train {}",
        "train {} --stream",
        "train train.svm -c sgd -t {}",
        "cv {}",
        "convert {} a.rows",
    ]
    for line in [*readers, "predict m.bolt {}", "eval m.bolt {}"]:
        assert f"bad.svm, line 3: {token!r}" in run(line.format("bad.svm"), fails=True)


@pytest.mark.parametrize("stream", ["", "--stream"])
def test_a_line_that_starts_with_a_pair_a_header_and_a_cut_archive(run, stream):
    trained(run, "-c sgd -E 1")
    assert len(run("predict m.bolt -", stdin=b"3:0.5 4:1\n").split()) == 1
    for content, cause in [
        (b"1:0.5 4:1\n2:1 3:1\n", "--label-weights"),
        (b"3 5 4\n1,2 1:1\n 2:1\n", "says 3 rows, but there are 2"),
        (gzip.compress(CLEAN)[:-5], "truncated or damaged archive"),
    ]:
        Path("bad").write_bytes(content)
        assert cause in run(f"train bad -c sgd {stream}", fails=True)
