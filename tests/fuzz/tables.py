"""CSV, JSON Lines and Parquet."""

import csv
import io
import json
from codecs import BOM_UTF8
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet

import bolt
from bolt.io.tables import delimited, dialect

from .tools import Refused, as_saved, damaged, refusals, written

WORDS = ["", "x", "two words", "a, b", 'say "hi"', "two\nlines", "é€", "7", "-1.5", "a;b|c\td", " "]
DATES = ["2024-01-31", "2024-01-31T10:00:00+02:00"]


def learn_from(rng, path, kind):
    """Take a file through the rest of the way, now and then, since that is slower."""
    if rng.random() < 0.1:
        with refusals():
            model = bolt.train(bolt.load(path, label="y", format=kind), verbose=False)
            model.predict(bolt.stream(path, format=kind))


def delimited_text(rng):
    names = ["y", "size", "note", "more"][: rng.randrange(2, 5)]
    rows = [
        [rng.choice("ab"), str(rng.randrange(99)), *rng.choices(WORDS, k=2)][: len(names)]
        for _ in range(rng.randrange(1, 14))
    ]
    out, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    style = {"delimiter": rng.choice(",;|\t"), "lineterminator": rng.choice(["\n", "\r\n"])}
    csv.writer(out, quoting=quoting, **style).writerows([names, *rows])
    return out.getvalue().encode(), [names, *rows]


def cells_of(table):
    return [list(row) for row in zip(*(c.to_pylist() for c in table.columns.values()), strict=True)]


def csv_files(rng):
    """Whole files give their cells. Damaged ones give what Python reads, in the same dialect."""
    text, rows = delimited_text(rng)
    if rng.random() < 0.2:
        with patch("bolt.io.text.BLOCK_BYTES", 1 << 20):
            table = bolt.load(written("rows.csv", BOM_UTF8 * rng.randrange(2) + text)).X
        assert [list(table.columns), *cells_of(table)] == rows
    text, found, skips = damaged(rng, text).removeprefix(BOM_UTF8).lstrip(), [], rng.random() < 0.3

    def noted(*arguments):
        found.append(dialect.dialect_of(*arguments))
        return found[0]

    with patch.object(delimited, "dialect_of", noted), refusals():
        table = bolt.load(written("rows.csv", text), format="csv", skip_bad_lines=skips).X
    if not found:
        assert not text.decode("utf-8-sig").strip()
        raise Refused
    delimiter, quoted, names, header_lines = found[0]
    lines = io.StringIO(text.decode("utf-8-sig") + "\n", newline="").readlines()
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    read = csv.reader(lines[header_lines:], delimiter=delimiter, quoting=quoting)
    expected = [row for row in read if "".join(row).strip(" \t\r\n")]
    assert cells_of(table) == [row for row in expected if len(row) == len(names) or not skips]
    learn_from(rng, "rows.csv", "csv")


def json_value(rng, kind):
    return {
        "whole": lambda: rng.choice([0, -3, 2**53 + 1, 2**63 + rng.randrange(9)]),
        "real": lambda: rng.choice([0.1, 2, -1e-300]),
        "text": lambda: rng.choice(WORDS + DATES),
        "date": lambda: rng.choice(DATES),
        "list": lambda: rng.choices(WORDS, k=rng.randrange(3)),
        "object": lambda: {key: json_value(rng, key) for key in rng.sample(["date", "whole"], 1)},
        "truth": lambda: rng.choice([True, False, None]),
    }[kind]()


def flat(row, prefix=""):
    for key, value in row.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def is_same(cell, value):
    """A column of several types holds them as text, or as lists."""
    if isinstance(cell, list):
        values = value if isinstance(value, list) else [value]
        return len(cell) == len(values) and all(map(is_same, cell, values))
    if isinstance(cell, str) and not isinstance(value, str):
        return is_same(json.loads(cell.replace("inf", "Infinity")), value)
    return cell == value or value != value or isinstance(value, dict)


def json_lines(rng):
    kinds = rng.sample(["whole", "real", "text", "date", "list", "object", "truth"], 3)
    rows = [
        {"y": rng.choice("ab")}
        | {kind: json_value(rng, kind) for kind in kinds if rng.random() < 0.8}
        for _ in range(rng.randrange(1, 14))
    ]
    whole = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    whole = as_saved(rng, whole)
    text = damaged(rng, whole) if rng.random() < 0.7 else whole
    with refusals(bolt.DataError if text != whole else ()):
        table = bolt.load(written("rows.jsonl", text), format="jsonl").X
    lines = [line.decode("utf-8-sig") for line in text.splitlines()]
    rows = [json.loads(line) for line in lines if line.strip()]
    columns = {name: cells.to_pylist() for name, cells in table.columns.items()}
    assert len(table) == len(rows)
    for i, row in enumerate(rows):
        for key, value in flat(row):
            assert is_same(columns[key][i], value), (key, columns[key][i], value)
    learn_from(rng, "rows.jsonl", "jsonl")


def parquet(rng):
    """Pages may have checksums, and then their damage is noticed. The footer has none."""
    columns = {"y": rng.choices("ab", k=12), "size": list(range(12))}
    columns |= {"note": rng.choices(WORDS, k=12), "tags": [["a"], [], ["b", "c"]] * 4}
    out, checksums = io.BytesIO(), rng.random() < 0.5
    options = {"compression": rng.choice(["none", "snappy"]), "row_group_size": rng.choice([5, 99])}
    pyarrow.parquet.write_table(pa.table(columns), out, write_page_checksum=checksums, **options)
    whole = out.getvalue()
    content = damaged(rng, whole, resizes=rng.random() < 0.2)
    with refusals():
        table = bolt.load(written("rows.parquet", content), format="parquet").X
    footer = 8 + int.from_bytes(whole[-8:-4], "little")
    found = {name: cells.to_pylist() for name, cells in table.columns.items()}
    if checksums and content[-footer:] == whole[-footer:]:
        assert found == columns
    learn_from(rng, "rows.parquet", "parquet")


TARGETS = (csv_files, json_lines, parquet)
