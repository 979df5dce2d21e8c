import bz2
import decimal
import gzip
import io
import lzma
import os
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import problem
from sklearn.datasets import load_svmlight_file

import bolt
from bolt.io import read_batches

CLEAN = "1 1:0.5 3:2\n-1 2:1\n"
ARCHIVES = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


@pytest.fixture
def tiny_blocks(chunk_bytes):
    chunk_bytes(64)


def assert_clean(data):
    assert data.X.toarray().tolist() == [[0, 0.5, 0, 2], [0, 0, 1, 0]]
    assert data.y.tolist() == [1, -1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "# title\n" + CLEAN + "  # end",
        "1 1:0.5 3:2 # 4:1 é\n-1 2:1#x\n",
        "\n\n1 1:0.5 3:2\n \t\n-1 2:1\n\n",
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").replace("\n", " \n "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\ufeff1 1:0.5 3:2\n\ufeff-1 2:1\n",
        CLEAN.rstrip(),
        "+1 1:.5 3:2.\n-1.0 02:+10E-1\n",
        "1 3:2 1:0.5\n-1 2:1\n",
        "1 3:1 1:0.5 3:1\n-1 2:0.5 2:0.5\n",
    ],
)
def test_forms_that_read_as_the_clean_file(write, text):
    assert_clean(bolt.load(write(text)))


def hard_numbers():
    rng = np.random.default_rng(0)
    doubles = rng.integers(2**63 - 2**53, size=3000).view(np.float64).tolist()
    yield from (form % x for x in doubles for form in ("%r", "%.18e", "%.25e", "%.7e"))
    for x in [*doubles[:500], *rng.random(500).tolist()]:
        with decimal.localcontext(prec=2000):
            halfway = (decimal.Decimal(x) + decimal.Decimal(np.nextafter(x, np.inf))) / 2
        yield from (f"{halfway:e}", f"{halfway:.17e}", f"{halfway:.19e}", f"{halfway:.30e}")
    for size in rng.integers(1, 30, 20_000):
        digits, point = "".join(map(str, rng.integers(10, size=size))), rng.integers(size + 1)
        yield f"{digits[:point]}.{digits[point:]}" + (f"e{rng.integers(-40, 40)}" * (size % 2))
    yield from ("9007199254740993", "1e23", "4.9e-324", "2e-324", "1e-99999999999999999999999")


def test_numbers_are_correctly_rounded(write):
    numbers = list(hard_numbers())
    data = bolt.load(write("".join(f"-{n} 0:{n}\n" for n in numbers)), dtype=np.float64)
    expected = np.array([float(n) for n in numbers])
    np.testing.assert_array_equal(data.X.data, expected)
    np.testing.assert_array_equal(data.y, -expected)
    small = [n for n in numbers if float(n) < 3e38]
    data = bolt.load(write("".join(f"1 0:{n}\n" for n in small)))
    np.testing.assert_array_equal(data.X.data, np.array([float(n) for n in small], np.float32))


def test_empty_rows_and_column_zero(write):
    assert bolt.load(write("1\n2 0:3\n")).X.toarray().tolist() == [[0], [3]]
    assert bolt.load(write("")).X.shape == (0, 0)


def test_groups_and_weights(write, tiny_blocks):
    data = bolt.load(write("1 1:1\n" * 40 + "1 qid:7 cost:2 1:1\n0 cost:0.5\n"))
    assert data.groups.tolist() == [0] * 40 + [7, 0]
    assert data.sample_weight.tolist() == [1] * 40 + [2, 0.5]
    assert bolt.load(write(CLEAN)).sample_weight is None


def test_several_labels_or_none(write):
    data = bolt.load(write(" 1:1\n1,5,9 2:1\n3 1:1\n"))
    assert data.y == [[], [1, 5, 9], [3]]
    assert data.X.shape == (3, 3)
    assert bolt.load(write(CLEAN), multilabel=True).y == [[1], [-1]]


def test_the_extreme_classification_header_is_checked(write):
    data = bolt.load(write("2 10 4\r\n0 1:1\r\n3 2:1\r\n"))
    assert (data.X.shape, data.y) == ((2, 10), [[0], [3]])
    for header, message in [
        ("3 10 4", "3 rows"),
        ("2 2 4", "2 columns"),
        ("2 10 3", "3 labels"),
        ("2 99999999999 4", "limit"),
    ]:
        with pytest.raises(bolt.DataError, match=f"header.*{message}"):
            bolt.load(write(f"{header}\n0 1:1\n3 2:1\n"))


