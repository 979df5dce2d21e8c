"""Cases for each kernel."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ..interface import ROW_GROUP
from ..loops.examples import row_at
from ..numpy_backend import kernels
from .samples import LENGTHS, WIDTH, Case, Samples, text

_WORDS = (1, 2, -1, 255, 2**31, 2**32 + 1, 2**62, 2**63 - 1, -(2**63), 0x0123456789ABCDEF)


def row_kernels(samples: Samples) -> Iterator[Case]:
    yield Case(kernels.machine_epsilon, (samples.vector(),), exact=True)
    for row in samples.single_rows():
        w = samples.vector()
        yield Case(kernels.dot, (w, row))
        yield Case(kernels.shrunk_dot, (w, row, 0.4))
        yield Case(kernels.update, (w, row, -0.3))
        wide = samples.random.normal(size=WIDTH)
        yield Case(kernels.dot64, (wide, row))
        yield Case(kernels.update64, (wide, row, -0.3))
        yield Case(kernels.update_squares, (wide, row, -0.3))
        yield Case(kernels.squared_norm, (row,))
        yield Case(kernels.look_ahead_row, (row,))
        for width in (0, 8, WIDTH - 20, WIDTH):
            yield Case(kernels.predict, (w, width, row))
        if not row.dense:
            yield Case(kernels.ascending, (row,))
            yield Case(kernels.update_pairs, (np.ones(WIDTH**2), WIDTH, row, -0.3))


def bad_columns(samples: Samples) -> Iterator[Case]:
    """A bad column in each of a row's last places, where loops handle their remainders."""
    for row in samples.single_rows():
        for j in range(
            0 if row.dense else max(row.start, row.stop - 10), row.stop * (not row.dense)
        ):
            for column in (-1, -(2**31), WIDTH, int(row.columns[j - 1])):
                bad = row._replace(columns=row.columns.copy())
                bad.columns[j] = column
                yield Case(kernels.predict, (samples.vector(), WIDTH, bad))
                yield Case(kernels.ascending, (bad,))


def many_output_kernels(samples: Samples) -> Iterator[Case]:
    rows = list(samples.single_rows())
    for stride, row in [*product([8], rows), *product(range(16, 112, 8), rows[::8])]:
        w, steps = samples.vector(WIDTH * stride), samples.vector(stride)
        for width, threshold in ((WIDTH, 0.0), (WIDTH, 0.4), (30, 0.0), (0, 0.0)):
            yield Case(kernels.dot_many, (w, stride, width, row, threshold, steps))
        few = steps * (samples.random.random(stride) < 0.1)
        yield from (
            Case(kernels.update_many, (w, stride, row, each, -0.3)) for each in (steps, few)
        )
    for stride, width in product((8, 16, 24, 40), (0, 1, 33)):
        group = row_at(samples.dense(ROW_GROUP * width, 2), 1)
        w, out = samples.vector(WIDTH * stride), samples.vector(ROW_GROUP * stride)
        yield Case(kernels.predict_many, (w, stride, group, out))


def vector_kernels(samples: Samples) -> Iterator[Case]:
    for size, threshold in product(LENGTHS, (0.0, 0.5)):
        yield Case(kernels.regularize, (samples.vector(), size, threshold, 0.75))
    yield Case(kernels.look_ahead, (samples.vector(), 3))


def word_kernels(samples: Samples) -> Iterator[Case]:
    for a, b in product(_WORDS, repeat=2):
        yield Case(kernels.low_product, (a, b))
        yield Case(kernels.high_product, (a, b))
    for word in _WORDS:
        yield Case(kernels.store_word, (np.zeros(12, np.uint8), 3, word))
        yield Case(kernels.leading_zeros, (word,))
        yield Case(kernels.trailing_zeros, (word,))
        yield from (Case(kernels.shift_left, (word, bits)) for bits in (0, 1, 32, 63))
    yield Case(kernels.trailing_zeros, (0,))
    yield from (Case(kernels.load_word, (text(bytes(range(120, 140))), i)) for i in range(9))
    for number in (b"0.1", b"5e-324", b"1e999", b"9007199254740993"):
        yield Case(kernels.exact_number, (text(b"1:" + number + b" "), 2, 2 + len(number)), True)


GROUPS = (row_kernels, bad_columns, many_output_kernels, vector_kernels, word_kernels)
