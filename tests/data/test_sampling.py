"""One-pass samples, and learning curves."""

import json
import tracemalloc
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import command

import bolt

LABELS = np.repeat(["a", "b", "c", "d"], [9000, 900, 97, 3])
NUMBERS = np.arange(10_000.0)[:, None]


def in_batches(y, size):
    return bolt.stream(
        (NUMBERS[: len(y)][k : k + size], y[k : k + size]) for k in range(0, len(y), size)
    )


@pytest.mark.parametrize(
    ("stratify", "counts"),
    [("proportional", [179, 18, 2, 1]), ("balanced", [3, 65, 66, 66]), (None, None)],
)
def test_a_sample_does_not_depend_on_the_batches(stratify, counts):
    whole = bolt.sample(NUMBERS, LABELS, size=200, stratify=stratify)
    rows = whole.rows().values
    assert len(rows) == 200 and (np.diff(rows) > 0).all()
    assert (whole.y == LABELS[rows.astype(int)]).all()
    assert counts is None or sorted(Counter(whole.y).values()) == sorted(counts)
    for size in (37, 3000):
        found = bolt.sample(in_batches(LABELS, size), size=200, stratify=stratify)
        np.testing.assert_array_equal(found.rows().values, rows)
    assert len(bolt.sample(in_batches(LABELS, 999), size=10**9, stratify=stratify)) == 10_000


@pytest.mark.parametrize("stratify", [None, "proportional", "balanced"])
def test_every_row_is_as_likely(stratify):
    y, drawn = np.arange(200) // 100, np.zeros(200)
    for seed in range(150):
        some = bolt.sample(in_batches(y, 30), size=20, stratify=stratify, seed=seed)
        drawn[some.rows().values.astype(int)] += 1
    assert 140 < ((drawn - 15) ** 2 / 13.5).sum() < 270  # χ², with 199 degrees of freedom


def test_amounts_are_drawn_evenly():
    some = bolt.sample(in_batches(NUMBERS[:, 0] / 7, 500), size=1000, stratify="proportional")
    assert np.ptp(np.histogram(some.y, 5)[0]) < 50


@pytest.mark.parametrize("stratify", [None, "proportional", "balanced"])
def test_memory_follows_the_sample(stratify):
    batches = ((np.ones((1000, 100)), np.arange(1000) % 3 + k // 20) for k in range(100))
    tracemalloc.start()
    assert len(bolt.sample(bolt.stream(batches), size=100, stratify=stratify)) == 100
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


FILES = {
    "a.svm": ("", "{y} qid:{k} 1:0.1234567890123 {k}9:1e-30\n"),
    "a.csv": ("y,text,zip\r\n", '{y},"-a, ""b""\nc {k}",007\r\n'),
    "b.csv": ("y;price\r\n", "{y};{k},5\r\n"),
    "a.tsv": ("y\ttext\r\n", "{y}\tone, {k}\r\n"),
    "a.jsonl": ("", '{{"y": {y}, "text": "é {k}", "tags": ["a"]}}\n'),
    "a.txt": ("", "__label__{y} some words {k}\n"),
    "a.vw": ("", "{y} 2.5 'tag{k}|f a:2 b\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_the_command_writes_rows_as_they_were(name, write):
    header, line = FILES[name]
    lines = [line.format(y=int(k > 15), k=k) for k in range(1, 21)]
    path = write(header + "".join(lines), name)
    label = ["--label", "y"] * (bool(header) or "json" in name)
    out = path.with_name(f"out-{name}")
    done = command("sample", path, "-n", 4, "--stratify", "--verbatim", *label, "-o", out)
    assert done.returncode == 0
    text = out.read_bytes().decode()
    kept = [line for line in lines if line in text]
    assert text == header + "".join(kept) and len(kept) == 4 and kept[2] in lines[:15]


def test_the_command_marks_formulas_as_text_and_leaves_numbers(write):
    done = command(
        "sample", write("=x;price\n@SUM(1);-1,5\n-2+3;-\nplain; +2e3\n", "a.csv"), "-n", 9
    )
    assert done.stdout == "'=x;price\n'@SUM(1);-1,5\n'-2+3;-\nplain; +2e3\n"
    assert "before 3 of the cells" in done.stderr


def test_the_command_pipes_and_keeps_its_input(write):
    path = write("1 1:1\n" * 9)
    assert command("sample", path, "-n", 2).stdout == "1 1:1\n" * 2
    assert "name another" in command("sample", path, "-n", 2, "-o", path).stderr
    assert path.read_text() == "1 1:1\n" * 9


def noisy(rows, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, width)).astype("f")
    return X, (X.sum(axis=1) / np.sqrt(width) + 0.3 * random.normal(size=rows) > 0).astype(int)


@pytest.mark.parametrize(("rows", "width", "helps"), [(1500, 300, True), (20_000, 2, False)])
def test_a_curve_tells_whether_rows_help(rows, width, helps):
    curve = bolt.learning_curve(*noisy(rows, width), trainer=bolt.LogisticRegression())
    assert curve.helps is helps
    assert [p.rows for p in curve.points[-2:]] == [rows * 2 // 5, rows * 4 // 5]


def test_the_command_draws_the_curve(tmp_path):
    bolt.save_svmlight(tmp_path / "rows", *noisy(900, 5))
    plot = tmp_path / "curve.svg"
    found = command("curve", tmp_path / "rows", "--rows", 500, "--plot", plot, "--json")
    points = json.loads(found.stdout)["points"]
    assert points[-1]["rows"] == 400 and points[-1]["held_out"] > 0.8
    assert len(ElementTree.parse(plot).findall("{*}circle")) == 2 * len(points)
