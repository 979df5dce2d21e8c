"""Ways of asking for the same thing give the same answer, and a score that is printed is true."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import chunks_of, command, free_memory, problem

import bolt
from bolt import OVA, SGD, Pipeline
from bolt.features import HashText, Rescale, Standardize
from bolt.metrics import evaluate
from bolt.trainer.scheduled import ScheduledSGD

pytestmark = pytest.mark.usefixtures("in_a_folder")

TRAINERS = [
    SGD(epochs=3),
    bolt.PEGASOS(reg=0.01, epochs=3),
    bolt.MaxentSGD(epochs=3),
    bolt.AveragedPerceptron(epochs=3),
    bolt.AdaGrad(epochs=3),
    bolt.FTRL(epochs=3),
    bolt.PassiveAggressive(epochs=3),
    bolt.MLP(8, step=0.02, epochs=5),
    OVA(SGD(epochs=3)),
    bolt.LinearSVM(),
    bolt.LogisticRegression(),
]


def each(trainers):
    return pytest.mark.parametrize("trainer", trainers, ids=lambda trainer: type(trainer).__name__)


def unscaled(rows=600, classes=2):
    """Return rows on which a model that has lost its scaling is no better than chance."""
    X, y = problem(rows, classes=classes)
    return (X + 20) * np.logspace(-2, 3, X.shape[1]), y


def frame_of(X):
    return pd.DataFrame(X).add_prefix("x")


def reloaded(model):
    model.save("again.bolt")
    return bolt.load_model("again.bolt")


def assert_same_scores(model, X, expected):
    for each_model in (model, reloaded(model)):
        np.testing.assert_allclose(each_model.decision_function(X), expected, rtol=1e-4, atol=1e-4)


def train_each_way(run, arguments):
    """Yield the report and the model: in memory, streamed by choice, and streamed of necessity."""
    for flag, memory in (("", nullcontext()), ("--stream", nullcontext()), ("", free_memory(1e4))):
        with chunks_of(), memory:
            facts = json.loads(run(f"train {arguments} {flag} -m m.bolt --json"))
        yield facts, bolt.load_model("m.bolt")


# Pipelines and trainers nest.


@each([SGD(epochs=3), OVA(SGD(epochs=3)), bolt.LogisticRegression()])
def test_a_pipeline_in_a_pipeline_is_the_flat_one(trainer):
    X, y = unscaled()
    flat = Pipeline(Rescale(), Standardize(), trainer).train(X, y)
    nested = Pipeline(Rescale(), Pipeline(Standardize(), trainer)).train(X, y)
    assert_same_scores(nested, X, flat.decision_function(X))


@each([SGD(epochs=3), bolt.PEGASOS(reg=0.01, epochs=3), bolt.LinearSVM(tol=1e-10)])
def test_a_pipeline_in_one_versus_all_is_the_flat_one(trainer):
    X, y = unscaled(classes=3)
    flat = Pipeline(Standardize(), OVA(trainer)).train(X, y)
    nested = OVA(Pipeline(Standardize(), trainer)).train(X, y)
    assert_same_scores(nested, X, flat.decision_function(X))


@each([SGD(epochs=3), OVA(SGD(epochs=3)), bolt.MLP(8, step=0.02, epochs=5)])
@pytest.mark.parametrize("streams", [False, True])
def test_a_model_that_a_callback_saves_takes_raw_rows(trainer, streams):
    X, y = unscaled()
    source = bolt.stream([(X, y)]) if streams else bolt.Dataset(X, y)
    Pipeline(Standardize(), trainer).train(source, callback=lambda model, _: model.save("m.bolt"))
    assert evaluate(bolt.load_model("m.bolt"), X, y)["accuracy"] > 0.85


@pytest.mark.parametrize(
    "trainer",
    [
        Pipeline(Standardize(), OVA(SGD())),
        Pipeline(Rescale(), Pipeline(Standardize(), SGD())),
        OVA(Pipeline(Standardize(), SGD())),
    ],
    ids=["pipeline-of-ova", "nested", "ova-of-pipeline"],
)
def test_bolt_train_takes_any_composition(trainer, capsys):
    X, y = unscaled(classes=3)
    model = bolt.train(X, y, trainer=trainer)
    assert "600 rows, 3 classes" in capsys.readouterr().out
    assert evaluate(reloaded(model), X, y)["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("name", "kind"), [("sgd", "SGD"), ("ftrl", "FTRL"), ("logistic", "LogisticRegression")]
)
def test_bolt_train_takes_a_trainers_name(name, kind):
    X, y = problem(600)
    model = bolt.train(X, y, trainer=name, verbose=False)
    assert model.training.trainer == kind and evaluate(model, X, y)["accuracy"] > 0.85


def test_an_unknown_trainers_name_lists_the_known():
    with pytest.raises(ValueError, match=r"sgd.*logistic|logistic.*sgd"):
        bolt.train(*problem(), trainer="sdg")


# A data frame's columns have names.


@each([*TRAINERS, bolt.Ridge(), bolt.LinearSVR(), Pipeline(Rescale(), SGD(epochs=3))])
def test_a_frames_columns_match_by_name(trainer):
    X, y = problem(600)
    frame = frame_of(X)
    model = trainer.train(frame, y)
    assert_same_scores(model, frame[frame.columns[::-1]], model.decision_function(frame))
    with pytest.raises(ValueError, match="x3"):
        model.predict(frame.rename(columns={"x3": "other"}))


def test_columns_match_by_name_in_validation_and_incremental_training():
    X, y = problem(600)
    frame, sgd, models = frame_of(X), SGD("log", epochs=2), []
    for later in (frame, frame[frame.columns[::-1]]):
        model = sgd.train(frame, y, validation=(later, y))
        models.append(sgd.train(later, y, model=model))
    assert_same_scores(models[1], frame, models[0].decision_function(frame))
    assert models[1].history[0].validation_loss == pytest.approx(
        models[0].history[0].validation_loss
    )


# Streaming changes how rows arrive, and nothing else.


def test_free_memory_does_not_decide_the_task(run):
    X, amounts = problem(2000, classes=None)
    bolt.save_svmlight("rings.svm", X * np.logspace(-2, 3, 12), (2 * amounts + 20).round())
    for facts, model in train_each_way(run, "rings.svm"):
        assert (facts["task"], facts["rows"]) == ("regression", 2000)
        assert facts["held_out"]["r2"] > 0.9
        assert evaluate(model, bolt.load("rings.svm"))["r2"] > 0.9


def test_free_memory_does_not_decide_the_scaling(run):
    X, y = problem(2000)
    bolt.save_svmlight("rows.svm", X * np.logspace(-3, 3, 12), y)
    for facts, model in train_each_way(run, "rows.svm"):
        assert facts["held_out"]["accuracy"] > 0.9
        assert evaluate(model, bolt.load("rows.svm"))["accuracy"] > 0.9


def test_free_memory_does_not_decide_the_feature_types(run):
    """A sample of the rows would find `flag` constant."""
    frame = frame_of(problem(6000)[0][:, :2].round(2))
    frame["flag"], frame["y"] = np.arange(6000) == 4321, frame["x0"] > 0
    frame.to_csv("rows.csv", index=False)
    reports = [facts for facts, _ in train_each_way(run, "rows.csv --label y --features linear")]
    types = [[facts.get(key) for key in ("number", "category", "ignore")] for facts in reports]
    assert types == [types[0]] * len(types)


def test_held_out_rows_are_learned_from_in_the_end(run):
    states = np.random.default_rng(0).integers(50, size=3000)
    frame = pd.DataFrame({"state": [f"s{k}" for k in states], "y": states % 3})
    frame.to_csv("states.csv", index=False)
    for facts, model in train_each_way(run, "states.csv --label y"):
        assert facts["rows"] == 3000 and facts["held_out"]["accuracy"] == 1
        assert (model.predict(frame) == frame["y"]).all()


@pytest.mark.parametrize("name", ["sgd", "ftrl", "maxent"])
def test_a_named_trainer_learns_from_every_row_of_a_table(run, name):
    X, y = problem(1000)
    frame_of(X).assign(y=y).to_csv("rows.csv", index=False)
    for _, model in train_each_way(run, f"rows.csv --label y -c {name} -E 2"):
        assert [epoch.rows for epoch in model.history] == [1000, 1000]


def test_a_stream_stops_at_the_epoch_that_memory_does():
    bolt.save_svmlight("rows.svm", *problem(1000, classes=10))
    trainer = ScheduledSGD("log", tol=0, min_gain=0.002)
    whole, streamed = (trainer.train(read("rows.svm")) for read in (bolt.load, bolt.stream))
    assert len(streamed.history) == len(whole.history) < 100


def test_a_json_key_may_first_appear_late(run):
    rng = np.random.default_rng(0)
    rows = [{"x": round(rng.normal(), 2), "y": int(rng.integers(2))} for _ in range(3000)]
    late = [row | {"hint": "ab"[row["y"]]} for row in rows[2000:]]
    Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows[:2000] + late))
    for facts, model in train_each_way(run, "rows.jsonl --label y"):
        assert facts["rows"] == 3000
        assert model.predict(late).tolist() == [row["y"] for row in late]


@pytest.mark.parametrize("flags", ["", "-c sgd"])
def test_a_text_label_may_first_appear_late(run, flags):
    Path("rows.csv").write_text("colour,y\n" + "red,1\nblue,2\n" * 4000 + "green,other\n" * 200)
    for _, model in train_each_way(run, f"rows.csv --label y {flags}"):
        assert model.predict({"colour": ["red", "blue", "green"]}).tolist() == ["1", "2", "other"]


# What is printed is true.


@pytest.mark.parametrize("seed", [0, 1])
def test_rows_that_are_equal_by_chance_are_not_copies(seed):
    rng = np.random.default_rng(0)
    codes = rng.integers(500, size=20_000)
    frame, signal = pd.DataFrame({"shop": [f"s{k}" for k in codes]}), rng.normal(size=500)[codes]
    y = signal / signal.std() + 0.2 * rng.normal(size=len(codes))
    model = bolt.train(frame, y, seed=seed, verbose=False)
    assert model.summary.held_out["r2"] == pytest.approx(0.96, abs=0.01)
    assert evaluate(model, frame, y)["r2"] == pytest.approx(0.96, abs=0.01)


@pytest.mark.parametrize("flags", ["", "-c sgd", "-c sgd --stream", "-c logistic"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_float64_is_honoured_for_tables(run, name, flags):
    X, y = problem(300)
    frame = frame_of(X).assign(y=y)
    frame.to_csv("rows.csv", index=False)
    frame.to_json("rows.jsonl", orient="records", lines=True)
    run(f"train {name} --label y --features linear --float64 {flags} -m m.bolt")
    model = bolt.load_model("m.bolt")
    assert model.w.dtype == np.float64
    nudged = frame.assign(x0=frame["x0"] + 1e-10)  # by less than float32 can tell
    assert (model.decision_function(nudged) != model.decision_function(frame)).all()


def weighted_log_loss(model, X, y, weights):
    return np.average(-np.log(model.predict_proba(X)[np.arange(len(y)), y]), weights=weights)


@each([SGD("log", epochs=1), bolt.FTRL(epochs=1), bolt.MaxentSGD(epochs=1)])
@pytest.mark.parametrize("streams", [False, True])
def test_the_loss_of_weighted_rows_is_a_weighted_mean(trainer, streams):
    (X, y), held = problem(8000), problem(8000, seed=5)
    weights = np.random.default_rng(0).uniform(1, 19, len(y))
    model = trainer.train(
        bolt.stream([(X, y, weights)]) if streams else bolt.Dataset(X, y, weights)
    )
    assert 0.7 < model.history[0].loss / weighted_log_loss(model, *held, weights) < 2.5


def test_the_progressive_loss_that_is_printed_is_a_weighted_mean(run):
    X, y = problem(8000)
    bolt.save_svmlight("rows.svm", X, y)
    train = "train rows.svm -c ftrl -E 1 --stream --json"
    plain, weighted = (
        json.loads(run(f"{train} {flag}")) for flag in ("", "--class-weight 0=9,1=9")
    )
    assert 0.5 < weighted["progressive_loss"] / plain["progressive_loss"] < 2


# Trouble from outside is a clear error.


def cutting_short(name):
    """Return a hook that cuts a file in half, at a line's end, so that what is left is valid."""
    text = Path(name).read_bytes()
    return lambda *_: os.truncate(name, text.index(b"\n", len(text) // 2) + 1)


@pytest.mark.parametrize(("name", "label"), [("rows.svm", None), ("rows.csv", "y")])
@pytest.mark.parametrize("streams", [False, True])
def test_a_file_that_is_cut_short_while_it_is_read(name, label, streams):
    header, line = ("x,y\n", "0.5,1\n") if label else ("", "1 1:0.5\n")
    Path(name).write_text(header + line * 1_000_000)
    cut = cutting_short(name)

    def read():
        if not streams:
            bolt.load(name, label=label, threads=1, progress=cut)
        for _ in bolt.stream(name, label=label) if streams else ():
            cut()

    with chunks_of(), pytest.raises(bolt.DataError, match=name):
        read()


@pytest.mark.parametrize("line", ["predict m.bolt rows.svm", "sample rows.svm -n 3"])
def test_a_closed_standard_output(line):
    bolt.save_svmlight("rows.svm", *problem())
    SGD().train(bolt.load("rows.svm")).save("m.bolt")
    result = command(*line.split(), preexec_fn=lambda: os.close(1))
    assert result.returncode == 1
    assert result.stderr.startswith("bolt: error:") and result.stderr.count("\n") == 1


@pytest.mark.parametrize("trainer", [None, "sgd", "ftrl", "avgperc"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_stream_copes_with_columns_of_large_means(form, trainer):
    rng = np.random.default_rng(0)
    X = rng.normal([2010, 170, 0], [5, 10, 1], (3000, 3))
    y = (X - X.mean(axis=0)) @ [1 / 5, 1 / 10, 1] > 0
    rows = bolt.stream([(form(X), y)])
    model = bolt.train(rows, trainer=trainer, standardize=True, features="linear", verbose=False)
    assert not model.features and np.mean(model.predict(X) == y) > 0.97


def test_late_keys_and_labels_reach_steps_that_need_no_fitting(run):
    rows = [{"pad": "p" * 100, "y": str(k % 2)} for k in range(2000)]
    rows += [{"word": "late", "y": "other"}] * 50
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    trainer = bolt.Pipeline(bolt.features.Columns([("word", HashText())]), bolt.SGD())
    model = trainer.train(bolt.stream("rows.jsonl", label="y"))
    assert model.classes.tolist() == ["0", "1", "other"]
    model.save("m.bolt")
    assert json.loads(run("eval m.bolt rows.jsonl --json"))["rows"] == len(rows)
    assert run("predict m.bolt rows.jsonl").split()[-1] == "other"
    run("train rows.jsonl --from m.bolt --stream -m m.bolt")


def test_blank_labels_at_the_top_do_not_make_targets_into_classes(run):
    x = np.random.default_rng(0).normal(size=3000)
    lines = [f"{a:.3f},{'p' * 50},{'' if k < 2400 else round(2 * a, 1)}" for k, a in enumerate(x)]
    Path("rows.csv").write_text("\n".join(["x,pad,y", *lines]))
    for facts, _ in train_each_way(run, "rows.csv --label y --skip-bad-lines"):
        assert (facts["task"], facts["rows"]) == ("regression", 600)


def test_a_columns_name_may_have_a_comma(run):
    Path("rows.csv").write_text('"a,b",y\n' + "1,0\n2,1\n" * 30)
    for facts, _ in train_each_way(run, "rows.csv --label y --category a,b"):
        assert facts["category"] == ["a,b"]


@pytest.mark.parametrize("kind", ["documents", "frames"])
def test_small_batches_of_any_kind_give_a_holdout(kind):
    y, trainer = np.arange(200) % 2, bolt.SGD(holdout=0.1)
    X = pd.DataFrame({"a": y - 0.5, "b": 1.0})
    if kind == "documents":
        X, trainer = [f"w{label}" * 2 for label in y], bolt.Pipeline(HashText(), trainer)
    model = trainer.train(bolt.stream([(X[k : k + 4], y[k : k + 4]) for k in range(0, 200, 4)]))
    assert model.history[0].rows == 180 and (model.predict(X) == y).all()


def test_a_multi_label_cache_is_written_once(run):
    Path("rows.svm").write_text("1,2 1:1\n2 2:1\n3 3:1\n" * 20)
    run("train rows.svm --stream --cache c.rows")
    written = Path("c.rows").stat()
    run("train rows.svm --stream --cache c.rows")
    assert Path("c.rows").stat().st_mtime_ns == written.st_mtime_ns


def test_one_large_column_among_many_is_scaled_from_any_source():
    rng = np.random.default_rng(0)
    words = sp.random_array((4000, 3000), density=0.005, format="csr", rng=rng).ceil()
    y = words @ rng.normal(size=3000) > 0
    X = sp.hstack([words, rng.uniform(10, 1000, (4000, 1))], format="csr")
    whole, streamed = bolt.train(X, y), bolt.train(bolt.stream([(X, y)]))
    scores = [model.summary.held_out["accuracy"] for model in (whole, streamed)]
    assert min(scores) > 0.65 and np.ptp(scores) < 0.03


def test_a_pipeline_that_was_fitted_on_a_frame_takes_any_form_of_row():
    X, y = problem()
    frame = frame_of(X)
    model = Pipeline(Standardize(), SGD()).train(frame, y)
    expected, backwards = model.decision_function(frame), frame.iloc[0][::-1]
    np.testing.assert_allclose(model.decision_function(X), expected, rtol=1e-5)
    for row in (backwards, dict(backwards), X[0]):
        assert model.decision_one(row) == pytest.approx(expected[0], rel=1e-5)
