"""`asv continuous`, measured in pairs: one comparison for each environment, stored as asv stores its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from abreast.commands import compare
from abreast.errors import INTERRUPTED, AbreastError, Fault, FaultKind
from abreast.measure.comparison import CaseTask
from abreast.measure.process_pool import Target
from abreast.measure.session import Sides
from abreast.model import Case, Report
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.stats.readings import Reading
from abreast.suites.asv.continuous import Invocation
from abreast.suites.asv.results import ResultsFolder, Samples, asv_name, selects
from abreast.suites.asv.suite import AsvSuite


class Measured(NamedTuple):
    """One case, in the order of its report's cases."""

    asv_name: str
    samples: tuple[Samples, Samples]
    output: str


class InEnvironment(NamedTuple):
    label: str
    """asv's `machine/environment`."""
    report: Report
    cases: list[Measured]


def run(
    project: Project, invocation: Invocation, options: Sequence[str], progress: Progress
) -> Iterator[InEnvironment]:
    args = invocation.args
    folder = ResultsFolder(invocation.conf, args.machine, args.env_spec)
    listed: list[Sides] = []

    def select(sides: Sides) -> list[Case]:
        listed.append(sides)
        cases = [case for case in sides.cases if selects(args.bench or (), _name(sides, case))]
        # A module that does not import may hold the very benchmarks that were asked for.
        cases = cases or [case for case in sides.cases if case.name in sides.head.listing.broken]
        if not cases:
            raise AbreastError(
                "No benchmarks selected. `--bench` is a regex over names such as `conv.time_it(64)`."
            )
        return cases

    request = compare.CompareRequest(
        base=args.base or f"{args.branch}^",
        head=args.branch,
        threshold=invocation.threshold,
        as_asv=True,
        select=select,
        environments=len(folder.environments),
        keep_output=args.show_stderr,
    )
    for name, interpreter in folder.environments.items():
        if len(folder.environments) > 1:
            progress.say(f"In {name}:")
        suite = AsvSuite(
            project, interpreter or name, progress, args.env_spec, invocation.attribute("timeout")
        )
        is_default = len(folder.environments) == 1 and not args.env_spec
        own = [*options, *([] if is_default else ["--python", interpreter or name])]
        report, paired = compare.compare(project, suite, replace(request, options=own), progress)
        tasks = paired.tasks if paired else []
        cases = [Measured(_name(listed[-1], task.case), _samples(task), task.output) for task in tasks]
        if interpreter:
            note = "As in asv, the results of an existing environment are not stored."
            report = report.model_copy(update={"notes": [*report.notes, note]})
        elif paired and report.error != INTERRUPTED:
            try:
                _store(folder, name, listed[-1], tasks, report, args.record_samples)
            except (AbreastError, OSError) as error:
                report = report.model_copy(update={"error": f"the results could not be stored: {error}"})
        yield InEnvironment(f"{folder.machine}/{name}", report, cases)
        if report.error == INTERRUPTED:
            return


def _name(sides: Sides, case: Case) -> str:
    found = (side.find(case) for side in (sides.head, sides.base, sides.base_own))
    return next((asv_name(target.spec) for target in found if isinstance(target, Target)), case.name)


def _samples(task: CaseTask) -> tuple[Samples, Samples]:
    def side(index: int) -> Samples:
        last = task.last[index]
        if isinstance(last, Fault) and last.kind in (FaultKind.ERROR, FaultKind.HANG) and task.done:
            return None
        samples = [sample[index] for sample in task.state.samples]
        return samples or ([last.value] if isinstance(last, Reading) else [])

    return side(0), side(1)


def _store(
    folder: ResultsFolder,
    name: str,
    sides: Sides,
    tasks: Sequence[CaseTask],
    report: Report,
    keep_samples: bool,
) -> None:
    specs = {**sides.base.listing.specs, **sides.head.listing.specs}
    folder.save_benchmarks(list(specs.values()))
    # A case that the time did not reach keeps whatever result an earlier run stored.
    reached = [task for task in tasks if task.name in specs and not task.state.outcome.unmeasured]
    for index, side in enumerate((sides.base, sides.head)):
        own = {spec: _samples(task)[index] for task in reached if (spec := side.listing.specs.get(task.name))}
        folder.save(name, side.build.revision, own, report.started, keep_samples)
