"""`nox` runs every check. The sessions `benchmarks`, `fuzz` and `lowest` run only if named."""

import shutil
from pathlib import Path

import nox

nox.options.sessions = ["lint", "types", "tests", "docs", "packaging"]
PROJECT = nox.project.load_toml("pyproject.toml")
EVERY_TEST = ("-m", "slow or not slow")


def install_tools(session: nox.Session, *extras: str, libraries: bool = False) -> None:
    """Install some extras' tools without building Bolt."""
    needed = PROJECT["project"]["dependencies"] if libraries else []
    tools = PROJECT["project"]["optional-dependencies"]
    session.install(*needed, *(tool for extra in extras for tool in tools[extra]))


def backends_folder(session: nox.Session) -> str:
    """Return a folder that holds `backends/` under its installed name."""
    link = Path(session.create_tmp()).resolve() / "bolt_backends"
    link.unlink(missing_ok=True)
    link.symlink_to(Path("backends").resolve())
    return str(link.parent)


@nox.session
def lint(session: nox.Session) -> None:
    install_tools(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    install_tools(session, "types", libraries=True)
    folder = backends_folder(session)
    session.run("mypy", "-p", "bolt", "-p", "bolt_backends", env={"MYPYPATH": folder})
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": folder})  # the layer order


@nox.session
def tests(session: nox.Session) -> None:
    session.install(".[test]")
    session.run("pytest", "-n", "auto", *EVERY_TEST, *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    install_tools(session, "docs", "dask", "sklearn", libraries=True)  # the API page imports Bolt
    session.run("mkdocs", "build", "--strict", env={"PYTHONPATH": backends_folder(session)})


@nox.session
def packaging(session: nox.Session) -> None:
    """Install in each way that users do, and run the main job outside the checkout."""
    folder, checkout = Path(session.create_tmp()).resolve(), Path.cwd()
    session.install("build", *PROJECT["project"]["dependencies"])
    session.run("python", "-m", "build", "--outdir", folder, silent=True)  # a wheel, from the sdist
    session.chdir(folder)
    for source, environment, backend in [
        (max(folder.glob("*.whl")), {}, "cython"),
        (max(folder.glob("*.tar.gz")), {"CC": "no-compiler"}, "numba"),
        (f"git+{checkout.as_uri()}", {"CC": "no-compiler"}, "numba"),
    ]:
        flags = ["--force-reinstall", "--no-deps", "--no-cache-dir"]
        session.install(*flags, str(source), env=environment)
        Path("rows.svm").write_text("1 1:1\n-1 2:1\n")
        report = session.run("bolt", "train", "rows.svm", "-m", "m.bolt", "--json", silent=True)
        if f'"backend": "{backend}"' not in str(report):
            session.error(f"installed from {source}, Bolt should train on {backend}: {report}")
        session.run("bolt", "eval", "m.bolt", "rows.svm", silent=True)


@nox.session
def benchmarks(session: nox.Session) -> None:
    session.install(".[benchmarks]")
    session.run("pytest", "benchmarks", "--benchmark-quiet", *session.posargs)


def source_package(session: nox.Session) -> Path:
    """Return a source package, so that an unusual build shares no objects with the checkout's."""
    folder = Path(session.create_tmp()).resolve()
    session.install("build")
    session.run("python", "-m", "build", "--sdist", "--outdir", folder, silent=True)
    return max(folder.glob("*.tar.gz"))


@nox.session
def fuzz(session: nox.Session) -> None:
    """Fuzz every reader under AddressSanitizer. Options go to `tests/fuzz`, as in `-- --help`."""
    flags = "-fsanitize=address -fno-omit-frame-pointer"
    build = {"CC": "gcc", "CFLAGS": flags, "LDFLAGS": flags}
    session.install("--no-cache-dir", str(source_package(session)), env=build)
    found = ("libasan.so", "libstdc++.so")  # the second, for Arrow's exceptions
    runtime = [
        session.run("gcc", f"-print-file-name={n}", external=True, silent=True) for n in found
    ]
    compiled = Path(session.create_tmp()).resolve() / "numba"  # its cache ignores the bounds checks
    shutil.rmtree(compiled, ignore_errors=True)
    checks = {
        "LD_PRELOAD": " ".join(str(path).strip() for path in runtime),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=2:allocator_may_return_null=1"
        ":max_allocation_size_mb=2048",
        "PYTHONPATH": None,
        "PYTHONMALLOC": "malloc",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(compiled),
    }
    session.chdir("tests")
    session.run("python", "-m", "fuzz", *session.posargs, env=checks)


@nox.session
def lowest(session: nox.Session) -> None:
    """Build and test with the oldest release that each requirement allows."""
    project = PROJECT["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["test"]]
    source, install = source_package(session), ("uv", "pip", "install", "--quiet")
    session.install("uv")
    session.run(
        *install,
        "--upgrade",
        "--resolution=lowest-direct",
        *wanted,
        *PROJECT["build-system"]["requires"],
    )
    session.run(*install, "--no-build-isolation", "--no-deps", "--no-cache", source)
    session.run("python", "-I", "-m", "bolt_backends.conformance", "cython")
    session.run(
        "pytest", *EVERY_TEST, *(session.posargs or ["-n", "auto"]), env={"PYTHONPATH": None}
    )
