"""Each limit in the manual, just within and just past, under a cap on memory and on time."""

import io
import json
import os
import resource

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import parts_of, problem, python, rewrite

import bolt

MEMORY, SECONDS = 3 << 30, 60  # of address space, and of CPU time
TRIAL = """
import io, numpy as np, bolt.model
for size in {sizes}:
    try:
        {code}
        print("accepted")
    except ValueError as error:
        print(error)
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each thread reserves memory


def tried(code, sizes, folder):
    """Return what became of each size, in a capped process."""
    result = python("-c", TRIAL.format(code=code, sizes=sizes), preexec_fn=cap, cwd=folder)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


LONG_LINE = "open('f', 'wb').writelines([b'2 2:1\\n1 1:1 #', bytes(size - 7), b'\\n']); "
LIMITS = {
    "a line": (LONG_LINE + "bolt.load('f')", 2**28, "line 2: the line is longer"),
    "an index": (
        "bolt.SGD().train(bolt.load(io.BytesIO(b'1 %d:1\\n2 0:1' % size))).save('m')",
        2**31 - 2,
        "above the limit of 2,147,483,646",
    ),
    "a group": ("bolt.load(io.BytesIO(b'1 qid:%d' % size))", 10**18 - 1, "18 digits"),
    "a label": (
        "bolt.SGD().train(bolt.load(io.BytesIO(b'%d 1:1\\n2 0:1' % size)))",
        2**53 - 1,
        "lose digits",
    ),
    "a weight": ("bolt.SGD().train(np.eye(2), [0, 1], [size, size])", 10**15, "from 0 to 1e+15"),
    "rows": ("bolt.Dataset(np.empty((size, 0))).rows()", 2**31 - 1, "the limit on each"),
    "classes": (
        "bolt.model.weights.WeightStore(np.dtype(float), size)",
        2**22,
        "the limit is 4,194,304",
    ),
    "an n-gram": ("bolt.features.HashText(size, 'char').transform(['ab' * 9999])", 32, "1 to 32"),
    "a row's crosses": (
        "bolt.features.HashFeatures([('a', 'b')], n_features=8)"
        ".transform([{'a': ['x'] * size, 'b': ['y'] * size}])",
        2**14 - 1,
        "over 268,435,456 features",
    ),
    "a file's columns": (
        "bolt.load(io.BytesIO(b','.join(b'c%d' % k for k in range(size)) + b'\\n'), format='csv')",
        2**17,
        "the limit is 131,072",
    ),
    "nesting": (
        "bolt.load(io.BytesIO(b'{\"a\":' * size + b'1' + b'}' * size), format='jsonl')",
        64,
        "deeper than the limit of 64",
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.slow
def test_just_within_and_just_past(limit, tmp_path):
    code, size, message = LIMITS[limit]
    within, past = tried(code, [size, size + 1], tmp_path)
    (tmp_path / "f").unlink(missing_ok=True)
    assert within == "accepted" and message in past


def test_a_stream_holds_a_line_to_the_same_limit(write, monkeypatch):
    monkeypatch.setattr("bolt.io.svmlight.ranges.MAX_LINE_BYTES", 300_000)
    paths = [
        write("2 2:1\n1 1:1" + " " * (size - 5) + "\n", str(size)) for size in (300_000, 300_001)
    ]
    bolt.SGD().train(bolt.stream(paths[0]))
    with pytest.raises(bolt.DataError, match="line 2: the line is longer"):
        bolt.SGD().train(bolt.stream(paths[1]))


def test_a_small_model_file_cannot_take_all_memory(tmp_path):
    X, y = problem()
    wide = sp.csr_array(X)
    wide.resize((len(y), 1000))
    bolt.SGD().train(wide, y).save(tmp_path / "m")
    document, arrays = parts_of(tmp_path / "m")
    widths = [2**24, MEMORY // 16 + 1, 2**36 + 1]
    for width in widths:
        weights = document["model"]["weights"]
        weights["n_features"] = weights["z"]["$sparse"][0] = width
        rewrite(tmp_path / str(width), document, arrays)
    within, past_memory, past_format = tried("bolt.load_model(str(size))", widths, tmp_path)
    assert within == "accepted"
    assert "declares 1.6 GB" in past_memory and "past the limit" in past_format


def test_keys_that_never_repeat_are_refused_before_they_become_columns():
    lines = "".join(json.dumps({str(k): 1}) + "\n" for k in range(5793))
    with pytest.raises(bolt.DataError, match="past the limit of 33,554,432 cells"):
        bolt.load(io.BytesIO(lines.encode()), format="jsonl")


def test_a_long_label_costs_only_its_own_rows(write):
    data = bolt.load(write("y,x\n" + "a,1\n" * 10_000 + "b" * 50_000 + ",2\n", "a.csv"), label="y")
    assert data.y.nbytes < 10**6 and data.y[-1] == "b" * 50_000
    assert np.array_equal(bolt.train(data, verbose=False).classes, ["a", "b" * 50_000])
