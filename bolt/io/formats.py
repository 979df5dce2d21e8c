"""Telling a file's format from its first bytes and its name."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import DataError
from ..outputs import FileKind
from .cache.files import is_cache
from .text import LineReader

OWN_LABELS = ("fasttext", "vw")  # their syntax marks the label, so no column is named for it
FORMATS = ("svmlight", "csv", "jsonl", "parquet", *OWN_LABELS)
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+([^\r\n]*)")
_ONLY_NUMBERS = re.compile(rb"(?:[-+\d.,:eE \t]|qid|cost)*+(?:#.*)?")
_FEATURE = re.compile(rb"[ \t]\d+:[-+\d.]")
_BY_CONTENT = {
    "svmlight": re.compile(rb"[-+\d.,:eE]*(?:[ \t]+(?:qid|cost|\d+):[-+\d.eE]+)+[ \t]*(?:#|$)"),
    "jsonl": re.compile(rb"\{\s*\"|\[\s*(?:\{|$)"),
    "fasttext": re.compile(rb"(?:.*\s)?__label__\S"),
    "vw": re.compile(rb"(?:[-+\d.eE,]+(?: [^ |,]*){1,3} ?|'\S* ?)?\|\S* +[^|\s]"),
}
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".vw": "vw"}


def format_of(path: Any, otherwise: str) -> str:
    """Return the format of a regular file, if that is plain to see."""
    if not isinstance(path, str | Path) or not Path(path).is_file():
        return otherwise
    if is_cache(path):
        return "svmlight"
    with LineReader(path) as lines:
        head = lines.peek()
    if head.startswith(b"PAR1"):
        return "parquet"
    suffixes = Path(str(path).lower()).suffixes[-2:]
    named = [_BY_SUFFIX[suffix] for suffix in suffixes if suffix in _BY_SUFFIX]
    line = next(_FIRST_LINE.finditer(head))[1]
    line = line if len(line) < 4096 else line[:4096].rpartition(b" ")[0]
    seen = [name for name, pattern in _BY_CONTENT.items() if pattern.match(line)]
    return seen[0] if seen == ["svmlight"] else [*named, *seen, otherwise][0]


def data_file(format: str) -> FileKind:
    """Return the kind of an output that holds rows in this format."""

    def includes(path: Path) -> bool:
        try:
            with LineReader(path) as lines:
                head = lines.peek()
        except DataError:
            return False
        if b"\0" in head:
            return format == "parquet" and head.startswith(b"PAR1")
        line = next(_FIRST_LINE.finditer(head))[1]
        if format == "svmlight":  # its first row may have no features
            return bool(_ONLY_NUMBERS.fullmatch(line) and _FEATURE.search(head))
        is_table = path.suffix in ("", ".txt") and _has_even_rows(head)
        return format_of(path, "csv" if is_table else "unknown") == format

    return FileKind(f"a file of {format} rows", includes)


def _has_even_rows(head: bytes) -> bool:
    """Tell whether some delimiter parts each of the first lines into the same number of cells."""
    lines = head.decode(errors="replace").splitlines()
    for delimiter in ",;\t":
        sizes = list(map(len, islice(csv.reader(lines, delimiter=delimiter), 5)))
        if len(sizes) > 1 and min(sizes) == max(sizes) > 1:
            return True
    return False
