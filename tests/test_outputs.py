"""No command loses work: neither a file that exists, nor a model that it has trained."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_model, command, problem

import bolt

WRITERS = {  # each command, and the kind of file that it may replace
    "train a.svm -E 1 -m {}": "model",
    "train a.svm -E 1 --stream --checkpoint {}": "model",
    "train a.svm -E 1 --cache {}": "cache",
    "sample a.svm -n 3 -o {}": "svmlight",
    "sample a.csv -n 3 -o {}": "csv",
    "convert a.svm {}": "converted",
    "convert m.bolt {} --zero-based": "liblinear",
    "eval m.bolt a.svm --report {}": "report",
    "curve a.svm -E 1 --plot {}": "plot",
}
OTHERS = {
    "model": "other.bolt",
    "converted": "other.rows",
    "svmlight": "other.svm",
    "csv": "other.csv",
    "notes": "notes.txt",
}


@pytest.fixture(autouse=True)
def files(in_a_folder):
    X, y = problem(200)
    model = bolt.LinearSVM().train(X, y)
    table = "x,y\n" + "".join(f"{x:.3f},{label}\n" for x, label in zip(X[:, 0], y, strict=True))
    for name in ("a", "other"):
        bolt.save_svmlight(f"{name}.svm", X, y)
        Path(f"{name}.csv").write_text(table)
    for name in ("m", "other"):
        model.save(f"{name}.bolt")
    bolt.stream("other.svm").save_cache("other.rows")
    Path("notes.txt").write_text("Ring the plumber.\n")


def output_name(line):
    return "out.svg" if WRITERS[line] == "plot" else "out"


def assert_refused(run, line, name):
    before = Path(name).read_bytes()
    assert name in run(line.format(name), fails=True)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("line", WRITERS)
def test_an_output_never_replaces_a_file_of_another_kind(run, line):
    for kind, name in OTHERS.items():
        if kind != WRITERS[line]:
            assert_refused(run, line, shutil.copy(name, output_name(line)))


@pytest.mark.parametrize("line", WRITERS)
def test_an_output_never_replaces_an_input_under_another_name(run, line):
    Path(output_name(line)).symlink_to(line.split()[1])
    assert_refused(run, line, output_name(line))


@pytest.mark.parametrize("line", [line for line in WRITERS if "--checkpoint" not in line])
def test_an_output_replaces_its_own_kind(run, line):
    name = output_name(line)
    run(line.format(name))
    first = Path(name).stat().st_ino
    with Path("a.svm").open("a") as file:  # which makes a cache stale
        file.write("1 1:1\n")
    run(line.format(name))
    assert Path(name).stat().st_ino != first


def test_the_library_keeps_the_same_rule():
    model, before = bolt.load_model("m.bolt"), Path("other.rows").read_bytes()
    for write in (
        model.save,
        lambda path: bolt.save_liblinear(model, path, zero_based=True),
        lambda path: bolt.save_svmlight(path, *problem()),
        lambda path: bolt.SGD().train(bolt.stream("a.svm", cache=path)),
    ):
        with pytest.raises((FileExistsError, bolt.DataError), match=r"other\.rows"):
            write("other.rows")
    assert Path("other.rows").read_bytes() == before


RAW_LINES = {
    "states.csv --label y": ("state,y\n", "s{},{}\n"),
    "states.jsonl --label y": ("", '{{"state": "s{}", "y": {}}}\n'),
    "states.txt": ("", "__label__{1} from s{0}\n"),
    "states.vw": ("", "{1} |where s{0}\n"),
}


@pytest.mark.parametrize("source", RAW_LINES)
def test_a_raw_stream_outlives_its_checkpoints(run, source):
    header, line = RAW_LINES[source]
    states = np.random.default_rng(0).integers(50, size=1000)
    Path(source.split()[0]).write_text(header + "".join(line.format(k, k % 2) for k in states))
    train = f"train {source} --stream -c sgd -E 3"
    run(f"{train} -m plain.bolt")
    run(f"{train} -m saved.bolt --checkpoint-every 0")
    assert_same_model(bolt.load_model("plain.bolt"), bolt.load_model("saved.bolt"))
    assert not Path("saved.bolt.checkpoint").exists()


@pytest.mark.parametrize("flags", ["", "-c sgd", "-c svm", "-c sgd --stream"])
@pytest.mark.parametrize(
    ("source", "test", "content"),
    [("a.svm", "bad.svm", "1 1:1\n1 oops\n"), ("a.csv --label y", "bad.csv", "x,y\n1,1\n1,1,1\n")],
    ids=["svmlight", "csv"],
)
def test_the_model_is_saved_before_a_bad_test_file_is_read(run, flags, source, test, content):
    Path(test).write_text(content)
    assert test in run(f"train {source} {flags} -m new.bolt -t {test}", fails=True)
    assert bolt.load_model("new.bolt").classes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("rows", "other"), [("a,y\n1,0\n2,1\n", "Dear Ann, hello\nBye\n"), ("1 1:1\n", "1,2\n3,4\n")]
)
def test_a_sample_does_not_replace_what_only_looks_like_its_format(run, rows, other):
    source = "rows.csv" if "," in rows else "rows.svm"
    Path(source).write_text(rows)
    Path("notes.txt").write_text(other)
    assert "will not replace" in run(f"sample {source} -n 1 -o notes.txt", fails=True)
    assert Path("notes.txt").read_text() == other


def test_an_output_does_not_replace_redirected_standard_input():
    Path("rows.svm").write_text("1 1:1\n0 2:1\n")
    with Path("rows.svm").open() as rows:
        done = command("sample", "-", "-n", "1", "-o", "rows.svm", stdin=rows)
    assert "one of the inputs" in done.stderr and Path("rows.svm").read_text().count("\n") == 2
