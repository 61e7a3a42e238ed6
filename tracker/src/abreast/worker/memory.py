"""How far one call raises the process's memory above where it began."""

from __future__ import annotations

import ctypes
import gc
import re
import resource
import sys
import tracemalloc
from collections.abc import Callable
from pathlib import Path


def growth(call: Callable[[], object]) -> float:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # Otherwise the call could reuse memory that setup has freed, without raising the peak.
    try:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    except OSError:
        return traced_growth(call)
    before = _status()
    call()
    after = _status()
    library_code = max(0, after["RssFile"] - before["RssFile"])
    return float(max(0, after["VmHWM"] - before["VmRSS"] - library_code))


def traced_growth(call: Callable[[], object]) -> float:
    """For systems that cannot reset the peak: the larger of Python's traced allocations and the peak's rise."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    tracemalloc.start()
    try:
        call()
        traced = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    rise = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return float(max(traced, rise * (1 if sys.platform == "darwin" else 1024)))


def _status() -> dict[str, int]:
    rows = re.findall(rb"(\w+):\s+(\d+) kB", Path("/proc/self/status").read_bytes())
    return {name.decode(): int(size) * 1024 for name, size in rows}
