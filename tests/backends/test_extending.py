"""Adding a loss, by the very edit that `docs/backends.md` shows.

That page's backend runs in `test_docs.py`, and `test_backends.py` registers one as a plug-in.
"""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import command, problem, python
from scipy.optimize import minimize

import bolt
import bolt_backends

PAGE = (Path(__file__).parents[2] / "docs" / "backends.md").read_text("utf-8")
EDIT = re.search("```diff\n(.*?)```", PAGE, re.DOTALL)[1]
REG, EPOCHS = 0.1, 30
TRAIN = f"""
import json, bolt
data, options = bolt.load("rows.svm"), dict(loss="smooth_hinge", reg={REG}, epochs={EPOCHS})
sgd = bolt.SGD(**options)
models = [each.train(data) for each in (sgd, bolt.PEGASOS(**options), bolt.OVA(sgd))]
print(json.dumps([(m.weights.table()[:, -1].tolist(), m.weights.biases()[-1]) for m in models]))
"""


def patched(source, diff):
    for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE)[1:]:
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if line[0] != "+")
        assert source.count(before) == 1
        source = source.replace(before, "".join(line[1:] for line in lines))
    return source


def copy_without_compilers(folder):
    """Copy Bolt so that only NumPy runs, which spares a build. Return options to run the copy."""
    for package in (bolt, bolt_backends):
        ignored = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
        shutil.copytree(Path(package.__file__).parent, folder / package.__name__, ignore=ignored)
    (folder / "numba.py").write_text("raise ImportError")
    return {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder), "BOLT_BACKEND": "numpy"}}


def output(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.slow
def test_a_loss_is_one_edit(tmp_path):
    there = copy_without_compilers(tmp_path)
    losses = tmp_path / "bolt_backends" / "loops" / "losses.py"
    losses.write_text(patched(losses.read_text("utf-8"), EDIT), "utf-8")
    X, y = problem(60, 4)
    bolt.save_svmlight(tmp_path / "rows.svm", X, y)

    def objective(w, b):
        shortfall = np.maximum(1 - (2 * y - 1) * (X @ w + b), 0)
        loss = np.where(shortfall < 1, shortfall**2 / 2, shortfall - 0.5)
        return loss.mean() + REG * np.dot(w, w) / 2

    least = minimize(lambda v: objective(v[:-1], v[-1]), np.zeros(5)).fun
    found = [objective(w, b) for w, b in json.loads(output(python("-c", TRAIN, **there)))]
    assert found == pytest.approx([least] * 3, rel=0.01)

    flags = ("-l", "smooth_hinge", "-r", REG, "-E", EPOCHS)
    output(command("train", "rows.svm", "-m", "model.bolt", *flags, **there))
    facts = json.loads(output(command("eval", "model.bolt", "rows.svm", "--json", **there)))
    assert facts["objective"] == pytest.approx(found[0], rel=1e-4)
