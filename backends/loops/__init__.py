"""Each example loop, written once, in the subset of Python that all backends agree on.

A loop uses scalars, flat arrays, named tuples, records, `math` and `range`. It allocates nothing
and cannot ask an array's length. Each variable keeps one type. Conditions, `and` and `or` take only
truth values; `/`, `abs` and `** 2` only reals; `//` and `%` only integers; `min` and `max` two of a
type. It reads array elements through `float()` or `int()`, unless all operands are in the data's
precision. Constants are in capitals, and names are unique across modules.

`cython_backend/subset.py` refuses a loop that breaks those rules. It cannot see values, so a loop
must keep integers within 63 bits and a sign and indices in bounds, and guard `exp` and divisors.
"""
