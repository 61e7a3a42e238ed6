"""Explains one case on request, or the worst cause of a comparison once its verdicts are made."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime

from abreast import case_names
from abreast.commands.explain import difference, profiles
from abreast.commands.explain.model import Explanation, leading
from abreast.commands.explain.sources import Sources, Tree
from abreast.errors import AbreastError, Fault, FaultKind
from abreast.measure.comparison import PairedRun
from abreast.measure.process_pool import Target
from abreast.measure.session import Session, Sides
from abreast.model import Case, Comparison, Hotspot, Report, Verdict
from abreast.progress import Progress
from abreast.project import accepted, revisions
from abreast.project.project import Project
from abreast.stats.verdict import Rules
from abreast.suites.interfaces import Suite
from abreast.summary import causes

BUDGET = 12.0
_HOTSPOT_BUDGET = 6.0
_MOST_NAMED = 10
_LONGEST_LINE = 100


@dataclass(frozen=True)
class ExplainRequest:
    pattern: str
    base: str | None = None
    head: str | None = None
    threshold: float | None = None
    budget: float = BUDGET


def explain(project: Project, suite: Suite, request: ExplainRequest, progress: Progress) -> Explanation:
    choice = revisions.choose(project, request.base, request.head)
    if choice.base.tree == choice.head.tree:
        raise AbreastError(
            f"nothing to explain: the base ({choice.base.short}) and the head ({choice.head.short}) have the "
            "same content.\nName two revisions that differ, such as `HEAD~1 HEAD`."
        )
    with (
        Session.open(project, suite, progress) as session,
        session.sides(choice.base, choice.head) as sides,
    ):
        case = _only_case(sides, request.pattern)
        _targets(sides, case)
        paired = PairedRun(session, sides, [case], Rules(request.threshold or project.settings.threshold, 1))
        paired.run_at_least_once(request.budget)
        [result] = paired.results()
        if result.base is None or result.head is None:
            why = result.reason or result.verdict
            raise AbreastError(f"{case.name} was not timed on both sides: {why}\n{result.detail}".strip())
        if result.verdict is Verdict.UNCHANGED:
            found = Explanation(base=choice.base, head=choice.head, case=result)
        else:
            found = _profile(session, sides, result, request.budget / 2, ["lines", "functions", "operators"])
    return found.model_copy(update={"notes": choice.notes})


def add_hotspots(
    session: Session, opening: AbstractContextManager[Sides], cases: Sequence[Comparison]
) -> tuple[list[Comparison], list[str]]:
    """The cases, with the top lines in the worst timed slowdown not accepted; and a note if that failed."""
    worst = next((case for case in cases if case.verdict is Verdict.SLOWER and case.unit == "seconds"), None)
    if worst is None:
        return list(cases), []
    try:
        with opening as sides:
            if not (timed := _open_slowdowns(session.project, sides, cases)):
                return list(cases), []
            worst = timed[0]
            rows = leading(_profile(session, sides, worst, _HOTSPOT_BUDGET, ["lines"]).lines, worst)
    except Exception as error:  # Whatever goes wrong here, the verdicts stand.
        return list(cases), [f"{worst.name} could not be profiled: {error}"]
    spots = [
        Hotspot(what=row.what[:_LONGEST_LINE], where=row.where, seconds=row.seconds, touched=row.touched)
        for row in rows[:3]
    ]
    return [case.model_copy(update={"hotspots": spots}) if case == worst else case for case in cases], []


def _open_slowdowns(project: Project, sides: Sides, cases: Sequence[Comparison]) -> list[Comparison]:
    """Those that can be profiled, in the order that a report lists them."""
    base, head = sides.base.build.revision, sides.head.build.revision
    report = accepted.apply(
        Report(base=base, head=head, started=datetime.now(UTC), cases=list(cases)), project
    )
    slower = (case for cause in causes.group(report.cases, Verdict.SLOWER) for case in cause.cases)
    return [case for case in slower if case.accepted is None and _is_timed(sides.head.find(case))]


def _only_case(sides: Sides, pattern: str) -> Case:
    cases = case_names.require(sides.cases, [pattern], sides.pretty_names)
    if len(cases) > 1:
        listed = [case.name for case in cases[:_MOST_NAMED]]
        if len(cases) > _MOST_NAMED:
            listed.append(f"and {len(cases) - _MOST_NAMED:,} more")
        raise AbreastError(
            f"{pattern!r} matches {len(cases):,} cases, and explain takes one. Give -b one of these names:\n  "
            + "\n  ".join(listed)
        )
    return cases[0]


def _is_timed(target: Target | Fault) -> bool:
    return isinstance(target, Target) and target.spec.profilable


def _targets(sides: Sides, case: Case) -> list[Target]:
    targets = []
    for side, target in zip(profiles.SIDES, (sides.base.find(case), sides.head.find(case)), strict=True):
        if isinstance(target, Fault):
            problem = "does not exist" if target.kind is FaultKind.ABSENT else "cannot be imported"
            raise AbreastError(
                f"{case.name} {problem} on the {side}: {target.reason}\nChoose revisions that can both run it."
            )
        if not _is_timed(target):
            raise AbreastError(
                f"{case.name} is not a `time_` benchmark, so it has no timed call to profile.\n"
                "Choose a `time_` case that runs the same code."
            )
        targets.append(target)
    return targets


def _tree(session: Session, target: Target) -> Tree:
    build, suite = target.side.build, target.side.suite
    suite_name = session.project.in_repository(session.suite.folder) or suite.name
    tracked = session.project.repository.run("ls-tree", "-r", "-z", "--name-only", build.revision.tree)
    return Tree({suite: f"{suite_name}/", build.venv.packages: "", build.source: ""}, tracked.split("\0"))


def _profile(
    session: Session, sides: Sides, case: Comparison, budget: float, profilers: Sequence[str]
) -> Explanation:
    session.progress.step(f"Profiling {case.name}")
    targets = _targets(sides, case)
    trees = [_tree(session, target) for target in targets]
    own = [f"{folder}/" for tree in trees for folder in tree.folders]
    turns = profiles.collect(session.sampler(sides), targets, own, budget, profilers)
    total = (case.base or 0) + (case.head or 0)
    taken = [turns.get(name, profiles.Turns()) for name in ("lines", "functions", "operators")]
    lines, functions, operators = (each.profiles(total) for each in taken)
    repeats = [each.repeats(total) for each in taken]
    seen = [{frame[:2] for stack in (*lines[i], *functions[i]) for frame in stack} for i in range(2)]
    sources = Sources(trees, seen)
    return Explanation(
        base=sides.base.build.revision,
        head=sides.head.build.revision,
        case=case,
        lines=difference.by_line(lines, sources, repeats[0]),
        functions=difference.by_function(functions, sources, repeats[1]),
        operators=difference.by_function(operators, sources, repeats[2]),
        frames=difference.frames(lines, sources),
    )
