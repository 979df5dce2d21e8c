"""One block of svmlight text, and the rows that it parses into."""

import math
import re

import numpy as np

from bolt_backends.datatypes import Rows
from bolt_backends.loops.checks import MAX_COLUMN
from bolt_backends.loops.svmlight import Parsed, Tally, parse_svmlight
from bolt_backends.registry import fastest

from ...data.checks import summed
from ..reading import Reading
from ..text import BLOCK_BYTES, SPARE_BYTES, LineReader, LineTooLongError

_NUMBER = r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?"
_SHOWN = 60  # characters of a bad token


class Block:
    """Buffers that are used again for block after block, and so stay in the cache."""

    out: Parsed
    rows: Rows

    def __init__(self, capacity: int, reading: Reading) -> None:
        self.text, self.size = bytearray(capacity + SPARE_BYTES), 0
        self.precision, self.multilabel, self.label_weights, self.skips, _ = reading
        self._room = -1
        self.position = 0  # in the stored file, after this block
        self.problem: str | None = None  # with the block's last line

    def fill(self, lines: LineReader, eager: bool) -> bool:
        """Read the next lines. Tell whether there were any."""
        try:
            self.text, self.size = lines.read_into(self.text, eager)
        except LineTooLongError as error:  # reported in its turn, when its number is known
            self.text[0], self.size, self.problem = ord("\n"), 1, str(error)
        self.position = lines.position()
        return self.size > 0

    def parse(self) -> "Block":
        if self.size > min(self._room, BLOCK_BYTES):
            self._allocate()
        self.out = self.out._replace(tally=Tally())
        parse = fastest(parse_svmlight, self.precision)
        text, tally = np.frombuffer(self.text, np.uint8), self.out.tally
        if not parse(text, self.size, self.label_weights, self.multilabel, self.skips, self.out):
            self.problem = self._complaint(tally.bad_token)
        self.rows = self._rows()
        if tally.unsorted and not np.isfinite(self.rows.values).all():
            self._blame_overflow()
        return self

    def _allocate(self) -> None:
        """Make room for the most that the text could hold."""
        if self.size <= BLOCK_BYTES:
            self._room = min(len(self.text), BLOCK_BYTES)
            entries, labels = self._room // 4 + 1, self._room // 2 + 1
            rows = labels
        else:  # a very long line: counting is worth the memory that it saves
            self._room = 0
            entries, commas, *breaks = (self.text.count(c, 0, self.size) for c in b":,\n\r")
            rows = sum(breaks)
            labels = rows + commas
        self.out = Parsed(
            values=np.empty(entries, self.precision),
            columns=np.empty(entries, np.int32),
            ends=np.empty(rows, np.int64),
            labels=np.empty(labels),
            label_ends=np.empty(rows, np.int64),
            groups=np.empty(rows, np.int64),
            importance=np.empty(rows),
            tally=Tally(),
        )

    def _rows(self) -> Rows:
        """Return the rows, with sorted columns and none repeated."""
        out, tally = self.out, self.out.tally
        values, columns = out.values[: tally.entries], out.columns[: tally.entries]
        starts = np.concatenate([[0], out.ends[: tally.rows]])
        rows = Rows(values, columns, starts, tally.rows, tally.width, False)
        return summed(rows) if tally.unsorted else rows

    def _blame_overflow(self) -> None:
        """Find the line where a repeated index adds up to infinity. The block then has no rows."""
        row = self.rows.starts.searchsorted(np.isfinite(self.rows.values).argmin(), "right") - 1
        lines = enumerate(self.text[: self.size].splitlines(), 1)
        numbers = [
            n
            for n, line in lines
            if line.partition(b"#")[0].strip() or (self.multilabel and line.isspace())
        ]
        self.out = self.out._replace(tally=Tally(lines=numbers[row]))
        self.problem = f"the values of a repeated index add up beyond {self.precision}"

    def first_skipped(self) -> str:
        return self._complaint(self.out.tally.first_skipped_token)

    def _complaint(self, start: int) -> str:
        """Say what is wrong with the bad token that starts here."""
        ahead = self.text[start : min(start + 4096, self.size)]
        token = re.split(rb"[ \t\r\n]", ahead, maxsplit=1)[0].decode(errors="replace")
        line_start = max(self.text.rfind(c, 0, start) for c in b"\n\r") + 1
        first = not self.text[line_start:start].strip(b" \t\xef\xbb\xbf")
        shown = token if len(token) <= _SHOWN else token[:_SHOWN] + "..."
        return f"{shown!r} {self._cause(token.partition('#')[0], first)}"

    def _cause(self, token: str, first: bool) -> str:
        key, colon, value = token.partition(":")
        if "\0" in token or "\ufffd" in token:
            return "is not plain text; save the file as ASCII or UTF-8"
        if key == "qid":
            return "needs a whole number of up to 18 digits"
        if key == "cost" or (first and colon and self.label_weights):
            return "needs a finite weight of at least 0"
        if first and not colon:
            return "is not a label: a finite number, or several with commas between"
        if not colon:
            return "is not a feature, which is written INDEX:VALUE"
        if not (key.isascii() and key.isdigit()):
            hint = "; for LABEL:WEIGHT, use label_weights=True (--label-weights)" if first else ""
            return f"needs an index that is a whole number from 0{hint}"
        if float(key) > MAX_COLUMN:
            return f"has an index above the limit of {MAX_COLUMN:,}; hash or renumber the features"
        if not re.fullmatch(_NUMBER, value, re.ASCII):
            return "needs a value that is one finite number, with a point for decimals"
        if first and self.skips:
            return "starts a row that has no label"
        if math.isfinite(float(value)):
            return "has a value beyond float32; use dtype=float64 (--float64)"
        return "has a value beyond float64"
