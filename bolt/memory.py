"""How much memory this process may use, and arrays that suit its caches."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from bolt_backends.datatypes import Array, Precision

_LARGE_BLOCK = 1 << 23
_CACHE_LINE = 64
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> float:
    """Return the least of the machine's memory, its container's limit and the process's own."""
    limits = [math.inf]
    if os.name == "posix":
        import resource

        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        limits += [
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        ]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such container, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def memory_left() -> float:
    """Return the limit, less the address space that the process has, which some limits count."""
    with suppress(OSError):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        return max(memory_limit() - pages * os.sysconf("SC_PAGE_SIZE"), memory_limit() / 16)
    return memory_limit()


def aligned_zeros(shape: tuple[int, ...], precision: Precision) -> Array:
    """Return zeros that start on a cache line, so that a row of them spans the fewest."""
    size = math.prod(shape)
    spare = np.zeros(size + _CACHE_LINE, precision)
    skip = -spare.__array_interface__["data"][0] % _CACHE_LINE // precision.itemsize
    return spare[skip : skip + size].reshape(shape)


@cache
def keep_freed_blocks() -> None:
    """Let work that goes chunk by chunk reuse its temporary arrays.

    glibc gives memory back once twice the largest block that it has seen is free, and each chunk
    would then fault it in again. So show it a large block, which is never touched.
    """
    np.empty(_LARGE_BLOCK, np.uint8)
