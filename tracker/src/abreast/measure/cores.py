"""The machine's physical cores, and giving each pair of processes one of its own."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.worker import threads

_taken: set[str] = set()
_lock = threading.Lock()


def default_jobs() -> int:
    """One for each physical core that this process may use. Where processes cannot be pinned, one in all."""
    if sys.platform != "linux":
        return 1
    return min(len(set(map(_physical, os.sched_getaffinity(0)))), threads.cores())


def memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@functools.cache
def _physical(cpu: int) -> str:
    """The same for the hardware threads of one core."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text("ascii") if siblings.exists() else str(cpu)


@contextlib.contextmanager
def pinned(pids: Sequence[int], preferred: int | None) -> Iterator[None]:
    """Put these processes on one core, since two cores of a shared machine are not equally fast.

    The calling thread joins them there, so that the core never falls asleep between two blocks.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux" and preferred is not None:
            allowed = os.sched_getaffinity(0)
            with _lock:
                free = (cpu for cpu in (preferred, *sorted(allowed)) if _physical(cpu) not in _taken)
                cpu = next(free, preferred)
                _taken.add(_physical(cpu))
            stack.callback(_taken.discard, _physical(cpu))
            with contextlib.suppress(OSError):
                for pid in pids:
                    os.sched_setaffinity(pid, {cpu})
                stack.callback(os.sched_setaffinity, 0, allowed)
                os.sched_setaffinity(0, {cpu})
        yield
