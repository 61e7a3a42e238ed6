"""How the newest commit fared: what failed, gave another answer or could not be decided."""

from collections.abc import Collection, Sequence

import numpy as np

from abreast import store
from abreast.history.model import Latest
from abreast.history.results.files import CODE, HEAD, VERDICT, ResultFile
from abreast.history.series.cuts import SHORTEST
from abreast.history.table import Table
from abreast.model import Comparison, Outcome, Run, Verdict, is_incomplete
from abreast.summary import causes

_PROBLEMS = (Verdict.WRONG, Verdict.FAILED, Verdict.INCONCLUSIVE, Verdict.SKIPPED)
_COMPARED = (Verdict.UNCHANGED, Verdict.SLOWER, Verdict.FASTER, Verdict.INCONCLUSIVE)


def latest(table: Table, recent_jumps: Sequence[Comparison], selected: Collection[str]) -> Latest:
    newest = [file for file in table.files if file.commit == table.files[-1].commit]
    outcomes: dict[int, Outcome] = {}
    for file in newest:
        outcomes |= _stored_outcomes(table, file) if file.paired else _plain_outcomes(table, file)
    outcomes = {
        column: outcome
        for column, outcome in outcomes.items()
        if outcome.verdict is not Verdict.REMOVED and table.cases[column].name in selected
    }
    failing = _failing_since(table)
    problems = list(recent_jumps)
    for column, outcome in outcomes.items():
        fields = dict(outcome)
        if outcome.verdict in _PROBLEMS and outcome.head is None and column in failing:
            # A run skips a case that is broken on both of its sides, but on the branch it is still a failure.
            reason = ": ".join(filter(None, [f"since {failing[column][:7]}", outcome.reason]))
            fields |= {"verdict": Verdict.FAILED, "reason": reason}
        elif outcome.verdict is Verdict.SKIPPED and not newest[-1].paired:
            fields["reason"] = outcome.reason or "asv skipped this case"
        if outcome.verdict in _PROBLEMS:
            problems.append(table.comparison(column, **fields))
    if newest[-1].paired:
        compared = sum(outcome.verdict in _COMPARED for outcome in outcomes.values()) * bool(
            any(file.previous for file in newest)
        )
    else:
        counts = np.isfinite(table.values).sum(axis=0)
        compared = sum(o.head is not None and int(counts[c]) >= 2 * SHORTEST for c, o in outcomes.items())
    return Latest(
        commit=newest[0].commit,
        measured=max(filter(None, (file.started for file in newest)), default=None),
        ran=sum(outcome.head is not None for outcome in outcomes.values()),
        total=len(outcomes),
        compared=compared,
        incomplete=is_incomplete(list(outcomes.values())),
        problems=sorted(problems, key=lambda case: (_PROBLEMS.index(case.verdict), causes.rank(case))),
        error=newest[-1].error if all(file.error for file in newest) else None,
    )


def _plain_outcomes(table: Table, file: ResultFile) -> dict[int, Outcome]:
    verdicts = list(Verdict)
    return {
        column: Outcome(
            verdict=verdicts[int(row[VERDICT])], head=row[HEAD] if row[HEAD] == row[HEAD] else None
        )
        for column, row in zip(table.columns(file).tolist(), file.outcomes.tolist(), strict=True)
    }


def _stored_outcomes(table: Table, file: ResultFile) -> dict[int, Outcome]:
    """Reads the run again, since a `ResultFile` keeps only its numbers."""
    outcomes = {}
    for column, case in zip(table.columns(file).tolist(), store.load(Run, file.path).cases, strict=True):
        outcomes[column] = case.previous
        # Only the anchor shows a wrong answer that the previous commit gave too.
        if (
            case.anchor
            and case.anchor.verdict is Verdict.WRONG
            and case.previous.verdict is not Verdict.WRONG
        ):
            reason = f"against the older commit {str(file.anchor)[:7]}: {case.anchor.reason}".removesuffix(
                ": "
            )
            outcomes[column] = case.anchor.model_copy(update={"reason": reason, "head": case.previous.head})
    return outcomes


def _failing_since(table: Table) -> dict[int, str]:
    """For each case that failed and has given no value since, the commit at which it first failed."""
    since = np.full(len(table.cases), -1)
    for file in table.files:
        columns = table.columns(file)
        failed = file.outcomes[:, VERDICT] == CODE[Verdict.FAILED]
        since[columns[failed & (since[columns] < 0)]] = table.row[file.commit]
        # In a plain result, a skip is the benchmark's own choice, so it ends a failure as a value does.
        since[columns[~np.isnan(file.outcomes[:, HEAD]) if file.paired else ~failed]] = -1
    return {column: table.commits[since[column]].hash for column in np.flatnonzero(since >= 0).tolist()}
