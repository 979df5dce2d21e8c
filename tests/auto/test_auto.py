"""Training with no options, and using what it makes."""

import csv
import io
import json
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_model, command, problem
from sklearn import metrics

import bolt
from bolt.data.copies import table_fingerprints
from bolt.data.profile import LabelCounts
from bolt.data.table import as_table
from bolt.metrics import evaluate

HOSTILE = "=1+1 </td><script>alert(1)</script>"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shop(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    mood, city, price = (
        rng.integers(2, size=rows),
        rng.integers(4, size=rows),
        rng.normal(size=rows),
    )
    words = [" ".join(rng.choice([*"abcdefghijklmnop"], 7)) for _ in range(rows)]
    score = 2 * mood + (city == 1) - price + 0.3 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "order_id": rng.permutation(rows) + 10_000,
            "day": pd.date_range("2020-01-01", periods=rows).astype(str),
            "review": [
                f"{['awful', 'lovely'][k]} {rest}" for k, rest in zip(mood, words, strict=True)
            ],
            "city": np.array(["Oslo", "New York", "Rome", ""])[city],
            "zip": np.array(["01234", "99501"])[rng.integers(2, size=rows)],
            "price": np.where(rng.random(rows) < 0.02, np.nan, 1000 * price + 5000),
            "same": 1,
            "bought": np.where(score > 1.2, "yes", "no"),
        }
    )


def succeed(line, **options):
    result = command(*shlex.split(line), **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_table_with_no_options(capsys):
    shop().to_csv("shop.csv", index=False)
    for source in (shop(), "shop.csv"):
        model = bolt.train(source, label="bought")
        assert model.summary.columns == {
            "number": ["price"],
            "category": ["city", "zip"],
            "text": ["review"],
            "ignore": ["order_id", "day", "same"],
        }
        held, new = model.summary.held_out, shop(seed=1)
        assert held["accuracy"] > 0.85 > 0.6 > held["constant"]
        found = evaluate(model, new, new["bought"])
        assert found["accuracy"] > 0.88 and found["log_loss"] < 0.25
        assert model.predict_one(new.iloc[0].to_dict()) == model.predict(new)[0]
        assert "held out: " in capsys.readouterr().out and model.alpha is None


@pytest.mark.parametrize(
    "flags",
    [
        "--label bought",
        "--label price --skip-bad-lines --ignore review",
        "--label bought --stream",
        "--label bought --class-weight no=3",
        "--label bought --time day --threshold-for f1 --abstain 0.97 --cross city,zip",
        "--label city --group day --skip-bad-lines -c sgd",
    ],
)
def test_the_printed_flags_repeat_the_run(flags):
    shop().to_csv("shop.csv", index=False)
    facts = json.loads(command(*shlex.split(f"train shop.csv -m a.bolt --json {flags}")).stdout)
    assert command(*shlex.split(f"train shop.csv -m b.bolt {facts['flags']}")).returncode == 0
    first, second = bolt.load_model("a.bolt"), bolt.load_model("b.bolt")
    assert_same_model(first, second)
    assert first.decision == second.decision


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
@pytest.mark.parametrize(
    "cells", [[1.0, 2.0, np.nan], pd.to_datetime(["2020-01-01", "2021-01-01", None])]
)
def test_a_frame_and_its_files_are_read_alike(name, cells):
    table = pd.DataFrame({"store_id": np.tile(cells, 40), "y": [True, False, False] * 40})
    table.to_csv("rows.csv", index=False)
    table.to_json("rows.jsonl", orient="records", lines=True, date_format="iso")
    model = bolt.train(table, table.y, verbose=False)
    model.save("m.bolt")
    assert model.summary.columns == {"category": ["store_id"]}
    assert json.loads(succeed(f"eval m.bolt {name} --json"))["accuracy"] == 1


def test_a_streams_roles_come_from_all_over_it():
    late = [
        ({"x": [k // 8 * j for j in range(50)]}, np.arange(50.0) * (k // 8) / 3) for k in range(10)
    ]
    summary = bolt.train(bolt.stream(late), verbose=False).summary
    assert (summary.task, summary.columns) == ("regression", {"number": ["x"]})


def test_a_matrix_is_scaled_inside_a_plain_model_that_can_carry_on():
    X, y = problem(500, classes=3)
    bolt.save_svmlight("rows.svm", X * np.geomspace(1e-3, 1e3, 12), y)
    facts = json.loads(succeed("train rows.svm -m a.bolt -t rows.svm --json"))
    succeed(f"train rows.svm -m b.bolt {facts['flags']}")
    assert facts["test"]["accuracy"] > 0.88 and not bolt.load_model("a.bolt").features
    assert_same_model(bolt.load_model("a.bolt"), bolt.load_model("b.bolt"))
    assert "-c maxent" in succeed("train rows.svm --from a.bolt")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.arange(2000) % 10, False),
        (np.arange(2000) % 200, False),
        (np.random.default_rng(0).zipf(1.5, 5000).clip(max=60), False),
        (np.random.default_rng(0).normal(40, 8, 2000).round(), True),
        (np.arange(2000) * 7, True),
        (np.arange(2000) % 7 / 2, True),
    ],
)
def test_the_task(labels, expected):
    assert LabelCounts.of(labels).suggest_regression == expected


def noise(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "text": [" ".join(map(str, rng.integers(10**6, size=5))) + " a b" for _ in range(rows)],
            "y": rng.integers(2, size=rows),
        }
    )


