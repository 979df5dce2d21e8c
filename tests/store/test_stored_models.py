"""Files in every released format keep opening, whole. They are never written again.

Each model sits beside its scores when it was saved and, if it learns online, after one more batch.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import bolt

FOLDER = Path(__file__).parents[1] / "models"
LABELS = np.arange(30) % 3
RECIPES = {
    "format-1-binary": (bolt.SGD("log", "elasticnet", 0.01, schedule="open"), 6, LABELS > 0),
    "format-1-regression": (bolt.PEGASOS("huber", 0.1), 6, 1.5 * LABELS),
    "format-1-wide-multilabel": (
        bolt.MaxentSGD(class_weight="balanced"),
        2**30,
        [["abc"[k], "d"][: 1 + k % 2] for k in LABELS],
    ),
    "format-1-net": (bolt.MLP((4, 3), "tanh", schedule="open", epochs=3), 6, LABELS),
    "format-1-sparse-net": (bolt.MLP(4, schedule="open", epochs=3), 2**30, 1.5 * LABELS),
    "format-1-ftrl": (bolt.FTRL(), 6, LABELS > 0),
}
DOCUMENTS = [f"{['Très bon', 'so-so', 'awful'][k]} film, take {i}" for i, k in enumerate(LABELS)]
TABLE = [
    {"review": text, "city": "xyz"[i % 3], "price": i / 7 if i % 5 else None}
    for i, text in enumerate(DOCUMENTS)
]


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


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("format-1-exact", rows(6)),
        ("format-1-vocabulary", DOCUMENTS),
        ("format-1-table", TABLE),
        ("format-1-random-maps", rows(6)),
        ("format-1-learned-maps", rows(6)),
    ],
)
def test_it_predicts_as_it_did(name, inputs):
    scores = bolt.load_model(FOLDER / f"{name}.bolt").decision_function(inputs[:3])
    np.testing.assert_allclose(scores, json.loads((FOLDER / f"{name}.json").read_text()), 1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_a_row_cache_holds_its_rows(version):
    path = FOLDER / f"format-{version}.rows"
    assert path.read_bytes()[8] == version
    for data in (bolt.load(path), *bolt.stream(path)):
        np.testing.assert_allclose(data.X.toarray(), rows(6).toarray(), rtol=1e-6)
        np.testing.assert_array_equal(data.y, LABELS)
