"""Runs each tool on `main` and `HEAD` of a project, and reads what it said."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from abreast import store
from abreast.model import Report, Verdict

_ASV_SAMPLING = ["-a", "rounds=2", "-a", "repeat=0", "-a", "number=0", "-a", "warmup_time=0.1"]
TOOLS = {
    "abreast": ["abreast", "compare"],
    "asv-paired": ["asv", "continuous"],
    "asv-stock": ["asv", "continuous"],  # With the suite's own attributes.
    "asv-defaults": ["asv", "continuous", *_ASV_SAMPLING],
}


class Said(NamedTuple):
    slower: list[str]
    faster: list[str]
    unchanged: list[str] | None
    """Stock asv has no such verdict."""


def judge(tool: str, root: Path, options: Sequence[str], threshold: float | None) -> Said:
    """With no threshold, each tool has its own: 3% in pairs, and 10% for stock asv."""
    paired = tool in ("abreast", "asv-paired")
    if threshold:
        limit = ["--threshold", f"{threshold:.4%}"] if tool == "abreast" else ["--factor", str(1 + threshold)]
        options = [*options, *limit]
    last = root / ".asv/env/abreast/last.json"
    last.unlink(missing_ok=True)
    done = subprocess.run(
        [sys.executable, "-m", *TOOLS[tool], *options, "main", "HEAD"],
        cwd=root,
        env={**os.environ, "ABREAST_PAIRED": str(int(paired))},
        capture_output=True,
        text=True,
    )
    slower, faster = (
        re.findall(rf"^\| {mark} .*\| (\S[^|]*?) *\|$", done.stdout, re.M) for mark in (r"\+", "-")
    )
    if not paired and done.returncode == bool(slower):
        return Said(slower, faster, None)
    if paired and last.exists() and (report := store.load(Report, last)).error is None:
        names = [
            [case.name for case in report.having(v)]
            for v in (Verdict.SLOWER, Verdict.FASTER, Verdict.UNCHANGED)
        ]
        # What asv's table shows is what its users get, so that is what counts.
        return Said(*names) if tool == "abreast" else Said(slower, faster, names[2])
    sys.exit(f"{tool} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