def test_a_row_of_weight_0_changes_nothing():
    X, y = problem(200)
    X, weights = abs(X), np.r_[np.ones(200), 0]
    padded = bolt.Dataset(np.r_[X, 99 * X[:1]], np.r_[y, 5], weights)
    first, second = (bolt.train(each, verbose=False) for each in (padded, bolt.Dataset(X, y)))
    np.testing.assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-4)


def test_copies_of_numbers_share_a_key_however_they_are_spelt():
    a, b = np.divmod(np.arange(10_000), 100)
    columns = {"a": [*map(str, a), "-0.0", " 1e0"], "b": [*map(str, b), "0", "2.00"]}
    keys = table_fingerprints(bolt.Dataset(as_table(columns)), {"a": 100, "b": 100}, {}).keys
    assert len(set(keys)) == 10_000 and keys[-2] == keys[0] and keys[-1] == keys[102]


def test_copies_and_groups_stay_on_one_side():
    copies = pd.concat([noise(300)] * 3)
    assert bolt.train(copies, "y", verbose=False).summary.held_out["accuracy"] < 0.65
    edits = copies.assign(
        author=np.tile(np.arange(300), 3), text=copies.text + [f" v{k}" for k in range(900)]
    )
    leaky = bolt.train(edits, "y", ignore="author", verbose=False)
    honest = bolt.train(edits, "y", group="author", verbose=False)
    assert honest.summary.held_out["accuracy"] < 0.65 < 0.9 < leaky.summary.held_out["accuracy"]


def test_a_split_by_time_sees_the_world_change():
    x = np.random.default_rng(0).normal(size=500)
    table = {"x": x, "when": np.arange(500), "y": (x > 0) ^ (np.arange(500) >= 400)}
    assert bolt.train(table, "y", time="when", verbose=False).summary.held_out["accuracy"] < 0.3


@pytest.mark.parametrize("classes", [2, 5])
def test_calibration_gives_any_loss_true_probabilities(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, classes))
    y = (X + rng.gumbel(size=X.shape)).argmax(axis=1)
    model = bolt.calibrate(bolt.LinearSVM().train(X[:3000], y[:3000]), X[3000:6000], y[3000:6000])
    best = bolt.LogisticRegression().train(X[:6000], y[:6000])
    losses = [evaluate(each, X[6000:], y[6000:])["log_loss"] for each in (model, best)]
    assert losses[0] < losses[1] + 0.005
    np.testing.assert_array_equal(
        model.classes[model.predict_proba(X).argmax(axis=1)], model.predict(X)
    )
    bolt.choose_abstention(model, X[3000:6000], y[3000:6000], accuracy=0.75).save("m.bolt")
    answers = ~bolt.load_model("m.bolt").abstains(X[6000:])
    assert np.mean((model.predict(X[6000:]) == y[6000:])[answers]) == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize("rare", [0, 1])
def test_a_threshold_is_the_best_for_the_rare_class(rare):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1))
    y = np.where(X[:, 0] + rng.normal(size=1000) > 2.3, rare, 1 - rare)
    model = bolt.choose_threshold(bolt.LogisticRegression().train(X, y), X, y)
    precision, recall, _ = metrics.precision_recall_curve(y == rare, X[:, 0])
    assert metrics.f1_score(y, model.predict(X), pos_label=rare) == pytest.approx(
        max(2 * precision * recall / (precision + recall + 1e-12))
    )
    assert evaluate(model, X, y)["pr_auc"] == pytest.approx(
        metrics.average_precision_score(y == rare, X[:, 0])
    )


@pytest.fixture
def trained():
    table = shop()
    table.loc[0, "review"] = table.loc[1, "day"] = HOSTILE
    table.loc[0, ["price", "bought"]] = 9_000, "yes"
    table["bought"] = table["bought"].replace("yes", HOSTILE)
    table.to_csv("shop.csv", index=False)
    succeed("train shop.csv --label bought --abstain 0.95 -m m.bolt")


