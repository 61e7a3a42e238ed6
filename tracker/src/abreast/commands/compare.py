"""One comparison of two revisions, from the request to the report."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime

from abreast import case_names
from abreast.commands import shards
from abreast.errors import INTERRUPTED, AbreastError
from abreast.measure.comparison import Contest
from abreast.measure.session import Arena, Bench
from abreast.model import Report
from abreast.progress import Progress
from abreast.project import revisions
from abreast.project.project import Project
from abreast.stats.verdict import Rules


@dataclass(frozen=True)
class Request:
    base: str | None = None
    head: str | None = None
    patterns: Sequence[str] = ()
    threshold: float | None = None
    budget: float | None = None
    python: str | None = None
    shard: tuple[int, int] | None = None
    strict: bool = False
    if_affected: bool = False
    explain: bool = False


def compare(project: Project, request: Request, progress: Progress) -> Report:
    """However it ends, there is a report: it holds the cases settled so far, and the error."""
    began, settings = time.monotonic(), project.settings
    threshold = request.threshold or settings.threshold
    report = Report(started=datetime.now(UTC), threshold=threshold, strict=request.strict)
    contest = explained = error = None
    try:
        choice = revisions.choose(project, request.base, request.head)
        report = report.model_copy(update={"base": choice.base, "head": choice.head, "notes": choice.notes})
        if request.if_affected and not revisions.affects_measurements(project, choice):
            return report.model_copy(update={"unaffected": True, "notes": []})
        with (
            Bench.open(project, request.python, progress) as bench,
            bench.arena(choice.base, choice.head) as arena,
        ):
            cases = case_names.require(arena.cases, request.patterns)
            rules, shard = Rules(threshold, len(cases)), None
            if request.shard:
                cases, shard = shards.split(cases, *request.shard)
            notes = [*choice.notes, *_environment_notes(arena)]
            machines = [bench.machine(arena.head_build)]
            report = report.model_copy(update={"shard": shard, "notes": notes, "machines": machines})
            contest = Contest(bench, arena, cases, rules)
            contest.run(request.budget or settings.budget)
            if request.explain:
                from abreast.commands.explain.run import add_hotspots

                explained, troubles = add_hotspots(bench, nullcontext(arena), contest.results())
                report = report.model_copy(update={"notes": [*report.notes, *troubles]})
    except KeyboardInterrupt:
        error = INTERRUPTED
    except (AbreastError, OSError) as problem:
        error = str(problem)
    found = {
        "cases": explained or (contest.results() if contest else []),
        "seconds": time.monotonic() - began,
        "error": error,
    }
    return report.model_copy(update=found).checked()


def _environment_notes(arena: Arena) -> list[str]:
    base, head, notes = arena.base_build, arena.head_build, []
    before, after = ({"python": build.below.version, **build.libraries} for build in (base, head))
    changed = [
        f"{name} {before.get(name, 'none')} -> {after.get(name, 'none')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name) and name != arena.lab.project.replace("_", "-")
    ]
    if changed:
        notes.append(f"The sides have different packages: {', '.join(changed)}.")
    if others := head.environment.others:
        notes.append(
            f"Measured in {head.environment.name} only. --python picks another: {', '.join(others)}."
        )
    return notes
