import hashlib
import itertools
import json
import os
import signal
import struct
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp

import bolt


def features(rows=120, columns=12, seed=0, dtype=np.float64):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.5)
    X[3] = 0
    return X.astype(dtype)


def problem(rows=120, columns=12, seed=0, dtype=np.float64, classes=2):
    """Return dense rows and noisy labels from 0, or real targets if `classes` is None."""
    X = features(rows, columns, seed, dtype)
    truth = np.random.default_rng(columns).normal(size=(columns, classes or 1))
    noise = np.random.default_rng(seed + 1).normal(size=(rows, classes or 1))
    scores = X @ truth + 0.3 * noise
    return X, scores.argmax(axis=1) if classes else scores[:, 0] + 2


def dense(w):
    return w.toarray() if sp.issparse(w) else w


def assert_same_model(one, other, rtol=0.0):
    scale = np.abs(dense(one.w)).max()
    assert scale > 0
    np.testing.assert_allclose(dense(other.w), dense(one.w), rtol=rtol, atol=rtol * scale)
    np.testing.assert_allclose(other.b, one.b, rtol=rtol, atol=rtol)
    np.testing.assert_array_equal(other.classes, one.classes)


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def command(*arguments, **options):
    return python("-m", "bolt", *arguments, **options)


def chunks_of(size=1 << 15):
    """Make every reader and stream work in chunks of this many bytes, until the `with` ends."""
    import_module("bolt.io.tables.stream")  # now, or it would copy the sizes and keep them
    patches = ExitStack()
    for name in (
        "cache.reader.CHUNK_BYTES",
        "svmlight.ranges.CHUNK_BYTES",
        "streams.GROUPED_BYTES",
    ):
        patches.enter_context(patch(f"bolt.io.{name}", size))
    for name in ("text.BLOCK_BYTES", "svmlight.parser.BLOCK_BYTES"):
        patches.enter_context(patch(f"bolt.io.{name}", min(size, 1 << 20)))
    return patches


def free_memory(size):
    """Make Bolt find this many bytes free for rows, until the `with` ends."""
    return patch("bolt.data.source.memory_left", lambda: size)


def main_with(*contexts):
    """Return Python's arguments that run `bolt` under contexts such as "chunks_of()"."""
    lines = [
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})",
        "import helpers, bolt.cli",
        f"with {', '.join(f'helpers.{each}' for each in contexts)}: bolt.cli.main()",
    ]
    return ["-c", "\n".join(lines)]


class Interrupted(Exception):
    """Stands for whatever ends a run early."""


def counting_saves(after_each):
    """Call a function with the count so far after each save of a checkpoint."""
    save, counts = bolt.Checkpoint.save, itertools.count(1)

    def counted_save(*arguments):
        save(*arguments)
        after_each(next(counts))

    return patch.object(bolt.Checkpoint, "save", counted_save)


def interrupted_after(saves):
    def interrupt(count):
        if count == saves:
            raise Interrupted

    return counting_saves(interrupt)


def killed_after(saves):
    return counting_saves(lambda count: count == saves and os.kill(os.getpid(), signal.SIGKILL))


@contextmanager
def loopback_client(workers, processes=True):
    import dask  # most tests, and their subprocesses, do without it
    from distributed import Client, LocalCluster

    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=processes,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def with_int64(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy_forms(X):
    """Yield the same matrix in other formats, and with unsorted and repeated columns and zeros."""
    yield from (sp.csr_matrix(X), sp.csc_array(X), sp.coo_array(X), np.asfortranarray(X))
    height, width = X.shape
    columns = np.tile(np.arange(width)[::-1], 2 * height)
    halves, starts = np.tile(X[:, ::-1] / 2, 2).ravel(), np.arange(height + 1) * 2 * width
    for index in (np.int32, np.int64):
        yield sp.csr_array((halves, columns.astype(index), starts.astype(index)), X.shape)


def parts_of(path):
    """Read a model file by its documentation alone."""
    content = path.read_bytes()
    assert hashlib.sha256(content[:-32]).digest() == content[-32:]
    magic, version, length = struct.unpack_from("<8sIQ", content)
    assert (magic, version) == (b"\x89BOLT\r\n\x1a", 1)
    return json.loads(content[20 : 20 + length]), content[20 + length : -32]


def rewrite(path, document, arrays, version=1):
    text = json.dumps(document).encode()
    content = struct.pack("<8sIQ", b"\x89BOLT\r\n\x1a", version, len(text)) + text + arrays
    path.write_bytes(content + hashlib.sha256(content).digest())
