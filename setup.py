"""Build the Cython backend. All other metadata is in pyproject.toml."""

import os
import platform
import sys
from importlib import import_module, util
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "bolt_backends.cython_backend"
FOLDER = Path("backends/cython_backend")
GENERATED = Path("build/cython")

FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]


def import_backends() -> None:
    """Import this checkout's `backends/` under the name that it is installed as."""
    spec = util.spec_from_file_location("bolt_backends", "backends/__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        f"{PACKAGE}.{name}",
        [str(source)],
        include_dirs=[np.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
            ("CYTHON_INLINE", "inline __attribute__((always_inline))"),
        ],
        extra_compile_args=FLAGS + flags,
        optional=True,  # without a compiler, Bolt runs on Numba
    )


class BuildLoops(build_ext):
    """Translate the loops to Cython, then to C, and compile the modules side by side."""

    def run(self) -> None:
        import_backends()
        translate = import_module(f"{PACKAGE}.translate").translate
        GENERATED.mkdir(parents=True, exist_ok=True)
        self.parallel = os.cpu_count()
        for module in self.extensions:
            source = Path(module.sources[0])
            if source.parent == GENERATED:
                source.write_text(translate(np.dtype(source.stem.split("_")[1])), "utf-8")
            [translated] = cythonize([module], include_path=[str(FOLDER)], build_dir="build/c")
            module.sources = translated.sources
        super().run()

    def get_source_files(self) -> list[str]:
        return []  # MANIFEST.in lists the sources; the generated ones do not exist yet


modules = [extension("_cpu", FOLDER / "_cpu.pyx", [])]
for precision in ("float32", "float64"):
    for instruction_set, flags in INSTRUCTION_SETS.items():
        name = f"_{precision}_{instruction_set}"
        modules.append(extension(name, GENERATED / f"{name}.pyx", flags))

setup(ext_modules=modules, cmdclass={"build_ext": BuildLoops})
