"""Random orders that depend on a seed alone: not on the backend, nor on a library's version."""

from ..datatypes import Index, IntBuffer, Ints
from ..numpy_backend.kernels import high_product, low_product

# Odd numbers with well-mixed bits: the fractional parts of the golden ratio and of √3.
GOLDEN = 0x9E3779B97F4A7C15 - 2**64
ROOT_THREE = 0xBB67AE8584CAA73B - 2**64


def scramble(number: Index) -> Index:
    """Return 64 bits that look random, by folding a 128-bit product onto itself."""
    a = low_product(number, GOLDEN)
    b = a ^ ROOT_THREE
    return high_product(a, b) ^ low_product(a, b)


def shuffle(order: IntBuffer, size: Index, seed: Index, epoch: Index) -> None:
    """Permute `order` uniformly, by the Fisher-Yates method."""
    counter = scramble(scramble(seed + 1) ^ (epoch + 1)) >> 2
    for k in range(1, size):
        j = high_product(scramble(counter + k), k + 1)
        moved = int(order[j])
        order[j] = order[k]
        order[k] = moved


def expand_runs(rows: Ints, size: Index, runs: Ints, length: Index, order: IntBuffer) -> None:
    """Write out `rows` in runs of `length`, in the order that `runs` numbers them."""
    end = 0
    for k in range((size + length - 1) // length):
        first = int(runs[k]) * length
        count = min(length, size - first)
        for j in range(count):
            order[end + j] = rows[first + j]
        end += count
