"""How many threads a case uses, and how many cores there are for them."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def counting() -> Iterator[list[int]]:
    """Counts the most threads and processes started and not yet joined, which does not depend on timing."""
    running_now, most = set[int](), [0]

    def counted(method: Callable[..., Any], note: Callable[[int], None]) -> Callable[..., Any]:
        def wrapper(self: Any, *args: Any, **options: Any) -> Any:
            if not (isinstance(self, threading.Thread) and _is_housekeeping(self)):
                note(id(self))
                most[0] = max(most[0], len(running_now))
            return method(self, *args, **options)

        return wrapper

    hooks = [("start", running_now.add), ("join", running_now.discard)]
    originals = [
        (kind, name, getattr(kind, name), note)
        for kind in (threading.Thread, BaseProcess)
        for name, note in hooks
    ]
    for kind, name, method, note in originals:
        setattr(kind, name, counted(method, note))
    try:
        yield most
    finally:
        for kind, name, method, _ in originals:
            setattr(kind, name, method)


def _is_housekeeping(thread: threading.Thread) -> bool:
    """Whether the thread mostly waits, as those do that feed a pool of processes."""
    return thread.daemon or type(thread).__module__ == "concurrent.futures.process"


def pool_sizes() -> dict[str, int]:
    if torch := sys.modules.get("torch"):
        return {"threads in torch's pool": torch.get_num_threads()}
    count = os.environ.get("OMP_NUM_THREADS", "")
    return {"threads in OMP_NUM_THREADS": int(count)} if count.isdecimal() else {}


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # A container's quota, where there is one.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_bytes().split())
        return min(count, math.ceil(quota / period))
    return count
