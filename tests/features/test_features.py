"""Feature steps, against scikit-learn's and against plain Python."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import assert_same_model, dense
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction import text as peer

import bolt
from bolt.data.table import as_table
from bolt.features import BagOfWords, Columns, HashFeatures, HashText, Standardize, TfIdf

PIECES = [
    *"ab c  \t\n.'_9Z",
    "é",
    "É",
    "İ",
    "Σ",
    "ß",
    "日本",
    "नमस्ते",
    "😀",
    "\xa0",
    "\u0301",
    "²",
    "\0",
    "word" * 5,
]


def documents(seed, count=40):
    rng = np.random.default_rng(seed)
    return [
        "".join(PIECES[k] for k in rng.integers(len(PIECES), size=rng.integers(40)))
        for _ in range(count)
    ]


def reviews(count=300, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    filler = [" ".join(rng.choice(list("abcdefgh"), 6)) for _ in y]
    return [
        f"{['awful', 'lovely'][k]} film {rest}" for k, rest in zip(y, filler, strict=True)
    ], np.array(["bad", "good"])[y]


def assert_same(ours, theirs):
    assert ours.shape == theirs.shape
    assert abs(sp.csr_array(ours) - sp.csr_array(theirs)).max() < 1e-6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
@pytest.mark.parametrize("ngrams", [(1, 1), (1, 2), (2, 4), (5, 6)])
def test_hash_text_gives_scikit_learns_matrix(seed, analyzer, ngrams):
    same = {
        "n_features": [2**20, 7, 1000, 2**21 - 1][seed],
        "lowercase": seed != 1,
        "binary": seed == 2,
        "norm": ["l2", None, "l1", None][seed],
    }
    ours = HashText(ngrams, analyzer, tokens="sklearn", signed=seed != 3, dtype="float64", **same)
    theirs = peer.HashingVectorizer(
        ngram_range=ngrams, analyzer=analyzer, alternate_sign=seed != 3, **same
    )
    assert_same(ours.transform(documents(seed)), theirs.transform(documents(seed)))


def test_many_documents_are_hashed_as_each_alone():
    many, step = documents(0, 20_000), HashText(2)
    assert_same(step.transform(many)[-50:], step.transform(many[-50:]))
    assert step.transform([]).shape == (0, 2**20) and step.transform([None, ""]).nnz == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A cafe\u0301, CAFÉ!", {"a", "café"}),
        ("नमस्ते दुनिया", {"नमस्ते", "दुनिया"}),
        ("我爱你。ＯＫ👍", {"我", "爱", "你", "ok", "👍"}),
    ],
)
def test_words_in_any_script(text, words):
    assert set(BagOfWords().fit([text]).vocabulary) == words
    assert HashText().transform([text]).nnz == len(words)


@pytest.mark.parametrize("ngrams", [(1, 1), (1, 3), (2, 2)])
@pytest.mark.parametrize("stops", [[], ["ab", "aa"]])
def test_bag_of_words_gives_scikit_learns_matrix(ngrams, stops):
    theirs = peer.CountVectorizer(ngram_range=ngrams, stop_words=stops or None).fit(documents(0))
    ours = BagOfWords(ngrams, stop_words=stops, tokens="sklearn").fit(documents(0))
    assert list(ours.vocabulary) == list(theirs.get_feature_names_out())
    assert_same(
        ours.transform(documents(0) + documents(1)), theirs.transform(documents(0) + documents(1))
    )


def test_a_vocabulary_has_limits_and_fits_on_a_stream():
    stream = bolt.stream([["a a a b", "b c"], ["d d b a"]])
    assert BagOfWords(min_count=2).fit(stream).vocabulary == ("a", "b", "d")
    assert BagOfWords(max_size=2).fit(stream).vocabulary == ("a", "b")
    with pytest.raises(ValueError, match="not fitted"):
        BagOfWords().transform(["a"])


@pytest.mark.parametrize(("sublinear", "norm"), [(True, "l2"), (False, "l1"), (False, None)])
def test_tf_idf_gives_scikit_learns_matrix_and_fits_on_a_stream(sublinear, norm):
    X = sp.csr_array(np.random.default_rng(0).poisson(0.7, (60, 30)).astype(float))
    expected = peer.TfidfTransformer(sublinear_tf=sublinear, norm=norm).fit_transform(X)
    for data in (X, bolt.stream([X[:7], X[7:]])):
        np.testing.assert_allclose(
            dense(TfIdf(sublinear=sublinear, norm=norm).fit(data).transform(X)),
            dense(expected),
            1e-6,
        )


def test_words_of_weight_0_are_not_learned():
    pipeline = bolt.Pipeline(BagOfWords(), TfIdf(contrast=True), bolt.SGD(shuffle=False))
    padded = pipeline.train(["a b", "b c", "c d"], [0, 1, 0], [1, 1, 0]).features
    plain = pipeline.train(["a b", "b c"], [0, 1]).features
    assert padded[0].vocabulary == plain[0].vocabulary
    np.testing.assert_array_equal(padded[1].factors, plain[1].factors)


def test_tf_idf_sums_a_repeated_column():
    twice = sp.csr_array(([1.0, 1, 1, 1], [0, 0, 1, 1], [0, 3, 4]), (2, 2))
    plain, step = np.array([[2.0, 1], [0, 1]]), TfIdf(contrast=True)
    expected = dense(step.fit(plain, [0, 1]).transform(plain))
    np.testing.assert_allclose(dense(step.fit(twice, [0, 1]).transform(twice)), expected)
    model = bolt.Pipeline(step, bolt.SGD()).train(twice, [0, 1])
    score = pytest.approx(model.decision_function(plain)[0])
    assert model.decision_function(twice)[0] == score
    assert model.decision_one(([0, 1, 0], [1.0, 1.0, 1.0])) == score
    assert model.decision_one(plain[0]) == score


def test_tf_idf_drops_unseen_and_rare_columns_and_can_use_labels():
    X = np.array([[1.0, 1, 0, 1], [0, 1, 0, 1], [0, 1, 0, 0], [0, 1, 0, 0]])
    assert dense(TfIdf().fit(X).transform([[0, 1, 9, 0]])).tolist() == [[0, 1, 0, 0]]
    assert TfIdf(min_rows=2).fit(X).transform(X).shape == (4, 2)
    plain, contrasting = (
        TfIdf(contrast=flag).fit(X, [0, 0, 1, 1]).factors for flag in (False, True)
    )
    assert (contrasting / plain).argmax() == 2


def test_hash_features_gives_scikit_learns_matrix():
    rows = [{"age": 3, "city": "Oslo", "zero": 0}, {}, {"é": -1.5}]
    assert_same(HashFeatures(signed=True).transform(rows), FeatureHasher().transform(rows))
    alike = [{"n": k / 2, "c": "ab"[k % 2]} for k in range(9)]
    assert_same(HashFeatures(signed=True).transform(alike), FeatureHasher().transform(alike))
    tokens = [["a", "b", "a"], []]
    assert_same(
        HashFeatures(signed=True).transform(tokens),
        FeatureHasher(input_type="string").transform(tokens),
    )


def named(step, rows):
    X = step.transform(rows)
    names = step.names(rows, X.indices)
    return {names[column]: value for column, value in zip(X.indices, X.data, strict=True)}


def test_crosses_of_dicts_tables_and_namespaces():
    step = HashFeatures([("u", "t"), ("t", "t")])
    assert named(step, [{"u": 2, "t": ["x", "y"], "z": None}]) == {
        "u": 2,
        "t=x": 1,
        "t=y": 1,
        "u × t=x": 2,
        "u × t=y": 2,
        "t=x × t=y": 1,
    }
    assert_same(
        step.transform({"u": ["a", "b"], "t": [" x", "y"]}),
        step.transform([{"u": "a", "t": "x"}, {"u": "b", "t": "y"}]),
    )
    step = HashFeatures([("u", "t")], syntax="vw")
    assert named(step, ["|u:2 a:1.5|t a  a | b"]) == {"u^a": 3, "t^a": 2, "b": 1, "u^a × t^a": 6}
    step = HashFeatures(syntax="vw")
    for bad in ("a:1x", "a:NaN", "a:inf", "a:Infinity", "a:"):
        with pytest.raises(bolt.DataError, match=f"'{bad}' needs one finite number"):
            step.transform([f"| {bad}"])
    line = ["|n:2 city:india city:nancy city:india"]
    words = step.transform(line)
    assert sorted(abs(words.data)) == [2, 4]
    assert set(step.names(line, words.indices).values()) == {"n^city:india", "n^city:nancy"}


def test_a_hashed_table_and_its_parts_give_the_same_features():
    table = as_table({"note": ["a b", "b c c", "", "d a"], "city": ["x", "y", "x", "z"]})
    step = Columns([("note", [HashText(), TfIdf()]), ("city", HashFeatures())])
    other = Columns([("note", HashText(2))])
    rows = np.array([3, 1])
    hashed, plain = step.hashed(table).take(rows), table.take(rows)
    assert (step.fit(hashed).transform(hashed) != step.fit(plain).transform(plain)).nnz == 0
    assert (other.transform(hashed) != other.transform(plain)).nnz == 0


def test_standardize():
    X = np.array([[1e9 + 1, 0, 5, np.nan], [1e9 + 3, 1, 5, 2], [1e9 + 2, 1, 5, 4]])
    expected = [[-(1.5**0.5), 0, 0, 0, 1], [1.5**0.5, 1, 0, -1, 0], [0, 1, 0, 1, 0]]
    for data in (
        X,
        bolt.stream([{str(j): X[part, j] for j in range(4)} for part in ([0], [1, 2])]),
    ):
        step = Standardize().fit(data)
        np.testing.assert_allclose(
            step.transform(X if data is X else dict(zip("0123", X.T, strict=True))),
            expected,
            atol=1e-6,
        )


@pytest.mark.parametrize("size", [5000, 700])
def test_an_outlier_does_not_shift_what_empty_cells_take(size):
    X = np.random.default_rng(0).normal(50, 1, (5000, 2))
    X[::7], X[1, 0] = np.nan, 1e7
    step = Standardize().fit(
        bolt.stream([{"a": x[:, 0], "b": x[:, 1]} for x in np.split(X, range(size, 5000, size))])
    )
    low, empty, high = step.transform({"a": [49.8, None, 50.2], "b": [1, None, 1]})
    assert low[0] < empty[0] < high[0]
    assert empty[1] == 0  # a column with no outlier keeps its mean


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).to_dict("records"),
    ],
)
def test_tables_of_every_kind_are_matched_by_name(make):
    columns = {"n": [1.0, None, 3.0], "c": ["a", "b", None], "t": ["x y", None, "y z"]}
    step = Columns([("n", Standardize()), ("c", HashFeatures()), ("t", [HashText(), TfIdf()])]).fit(
        columns
    )
    shuffled = make({"extra": [1, 2, 3], **dict(reversed(columns.items()))})
    assert_same(step.transform(shuffled), step.transform(columns))
    with pytest.raises(bolt.DataError, match=r"no column 'c'; did you mean 'C'.*'n', 'C', 't'"):
        step.transform(make({key.replace("c", "C"): cells for key, cells in columns.items()}))


@pytest.mark.parametrize(
    "steps",
    [
        (HashText(2), TfIdf()),
        (BagOfWords(), TfIdf(min_rows=2)),
        (HashText(3, "char_wb", norm="l2"),),
    ],
)
@pytest.mark.parametrize("trainer", [bolt.OVA(bolt.SGD("log")), bolt.LogisticRegression(10.0)])
def test_a_pipelines_model_takes_raw_rows_and_saves_whole(steps, trainer, tmp_path):
    texts, y = reviews()
    model = bolt.Pipeline(*steps, trainer).train(texts, y)
    model.save(tmp_path / "m.bolt")
    for each in (
        model,
        bolt.load_model(tmp_path / "m.bolt"),
        pickle.loads(pickle.dumps(model)),
        model.pruned(500),
    ):
        assert each.predict(pd.Series(["Lovely!", "just awful"])).tolist() == ["good", "bad"]
        assert each.predict_one("lovely") == "good" and each.predict_proba_one("awful")[0] > 0.7
        assert each.top_features(3)["good"][0][0].strip("[ ]") in "lovely film"
        assert bolt.metrics.evaluate(each, texts, y)["accuracy"] == 1


def test_an_explanation_adds_up():
    model = bolt.Pipeline(HashText(), bolt.SGD()).train(*reviews())
    found = model.explain("Awful, awful film", 1)
    assert found["label"] == "bad" and found["features"][0][0] == "awful"
    assert found["score"] == pytest.approx(-model.decision_one("Awful, awful film"))
    assert model.explain("Awful, awful film")["rest"] == pytest.approx(0, abs=1e-5)


def test_a_pipeline_on_a_stream_and_incremental_training_keeps_its_idf():
    (texts, y), pipeline = reviews(), bolt.Pipeline(HashText(), TfIdf(), bolt.SGD())
    model = pipeline.train(texts, y)
    batches = [(texts[k : k + 50], y[k : k + 50]) for k in range(0, 300, 50)]
    for source in (batches, iter(batches)):
        streamed = pipeline.train(bolt.stream(source))
        assert_same_model(model, streamed, 1e-4)
        assert (
            streamed.top_features(1).keys() == {"bad", "good"}
            and "lovely" in streamed.names.values()
        )
    assert Counter(model.predict(bolt.stream(batches))) == Counter(y)
    before = model.features
    pipeline.train(["lovely"] * 9, ["good"] * 9, model=model)
    bolt.SGD().learn_one("awful", "bad", model)
    assert model.features == before and model.predict_one("awful") == "bad"


def test_cross_validation_fits_the_steps_without_the_held_rows():
    rng = np.random.default_rng(0)
    noise, y = (
        [" ".join(map(str, rng.integers(3000, size=40))) for _ in range(300)],
        rng.integers(2, size=300),
    )
    pipeline = bolt.Pipeline(HashText(), TfIdf(contrast=True), bolt.LinearSVM())
    assert bolt.cross_validate(pipeline, noise, y).mean < 0.6
    assert (
        bolt.search_C(pipeline, *reviews()).trainer.train(*reviews()).predict_one("awful") == "bad"
    )


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: HashText(33), "ngrams"),
        (lambda: HashText().transform("one string"), "list of documents"),
        (lambda: HashText().transform([b"bytes"]), "row 0 must be text"),
        (lambda: HashFeatures().transform(["text"]), "dict or a list of tokens"),
        (lambda: HashFeatures(["ab"]), "pair of names"),
        (lambda: bolt.Pipeline(bolt.SGD(), HashText()), "steps and then a trainer"),
        (lambda: bolt.Pipeline(HashText(), bolt.SGD()).train(["a", "b"], [1]), "2 rows"),
    ],
)
def test_refusals(work, message):
    with pytest.raises((TypeError, ValueError), match=message):
        work()
