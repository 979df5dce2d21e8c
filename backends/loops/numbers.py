"""Decimal text to correctly rounded float64.

Digits are read eight at a time, as one 64-bit word, so a text must be followed by eight spare
bytes. The result, mantissa·10^exponent, is then rounded by the first of three methods that applies:

1. If both factors are exact as floats, one multiplication or division rounds correctly (Clinger,
   "How to Read Floating Point Numbers Accurately", 1990).
2. A 128-bit product gives a lower and an upper bound. If both round to the same float, that is the
   answer (after Lemire, "Number Parsing at a Gigabyte per Second", 2021).
3. Python's own `float` decides the few that are left.
"""

import math
from enum import IntEnum

import numpy as np

from ..datatypes import Array, Index, Real, Text
from ..numpy_backend.kernels import (
    exact_number,
    high_product,
    leading_zeros,
    load_word,
    shift_left,
    trailing_zeros,
)


class Byte(IntEnum):
    TAB = ord("\t")
    NEWLINE = ord("\n")
    RETURN = ord("\r")
    SPACE = ord(" ")
    HASH = ord("#")
    PLUS = ord("+")
    COMMA = ord(",")
    MINUS = ord("-")
    POINT = ord(".")
    ZERO = ord("0")
    NINE = ord("9")
    COLON = ord(":")
    CAPITAL_E = ord("E")
    SMALL_E = ord("e")


# One value in each byte, each pair of bytes or each half of a word.
ASCII_ZEROS = 0x3030303030303030
SIXES = 0x0606060606060606
LOW_NIBBLES = 0x0F0F0F0F0F0F0F0F
LOW_BYTES = 0x00FF00FF00FF00FF
LOW_PAIRS = 0x0000FFFF0000FFFF
LOW_HALF = 0x00000000FFFFFFFF

ROOM_FOR_EIGHT = 10**10  # a mantissa keeps 18 digits
ROOM_FOR_ONE = 10**17
EXACT_MANTISSA = 2**53
EXACT_EXPONENT = 22
BOUNDED_EXPONENT = 280  # within this, method 2 can neither overflow nor underflow


def _powers_of_ten() -> tuple[Array, Array]:
    """Return each power's leading 63 bits, and the value of one unit in its high product."""
    leading, units = [], []
    for exponent in range(-BOUNDED_EXPONENT, BOUNDED_EXPONENT + 1):
        fixed_point = (10 ** max(exponent, 0) << 1024) // 10 ** max(-exponent, 0)
        dropped = fixed_point.bit_length() - 63
        leading.append(fixed_point >> dropped)
        units.append(2.0 ** (dropped - 1024 + 64))
    return np.array(leading, np.int64), np.array(units)


POWER_BITS, POWER_UNITS = _powers_of_ten()
INTEGER_TENS = 10 ** np.arange(19, dtype=np.int64)
REAL_TENS = np.array([float(10**exponent) for exponent in range(EXACT_EXPONENT + 1)])


def is_digit(byte: Index) -> bool:
    return Byte.ZERO <= byte <= Byte.NINE


def read_eight_digits(text: Text, i: Index) -> tuple[Index, Index]:
    """Return the value and the number of the digits at text[i], up to eight."""
    word = load_word(text, i) ^ ASCII_ZEROS
    not_digits = (word | ((word & LOW_NIBBLES) + SIXES)) & ~LOW_NIBBLES
    count = trailing_zeros(not_digits) >> 3
    half_shift = 32 - 4 * count  # in two halves, since a shift by 64 is undefined
    word = shift_left(shift_left(word, half_shift), half_shift)
    word = (word * 10 + (word >> 8)) & LOW_BYTES
    word = (word * 100 + (word >> 16)) & LOW_PAIRS
    return (word * 10000 + (word >> 32)) & LOW_HALF, count


def append_digits(text: Text, i: Index, mantissa: Index) -> tuple[Index, Index, Index]:
    """Return the mantissa with the digits at text[i], their end, and how many did not fit."""
    while mantissa < ROOM_FOR_EIGHT:
        digits, count = read_eight_digits(text, i)
        mantissa = mantissa * int(INTEGER_TENS[count]) + digits
        if count < 8:
            return mantissa, i + count, 0
        i += 8
    dropped = 0
    while is_digit(int(text[i])):
        if mantissa < ROOM_FOR_ONE:
            mantissa = mantissa * 10 + (int(text[i]) & 15)
        else:
            dropped += 1
        i += 1
    return mantissa, i, dropped


def read_sign(text: Text, i: Index) -> tuple[Index, Index]:
    """Return -1 or 1, and where the digits start."""
    if int(text[i]) == Byte.MINUS:
        return -1, i + 1
    if int(text[i]) == Byte.PLUS:
        return 1, i + 1
    return 1, i


def read_number(text: Text, i: Index) -> tuple[Real, Index]:
    """Return the number at text[i] and its end. The number is NaN if there is none."""
    sign, start = read_sign(text, i)
    if int(text[start + 1]) == Byte.POINT and is_digit(int(text[start])):
        mantissa, i, exponent = int(text[start]) & 15, start + 1, 0
    else:
        mantissa, i, exponent = append_digits(text, start, 0)
    digits = i - start
    if int(text[i]) == Byte.POINT:
        fraction = i + 1
        mantissa, i, dropped = append_digits(text, fraction, mantissa)
        digits += i - fraction
        exponent -= i - fraction - dropped
    if digits == 0:
        return math.nan, i
    if int(text[i]) == Byte.SMALL_E or int(text[i]) == Byte.CAPITAL_E:
        direction, power_start = read_sign(text, i + 1)
        power, i, dropped = append_digits(text, power_start, 0)
        if i == power_start:
            return math.nan, i
        exponent += direction * power
    number = round_decimal(mantissa, exponent)
    if math.isnan(number):
        number = exact_number(text, start, i)
    return float(sign) * number, i


def round_decimal(mantissa: Index, exponent: Index) -> Real:
    """Return the float nearest to mantissa·10^exponent, or NaN where that is too close to call.

    A mantissa of 18 digits may have lost those that followed it.
    """
    if mantissa <= EXACT_MANTISSA and -EXACT_EXPONENT <= exponent <= 0:
        return float(mantissa) / float(REAL_TENS[-exponent])
    if mantissa <= EXACT_MANTISSA and 0 < exponent <= EXACT_EXPONENT:
        return float(mantissa) * float(REAL_TENS[exponent])
    if mantissa == 0:
        return 0.0
    if exponent < -BOUNDED_EXPONENT or exponent > BOUNDED_EXPONENT:
        return math.nan
    power = exponent + BOUNDED_EXPONENT
    shift = leading_zeros(mantissa) - 1
    lower = high_product(mantissa << shift, int(POWER_BITS[power]))
    upper = lower + 2 + (1 << (shift - 1) if mantissa >= ROOM_FOR_ONE else 0)
    if float(lower) != float(upper):
        return math.nan
    return float(lower) / float(1 << shift) * float(POWER_UNITS[power])