def test_predictions_as_csv_and_json_lines(trained):
    rows = list(
        csv.DictReader(io.StringIO(succeed("predict m.bolt shop.csv --keep order_id,day --proba")))
    )
    assert list(rows[0]) == [
        "order_id",
        "day",
        "prediction",
        f"probability_{HOSTILE}",
        "probability_no",
    ]
    assert {row["prediction"] for row in rows} == {f"'{HOSTILE}", "no", ""} and rows[1][
        "day"
    ] == f"'{HOSTILE}"
    lines = succeed(
        "predict m.bolt --keep day --top 2 --proba --json", input=Path("shop.csv").read_text()
    ).splitlines()
    assert len(lines) == len(rows) == 600 and json.loads(lines[1])["day"] == HOSTILE
    assert sorted(json.loads(lines[0])["prediction"]) == [HOSTILE, "no"]


def test_inspect_and_explain(trained):
    strongest = json.loads(succeed("inspect m.bolt --json"))["strongest"]
    assert "review: lovely" in dict(strongest[HOSTILE]) and "price" in dict(strongest["no"])
    assert "review: awful" in succeed("inspect m.bolt")
    assert (
        json.loads(succeed("explain m.bolt shop.csv --row 1 --json"))["features"][0][0] == "price"
    )


def test_the_report_keeps_users_text_as_text(trained):
    assert json.loads(succeed("eval m.bolt shop.csv --report r.html --json"))["pr_auc"] > 0.9
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(Path("r.html").read_text("utf-8"))
    assert "script" not in tags and tags.count("svg") == 2 and tags.count("table") == 3
    assert HOSTILE in texts and any(f"review: {HOSTILE}" in text for text in texts)
    assert (
        "will not replace" in command("eval", "m.bolt", "shop.csv", "--report", "shop.csv").stderr
    )


@pytest.mark.parametrize("classes", [None, 40, "several"])
def test_reports_of_other_tasks(classes):
    X, y = problem(900, classes=2 if classes == "several" else classes)
    y = X[:, :8] > 0.5 if classes == "several" else y
    model = bolt.SGD("log" if classes else "squared").train(X, y)
    assert bolt.write_report(model, bolt.Dataset(X, y), "r.html") == evaluate(model, X, y)
    assert "<svg" in Path("r.html").read_text("utf-8")


def test_fasttext_and_vowpal_wabbit_from_the_command_line(write):
    write(
        "".join(
            f"__label__{a} __label__{b} about {a} and {b} {k}\n"
            for k, (a, b) in enumerate([("tea", "milk"), ("ham", "egg")] * 30)
        ),
        "f.txt",
    )
    succeed("train f.txt -m f.bolt")
    assert succeed("predict f.bolt", input="tea with milk\n") == "milk,tea\n"
    assert "tea" in succeed("explain f.bolt --text 'tea'")
    write(
        "".join(
            f"{1 if a == b else -1} 'r{k} |u {a} |v {b}\n"
            for k, (a, b) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)] * 20)
        ),
        "v.vw",
    )
    succeed("train v.vw --cross u,v -m v.bolt")
    assert succeed("predict v.bolt v.vw --keep tag").split()[:3] == [
        "tag,prediction",
        "r0,1",
        "r1,-1",
    ]
    assert "--cross=u,v" in succeed("cv v.vw --cross u,v")
    succeed("train v.vw --from v.bolt -m v.bolt")
    assert json.loads(succeed("eval v.bolt v.vw --json"))["accuracy"] == 1


# Half a point below the best tuned linear peer.
@pytest.mark.parametrize(
    ("name", "label", "bar"),
    [
        ("a9a.{}.svm.xz", None, 0.845),
        ("pendigits.{}.svm.xz", None, 0.923),
        ("satimage.{}.svm.xz", None, 0.833),
        ("news20.{}.tsv.xz", "label", 0.861),
        ("banking77.{}.csv", "category", 0.909),
        ("cooking.{}.txt.xz", None, 0.736),
    ],
)
def test_accuracy_with_no_options(public_data, name, label, bar):
    model = bolt.train(public_data(name.format("train")), label, verbose=False)
    found = evaluate(model, bolt.load(public_data(name.format("test")), label=label))
    assert found.get("accuracy", found.get("precision_at_1")) >= bar


def test_housing_with_no_options(public_data):
    table = pd.read_csv(public_data("california_housing.csv.xz")).dropna()
    held, label = np.arange(len(table)) % 5 == 0, "median_house_value"
    model = bolt.train(table[~held], label, verbose=False)
    assert evaluate(model, table[held], table[held][label])["r2"] >= 0.637
