"""The translation to Cython keeps a loop's meaning, or refuses it."""

import re
import subprocess
import sys
import sysconfig
from importlib import util
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from bolt_backends.binding import functions_of
from bolt_backends.cython_backend import translate
from bolt_backends.cython_backend.subset import TranslationError
from bolt_backends.datatypes import FLOAT32, PRECISIONS

HEADER = """\
import math
from math import sqrt
from bolt_backends.datatypes import Index, IntBuffer, Real, Row, Text, Values
from bolt_backends.loops.weights import Pending
HUGE, NAME, lower_case = 2**63, "text", 1
def bump(counts: IntBuffer) -> Index:
    counts[0] += 1
    return int(counts[0])
"""
SIGNATURE = (
    "def loop(x: Real, n: Index, flag: bool, w: Values, text: Text, counts: IntBuffer, row: Row,"
    " pending: Pending) -> Real:\n"
)
REFUSED_EXPRESSIONS = [
    *("x or 1.0", "n and 3", "flag or n", "not x", "x if n else 0.0", "x if flag else 0"),
    *("abs(n)", "round(x)", "pow(x, 2.0)", "divmod(n, 2)", "bool(n)", "len(w)", "sum(w)"),
    *("min(x, 1)", "max(n, 0.5)", "min(x, x, x)", "max(w)", "min(x, x, key=abs)", "int(x, 10)"),
    *("n / 2", "x // 2.0", "x % 2.0", "n % x", "n**2", "2**n", "x**0.5", "x**n", "x @ x"),
    *("flag + flag", "n - flag", "-flag", "~flag", "flag << 1", "flag & n", "x & 1", "n << 64"),
    *("n < x", "w[0] > 0.1", "w[0] < x", "n is n", "n in (1, 2)", "row == row", "n >> -1"),
    *("text[0] + 1", "counts[0] * counts[1]", "-text[0]", "w[0] * x", "w + w", "(n, n) + (n, n)"),
    *("w[-1]", "w[1:]", "w[x]", "w[flag]", "w.size", "row[0]", "(x, x)[n]", "row.count"),
    *("math.floor(x)", "math.isinf(x)", "math.log(x, 2.0)", "sqrt(x)", "math.tau", "float('1')"),
    *("HUGE", "NAME", "lower_case", "1j", "None", "9223372036854775808", "unknown"),
    *("[x]", "{n: x}", "(z := x)", "lambda: x", "f'{x}'", "Pending()", "Row(w, counts)"),
    *("bump(w)", "bump(row.columns)", "bump(counts=counts)", "bump(*counts)"),
    *("bump(counts) - bump(counts)", "int(counts[0]) + bump(counts)", "min(bump(counts), 5)"),
]
REFUSED_STATEMENTS = [
    *("n = x", "x = 0", "n += 0.5", "n /= 2", "flag += 1", "y = 0; y = 0.5", "y: int = 0"),
    *("w[0] = x", "counts[0] = x", "row.start = 0", "pending.scale = n", "a, b = row"),
    *("counts[0] += bump(counts)", "counts[bump(counts)] //= 2", "y = text[0]; y += 1"),
    *("if n: pass", "while x: pass", "for y in w: pass", "for k in range(x): pass"),
    *("for k in range(0, 9, n): pass", "for k in reversed(range(n)): pass"),
    *("assert flag", "raise ValueError", "del x", "import os", "return n", "return", "x"),
    "for k in range(n): pass\n    else: pass",
    "try: pass\n    finally: pass",
]


@pytest.fixture
def as_only_loops(tmp_path, monkeypatch):
    """Make a module of some source, and have the translator take it for all of the loops."""

    def load(source):
        (tmp_path / "sample.py").write_text(source)
        module = imported(tmp_path / "sample.py")
        monkeypatch.setattr(translate, "loop_modules", lambda: [module])
        return module

    return load


def imported(path):
    spec = util.spec_from_file_location(path.stem, path)
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def assert_refused(module, line):
    with pytest.raises(TranslationError, match=re.escape(f"{module.__file__}, line {line}: ")):
        translate.translate(FLOAT32)


@pytest.mark.parametrize("precision", PRECISIONS, ids=str)
def test_every_loop_is_translated(precision):
    assert "def call_sgd_pass(" in translate.translate(precision)


def test_the_frame_of_the_refused_cases_is_itself_translated(as_only_loops):
    as_only_loops(f"{HEADER}{SIGNATURE}    y = bump(counts) + n\n    return x\n")
    assert "def call_loop(" in translate.translate(FLOAT32)


@pytest.mark.parametrize("code", [*(f"y = {e}" for e in REFUSED_EXPRESSIONS), *REFUSED_STATEMENTS])
def test_what_c_would_change_is_refused_by_file_and_line(code, as_only_loops):
    module = as_only_loops(f"{HEADER}{SIGNATURE}    {code}\n    return x\n")
    assert_refused(module, HEADER.count("\n") + 2)


@pytest.mark.parametrize(
    "definition",
    [
        "def loop(x: float) -> float:\n    if x > 0.0:\n        return x",
        "def loop(x: float = 1.0) -> float:\n    return x",
        "def loop(*, x: float) -> float:\n    return x",
        "def loop(x) -> float:\n    return 1.0",
        "def loop(x: float):\n    pass",
    ],
)
def test_a_definition_that_c_would_change_is_refused(definition, as_only_loops):
    assert_refused(as_only_loops(definition), 1)


KEPT_BODIES = [
    *("return a // b", "return a % b", "return a // 4 + a % 4", "return -7 // b + -7 % 2"),
    *("a //= b; return a", "a %= b; return a", "return a >> 1", "return 1 << (b & 31) + 20"),
    *("return 5 >> (b & 31) + 32", "return int(-3 < a <= b != 2)", "return ~a ^ b"),
    *("return min(a, b) * max(a, 1)", "return int(float(a) / 2)", "return int(abs(a * 0.75))"),
    "c = d = a > b; c &= a > 0; return int(c) + int(d or b < 0)",
    "c = 100000; return c * c * a",
    "return (100000 if a > 0 else 3) * 100000",
    "a, b = b, a - b; return a * 10 + b",
    "k = 9\n    for k in range(a, b, -2): b += 1\n    return k + b",
]


def test_what_is_translated_gives_pythons_answers(as_only_loops, tmp_path):
    pytest.importorskip("Cython")
    module = as_only_loops(
        "".join(
            f"def loop_{i}(a: int, b: int) -> int:\n    {body}\n"
            for i, body in enumerate(KEPT_BODIES)
        )
    )
    (tmp_path / "built.pyx").write_text(translate.translate(FLOAT32), "utf-8")
    folder = Path(translate.__file__).parent
    includes = [f"-I{path}" for path in (np.get_include(), sysconfig.get_path("include"))]
    linker = sysconfig.get_config_var("LDSHARED").split()
    for command in (
        [sys.executable, "-m", "cython", "-I", folder, "built.pyx"],
        [*linker, "-fPIC", "-O0", "-w", *includes, "built.c", "-o", "built.so"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    built = imported(tmp_path / "built.so")
    pairs = list(product((-8, -7, -1, 0, 1, 7, 8), (-4, -3, -1, 1, 2, 3)))
    for body, loop in zip(KEPT_BODIES, functions_of(module), strict=True):
        compiled = getattr(built, f"call_{loop.__name__}")
        assert [compiled(*pair) for pair in pairs] == [loop(*pair) for pair in pairs], body
