"""One revision on its own: each case's value, and paired ratios between values of a parameter."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

from abreast import case_names
from abreast.errors import AbreastError
from abreast.measure import pair
from abreast.measure.process_pool import Entry
from abreast.measure.session import Arena, Bench
from abreast.model import Case, Machine, Record, Revision, plain
from abreast.stats.case_state import Fault, FaultKind, Reading
from abreast.stats.verdict import Rules, Sample, judge

_ROUNDS = 3
_RATIO_ROUNDS = 6


class Row(Case):
    unit: str = "seconds"
    value: float | None = None
    """The median of several processes, which lay between `least` and `most`."""
    least: float | None = None
    most: float | None = None
    flops: float | None = None
    bytes: float | None = None
    failed: bool = False
    reason: str = ""


class Ratio(Case):
    """This case's value over that of the case named `over`."""

    over: str
    unit: str
    ratio: float
    low: float | None
    high: float | None


class RunResult(Record):
    format: Literal[1] = 1
    revision: Revision
    machine: Machine
    cases: list[Row]
    ratios: list[Ratio]


def survey(
    bench: Bench,
    revision: Revision,
    patterns: Sequence[str],
    top: Mapping[str, str],
    bottom: Mapping[str, str],
) -> RunResult:
    """`top` and `bottom` are the parameter values of a ratio's two sides, or both empty."""
    with bench.arena(revision, revision) as arena:
        cases = case_names.require(arena.cases, patterns)
        found = {case.name: arena.head.find(case) for case in cases}
        entries = [entry for entry in found.values() if isinstance(entry, Entry)]
        couples = _couples(entries, top, bottom) if top else []
        alone = _repeat(bench, arena, [[entry] for entry in entries], _ROUNDS)
        readings = {
            entry.case.name: [got for [got] in rounds] for entry, rounds in zip(entries, alone, strict=True)
        }
        shorten = partial(bench.shorten_paths, build=arena.head_build)
        rows = [_row(case, found[case.name], readings.get(case.name, []), shorten) for case in cases]
        together = _repeat(bench, arena, couples, _RATIO_ROUNDS)
        ratios = [
            ratio
            for couple, rounds in zip(couples, together, strict=True)
            if (ratio := _ratio(couple, rounds))
        ]
        return RunResult(
            revision=revision, machine=bench.machine(arena.head_build), cases=rows, ratios=ratios
        )


def _couples(
    entries: Sequence[Entry], top: Mapping[str, str], bottom: Mapping[str, str]
) -> list[list[Entry]]:
    """Pairs of cases that differ in just these values, the denominator first."""

    def having(values: Mapping[str, str]) -> dict[str, Entry]:
        return {
            repr([e.case.benchmark, [item for item in e.case.params.items() if item[0] not in values]]): e
            for e in entries
            if all(
                want in (v := e.case.params.get(key, ""), plain(v), v.strip("'"))
                for key, want in values.items()
            )
        }

    if top.keys() != bottom.keys():
        raise AbreastError("--ratio and --over must name the same parameters.")
    tops, bottoms = having(top), having(bottom)
    if couples := [[bottoms[key], entry] for key, entry in tops.items() if key in bottoms]:
        return couples
    known = {key: sorted({plain(e.case.params[key]) for e in entries if key in e.case.params}) for key in top}
    raise AbreastError(f"no benchmark has a case on each side of this ratio. The values that exist: {known}")


def _repeat(
    bench: Bench, arena: Arena, groups: Sequence[list[Entry]], rounds: int
) -> list[list[list[Reading | Fault]]]:
    """For each group, its readings in each round, up to its first fault."""
    results: list[list[list[Reading | Fault]]] = [[] for _ in groups]
    turns = list(enumerate(groups)) * rounds
    manners = [pair.Manner() for _ in groups]
    for index, group in bench.progress.track(turns, rounds):
        if index == 0:
            arena.lab.new_round([entry for group in groups for entry in group])
        if results[index] and any(isinstance(got, Fault) for got in results[index][-1]):
            continue
        results[index].append(pair.persevere(arena.lab, group, manners[index]))
    return results


def _row(
    case: Case, entry: Entry | Fault, readings: Sequence[Reading | Fault], shorten: Callable[[str], str]
) -> Row:
    last = entry if isinstance(entry, Fault) else readings[-1]
    if isinstance(last, Fault):
        return Row(**dict(case), failed=last.kind is not FaultKind.SKIP, reason=shorten(last.reason))
    assert isinstance(entry, Entry)
    values = [reading.value for reading in readings if isinstance(reading, Reading)]
    spread = {"value": statistics.median(values), "least": min(values), "most": max(values)}
    return Row.model_validate(
        {**dict(case), **spread, "unit": entry.benchmark.unit, "flops": last.flops, "bytes": last.bytes}
    )


def _ratio(couple: Sequence[Entry], rounds: Sequence[Sequence[Reading | Fault]]) -> Ratio | None:
    bottom, top = couple
    samples = [
        Sample(a.value, b.value) for a, b in rounds if isinstance(a, Reading) and isinstance(b, Reading)
    ]
    if len(samples) < len(rounds):
        return None
    # No threshold is out of reach, so the interval is the plain one, whatever the ratio.
    outcome = judge(samples, top.benchmark, Rules(threshold=math.inf, cases=1)).outcome
    if outcome.ratio is None:
        return None
    interval = {"ratio": outcome.ratio, "low": outcome.low, "high": outcome.high}
    return Ratio.model_validate(
        {**dict(top.case), **interval, "over": bottom.case.name, "unit": top.benchmark.unit}
    )