def test_a_line_that_starts_with_a_pair(write):
    path = write("1 1:1\n3:0.5 1:2\n")
    assert bolt.load(path).X.toarray()[1].tolist() == [0, 2, 0, 0.5]
    with pytest.raises(bolt.DataError, match=r"line 2.*label_weights=True"):
        bolt.SGD().train(bolt.load(path))
    data = bolt.load(path, label_weights=True)
    assert (data.y.tolist(), data.sample_weight.tolist()) == ([1, 3], [1, 0.5])


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_archives_are_known_by_content_and_checked_to_their_end(write, suffix):
    archive = ARCHIVES[suffix](CLEAN.encode())
    assert_clean(bolt.load(write(archive, f"data.{suffix}")))
    assert_clean(bolt.load(write(archive, "unnamed")))
    with pytest.raises(bolt.DataError, match="cut is a truncated or damaged archive"):
        bolt.load(write(archive[:-5], "cut"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pipes_and_open_files(tmp_path, pack):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[pack(CLEAN.encode())]).start()
    assert_clean(bolt.load(pipe))
    assert_clean(bolt.load(io.BytesIO(pack(CLEAN.encode()))))


@pytest.mark.parametrize(
    ("line", "token", "cause"),
    [
        ("1 1:nan", "1:nan", "finite number"),
        ("1 1:inf", "1:inf", "finite number"),
        ("nan 1:1", "nan", "not a label"),
        ("spam 1:1", "spam", "not a label"),
        ("1, 1:1", "1,", "not a label"),
        ("1 3:", "3:", "finite number"),
        ("1 3: 4", "3:", "finite number"),
        ("1 3", "3", "INDEX:VALUE"),
        ("1 -1:2", "-1:2", "whole number"),
        ("1 1.5:2", "1.5:2", "whole number"),
        ("1 2:1,5", "2:1,5", "point for decimals"),
        ("1 1:0.52:0.3", "1:0.52:0.3", "finite number"),
        ("1 1:1e", "1:1e", "finite number"),
        ("1 1:1e39", "1:1e39", "beyond float32"),
        ("1 1:1e999", "1:1e999", "beyond float64"),
        ("1 2147483647:1", "2147483647:1", "limit.*hash"),
        ("1 " + "9" * 30 + ":1", "9" * 30 + ":1", "limit"),
        ("1 qid:x", "qid:x", "whole number"),
        ("1 cost:-1", "cost:-1", "weight"),
        ("-1:2 1:1", "-1:2", "label_weights"),
    ],
)
def test_errors_name_the_file_the_line_and_the_token(write, tiny_blocks, line, token, cause):
    path = write("# c\r\n" + "1 1:1\r\n" * 50 + line + "\n1 also bad\n")
    with pytest.raises(bolt.DataError, match=cause) as error:
        bolt.load(path, threads=2)
    assert str(error.value).startswith(f"{path}, line 52: {token!r} ")


def test_utf16_is_named(write):
    with pytest.raises(bolt.DataError, match="save the file as ASCII or UTF-8"):
        bolt.load(write(CLEAN.encode("utf-16")))


@pytest.mark.parametrize("threads", [1, 3])
def test_an_endless_line_is_refused(write, tiny_blocks, monkeypatch, threads):
    monkeypatch.setattr("bolt.io.text.MAX_LINE_BYTES", 1000)
    with pytest.raises(bolt.DataError, match="line 41: the line is longer than the limit"):
        bolt.load(write("1 1:1\n" * 40 + "1" + " 1:1" * 1000), threads=threads)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["out.svm", "out.gz"])
def test_any_numbers_round_trip_through_blocks_and_threads(tmp_path, tiny_blocks, dtype, name):
    rng = np.random.default_rng(0)
    X = sp.random_array((300, 40), density=0.2, rng=rng, dtype=dtype, format="csr")
    X.data = np.nan_to_num(np.frombuffer(rng.bytes(X.data.nbytes), dtype), nan=7.0385307e-26)
    data = bolt.Dataset(X, rng.normal(size=300), rng.random(300), rng.integers(-5, 5, 300))
    bolt.save_svmlight(tmp_path / name, data)
    for threads in (1, 3):
        back = bolt.load(tmp_path / name, dtype=dtype, threads=threads)
        assert (back.X != X).nnz == 0
        for part in ("y", "sample_weight", "groups"):
            np.testing.assert_array_equal(getattr(back, part), getattr(data, part))
    assert sum(map(len, read_batches(tmp_path / name, dtype=dtype))) == 300


