"""Loading a compiled backend, and what it accepts as arguments."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from bolt_backends import conformance, cython_backend
from bolt_backends.conformance.samples import Samples
from bolt_backends.cython_backend import CythonBackend
from bolt_backends.datatypes import FLOAT32, FLOAT64, PRECISIONS
from bolt_backends.loops.schedule import Clock
from bolt_backends.loops.scoring import score_rows
from bolt_backends.numpy_backend import kernels
from bolt_backends.registry import get_backend

compiled = pytest.mark.parametrize("backend", ["numba", "cython"], indirect=True)
cython_only = pytest.mark.parametrize("backend", ["cython"], indirect=True)


def replace_modules(monkeypatch, names, module=None):
    for name in names:
        monkeypatch.setitem(sys.modules, f"{cython_backend.__name__}._{name}", module)


@cython_only
@pytest.mark.parametrize("missing", [["float32_avx2", "float64_avx2"], ["float64_avx2"], ["cpu"]])
def test_the_baseline_runs_when_other_modules_are_missing(backend, missing, monkeypatch):
    replace_modules(monkeypatch, missing)
    loaded = CythonBackend()
    assert loaded.instruction_set == "baseline"
    assert conformance.check_group(loaded, "row_kernels", FLOAT32) > 0


@cython_only
def test_the_baseline_runs_when_the_wider_build_is_stale(backend, monkeypatch):
    replace_modules(monkeypatch, ["float32_avx2"], SimpleNamespace(DIGEST="stale"))
    assert CythonBackend().instruction_set == "baseline"


def test_a_build_that_is_asked_for_by_name_has_no_substitute(monkeypatch):
    replace_modules(monkeypatch, ["float32_avx2"])
    with pytest.raises(ImportError, match="not built"):
        CythonBackend("avx2")


def scoring_arguments(precision):
    samples = Samples(precision)
    rows = samples.sparse()
    return samples.blank_weights(rows.width, True), rows, np.zeros(rows.height)


def with_each_array_changed(arguments, change):
    """Yield a copy of nested tuples for each array in them, with only that one changed."""
    for i, argument in enumerate(arguments):
        variants = [change(argument)] if isinstance(argument, np.ndarray) else []
        if isinstance(argument, tuple):
            variants = map(argument._make, with_each_array_changed(argument, change))
        for variant in variants:
            yield (*arguments[:i], variant, *arguments[i + 1 :])


FAULTS = {
    "other width": lambda a: a.astype(f"{a.dtype.kind}{12 - a.itemsize}"),
    "other kind": lambda a: a.astype(f"{'i' if a.dtype.kind == 'f' else 'u'}{a.itemsize}"),
    "byte order": lambda a: a.astype(a.dtype.newbyteorder()),
    "strided": lambda a: np.repeat(a, 4)[::2],
    "unaligned": lambda a: np.frombuffer(bytearray(1 + a.nbytes), a.dtype, offset=1),
    "matrix": lambda a: a[None],
    "list": lambda a: a.tolist(),
    "none": lambda a: None,
}


@compiled
@pytest.mark.parametrize("precision", PRECISIONS, ids=str)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_array_is_a_type_error_wherever_it_is(backend, precision, fault):
    loop, arguments = get_backend(backend).bind(score_rows, precision), scoring_arguments(precision)
    wrong = list(with_each_array_changed(arguments, FAULTS[fault]))
    assert len(wrong) == 8
    for each in wrong:
        with pytest.raises(TypeError, match="not a flat array of"):
            loop(*each)
    assert loop(*arguments)


@compiled
def test_arrays_of_an_equal_type_are_taken(backend):
    class Subclass(np.ndarray):
        pass

    loop = get_backend(backend).bind(score_rows, FLOAT64)
    weights, rows, scores = scoring_arguments(FLOAT64)
    weights.z[:] = 1.0
    rows.values.flags.writeable = False
    rows = rows._replace(starts=rows.starts.astype(np.longlong))
    assert loop(weights, rows, scores.view(Subclass))
    assert scores.sum() == pytest.approx(rows.values.sum())


@compiled
def test_a_kernel_checks_its_arrays_too(backend):
    row = next(iter(Samples(FLOAT32).single_rows()))
    with pytest.raises(TypeError, match="not a flat array of float32"):
        get_backend(backend).bind(kernels.dot, FLOAT32)(np.ones(1000), row)


@compiled
@pytest.mark.parametrize("record", [Clock(), None])
def test_a_wrong_record_is_a_type_error(backend, record):
    weights, *rest = scoring_arguments(FLOAT32)
    with pytest.raises(TypeError):
        get_backend(backend).bind(score_rows, FLOAT32)(weights._replace(pending=record), *rest)
