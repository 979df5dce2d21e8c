"""The manual's examples run. A page's Python blocks share their names; `$` lines are commands.

So do those of released manuals, which `released/` keeps.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import command, problem

import bolt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests" / "released").glob("*.md"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```|^\$ bolt ([^\n]*)", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))]
    + [pytest.param(page, marks=pytest.mark.slow) for page in RELEASED],
    ids=lambda p: p.name,
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (binary, many) in enumerate([("train", "topics"), ("test", "topics-test")]):
        X, y = problem(1000, seed=seed)
        bolt.save_svmlight(f"{binary}.svm", X, 2 * y - 1)
        bolt.save_svmlight(f"{many}.svm", *problem(1000, seed=seed, classes=6))
    bolt.save_svmlight("tags.svm", X, np.abs(X[:, :6] - 1) < 0.9)
    moods = [("good", "lovely"), ("bad", "awful")] * 30
    lines = (
        f"{k},{word} film of {k % 7} stars and take {k},{label}\n"
        for k, (label, word) in enumerate(moods)
    )
    Path("reviews.csv").write_text("id,review,sentiment\n" + "".join(lines))
    names = {}
    for code, arguments in EXAMPLE.findall(page.read_text("utf-8")):
        if code:
            exec(compile(code, page.name, "exec"), names)
        else:
            result = command(*shlex.split(arguments, comments=True))
            assert (result.returncode, result.stderr) == (0, ""), arguments