def test_the_one_float32_whose_shortest_digits_round_twice(tmp_path):
    X = np.array([[7.0385307e-26, -7.0385307e-26, 7.0385313e-26]], np.float32)
    bolt.save_svmlight(tmp_path / "out", X, [1])
    np.testing.assert_array_equal(bolt.load(tmp_path / "out").X.toarray(), X)


def test_the_writer_uses_the_shortest_digits_and_ascending_columns(tmp_path):
    path = tmp_path / "out"
    bolt.save_svmlight(path, np.array([[0.1, 0, 100], [0, 0, 0]], np.float32), [1.0, -2.5])
    assert path.read_text() == "1 0:0.1 2:100\n-2.5\n"
    bolt.save_svmlight(path, sp.csr_array(([1.0, 2.0, 3.0], [11, 0, 11], [0, 3, 3])))
    assert path.read_text() == " 0:2 11:4\n 0:0\n"


def test_scikit_learn_reads_what_the_writer_writes(tmp_path):
    X, y = problem()
    bolt.save_svmlight(tmp_path / "out", X, y)
    theirs = load_svmlight_file(tmp_path / "out", zero_based=True)
    np.testing.assert_array_equal(theirs[0].toarray(), X)
    np.testing.assert_array_equal(theirs[1], y)


def test_a_failed_write_leaves_the_old_file(write):
    path = write(CLEAN)
    for X, y, message in [
        ([[1], [np.nan]], [1, 2], "row 1 has NaN"),
        ([[1]], ["a"], "not text"),
        ([[1]], [np.inf], "row 0"),
    ]:
        with pytest.raises(bolt.DataError, match=message):
            bolt.save_svmlight(path, X, y)
    assert path.read_text() == CLEAN


def test_damaged_text_is_read_or_refused_and_never_misread(write):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        text = bytearray(b"1 1:0.5 30:-2e1\n-1 2:17.25\n")
        for i in rng.integers(2, len(text), 2):
            text[i] = rng.choice(list(b"0123456789 .:-+e\x00x"))
        try:
            data = bolt.load(io.BytesIO(text), dtype=np.float64)
        except bolt.DataError:
            refused += 1
            continue
        pairs = [token.split(b":") for token in text.split() if b":" in token]
        assert data.X.data.sum() == pytest.approx(sum(float(value) for _, value in pairs))
        assert set(data.X.indices) == {int(column) for column, _ in pairs}
    assert 0 < refused < 1450


@pytest.mark.parametrize("name", ["w8a.svm.xz", "abalone.svm.xz"])
def test_real_files_read_as_in_scikit_learn(public_data, name):
    data = bolt.load(public_data(name), dtype=np.float64)
    with lzma.open(public_data(name)) as file:
        X, y = load_svmlight_file(file, zero_based=True)
    assert (data.X != X).nnz == 0
    np.testing.assert_array_equal(data.y, y)


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_every_stream_of_an_archive_is_read_or_the_file_is_refused(write, suffix):
    first, second = (ARCHIVES[suffix](line.encode()) for line in CLEAN.splitlines(keepends=True))
    assert_clean(bolt.load(write(first + second)))
    with pytest.raises(bolt.DataError, match="damaged archive"):
        bolt.load(write(first + b"junk" + second))


def test_a_line_of_spaces_is_a_row_where_labels_may_be_absent(write):
    assert bolt.load(write("0,1 0:1\n \n\n1 1:1\n"), multilabel=True).y == [[0, 1], [], [1]]
    assert len(bolt.load(write("2 3 3\n1,2 1:1\n \n"))) == 2


def test_what_would_lose_digits_is_refused(write):
    with pytest.raises(bolt.DataError, match="line 3: the values of a repeated index add up"):
        bolt.load(write("1 1:1\n# c\n1 1:3e38 1:3e38\n1 1:1\n"))
    with pytest.raises(bolt.DataError, match="lose digits"):
        bolt.SGD().train(bolt.load(write("1234567890123456789 1:1\n1234567890123456790\n5\n")))
