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
from abreast.measure.comparison import Options, PairedRun
from abreast.measure.session import Session, Sides
from abreast.model import Comparison, Machine, Outcome, Recorded, Revision, Run, Verdict
from abreast.stats.verdict import Rules
from abreast.summary import words

CATCH_UP = 5
_SHORT_CHAIN = 2
"""A chain of this many ratios is about as precise as one direct comparison, which would only repeat the work."""


@dataclass(frozen=True)
class RecordRequest:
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

    def __init__(self, session: Session, request: RecordRequest) -> None:
        self._session, self._request, self._repository = session, request, session.project.repository
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in store.run_files(request.results):
            self._files[file.name.partition("-")[0]].append(file)
        self._wanted: set[str] = set()

    def runs(self) -> Iterator[Run]:
        """Each run as soon as it is stored. At the end, this raises if the machine kept a commit from building."""
        commits = self._commits()
        line = self._repository.log(commits[-1].commit)
        places = {commit.commit: place for place, commit in enumerate(line)}
        self._wanted = self._case_names(commits, line[: places[commits[0].commit]])
        if self._request.span is None and self._request.last is None:
            recorded = [i for i, commit in enumerate(commits) if self._recorded(commit)]
            commits = commits[max(recorded, default=0) :]
        undecided = []
        for commit in commits:
            known, ancestors = self._recorded(commit), line[: places[commit.commit]]
            if known:
                continue
            self._session.progress.say(f"Recording {commit.short} {commit.subject}")
            try:
                self._session.builds.build(commit)
            except BuildError as error:
                if known is None and self._machine_is_at_fault(commit, ancestors, commits[-1]):
                    undecided.append(error)
                    continue
                run = self._broken(commit, error)
            else:
                run = self._measure(commit, ancestors)
            if run.error is not None and known is False:
                self._session.progress.say(f"{commit.short} is still broken.")
                continue
            # The export goes first, since the run's file is what marks the commit as done.
            export(run, self._request.results)
            self._files[commit.commit[:12]].append(store.save_run(run, self._request.results))
            yield run
        if undecided:
            raise AbreastError(
                f"{undecided[-1]}\nEarlier commits do not build now either, so the cause may be this machine, "
                "such as a package index that is out of reach.\n"
                f"That leaves {words.plural(len(undecided), 'commit')} unrecorded. "
                "Run the same command again once the cause is gone."
            )

    def _machine_is_at_fault(self, commit: Revision, ancestors: Sequence[Revision], newest: Revision) -> bool:
        """After a failed build: whether other commits fail too, when they are built without the cache.

        The last commit that was recorded is known to have built. Where there is none, the parent and the
        newest commit stand in for it.
        """
        recorded = next(filter(self._recorded, reversed(ancestors)), None)
        controls = [recorded] if recorded else [c for c in (*ancestors[-1:], newest) if c != commit]
        return bool(controls) and not any(map(self._builds_without_cache, controls))

    def _builds_without_cache(self, commit: Revision) -> bool:
        try:
            self._session.builds.build(commit, again=True)
        except BuildError:
            return False
        return True

    def _new_run(self, commit: Revision) -> Run:
        request = self._request
        machine = Machine(label=request.label)
        return Run(revision=commit, started=datetime.now(UTC), threshold=request.threshold, machine=machine)

    def _broken(self, commit: Revision, error: BuildError) -> Run:
        text = str(error).replace(f"{self._session.project.file.parent}/", "")
        return self._new_run(commit).model_copy(update={"error": text})

    def _commits(self) -> list[Revision]:
        span, last = self._request.span, self._request.last
        if span is None:
            span, last = self._session.project.branch, last or CATCH_UP
        older, dots, newer = span.removesuffix("^!").partition("..")
        ends = [self._repository.revision(name or "HEAD").commit for name in (older, newer)[: 1 + bool(dots)]]
        limit = [f"--max-count={last or 1}"] if last or not dots else []
        commits = self._repository.log(*limit, "..".join(ends))
        if not commits:
            raise AbreastError(f"there are no commits in {span}. A range is written OLDER..NEWER.")
        return commits

    def _case_names(self, commits: Sequence[Revision], ancestors: Sequence[Revision]) -> set[str]:
        """The names of the selected cases, taken from the newest commit at which the benchmarks can be imported."""
        earlier = (a for a in reversed(ancestors) if self._recorded(a))
        unimportable = None
        for commit in itertools.chain(reversed(commits), itertools.islice(earlier, 1)):
            with (
                suppress(BuildError),
                self._session.sides(commit, commit, self._session.suite.folder) as sides,
            ):
                if not (unimportable := _import_failure(sides)):
                    return {
                        case.name
                        for case in case_names.require(
                            sides.cases, self._request.patterns, sides.pretty_names
                        )
                    }
        # No commit can import them, so the fault is the checkout's, and none is stored as broken.
        if unimportable:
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
        request, progress = self._request, self._session.progress
        run = self._new_run(commit)
        if (
            self._repository.shallow
            and self._files
            and not any(a.commit[:12] in self._files for a in ancestors)
        ):
            raise AbreastError(
                f"this shallow clone has no recorded commit to compare {commit.short} with.\nRun `git "
                "fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout."
            )
        try:
            build = self._session.builds.build(commit)
            previous, paired = self._first_that_builds(
                (a for a in reversed(ancestors) if self._recorded(a)), commit
            )
            paired = paired or self._compare(commit, commit, Options(head_only=True))
            cases = [case for case in paired.results() if case.verdict is not Verdict.REMOVED]
            if not request.patterns and (failure := _nothing_ran(cases)):
                raise BuildError(f"no benchmark runs at {commit.short}: {failure.reason}")
        except BuildError as error:
            return self._broken(commit, error)
        anchor, against_anchor = self._anchor(commit, ancestors), {}
        if anchor and previous and anchor.commit != previous.commit:
            anchor, second = self._first_that_builds(iter([anchor]), commit)
            against_anchor = {case.name: _outcome(case) for case in second.results()} if second else {}
        if request.explain and previous:
            opening = self._session.sides(previous, commit, self._session.suite.folder)
            cases, problems = add_hotspots(self._session, opening, cases)
            for problem in problems:
                progress.say(problem)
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
            "machine": self._session.machine(build).model_copy(update={"label": request.label}),
            "environment": build.environment.name,
            "benchmarks": paired.benchmarks,
            "cases": recorded,
        }
        return run.model_copy(update=found)

    def _first_that_builds(
        self, bases: Iterator[Revision], head: Revision
    ) -> tuple[Revision, PairedRun] | tuple[None, None]:
        for base in bases:
            try:
                self._session.builds.build(base, head)
            except BuildError:
                self._session.progress.say(
                    f"{base.short} no longer builds, so {head.short} is not compared with it."
                )
            else:
                return base, self._compare(base, head)
        return None, None

    def _compare(self, base: Revision, head: Revision, options: Options = Options()) -> PairedRun:
        with self._session.sides(base, head, self._session.suite.folder) as sides:
            if failure := _import_failure(sides):
                raise BuildError(failure)
            cases = case_names.select(sides.cases, self._request.patterns, sides.pretty_names)
            paired = PairedRun(
                self._session, sides, cases, Rules(self._request.threshold, max(1, len(cases))), options
            )
            paired.run(self._request.budget)
        return paired

    def _anchor(self, commit: Revision, ancestors: Sequence[Revision]) -> Revision | None:
        """The configured one; or else the last tag; or else the first recorded commit, once that is a few back."""
        if name := self._session.project.settings.anchor:
            anchor = self._repository.revision(name)
            if anchor.commit != commit.commit and self._repository.is_ancestor(anchor.commit, commit.commit):
                return anchor
        tagged = set(self._repository.tags().values())
        latest_tag = next((a for a in reversed(ancestors) if a.commit in tagged), None)
        recorded = list(itertools.islice(filter(self._recorded, ancestors), _SHORT_CHAIN + 1))
        return latest_tag or (recorded[0] if len(recorded) > _SHORT_CHAIN else None)


def _import_failure(sides: Sides) -> str | None:
    if sides.head.listing.specs or not sides.head.listing.broken:
        return None
    reason = next(iter(sides.head.listing.broken.values())).reason
    return f"no benchmark can be imported at {sides.head.build.revision.short}: {reason}"


def _nothing_ran(cases: Sequence[Comparison]) -> Comparison | None:
    """One of the failures, if no case gave a value. Such a commit cannot be the base of the next one."""
    if any(case.head is not None for case in cases):
        return None
    return next((case for case in cases if case.verdict is Verdict.FAILED), None)


def _outcome(case: Comparison) -> Outcome:
    return Outcome(**{field: getattr(case, field) for field in Outcome.model_fields})
