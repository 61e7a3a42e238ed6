"""Draws a process's memory layout at random, so that an edit cannot shift it for good.

Where an object lands follows from every earlier allocation, and can change the speed of the code that uses it
by several percent. Any edit moves later objects, in the same way in every process. Drawing the layout afresh
turns that bias into noise (Curtsinger and Berger, "Stabilizer", ASPLOS 2013). A random shift alone is not
enough, because new objects first fill the holes that the imports left. So the holes are filled first.
"""

from __future__ import annotations

import collections
import ctypes
import gc
import itertools
import mmap
import os
import random
import sys

_SIZE_CLASSES = range(16, 513, 16)  # CPython serves these sizes from pools, and larger ones from malloc.
_POOL = 16384 if sys.version_info >= (3, 10) else 4096
_PAGE = 4096
_CHUNK = 65536  # Below glibc's lowest threshold for mmap.
_MOST_HOLES = 200_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_libc = ctypes.CDLL(None)
_allocator = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)
_malloc, _object_malloc = _allocator(("malloc", _libc)), _allocator(("PyObject_Malloc", ctypes.pythonapi))
_mappings: list[mmap.mmap] = []


class _MallocInfo(ctypes.Structure):
    _fields_ = (("others", ctypes.c_int * 9), ("top_size", ctypes.c_int))


def fill_holes() -> None:
    """Use up the free space inside the heap, so that what is allocated next does not depend on the past."""
    gc.collect()  # This also empties the lists of free floats, tuples and dicts.
    for size in _SIZE_CLASSES:
        pool = taken = 0
        for _ in range(_MOST_HOLES):
            # CPython starts an empty pool only when no other has room. Nearly a whole pool of blocks in a row
            # is taken as the sign of one, and it is filled to its end.
            now = _object_malloc(size) // _POOL
            if now != pool and taken * size > 0.9 * _POOL - size:
                break
            pool, taken = now, (taken + 1 if now == pool else 1)
    if hasattr(_libc, "mallinfo") and hasattr(_libc, "gnu_get_libc_version"):
        for size in [_CHUNK, 8192, 2048, *range(1032, 0, -16)]:
            top = _heap_top()
            for _ in range(_MOST_HOLES):
                if not 0 < _malloc(size) < top:
                    break


def _heap_top() -> int:
    """Where the free space at the end of glibc's main heap starts."""
    size = ctypes.PYFUNCTYPE(_MallocInfo)(("mallinfo", _libc))().top_size
    return int(_allocator(("sbrk", _libc))(0) - size)


def shift(seed: int) -> None:
    """Move the next free place in every pool, in the heap and among the mappings by a random amount.

    A page is enough for the pools, since caches index by the place within a page, and each page costs a fault.
    """
    draw = random.Random(seed).randrange
    for size in _SIZE_CLASSES:
        collections.deque(map(_object_malloc, itertools.repeat(size, draw(_PAGE // size + 1))), 0)
    to_next_page = -_malloc(2048) % _PAGE
    _malloc(_PAGE + to_next_page + 16 * draw(_CHUNK // 16))
    _mappings.append(mmap.mmap(-1, _PAGE * draw(1, 512), mmap.MAP_PRIVATE))


def fix_thresholds(keep: bool) -> None:
    """Stop glibc's thresholds from moving with the heap's history, unless the user has set any.

    Timings `keep` freed buffers, as a long-running process comes to do, so that no call faults them in again
    by bad luck. Measurements of peak memory return them to the system, so that only live memory counts.
    """
    chosen = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if not chosen and (mallopt := getattr(_libc, "mallopt", None)):
        threshold = 32 << 20 if keep else 128 << 10  # The two ends of glibc's own range.
        mallopt(_M_MMAP_THRESHOLD, threshold)
        mallopt(_M_TRIM_THRESHOLD, 2 * threshold)
