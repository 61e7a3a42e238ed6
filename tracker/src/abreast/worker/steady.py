"""Takes out of a timing what the machine adds to it and the code does not."""

from __future__ import annotations

import ctypes
import os
import random
import resource
import sys
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_ballast: list[bytes] = []


def shift_heap(seed: int) -> None:
    """Where an array lands in memory follows from all earlier allocations, and can change its speed.

    Any edit shifts that for good, which would pass for a change. Shifting it anew for each pair makes it noise.
    """
    shift = random.Random(seed)
    _ballast.extend(bytes(shift.randrange(16, size)) for size in [512] * 32 + [4096] * 8 + [65536] * 2)


def fix_allocator() -> None:
    """Set glibc's thresholds to the highest values that it would reach by itself, unless the user has set any.

    Left to move, they decide by the heap's history whether each call must fault its buffers in again.
    """
    chosen = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if not chosen and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def waits() -> int:
    """How often this process has given up its core to wait for something."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def cpu_clock_is_fine() -> bool:
    """Some sandboxes count CPU time in ticks, and only Linux is known to count every wait."""
    readings = [time.thread_time_ns() for _ in range(8)]
    return sys.platform == "linux" and len(set(readings)) == len(readings)
