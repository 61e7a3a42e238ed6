"""Numbers, verdicts and commands, worded the same way in every report."""

import math
import shlex
from collections.abc import Sequence

from abreast.model import DEFAULT_THRESHOLD, Comparison, Hotspot, Machine, Outcome, Report, Revision, Verdict
from abreast.summary.causes import Cause, like_sized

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
    if 0 < ratio < 0.01:  # Rounded to a whole number, this would be "-100%".
        return f"{ratio - 1:+.{min(9, -math.floor(math.log10(ratio)) - 2)}%}"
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


def rates(seconds: float | None, flops: float | None, moved: float | None) -> list[str]:
    """Such as ["84.1 GFLOPS"], for a call that declares its work."""
    declared = ((flops, "GFLOPS"), (moved, "GB/s"))
    return [quantity(work / seconds / 1e9, unit) for work, unit in declared if work and seconds]


def head_rates(case: Comparison) -> list[str]:
    return rates(case.head, case.flops, case.bytes) if case.unit == "seconds" else []


def kind(outcome: Outcome) -> str:
    """The verdict, with the three kinds of `inconclusive` told apart."""
    if outcome.probably_slower:
        return "probably slower"
    return "never measured" if outcome.unmeasured else outcome.verdict.value


def label(case: Comparison) -> str:
    """The verdict, worded to fit the metric."""
    if case.verdict not in (Verdict.SLOWER, Verdict.FASTER):
        return kind(case)
    worse, better = {"seconds": ("slower", "faster"), "bytes": ("more memory", "less memory")}.get(
        case.unit, ("worse", "better")
    )
    word = worse if case.verdict is Verdict.SLOWER else better
    return word if case.accepted is None else f"{word}, accepted"


def extent(cases: Sequence[Comparison]) -> str:
    """How much these cases changed, the largest change being first. Only a single case has an interval."""
    if len(cases) == 1:
        return change(cases[0], cases[0].unit)
    most, least = (size(case, case.unit) for case in (cases[0], cases[-1]))
    return most if most == least or not least else f"{most} at most, {least} at least"


def finding(cause: Cause, width: int = 100) -> str:
    """One cause on one line, such as "Slower: +35% at most, +31% at least in 8 cases of conv.time_conv for float16"."""
    count, worst = len(cause.cases), cause.worst
    start = f"{label(worst).capitalize()}: {extent(cause.cases)}".strip()
    start += f" in {plural(count, 'case')} of " if count > 1 else " in "
    others = len({case.benchmark for case in cause.cases}) - 1
    where = f" for {cause.scope.where}" if cause.scope.where else ""
    line = start + cause.scope.title + where
    if len(line) > width and others:
        line = f"{start}{worst.benchmark} and {others} more{where}"
    if len(line) > width:
        line = line.removesuffix(where)
    return line if len(line) <= width else line[: width - 3] + "..."


def first_call(outcome: Outcome) -> str:
    """What the first call in a process shows that the later calls do not. Empty if there is nothing."""
    first = outcome.first_call
    if first is None:
        return ""
    times = f"{quantity(first.base, 'seconds')} -> {quantity(first.head, 'seconds')}"
    if first.cached:
        return (
            "Calls after the first only return a cached result. The first "
            f"call{' is slower' * first.slower}: {times}"
        )
    return f"The first call is {'slower' if first.head > first.base else 'faster'}: {times}"


def changed_code(*outcomes: Outcome, most: int = 5) -> str:
    """Which of the changed functions these cases run. Empty where that is not known."""
    found = list(dict.fromkeys(name for outcome in outcomes for name in outcome.changed_functions or ()))
    one = len(outcomes) == 1
    if found:
        more = f" and {len(found) - most} more" if len(found) > most else ""
        return f"Changed code that {'it runs' if one else 'they run'}: {', '.join(found[:most])}{more}"
    if any(outcome.changed_functions is None for outcome in outcomes):
        return ""
    return (
        f"{'This case runs' if one else 'These cases run'} no changed function, so look for the cause in "
        "data, constants, dependencies and the build."
    )


def sides(base: Revision | None, head: Revision | None) -> str:
    return " against ".join(r.short + (f" ({r.label})" if r.label else "") for r in (base, head) if r)


def hardware(machine: Machine) -> str:
    return f"{machine.cpu}, {plural(machine.cores, 'core')}"


def machines(report: Report) -> str:
    return "; ".join(dict.fromkeys(map(hardware, report.machines)))


def provenance(report: Report) -> str:
    """Which revisions were compared, and on what."""
    where = machines(report)
    return ", ".join(filter(None, [sides(report.base, report.head), "paired" if where else "", where]))


def hotspot(spot: Hotspot) -> str:
    place = f", {spot.where}" if spot.where else ""
    return f"+{quantity(spot.seconds, 'seconds')} {spot.what}{place}" + (" (changed)" if spot.touched else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def command(verb: str, revisions: Sequence[str], patterns: Sequence[str]) -> str:
    """An `abreast` command line that is safe to paste into a shell."""
    return shlex.join(["abreast", verb, *revisions, *(word for p in patterns for word in ("-b", p))])


def same_again(report: Report) -> list[str]:
    """The arguments that make `compare` or `explain` take the same two sides, in the same way."""
    commits = [side.commit[:10] for side in (report.base, report.head) if side and not side.dirty]
    threshold = [] if report.threshold == DEFAULT_THRESHOLD else ["--threshold", setting(report.threshold)]
    return [*commits, *threshold, *report.options]


def accept_command(patterns: Sequence[str], cases: Sequence[Comparison], options: Sequence[str] = ()) -> str:
    """A command that accepts these slowdowns, with a round bound past every interval so that it holds next time.

    A few cases that slowed far more than the rest get commands of their own, one a line. Otherwise their bound
    would let all the others grow as far.
    """

    def one(patterns: Sequence[str], cases: Sequence[Comparison]) -> str:
        worst = max(max(c.severity, 1 / (c.low or 1) if c.higher_is_better else c.high or 1) for c in cases)
        bound = 5 * math.floor((min(worst, 1e9) - 1) * 20 + 1.2)
        flags = [*options, "--up-to", f"{bound}%", "--reason", "..."]
        dashed = any(pattern.startswith("-") for pattern in patterns)
        return shlex.join(
            ["abreast", "accept", *([*flags, "--", *patterns] if dashed else [*patterns, *flags])]
        )

    groups, apart, room = like_sized(cases), [], 1000  # The room is for case names, in characters.
    while len(groups) > 1 and (room := room - sum(len(case.name) for case in groups[0])) >= 0:
        group = groups.pop(0)
        apart.append(one([case.name for case in group], group))
    return "\n".join([*apart, one(patterns, [case for group in groups for case in group])])
