"""Outlives the tracker, however that ends, to kill its process groups and delete its scratch folder."""

import contextlib
import os
import shutil
import signal
import sys

if __name__ == "__main__":
    groups: set[int] = set()
    for line in sys.stdin:
        groups ^= {int(line)}  # A group is named once when it starts and once when it ends.
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
