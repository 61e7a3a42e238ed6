"""What this process takes from the machine: cores, threads, memory and a GPU."""

from __future__ import annotations

import contextlib
import os
import resource
import sys
import threading
import time
from pathlib import Path

_GPU_DEVICES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/")


def waits() -> int:
    """How often this process has given up its core to wait for something."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def cpu_clock_is_fine() -> bool:
    """Some sandboxes count CPU time in ticks, and only Linux is known to count every wait."""
    readings = [time.thread_time_ns() for _ in range(8)]
    return sys.platform == "linux" and len(set(readings)) == len(readings)


def time_elsewhere() -> float:
    """The CPU time of other threads and of child processes."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() - time.thread_time() + children.ru_utime + children.ru_stime


def thread_count() -> int:
    tasks = Path("/proc/self/task")
    return len(list(tasks.iterdir())) if tasks.exists() else threading.active_count()


def current_core() -> int | None:
    stat = Path("/proc/thread-self/stat")
    return int(stat.read_bytes().rpartition(b")")[2].split()[36]) if stat.exists() else None


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def gpu_is_open() -> bool:
    for handle in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):
            if os.readlink(handle).startswith(_GPU_DEVICES):  # noqa: PTH115
                return True
    return False
