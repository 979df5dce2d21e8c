"""Which rows are held out, and that nothing learns from them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import problem

import bolt
from bolt.data.matrix import as_rows
from bolt.data.profile import Profile
from bolt.data.source import as_source
from bolt.data.split import split
from bolt.features import Step


def split_of(data, share=0.2):
    source = as_source(data)
    return split(source, Profile.of(source), share, 0, regression=False)


@pytest.mark.parametrize("groups", [5, 20, 5000])
def test_a_thinned_split_keeps_groups_apart(monkeypatch, groups):
    monkeypatch.setattr("bolt.data.split.MOST_ROWS", 1000)
    X, y = problem(20_000, 2)
    own = np.arange(len(y)) % groups
    parts = split_of(bolt.Dataset(X, y, groups=own))
    assert 500 < len(parts.training) + len(parts.held_out) < 1500
    assert len(parts.held_out) and not set(own[parts.training]) & set(own[parts.held_out])


def test_a_thinned_split_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr("bolt.data.split.MOST_ROWS", 1000)
    y = (np.arange(24_000) % 2000 == 0).astype(int)
    parts = split_of(bolt.Dataset(np.ones((len(y), 1)), y))
    assert y[parts.training].sum() == y[parts.held_out].sum() == 6


def test_a_holdout_falls_back_to_rows_where_there_is_one_group():
    X, y = problem()
    model = bolt.SGD(holdout=0.25).train(bolt.Dataset(X, y, groups=np.ones(len(y), int)))
    assert model.history[0].rows == 0.75 * len(y)


@pytest.mark.parametrize("kind", ["short text", "one measurement"])
def test_copies_of_small_rows_do_not_flatter_the_score(kind):
    rng = np.random.default_rng(0)
    y = np.tile(rng.integers(2, size=1000), 2)
    if kind == "short text":
        cells = ["".join(rng.choice(list("abcdefghijklmnop"), 8)) for _ in range(1000)]
        choices = {"text": "x"}
    else:
        cells, choices = rng.normal(size=1000).tolist(), {"features": "forest:leaf_rows=1"}
    model = bolt.train({"x": cells * 2, "y": y}, "y", verbose=False, **choices)
    assert model.summary.held_out["accuracy"] < 0.6


@dataclass(frozen=True, eq=False)
class TargetEncoder(Step):
    labels: dict | None = None
    takes_matrix = True

    @property
    def is_fitted(self):
        return self.labels is not None

    def fitted(self, source):
        data = source.whole()
        return replace(self, labels=dict(zip(data.rows().values, 2.0 * data.y - 1, strict=True)))

    def rows(self, X):
        return as_rows([[self.labels.get(key, 0.0)] for key in as_rows(X).values])


def test_a_users_own_step_never_sees_held_out_rows():
    X, y = np.arange(500.0)[:, None], np.random.default_rng(0).integers(2, size=500)
    trainer = bolt.Pipeline(TargetEncoder(), bolt.LogisticRegression())
    assert bolt.cross_validate(trainer, X, y).mean < 0.6
