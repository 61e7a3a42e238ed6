"""Times `abreast publish` against `asv publish` on one made-up history.

    python tracker/bench/publish_scale.py --commits 200 2000 --cases 300

Each size gets a git repository, one paired run for each commit, and the asv files that `abreast record` exports.
The cases have noise, a change of runner every 250 commits, and a slowdown every 40, half of them fixed later.
"""

import argparse
import itertools
import json
import math
import os
import platform
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from abreast import store
from abreast.history.results import asv_export
from abreast.model import Benchmark, Case, Machine, Outcome, Recorded, Revision, Run, Verdict
from abreast.project.git import Repository

PARAMS = {"dtype": ["'float32'", "'float16'", "'int8'"], "channels": ["8", "16", "32", "64", "128"]}
NOISE = 0.005


def make_repository(root: Path, commits: int) -> list[Revision]:
    repository = Repository(root)
    repository.run("init", "--quiet", "--initial-branch=main")
    stream = []
    for index in range(commits):
        subject, when = f"Change {index}", 1_600_000_000 + index * 30_000
        stream.append(f"commit refs/heads/main\ncommitter Ada <ada@example.com> {when} +0000\n")
        stream.append(f"data {len(subject)}\n{subject}\n")
    repository.run("fast-import", "--quiet", stdin="".join(stream))
    config = {"version": 1, "project": "scale", "repo": ".", "branches": ["main"]}
    (root / "asv.conf.json").write_text(json.dumps(config), encoding="utf-8")
    return repository.log("main")


def outcome(base: float, head: float) -> Outcome:
    ratio = head / base
    verdict = Verdict.SLOWER if ratio > 1.03 else Verdict.FASTER if ratio < 0.97 else Verdict.UNCHANGED
    margin = math.exp(2.5 * NOISE)
    return Outcome(
        verdict=verdict, ratio=ratio, low=ratio / margin, high=ratio * margin, base=base, head=head, pairs=6
    )


def make_history(root: Path, commits: int, count: int) -> None:
    random = np.random.default_rng(0)
    grid = [dict(zip(PARAMS, values, strict=True)) for values in itertools.product(*PARAMS.values())]
    cases = [Case(benchmark=f"op{i // len(grid)}.time_op", params=grid[i % len(grid)]) for i in range(count)]
    benchmarks = {case.benchmark: Benchmark(version="1", workload="1", params=PARAMS) for case in cases}
    truth = np.tile(10 ** random.uniform(-5, -2, count), (commits, 1))
    for number, start in enumerate(range(20, commits, 40)):
        name = random.choice(list(benchmarks))
        hit = [case.benchmark == name and case.params["dtype"] == "'float16'" for case in cases]
        truth[start : start + 10 if number % 2 else commits, hit] *= 1.2

    revisions = make_repository(root, commits)
    for index, revision in enumerate(revisions):
        runner = index // 250 % 2
        speed = (1.0, 1.18)[runner] * math.exp(random.normal(0, 0.03))
        head, previous, anchor = (
            (truth[at] * speed * np.exp(random.normal(0, NOISE / math.sqrt(2), count))).tolist()
            for at in (index, max(index - 1, 0), 0)
        )
        run = Run(
            revision=revision,
            previous=revisions[index - 1].commit if index else None,
            anchor=revisions[0].commit if index else None,
            started=revision.date or datetime.now(UTC),
            machine=Machine(
                label="default", cpu=("EPYC 7763", "Xeon 8370C")[runner], cores=4, python="3.12.0"
            ),
            benchmarks=benchmarks,
            cases=[
                Recorded(
                    benchmark=case.benchmark,
                    params=case.params,
                    previous=outcome(previous[i], head[i]),
                    anchor=outcome(anchor[i], head[i]) if index > 1 else None,
                )
                for i, case in enumerate(cases)
            ],
        )
        store.save_run(run, root / "results")
        asv_export.export(run, root / "results")


def timed(root: Path, *command: str) -> str:
    """The wall and CPU time, and the peak memory of the command's largest process."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", *command], cwd=root, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"`{' '.join(command)}` failed:\n{log.read().decode()[-3000:]}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s CPU), {megabytes:.0f} MB"


def first_page(site: Path) -> int:
    """The bytes of index.html and of every file that it loads."""
    loaded = ["icon.svg", "badge.svg", "index.html"]
    page = (site / "index.html").read_text(encoding="utf-8")
    loaded += [
        f"static/{path.name}" for path in (site / "static").iterdir() if f"static/{path.name}?" in page
    ]
    return sum((site / name).stat().st_size for name in loaded)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--commits", type=int, nargs="+", default=[200, 2000], help="one history for each")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--no-asv", action="store_true", help="time only abreast")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the histories and sites here")
    options = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| commits | cases | abreast publish | asv publish | first page |\n|---|---|---|---|---|")
    for commits in options.commits:
        with tempfile.TemporaryDirectory() as scratch:
            root = (options.keep or Path(scratch)) / f"{commits}x{options.cases}"
            if not root.exists():
                root.mkdir(parents=True)
                make_history(root, commits, options.cases)
            ours = timed(root, "abreast", "publish", "--output", "site")
            theirs = "-" if options.no_asv else timed(root, "asv", "publish", "--no-pull")
            size = f"{first_page(root / 'site') / 1e3:.0f} kB"
            print(f"| {commits:,} | {options.cases} | {ours} | {theirs} | {size} |", flush=True)


if __name__ == "__main__":
    main()
