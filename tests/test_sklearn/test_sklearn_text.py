"""The vectorizers and the hasher give scikit-learn's matrices."""

import io
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import feature_extraction
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text

from bolt import sklearn as drop_ins
from bolt.sklearn import CountVectorizer, FeatureHasher, HashingVectorizer, TfidfVectorizer

PIECES = ["the", "of", "a", "I", "It's", "cat", "Cat", "cats", "x_1", "42", "3.5", "naïve", "ÉCOLE"]
PIECES += ["İstanbul", "ΟΔΟΣ", "日本語", "😀", "e\u0301", "²", "ﬁn", "\ud7ff", "a\0b", "ab\0", "-"]
PIECES += ["internationalisation", "internationalisations", "internationalization", "...", "(x)"]
NAMES = ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]


def corpus(count, seed):
    rng = np.random.default_rng(seed)
    gaps = [" ", " ", "  ", "\n", "\t ", "", ",", "\xa0"]
    return [
        "".join(
            PIECES[int(len(PIECES) * rng.random() ** 2)] + gaps[rng.integers(8)]
            for _ in range(size)
        )
        for size in rng.integers(0, 25, count)
    ]


TRAIN, TEST = corpus(60, 0), corpus(20, 1)


def assert_same(ours, theirs):
    assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
    theirs.sort_indices()
    assert np.array_equal(ours.indptr, theirs.indptr)
    assert np.array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, 1e-6 if ours.dtype == "f4" else 1e-12)


def compare(name, options, train=TRAIN, test=TEST):
    ours, theirs = getattr(drop_ins, name)(**options), getattr(text, name)(**options)
    assert_same(ours.fit_transform(train), theirs.fit_transform(train))
    assert_same(pickle.loads(pickle.dumps(ours)).transform(test), theirs.transform(test))
    if name != "HashingVectorizer":
        assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
        assert ours.vocabulary_ == theirs.vocabulary_
    return ours, theirs


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 3), "stop_words": "english"},
        {"ngram_range": (2, 2), "stop_words": ["cat", "école"], "binary": True},
        {"lowercase": False, "dtype": np.float32},
        {"strip_accents": "unicode", "token_pattern": r"(?u)\b\w+\b"},
        {"token_pattern": r"(\S+ \S)", "ngram_range": (1, 2)},
        {"tokenizer": str.split, "token_pattern": None, "stop_words": ["-"], "ngram_range": (1, 2)},
        {"preprocessor": str.upper},
        {"analyzer": str.split},
        {"analyzer": "char", "ngram_range": (1, 4)},
        {"analyzer": "char_wb", "ngram_range": (4, 6), "strip_accents": "ascii"},
    ],
    ids=str,
)
def test_analysis(name, options):
    compare(name, options)


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize(
    "options",
    [
        {"min_df": 3, "max_df": 0.3},
        {"min_df": 0.05, "max_df": 20},
        {"max_features": 70, "ngram_range": (1, 2)},
        {"max_features": 70, "binary": True},
        {"vocabulary": ["the", "unseen", "cat", "the cat"], "ngram_range": (1, 2)},
        {"vocabulary": {"of": 1, "naïve": 0}},
    ],
    ids=str,
)
def test_vocabularies(name, options):
    compare(name, options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("TfidfVectorizer", {"sublinear_tf": True, "smooth_idf": False, "norm": "l1"}),
        ("TfidfVectorizer", {"use_idf": False, "norm": None}),
        ("HashingVectorizer", {"n_features": 7, "norm": None, "dtype": np.int32}),
        ("HashingVectorizer", {"n_features": 2**31 - 2, "alternate_sign": False, "norm": "l1"}),
        ("HashingVectorizer", {"n_features": 16, "binary": True}),
    ],
)
def test_weighing(name, options):
    compare(name, options)


@pytest.mark.parametrize("name", NAMES)
def test_many_spans_and_a_long_document(name):
    rng = np.random.default_rng(0)
    words = [f"{'prefix' * (k % 4)}{k}" for k in rng.zipf(1.2, 60_000)]
    documents = [" ".join(words[k : k + 50]) for k in range(0, 50_000, 50)] + [" ".join(words)]
    compare(name, {"ngram_range": (1, 2)}, documents, documents[:600])


@pytest.mark.parametrize("name", NAMES)
def test_every_form_of_documents(name, tmp_path):
    cls = getattr(drop_ins, name)
    documents = [each.replace("\0", "") for each in TRAIN]
    expected, encoded = (
        cls().fit_transform(documents),
        [each.encode("utf-16") for each in documents],
    )
    for k, content in enumerate(encoded):
        (tmp_path / str(k)).write_bytes(content)
    for options, form in [
        ({}, iter(documents)),
        ({}, np.array(documents)),
        ({}, pd.Series(documents)),
        ({"encoding": "utf-16"}, encoded),
        ({"input": "file"}, map(io.StringIO, documents)),
        ({"input": "filename", "encoding": "utf-16"}, [tmp_path / str(k) for k in range(60)]),
    ]:
        assert_same(cls(**options).fit_transform(form), expected)
    with sklearn.config_context(sparse_interface="sparray"):
        compare(name, {})


