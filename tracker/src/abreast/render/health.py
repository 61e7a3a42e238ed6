"""The state of the branch in a few words, the same for every report of the history."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from abreast.history.model import History, Line
from abreast.model import Verdict
from abreast.summary.words import plural

# What failed on a pool of runners that has long been idle says nothing of the branch today.
_RETIRED_AFTER = timedelta(days=30)


@dataclass(frozen=True)
class Health:
    tone: str
    headline: str
    measured: datetime | None
    lines: list[Line]
    """Those that still measure."""


def health(history: History) -> Health:
    measured = max((line.latest.measured for line in history.lines if line.latest.measured), default=None)
    lines = [
        line
        for line in history.lines
        if line.latest.commit == history.commits[-1].hash
        or (measured and line.latest.measured and measured - line.latest.measured < _RETIRED_AFTER)
    ] or history.lines[:1]
    problems = {
        verdict: len(
            {case.name for line in lines for case in line.latest.problems if case.verdict is verdict}
        )
        for verdict in Verdict
    }
    open_events = sum(event.needs_attention for event in history.events)
    bad = [plural(open_events, "open regression")] if open_events else []
    if any(line.latest.error for line in lines):
        bad.append("the newest commit does not build")
    for verdict, said in [(Verdict.WRONG, "gave a different answer"), (Verdict.FAILED, "failed")]:
        if problems[verdict]:
            bad.append(f"{plural(problems[verdict], 'case')} {said}")
    if bad:
        return Health("bad", ", ".join(bad), measured, lines)
    if not any(line.latest.ran for line in lines):
        return Health("warn", "nothing was measured at the newest commit", measured, lines)
    if undecided := problems[Verdict.INCONCLUSIVE]:
        return Health("warn", f"no open regression, {plural(undecided, 'case')} undecided", measured, lines)
    if all(len(line.commits) == 1 and not line.paired for line in lines):
        return Health("warn", "one commit so far, and nothing to compare it with", measured, lines)
    return Health("good", "no open regression", measured, lines)
