"""One search, from the request to the result."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from abreast import case_names
from abreast.commands.bisect import lines
from abreast.commands.bisect.model import Bisection, Culprit, Probe
from abreast.commands.bisect.prober import Prober
from abreast.commands.bisect.search import Search
from abreast.errors import INTERRUPTED, AbreastError
from abreast.measure.session import Session
from abreast.model import Verdict
from abreast.progress import Progress
from abreast.project.git import Repository
from abreast.project.project import Project
from abreast.suites.interfaces import Suite
from abreast.summary import words


@dataclass(frozen=True)
class BisectRequest:
    good: str
    bad: str
    patterns: Sequence[str]
    threshold: float | None = None
    budget: float | None = None
    python: str | None = None


def bisect(project: Project, suite: Suite, request: BisectRequest, progress: Progress) -> Bisection:
    """An error or an interruption is returned in the result, with the comparisons made so far."""
    began = time.monotonic()
    found: dict[str, Any] = {}
    try:
        _search(project, suite, request, progress, found)
    except KeyboardInterrupt:
        found["error"] = INTERRUPTED
    except (AbreastError, OSError) as error:
        found["error"] = str(error)
    return Bisection(**found, seconds=time.monotonic() - began)


def _search(
    project: Project, suite: Suite, request: BisectRequest, progress: Progress, found: dict[str, Any]
) -> None:
    repository, threshold = project.repository, request.threshold or project.settings.threshold
    good, bad = repository.revision(request.good), repository.revision(request.bad)
    found.update(good=good, bad=bad)
    line = lines.between(repository, good, bad)
    with Session.open(project, suite, progress) as session:
        asked = [good.commit, bad.commit, request.patterns, threshold, request.python, project.raw]
        files = (file for file in suite.folder.rglob("*.py") if project.cache.parent not in file.parents)
        code = [file.read_bytes().hex() for file in sorted(files)]
        file = project.cache / "searches" / case_names.digest([json.dumps(asked, default=str), *code])
        prober = Prober(session, file, request.budget)
        prober.begin(good, bad, request.patterns, threshold)
        notes = prober.notes
        found.update(case=notes.case, matched=notes.matched, unit=notes.benchmark.unit)
        found.update(machine=notes.machine, comparisons=notes.probes)
        ends = prober(good.commit, bad.commit, threshold)
        if ends.slower:
            steps = Search(prober, partial(lines.merged, repository), threshold).steps(line, ends)
            found.update(_conclusion(repository, steps))
        else:
            which = notes.case.name + (f", the worst of {notes.matched} cases," if notes.matched > 1 else "")
            found["error"] = _no_slowdown(ends, which, notes.benchmark.unit, threshold)
        prober.finish()


def _conclusion(repository: Repository, steps: Sequence[Culprit]) -> dict[str, Any]:
    culprits = [step.newer for step in steps if len(step.suspects) == 1]
    result = "spread"
    if len(steps) == 1 and (culprits or steps[0].hidden):
        result = "found" if culprits else "hidden"
    named = [commit for step in steps for commit in (*step.suspects, step.merged_by) if commit]
    options = ["--no-walk", "--stdin", "--no-show-signature", "-z", "--format=%H %s"]
    rows = repository.run("log", *options, stdin="\n".join(named) + "\n").split("\0")
    subjects = dict(row.split(" ", 1) for row in rows if row)
    return {"commit": next(iter(culprits), None), "result": result, "steps": steps, "subjects": subjects}


def _no_slowdown(ends: Probe, case: str, unit: str, threshold: float) -> str:
    if ends.unusable:
        end = "GOOD" if ends.unusable == ends.older else "BAD"
        return (
            f"{case} does not run at {end} ({ends.unusable[:7]}): {ends.reason}\nThe checkout's "
            "benchmark code must run at both GOOD and BAD. Choose a commit where it does."
        )
    figures = f"{words.before_after(ends, unit)}, {words.change(ends, unit)}"
    if ends.verdict is Verdict.FASTER:
        return f"{case} is better at BAD than at GOOD: {figures}.\nThere is no slowdown to search for."
    if ends.verdict is Verdict.UNCHANGED:
        return (
            f"GOOD and BAD do not differ: {case} changes by less than {words.setting(threshold)}: "
            f"{figures}.\nCheck the commits and the case, or look for a smaller change with --threshold."
        )
    return (
        f"GOOD and BAD do not differ by enough to tell them apart: {case} gives {figures}.\nGive each "
        "comparison more time with --budget, or use a quieter machine."
    )
