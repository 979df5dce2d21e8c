"""fastText's and Vowpal Wabbit's text, whose syntax marks the label, as Arrow tables."""

import math
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..reading import Skipped
from ..text import TextBlock, lines_of, parse_lines

_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)")
_VW_COLUMNS = {
    "label": pa.large_string(),
    "weight": pa.float64(),
    "tag": pa.large_string(),
    "features": pa.large_string(),
}


def read_fasttext(blocks: Iterator[TextBlock], name: str, skipped: Skipped | None) -> Iterator[Any]:
    """Yield the columns `text` and `label`. Where there are no labels, a blank line is a text."""
    for block in blocks:
        lines = lines_of(block, name)
        if b"__label__" not in block.text:
            yield pa.table({"text": pa.array(lines, pa.large_string())})
            continue
        parts = [_FASTTEXT_LABEL.split(line) for line in lines if line.strip()]
        texts = pa.array(["".join(each[::2]).strip() for each in parts], pa.large_string())
        yield pa.table({"text": texts, "label": [each[1::2] for each in parts]})


def read_vw(blocks: Iterator[TextBlock], name: str, skipped: Skipped | None) -> Iterator[Any]:
    """Yield the columns `label`, `weight`, `tag`, and `features` as they are written."""
    for block in blocks:
        if rows := parse_lines(block, name, skipped, _vw_row):
            columns = map(pa.array, zip(*rows, strict=True), _VW_COLUMNS.values())
            yield pa.table(list(columns), list(_VW_COLUMNS))


def _vw_row(line: str) -> tuple[str, float, str, str]:
    head, bar, features = line.partition("|")
    if not bar:
        raise ValueError("the line has no bar; Vowpal Wabbit's are LABEL [WEIGHT] ['TAG]|FEATURES")
    words, tag = head.split(), ""
    if words and (words[-1][0] == "'" or not head[-1].isspace()):
        tag = words.pop().removeprefix("'")
    label, weight, base = [*words, *("", "1", "0")[len(words) :]][:3]
    if ":" in label:
        raise ValueError(
            f"the label {label[:40]!r} has a cost or an action, which Bolt cannot learn"
        )
    if not 0 <= _number(weight) < math.inf:
        raise ValueError(f"the weight {weight[:40]!r} is not a number from 0; a tag starts with '")
    if _number(base) != 0 or len(words) > 3:
        raise ValueError("Bolt takes no base prediction after the weight; a tag starts with '")
    return label, float(weight), tag, bar + features


def _number(word: str) -> float:
    try:
        return float(word) if word.isascii() and "_" not in word else math.nan
    except ValueError:
        return math.nan
