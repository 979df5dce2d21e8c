"""A Dask cluster on loopback: what one round costs, and whole runs beside one process."""

import math
import time
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
import workloads
from distributed import Client, LocalCluster

import bolt
import bolt.distributed
from bolt.distributed import exact, online


@contextmanager
def cluster_of(workers):
    local = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )
    with local, Client(local) as client:
        yield client


@pytest.fixture(scope="module")
def pair():
    with cluster_of(2) as client:
        yield client


def write_parts(folder, X, y, count):
    for k, (start, stop) in enumerate(pairwise(np.linspace(0, len(y), count + 1).astype(int))):
        bolt.save_svmlight(folder / f"part{k:03}.svm", X[start:stop], y[start:stop])
    return folder / "part*.svm"


def light_parts(folder, columns, count, rows=10_000):
    """Rows that use every column about twice, so that a round is nearly all overhead."""
    rng, each = np.random.default_rng(0), 2 * columns // rows + 1
    places = rng.permutation(rows * each).astype(np.int32) % columns
    starts = np.arange(rows + 1) * each
    X = sp.csr_array((rng.normal(size=len(places)), places, starts), (rows, columns))
    return write_parts(folder, X, rng.integers(2, size=rows), count)


def bytes_received(dask_worker):
    return sum(each["total"] for each in dask_worker.transfer_incoming_log)


class Enough(Exception):
    pass


def measure_rounds(client, files, trainer, visits, clock=time.perf_counter):
    """Return the median seconds, and the bytes between workers, from one visit to the next."""
    times, received = [], []

    def note(done, planned):
        if len(times) in (0, visits):
            began = clock()
            received.append(sum(client.run(bytes_received).values()))
        if len(times) == visits:
            times.append(began)
            raise Enough
        times.append(clock())

    with pytest.raises(Enough):
        bolt.distributed.train(files, trainer=trainer, client=client, progress=note)
    return float(np.median(np.diff(times))), (received[1] - received[0]) / visits


def show(capsys, title, seconds, size):
    with capsys.disabled():
        print(f"\n{title}: {1e3 * seconds:.1f} ms, {size / 1e6:.2f} MB between workers")


@pytest.mark.parametrize("columns", [2_000, 47_152, 1_000_000])
def test_one_round(pair, tmp_path, columns, capsys):
    files = light_parts(tmp_path, columns, 2)
    seconds, size = measure_rounds(pair, files, bolt.LogisticRegression(1e3, tol=1e-12), 10)
    show(capsys, f"an exact round, 2 workers, {columns:,} weights", seconds, size)
    assert size < 3 * 8 * columns  # the weights go one way and a gradient the other; never rows

    seconds, size = measure_rounds(pair, files, bolt.SGD(epochs=100), 5)
    merges = np.ceil(5000 / online.steps_per_merge(2, 10_000))
    show(capsys, f"a merge, 2 workers, {columns:,} weights", seconds / merges, size / merges)


def test_scheduling_a_round_of_100_shards(pair, tmp_path, monkeypatch, capsys):
    """Each file stands in for a worker. This process holds the client and the scheduler alone."""
    monkeypatch.setattr(exact, "by_home", lambda parts: ([part] for part in parts))
    files, trainer = light_parts(tmp_path, 2_000, 100), bolt.LogisticRegression(1e3, tol=1e-12)
    seconds, _ = measure_rounds(pair, files, trainer, 5, time.process_time)
    with capsys.disabled():
        print(f"\nan exact round of 100 shards: {1e3 * seconds:.0f} ms of client and scheduler CPU")


@pytest.fixture(scope="module")
def rcv1_parts(rcv1, tmp_path_factory):
    return write_parts(tmp_path_factory.mktemp("parts"), rcv1.X, rcv1.y, 8)


@pytest.mark.parametrize("where", ["2 workers", "one process"])
@pytest.mark.parametrize(
    "trainer", [bolt.LogisticRegression(), bolt.SGD(epochs=5)], ids=["lr", "sgd"]
)
def test_whole_run(race, pair, rcv1, rcv1_parts, trainer, where):

    def work():
        if where == "one process":
            return trainer.train(bolt.stream(rcv1_parts).loaded(math.inf))
        return bolt.distributed.train(rcv1_parts, trainer=trainer, client=pair)

    def quality(model):
        steps = f", {model.solution.iterations} iterations" if model.solution else ""
        return workloads.accuracy(model.predict(rcv1.X_test), rcv1) + steps

    race(f"rcv1 from 8 files, {type(trainer).__name__}", where, work, quality, cores=None, rounds=1)
