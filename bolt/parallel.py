"""Threads for loops that release the GIL. None outlives its call, so `fork` is always safe."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import chain, islice
from threading import Event, Lock
from typing import Any, ClassVar, TypeVar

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


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """Finding them is slow, so it is repeated only once SciPy has loaded its own."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class serial_blas:
    """Keeps BLAS to the calling thread, within a `with` block.

    Its own threads spin while they wait. For small products, or beside other threads, that can
    make them a hundred times slower than one. It has one setting for the process, so that is
    restored when the last user is done.
    """

    _lock, _users = Lock(), 0
    _original: ClassVar[dict[str, tuple[Any, int]]] = {}

    def __enter__(self) -> None:
        with self._lock:
            for library in _blas_libraries("scipy.linalg" in sys.modules):
                if library.filepath not in self._original:
                    self._original[library.filepath] = library, library.num_threads
                    library.set_num_threads(1)
            serial_blas._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            serial_blas._users -= 1
            while self._original and not self._users:
                library, threads = self._original.popitem()[1]
                library.set_num_threads(threads)
