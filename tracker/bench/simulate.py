"""Checks the promises of the statistics on seeded, made-up samples, at a scale too slow for the tests."""

import argparse
import sys
from pathlib import Path

from abreast.model import Verdict
from abreast.stats.verdict import Rules

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulation import LUCK, simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=25, help="for each kind of noise")
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--shards", type=int, default=4)
    options = parser.parse_args()
    rules = Rules(0.03, options.cases)
    truth = [1.06] + [1.0] * (options.cases // options.shards - 1)
    for name, luck in LUCK.items():
        alarms = caught = covered = intervals = 0
        for run in range(options.runs):
            parts = [simulate(f"{run}/{shard}", luck, truth, rules) for shard in range(options.shards)]
            alarms += any(trial.outcome.verdict is Verdict.SLOWER for part in parts for trial in part[1:])
            caught += sum(part[0].outcome.verdict is Verdict.SLOWER for part in parts)
            found = [
                (t.outcome, ratio)
                for part in parts
                for t, ratio in zip(part, truth, strict=True)
                if t.outcome.low
            ]
            covered += sum(outcome.low <= ratio <= outcome.high for outcome, ratio in found)
            intervals += len(found)
        print(
            f"{name}: a false alarm in {alarms} of {options.runs} runs; {covered / intervals:.1%} of intervals "
            f"cover; 6% caught {caught} of {options.runs * options.shards} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
