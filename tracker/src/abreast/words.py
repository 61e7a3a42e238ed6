"""Numbers, verdicts and commands, worded the same way in every report."""

import math
import shlex
from collections.abc import Sequence
from typing import Protocol

from abreast.causes import Cause
from abreast.model import DEFAULT_THRESHOLD, Comparison, Hotspot, Outcome, Report, Verdict

_SCALES = {
    "seconds": [(1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")],
    "bytes": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
}


def quantity(value: float | None, unit: str) -> str:
    """Such as "3.00 ms"."""
    if value is None:
        return "-"
    scales = _SCALES.get(unit, [(1.0, "" if unit == "unit" else unit)])
    scale, name = next((pair for pair in scales if abs(value) >= 0.9995 * pair[0]), scales[-1])
    value /= scale
    digits = f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 or value == 0 else f"{value:#.3g}"
    return f"{digits} {name}".strip()


def percent(ratio: float) -> str:
    """Such as "+35%", "-4.2%" or "12.5x"."""
    if ratio >= 10:
        return f"{ratio:.3g}x"
    return f"{ratio - 1:+.{1 if abs(ratio - 1) < 0.0995 else 0}%}"


def interval(ratio: float, low: float | None, high: float | None) -> str:
    """Such as "+35% (+32% to +38%)"."""
    if low is None or high is None:
        return f"{percent(ratio)} (no interval)"
    return f"{percent(ratio)} ({percent(low)} to {percent(high)})"


def change(outcome: Outcome, unit: str) -> str:
    """The ratio with its interval, or the difference where there is no ratio."""
    if outcome.ratio is not None:
        return interval(outcome.ratio, outcome.low, outcome.high)
    if outcome.base is None or outcome.head is None:
        return ""
    return ("+" if outcome.head >= outcome.base else "") + quantity(outcome.head - outcome.base, unit)


def before_after(outcome: Outcome, unit: str) -> str:
    return f"{quantity(outcome.base, unit)} -> {quantity(outcome.head, unit)}"


def label(case: Comparison) -> str:
    """The verdict, worded to fit the metric."""
    if case.verdict not in (Verdict.SLOWER, Verdict.FASTER):
        return case.verdict.value
    worse, better = {"seconds": ("slower", "faster"), "bytes": ("more memory", "less memory")}.get(
        case.unit, ("worse", "better")
    )
    word = worse if case.verdict is Verdict.SLOWER else better
    return word if case.accepted is None else f"{word}, accepted"


def finding(cause: Cause) -> str:
    """One cause on one line: "Slower: conv.Grid.time_conv +35% (...) for float16 - 8 cases"."""
    case, count = cause.typical, len(cause.cases)
    parts = [f"{label(case).capitalize()}:", cause.scope.title, change(case, case.unit)]
    if cause.scope.where:
        parts.append(f"for {cause.scope.where}")
    return " ".join(filter(None, [*parts, f"- {plural(count, 'case')}"]))


def headline(report: Report) -> str:
    """The verdict on the whole comparison. It agrees with the exit status."""
    slower = report.having(Verdict.SLOWER)
    accepted = sum(case.accepted is not None for case in slower)
    bad = [
        (len(report.having(Verdict.WRONG)), "gave a different answer"),
        (len(report.having(Verdict.FAILED)), "failed"),
        (len(slower) - accepted, "got worse"),
    ]
    if found := [f"{plural(count, 'case')} {words}" for count, words in bad if count]:
        return ", ".join(found) + (" (comparison incomplete)" if report.error else "")
    if report.error is not None:
        return "The comparison did not finish"
    if report.unaffected:
        return "Nothing to measure: this change touches no code that the benchmarks run"
    rest = [
        (len(report.having(Verdict.INCONCLUSIVE)), "could not be decided"),
        (accepted, "got worse as intended"),
        (len(report.having(Verdict.FASTER)), "got better"),
        (len(report.having(Verdict.NEW, Verdict.SKIPPED)), "could not be compared"),
    ]
    compared = len(report.having(Verdict.NEW, Verdict.REMOVED, Verdict.SKIPPED)) < max(1, len(report.cases))
    start = "No regression found" if compared else "Nothing was compared"
    return "; ".join(
        [
            start,
            *(f"{plural(n, 'case')} {words}" for n, words in rest if n),
        ]
    )


def tally(report: Report) -> str:
    """Such as "1 inconclusive, 51 unchanged (within 3%)"."""
    within = {Verdict.UNCHANGED: f" (within {report.threshold * 100:g}%)"}
    counts = {verdict: len(report.having(verdict)) for verdict in Verdict}
    return ", ".join(f"{n} {verdict}{within.get(verdict, '')}" for verdict, n in counts.items() if n)


def provenance(report: Report) -> str:
    """Which revisions were compared, and on what."""
    sides = [r.short + (f" ({r.label})" if r.label else "") for r in (report.base, report.head) if r]
    hardware = dict.fromkeys(f"{machine.cpu}, {plural(machine.cores, 'core')}" for machine in report.machines)
    return ", ".join(
        filter(None, [" against ".join(sides), "paired" if hardware else "", "; ".join(hardware)])
    )


def hotspot(spot: Hotspot) -> str:
    place = f", {spot.where}" if spot.where else ""
    return f"+{quantity(spot.seconds, 'seconds')} {spot.what}{place}" + (" (changed)" if spot.touched else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def command(verb: str, revisions: Sequence[str], patterns: Sequence[str]) -> str:
    """An `abreast` command line that is safe to paste into a shell."""
    return shlex.join(["abreast", verb, *revisions, *(word for p in patterns for word in ("-b", p))])


def revisions(report: Report) -> list[str]:
    """The arguments that make `compare` or `explain` take the same two sides again."""
    return [side.commit[:10] for side in (report.base, report.head) if side and not side.dirty]


def reproduce(report: Report, patterns: Sequence[str], options: Sequence[str] = ()) -> str:
    threshold = (
        [] if report.threshold == DEFAULT_THRESHOLD else ["--threshold", f"{report.threshold * 100:g}%"]
    )
    return command("compare", [*revisions(report), *threshold, *options], patterns)


class Change(Protocol):
    @property
    def severity(self) -> float: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...
    @property
    def higher_is_better(self) -> bool: ...


def accept_command(patterns: Sequence[str], cases: Sequence[Change], options: Sequence[str] = ()) -> str:
    """Its bound is a round percentage past every interval, so that measuring again stays under it."""
    worst = max(max(c.severity, 1 / (c.low or 1) if c.higher_is_better else c.high or 1) for c in cases)
    bound = 5 * math.floor((min(worst, 1e9) - 1) * 20 + 1.2)
    options = [*options, "--up-to", f"{bound}%", "--reason", "..."]
    dashed = any(pattern.startswith("-") for pattern in patterns)
    return shlex.join(
        ["abreast", "accept", *([*options, "--", *patterns] if dashed else [*patterns, *options])]
    )
