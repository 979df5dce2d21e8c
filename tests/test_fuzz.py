"""The first cases of each fuzzing target. `nox -s fuzz` runs many more, under AddressSanitizer."""

import pytest
from fuzz import TARGETS, run_case

import bolt

BACKENDS = [bolt.available_backends()[0], "numpy"]


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.slow
def test_no_input_crashes_or_is_misread(name, tmp_path):
    were_read = [run_case(name, seed, tmp_path, BACKENDS) for seed in range(100)]
    assert sum(were_read) >= 5
