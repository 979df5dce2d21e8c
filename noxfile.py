"""`nox` runs every check. `nox -s benchmarks` times Bolt beside its peers."""

from pathlib import Path

import nox

nox.options.sessions = ["lint", "types", "tests", "docs", "packaging"]
PROJECT = nox.project.load_toml("pyproject.toml")


def install_tools(session: nox.Session, extra: str, libraries: bool = False) -> None:
    """Install an extra's tools without building Bolt."""
    needed = PROJECT["project"]["dependencies"] if libraries else []
    session.install(*needed, *PROJECT["project"]["optional-dependencies"][extra])


@nox.session
def lint(session: nox.Session) -> None:
    install_tools(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    install_tools(session, "types", libraries=True)
    folder = Path(session.create_tmp()).resolve()  # holds backends/ under its installed name
    (folder / "bolt_backends").unlink(missing_ok=True)
    (folder / "bolt_backends").symlink_to(Path("backends").resolve())
    session.run("mypy", "-p", "bolt", "-p", "bolt_backends", env={"MYPYPATH": str(folder)})


@nox.session
def tests(session: nox.Session) -> None:
    session.install(".[test]")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    install_tools(session, "docs")
    session.run("mkdocs", "build", "--strict")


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
