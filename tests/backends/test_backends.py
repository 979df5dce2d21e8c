import os
import platform
import shutil
import sys
from pathlib import Path

import pytest
from helpers import python

import bolt
import bolt_backends
from bolt_backends import conformance
from bolt_backends.binding import functions_of, loop_modules
from bolt_backends.datatypes import FLOAT32, PRECISIONS
from bolt_backends.interface import KERNEL_NAMES
from bolt_backends.numpy_backend import NumpyBackend, kernels
from bolt_backends.registry import get_backend

TRAIN = "import bolt; print(bolt.SGD(epochs=3).train([[1.], [-1.]], [1, 0]).predict([[2.]]))"


@pytest.mark.parametrize("precision", PRECISIONS, ids=str)
@pytest.mark.parametrize("group", conformance.GROUPS)
@pytest.mark.parametrize(  # Numba takes minutes to compile every loop
    "backend", [pytest.param("numba", marks=pytest.mark.slow), "cython"], indirect=True
)
def test_conformance(backend, group, precision):
    assert conformance.check_group(get_backend(backend), group, precision) > 0


@pytest.mark.parametrize("backend", ["cython"], indirect=True)
@pytest.mark.slow
def test_the_build_for_older_cpus_conforms(backend):
    assert conformance.check(type(get_backend(backend))("baseline")) > 0


@pytest.mark.slow
def test_conformance_reaches_every_kernel_and_loop():
    reached = set()
    sys.setprofile(lambda frame, *_: reached.add(frame.f_code))
    try:
        for group in conformance.GROUPS:
            conformance.check_group(NumpyBackend(), group, FLOAT32)
    finally:
        sys.setprofile(None)
    functions = [f for module in (kernels, *loop_modules()) for f in functions_of(module)]
    assert [f.__name__ for f in functions if f.__code__ not in reached] == []


def test_the_reference_defines_exactly_the_interface():
    assert sorted(f.__name__ for f in functions_of(kernels)) == sorted(KERNEL_NAMES)


def test_conformance_catches_a_wrong_kernel():
    class Wrong(NumpyBackend):
        def bind(self, function, precision):
            if function is kernels.update:
                return lambda w, row, step: function(w, row, 1.01 * step)
            return super().bind(function, precision)

    with pytest.raises(AssertionError, match="update on numpy"):
        conformance.check(Wrong())


def test_the_environment_sets_the_default(monkeypatch):
    assert get_backend().name == os.environ.get("BOLT_BACKEND", bolt.available_backends()[0])
    monkeypatch.setenv("BOLT_BACKEND", "numpy")
    assert get_backend().name == "numpy"
    assert get_backend("numba").name == "numba"


def test_an_unknown_backend_lists_the_known():
    with pytest.raises(bolt.BackendError, match=r"'cuda'.*cython, numba, numpy"):
        bolt.SGD(backend="cuda")


@pytest.mark.slow
def test_third_party_backends_register_and_can_check_themselves(tmp_path):
    (tmp_path / "plug.py").write_text(
        "class Plain:\n    name = 'plain'\n    def bind(self, function, precision): return function"
    )
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bolt.backends]\nplain = plug:Plain\nbad = absent:X\n")

    def run(*arguments, name):
        return python(*arguments, env=os.environ | {"PYTHONPATH": tmp_path, "BOLT_BACKEND": name})

    listed = run("-c", f"{TRAIN}; print(bolt.available_backends())", name="plain").stdout
    assert listed.startswith("[1]")
    assert "'plain'" in listed
    assert "'bad'" not in listed
    assert "cannot load: No module named 'absent'" in run("-c", TRAIN, name="bad").stderr
    assert "agree" in run("-m", "bolt_backends.conformance", "plain", name="auto").stdout


def test_importing_bolt_loads_nothing_heavy():
    script = "import bolt, bolt.cli, sys; print({'numba', 'numpy', 'sklearn'} & set(sys.modules))"
    assert python("-c", script).stdout == "set()\n"


@pytest.mark.skipif(platform.system() == "Windows", reason="relies on POSIX paths")
@pytest.mark.slow
def test_it_runs_with_no_compiled_backend_and_nowhere_to_write(tmp_path):
    home = tmp_path / "bolt_backends"
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(Path(bolt_backends.__file__).parent, home, ignore=ignored)
    for folder in [home, *(path for path in home.iterdir() if path.is_dir())]:
        (folder / "__pycache__").touch()  # a file in the way stops even root from writing a cache
    nowhere = {"PYTHONPATH": tmp_path, "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    script = f"{TRAIN}; print(bolt.available_backends()); bolt.SGD(backend='cython')"
    result = python("-c", script, env=os.environ | nowhere | {"BOLT_BACKEND": "auto"})
    assert result.stdout == "[1]\n['numba', 'numpy']\n"
    assert "cython backend cannot load: it was not built" in result.stderr
