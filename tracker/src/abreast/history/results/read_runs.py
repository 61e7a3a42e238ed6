"""Reads the files of `abreast record`."""

from pathlib import Path

import numpy as np

from abreast import store
from abreast.errors import AbreastError
from abreast.history.model import PassedOver
from abreast.history.results.files import CODE, CaseColumns, ResultFile
from abreast.model import Benchmark, Outcome, Run


def read_runs(results: Path, case_columns: CaseColumns, passed_over: list[PassedOver]) -> list[ResultFile]:
    samples = []
    for path in store.run_files(results):
        try:
            samples.append(_sample(path, store.load(Run, path), case_columns))
        except store.NewerFormatError:
            raise  # Passing over the newest runs would show a stale history as if it were current.
        except AbreastError as error:
            passed_over.append(pass_over(path, results, str(error)))
    return samples


def pass_over(path: Path, results: Path, message: str) -> PassedOver:
    return PassedOver(path.relative_to(results).as_posix(), message.replace(str(path), "it"))


def _row(outcome: Outcome | None) -> tuple[float | None, ...]:
    if outcome is None:
        return (None,) * 6
    return outcome.base, outcome.head, outcome.ratio, outcome.low, outcome.high, CODE[outcome.verdict]


def _sample(path: Path, run: Run, case_columns: CaseColumns) -> ResultFile:
    columns = [case_columns.column(case.benchmark, case.params) for case in run.cases]
    names = dict.fromkeys(case.benchmark for case in run.cases)
    unknown = Benchmark()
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
        outcomes=np.array([_row(case.previous) for case in run.cases], float).reshape(-1, 6),
        previous=None if run.previous == run.revision.commit else run.previous,
        anchor=run.anchor,
        anchored=np.array([_row(case.anchor) for case in run.cases], float).reshape(-1, 6),
        work=np.array([(case.flops, case.bytes) for case in run.cases], float).reshape(-1, 2),
        error=run.error,
        explained=frozenset(case.name for case in run.cases if case.previous.hotspots),
    )
