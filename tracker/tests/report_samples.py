"""Reports with chosen verdicts, for tests of what is done with one."""

from datetime import UTC, datetime

from abreast.model import Comparison, Report, Revision

BASE, HEAD = "a" * 40, "b" * 40


def case(verdict="unchanged", ratio=1.0, benchmark="conv.time_conv", **fields):
    numbers = {
        "ratio": ratio,
        "low": ratio * 0.98,
        "high": ratio * 1.02,
        "base": 3e-3,
        "head": 3e-3 * ratio,
        "pairs": 6,
    }
    return Comparison(benchmark=benchmark, verdict=verdict, **{**numbers, **fields})


def report(*cases, commit=HEAD, minute=0, **fields):
    sides = {"base": Revision(commit=BASE), "head": Revision(commit=commit)}
    return Report(started=datetime(2020, 1, 1, 0, minute, tzinfo=UTC), cases=cases, **{**sides, **fields})
