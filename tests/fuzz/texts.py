"""fastText's and Vowpal Wabbit's lines, and the loops that hash text."""

import re
from collections import Counter

import numpy as np

import bolt
from bolt.features import BagOfWords, HashFeatures, HashText

from .row_files import NUMBER
from .tools import Refused, as_saved, damaged, refusals, running_on, written

LETTERS = [*"aaabbA1_    .\t\n\0", "é", "ß", "İ", "ﷺ", "日", "😀", "\u0301", "\ud800", "a" * 9]


def lines_of(text):
    return re.split("\r\n?|\n", text.decode("utf-8-sig"))


def fasttext(rng):
    words = ["__label__a", "__label__é", "word", "x__label__y", "__label__", "é", "\t"]
    lines = (["__label__b", *rng.choices(words, k=rng.randrange(6))] for _ in range(6))
    text = damaged(rng, as_saved(rng, "".join(" ".join(line) + "\n" for line in lines).encode()))
    with refusals():
        data = bolt.load(written("rows.txt", text), format="fasttext", multilabel=True)
    rows = [line.split() for line in lines_of(text) if line.strip()]
    texts = data.X["text"].to_pylist() if len(data) else []
    found = [(own, text.split()) for own, text in zip(data.y, texts, strict=True)]
    for (labels, rest), tokens in zip(filter(any, found), rows, strict=True):
        assert rest == [token for token in tokens if not re.match("__label__.", token)]
        assert labels == [token[9:] for token in tokens if re.match("__label__.", token)]


def vw_values(features):
    """Return each feature's value, by its namespace and its name or position."""
    values = Counter()
    for part in features.split("|")[1:]:
        namespace, *tokens = re.split("[ \t]", part)
        pairs = [token.split(":", 1) for token in [namespace, *filter(None, tokens)]]
        if not all(re.fullmatch(NUMBER, pair[1].encode()) for pair in pairs if len(pair) > 1):
            raise ValueError(part)
        scale, *numbers = (float(pair[1]) if len(pair) > 1 else 1.0 for pair in pairs)
        positions = iter(range(len(pairs)))
        for (name, *_), number in zip(pairs[1:], numbers, strict=True):
            values[pairs[0][0], name or next(positions)] += scale * number
    return values


def vowpal_wabbit(rng):
    heads = ["1 ", "-1 2.5 ", "1 'tag ", "1 0.5 tag", "-1 1 0 "]
    tokens = ["|a", "|b:2", "|", "x", "y:0.5", "é:-3", ":4", "a_long_name_of_twenty"]
    lines = (rng.choice(heads) + " ".join(["|a", *rng.choices(tokens, k=5)]) for _ in range(4))
    text = damaged(rng, as_saved(rng, "\n".join(lines).encode()))
    with refusals():
        data = bolt.load(written("rows.vw", text), format="vw")
        if not len(data):
            raise Refused
        X = HashFeatures(syntax="vw", n_features=2**31 - 1).transform(data.X["features"])
        HashFeatures([("a", "b"), ("a", "a")], syntax="vw", n_features=7).rows(data.X["features"])
    lines = [line for line in lines_of(text) if line.strip()]
    for line, row in zip(lines, np.split(X.data, X.indptr[1:-1]), strict=True):
        expected = np.float32(list(vw_values(line).values()))
        if np.abs(expected).max(initial=0) < 1e6:
            np.testing.assert_allclose(*(sorted(v[abs(v) > 1e-3]) for v in (row, expected)), 1e-3)


def documents(rng):
    sizes = rng.choices([0, 1, 2, 7, 8, 9, 40], k=rng.choice([1, 1, 4]))
    return ["".join(rng.choices(LETTERS, k=size)) for size in sizes]


def assert_as_in_python(step, inputs):
    """The NumPy backend checks every index, and its integers never overflow."""
    found = step.rows(inputs)
    with running_on("numpy", 4096):
        expected = step.rows(inputs)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, 1e-6)
    step.names(inputs, np.unique(found.columns))
    return found


def hashed_text(rng):
    low, analyzer = rng.choice([1, 1, 2, 30]), rng.choice(["word", "char", "char_wb"])
    step = HashText(
        (low, low + rng.randrange(3)),
        analyzer,
        n_features=rng.choice([1, 2, 7, 64, 2**31 - 1]),
        tokens=rng.choice(["sklearn", "any_script"]),
        lowercase=rng.random() < 0.5,
        dtype=rng.choice(["float32", "float64"]),
    )
    inputs = documents(rng)
    found = assert_as_in_python(step, inputs)
    if step.tokens == "sklearn" and analyzer != "char_wb":
        texts = [text.lower() if step.lowercase else text for text in inputs]
        unit = r"\w\w+" if analyzer == "word" else r"(?s)\s\s+|."
        sizes = [len(re.findall(unit, text)) for text in texts]
        orders = range(low, step.ngrams[1] + 1)
        assert found.values.sum() == sum(max(size - n + 1, 0) for size in sizes for n in orders)


def hashed_features(rng):
    if rng.random() < 0.3:
        with refusals():
            step = BagOfWords(rng.choice([1, 3]), stop_words=["a"]).fit(documents(rng))
        assert_as_in_python(step, documents(rng))
        return
    values = [None, 0, 1.5, float("nan"), True, "", "é", documents(rng)]
    rows = [{key: rng.choice(values) for key in rng.sample("abcd", 3)} for _ in range(3)]
    crosses = [tuple(rng.choices("abcd", k=2)) for _ in range(rng.randrange(4))]
    step = HashFeatures(crosses, n_features=rng.choice([1, 3, 64, 2**31 - 1]), signed=True)
    assert_as_in_python(step, rows)


TARGETS = (fasttext, vowpal_wabbit, hashed_text, hashed_features)
