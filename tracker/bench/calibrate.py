"""Counts false alarms, catches and seconds on this machine, for abreast and for stock asv in turn."""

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

from scenarios import SCENARIOS, Scenario
from tools import TOOLS, Said, judge

from abreast.project.settings import parse_percent

_BAR = 20


@dataclass
class Score:
    seconds: list[float] = field(default_factory=list)
    alarmed: int = 0
    """Runs that flagged a case in which nothing was planted."""
    untouched: int = 0
    false: int = 0
    false_faster: int = 0
    unchanged: int | None = None
    planted: Counter[float] = field(default_factory=Counter)
    caught: Counter[float] = field(default_factory=Counter)

    def add(self, said: Said, cases: Sequence[str], sizes: Mapping[str, float], seconds: float) -> list[str]:
        """`sizes` has what was planted, by a regex for its cases. Returns the false alarms."""

        def size(case: str) -> float | None:
            return next((size for pattern, size in sizes.items() if re.search(pattern, case)), None)

        false = [case for case in said.slower if not size(case)]
        self.seconds.append(seconds)
        self.alarmed += bool(false)
        self.false += len(false)
        self.false_faster += len(said.faster)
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
    row = "{:42} {:>18} {:>15} {:>15} {:>14} {:>8}".format
    yield row("", "runs with an alarm", "false `slower`", "false `faster`", "`unchanged`", "seconds")
    for key, s in sorted(scores.items()):
        unchanged = "" if s.unchanged is None else f"{s.unchanged} of {s.untouched}"
        counts = f"{s.alarmed} of {len(s.seconds)}", f"{s.false} of {s.untouched}", s.false_faster, unchanged
        yield row(", ".join(key), *counts, f"{statistics.median(s.seconds):.1f}")
    for key, s in sorted(scores.items()):
        if s.planted:
            yield f"\n{', '.join(key)}: the share caught, by size of change"
        for size, planted in sorted(s.planted.items()):
            yield f"{size:+5g}% |{'#' * round(_BAR * s.caught[size] / planted):{_BAR}}| {s.caught[size]} of {planted}"


def measure(name: str, options: argparse.Namespace, scores: dict[tuple[str, str, str], Score]) -> None:
    scenario: Scenario = SCENARIOS[name]
    print(f"{name}: {scenario.about}", flush=True)
    project = scenario.make(options.folder / name)
    planted = (options.sizes or scenario.sizes) if scenario.sizes else ()
    runs = range(options.first_run, options.first_run + options.runs)
    for run, load, tool in itertools.product(runs, options.loads, options.tools):
        sizes = {
            function: planted[(run + place) % len(planted)]
            for place, function in enumerate(project.targets)
            if planted and (place + run) % scenario.every == 0
        }
        project.plant(sizes, seed=run)
        extra = ["--budget", str(scenario.budget)] * bool(scenario.budget and tool == "abreast")
        extra += ["--jobs", str(options.jobs)] * bool(options.jobs and tool == "abreast")
        start = time.monotonic()
        with neighbour(load == "busy"):
            said = judge(
                tool, project.root, [*project.options, *extra], options.threshold or scenario.threshold
            )
        seconds = time.monotonic() - start
        by_pattern = {project.targets[function]: size for function, size in sizes.items()}
        false = scores[name, tool, load].add(said, project.cases, by_pattern, seconds)
        print(
            f"  {tool}, {load}: {seconds:.1f} s, {len(said.slower)} slower, {len(false)} falsely",
            *false,
            flush=True,
        )


def main() -> None:
    listing = "\n".join(f"  {name:22}{scenario.about}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help="default: operators operators-unrelated"
    )
    parser.add_argument("--runs", type=int, default=1, help="for each scenario, tool and load")
    parser.add_argument(
        "--first-run", type=int, default=0, help="a run's number chooses its edit and its slowdowns"
    )
    parser.add_argument(
        "--sizes",
        type=lambda text: 100 * parse_percent(text),
        nargs="+",
        metavar="PERCENT",
        help="dealt to the slowed functions in turn, in place of the scenario's own",
    )
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--loads", nargs="+", choices=["quiet", "busy"], default=["quiet"])
    parser.add_argument("--threshold", type=parse_percent, help="for all tools, in place of their own")
    parser.add_argument("--jobs", type=int, help="for `abreast compare`")
    parser.add_argument(
        "--folder", type=Path, default=Path(".asv/calibrate"), help="for the projects, which are reused"
    )
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"there is no scenario {unknown.pop()!r}. There are:\n{listing}")
    scores: dict[tuple[str, str, str], Score] = defaultdict(Score)
    with contextlib.suppress(KeyboardInterrupt):  # What has been measured is still shown.
        for name in options.scenarios or ["operators", "operators-unrelated"]:
            measure(name, options, scores)
    print("", *summary(scores), sep="\n")


if __name__ == "__main__":
    main()
