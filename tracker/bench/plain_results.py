"""Made-up plain asv results in the shape of numpy's: few large grids among many small ones, with noise and steps."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abreast.model import Revision

_COLUMNS = ["result", "params", "version", "started_at", "duration"]
_COLUMNS += ["stats_ci_99_a", "stats_ci_99_b", "stats_q_75", "stats_number", "stats_repeat"]
_MACHINE = {"machine": "desk", "arch": "x86_64", "cpu": "Core i7", "num_cpu": "8", "os": "Linux", "ram": "16"}
_COMMITS_PER_CAUSE = 4


def _grids(benchmarks: int, cases: int) -> list[list[list[str]]]:
    """Each benchmark's parameter values. The sizes fall off as one over the rank, and add up to `cases`."""
    shares = 1 / np.arange(1, benchmarks + 1)
    sizes = 1 + np.floor(shares / shares.sum() * (cases - benchmarks)).astype(int)
    sizes[: cases - sizes.sum()] += 1
    grids = []
    for size in sizes.tolist():
        rows = next(rows for rows in range(math.isqrt(size), 0, -1) if size % rows == 0)
        grid = [[f"'kind{i}'" for i in range(rows)], [str(10 * (i + 1)) for i in range(size // rows)]]
        grids.append([values for values in grid if len(values) > 1])
    return grids


def _times(commits: int, owner: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.float64]:
    """A commits x cases table. `owner` gives each case's benchmark."""
    cases, benchmarks = len(owner), int(owner.max()) + 1
    logs = np.tile(random.uniform(-14, -4, cases), (commits, 1))
    noise = np.exp(random.normal(math.log(0.015), 0.9, cases))  # Half of the cases have from 0.8% to 2.8%.
    logs += random.standard_t(4, (commits, cases)) * noise / math.sqrt(2)
    # Noise that a benchmark's cases share, a runner that drifts, and outliers.
    logs += random.normal(0, 1, (commits, benchmarks))[:, owner] * noise / 2
    drift = np.convolve(random.normal(0, 0.003, commits + 19), np.ones(20), "valid")
    logs += drift[:, None] * random.uniform(0.5, 1.5, cases)
    logs += (random.random((commits, cases)) < 0.005) * random.exponential(0.3, (commits, cases))
    for _ in range(commits // _COMMITS_PER_CAUSE):
        hit = np.isin(owner, random.integers(0, benchmarks, random.integers(1, 5))) & (
            random.random(cases) < 0.7
        )
        start = random.integers(commits)
        end = start + random.integers(5, 200) if random.random() < 0.4 else commits
        logs[start:end, hit] += random.choice([-1, 1]) * random.lognormal(-2.3, 0.8)
    return np.exp(logs)


def write_results(results: Path, revisions: Sequence[Revision], benchmarks: int, cases: int) -> None:
    grids = _grids(benchmarks, cases)
    names = [f"bench_{index % 20}.Suite{index}.time_it" for index in range(benchmarks)]
    sizes = [math.prod(map(len, grid)) for grid in grids]
    times = _times(len(revisions), np.repeat(np.arange(benchmarks), sizes), np.random.default_rng(0))
    version, folder = "0" * 64, results / _MACHINE["machine"]
    folder.mkdir(parents=True)
    (folder / "machine.json").write_text(json.dumps({**_MACHINE, "version": 1}), encoding="utf-8")
    about = {"code": "def time_it(self):\n    pass\n", "type": "time", "unit": "seconds", "version": version}
    suite = {
        name: {**about, "name": name, "params": grid, "param_names": ["kind", "size"][2 - len(grid) :]}
        for name, grid in zip(names, grids, strict=True)
    }
    (results / "benchmarks.json").write_text(json.dumps({**suite, "version": 2}), encoding="utf-8")
    for revision, row in zip(revisions, times, strict=True):
        date = round(revision.date.timestamp() * 1000) if revision.date else 0
        digits = 10.0 ** (3 - np.floor(np.log10(row)))
        stats = [(np.round(row * factor * digits) / digits).tolist() for factor in (0.98, 1.02, 1.01)]
        values, table, start = row.tolist(), {}, 0
        for name, grid, size in zip(names, grids, sizes, strict=True):
            part, start = slice(start, start + size), start + size
            table[name] = [
                values[part],
                grid,
                version,
                date,
                1.5,
                *(s[part] for s in stats),
                [9] * size,
                [8] * size,
            ]
        content = {
            "commit_hash": revision.commit,
            "env_name": "py3.12",
            "date": date,
            "python": "3.12",
            "version": 2,
        }
        content |= {
            "params": {**_MACHINE, "python": "3.12"},
            "requirements": {},
            "env_vars": {},
            "durations": {},
        }
        content |= {"result_columns": _COLUMNS, "results": table}
        text = json.dumps(content, separators=(",", ":"))
        (folder / f"{revision.commit[:8]}-py3.12.json").write_text(text, encoding="utf-8")
