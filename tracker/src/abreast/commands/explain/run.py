"""Explains one case on request, or the worst cause of a comparison once its verdicts are made."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime

from abreast import case_names
from abreast.commands.explain import difference, profiles
from abreast.commands.explain.model import Explanation, leading
from abreast.commands.explain.sources import Sources, Tree
from abreast.errors import AbreastError
from abreast.measure.comparison import Contest
from abreast.measure.process_pool import Entry
from abreast.measure.session import Arena, Bench
from abreast.model import Case, Comparison, Hotspot, Report, Verdict
from abreast.progress import Progress
from abreast.project import accepted, revisions
from abreast.project.project import Project
from abreast.stats.case_state import Fault, FaultKind
from abreast.stats.verdict import Rules
from abreast.summary import causes

BUDGET = 12.0
_HOTSPOT_BUDGET = 6.0
_MOST_NAMED = 10
_LONGEST_LINE = 100


@dataclass(frozen=True)
class Request:
    pattern: str
    base: str | None = None
    head: str | None = None
    threshold: float | None = None
    budget: float = BUDGET
    python: str | None = None


def explain(project: Project, request: Request, progress: Progress) -> Explanation:
    choice = revisions.choose(project, request.base, request.head)
    if choice.base.tree == choice.head.tree:
        raise AbreastError(
            f"nothing to explain: the base ({choice.base.short}) and the head ({choice.head.short}) have the "
            "same content.\nName two revisions that differ, such as `HEAD~1 HEAD`."
        )
    with (
        Bench.open(project, request.python, progress) as bench,
        bench.arena(choice.base, choice.head) as arena,
    ):
        case = _only_case(arena, request.pattern)
        _entries(arena, case)
        contest = Contest(bench, arena, [case], Rules(request.threshold or project.settings.threshold, 1))
        contest.run(request.budget)
        if not contest.results()[0].pairs:  # Slow imports can take all of a small budget.
            contest.run(None)
        [result] = contest.results()
        if result.base is None or result.head is None:
            why = result.reason or result.verdict
            raise AbreastError(f"{case.name} was not timed on both sides: {why}\n{result.detail}".strip())
        if result.verdict is Verdict.UNCHANGED:
            found = Explanation(base=choice.base, head=choice.head, case=result)
        else:
            found = _profile(bench, arena, result, request.budget / 2, ["lines", "functions", "operators"])
    return found.model_copy(update={"notes": choice.notes})


def add_hotspots(
    bench: Bench, opening: AbstractContextManager[Arena], cases: Sequence[Comparison]
) -> tuple[list[Comparison], list[str]]:
    """The cases, with the top lines in the worst timed slowdown not accepted; and a note if that failed."""
    worst = next((case for case in cases if case.verdict is Verdict.SLOWER and case.unit == "seconds"), None)
    if worst is None:
        return list(cases), []
    try:
        with opening as arena:
            if not (timed := _open_slowdowns(bench.project, arena, cases)):
                return list(cases), []
            worst = timed[0]
            rows = leading(_profile(bench, arena, worst, _HOTSPOT_BUDGET, ["lines"]).lines, worst)
    except Exception as error:  # Whatever goes wrong here, the verdicts stand.
        return list(cases), [f"{worst.name} could not be profiled: {error}"]
    spots = [
        Hotspot(what=row.what[:_LONGEST_LINE], where=row.where, seconds=row.seconds, touched=row.touched)
        for row in rows[:3]
    ]
    return [case.model_copy(update={"hotspots": spots}) if case == worst else case for case in cases], []


def _open_slowdowns(project: Project, arena: Arena, cases: Sequence[Comparison]) -> list[Comparison]:
    """Those that can be profiled, in the order that a report lists them."""
    base, head = arena.base_build.revision, arena.head_build.revision
    report = accepted.apply(
        Report(base=base, head=head, started=datetime.now(UTC), cases=list(cases)), project
    )
    slower = (case for cause in causes.group(report.cases, Verdict.SLOWER) for case in cause.cases)
    return [case for case in slower if case.accepted is None and _is_timed(arena.head.find(case))]


def _only_case(arena: Arena, pattern: str) -> Case:
    cases = case_names.require(arena.cases, [pattern])
    if len(cases) > 1:
        listed = [case.name for case in cases[:_MOST_NAMED]]
        if len(cases) > _MOST_NAMED:
            listed.append(f"and {len(cases) - _MOST_NAMED:,} more")
        raise AbreastError(
            f"{pattern!r} matches {len(cases):,} cases, and explain takes one. Give -b one of these names:\n  "
            + "\n  ".join(listed)
        )
    return cases[0]


def _is_timed(entry: Entry | Fault) -> bool:
    # asv gives `timeraw_` the type "time" too.
    return (
        isinstance(entry, Entry)
        and entry.benchmark.type == "time"
        and not entry.address[2].lower().startswith("timeraw")
    )


def _entries(arena: Arena, case: Case) -> list[Entry]:
    entries = []
    for side, entry in zip(profiles.SIDES, (arena.base.find(case), arena.head.find(case)), strict=True):
        if isinstance(entry, Fault):
            problem = "does not exist" if entry.kind is FaultKind.ABSENT else "cannot be imported"
            raise AbreastError(
                f"{case.name} {problem} on the {side}: {entry.reason}\nChoose revisions that can both run it."
            )
        if not _is_timed(entry):
            raise AbreastError(
                f"{case.name} is not a `time_` benchmark, so it has no timed call to profile.\n"
                "Choose a `time_` case that runs the same code."
            )
        entries.append(entry)
    return entries


def _tree(bench: Bench, entry: Entry) -> Tree:
    build, suite = entry.side.build, entry.side.suite
    suite_name = bench.project.in_repository(bench.checkout_suite) or suite.name
    tracked = bench.project.repository.run("ls-tree", "-r", "-z", "--name-only", build.revision.tree)
    return Tree({suite: f"{suite_name}/", build.layer.packages: "", build.source: ""}, tracked.split("\0"))


def _profile(
    bench: Bench, arena: Arena, case: Comparison, budget: float, profilers: Sequence[str]
) -> Explanation:
    bench.progress.step(f"Profiling {case.name}")
    entries = _entries(arena, case)
    trees = [_tree(bench, entry) for entry in entries]
    own = [f"{folder}/" for tree in trees for folder in tree.folders]
    turns = profiles.collect(arena.lab, entries, own, budget, profilers)
    lines, functions, operators = (
        turns.get(name, profiles.Turns()).profiles((case.base or 0) + (case.head or 0))
        for name in ("lines", "functions", "operators")
    )
    seen = [{frame[:2] for stack in (*lines[i], *functions[i]) for frame in stack} for i in range(2)]
    sources = Sources(trees, seen)
    return Explanation(
        base=arena.base_build.revision,
        head=arena.head_build.revision,
        case=case,
        lines=difference.by_line(lines, sources),
        functions=difference.by_function(functions, sources),
        operators=difference.by_function(operators, sources),
        frames=difference.frames(lines, sources),
    )
