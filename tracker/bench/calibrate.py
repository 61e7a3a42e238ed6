"""Counts false alarms and catches on this machine, for `abreast compare` and `asv continuous` in turn."""

import argparse
import contextlib
import itertools
import re
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planting import BYSTANDERS, OPERATORS, TOOLS, Clone, Said

from abreast.project.settings import parse_percent

_BAR = 20


@dataclass
class Score:
    seconds: list[float] = field(default_factory=list)
    alarmed: int = 0
    """Runs that flagged a case in which nothing was planted."""
    untouched: int = 0
    false: int = 0
    unchanged: int | None = None
    planted: Counter[float] = field(default_factory=Counter)
    caught: Counter[float] = field(default_factory=Counter)

    def add(self, said: Said, cases: Sequence[str], sizes: Mapping[str, float], seconds: float) -> list[str]:
        """Returns the false alarms."""

        def size(case: str) -> float | None:
            return next((size for name, size in sizes.items() if re.search(OPERATORS[name], case)), None)

        false = [case for case in said.slower if not size(case)]
        self.seconds.append(seconds)
        self.alarmed += bool(false)
        self.false += len(false)
        self.untouched += sum(not size(case) for case in cases)
        if said.unchanged is not None:
            self.unchanged = (self.unchanged or 0) + sum(not size(case) for case in said.unchanged)
        self.planted.update(filter(None, map(size, cases)))
        self.caught.update(filter(None, map(size, said.slower)))
        return false


@contextlib.contextmanager
def neighbour(busy: bool) -> Iterator[None]:
    """A process that computes and churns memory, and ends by itself if this one dies."""
    code = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: bytes(bytearray(8 << 20)); sum(range(99999))"
    with subprocess.Popen([sys.executable, "-c", code if busy else ""]) as process:
        try:
            yield
        finally:
            process.kill()


def summary(scores: Mapping[tuple[str, str, str], Score]) -> Iterator[str]:
    row = "{:32} {:>18} {:>15} {:>12} {:>8}".format
    yield row("", "runs with an alarm", "false `slower`", "`unchanged`", "seconds")
    for key, s in sorted(scores.items()):
        unchanged = "" if s.unchanged is None else f"{s.unchanged} of {s.untouched}"
        counts = f"{s.alarmed} of {len(s.seconds)}", f"{s.false} of {s.untouched}", unchanged
        yield row(", ".join(key), *counts, f"{statistics.median(s.seconds):.0f}")
    for (tool, load, _), s in sorted(scores.items()):
        if s.planted:
            yield f"\n{tool}, {load}: the share caught, by size of change"
        for size, planted in sorted(s.planted.items()):
            yield f"{size:+5g}% |{'#' * round(_BAR * s.caught[size] / planted):{_BAR}}| {s.caught[size]} of {planted}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="of each kind, for each tool and load")
    parser.add_argument("--identical", type=int, metavar="RUNS", help="runs of identical code, if not --runs")
    parser.add_argument("--planted", type=int, metavar="RUNS", help="runs with slowdowns, if not --runs")
    parser.add_argument(
        "--sizes",
        type=lambda text: 100 * parse_percent(text),
        nargs="+",
        default=[2, 5, 10, 50],
        metavar="PERCENT",
        help="dealt to the operators in turn, and moved on by one with each run",
    )
    parser.add_argument("--all", action="store_true", help="the whole quick tier, and not a third of it")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--loads", nargs="+", choices=["quiet", "busy"], default=["quiet", "busy"])
    parser.add_argument(
        "--threshold", type=parse_percent, help="for all tools. Their own are 3%% and, for asv, 10%%"
    )
    parser.add_argument(
        "--folder", type=Path, default=Path(".asv/calibrate"), help="the clone, which is reused"
    )
    options = parser.parse_args()
    identical, planted = (options.runs if n is None else n for n in (options.identical, options.planted))
    plans: list[dict[str, float]] = [{}] * identical + [
        {name: options.sizes[(run + i) % len(options.sizes)] for i, name in enumerate(OPERATORS)}
        for run in range(planted)
    ]
    print("Preparing a clone and its environment", flush=True)
    clone = Clone(options.folder, [] if options.all else [*OPERATORS.values(), BYSTANDERS])
    print(
        f"{len(clone.cases)} cases, {len(plans) * len(options.loads) * len(options.tools)} runs", flush=True
    )
    scores: dict[tuple[str, str, str], Score] = defaultdict(Score)
    with contextlib.suppress(KeyboardInterrupt):  # What has been measured is still shown.
        for sizes, load, tool in itertools.product(plans, options.loads, options.tools):
            clone.plant(sizes)
            key, start = (tool, load, "planted" if sizes else "identical"), time.monotonic()
            with neighbour(load == "busy"):
                said = clone.judge(tool, options.threshold)
            seconds = time.monotonic() - start
            false = scores[key].add(said, clone.cases, sizes, seconds)
            print(
                f"{', '.join(key)}: {seconds:.0f} s, {len(said.slower)} slower, {len(false)} falsely",
                flush=True,
            )
            print(*(f"  {case}\n" for case in false), sep="", end="")
    print("", *summary(scores), sep="\n")


if __name__ == "__main__":
    main()
