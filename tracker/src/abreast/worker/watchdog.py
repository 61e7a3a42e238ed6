"""Outlives the tracker, however that ends, to kill the processes that it started and delete its scratch folder.

The arguments are that folder, and the name of a variable that only those processes have in their environment.
Standard input gives the process groups, and closes when the tracker ends.
"""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path


def kill_tagged(tag: str) -> bool:
    """Kill the processes that have this variable. Returns whether there were any. It needs Linux's /proc."""
    found = False
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{tag}=1".encode() in (process / "environ").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)
                found = True
    return found


if __name__ == "__main__":
    scratch, tag = sys.argv[1:]
    groups: set[int] = set()
    for line in sys.stdin:
        group = int(line)  # Negative once it has ended.
        groups = groups | {group} if group > 0 else groups - {-group}
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    for _ in range(20):  # A process may start another, or finish making a file, as it dies.
        killed = kill_tagged(tag)
        shutil.rmtree(scratch, ignore_errors=True)
        if not killed and not Path(scratch).exists():
            break
        time.sleep(0.01)
