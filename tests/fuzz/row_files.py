"""svmlight text, archives and the row cache."""

import bz2
import gzip
import json
import lzma
import math
import re
import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import bolt
from bolt.data.dataset import joined
from bolt.io.cache.files import open_cache
from bolt.io.reading import Reading, Skipped
from bolt.io.svmlight.ranges import TextRanges

from .tools import Refused, damaged, damaged_document, refusals, written

NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
STORED = Path(__file__).parents[1] / "models"


def numeral(rng):
    digits = "".join(rng.choices("0000123456789", k=rng.choice([1, 1, 3, 8, 9, 17, 19, 30])))
    point = rng.randrange(len(digits) + 1)
    power = rng.choice(["", "", "", "e3", "E-22", "e+023", "e-40", "e-320", "e-5"]) * (point < 9)
    return rng.choice(["", "", "-", "+"]) + digits[:point] + "." + digits[point:] + power


def svmlight_text(rng, several=False):
    def line():
        label = rng.choice(["1", "-1", "+1", "2.5", *["1,2", "3,1,0", ""] * several])
        extras = rng.choice([[], [], [], ["qid:7"], ["cost:0.5"], ["qid:-12", "cost:2"]])
        columns = rng.choices([0, 1, 2, 5, 30, 12345678, 2**31 - 2], k=rng.choice([0, 1, 2, 6]))
        pairs = [f"{column}:{rng.choice([numeral(rng), 1])}" for column in columns]
        text = rng.choice([" ", " ", "\t", "  "]).join([label, *extras, *pairs])
        return text + rng.choice(["", "", " ", " # note", "#"]) + rng.choice(["\n", "\r\n", "\r"])

    return "".join(line() for _ in range(rng.randrange(1, 9))).encode()


def real(token, precision=np.float64):
    if not re.fullmatch(NUMBER, token) or not np.isfinite(precision(float(token))):
        raise ValueError(token)
    return precision(float(token))


def row_of(line, precision, label_weights, multilabel):
    """Read a line by the manual alone: its labels, group, weight and entries."""
    tokens = re.findall(rb"[^ \t]+", line)
    labels, group, weight, entries = [], 0, 1.0, []
    label_weights &= not (multilabel and line[:1] in b" \t")
    if tokens and not tokens[0].startswith((b"qid:", b"cost:")):
        if b":" not in tokens[0] or label_weights:
            names, *cost = tokens.pop(0).split(b":", 1)
            labels = [float(real(name)) for name in names.split(b",")]
            tokens += [b"cost:" + each for each in cost]
    for token in tokens:
        key, value = token.split(b":")
        if key == b"qid" and re.fullmatch(rb"[-+]?0*\d{1,18}", value):
            group = int(value)
        elif key == b"cost" and 0 <= weight * real(value) < math.inf:
            weight *= real(value)
        elif key.isdigit() and int(key) < 2**31 - 1:
            entries.append((int(key), real(value, precision)))
        else:
            raise ValueError(token)
    return labels, group, weight, entries


def rows_of(text, precision, label_weights, multilabel, skips):
    rows = []
    for line in text.splitlines():
        line, comment, _ = line.removeprefix(b"\xef\xbb\xbf").partition(b"#")
        if line.strip(b" \t") or (multilabel and line and not comment):
            try:
                row = row_of(line, precision, label_weights, multilabel)
                if row[0] or not skips or multilabel or line[:1] in b" \t":
                    rows.append(row)
            except ValueError:
                if not skips:
                    return None
    return rows


def assert_rows(parts, expected):
    """Compare batches with rows. A repeated index may be summed in any order."""
    assert sum(map(len, parts)) == len(expected)
    expected = iter(expected)
    for data in parts:
        rows, own = data.rows(), [next(expected) for _ in range(len(data))]
        assert data.y is not None or not all(row[0] for row in own)
        for i, (labels, group, weight, entries) in enumerate(own):
            assert data.y is None or np.ravel(data.y[i]).tolist() == labels
            assert group == (0 if data.groups is None else data.groups[i])
            assert weight == (1 if data.sample_weight is None else data.sample_weight[i])
            chunk = slice(*rows.starts[i : i + 2])
            assert rows.columns[chunk].tolist() == sorted(dict(entries))
            for column, value in zip(rows.columns[chunk], rows.values[chunk], strict=True):
                terms = [float(term) for key, term in entries if key == column]
                slack = 1e-6 * sum(map(abs, terms)) * (len(terms) > 1)
                assert abs(float(value) - sum(terms)) <= slack


