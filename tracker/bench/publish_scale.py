"""Measures `abreast publish` against `json.loads` and `asv publish`, and the site that it makes.

    python tracker/bench/publish_scale.py --commits 200 2000 --cases 300
    python tracker/bench/publish_scale.py --plain --commits 1240 --benchmarks 276 --cases 3258
    python tracker/bench/publish_scale.py --results DIR

Each size gets a git repository, one paired run for each commit, and the asv files that `abreast record` exports.
The cases have noise, a change of runner every 250 commits, and a slowdown every 40, half of them fixed later.
With --plain it gets the plain asv results of plain_results.py instead.
"""

import argparse
import itertools
import json
import math
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
from plain_results import write_results
from playwright.sync_api import sync_playwright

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


def make_paired_history(root: Path, commits: int, count: int) -> None:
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


def timed(root: Path, *command: str) -> tuple[float, str]:
    """The CPU time, and a text that adds the wall time and the peak memory of the largest process."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", *command], cwd=root, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"`{' '.join(command)}` failed:\n{log.read().decode()[-3000:]}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    cpu = usage.ru_utime + usage.ru_stime
    return cpu, f"{seconds:.1f} s ({cpu:.1f} s CPU), {megabytes:.0f} MB"


def parsing(results: Path) -> tuple[float, int]:
    """The CPU time of `json.loads` over all the result files, and their size in bytes."""
    seconds, size = 0.0, 0
    for path in [*results.rglob("*.json"), *results.rglob("*.run")]:
        text = path.read_text(encoding="utf-8")
        start = time.process_time()
        json.loads(text)
        seconds, size = seconds + time.process_time() - start, size + len(text)
    return seconds, size


def pages(site: Path) -> list[tuple[str, float, float, int]]:
    """For the main pages and the largest event and benchmark: wall and CPU seconds until drawn, and bytes loaded."""
    event = max(
        (site / "events").glob("*.html"), key=lambda path: path.stat().st_size, default=site / "index.html"
    )
    sizes = {
        page: sum(path.stat().st_size for path in site.glob(f"data/*/{page.stem}.js"))
        for page in (site / "benchmarks").iterdir()
    }
    benchmark = f"benchmarks/{max(sizes, key=sizes.__getitem__).name}"
    addresses = {name: f"{name}.html" for name in ("index", "events", "benchmarks", "compare")}
    addresses |= {"search": "search.html#q=time", "event": event.relative_to(site).as_posix()}
    addresses |= {
        f"benchmark: {v}": f"{benchmark}#view={v}" for v in ("history", "scaling", "heat", "ratios")
    }
    found = []
    loaded: set[str] = set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().goto(
            (site / "icon.svg").as_uri()
        )  # The browser's own start is not the site's time.
        for name, address in addresses.items():
            page = browser.new_page()
            loaded.clear()
            page.on("request", lambda request: loaded.add(request.url))
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(f"{site.as_uri()}/{address}")
            page.wait_for_function("!document.querySelector('#view:empty')")
            seconds = page.evaluate("new Promise(requestAnimationFrame).then(() => performance.now() / 1000)")
            cpu = next(
                m["value"]
                for m in tools.send("Performance.getMetrics")["metrics"]
                if m["name"] == "TaskDuration"
            )
            size = sum(Path(url2pathname(urlsplit(url).path)).stat().st_size for url in loaded)
            found.append((name, seconds, cpu, size))
            page.close()
    return found


def measure(root: Path, results: Path, with_asv: bool) -> None:
    site = root / "site"
    before, size = parsing(results)
    cpu, ours = timed(root, "abreast", "publish", "--results", str(results), "--output", str(site))
    reference = (
        before + parsing(results)[0]
    ) / 2  # On both sides of the publish, in case the machine's speed drifts.
    print(f"results: {size / 1e6:.0f} MB, which json.loads reads in {reference:.2f} s CPU")
    print(f"abreast publish: {ours}; {cpu / reference:.1f} times json.loads")
    print(f"site: {sum(path.stat().st_size for path in site.rglob('*') if path.is_file()) / 1e6:.0f} MB")
    for name, seconds, drawing, loaded in pages(site):
        print(
            f"  {name}: drawn in {seconds:.2f} s ({drawing:.2f} s CPU), {loaded / 1e3:,.0f} kB loaded",
            flush=True,
        )
    if with_asv:
        print(f"asv publish: {timed(root, 'asv', 'publish', '--no-pull')[1]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--commits", type=int, nargs="+", default=[200, 2000], help="one history for each")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--plain", action="store_true", help="make plain asv results, not paired runs")
    parser.add_argument("--benchmarks", type=int, default=30, help="how many share the cases, with --plain")
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="use these results, without a repository or asv"
    )
    parser.add_argument("--no-asv", action="store_true", help="time only abreast")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the histories and sites here")
    options = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if options.results:
            measure(folder, options.results.resolve(), with_asv=False)
            return
        for commits in options.commits:
            print(f"\n{commits:,} commits of {options.cases:,} cases", flush=True)
            root = folder / f"{'plain' if options.plain else 'paired'}-{commits}x{options.cases}"
            if not root.exists():
                root.mkdir()
                if options.plain:
                    write_results(
                        root / "results", make_repository(root, commits), options.benchmarks, options.cases
                    )
                else:
                    make_paired_history(root, commits, options.cases)
            measure(root, root / "results", not options.no_asv)


if __name__ == "__main__":
    main()
