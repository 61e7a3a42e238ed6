"""How the newest commit fared: what failed, gave another answer or could not be decided."""

import numpy as np

from abreast import store
from abreast.history.model import Latest
from abreast.history.results.files import CODE, HEAD, VERDICT, ResultFile
from abreast.history.table import Table
from abreast.model import Comparison, Run, Verdict

_PROBLEMS = (Verdict.WRONG, Verdict.FAILED, Verdict.INCONCLUSIVE, Verdict.SKIPPED)


def latest(table: Table, doubts: list[Comparison]) -> Latest:
    newest = [sample for sample in table.samples if sample.commit == table.samples[-1].commit]
    verdicts, ran = np.full(len(table.cases), np.nan), np.zeros(len(table.cases), bool)
    sources: dict[int, ResultFile] = {}
    for sample in newest:
        columns, own = table.columns(sample), sample.outcomes[:, VERDICT]
        if sample.anchored is not None:  # The previous commit may have given the same wrong answer.
            own = np.where(sample.anchored[:, VERDICT] == CODE[Verdict.WRONG], CODE[Verdict.WRONG], own)
        verdicts[columns] = own
        ran[columns] = ~np.isnan(sample.outcomes[:, HEAD])
        sources.update(dict.fromkeys(columns.tolist(), sample))
    troubled = np.flatnonzero(np.isin(verdicts, [CODE[verdict] for verdict in _PROBLEMS])).tolist()
    runs = {sample: _outcomes(table, sample) for sample in {sources[c] for c in troubled} if sample.paired}
    failing = _failing_since(table)
    problems = list(doubts)
    for column in troubled:
        verdict = list(Verdict)[int(verdicts[column])]
        outcome = runs[sources[column]][column] if sources[column].paired else {}
        reason = str(outcome.get("reason", ""))
        if not ran[column] and column in failing:
            # Later runs call it skipped, as broken on both sides. On the branch it is still a failure.
            verdict, reason = Verdict.FAILED, f"since {failing[column][:7]}{': ' if reason else ''}{reason}"
        elif not reason and not sources[column].paired:
            reason = "asv recorded a skip"
        outcome = {key: value for key, value in outcome.items() if key != "verdict"}
        problems.append(table.comparison(column, verdict, **{**outcome, "reason": reason}))
    return Latest(
        commit=newest[0].commit,
        measured=max(filter(None, (sample.started for sample in newest)), default=None),
        ran=int(ran.sum()),
        total=int((~np.isnan(verdicts) & (verdicts != CODE[Verdict.REMOVED])).sum()),
        problems=sorted(problems, key=lambda case: _PROBLEMS.index(case.verdict)),
        error=newest[-1].error if all(sample.error for sample in newest) else None,
    )


def _outcomes(table: Table, sample: ResultFile) -> dict[int, dict[str, object]]:
    """The words of a run are read again when needed, rather than held for every commit."""
    outcomes = {}
    for column, case in zip(table.columns(sample).tolist(), store.load(Run, sample.path).cases, strict=True):
        outcomes[column] = dict(case.previous)
        if (
            case.anchor
            and case.anchor.verdict is Verdict.WRONG
            and case.previous.verdict is not Verdict.WRONG
        ):
            reason = f"against the anchor {str(sample.anchor)[:7]}: {case.anchor.reason}"
            outcomes[column] = {**dict(case.anchor), "reason": reason.removesuffix(": ")}
    return outcomes


def _failing_since(table: Table) -> dict[int, str]:
    """The commit at which each case failed that has given no value since."""
    since = np.full(len(table.cases), -1)
    for sample in table.samples:
        columns = table.columns(sample)
        failed = sample.outcomes[:, VERDICT] == CODE[Verdict.FAILED]
        since[columns[failed & (since[columns] < 0)]] = table.row[sample.commit]
        over = ~np.isnan(sample.outcomes[:, HEAD])
        if not sample.paired:
            over = ~failed
        since[columns[over]] = -1
    return {column: table.commits[since[column]].hash for column in np.flatnonzero(since >= 0).tolist()}
