"""How many planted steps `abreast history` finds in the real noise of any asv results folder.

Each trial shuffles the runs of each machine and environment, which leaves the noise but no real step. It
then makes half of the benchmarks slower, each from a commit of its own in the middle three fifths, writes
the files out, and reads them as the command does.
"""

import argparse
import json
import random
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from abreast.history.build import build_history
from abreast.history.model import Kind
from abreast.history.results.read_asv import load_json, rows

Runs = list[dict[str, Any]]


def read_lines(results: Path) -> list[Runs]:
    lines = defaultdict(list)
    for path in sorted(results.glob("*/*.json")):
        if path.name != "machine.json":
            data = load_json(path)
            own = {
                name: {key: row.get(key) for key in ("result", "params")} for name, row in rows(data).items()
            }
            lines[path.parent, data.get("env_name")].append(own)
    return list(lines.values())


def plant(runs: Runs, folder: Path, size: float, together: bool, rng: random.Random) -> dict[str, int]:
    """Writes the shuffled runs, and returns the index of each planted step."""
    runs = rng.sample(runs, len(runs))
    usable = defaultdict(list)
    for index, run in enumerate(runs):
        for name, row in run.items():
            row["result"] = row["result"] if isinstance(row["result"], list | None) else [row["result"]]
            if any(isinstance(value, int | float) and value > 0 for value in row["result"] or []):
                usable[name].append(index)
    names = sorted(name for name, indices in usable.items() if len(indices) >= 30)
    shared = rng.uniform(0.2, 0.8)
    steps = {
        name: usable[name][int(len(usable[name]) * (shared if together else rng.uniform(0.2, 0.8)))]
        for name in rng.sample(names, len(names) // 2)
    }
    (folder / "runner").mkdir()
    for index, run in enumerate(runs):
        table = {}
        for name, row in run.items():
            factor = 1 + size if index >= steps.get(name, len(runs)) else 1
            values = row["result"] and [
                v * factor if isinstance(v, int | float) else v for v in row["result"]
            ]
            table[name] = [values, row["params"]]
        content = {"commit_hash": f"{index:040x}", "date": 1000 * index, "params": {}, "version": 2}
        content |= {"result_columns": ["result", "params"], "results": table}
        (folder / "runner" / f"{index}.json").write_text(json.dumps(content), encoding="utf-8")
    return steps


def trial(results: Path, runs: Runs, seed: int, size: float, within: int, together: bool) -> tuple[int, ...]:
    """How many were planted, found near their commit, and found at it; and how many reports were false."""
    with tempfile.TemporaryDirectory() as scratch:
        steps = plant(runs, Path(scratch), size, together, random.Random(seed))
        if (results / "benchmarks.json").exists():
            shutil.copy(results / "benchmarks.json", scratch)
        events = build_history(Path(scratch)).events
    misses: dict[str, int] = {}
    false = 0
    for event in events:
        for name in {case.benchmark for case in event.cases}:
            miss = abs(int(event.commit, 16) - steps.get(name, -within - 1))
            if event.kind is Kind.REGRESSION and miss <= within and name not in misses:
                misses[name] = miss
            else:
                false += 1
    return len(steps), len(misses), sum(miss == 0 for miss in misses.values()), false


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="an asv results folder")
    parser.add_argument("--percent", type=float, default=5, help="the size of a step (default 5)")
    parser.add_argument("--trials", type=int, default=5, help="for each machine and environment (default 5)")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial (default 0)")
    parser.add_argument("--within", type=int, default=10, help="how many commits off is found (default 10)")
    parser.add_argument("--together", action="store_true", help="plant all steps at one commit")
    args = parser.parse_args()
    lines = read_lines(args.results)
    counts = [
        trial(args.results, runs, args.seed + index, args.percent / 100, args.within, args.together)
        for index, runs in enumerate(lines * args.trials)
    ]
    planted, found, exact, false = (sum(count[index] for count in counts) for index in range(4))
    if not planted:
        parser.error(f"{args.results} needs at least two benchmarks with 30 results each")
    print(
        f"{len(counts)} trials: found {found} of {planted} planted steps ({found / planted:.1%}), "
        f"{exact} at the very commit; "
        f"{false} false or misplaced ({30 * false / planted:.2f} for 30 planted)"
    )


if __name__ == "__main__":
    main()
