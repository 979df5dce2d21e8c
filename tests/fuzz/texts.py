"""fastText's and Vowpal Wabbit's lines, and the loops that hash text."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

import bolt
from bolt.features import BagOfWords, HashFeatures, HashText
from bolt.features.documents import hashed_items, plain_items
from bolt_backends.loops.items import RowForm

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


WORD_VALUE = re.compile(r"(?ai)[^:]*:(?!(nan|inf|infinity)$)([a-z]|[^\0-\x7f])")


def vw_values(features):
    """Return each feature's value, by its namespace and its name or position."""
    values = Counter()
    for part in features.split("|")[1:]:
        namespace, *tokens = re.split("[ \t]", part)
        pairs = [namespace.split(":", 1)]
        pairs += ([t] if WORD_VALUE.match(t) else t.split(":", 1) for t in filter(None, tokens))
        if not all(re.fullmatch(NUMBER, pair[1].encode()) for pair in pairs if len(pair) > 1):
            raise ValueError(part)
        scale, *numbers = (float(pair[1]) if len(pair) > 1 else 1.0 for pair in pairs)
        positions = iter(range(len(pairs)))
        for (name, *_), number in zip(pairs[1:], numbers, strict=True):
            values[pairs[0][0], name or next(positions)] += scale * number
    return values


def vowpal_wabbit(rng):
    heads = ["1 ", "-1 2.5 ", "1 'tag ", "1 0.5 tag", "-1 1 0 "]
    tokens = ["|a", "|b:2", "|", "x", "y:0.5", "é:-3", ":4", "c:india", "a_long_name_of_twenty"]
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
    values = [None, 0, 1.5, float("nan"), True, "", "é", documents(rng)]
    rows = [{key: rng.choice(values) for key in rng.sample("abcd", 3)} for _ in range(3)]
    crosses = [tuple(rng.choices("abcd", k=2)) for _ in range(rng.randrange(4))]
    step = HashFeatures(crosses, n_features=rng.choice([1, 3, 64, 2**31 - 1]), signed=True)
    assert_as_in_python(step, rows)


def vocabulary(rng):
    """Words share long starts, and come in batches, so that the table and its text must grow."""
    stem = "".join(rng.choices("abé日", k=rng.choice([0, 6, 7, 8, 15, 70])))
    words = [stem + "".join(rng.choices("abé日", k=rng.randrange(2, 10))) for _ in range(40)]
    texts = [" ".join(rng.choices(words, k=rng.choice([0, 1, 3, 30]))) for _ in range(6)]
    longest, stop_words, least = (
        rng.choice([1, 1, 3]),
        words[: rng.randrange(3)],
        rng.choice([1, 2]),
    )

    def counted(text):
        kept = [word for word in text.split() if word not in stop_words]
        chunk_slices = ((k, k + n) for n in range(1, longest + 1) for k in range(len(kept) - n + 1))
        return Counter(" ".join(kept[start:stop]) for start, stop in chunk_slices)

    totals = sum(map(counted, texts[:4]), Counter())
    terms = sorted(term for term, count in totals.items() if count >= least)
    step = BagOfWords(longest, min_count=least, stop_words=stop_words, tokens="sklearn")
    with refusals(() if terms else bolt.DataError):
        step = step.fit(bolt.stream([bolt.Dataset([text]) for text in texts[:4]]))
    assert list(step.vocabulary) == terms
    expected = [[own[term] for term in terms] for own in map(counted, texts)]
    assert step.transform(texts).toarray().tolist() == expected
    with refusals():
        step = BagOfWords(longest, stop_words=["a"]).fit(documents(rng))
    assert_as_in_python(step, documents(rng))


def python_objects(rng):
    """Dicts, pairs and tokens are read as Python sees them, or else left to the slower way."""
    form = rng.choice([RowForm.DICT, RowForm.PAIRS, RowForm.TOKENS])
    names = ["", "0", "{", "u", "x" * rng.choice([9, 255, 256, 3000]), *documents(rng)]
    values = [*names, True, False, 0, 48, -(2**31), 2**31 - 1, 0.1, -1e300]
    odd = rng.random() < 0.3
    others = [None, 2**31, b"x", 1j, (), ("a", 1, 2), {"a": 1}, frozenset(), np.float64(2)] * odd

    def row():
        keys = rng.choices(names + others[:5], k=rng.choice([0, 1, 2, 9, 40]))
        if form == RowForm.TOKENS:
            return rng.choice([list, tuple])(keys)
        pairs = [(key, rng.choice(values + others)) for key in keys]
        if form == RowForm.DICT:
            return dict(pairs)
        return pairs + pairs[: rng.randrange(2)] + others[4 : rng.randrange(8)]

    rows = [row() for _ in range(rng.randrange(5))]
    rows += rows[: rng.choice([0, 0, 2])]  # the same object twice
    if (items := plain_items(rows, form)) is None:
        assert odd
        raise Refused
    hashed_items(items, keyed=True)
    if form == RowForm.TOKENS:
        rows = [[(token, 1) for token in own] for own in rows]
    pairs = [pair for own in rows for pair in (own.items() if form == RowForm.DICT else own)]
    expected = [(f"{k}={v} ", 1) if type(v) is str else (f"{k} ", v) for k, v in pairs]
    texts = (items.text[a:b].tobytes() for a, b in pairwise(items.marks))
    found = (text.decode(errors="surrogatepass") for text in texts)
    assert list(zip(found, items.values, strict=True)) == expected
    assert np.diff(items.starts).tolist() == list(map(len, rows))


TARGETS = (fasttext, vowpal_wabbit, hashed_text, hashed_features, vocabulary, python_objects)
