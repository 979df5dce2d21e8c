"""Files in every released format keep opening, whole. They are never written again.

Each was trained on `rows()`, and sits beside its scores then and after one more batch.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import bolt

FOLDER = Path(__file__).parent / "models"
LABELS = np.arange(30) % 3
RECIPES = {
    "format-1-binary": (bolt.SGD("log", "elasticnet", 0.01, schedule="open"), 6, LABELS > 0),
    "format-1-regression": (bolt.PEGASOS("huber", 0.1), 6, 1.5 * LABELS),
    "format-1-wide-multilabel": (
        bolt.MaxentSGD(class_weight="balanced"),
        2**30,
        [["abc"[k], "d"][: 1 + k % 2] for k in LABELS],
    ),
}


def rows(width):
    X = sp.csr_array(np.cos(np.arange(180)).reshape(30, 6) + np.eye(6)[LABELS])
    X.resize((30, width))
    return X


@pytest.mark.parametrize("name", RECIPES)
def test_it_predicts_and_carries_on_as_it_did(name):
    trainer, width, y = RECIPES[name]
    model, X = bolt.load_model(FOLDER / f"{name}.bolt"), rows(width)
    before, after = json.loads((FOLDER / f"{name}.json").read_text())
    np.testing.assert_allclose(model.decision_function(X[:3]), before, rtol=1e-9)
    np.testing.assert_allclose(
        trainer.train(X, y, model=model).decision_function(X[:3]), after, 1e-9
    )
