"""Reads the files of `abreast record`."""

import functools
import math
from pathlib import Path

import numpy as np
from scipy import special

from abreast import store
from abreast.errors import AbreastError
from abreast.history.model import PassedOver
from abreast.history.results.files import CODE, ERROR, CaseColumns, ResultFile
from abreast.model import Benchmark, Outcome, Run, Verdict

_ASSUMED_LEVEL = 0.95
"""The level taken for the interval of an outcome that does not state one."""


def read_runs(results: Path, case_columns: CaseColumns, passed_over: list[PassedOver]) -> list[ResultFile]:
    files = []
    for path in store.run_files(results):
        try:
            files.append(_result_file(path, store.load(Run, path), case_columns))
        except store.NewerFormatError:
            raise  # Passing over the newest runs would show a stale history as if it were current.
        except AbreastError as error:
            passed_over.append(pass_over(path, results, str(error)))
    return files


def pass_over(path: Path, results: Path, message: str) -> PassedOver:
    return PassedOver(path.relative_to(results).as_posix(), message.replace(str(path), "it"))


def _row(outcome: Outcome | None) -> tuple[float | None, ...]:
    if outcome is None:
        return (None,) * (ERROR + 1)
    bounds = outcome.ratio, outcome.low, outcome.high
    return outcome.head, CODE[outcome.verdict], outcome.base, *bounds, _standard_error(outcome)


def _standard_error(outcome: Outcome) -> float | None:
    """That of the logarithm of the ratio, for the history to treat as normal. None without an interval."""
    if outcome.ratio is None or outcome.low is None or outcome.high is None:
        return None
    margin = (
        math.log(outcome.high / outcome.low) / 2 if outcome.low else math.log(outcome.high / outcome.ratio)
    )
    if outcome.verdict is Verdict.INCONCLUSIVE:
        # The run widened this interval because its pairs may agree by luck, and the history must not undo that.
        return margin / _quantile(_ASSUMED_LEVEL)
    if outcome.standard_error is None or outcome.pairs < 2:
        return margin / _quantile(min(outcome.level or _ASSUMED_LEVEL, 1 - 1e-9))
    # An error that was estimated from a few pairs is itself uncertain, so it is widened by Student's t.
    return outcome.standard_error * _quantile(_ASSUMED_LEVEL, outcome.pairs - 1) / _quantile(_ASSUMED_LEVEL)


@functools.cache
def _quantile(level: float, freedom: int | None = None) -> float:
    """How many standard errors make half of an interval of this level."""
    share = (1 + level) / 2
    return float(special.ndtri(share) if freedom is None else special.stdtrit(freedom, share))


def _is_explained(outcome: Outcome) -> bool:
    changed = outcome.verdict in (Verdict.SLOWER, Verdict.FASTER)
    return changed and bool(outcome.hotspots or outcome.first_call or outcome.changed_functions is not None)


def _result_file(path: Path, run: Run, case_columns: CaseColumns) -> ResultFile:
    columns = [case_columns.column(case.benchmark, case.params) for case in run.cases]
    names = dict.fromkeys(case.benchmark for case in run.cases)
    unknown = Benchmark()
    for benchmark in run.benchmarks.values():
        case_columns.full_values |= benchmark.full_values
    return ResultFile(
        path=path,
        paired=True,
        commit=run.revision.commit,
        date=run.revision.date,
        subject=run.revision.subject,
        started=run.started,
        pool=run.machine.label,
        environment=run.environment,
        machine=run.machine,
        benchmarks={name: case_columns.share(name, run.benchmarks.get(name, unknown)) for name in names},
        columns=np.array(columns, np.intp),
        outcomes=np.array([_row(case.previous) for case in run.cases], float).reshape(-1, ERROR + 1),
        previous=None if run.previous == run.revision.commit else run.previous,
        anchor=run.anchor,
        anchored=np.array([_row(case.anchor) for case in run.cases], float).reshape(-1, ERROR + 1),
        work=np.array([(case.flops, case.bytes) for case in run.cases], float).reshape(-1, 2),
        error=run.error,
        explained=frozenset(case.name for case in run.cases if _is_explained(case.previous)),
    )
