"""Counts false alarms and catches on this machine, with the quick tier, for abreast and for asv.

It works in a clone of HEAD. A planted slowdown makes an operator spin for that share of the time that its
call has just taken, so the true change is known exactly.
"""

import argparse
import contextlib
import itertools
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from abreast import store
from abreast.git import Repository
from abreast.model import Report, Verdict

# Each operator, the cases that call it in abreast's and in asv's spelling, and how many those are.
OPERATORS = {
    "sin": (r"Elementwise.*\bsin\b", 1),
    "logsumexp": (r"Reduction.*logsumexp", 1),
    "avg_pool2d": (r"Pooling.*avg", 2),
    "conv2d": (r"MemoryModes.time_conv.*simple|LargeKernel.*regular", 6),
}
STRETCH = """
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
ASV_DEFAULTS = ["-a", "rounds=2", "-a", "repeat=0", "-a", "number=0", "-a", "warmup_time=0.1"]
TOOLS = ["abreast", "asv", "asv-defaults"]


@dataclass
class Score:
    seconds: list[float] = field(default_factory=list)
    alarms: int = 0
    """Runs that flagged a case in which nothing was planted."""
    unchanged: list[float] = field(default_factory=list)
    planted: Counter[float] = field(default_factory=Counter)
    caught: Counter[float] = field(default_factory=Counter)


class Clone:
    def __init__(self, folder: Path) -> None:
        source = Repository.around(Path.cwd())
        folder.mkdir(parents=True, exist_ok=True)
        self.git = Repository(folder.resolve())
        self.git.run("init", "--quiet")
        self.git.run("fetch", "--quiet", str(source.root), "HEAD")
        self.git.run("checkout", "--quiet", "--force", "-B", "main", "FETCH_HEAD")
        self._file = folder / "src/opkernels/__init__.py"
        self._original = self._file.read_text(encoding="utf-8")
        self._commit({})

    def plant(self, sizes: Mapping[str, float]) -> None:
        """Put one commit on top of main. With no sizes it edits only the README, so it is still built apart."""
        self.git.run("checkout", "--quiet", "--force", "-B", "planted", "main")
        (self.git.root / "README.md").write_text("Edited.\n", encoding="utf-8")
        self._commit(sizes)

    def _commit(self, sizes: Mapping[str, float]) -> None:
        lines = [f"{name} = _stretched({name}, {sizes.get(name, 0) / 100})\n" for name in OPERATORS]
        self._file.write_text(self._original + STRETCH + "".join(lines), encoding="utf-8")
        self.git.run("add", "--all")
        self.git.run(
            "-c", "user.name=calibrate", "-c", "user.email=none", "commit", "--quiet", "--message=Plant"
        )

    def judge(self, tool: str, threshold: str) -> tuple[list[str], float | None]:
        """The cases that the tool calls slower, and for abreast the share that it calls unchanged."""
        file = self.git.root / ".asv/calibrate.json"
        if tool == "abreast":
            command = ["abreast", "compare", "main", "HEAD", "--threshold", threshold, "--json", str(file)]
        else:
            command = ["asv", "continuous", "main", "HEAD", *(ASV_DEFAULTS if tool == "asv-defaults" else [])]
        done = subprocess.run(
            [sys.executable, "-m", *command], cwd=self.git.root, capture_output=True, text=True
        )
        if tool == "abreast" and done.returncode < 2:
            report = store.load(Report, file)
            quiet = len(report.having(Verdict.UNCHANGED)) / len(report.cases)
            return [case.name for case in report.having(Verdict.SLOWER)], quiet
        slower = re.findall(r"^\| \+ .*\| (\S[^|]*?) *\|$", done.stdout, re.M)
        if done.returncode != bool(slower):
            sys.exit(f"{tool} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return slower, None


@contextlib.contextmanager
def neighbour(busy: bool) -> Iterator[None]:
    """A process that computes and churns memory, and ends by itself if this one dies."""
    code = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: bytes(bytearray(8 << 20)); sum(range(99999))"
    with subprocess.Popen([sys.executable, "-c", code if busy else ""]) as process:
        try:
            yield
        finally:
            process.kill()


def tally(score: Score, slower: list[str], sizes: Mapping[str, float]) -> list[str]:
    """Adds the catches to the score, and returns the false alarms."""
    for name, size in sizes.items():
        pattern, count = OPERATORS[name]
        hit = [case for case in slower if re.search(pattern, case)]
        score.planted[size] += count
        score.caught[size] += len(hit)
        slower = [case for case in slower if case not in hit]
    score.alarms += bool(slower)
    return slower


def show(scores: Mapping[tuple[str, str, str], Score]) -> None:
    for (tool, load, kind), score in sorted(scores.items()):
        print(f"\n{tool}, {load}, {kind}: {min(score.seconds):.0f} to {max(score.seconds):.0f} s a run")
        print(f"  false alarms in {score.alarms} of {len(score.seconds)} runs")
        if score.unchanged and not score.planted:
            print(f"  {min(score.unchanged):.0%} to {max(score.unchanged):.0%} of cases unchanged")
        for size, planted in sorted(score.planted.items()):
            bar = "#" * round(30 * score.caught[size] / planted)
            print(f"  {size:+4g}% |{bar:30}| caught {score.caught[size]} of {planted}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--identical", type=int, default=1, metavar="RUNS")
    parser.add_argument("--planted", type=int, default=1, metavar="RUNS")
    parser.add_argument(
        "--sizes",
        type=float,
        nargs="+",
        default=[2, 5, 10, 50],
        help="percent, dealt to the operators in turn",
    )
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--loads", nargs="+", choices=["quiet", "busy"], default=["quiet", "busy"])
    parser.add_argument("--threshold", default="3%", help="abreast's")
    parser.add_argument(
        "--folder", type=Path, default=Path(".asv/calibrate"), help="the clone; its environment is reused"
    )
    options = parser.parse_args()
    clone = Clone(options.folder)
    plans: list[dict[str, float]] = [{}] * options.identical + [
        {name: options.sizes[(run + i) % len(options.sizes)] for i, name in enumerate(OPERATORS)}
        for run in range(options.planted)
    ]
    scores: dict[tuple[str, str, str], Score] = defaultdict(Score)
    for sizes, load, tool in itertools.product(plans, options.loads, options.tools):
        clone.plant(sizes)
        kind = "planted" if sizes else "identical code"
        score, start = scores[tool, load, kind], time.monotonic()
        with neighbour(load == "busy"):
            slower, unchanged = clone.judge(tool, options.threshold)
        score.seconds.append(time.monotonic() - start)
        score.unchanged += [] if unchanged is None else [unchanged]
        false = tally(score, slower, sizes)
        quiet = "" if unchanged is None else f", {unchanged:.0%} unchanged"
        print(
            f"{tool}, {load}, {kind}: {score.seconds[-1]:.0f} s, {len(slower)} slower{quiet}, false: {false}",
            flush=True,
        )
    show(scores)


if __name__ == "__main__":
    main()
