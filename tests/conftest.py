"""Fixtures for every test.

The folders mirror Bolt's. Three have the prefix `test_`, since this folder is on the import path
and `io`, `sklearn` and `distributed` are other modules' names. No two test files may share a name.
"""

import io
import os
import shlex
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import bolt
from bolt.cli import main

pytest.register_assert_rewrite("helpers", "recorded.runs")
from helpers import chunks_of  # noqa: E402

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "public_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _repeatable(monkeypatch):
    np.random.seed(0)  # for estimators whose `random_state` is None
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a full disk would leave it truncated


@pytest.fixture(params=["numpy", "numba", "cython"])
def backend(request):
    if request.param not in bolt.available_backends():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the {request.param} backend is not built")
    return request.param


@pytest.fixture
def public_data():
    """Give the path of a public data set. They are not part of Bolt, so tests can do without."""

    def path(name):
        if not (SHARED_DATA / name).exists():
            pytest.skip(f"{name} is not beside the checkout")
        return SHARED_DATA / name

    return path


@pytest.fixture
def write(tmp_path):
    def written(content, name="data.svm"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def chunk_bytes():
    """Give a function that sets the size of chunks for the rest of the test."""
    with ExitStack() as patches:
        yield lambda size: patches.enter_context(chunks_of(size))


@pytest.fixture
def small_chunks():
    with chunks_of():
        yield


@pytest.fixture
def run(in_a_folder, monkeypatch, capfd):
    """Give a function that runs a command in this process, and returns its output or its error."""

    def output(line, fails=False, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["bolt", *shlex.split(line)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with warnings.catch_warnings(action="always"), pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert bool(ended.value.code) == fails, err
        return err if fails else out

    return output
