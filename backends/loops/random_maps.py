"""Random projections without their matrix, and the waves that make Fourier features of them.

A dense Gaussian projection of d columns costs d operations for each output. Yu and others
("Orthogonal Random Features", 2016) replace each square block of it by

    L·H·D₃·H·D₂·H·D₁,

where H is Hadamard's matrix, each D has random signs on its diagonal, and L has the lengths of
Gaussian vectors. H costs log d for each output.

Arithmetic on bare array elements stays in the data's precision, which fills a vector register.
"""

import math
from typing import NamedTuple

import numpy as np

from ..datatypes import Array, Index, Precision, Real, Row, Rows, Values, Vector
from ..numpy_backend.kernels import high_product, low_product
from .examples import column_at, row_at

HADAMARD_ROUNDS = 3
BLOCK_SIZES = (64, 256, 1024, 4096)
SKETCH_MIXER, SKETCH_STIRRER = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
WHOLE_TURN = 2.0 * math.pi
SERIES_TERMS = 6
COSINES, ROUNDER, LOWEST_TURN, HIGHEST_TURN = SERIES_TERMS, *range(12, 15)  # places in a series


class Rotations(NamedTuple):
    """Blocks of `size` outputs, one of BLOCK_SIZES. Each has `size` signs for each round."""

    signs: Values
    lengths: Values  # one for each output
    size: Index
    outputs: Index
    salt: Index


def sketch_row(row: Row, salt: Index, size: Index, out: Vector, first: Index) -> None:
    """Write the count sketch: each entry goes to one of `size` places, with a sign, by its hash."""
    for k in range(size):
        out[first + k] = 0.0
    for j in range(row.start, row.stop):
        word = low_product(column_at(row, j) + salt, SKETCH_MIXER)
        word = low_product(word ^ word >> 32, SKETCH_STIRRER)
        word = low_product(word ^ word >> 29, SKETCH_MIXER)
        sign = float((word >> 30 & 2) - 1)
        out[first + high_product(word, size)] += sign * float(row.values[j])


def sketch_rows(rows: Rows, salt: Index, size: Index, out: Vector) -> None:
    for i in range(rows.height):
        sketch_row(row_at(rows, i), salt, size, out, i * size)


def spread_row(row: Row, size: Index, out: Vector) -> None:
    """Write a row in full, padded with zeros."""
    given = row.stop - row.start if row.dense else 0
    for j in range(given):
        out[j] = row.values[row.start + j]
    for j in range(given, size):
        out[j] = 0.0
    for j in range(row.start + given, row.stop):
        out[row.columns[j]] = row.values[j]


def butterflies(x: Vector, y: Vector, first: Index, gap: Index, apart: Index, along: Index) -> None:
    """Mix `gap` groups of four values that are `gap` apart.

    In y, a group's values are `apart`, and it starts `along` from the last.
    """
    for i in range(gap):
        j, k = first + i, first + i * along
        a, b = x[j] + x[j + gap], x[j] - x[j + gap]
        c, d = x[j + 2 * gap] + x[j + 3 * gap], x[j + 2 * gap] - x[j + 3 * gap]
        y[k] = a + c
        y[k + apart] = b + d
        y[k + 2 * apart] = a - c
        y[k + 3 * apart] = b - d


def hadamard(x: Vector, y: Vector, size: Index) -> bool:
    """Multiply x by Hadamard's matrix, with its rows in another order. Tell if y has the result.

    Butterflies between near neighbours would not vectorise. So the first two passes mix distant
    values and then write them side by side, as Pease's do. The rest keep each value's place.
    """
    butterflies(x, y, 0, size >> 2, 1, 4)
    butterflies(y, x, 0, size >> 2, 1, 4)
    for group in range(size >> 6):  # with constant gaps, compilers need few checks for overlap
        butterflies(x, y, 64 * group, 16, 16, 1)
    for group in range(size >> 8):
        butterflies(y, x, 256 * group, 64, 64, 1)
    for group in range(size >> 10):
        butterflies(x, y, 1024 * group, 256, 256, 1)
    if size == 4096:
        butterflies(y, x, 0, 1024, 1024, 1)
    return size == 64 or size == 1024


def rotate_rows(rows: Rows, how: Rotations, x: Vector, y: Vector, out: Vector) -> None:
    """Write each row's outputs. x and y are room for a block. Wider rows are sketched into it."""
    size = how.size
    for i in range(rows.height):
        row = row_at(rows, i)
        for block in range((how.outputs + size - 1) // size):
            if rows.width > size:
                sketch_row(row, how.salt + (block << 32), size, x, 0)
            else:
                spread_row(row, size, x)
            for turn in range(HADAMARD_ROUNDS):
                first = (block * HADAMARD_ROUNDS + turn) * size
                for k in range(size):
                    x[k] *= how.signs[first + k]
                if hadamard(x, y, size):
                    x, y = y, x
            first = block * size
            place = i * how.outputs + first
            for k in range(min(size, how.outputs - first)):
                out[place + k] = x[k] * how.lengths[first + k]


def write_waves(
    turns: Values, height: Index, width: Index, series: Values, size: Real, out: Vector
) -> None:
    """Write each row's cosines and then its sines, times `size`, to make `width` features.

    Angles are in whole turns, so rounding reduces them. Polynomials give the half angle's sine and
    cosine, with no branch or call. If the width is odd, the last angle gives one feature: its
    cosine plus its sine, over √2.
    """
    pairs, angles = width >> 1, (width + 1) >> 1
    for i in range(height):
        first, place = i * angles, i * width
        for k in range(pairs):
            rest = turns[first + k] - ((turns[first + k] + series[ROUNDER]) - series[ROUNDER])
            above = max(rest, series[LOWEST_TURN])
            t = min(above, series[HIGHEST_TURN])
            u = t * t
            sine, cosine = series[0], series[COSINES]
            for term in range(1, SERIES_TERMS):
                sine = sine * u + series[term]
                cosine = cosine * u + series[COSINES + term]
            sine *= t
            out[place + k] = cosine * cosine - sine * sine
            out[place + pairs + k] = (sine + sine) * cosine
        if angles > pairs:
            angle = WHOLE_TURN * (float(turns[first + pairs]) - 0.125)
            out[place + width - 1] = size * math.cos(angle) if math.isfinite(angle) else math.nan


def _series_for(size: Real, precision: Precision) -> Array:
    """Return the constants of `write_waves`, with the highest powers first. The error is 1e-9."""
    t = np.cos(np.linspace(0.0, 1.5, 24)) / 2
    sine, cosine = (
        math.sqrt(size) * np.polyfit(t * t, each, SERIES_TERMS - 1)
        for each in (np.sin(np.pi * t) / t, np.cos(np.pi * t))
    )
    rounder = 1.5 * 2.0 ** int(np.finfo(precision).nmant)
    return np.array([*sine, *cosine, rounder, -0.5, 0.5], precision)
