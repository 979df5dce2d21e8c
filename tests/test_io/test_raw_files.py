"""CSV and the other raw formats, as people save them."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import bolt
from bolt.data import cells

CLEAN = 'y,size,note\nyes,1.5,"a, b"\nno,,"two\nlines"\nyes,-2,5" disk\n'
NOTES = ["a, b", "two\nlines", '5" disk']


def contents(data):
    sizes = np.nan_to_num(cells.numbers(data.X, "size"), nan=99).tolist()
    notes = [
        note.replace("\r\n", "\n").replace("\r", "\n")
        for note in cells.trimmed(data.X, "note").to_pylist()
    ]
    return list(data.y), sizes, notes


EXPECTED = (["yes", "no", "yes"], [1.5, 99, -2], NOTES)
SEMICOLONS = 'y;size;note\nyes;1,5;a, b\nno;;"two\nlines"\nyes;-2;"5"" disk"\n'
FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons and decimal commas": SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t").replace("1,5", "1.5"),
    "bars": SEMICOLONS.replace(";", "|").replace("1,5", "1.5"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "spreadsheet's title": "Sales,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nno", "\n\n,,\n  \nno") + "\n,,\n",
    "spaces": CLEAN.replace("y,size", " y , size").replace("yes,1.5", "yes , 1.5 "),
    "a word for no number": CLEAN.replace("no,,", "no,N/A,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(write, form):
    assert contents(bolt.load(write(FORMS[form], "rows.csv"), label="y")) == EXPECTED


@pytest.mark.parametrize("seed", range(3))
def test_quoted_line_breaks_survive_the_cuts_between_blocks(write, seed):
    rng = np.random.default_rng(seed)
    notes = ["".join(rng.choice([*'ab,"\n'], rng.integers(1, 300))) + "." for _ in range(15_000)]
    quoted = ('"' + note.replace('"', '""') + '"' for note in notes)
    path = write("y,inches,note\n" + "".join(f'1,5" x,{note}\n' for note in quoted), "rows.csv")
    batches = list(bolt.stream(path, label="y"))
    assert (
        len(batches) > 1
        and [note for each in batches for note in each.X["note"].to_pylist()] == notes
    )


def test_a_tsv_whose_quotes_are_only_text(write):
    data = bolt.load(write('y\tnote\na\t"Open\nb\tsaid "so"\nc\t"x" y\n', "rows.tsv"), label="y")
    assert data.X["note"].to_pylist() == ['"Open', 'said "so"', '"x" y']


def test_json_lines_parquet_and_a_pipe(write, tmp_path):
    columns = {"y": EXPECTED[0], "size": [1.5, None, -2], "note": NOTES}
    rows = pa.table(columns).to_pylist()
    lines = "\ufeff" + "\r\n\r\n".join(
        json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows
    )
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "p")
    for source in (
        write(lines, "j"),
        write(lines.replace(": -2.0", ': "-2"'), "mixed"),
        tmp_path / "p",
        io.BytesIO(CLEAN.encode()),
    ):
        assert contents(bolt.load(source, label="y")) == EXPECTED


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        ("1\n2.0\n+3", {}, [1, 2, 3]),
        ("1.5\n2", {}, [1.5, 2]),
        ("007\n12", {}, ["007", "12"]),
        ("1.1\n1.10", {}, ["1.1", "1.10"]),
        ("1\nnone", {}, ["1", "none"]),
        ("TRUE\nfalse", {}, ["true", "false"]),
        ('"a, b"\nb', {"multilabel": True}, [["a", "b"], ["b"]]),
    ],
)
def test_labels(write, column, options, expected):
    text = "x,y\n" + "".join(f"0,{cell}\n" for cell in column.split("\n"))
    assert list(bolt.load(write(text, "rows.csv"), label="y", **options).y) == expected


def test_fasttext(write):
    data = bolt.load(write("__label__a __label__b some text\r\n\r\nmore __label__a\n", "f.txt"))
    assert data.y == [["a", "b"], ["a"]] and data.X["text"].to_pylist() == ["some text", "more"]
    assert bolt.load(write("__label__1 x\n__label__2 y\n", "f.txt")).y.tolist() == [1, 2]


def test_vowpal_wabbit(write):
    data = bolt.load(write("1 2.5 'first |a x:2\n\n-1 second|b y |c z\n1 | w\n", "v.txt"))
    assert data.y.tolist() == [1, -1, 1] and data.sample_weight.tolist() == [2.5, 1, 1]
    assert data.X["tag"].to_pylist() == ["first", "second", ""]
    assert data.X["features"].to_pylist() == ["|a x:2", "|b y |c z", "| w"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("y,x\n1,2\n1,2\n1,2,3\n", "a.csv", r"a.csv, line 4: the row has 3 cells"),
        ('y,x\n1,2\n1,"2\n1,2\n', "a.csv", "line 3: a quote opens a cell and is never closed"),
        ("y,x\n1,caf\xe9\n".encode("latin-1"), "a.csv", "line 2: the text is not UTF-8"),
        ("y,x\n1,a\n".encode("utf-16"), "a.csv", "not UTF-8"),
        ("y,x,x\n1,2,3\n", "a.csv", "two columns are named 'x'"),
        ("Y,x\n1,2\n", "a.csv", r"no column 'y'; did you mean 'Y'\? The columns are 'Y', 'x'"),
        ("y,x\n1,2\n,3\n", "a.csv", "data row 2 has nothing in the label column"),
        ('{"y": 1}\n{"y": \n', "a.jsonl", "line 2: each line of JSON Lines"),
        ('[{"y": 1}]', "a.json", "line 1: each line of JSON Lines"),
        ("1 | a\n1 a\n", "a.vw", "line 2: the line has no bar"),
        ("PAR1 nonsense", "a.parquet", "not a whole Parquet file"),
    ],
)
def test_a_bad_file_names_its_cause(write, content, name, message):
    with pytest.raises(bolt.DataError, match=message):
        bolt.load(write(content, name), label=None if "vw" in name else "y")


def test_semicolons_change_only_numbers_and_thousands_are_never_guessed(write):
    table = bolt.load(write("id;n\n1,5;1.200\n2;950\n3;2.500\n", "a.csv")).X
    assert table["id"].to_pylist()[0] == "1,5" and cells.numbers(table, "id")[0] == 1.5
    with pytest.raises(bolt.DataError, match="thousands or for decimals"):
        cells.numbers(table, "n")


def test_bad_rows_can_be_skipped(write):
    with pytest.warns(bolt.DataWarning, match="skipped 2 bad lines"):
        data = bolt.load(
            write("y,x\n1,2\n1,2,3\n,4\n2,5\n", "a.csv"), label="y", skip_bad_lines=True
        )
    assert data.y.tolist() == [1, 2]


@pytest.mark.parametrize("cell", ['"1,234"', "$5", "12%", "inf", "1 234"])
def test_a_dressed_number_is_never_guessed(write, cell):
    with pytest.raises(bolt.DataError, match="column 'x' holds numbers, but its data row 2"):
        bolt.train(write(f"y,x\na,1\nb,{cell}\na,3\n", "a.csv"), "y")


@pytest.mark.parametrize(
    "text",
    [
        "Sales, 2024\n\ny,x\na,1\nb,2\n",
        "Report:,third quarter\ny,x\na,1\nb,2\n",
        "Sales,North\n\ny,x\na,1\nb,2\n",
        "Sales,North,,\ny,x,u,v\na,one,p,q\nb,two,p,q\n",
        "y,x\n\na,one\nb,two\n",
        "y,x,2024\na,one,NA\nb,two,3\n",
    ],
)
def test_a_title_as_wide_as_the_header_and_headers_that_are_none(write, text):
    assert bolt.load(write(text, "a.csv"), label="y").y.tolist() == ["a", "b"]


def test_a_header_longer_than_the_sample(write):
    names = [f"gene number {k}" for k in range(10_000)]
    table = bolt.load(write(",".join(names) + ("\n" + "1," * 9999 + "2") * 2, "a.csv")).X
    assert list(table.columns) == names and table[names[-1]].to_pylist() == ["2", "2"]


@pytest.mark.parametrize("last", ["other", "007"])
def test_all_of_a_files_labels_decide_their_type(write, chunk_bytes, last):
    chunk_bytes(64)
    data = bolt.load(write("y,x\n" + "7,1\n8,1\n" * 200 + f"{last},1\n", "a.csv"), label="y")
    assert set(data.y) == {"7", "8", last}


def test_numbers_that_are_declared_a_category_stay_one(tmp_path):
    shops = np.arange(300) % 3
    frame = pd.DataFrame({"shop": pd.Categorical(shops), "y": pd.Categorical(shops % 2)})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=100)
    for source in (frame, tmp_path / "a.parquet"):
        model = bolt.train(source, "y", verbose=False)
        assert model.predict({"shop": [0, 1, 2]}).tolist() == [0, 1, 0]


@pytest.mark.parametrize("block_bytes", [64, 1 << 20])
def test_json_values_stay_as_they_are(write, chunk_bytes, block_bytes):
    chunk_bytes(block_bytes)
    when = "2024-01-31T10:00:00+02:00"
    rows = [{"id": 2**64 - k, "a": {"when": when}, "y": y} for k, y in enumerate(["p", ["p", "q"]])]
    data = bolt.load(write("".join(json.dumps(row) + "\n" for row in rows), "a.jsonl"), label="y")
    assert data.X["id"].to_pylist() == [str(row["id"]) for row in rows]
    assert data.X["a.when"].to_pylist() == [when] * 2 and data.y == [["p"], ["p", "q"]]


@pytest.mark.parametrize("head", ["1 nan", "1 -2", "1 1_0", "1 2 0.5", "1 2 0 more", "1:2:0.4"])
def test_vowpal_wabbits_other_labels_are_refused(write, head):
    with pytest.raises(bolt.DataError, match=r"a\.vw, line 2"):
        bolt.load(write(f"1 | a\n{head} | a\n", "a.vw"))


def test_features_with_no_name_are_known_by_their_position():
    X = bolt.features.HashFeatures(syntax="vw").transform(["| :1 :2 x :3", "| :4 :5"])
    assert X.data.tolist() == [1, 2, 1, 3, 4, 5] and (X.indices[:2] == X.indices[4:]).all()
