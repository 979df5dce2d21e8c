"""How much memory this process may use."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> float:
    """Return the least of the machine's memory, its container's limit and the process's own."""
    limits = [math.inf]
    if os.name == "posix":
        import resource

        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such container, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
