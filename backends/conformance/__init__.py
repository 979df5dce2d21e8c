"""One suite that holds any backend to the NumPy reference.

Run it with `python -m bolt_backends.conformance NAME`, or call `check` from your own tests.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..datatypes import FLOAT32, PRECISIONS, Precision, Record
from ..interface import Backend
from ..numpy_backend import NumpyBackend
from . import exact_cases, feature_cases, kernel_cases, loop_cases, non_linear_cases, table_cases
from .samples import Case, Samples

GROUPS: dict[str, Callable[[Samples], Iterator[Case]]] = {
    group.__name__: group
    for group in (
        *kernel_cases.GROUPS,
        *table_cases.GROUPS,
        *loop_cases.GROUPS,
        *exact_cases.GROUPS,
        *feature_cases.GROUPS,
        *non_linear_cases.GROUPS,
    )
}


def check(backend: Backend) -> int:
    """Run every case, raising AssertionError at the first difference. Return how many ran."""
    return sum(check_group(backend, name, precision) for name in GROUPS for precision in PRECISIONS)


def check_group(backend: Backend, name: str, precision: Precision) -> int:
    """Compare what each call returns, and all that it leaves in its arguments."""
    tolerance = 2e-4 if precision == FLOAT32 else 1e-10
    cases = list(GROUPS[name](Samples(precision)))
    for number, (function, arguments, exact) in enumerate(cases):
        outcomes = []
        for runner in (NumpyBackend(), backend):
            own = copy.deepcopy(arguments)
            outcomes.append((runner.bind(function, precision)(*own), own))
        where = f"{function.__name__} on {backend.name} in {precision}, case {number} of {name}"
        _compare(outcomes[0], outcomes[1], 0.0 if exact else tolerance, where)
    return len(cases)


def _compare(expected: Any, actual: Any, tolerance: float, where: str) -> None:
    if isinstance(expected, Record):
        expected, actual = (tuple(each.as_dict().values()) for each in (expected, actual))
    if isinstance(expected, tuple):
        for one, other in zip(expected, actual, strict=True):
            _compare(one, other, tolerance, where)
    elif tolerance and np.asarray(expected).dtype.kind == "f":
        sizes = np.abs(np.asarray(expected))
        floor = tolerance * sizes[np.isfinite(sizes)].max(initial=0.0 if sizes.ndim else 0.1)
        np.testing.assert_allclose(actual, expected, tolerance, floor, err_msg=where)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=where)
