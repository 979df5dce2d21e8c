import dataclasses
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import termios

import numpy as np
import pytest
from helpers import assert_same_model, command, problem

import bolt
from bolt.cli.trainer_flags import trainer_flags
from bolt.names import TRAINERS

BOLT = [sys.executable, "-m", "bolt"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = problem(300, dtype=np.float32)
    bolt.save_svmlight("train.svm", X, 2 * y - 1)
    bolt.SGD("log").train(bolt.load("train.svm")).save("log.bolt")


def succeed(line, **options):
    result = command(*shlex.split(line), **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize(
    ("flags", "trainer"),
    [
        ("-c sgd", bolt.SGD()),
        ("-c sgd -E 5 -r 0.00001 -l 0 -b", bolt.SGD(epochs=5)),
        (
            "-l 2 -n elasticnet --l1-ratio .5 --no-bias --seed 3 --average --cost 2",
            bolt.SGD("log", "elasticnet", 1 / 600, 0.5, bias=False, seed=3, average=True),
        ),
        (
            "-l 6 --epsilon 2 --no-shuffle --schedule open --step 0.1",
            bolt.SGD("huber", epsilon=2, shuffle=False, schedule="open", step=0.1),
        ),
        (
            "--class-weight -1=2 --class-weight +1:3 --tol 0.01 --patience 2",
            bolt.SGD(class_weight={-1: 2, 1: 3}, tol=0.01, patience=2),
        ),
        (
            "-c pegasos -r 0.01 --batch-size 4 --class-weight balanced --holdout 0.2",
            bolt.PEGASOS(reg=0.01, batch_size=4, class_weight="balanced", holdout=0.2),
        ),
        ("-c adagrad --beta 2 --threads 2", bolt.AdaGrad(beta=2)),
        ("-c ftrl --l1 1 --l2 2 --stream", bolt.FTRL(l1=1, l2=2)),
        ("-c pa -l squared_hinge", bolt.PassiveAggressive("squared_hinge")),
        ("-c ova --solver newton -l log", bolt.OVA(bolt.LogisticRegression(solver="newton"))),
        ("-c svm", bolt.LinearSVM()),
        ("--solver 3 --cost 10 --bias-scale 2", bolt.LinearSVM(10, solver=3, bias_scale=2)),
        ("--solver 6 --no-bias --tol .01", bolt.LogisticRegression(solver=6, bias=False, tol=0.01)),
        ("--solver 21 --nu 0.9", bolt.LinearSVM(solver=21, nu=0.9)),
        ("-c logistic --multinomial -r 0.01", bolt.LogisticRegression(1 / 3, multinomial=True)),
        (
            "-c ova --solver dual --seed 9",
            bolt.OVA(bolt.LinearSVM(solver="dual", seed=9)),
        ),
        ("-c svr --epsilon 0.2 -n l1", bolt.LinearSVR(epsilon=0.2, penalty="l1")),
    ],
)
def test_flags_give_the_librarys_model_and_are_printed_to_repeat_it(flags, trainer):
    printed = json.loads(succeed(f"train train.svm -m m.bolt --json {flags}"))["flags"]
    succeed(f"train train.svm -m again.bolt {printed}")
    for name in ("m.bolt", "again.bolt"):
        assert_same_model(trainer.train(bolt.load("train.svm")), bolt.load_model(name))


def test_every_trainer_option_has_a_flag():
    flags = {flag.name for flag in trainer_flags()} | {"backend", "C", "standardize"}
    for name in TRAINERS.values():
        assert {
            field.name for field in dataclasses.fields(getattr(bolt, name)) if field.init
        } <= flags


def test_incremental_training_inherits_the_models_options():
    data, sgd = bolt.load("train.svm"), bolt.SGD("log", "l1", 0.01, class_weight={1: 2})
    sgd.train(data).save("m.bolt")
    succeed("train train.svm --from m.bolt -m m.bolt")
    assert_same_model(sgd.train(data, model=sgd.train(data)), bolt.load_model("m.bolt"))


def test_a_warm_start_keeps_the_problem_and_prints_what_it_overrides():
    succeed("train train.svm --solver 3 --no-bias -m m.bolt")
    flags = json.loads(succeed("train train.svm --from m.bolt --solver auto -b --json"))["flags"]
    assert {"hinge", "auto", "--bias"} <= set(flags.split())


def test_eval_and_the_test_flag():
    expected = bolt.metrics.evaluate(bolt.load_model("log.bolt"), bolt.load("train.svm"))
    assert json.loads(succeed("eval log.bolt train.svm --json")) == json.loads(json.dumps(expected))
    assert f"{expected['accuracy']:.5g}" in succeed("eval log.bolt train.svm")
    with open("train.svm") as file:  # noqa: PTH123
        report = json.loads(
            succeed("train - -l squared -t train.svm --validation train.svm --json", stdin=file)
        )
    assert report["test"]["r2"] > 0.5
    assert report["history"][0]["validation_loss"] > 0


def test_predict():
    model, data = bolt.load_model("log.bolt"), bolt.load("train.svm")
    assert succeed("predict log.bolt train.svm").split() == list(map(str, model.predict(data)))
    table = np.loadtxt(succeed("predict log.bolt train.svm --scores --proba").splitlines())
    np.testing.assert_array_equal(table[:, 1], model.decision_function(data))
    np.testing.assert_array_equal(table[:, 2:], model.predict_proba(data))
    first = json.loads(succeed("predict log.bolt train.svm --proba --json").splitlines()[0])
    assert first == {"prediction": table[0, 0], "probabilities": table[0, 2:].tolist()}


def test_a_text_label_stays_on_its_line():
    bolt.SGD().train([[1.0], [-1.0]], ["a\nb", "c"]).save("m.bolt")
    assert succeed("predict m.bolt", input="0:1\n0:-1") == "a\\nb\nc\n"


def test_predict_answers_each_line_as_it_arrives():
    model = bolt.load_model("log.bolt")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*BOLT, "predict", "log.bolt"], bufsize=0, **pipes) as child:
        for value in (9, -9, 9):
            child.stdin.write(f"0:{value}\n".encode())
            assert int(child.stdout.readline()) == model.predict_one({0: value})


