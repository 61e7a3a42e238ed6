"""Made-up results on disk, paired and plain, with known levels and seeded noise."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np

from abreast import store
from abreast.model import Benchmark, Case, Machine, Outcome, Recorded, Revision, Run, Verdict

START = datetime(2025, 1, 1, tzinfo=UTC)


def sha(index):
    return f"{index:07x}".ljust(40, "a")


def step(length, at, ratio):
    return np.where(np.arange(length) >= at, ratio, 1.0)


def noisy(commits, benchmarks, noise=0.01, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, noise, (commits, benchmarks)))


def outcome(base, head, error=0.004, slip=0.0, **more):
    ratio = head / base * np.exp(slip)
    low, high = ratio * np.exp(-2 * error), ratio * np.exp(2 * error)
    verdict = Verdict.UNCHANGED
    if abs(np.log(ratio)) > 0.03:
        verdict = Verdict.SLOWER if low > 1 else Verdict.FASTER if high < 1 else Verdict.INCONCLUSIVE
    return Outcome(verdict=verdict, ratio=ratio, low=low, high=high, base=head / ratio, head=head, **more)


class Recorder:
    """`levels` maps a case, or a benchmark's name, to its true time at each commit."""

    def __init__(self, results, levels, commits=None, error=0.004, seed=0):
        self.results, self.error, self.rng = results, error, np.random.default_rng(seed)
        self.levels = [(Case(benchmark=c) if isinstance(c, str) else c, v) for c, v in _items(levels)]
        self.commits = commits or [sha(index) for index in range(len(self.levels[0][1]))]

    def run(self, index, previous=..., anchor=0, speed=1.0, only=None, outcomes=None, about=None, **fields):
        previous = (index - 1 if index else None) if previous is ... else previous

        def against(level, other):
            slip = self.rng.normal(0, self.error)
            return outcome(level[other] * speed, level[index] * speed, self.error, slip)

        cases = [
            Recorded(
                **dict(case),
                previous=(outcomes or {}).get(case.name)
                or against(level, index if previous is None else previous),
                anchor=None if anchor in (None, previous, index) else against(level, anchor),
            )
            for case, level in self.levels
            if "error" not in fields and (only is None or case.benchmark in only)
        ]
        run = Run(
            revision=Revision(commit=self.commits[index], date=START, subject=f"Commit {index}"),
            previous=None if previous is None else self.commits[previous],
            anchor=None if anchor is None else self.commits[anchor],
            started=START + timedelta(hours=index),
            benchmarks={case.benchmark: about or Benchmark(version="1", workload="1") for case in cases},
            cases=cases,
            **{
                "machine": Machine(label="ci", cpu="EPYC", python="3.11.9"),
                "environment": "py3.11",
                **fields,
            },
        )
        store.save_run(run, self.results)
        return run

    def record(self, indices=None, **options):
        return [self.run(index, **options) for index in indices or range(len(self.commits))]


def _items(levels):
    return levels.items() if isinstance(levels, dict) else levels


def write_asv(results, index, values, machine="host-17", python="3.12", version="1", params=(), commit=None):
    """One plain result file. `values` maps each benchmark to its value, or to its list of values."""
    table = {name: [v if isinstance(v, list | None) else [v], params, version] for name, v in values.items()}
    content = {
        "commit_hash": commit or sha(index),
        "env_name": f"virtualenv-py{python}",
        "date": 1_700_000_000_000 + 1000 * index,
        "params": {"machine": machine, "python": python},
        "python": python,
        "requirements": {},
        "result_columns": ["result", "params", "version"],
        "results": table,
        "version": 2,
    }
    path = results / machine / f"{content['commit_hash'][:8]}-virtualenv-py{python}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_table(results, table, options=lambda index: {}):
    """A commits x benchmarks table of times."""
    for index, row in enumerate(table):
        write_asv(results, index, {f"m{j}.time_it": value for j, value in enumerate(row)}, **options(index))


def summary(history):
    return [(e.kind, e.status, int(e.previous[:7], 16), int(e.commit[:7], 16)) for e in history.events]
