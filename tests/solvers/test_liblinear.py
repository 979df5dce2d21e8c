"""Bolt against LIBLINEAR's own programs: the same optimum, and model files that go both ways."""

import lzma
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from exact_problems import objective, of_type
from helpers import command, problem

import bolt
from bolt.model.solver_types import SOLVER_TYPES

pytestmark = pytest.mark.skipif(not shutil.which("liblinear-train"), reason="needs liblinear-tools")
REGRESSION = (11, 12, 13)


def run(program, *arguments):
    subprocess.run([f"liblinear-{program}", *map(str, arguments)], check=True, capture_output=True)


def train(path, number, *flags):
    """Debian's LIBLINEAR may be older than type 21."""
    if (
        number == 21
        and b"21 --" not in subprocess.run("liblinear-train", capture_output=True).stdout
    ):
        from liblinear import liblinearutil

        options = " ".join(map(str, ["-q -s 21", *flags]))
        model = liblinearutil.train(*liblinearutil.svm_read_problem(str(path)), options)
        liblinearutil.save_model("peer.model", model)
    else:
        run("train", "-s", number, *flags, path, "peer.model")
    return bolt.load_liblinear("peer.model")


def predict(path, model, *flags):
    if "ONECLASS" in Path(model).read_text():
        from liblinear import liblinearutil

        y, x = liblinearutil.svm_read_problem(str(path))
        return np.array(liblinearutil.predict(y, x, liblinearutil.load_model(model), "-q")[0])
    run("predict", *flags, path, model, "out.txt")
    return np.loadtxt("out.txt", skiprows=len(flags) // 2)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(classes):
    """Write rows from column 1, one of them empty, whose labels first appear out of order."""
    X, y = problem(300, classes=classes)
    X = np.column_stack([0 * y, X + (classes == 1) * (X != 0)])
    bolt.save_svmlight("rows.svm", X, y if classes is None else np.array([7, 2, 5, 3])[y])
    return bolt.load("rows.svm", dtype="float64")


def classes_for(number):
    return [None] if number in REGRESSION else [1] if number == 21 else [2, 4]


@pytest.mark.parametrize("name", ["heart_scale.svm", "a9a.train.svm.xz", "abalone.svm.xz"])
@pytest.mark.parametrize("number", SOLVER_TYPES)
def test_each_objective_matches(number, name, public_data, write):
    content = public_data(name).read_bytes()
    path = write(lzma.decompress(content) if name.endswith("xz") else content)
    data = bolt.load(path, dtype="float64")
    if "abalone" in name and number not in REGRESSION:
        data.y = np.where(data.y > 9, 1, -1)
        bolt.save_svmlight(path, data)
    # LIBLINEAR's dual solvers stop after 1,000 passes, so at a larger C they do not get there.
    C = 1.0 if number == 21 else {"heart_scale.svm": 0.01}.get(name, 0.002)
    C = 0.1 if number in (0, 2, 6, 11) else C
    trainer = of_type(number, C, tol=1e-9, bias=False)
    model, peer = trainer.train(data), train(path, number, "-c", C, "-e", 1e-7)
    peer.objective = model.objective
    theirs = objective(peer, data.X, data.y, trainer)
    assert objective(model, data.X, data.y, trainer) == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 11, 12, 13])
def test_a_penalised_bias_matches(number):
    data = saved(classes_for(number)[-1])
    trainer = of_type(number, 0.05, tol=1e-9, bias_scale=2)
    model, peer = trainer.train(data), train("rows.svm", number, "-c", 0.05, "-B", 2, "-e", 1e-7)
    peer.objective = model.objective
    assert model.solution.objective == pytest.approx(objective(peer, data.X, data.y, trainer), 1e-6)


@pytest.mark.parametrize("number", SOLVER_TYPES)
@pytest.mark.parametrize("bias", [-1, 3])
def test_model_files_go_both_ways(number, bias):
    for classes in classes_for(number):
        data = saved(classes)
        imported = train("rows.svm", number, *["-B", bias] * (number != 21))
        np.testing.assert_allclose(imported.predict(data), predict("rows.svm", "peer.model"), 1e-5)
        for model in (imported, of_type(number, bias=bias > 0).train(data)):
            bolt.save_liblinear(model, "own.model")
            np.testing.assert_allclose(predict("rows.svm", "own.model"), model.predict(data), 1e-5)
        if number in (0, 6, 7):
            chances = np.sort(predict("rows.svm", "own.model", "-b", 1)[:, 1:])
            np.testing.assert_allclose(chances, np.sort(model.predict_proba(data)), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "trainer",
    [
        bolt.SGD(),
        bolt.OVA(bolt.SGD("modified_huber")),
        bolt.AveragedPerceptron(),
        bolt.LogisticRegression(multinomial=True),
    ],
    ids=lambda trainer: type(trainer).__name__,
)
def test_other_models_export_too(trainer, classes):
    data = saved(classes)
    model = trainer.train(data)
    bolt.save_liblinear(model, "own.model")
    np.testing.assert_array_equal(predict("rows.svm", "own.model"), model.predict(data))


def test_arrays_count_their_columns_from_zero():
    X, y = problem()
    model = bolt.LinearSVM().train(X, y)
    with pytest.raises(ValueError, match="column 0"):
        bolt.save_liblinear(model, "own.model")
    bolt.save_liblinear(model, "own.model", zero_based=True)
    np.testing.assert_array_equal(bolt.load_liblinear("own.model", zero_based=True).w, model.w)
    with pytest.raises(ValueError, match="whole number"):
        bolt.save_liblinear(bolt.LinearSVM().train(X, y + 0.5), "own.model", zero_based=True)


GOOD = "solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 2\nbias -1\nw\n0.5 \n-2 \n"


def test_a_file_as_windows_saves_it(write):
    path = write("\ufeff" + GOOD.replace("\n", "\r\n") + "\r\n")
    assert bolt.load_liblinear(path).w.tolist() == [0, 0.5, -2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-2 \n", "", "calls for 2 weights, and it has 1"),
        ("feature 2", "feature 99999999999", "calls for"),
        ("0.5", "nan", "not finite"),
        ("0.5", "0,5", "0,5"),
        ("L2R_LR", "RBF", "'RBF' is unknown"),
        ("bias -1\n", "", "has no bias"),
        ("bias", "gamma", "unknown keyword 'gamma'"),
        ("1 -1", "1 1", "different labels"),
    ],
)
def test_a_bad_file_names_its_fault(write, old, new, message):
    with pytest.raises(bolt.ModelFileError, match=message):
        bolt.load_liblinear(write(GOOD.replace(old, new)))


def test_convert():
    saved(4)
    train("rows.svm", 4)
    assert "bolt convert" in command("predict", "peer.model", "rows.svm").stderr
    assert command("convert", "peer.model", "m.bolt").returncode == 0
    assert command("convert", "m.bolt", "back.model").returncode == 0
    expected = predict("rows.svm", "peer.model")
    np.testing.assert_array_equal(predict("rows.svm", "back.model"), expected)
    assert list(map(int, command("predict", "m.bolt", "rows.svm").stdout.split())) == list(expected)
    assert "will not replace" in command("convert", "m.bolt", "rows.svm").stderr
