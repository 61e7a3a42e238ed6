"""The verdict on a whole comparison, and what to do when it could not tell."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from abreast.model import Comparison, Report, Verdict
from abreast.summary import words
from abreast.summary.words import plural

_MOST_OF_THE_TIME = 0.5


def headline(report: Report) -> str:
    """One line that agrees with the exit status. It holds no text of the user's."""
    slower = [case for case in report.having(Verdict.SLOWER) if case.accepted is None]
    bad = _counted(
        (len(report.having(Verdict.WRONG)), "gave a different answer"),
        (len(report.having(Verdict.FAILED)), "failed"),
        (len(slower), f"got worse{_by(slower)}"),
    )
    if bad:
        return ", ".join(bad) + (" (comparison incomplete)" if report.incomplete else "")
    if probable := [case for case in report.cases if case.probably_slower and case.accepted is None]:
        return f"Probably slower{_by(probable)}: {plural(len(probable), 'case')} could not be confirmed"
    if report.error is not None:
        return "Could not tell: the comparison did not finish"
    if report.incomplete or report.exit_status:
        return f"Could not tell: of {plural(len(report.cases), 'case')}, {_left_open(report)}"
    if report.unaffected:
        return "Nothing to measure: this change touches no code that the benchmarks run"
    return _all_clear(report)


def _all_clear(report: Report) -> str:
    new = len(report.having(Verdict.NEW))
    rest = _counted(
        (len(report.having(Verdict.INCONCLUSIVE)), "could not be decided"),
        (len(report.having(Verdict.SLOWER)), "got worse as intended"),
        (len(report.having(Verdict.FASTER)), "got better"),
        (
            sum(bool(c.first_call and c.first_call.cached) for c in report.cases),
            "returned a cached result after the first call",
        ),
        (len(report.having(Verdict.SKIPPED)), "could not be compared"),
    )
    if slow_starts := sum(bool(case.first_call and case.first_call.slower) for case in report.cases):
        start = f"The first call got much slower in {plural(slow_starts, 'case')}, and later calls did not"
    elif any(case.base is not None and case.head is not None for case in report.cases):
        start = "No regression found"
    elif new:
        return "; ".join([f"{plural(new, 'new case')}, with no earlier result to compare", *rest])
    else:
        start = "Nothing was compared"
    return "; ".join([start, *rest, *[plural(new, "new case")] * bool(new)])


def _counted(*rows: tuple[int, str]) -> list[str]:
    return [f"{plural(count, 'case')} {text}" for count, text in rows if count]


def _by(cases: Sequence[Comparison]) -> str:
    """Such as " by up to 35%". Empty where no case has a ratio."""
    rated = [case for case in cases if case.ratio is not None]
    if not rated:
        return ""
    size = words.percent(max(rated, key=lambda case: case.severity).ratio or 1).lstrip("+-")
    return f" by {'up to ' * (len(cases) > 1)}{size}"


def _left_open(report: Report) -> str:
    unmeasured = sum(case.unmeasured for case in report.cases)
    counts = [
        (unmeasured, "never measured"),
        (len(report.having(Verdict.INCONCLUSIVE)) - unmeasured, "measured but not decided"),
    ]
    return " and ".join(f"{n:,} {'was' if n == 1 else 'were'} {text}" for n, text in counts if n)


def advice(report: Report, in_asv: bool = False) -> str:
    """Why an incomplete comparison left cases open, and what would settle them. Empty for any other."""
    undecided = report.having(Verdict.INCONCLUSIVE)
    if not (report.incomplete and undecided) or report.error is not None:
        return ""
    needed = sum(case.seconds_needed for case in undecided)
    if not needed:
        return "More time would not help. Each undecided case below gives its reason."
    spent: dict[str, float] = defaultdict(float)
    for case in report.cases:
        spent[case.benchmark] += case.seconds
    total = sum(spent.values())
    costliest, seconds = max(spent.items(), key=lambda item: item[1])
    cause = f"The budget of {report.budget:g} s ran out." if report.budget else "The time ran out."
    if len(spent) > 1 and seconds > _MOST_OF_THE_TIME * total:
        cause += f" `{costliest}` used {seconds / total:.0%} of it."
    enough = _round_up(max(1.25 * (total + needed), 1.5 * (report.budget or 0)))
    budget = (
        f'`"abreast": {{"budget": {enough}}}` in the config' if in_asv else f"`--budget {enough}` or more"
    )
    return f"{cause} Run it again with {budget}, or choose fewer cases with `-b`."


def _round_up(seconds: float) -> int:
    """To two digits, since it is only an estimate."""
    step = 10 ** max(0, math.floor(math.log10(max(seconds, 1))) - 1)
    return int(math.ceil(seconds / step) * step)


def tally(report: Report) -> str:
    """Such as "1 inconclusive, 3 never measured, 51 unchanged (within 3%)"."""
    counts = Counter(words.kind(case) for verdict in Verdict for case in report.having(verdict))
    within = f" (within {words.setting(report.threshold)})"
    return ", ".join(f"{n:,} {kind}{within * (kind == Verdict.UNCHANGED)}" for kind, n in counts.items())
