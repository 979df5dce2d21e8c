"""Large inputs are scored span by span, each converted by itself. No layout changes a score."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from helpers import problem, with_int64

import bolt

TRAINERS = {
    "linear": (bolt.SGD(epochs=2), 2),
    "averaged": (bolt.SGD(epochs=2, average=True, schedule="open"), 2),
    "many classes": (bolt.MaxentSGD(epochs=2), 3),
    "net": (bolt.MLP(8, epochs=2), 2),
    "net of many classes": (bolt.MLP(8, epochs=2), 3),
}


LAYOUTS = [
    sp.csr_array,
    with_int64,
    pd.DataFrame,
    np.asfortranarray,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X.astype(np.float32),
    lambda X: pd.DataFrame(X.astype(np.float32)),
]


@pytest.fixture(params=TRAINERS)
def trained(request, monkeypatch):
    monkeypatch.setattr("bolt.model.scoring._CHUNK_WORK", 1 << 13)
    monkeypatch.setattr("bolt.model.scoring._COPIED_WORK", 1 << 11)
    trainer, classes = TRAINERS[request.param]
    X, y = problem(2000, classes=classes)
    return trainer.train(X, y), X


def test_every_layout_has_each_rows_own_score(trained):
    model, X = trained
    expected = [model.decision_one(x) for x in X]
    for layout in LAYOUTS:
        np.testing.assert_allclose(model.decision_function(layout(X)), expected, 1e-4, 1e-4)


def test_a_bad_row_is_named_by_its_place_among_all(trained):
    model, X = trained
    X[1777, 3] = np.nan
    for layout in LAYOUTS:
        with pytest.raises(bolt.DataError, match="row 1777 has NaN in column 3"):
            model.predict(layout(X))


def test_a_row_may_lie_at_any_address(trained):
    model, X = trained
    row = np.arange(X.shape[1], dtype=np.int32), X[0]
    packed = tuple(np.frombuffer(b"?" + part.tobytes(), part.dtype, offset=1) for part in row)
    np.testing.assert_allclose(model.decision_one(packed), model.decision_one(X[0]), 1e-6)


@pytest.mark.parametrize("offset", [-1, 0, 10**9])
def test_a_bad_offset_in_any_span_is_refused(trained, offset):
    model, X = trained
    rows = with_int64(X)
    rows.indptr[1500] = offset
    with pytest.raises(bolt.DataError, match="row 1499 has offsets"):
        model.predict(rows)
