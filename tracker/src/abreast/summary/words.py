"""Numbers, verdicts and commands, worded the same way in every report."""

import math
import shlex
from collections.abc import Sequence

from abreast.model import DEFAULT_THRESHOLD, Comparison, Hotspot, Machine, Outcome, Report, Revision, Verdict
from abreast.summary.causes import Cause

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
        rounded = float(f"{ratio:.3g}")  # Printed directly, 1000 would be "1e+03".
        return f"{rounded:.15g}x"
    return f"{ratio - 1:+.{1 if abs(ratio - 1) < 0.0995 else 0}%}"


def setting(fraction: float) -> str:
    """A threshold as people type it, such as "3%"."""
    return f"{fraction * 100:g}%"


def difference(value: float, unit: str) -> str:
    """Such as "+3.00 ms"."""
    return ("+" if value >= 0 else "") + quantity(value, unit)


def size(outcome: Outcome, unit: str) -> str:
    """The ratio as a percentage, or the difference where there is no ratio."""
    if outcome.ratio is not None:
        return percent(outcome.ratio)
    if outcome.base is None or outcome.head is None:
        return ""
    return difference(outcome.head - outcome.base, unit)


def interval(ratio: float | None, low: float | None, high: float | None) -> str:
    """Such as "+32% to +38%". Empty where there is no ratio."""
    if ratio is None:
        return ""
    return "no interval" if low is None or high is None else f"{percent(low)} to {percent(high)}"


def change(outcome: Outcome, unit: str) -> str:
    """Such as "+35% (+32% to +38%)"."""
    bounds = interval(outcome.ratio, outcome.low, outcome.high)
    return size(outcome, unit) + (f" ({bounds})" if bounds else "")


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
    return "; ".join([start, *(f"{plural(n, 'case')} {words}" for n, words in rest if n)])


def tally(report: Report) -> str:
    """Such as "1 inconclusive, 51 unchanged (within 3%)"."""
    within = {Verdict.UNCHANGED: f" (within {setting(report.threshold)})"}
    counts = {verdict: len(report.having(verdict)) for verdict in Verdict}
    return ", ".join(f"{n} {verdict}{within.get(verdict, '')}" for verdict, n in counts.items() if n)


def sides(base: Revision | None, head: Revision | None) -> str:
    return " against ".join(r.short + (f" ({r.label})" if r.label else "") for r in (base, head) if r)


def hardware(machine: Machine) -> str:
    return f"{machine.cpu}, {plural(machine.cores, 'core')}"


def provenance(report: Report) -> str:
    """Which revisions were compared, and on what."""
    machines = "; ".join(dict.fromkeys(map(hardware, report.machines)))
    return ", ".join(filter(None, [sides(report.base, report.head), "paired" if machines else "", machines]))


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
    threshold = [] if report.threshold == DEFAULT_THRESHOLD else ["--threshold", setting(report.threshold)]
    return command("compare", [*revisions(report), *threshold, *options], patterns)


def accept_command(patterns: Sequence[str], cases: Sequence[Comparison], options: Sequence[str] = ()) -> str:
    """Its bound is a round percentage past every interval, so that measuring again stays under it."""
    worst = max(max(c.severity, 1 / (c.low or 1) if c.higher_is_better else c.high or 1) for c in cases)
    bound = 5 * math.floor((min(worst, 1e9) - 1) * 20 + 1.2)
    options = [*options, "--up-to", f"{bound}%", "--reason", "..."]
    dashed = any(pattern.startswith("-") for pattern in patterns)
    return shlex.join(
        ["abreast", "accept", *([*options, "--", *patterns] if dashed else [*patterns, *options])]
    )
