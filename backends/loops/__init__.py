"""Each example loop, written once, in the subset of Python that all backends agree on.

A loop uses scalars, flat arrays, named tuples, records, `math` and `range`. It allocates nothing
and cannot ask an array's length. It reads array elements through `float()` or `int()`, keeps
integers within 63 bits and a sign, divides only reals, uses `//` and `%` only on non-negatives,
and guards `exp` and divisors. Constants are in capitals, and names are unique across modules.
"""