def svmlight(rng):
    precision = rng.choice([np.float32, np.float64])
    multilabel, label_weights, skips = (rng.random() < 0.25 for _ in range(3))
    text = svmlight_text(rng, multilabel)
    text = damaged(rng, text) if rng.random() < 0.8 else text
    expected = rows_of(text, precision, label_weights, multilabel, skips)
    options = {"multilabel": multilabel, "label_weights": label_weights, "skip_bad_lines": skips}
    path = written("rows.svm", text)
    ranges = TextRanges([path], path, Reading.of(precision, *options.values()), Skipped())
    cuts = sorted({0, len(text), *rng.choices(range(len(text) + 1), k=4)})
    options |= {"dtype": precision, "format": "svmlight"}
    read = rng.choice(
        [
            lambda: [bolt.load(path, threads=rng.choice([1, 2]), **options)],
            lambda: list(bolt.stream(path, **options)),
            lambda: [ranges.read([chunk]) for chunk in pairwise(cuts)],
        ]
    )
    try:
        parts = read()
    except bolt.DataError as error:
        is_bad = expected is None or re.search("header|add up", str(error))
        if not is_bad or path not in str(error):
            raise
        raise Refused from error
    if not re.match(rb"(\s|#.*)*\d+[ \t]+\d+[ \t]+\d+\s", text):  # a header
        assert_rows(parts, expected)


def archives(rng):
    """Damage is noticed, unless it leaves the rows as they were or cuts between two streams."""
    texts = [b"1 1:0.5 3:2\n" * rng.randrange(1, 40), b"-1 2:1\n" * rng.randrange(1, 40)]
    packers = {"gz": lambda text: gzip.compress(text, mtime=0), "bz2": bz2.compress}
    packers["xz"] = lambda text: lzma.compress(text, preset=0) + bytes(rng.choice([0, 0, 4, 12]))
    suffix = rng.choice([*packers])
    first, second = map(packers[suffix], texts)
    content = damaged(rng, first + second) if rng.random() < 0.9 else first + second
    try:
        data = bolt.load(written(f"rows.{suffix}", content))
    except bolt.DataError as error:
        assert content != first + second
        raise Refused from error
    if any(content.count(stream.rstrip(b"\0")) > 1 for stream in (first, second)):
        return  # a whole stream twice is a sound file
    streams = (len(content) > 0) + (len(content) >= len(first) + 18)
    assert_rows([data], rows_of(b"".join(texts[:streams]), np.float32, False, False, False))


def cache_content(rng):
    if rng.random() < 0.2:
        return rng.choice(sorted(STORED.glob("*.rows"))).read_bytes()
    X, weights = np.arange(24.0).reshape(6, 4) % 5, rng.choice([None, np.arange(6) + 0.5])
    y = rng.choice([[0, 1, 2] * 2, ["a", "bc"] * 3, [[1], [], [1, 2]] * 2, [0.5, 1.5] * 3])
    X = X if rng.random() < 0.3 else bolt.load(written("x.svm", b"1 0:1 3:2\n2\n3 2:1\n" * 2)).X
    bolt.stream([(X, y, weights)]).save_cache("whole.rows")
    content = Path("whole.rows").read_bytes()
    return content[:8] + struct.pack("<I", 1) + content[12:-8]  # one page has two sums


def cache_sums(rng):
    """Any changed byte is noticed, or lies outside what is read."""
    rows = rng.randrange(1, 900)
    X = np.arange(rows * 5.0).reshape(rows, 5) % 7
    bolt.stream([(rng.choice([np.array, csr_array])(X), X[:, 0])]).save_cache("whole.rows")
    content = bytearray(Path("whole.rows").read_bytes())
    changed = rng.random() < 0.7
    content[rng.randrange(len(content))] ^= rng.randrange(1, 256) * changed
    cuts = sorted({0, rows, *rng.choices(range(rows), k=5)})
    with refusals(bolt.DataError if changed else ()):
        cache = open_cache(written("rows.rows", content))
        data = rng.choice([cache.mapped, lambda: cache.read(list(pairwise(cuts)))])()
    assert np.array_equal(csr_array(data.X).toarray(), X) and np.array_equal(data.y, X[:, 0])


def row_cache(rng):
    """Format 1 has no sums, so changed values go unnoticed. Whatever loads must be safe to use."""
    content = cache_content(rng)
    length = struct.unpack_from("<Q", content, 12)[0]
    header, body = json.loads(content[20 : 20 + length]), content[20 + length :]
    if (way := rng.randrange(3)) == 0:
        content = damaged(rng, content)
    elif way == 1:
        content = content[: 20 + length] + damaged(rng, body, resizes=False)
    else:
        text = json.dumps(damaged_document(rng, header)).encode()
        text += b" " * (-(20 + len(text)) % 64)
        content = content[:12] + struct.pack("<Q", len(text)) + text + body
    path = written("rows.rows", content)
    with refusals():
        mapped = bolt.load(path, format="svmlight")
        if rng.random() < 0.5:
            streamed = list(bolt.stream(path, format="svmlight"))
            assert sum(map(len, streamed)) == len(mapped)
            if streamed and mapped.y is not None:
                assert list(joined(streamed).y) == list(mapped.y)
        trainer = rng.choice([bolt.SGD(epochs=1), bolt.FTRL(epochs=1), bolt.LinearSVM(max_iter=2)])
        if rng.random() < 0.5 and mapped.rows().width < 1000:
            mapped.X.toarray()
        trainer.train(mapped).predict(mapped)
        bolt.SGD(epochs=1).train(bolt.stream(path, format="svmlight"))


TARGETS = (svmlight, archives, cache_sums, row_cache)
