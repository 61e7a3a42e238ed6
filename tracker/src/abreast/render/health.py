"""The state of the branch in a few words, the same for every report of the history."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from abreast.history.model import Event, History, Line
from abreast.model import Comparison, Verdict
from abreast.summary import causes, words
from abreast.summary.words import plural

# What failed on a pool of runners that has long been idle says nothing of the branch today.
_IDLE_AFTER = timedelta(days=30)
OLD_AFTER = timedelta(days=60)


@dataclass(frozen=True)
class Health:
    tone: str
    headline: str
    measured: datetime | None
    lines: list[Line]
    """The lines that still measure."""
    worst: Event | None
    """The first open regression."""
    doubtful: int
    """How many of the open regressions are small and doubtful."""

    @property
    def is_old(self) -> bool:
        return self.measured is not None and datetime.now(UTC) - self.measured > OLD_AFTER


def health(history: History) -> Health:
    measured = max((line.latest.measured for line in history.lines if line.latest.measured), default=None)
    lines = [
        line
        for line in history.lines
        if line.latest.commit == history.commits[-1].hash
        or (measured and line.latest.measured and measured - line.latest.measured < _IDLE_AFTER)
    ] or history.lines[:1]
    urgent = [event for event in history.events if event.needs_attention]
    tone, headline = _verdict(lines, len(urgent))
    doubtful = sum(event.worst.doubtful for event in urgent)
    return Health(tone, headline, measured, lines, urgent[0] if urgent else None, doubtful)


def problem_kind(case: Comparison, line: Line) -> str:
    """Such as "failed" or "never measured", for one of `Latest.problems`."""
    if case.verdict is not Verdict.INCONCLUSIVE:
        return case.verdict.value
    return words.kind(case) if line.paired and (case.unmeasured or case.probably_slower) else "undecided"


def _verdict(lines: list[Line], regressions: int) -> tuple[str, str]:
    problems = [(problem_kind(case, line), case) for line in lines for case in line.latest.problems]

    def counted(kind: str, said: str = "") -> list[str]:
        count = len({case.name for own, case in problems if own == kind})
        return [f"{plural(count, 'case')} {said or kind}"] if count else []

    bad = [plural(regressions, "open regression")] if regressions else []
    if any(line.latest.error for line in lines):
        bad.append("the newest commit does not build")
    bad += counted("wrong", "gave a different answer") + counted("failed")
    unsettled = counted("never measured") + counted("undecided")
    incomplete = any(line.latest.incomplete for line in lines)
    if bad:
        return "bad", ", ".join(bad + (counted("probably slower") + unsettled if incomplete else []))
    if suspects := [case for _, case in problems if case.probably_slower]:
        worst = min(suspects, key=causes.rank)
        size = f"{'up to ' * (len(suspects) > 1)}{words.size(worst, worst.unit)}"
        return "warn", ", ".join([f"probably slower: {size} in {plural(len(suspects), 'case')}", *unsettled])
    if incomplete:
        return "warn", f"could not tell: {', '.join(unsettled)}"
    if not any(line.latest.ran for line in lines):
        return "warn", "nothing was measured at the newest commit"
    if all(len(line.commits) == 1 for line in lines):
        return "warn", "one commit so far, and nothing to compare it with"
    if not any(line.latest.compared for line in lines):
        paired = any(line.paired for line in lines)
        return (
            "warn",
            f"could not tell: {'the newest run compared nothing' if paired else 'too few results so far'}",
        )
    if unsettled:
        return "warn", ", ".join(["no open regression", *unsettled])
    return "good", "no open regression"
