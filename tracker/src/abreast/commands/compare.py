"""One comparison of two revisions, from the request to the report."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from abreast import case_names
from abreast.commands import shards
from abreast.errors import INTERRUPTED, AbreastError, crash_message
from abreast.measure.comparison import Options, PairedRun
from abreast.measure.session import Session, Sides
from abreast.model import Case, Report
from abreast.progress import Progress
from abreast.project import accepted, revisions
from abreast.project.project import Project
from abreast.stats.verdict import Rules
from abreast.suites.interfaces import Suite


@dataclass(frozen=True)
class CompareRequest:
    base: str | None = None
    head: str | None = None
    patterns: Sequence[str] = ()
    threshold: float | None = None
    budget: float | None = None
    jobs: int | None = None
    shard: tuple[int, int] | None = None
    strict: bool = False
    if_affected: bool = False
    explain: bool = False
    options: Sequence[str] = ()
    """The command-line options that a follow-up command needs too."""
    as_asv: bool = False
    """The base is exactly the commit named, and both sides run the checkout's benchmark code."""
    select: Callable[[Sides], list[Case]] | None = None
    """Chooses the cases, in place of `patterns`."""
    environments: int = 1
    """How many such comparisons share the false-alarm allowance."""
    keep_output: bool = False


class Compared(NamedTuple):
    report: Report
    run: PairedRun | None
    """The samples behind the report, if it got as far as measuring."""


def compare(project: Project, suite: Suite, request: CompareRequest, progress: Progress) -> Compared:
    """However it ends, there is a report: it holds the cases settled so far, and the error."""
    began, settings = time.monotonic(), project.settings
    threshold, budget = request.threshold or settings.threshold, request.budget or settings.budget
    found: dict[str, Any] = {"started": datetime.now(UTC), "threshold": threshold, "budget": budget}
    found |= {"strict": request.strict, "options": list(request.options)}
    run = None
    try:
        choice = revisions.choose(project, request.base, request.head, exact=request.as_asv)
        found |= {"base": choice.base, "head": choice.head}
        if request.if_affected and not revisions.affects_measurements(project, choice):
            return Compared(Report(**found, unaffected=True), None)
        found["notes"] = notes = list(choice.notes)
        with (
            Session.open(project, suite, progress, request.jobs) as session,
            session.sides(
                choice.base, choice.head, suite.folder if request.as_asv else None, request.as_asv
            ) as sides,
        ):
            cases = (
                request.select(sides)
                if request.select
                else case_names.require(sides.cases, request.patterns, sides.pretty_names)
            )
            rules = Rules(threshold, len(cases) * request.environments)
            if request.shard:
                cases, found["shard"] = shards.split(cases, *request.shard)
            notes += _environment_notes(sides)
            found["machines"] = [session.machine(sides.head.build)]
            run = PairedRun(session, sides, cases, rules, Options(keep_output=request.keep_output))
            run.run(budget)
            if request.explain:
                from abreast.commands.explain.run import add_hotspots  # Most comparisons need not load it.

                found["cases"], problems = add_hotspots(session, nullcontext(sides), run.results())
                notes += problems
    except KeyboardInterrupt:
        found["error"] = INTERRUPTED
    except (AbreastError, OSError) as problem:
        found["error"] = str(problem)
    except Exception as problem:
        traceback.print_exc()
        found["error"] = crash_message(problem)
    if run and "cases" not in found:
        found["cases"] = run.results()
    return Compared(
        _with_acceptances(Report(**found, seconds=time.monotonic() - began).checked(), project), run
    )


def _with_acceptances(report: Report, project: Project) -> Report:
    try:
        return accepted.apply(report, project)
    except AbreastError as error:
        return report.model_copy(update={"error": report.error or str(error)})


def _environment_notes(sides: Sides) -> list[str]:
    base, head = sides.base.build, sides.head.build
    notes = list(dict.fromkeys([*head.environment.notes, *base.environment.notes]))
    before, after = ({"python": build.below.version, **build.libraries} for build in (base, head))
    changed = [
        f"{name} {before.get(name, 'none')} -> {after.get(name, 'none')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name) and name != head.distribution
    ]
    if changed:
        notes.append(f"The base and the head have different packages: {', '.join(changed)}.")
    if others := head.environment.others:
        notes.append(
            f"Measured in {head.environment.name} only. To measure in another environment, name it with "
            f"--python: {', '.join(others)}."
        )
    return notes
