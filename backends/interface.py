"""What a backend provides: the kernel set, and a way to run loops on it.

`numpy_backend/kernels.py` is the executable definition of each kernel.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from .datatypes import (
    Array,
    Index,
    Precision,
    Real,
    RealBuffer,
    Reals,
    Row,
    Text,
    TextBuffer,
    Values,
    Vector,
)

OUTPUT_GROUP = 8  # many outputs are padded to a multiple of this, so that vector loops fit exactly
ROW_GROUP = 4

Function = TypeVar("Function", bound=Callable[..., Any])


def stride_of(outputs: int) -> int:
    """Return how many weights a column has, with padding."""
    return 1 if outputs == 1 else -(-outputs // OUTPUT_GROUP) * OUTPUT_GROUP


class Kernels(Protocol):
    """All the work that is done once for each non-zero, and the arithmetic that Python lacks.

    Sums within a row may be taken in any order, in the data's precision.
    """

    def dot(self, w: Values, row: Row) -> Real:
        """Return w·x."""

    def shrunk_dot(self, w: Values, row: Row, threshold: Real) -> Real:
        """Return w·x, reading each weight as `threshold` nearer to zero, and never past it."""

    def update(self, w: Vector, row: Row, step: Real) -> None:
        """Add step·x to w."""

    def regularize(self, w: Vector, size: Index, threshold: Real, scale: Real) -> None:
        """Move each of `size` weights `threshold` toward zero (L1), then scale it (L2)."""

    def predict(self, w: Values, width: Index, row: Row) -> Real:
        """Return w·x for an unchecked row, or NaN if it has a column outside [0, width)."""

    def dot_many(
        self, w: Values, stride: Index, width: Index, row: Row, threshold: Real, out: Vector
    ) -> bool:
        """Write x·W, for W of `width` rows by `stride` outputs, shrunk as in `shrunk_dot`.

        The row may be unchecked: skip its columns outside [0, width), and tell whether there were
        none. `stride` is a multiple of `OUTPUT_GROUP`.
        """

    def predict_many(self, w: Values, stride: Index, rows: Row, out: Vector) -> None:
        """Write X·W for `ROW_GROUP` dense rows, given end to end as one. They share loads of W."""

    def update_many(self, w: Vector, stride: Index, row: Row, steps: Values, factor: Real) -> None:
        """Add factor·steps[k]·x to each output k. Steps of zero should cost little."""

    def dot64(self, w: Reals, row: Row) -> Real:
        """Like `dot`, wholly in float64 whatever the data's precision. So are the next three."""

    def update64(self, w: RealBuffer, row: Row, step: Real) -> None:
        """Add step·x to w."""

    def update_squares(self, w: RealBuffer, row: Row, step: Real) -> None:
        """Add step·x², entry by entry, to w."""

    def update_pairs(self, matrix: RealBuffer, width: Index, row: Row, step: Real) -> None:
        """Add step·a·b to matrix[column of a, column of b], for entries a ≤ b of a sparse row."""

    def squared_norm(self, row: Row) -> Real:
        """Return x·x."""

    def ascending(self, row: Row) -> bool:
        """Tell whether each column of a sparse row is greater than the one before."""

    def machine_epsilon(self, w: Values) -> Real:
        """Return the gap between 1 and the next number that w can hold."""

    def look_ahead(self, array: Array, i: Index) -> None:
        """Hint that array[i] is needed soon. Hints never change a result."""

    def look_ahead_row(self, row: Row) -> None:
        """Hint that the row is needed soon."""

    def load_word(self, text: Text, i: Index) -> Index:
        """Return the eight bytes from text[i] as a little-endian integer."""

    def store_word(self, text: TextBuffer, i: Index, word: Index) -> None:
        """Write the eight bytes that `load_word` would read."""

    def shift_left(self, word: Index, bits: Index) -> Index:
        """Return the low 64 bits of word << bits, for bits in [0, 64)."""

    def low_product(self, a: Index, b: Index) -> Index:
        """Return the low 64 bits of a·b."""

    def high_product(self, a: Index, b: Index) -> Index:
        """Return the high 64 bits of a·b, reading both as unsigned."""

    def leading_zeros(self, word: Index) -> Index:
        """Count the zero bits above the highest one of a word that is not zero."""

    def trailing_zeros(self, word: Index) -> Index:
        """Count the zero bits below the lowest one; 64 for zero."""

    def exact_number(self, text: Text, start: Index, stop: Index) -> Real:
        """Return Python's `float` of the well-formed decimal number in text[start:stop]."""


KERNEL_NAMES = tuple(name for name in vars(Kernels) if not name.startswith("_"))


class Backend(Protocol):
    """A way to run loops. An entry point in the group `bolt.backends` makes one when called."""

    name: str

    def bind(self, function: Function, precision: Precision, /) -> Function:
        """Return this backend's version of a loop, a loop's helper or a reference kernel.

        It takes positional arguments of exactly the annotated types, and trusts them.
        Binding the same function again must be cheap.
        """
