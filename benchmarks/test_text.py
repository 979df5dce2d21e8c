"""Raw text and tables, beside scikit-learn and pandas."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import workloads
from peers import SKLEARN
from sklearn import feature_extraction
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import text
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from workloads import COMPILED

import bolt
from bolt.features import BagOfWords, Columns, HashFeatures, HashText, Standardize, TfIdf
from bolt_backends.registry import get_backend

DEFAULT = COMPILED[0]


@pytest.fixture(scope="module")
def news():
    parts = [
        bolt.load(workloads.public_file(f"news20.{part}.tsv.xz"), label="label")
        for part in ("train", "test")
    ]
    return workloads.Split(
        *(each for data in parts for each in (data.X["text"].to_pylist(), data.y))
    )


@pytest.fixture(scope="module")
def table():
    """300,000 rows of 10 numbers and 10 categories."""
    rng, rows = np.random.default_rng(0), 300_000
    numbers, codes = rng.normal(size=(rows, 10)).round(4), rng.zipf(1.3, (rows, 10)) % 1000
    score = numbers.sum(axis=1) + rng.normal(size=1000)[codes].sum(axis=1) + rng.logistic(size=rows)
    columns = {f"n{j}": numbers[:, j] * 10**j for j in range(10)}
    return pd.DataFrame(
        columns
        | {f"c{j}": np.char.add("v", codes[:, j].astype(str)) for j in range(10)}
        | {"y": (score > 0) * 1}
    )


@pytest.mark.parametrize("name", [SKLEARN, *COMPILED])
@pytest.mark.parametrize(
    ("analyzer", "ngrams"), [("word", (1, 1)), ("word", (1, 2)), ("char_wb", (3, 5))]
)
def test_hash_text(race, news, analyzer, ngrams, name, monkeypatch):
    documents = news.X[:: 1 if analyzer == "word" else 5]
    step = text.HashingVectorizer(analyzer=analyzer, ngram_range=ngrams)
    if name != SKLEARN:
        step = HashText(ngrams, analyzer, tokens="sklearn", signed=True, norm="l2", dtype="float64")
        for module in ("ngrams", "building"):
            monkeypatch.setattr(f"bolt.features.{module}.fastest", get_backend(name).bind)
    title = f"15: hash {sum(map(len, documents)) / 1e6:.1f} MB of news20, {analyzer} {ngrams}"
    race(title, name, partial(step.transform, documents), rounds=1 if name == SKLEARN else 4)


@pytest.mark.parametrize("name", [SKLEARN, DEFAULT])
@pytest.mark.parametrize("work", ["a vocabulary", "dicts"])
def test_other_features(race, news, table, work, name):
    if work == "dicts":
        step = feature_extraction.FeatureHasher() if name == SKLEARN else HashFeatures(signed=True)
        run = partial(step.transform, table[:50_000].to_dict("records"))
    elif name == SKLEARN:
        run = partial(text.CountVectorizer().fit_transform, news.X)
    else:
        run = lambda: BagOfWords().fit(news.X).transform(news.X)  # noqa: E731
    race(f"features of {work}", name, run, rounds=2)


_MODELS = {}


@pytest.mark.parametrize("name", [SKLEARN, DEFAULT, "no options"])
def test_text_to_a_model(race, news, name):
    if name == SKLEARN:
        fit = make_pipeline(
            text.TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()
        ).fit
    elif name == DEFAULT:
        fit = bolt.Pipeline(
            HashText(), TfIdf(min_rows=1, contrast=True), bolt.LinearSVM(0.6, tol=0.05)
        ).train
    else:
        fit = partial(bolt.train, verbose=False)

    def quality(model):
        _MODELS[name] = model
        return workloads.accuracy(model.predict(news.X_test), news)

    race(
        "16: news20 from raw text to a model",
        name,
        partial(fit, news.X, news.y),
        quality,
        rounds=1 if name == SKLEARN else 2,
    )


@pytest.mark.parametrize("name", [SKLEARN, DEFAULT, "no options"])
def test_one_document(race, news, name, tmp_path):
    documents, model = [each[:300] for each in news.X_test[:200]], _MODELS[name]
    predict = lambda each: model.predict([each])  # noqa: E731
    if name != SKLEARN:
        model.save(tmp_path / "m.bolt")
        predict = bolt.load_model(tmp_path / "m.bolt").predict_one
    documents = documents[: 20 if name == SKLEARN else None]
    race(
        "one document of 300 characters",
        name,
        lambda: list(map(predict, documents)),
        per=len(documents),
        rounds=3,
    )


@pytest.mark.parametrize("name", [SKLEARN, DEFAULT])
def test_a_table_to_a_model(race, table, name):
    numbers, categories = list(table.columns[:10]), list(table.columns[10:20])
    if name == SKLEARN:
        columns = make_column_transformer(
            (StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), categories)
        )
        fit = make_pipeline(columns, LogisticRegression(C=0.3, max_iter=1000)).fit
    else:
        seen = TfIdf(idf=False, norm=None, min_rows=1)
        columns = Columns([(numbers, Standardize()), (categories, [HashFeatures(), seen])])
        fit = bolt.Pipeline(columns, bolt.LogisticRegression(0.3, tol=1e-3)).train
    train, test = table[:270_000], table[270_000:]
    quality = lambda model: f"test accuracy {np.mean(model.predict(test) == test.y):.2%}"  # noqa: E731
    race(
        "a data frame to a model", name, partial(fit, train, train.y), quality, cores=None, rounds=2
    )


@pytest.mark.parametrize("name", ["pandas", DEFAULT])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "fasttext", "vw"])
def test_each_format(race, table, news, kind, name, tmp_path):
    path = tmp_path / f"rows.{kind}"
    if kind in ("fasttext", "vw"):
        if name != DEFAULT:
            pytest.skip("pandas does not read it")
        start = "__label__{} " if kind == "fasttext" else "{} | "
        path.write_text(
            "".join(
                f"{start.format(k % 2)}{each.replace(':', ' ').replace('|', ' ')}\n"
                for k, each in enumerate(news.X * 3)
            )
        )
        race(
            f"read {path.stat().st_size / 1e6:.0f} MB of {kind}",
            name,
            partial(bolt.load, path),
            cores=None,
            rounds=2,
        )
        return
    options = {"jsonl": {"lines": True}}.get(kind, {})
    method = kind.removesuffix("l")
    getattr(table, f"to_{method}")(
        path, **options, **({"orient": "records"} if options else {"index": False})
    )
    read = (
        partial(bolt.load, label="y")
        if name == DEFAULT
        else partial(getattr(pd, f"read_{method}"), **options)
    )
    race(
        f"read {path.stat().st_size / 1e6:.0f} MB of {kind}",
        name,
        partial(read, path),
        cores=None,
        rounds=2 if kind == "jsonl" else 8,
    )
