"""One revision on its own: each case's value, and paired ratios between values of a parameter."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Literal

from abreast import case_names
from abreast.errors import AbreastError, Fault, FaultKind
from abreast.measure.process_pool import Target
from abreast.measure.sampler import Readings, UntilDone
from abreast.measure.session import Session, Sides
from abreast.model import Case, Machine, Record, Revision, plain
from abreast.stats.verdict import Rules, Sample, judge

_ROUNDS = 3
_RATIO_ROUNDS = 6


class CaseValue(Case):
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
    cases: list[CaseValue]
    ratios: list[Ratio]


def measure(
    session: Session,
    revision: Revision,
    patterns: Sequence[str],
    top: Mapping[str, str],
    bottom: Mapping[str, str],
) -> RunResult:
    """`top` and `bottom` are the parameter values of a ratio's two sides, or both empty."""
    with session.sides(revision, revision) as sides:
        cases = case_names.require(sides.cases, patterns, sides.pretty_names)
        found = [sides.head.find(case) for case in cases]
        targets = [target for target in found if isinstance(target, Target)]
        singles = {t.spec.case.name: Readings(t.spec.case.name, [t], _ROUNDS) for t in targets}
        couples = [
            Readings("", couple, _RATIO_ROUNDS) for couple in (_couples(targets, top, bottom) if top else [])
        ]
        for tasks, rounds in ((list(singles.values()), _ROUNDS), (couples, _RATIO_ROUNDS)):
            if tasks:
                session.sampler(sides).run(tasks, UntilDone(tasks, rounds))
        return RunResult(
            revision=revision,
            machine=session.machine(sides.head.build),
            cases=[
                _row(case, got if isinstance(got, Fault) else singles[case.name], sides)
                for case, got in zip(cases, found, strict=True)
            ],
            ratios=list(filter(None, map(_ratio, couples))),
        )


def _couples(
    targets: Sequence[Target], top: Mapping[str, str], bottom: Mapping[str, str]
) -> list[list[Target]]:
    """Pairs of cases that differ in just these values, the denominator first."""
    cases = [target.spec.case for target in targets]

    def having(values: Mapping[str, str]) -> dict[str, Target]:
        return {
            repr([case.benchmark, [item for item in case.params.items() if item[0] not in values]]): target
            for case, target in zip(cases, targets, strict=True)
            if all(
                want in (v := case.params.get(key, ""), plain(v), v.strip("'"))
                for key, want in values.items()
            )
        }

    if top.keys() != bottom.keys():
        raise AbreastError("--ratio and --over must name the same parameters.")
    tops, bottoms = having(top), having(bottom)
    if couples := [[bottoms[key], target] for key, target in tops.items() if key in bottoms]:
        return couples
    known = {key: sorted({plain(case.params[key]) for case in cases if key in case.params}) for key in top}
    raise AbreastError(
        "no benchmark has both a case that matches --ratio and one that matches --over. The values that "
        f"exist: {known}"
    )


def _row(case: Case, task: Readings | Fault, sides: Sides) -> CaseValue:
    if fault := task if isinstance(task, Fault) else task.fault:
        return CaseValue(
            **dict(case), failed=fault.kind is not FaultKind.SKIP, reason=sides.shorten_paths(fault.reason)
        )
    assert isinstance(task, Readings)
    values, [last] = [reading.value for [reading] in task.samples], task.samples[-1]
    return CaseValue(
        **dict(case),
        unit=task.targets[0].spec.benchmark.unit,
        value=statistics.median(values),
        least=min(values),
        most=max(values),
        flops=last.flops,
        bytes=last.bytes,
    )


def _ratio(task: Readings) -> Ratio | None:
    if task.fault:
        return None
    bottom, top = (target.spec for target in task.targets)
    samples = [Sample(below.value, above.value) for below, above in task.samples]
    # No ratio passes an infinite threshold, so the interval is the plain one and is never widened for a verdict.
    outcome = judge(samples, top.benchmark, Rules(threshold=math.inf, cases=1)).outcome
    if outcome.ratio is None:
        return None
    interval = {"ratio": outcome.ratio, "low": outcome.low, "high": outcome.high}
    return Ratio.model_validate(
        {**dict(top.case), **interval, "over": bottom.case.name, "unit": top.benchmark.unit}
    )
