"""Adds commits to the history, each paired with the previous recorded one and with an anchor."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from abreast import case_names, store
from abreast.commands.explain.run import add_hotspots
from abreast.errors import AbreastError, BuildError
from abreast.history.results.asv_export import export
from abreast.measure.comparison import Contest
from abreast.measure.session import Arena, Bench
from abreast.model import Comparison, Machine, Outcome, Recorded, Revision, Run, Verdict
from abreast.stats.verdict import Rules

CATCH_UP = 5


@dataclass(frozen=True)
class Request:
    results: Path
    label: str
    threshold: float
    span: str | None = None
    last: int | None = None
    patterns: Sequence[str] = ()
    budget: float | None = None
    explain: bool = False


class Recorder:
    """Every commit runs the checkout's benchmark code, as it does under `asv run`."""

    def __init__(self, bench: Bench, request: Request) -> None:
        self._bench, self._request, self._repository = bench, request, bench.project.repository
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in store.run_files(request.results):
            self._files[file.name.partition("-")[0]].append(file)
        self._wanted: set[str] = set()

    def runs(self) -> Iterator[Run]:
        """Each run as soon as it is stored."""
        commits = self._commits()
        line = self._repository.log(commits[-1].commit)
        places = {commit.commit: place for place, commit in enumerate(line)}
        self._wanted = self._case_names(commits, line[: places[commits[0].commit]])
        if self._request.span is None and self._request.last is None:
            recorded = [i for i, commit in enumerate(commits) if self._recorded(commit) is not None]
            commits = commits[max(recorded, default=0) :]
        named = len(commits) == 1 and self._request.span and ".." not in self._request.span
        for commit in commits:
            known = self._recorded(commit)
            if known is None or (known is False and named):  # The network may have broken that build.
                run = self._measure(commit, line[: places[commit.commit]])
                # The export goes first, since the run's file is what marks the commit as done.
                export(run, self._request.results)
                self._files[commit.commit[:12]].append(store.save_run(run, self._request.results))
                yield run

    def _commits(self) -> list[Revision]:
        span, last = self._request.span, self._request.last
        if span is None:
            span, last = self._bench.project.branch, last or CATCH_UP
        older, dots, newer = span.removesuffix("^!").partition("..")
        ends = [self._repository.revision(name or "HEAD").commit for name in (older, newer)[: 1 + bool(dots)]]
        limit = [f"--max-count={last or 1}"] if last or not dots else []
        commits = self._repository.log(*limit, "..".join(ends))
        if not commits:
            raise AbreastError(f"there are no commits in {span}. A range is written OLDER..NEWER.")
        return commits

    def _case_names(self, commits: Sequence[Revision], ancestors: Sequence[Revision]) -> set[str]:
        """As the newest commit has them that can tell."""
        earlier = (a for a in reversed(ancestors) if self._recorded(a))
        unimportable = None
        for commit in itertools.chain(reversed(commits), itertools.islice(earlier, 1)):
            with suppress(BuildError), self._bench.arena(commit, commit, self._bench.checkout_suite) as arena:
                if not (unimportable := _import_failure(arena)):
                    return {case.name for case in case_names.require(arena.cases, self._request.patterns)}
        if unimportable:  # Then the fault lies with the checkout, and no commit may be blamed for good.
            raise AbreastError(
                f"nothing was recorded: {unimportable}\nCheck the benchmarks in this checkout."
            )
        return set()

    def _recorded(self, commit: Revision) -> bool | None:
        """True if it has values, False if it is known not to build, None if it is still to do.

        Most of the wanted cases must be there: the full tier is not covered by the quick one, while one
        new benchmark does not make old commits be measured again.
        """
        have: set[str] = set()
        broken = False
        for file in self._files.get(commit.commit[:12], ()):
            try:
                run = store.load(Run, file)
            except store.NewerFormatError:
                raise
            except AbreastError:
                continue  # Measured again; `abreast history` names the damaged file.
            if run.machine.label == self._request.label:
                have.update(case.name for case in run.cases)
                broken |= run.error is not None
        if have and 2 * len(have & self._wanted) >= len(self._wanted):
            return True
        return False if broken else None

    def _measure(self, commit: Revision, ancestors: Sequence[Revision]) -> Run:
        request, progress = self._request, self._bench.progress
        progress.say(f"Recording {commit.short} {commit.subject}")
        run = Run(
            revision=commit,
            started=datetime.now(UTC),
            threshold=request.threshold,
            machine=Machine(label=request.label),
        )
        if (
            self._repository.shallow
            and self._files
            and not any(a.commit[:12] in self._files for a in ancestors)
        ):
            raise AbreastError(
                f"this shallow clone has no recorded commit to pair {commit.short} with.\n"
                "Run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout."
            )
        try:
            build = self._bench.builder.build(commit)
            previous, contest = self._first_that_builds(
                (a for a in reversed(ancestors) if self._recorded(a)), commit
            )
            contest = contest or self._contest(commit, commit)
            cases = [case for case in contest.results() if case.verdict is not Verdict.REMOVED]
            if not request.patterns and (failure := _nothing_ran(cases)):
                raise BuildError(f"no benchmark runs at {commit.short}: {failure.reason}")
        except BuildError as error:
            text = str(error).replace(f"{self._bench.project.file.parent}/", "")
            return run.model_copy(update={"error": text})
        anchor, against_anchor = self._anchor(commit, ancestors), {}
        if anchor and previous and anchor.commit != previous.commit:
            anchor, second = self._first_that_builds(iter([anchor]), commit)
            against_anchor = {case.name: _outcome(case) for case in second.results()} if second else {}
        if request.explain and previous:
            opening = self._bench.arena(previous, commit, self._bench.checkout_suite)
            cases, troubles = add_hotspots(self._bench, opening, cases)
            for trouble in troubles:
                progress.say(trouble)
        recorded = [
            Recorded(
                benchmark=case.benchmark,
                params=case.params,
                flops=case.flops,
                bytes=case.bytes,
                previous=_outcome(case),
                anchor=against_anchor.get(case.name),
            )
            for case in cases
        ]
        found = {
            "previous": previous and previous.commit,
            "anchor": anchor.commit if anchor and previous else None,
            "machine": self._bench.machine(build).model_copy(update={"label": request.label}),
            "environment": build.environment.name,
            "benchmarks": contest.benchmarks,
            "cases": recorded,
        }
        return run.model_copy(update=found)

    def _first_that_builds(
        self, bases: Iterator[Revision], head: Revision
    ) -> tuple[Revision, Contest] | tuple[None, None]:
        for base in bases:
            try:
                self._bench.builder.build(base, self._bench.builder.config_at(base, head))
            except BuildError:
                self._bench.progress.say(
                    f"{base.short} no longer builds, so {head.short} is not paired with it."
                )
            else:
                return base, self._contest(base, head)
        return None, None

    def _contest(self, base: Revision, head: Revision) -> Contest:
        with self._bench.arena(base, head, self._bench.checkout_suite) as arena:
            if failure := _import_failure(arena):
                raise BuildError(failure)
            cases = case_names.select(arena.cases, self._request.patterns)
            contest = Contest(self._bench, arena, cases, Rules(self._request.threshold, max(1, len(cases))))
            contest.run(self._request.budget)
        return contest

    def _anchor(self, commit: Revision, ancestors: Sequence[Revision]) -> Revision | None:
        """The configured one; or else the last tag; or else the first recorded commit."""
        if name := self._bench.project.settings.anchor:
            anchor = self._repository.revision(name)
            if anchor.commit != commit.commit and self._repository.is_ancestor(anchor.commit, commit.commit):
                return anchor
        tagged = set(self._repository.tags().values())
        latest_tag = next((a for a in reversed(ancestors) if a.commit in tagged), None)
        return latest_tag or next((a for a in ancestors if self._recorded(a)), None)


def _import_failure(arena: Arena) -> str | None:
    if arena.head.entries or not arena.head.broken:
        return None
    reason = next(iter(arena.head.broken.values())).reason
    return f"no benchmark can be imported at {arena.head_build.revision.short}: {reason}"


def _nothing_ran(cases: Sequence[Comparison]) -> Comparison | None:
    """A failure that stands for all, where the commit is too broken to be the base of the next."""
    if any(case.head is not None for case in cases):
        return None
    return next((case for case in cases if case.verdict is Verdict.FAILED), None)


def _outcome(case: Comparison) -> Outcome:
    return Outcome(**{field: getattr(case, field) for field in Outcome.model_fields})