@pytest.mark.parametrize("stage", ["build_analyzer", "build_tokenizer", "build_preprocessor"])
def test_a_subclass_keeps_its_own_stage(stage):
    def subclass(base):
        def build(self):
            inner = getattr(base, stage)(self)
            return lambda document: inner(document.replace("cat", "dog"))

        return type("Own", (base,), {stage: build})(ngram_range=(1, 2))

    ours, theirs = subclass(TfidfVectorizer), subclass(text.TfidfVectorizer)
    assert_same(ours.fit_transform(TRAIN), theirs.fit_transform(TRAIN))
    assert "dog" in ours.vocabulary_


def test_fitted_attributes_can_be_read_and_set():
    ours, theirs = compare("TfidfVectorizer", {})
    assert np.allclose(ours.idf_, theirs.idf_)
    assert set(ours.inverse_transform(ours.transform(["Cat of"]))[0]) == {"cat", "of"}
    blank = TfidfVectorizer()
    with pytest.raises(NotFittedError):
        blank.transform(TEST)
    blank.vocabulary_, blank.idf_ = theirs.vocabulary_, theirs.idf_
    assert_same(blank.transform(TEST), theirs.transform(TEST))
    ours.vocabulary_["new"] = len(ours.vocabulary_)
    with pytest.raises(ValueError, match="idf_ has the shape"):
        ours.transform(TEST)
    assert ours.fit(["only these"]).vocabulary_ == {"only": 0, "these": 1}


@pytest.mark.parametrize(
    ("vectorizer", "documents", "message"),
    [
        (CountVectorizer(), "one string", "string object received"),
        (HashingVectorizer(), "one string", "string object received"),
        (CountVectorizer(), [], "empty vocabulary"),
        (CountVectorizer(), ["a b"], "empty vocabulary"),
        (HashingVectorizer(), [], "empty sequence"),
        (CountVectorizer(), ["text", np.nan], "np.nan is an invalid document"),
        (CountVectorizer(), ["text", None], "must be text"),
        (CountVectorizer(min_df=2), ["aa", "bb"], "no terms remain"),
        (CountVectorizer(min_df=2, max_df=1), ["aa", "bb"], "max_df"),
        (CountVectorizer(ngram_range=(2, 1)), ["aa"], "ngram_range"),
        (CountVectorizer(analyzer=list), [[1, 2]], "token must be text"),
    ],
)
def test_refusals(vectorizer, documents, message):
    with pytest.raises(ValueError, match=message):
        vectorizer.fit_transform(documents)


PLAIN = [{"a": 1, "b": -2.5, "city": "Århus", "no": False, "yes": True, "": 0}, {}, {"a": -(2**31)}]
UNUSUAL = [Counter("aab"), {np.str_("a"): np.float64(2), b"b": 2**40, 3: np.str_("x")}]


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("dict", PLAIN),
        ("dict", [{"a": np.nan}]),
        ("dict", PLAIN + UNUSUAL),
        ("dict", [{f"k{k % 9}": str(k), "v": k / 7} for k in range(5000)]),
        ("pair", [[*row.items(), ["a", 2]] for row in PLAIN]),
        ("pair", [row.items() for row in UNUSUAL]),
        ("string", [each.split() for each in TRAIN]),
        ("string", [np.array(["a", "bb"]), {"a": 5}, {"c"}, [b"d"]]),
    ],
)
@pytest.mark.parametrize("options", [{}, {"n_features": 5, "alternate_sign": False, "dtype": "f4"}])
def test_the_feature_hasher(kind, rows, options):
    expected = feature_extraction.FeatureHasher(input_type=kind, **options).transform(rows)
    for form in (rows, iter(rows)):
        assert_same(FeatureHasher(input_type=kind, **options).fit_transform(form), expected)


@pytest.mark.parametrize(
    ("kind", "rows", "error"),
    [
        ("dict", [], ValueError),
        ("dict", [{1: 2}], TypeError),
        ("dict", [{"a": None}], TypeError),
        ("dict", [["a"]], AttributeError),
        ("string", ["text"], ValueError),
    ],
)
def test_the_feature_hasher_refuses_as_the_original_does(kind, rows, error):
    for cls in (FeatureHasher, feature_extraction.FeatureHasher):
        with pytest.raises(error):
            cls(input_type=kind).transform(rows)
