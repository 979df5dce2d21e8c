"""Threads for loops that release the GIL. None outlives its call, so `fork` is always safe."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain, islice
from threading import Event, Lock
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def available_cores() -> int:
    """Return how many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    """Resolve a `threads` option, where None means every core."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return threads or available_cores()


def stopper(abandoned: Event) -> Callable[..., None]:
    """Return a function for a long job to call often. It ends the job once that is abandoned."""

    def keep_going(*progress: int) -> None:
        if abandoned.is_set():
            raise InterruptedError

    return keep_going


def map_in_order(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    threads: int | None = None,
    abandoned: Event | None = None,
    ahead: int | None = None,
) -> Iterator[Result]:
    """Yield work(job) for each job, having drawn at most `ahead`, or 2·threads, beyond that one.

    Long jobs can watch `abandoned`, which is set before waiting for those that are still running.
    """
    threads, jobs = thread_count(threads), iter(jobs)
    first = list(islice(jobs, 2 if threads > 1 else 0))
    if len(first) < 2:
        yield from map(work, chain(first, jobs))
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # small jobs skip this import

    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for job in chain(first, jobs):
            running.append(pool.submit(work, job))
            if len(running) > (ahead or 2 * threads):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        if abandoned is not None:
            abandoned.set()
        pool.shutdown(cancel_futures=True)


def one_ahead(items: Generator[Result, None, None]) -> Iterator[Result]:
    """Yield each item while a thread makes the next."""
    from concurrent.futures import ThreadPoolExecutor

    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(items, 1))
        while arrived := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield arrived[0]


class _BlasLimit:
    """BLAS has one setting for the process, so it is restored when the last user is done."""

    lock, users = Lock(), 0
    original: Any = None


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to the calling thread.

    Its own threads spin while they wait. For small products, or beside other threads, that can
    make them a hundred times slower than one.
    """
    with _BlasLimit.lock:
        if not _BlasLimit.users:
            _BlasLimit.original = _blas().limit(limits=1)
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.original.restore_original_limits()
