"""A clone of HEAD with slowdowns planted in it, and what each tool says of them.

A planted slowdown makes an operator spin for a share of the time that its call has just taken, so the true
change is known.
"""

import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from abreast import store
from abreast.model import Report, Verdict
from abreast.project.git import Repository

# Each operator and the cases that call it, as abreast and asv both spell them.
OPERATORS = {
    "conv2d": r"MemoryModes.time_conv.*simple|LargeKernel.time_conv.*regular",
    "batch_norm": r"BatchNorm",
    "avg_pool2d": r"Pooling.*avg",
    "max_pool2d": r"Pooling.*max",
    "sin": r"Elementwise.*\bsin\b",
    "relu": r"Elementwise.*\brelu\b|NumpyInput",
    "depthwise_conv2d": r"LargeKernel.time_conv.*depthwise",
    "cross_entropy": r"CrossEntropy",
    "logsumexp": r"Reduction.*logsumexp",
    "argmax": r"Reduction.*argmax",
}
BYSTANDERS = (
    r"Grid.time_conv\((channels=)?64.*float32|Elementwise.*\b(exp|floor)\b|Reduction.*\bsum\b|Pooling.*min"
)
TOOLS = {
    "abreast": ["abreast", "compare"],
    "asv": ["asv", "continuous"],
    "asv-defaults": [
        "asv",
        "continuous",
        "-a",
        "rounds=2",
        "-a",
        "repeat=0",
        "-a",
        "number=0",
        "-a",
        "warmup_time=0.1",
    ],
}
_STRETCH = """
import time as _time

def _stretched(operator, share):
    def call(*args, **options):
        start = _time.perf_counter()
        result = operator(*args, **options)
        end = start + (_time.perf_counter() - start) * (1 + share)
        while _time.perf_counter() < end:
            pass
        return result
    return call
"""
# A real change also moves everything that is allocated after it.
_UNRELATED = "_TABLE = [str(n) * 200 for n in range(1000)]\n"


class Said(NamedTuple):
    slower: list[str]
    unchanged: list[str] | None
    """asv has no such verdict."""


class Clone:
    def __init__(self, folder: Path, patterns: Sequence[str]) -> None:
        """`patterns` select cases. With none, it is the whole quick tier."""
        source = Repository.around(Path.cwd())
        folder.mkdir(parents=True, exist_ok=True)
        self._git = Repository(folder.resolve())
        self._git.run("init", "--quiet")
        self._git.run("fetch", "--quiet", str(source.root), "HEAD")
        self._git.run("checkout", "--quiet", "--force", "-B", "main", "FETCH_HEAD")
        self._selection = [word for pattern in patterns for word in ("-b", pattern)]
        self._file = folder / "src/opkernels/__init__.py"
        self._original = self._file.read_text(encoding="utf-8")
        self._commit({})
        self.plant({})
        # This also makes the environment, so that no tool is charged for it.
        self.cases = [case.name for case in self._compare("--budget", "0.001").cases]

    def plant(self, sizes: Mapping[str, float]) -> None:
        """Put one commit on top of main. With no sizes it edits only the README, so it is still built apart."""
        self._git.run("checkout", "--quiet", "--force", "-B", "planted", "main")
        (self._git.root / "README.md").write_text("Edited.\n", encoding="utf-8")
        self._commit(sizes)

    def _commit(self, sizes: Mapping[str, float]) -> None:
        lines = [f"{name} = _stretched({name}, {sizes.get(name, 0) / 100})\n" for name in OPERATORS]
        self._file.write_text(
            "".join([self._original, _STRETCH, _UNRELATED * bool(sizes), *lines]), encoding="utf-8"
        )
        self._git.run("add", "--all")
        self._git.run(
            "-c", "user.name=calibrate", "-c", "user.email=none", "commit", "--quiet", "--message=Plant"
        )

    def _run(self, tool: str, *options: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", *TOOLS[tool], *options, *self._selection, "main", "HEAD"]
        return subprocess.run(command, cwd=self._git.root, capture_output=True, text=True)

    def _compare(self, *options: str) -> Report:
        file = self._git.root / ".asv/calibrate.json"
        file.unlink(missing_ok=True)
        done = self._run("abreast", "--json", str(file), *options)
        if not file.exists() or done.returncode > 2 or not (report := store.load(Report, file)).cases:
            sys.exit(f"abreast exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return report

    def judge(self, tool: str, threshold: float | None) -> Said:
        """With no threshold, each tool has its own: 3% for abreast and 10% for asv."""
        if tool == "abreast":
            report = self._compare(*(["--threshold", f"{threshold:.4%}"] if threshold else []))
            if report.error:
                sys.exit(f"abreast: {report.error}")
            slower, unchanged = (
                [c.name for c in report.having(v)] for v in (Verdict.SLOWER, Verdict.UNCHANGED)
            )
            return Said(slower, unchanged)
        done = self._run(tool, *(["--factor", str(1 + threshold)] if threshold else []))
        slower = re.findall(r"^\| \+ .*\| (\S[^|]*?) *\|$", done.stdout, re.M)
        if done.returncode != bool(slower):
            sys.exit(f"{tool} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Said(slower, None)
