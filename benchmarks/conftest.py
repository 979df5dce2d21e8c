"""Bolt beside its peers. Each benchmark is one contestant in a race; the summary has ratios."""

import os
import shutil
from collections import defaultdict

import pytest
import workloads

import bolt

_RACES = defaultdict(list)
_OWN = ("hogwild", "no options", "AdaGrad", "FTRL", "PassiveAggressive")  # Bolt's other ways


def pytest_addoption(parser):
    parser.addoption(
        "--rcv1",
        nargs=2,
        metavar=("TRAIN", "TEST"),
        help="the real RCV1-CCAT files, in svmlight format, in place of the synthetic stand-in",
    )


@pytest.fixture(scope="session")
def rcv1(request):
    return workloads.rcv1(request.config.getoption("--rcv1"))


@pytest.fixture(scope="session")
def folder(rcv1, tmp_path_factory):
    """Hold rcv1 with indices from 1, as LIBLINEAR needs, in svmlight's format and in VW's."""
    folder = tmp_path_factory.mktemp("rcv1")
    for name, X, y in (("train", rcv1.X, rcv1.y), ("test", rcv1.X_test, rcv1.y_test)):
        shifted = workloads.from_column_one(X)
        bolt.save_svmlight(folder / f"{name}.svm", shifted, y)
        with (folder / f"{name}.svm").open("rb") as svm, (folder / f"{name}.vw").open("wb") as vw:
            vw.writelines(line.replace(b" ", b" | ", 1) for line in svm)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def race(benchmark):
    """Time one contestant on `cores` cores, or all. `quality` describes the result of a run."""

    def run(title, name, work, quality=None, *, cores=1, rounds=5, per=1):
        allowed = os.sched_getaffinity(0)
        benchmark.group = title
        try:
            os.sched_setaffinity(0, sorted(allowed)[:cores])
            result = benchmark.pedantic(work, rounds=rounds)
        finally:
            os.sched_setaffinity(0, allowed)
        benchmark.extra_info["quality"] = note = quality(result) if quality else ""
        _RACES[title].append((name, benchmark.stats.stats.min / per, note))

    return run


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("best times, and the fastest peer's time over Bolt's")
    source = "the real RCV1" if config.getoption("--rcv1") else "a synthetic stand-in for RCV1"
    terminalreporter.line(f"rcv1 is {source}")
    for title, entries in _RACES.items():
        terminalreporter.line(f"\n{title}")
        peers = [
            seconds for name, seconds, _ in entries if name not in (*workloads.BACKENDS, *_OWN)
        ]
        for name, seconds, note in entries:
            ratio = (
                f"{min(peers) / seconds:.1f}x"
                if peers and name in (*workloads.BACKENDS, *_OWN)
                else ""
            )
            size, unit = (
                (1, "s") if seconds > 0.1 else (1e3, "ms") if seconds > 1e-4 else (1e6, "us")
            )
            terminalreporter.line(f"  {name:16} {seconds * size:8.3g} {unit:2} {ratio:>7}  {note}")
