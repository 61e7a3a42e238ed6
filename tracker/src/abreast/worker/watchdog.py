"""Outlives the tracker, however that ends, to kill its process groups and delete its scratch folder."""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    groups: set[int] = set()
    for line in sys.stdin:
        group = int(line)  # Negative once it has ended.
        groups = groups | {group} if group > 0 else groups - {-group}
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    for _ in range(20):  # A process may finish making a file as it dies.
        shutil.rmtree(sys.argv[1], ignore_errors=True)
        if not Path(sys.argv[1]).exists():
            break
        time.sleep(0.01)
