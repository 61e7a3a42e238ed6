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


def fix_allocator(keep: bool) -> None:
    """Stop glibc's thresholds from moving with the heap's history, unless the user has set any.

    Timings `keep` freed buffers, as a long-running process comes to do, so that no call faults them in again
    by bad luck. Peaks return them, so that only live memory counts.
    """
    chosen = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if not chosen and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        threshold = 32 << 20 if keep else 128 << 10  # The two ends of glibc's own range.
        mallopt(_M_MMAP_THRESHOLD, threshold)
        mallopt(_M_TRIM_THRESHOLD, 2 * threshold)


def waits() -> int:
    """How often this process has given up its core to wait for something."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def cpu_clock_is_fine() -> bool:
    """Some sandboxes count CPU time in ticks, and only Linux is known to count every wait."""
    readings = [time.thread_time_ns() for _ in range(8)]
    return sys.platform == "linux" and len(set(readings)) == len(readings)
