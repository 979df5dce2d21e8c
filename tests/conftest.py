"""Fixtures for every test.

The folders mirror Bolt's. Three have the prefix `test_`, since this folder is on the import path
and `io`, `sklearn` and `distributed` are other modules' names. No two test files may share a name.
"""

import os
from pathlib import Path

import numpy as np
import pytest

import bolt

pytest.register_assert_rewrite("helpers")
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