def test_a_closed_pipe_is_no_error(write):
    write("1:1\n" * 10**6)
    line = f"{shlex.join(BOLT)} predict log.bolt data.svm | head -1"
    result = subprocess.run(line, shell=True, capture_output=True)
    assert (len(result.stdout.split()), result.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.svm", "absent.svm: No such file"),
        ("train data.svm", "data.svm, line 2: '3:x'"),
        ("train train.svm -c 10", "--cost 10"),
        ("train train.svm -l 3", "loss must be one of"),
        ("train train.svm -r 1 --cost 1", "--cost"),
        ("train train.svm -c pegasos -n l1", "--penalty does not apply"),
        ("train train.svm --class-weight heavy", "LABEL=WEIGHT"),
        ("train train.svm --backend gpu", "unknown backend"),
        ("train train.svm -m absent/m.bolt", "cannot write"),
        ("train train.svm -m data.svm", "is not a model"),
        ("train train.svm --epoch 3", "--epochs"),
        ("eval train.svm log.bolt", "not a Bolt model"),
        ("predict log.bolt data.svm", "line 2"),
    ],
)
def test_errors_are_one_line(write, line, message):
    write("1 1:1\n1 3:x\n")
    result = command(*line.split())
    assert result.returncode != 0
    assert result.stderr.count("\n") == 1
    assert message in result.stderr


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_old_model(tmp_path):
    before = (tmp_path / "log.bolt").read_bytes()
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    line = [*BOLT, "train", "train.svm", "-E", "1000000000", "-m", "log.bolt"]
    with subprocess.Popen(line, stderr=terminal) as child:
        os.close(terminal)
        shown = b""
        while b"/s]" not in shown:
            shown += os.read(screen, 1000)
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 130
    os.close(screen)
    assert b"<" in shown  # elapsed<remaining
    assert (tmp_path / "log.bolt").read_bytes() == before


@pytest.mark.parametrize("name", ["", "train", "predict", "eval", "demo"])
def test_help_has_examples(name):
    assert f"Examples:\n    bolt {name}" in succeed(f"{name} --help")


@pytest.mark.slow
def test_demo():
    results = json.loads(succeed("demo --rows 3000 --json"))["backends"]
    assert list(results) == bolt.available_backends()
    assert all(result["accuracy"] > 0.75 for result in results.values())


@pytest.mark.parametrize(
    ("name", "trainer"),
    [
        ("ova", bolt.OVA()),
        ("avgperc", bolt.AveragedPerceptron()),
        ("maxent", bolt.MaxentSGD()),
        ("pegasos", bolt.PEGASOS()),
    ],
)
def test_many_classes(name, trainer):
    X, y = problem(300, dtype=np.float32, classes=4)
    bolt.save_svmlight("many.svm", X, y)
    report = json.loads(succeed(f"train many.svm -c {name} -m m.bolt -t many.svm --json"))
    succeed(f"train many.svm -m m.bolt {report['flags']}")
    model = trainer.train(bolt.load("many.svm"))
    assert_same_model(model, bolt.load_model("m.bolt"))
    assert report["test"]["accuracy"] > 0.8
    table = np.loadtxt(succeed("predict m.bolt many.svm --top 2 --scores").splitlines())
    np.testing.assert_array_equal(table, np.hstack(model.predict_top(bolt.load("many.svm"), 2)))


def test_several_labels():
    X, _ = problem(300, dtype=np.float32)
    lists = [np.flatnonzero(row > 0.5).tolist() for row in X[:, :6]]
    bolt.save_svmlight("tags.svm", X, lists)
    succeed("train tags.svm -l log -m m.bolt --prune 20")
    model, data = bolt.load_model("m.bolt"), bolt.load("tags.svm")
    assert np.count_nonzero(model.w) == 20
    lines = succeed("predict m.bolt tags.svm --threshold 0.3").splitlines()
    assert lines == [",".join(map(str, row)) for row in model.predict_labels(data, 0.3)]
    results = json.loads(succeed("eval m.bolt tags.svm --json"))
    assert results["precision_at_1"] == bolt.metrics.precision_at_k(
        lists, model.predict_top(data, 1)[0]
    )
    assert results["micro_f1"] > 0.9
    assert "precision" in succeed("eval m.bolt tags.svm")


def test_predict_answers_the_lines_before_a_bad_one_and_refuses_csv():
    result = command("predict", "log.bolt", input="1:1\n2:1\n1 x\n")
    assert (len(result.stdout.split()), result.returncode) == (2, 1)
    assert "CSV" in command("predict", "log.bolt", input="5.1,3.5,0\n").stderr


def test_the_printed_flags_hold_the_defaults_that_followed_the_data():
    X, y = problem(classes=None)
    bolt.save_svmlight("prices.svm", X / 100, 1e5 * y)
    line = "train prices.svm -l epsilon_insensitive --validation prices.svm -m m.bolt --json"
    flags = json.loads(succeed(line))["flags"]
    assert "--epsilon 10000.0" in flags
    succeed(f"train prices.svm -m again.bolt {flags}")
    assert_same_model(bolt.load_model("m.bolt"), bolt.load_model("again.bolt"))
