"""Non-linear models through `bolt.train` and the command line."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import command

import bolt
from bolt.names import FEATURE_MAPS


def table(count=900, seed=0):
    """Unscaled columns with gaps, whose label depends on how far two are from their middles."""
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, count))
    frame = pd.DataFrame(
        {"price": 1e5 + 1e4 * a, "rate": b / 100, "town": list("xyz") * (count // 3)}
    )
    frame.loc[::50, "rate"] = np.nan
    return frame.assign(far=np.where(np.hypot(a, b) > 1.2, "yes", "no"), distance=np.hypot(a, b))


@pytest.mark.parametrize("feature_map", FEATURE_MAPS)
def test_each_feature_map_suits_a_raw_table(feature_map):
    small = ":n_features=200" * (feature_map in ("rbf", "nystroem", "poly", "net"))
    options = {"features": feature_map + small, "verbose": False}
    model = bolt.train(table(), "far", ignore="distance", **options)
    assert (model.predict(table(seed=1)) == table(seed=1).far).mean() > 0.9
    assert f"--features={feature_map}{small}" in model.summary.flags


@pytest.mark.parametrize("label", ["far", "distance"])
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.slow
def test_no_options_take_a_feature_map_that_is_clearly_better(label, streams, tmp_path):
    table().drop(columns=list({"far", "distance"} - {label})).to_csv(
        tmp_path / "a.csv", index=False
    )
    run = ["train", tmp_path / "a.csv", "--json", "-m", tmp_path / "m"]
    facts = json.loads(command(*run, "--label", label, *["--stream"] * streams).stdout)
    model = bolt.load_model(tmp_path / "m")
    assert "--features linear" in facts["non_linear"]
    assert facts["held_out"].get("accuracy", facts["held_out"].get("r2")) > 0.85
    assert command(*run, *shlex.split(facts["flags"])).returncode == 0
    again = bolt.load_model(tmp_path / "m")
    np.testing.assert_allclose(again.decision_function(table()), model.decision_function(table()))
    parts = dict(model.explain({"price": 1.3e5, "rate": 0.0, "town": "x"})["features"])
    assert max(parts, key=parts.get).startswith("price")
    assert command("inspect", tmp_path / "m").returncode == 0


def test_a_linear_model_stays_if_asked_for_or_as_good():
    frame = table().drop(columns="distance")
    assert bolt.train(frame, "far", features="linear", verbose=False).summary.non_linear is None
    model = bolt.train(frame.assign(far=frame.price > 1e5), "far", verbose=False)
    assert model.summary.non_linear is None and model.top_features(1)[True][0][0] == "price"


def test_text_stays_linear_beside_a_map():
    def mixed(seed):
        frame = table(seed=seed)
        moods = np.random.default_rng(seed).random(900) < 0.3
        notes = [f"{'a dear' if m else 'the plain'} house on road {k}" for k, m in enumerate(moods)]
        return frame.assign(note=notes, far=(frame.far == "yes") | moods).drop(columns="distance")

    model = bolt.train(mixed(0), "far", verbose=False)
    assert isinstance(model.features[-1], bolt.features.Augment)
    assert (model.predict(mixed(1)) == mixed(1).far).mean() > 0.9


@pytest.mark.parametrize(
    "flags",
    ["--features rbf:n_features=99", "--features forest:trees=9 --stream", "-c mlp --hidden 16,8"],
)
def test_a_feature_map_on_svmlight_predicts_and_continues_training(flags, tmp_path):
    rows, model, frame = tmp_path / "a.svm", tmp_path / "m", table().dropna()
    bolt.save_svmlight(rows, frame[["price", "rate"]].to_numpy(), frame.far == "yes")
    assert command("train", rows, *flags.split(), "-m", model).stderr == ""
    assert command("train", rows, "--from", model, "-m", model).stderr == ""
    assert json.loads(command("eval", model, rows, "--json").stdout)["accuracy"] > 0.9
    assert len(command("predict", model, rows).stdout.split()) == len(frame)
    assert "column" in command("explain", model, rows).stdout
    assert "linear" in command("convert", model, tmp_path / "liblinear").stderr.lower()


@pytest.mark.parametrize(
    "feature_map", ["rbff", "rbf:degree=2", "poly:degree=two", "linear:seed=1"]
)
def test_a_bad_feature_map_is_named(feature_map):
    with pytest.raises(ValueError, match="must be"):
        bolt.train(table(), "far", features=feature_map)


@pytest.mark.parametrize(("name", "least"), [("pendigits", 0.975), ("satimage", 0.895)])
def test_public_data_with_no_options(name, least, public_data):
    model = bolt.train(public_data(f"{name}.train.svm.xz"), verbose=False)
    test = bolt.load(public_data(f"{name}.test.svm.xz"))
    assert bolt.metrics.evaluate(model, test)["accuracy"] >= least


def test_house_prices_with_no_options(public_data):
    path = public_data("california_housing.csv.xz")
    assert bolt.train(path, "median_house_value", verbose=False).summary.held_out["r2"] >= 0.78


@pytest.mark.parametrize("how", [{"features": "rbf:n_features=200"}, {"trainer": bolt.MLP()}])
def test_one_stray_cell_does_not_blind_a_feature_map(how):
    frame = table().drop(columns="distance")
    frame.loc[7, "rate"] = 9999
    model = bolt.train(frame, "far", verbose=False, **how)
    assert (model.predict(table(seed=1)) == table(seed=1).far).mean() > 0.9


@pytest.mark.slow
def test_a_feature_map_must_win_on_the_latest_rows():
    t = np.arange(900.0)
    frame = pd.DataFrame({"t": t, "x": t + np.sin(t), "y": t + 60 * np.sin(t / 20) + 0.1})
    summary = bolt.train(frame, "y", time="t", verbose=False).summary
    assert summary.held_out["r2"] > 0


def test_a_non_linear_model_names_what_drives_it(tmp_path):
    options = {"ignore": "distance", "features": "rbf:n_features=200", "verbose": False}
    bolt.train(table(), "far", **options).save(tmp_path / "m")
    model = bolt.load_model(tmp_path / "m")
    assert not model.is_linear
    assert {name for name, _ in model.top_features(2)["yes"]} == {"price", "rate"}
