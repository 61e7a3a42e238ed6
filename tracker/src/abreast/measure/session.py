"""Exclusive use of a project's builds, and two revisions made ready to measure."""

import concurrent.futures
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from abreast import store
from abreast.errors import AbreastError, BuildError
from abreast.measure import cores
from abreast.measure.builds import Build, BuildCache
from abreast.measure.journal import Journal
from abreast.measure.process_pool import ProcessPool, Shared, Side
from abreast.measure.processes import Supervisor, Worker
from abreast.measure.sampler import Sampler
from abreast.measure.snapshot import Snapshot
from abreast.model import Case, Machine, Revision
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.interfaces import Suite, is_in_module


@dataclass(frozen=True)
class Sides:
    """Two builds that run the same benchmark code."""

    pool: ProcessPool
    base: Side
    head: Side
    base_own: Side
    """The base with its own benchmark code. That is `base` itself, unless the change edits the benchmarks."""
    checkouts: tuple[Path, ...]
    """The snapshot of the checkout, and the checkout itself."""

    @cached_property
    def cases(self) -> list[Case]:
        """Those of either side. A module that imports nowhere stands as one case."""
        listings = [side.listing for side in (self.head, self.base, self.base_own)]
        found = {name: spec.case for listing in listings for name, spec in listing.specs.items()}
        for module in self.head.listing.broken:
            if not any(is_in_module(case, module) for case in found.values()):
                found[module] = Case(benchmark=module)
        return sorted(found.values(), key=lambda case: case.benchmark)

    @cached_property
    def pretty_names(self) -> dict[str, str]:
        """By the name of the benchmark."""
        specs = (
            spec for side in (self.base_own, self.base, self.head) for spec in side.listing.specs.values()
        )
        return {spec.case.benchmark: spec.benchmark.pretty_name for spec in specs}

    def shorten_paths(self, text: str) -> str:
        """File names as the repository has them, without this machine's folders."""
        if "/" not in text:
            return text
        builds = (self.base.build, self.head.build)
        folders = [
            f for build in builds for f in (build.venv.packages, build.source, *build.below.package_folders)
        ]
        for folder in (*folders, *self.checkouts):
            escaped = f"{folder}/".encode("ascii", "backslashreplace").decode()  # As faulthandler prints it.
            text = text.replace(f"{folder}/", "").replace(escaped, "")
        return text


@dataclass(frozen=True)
class Session:
    project: Project
    suite: Suite
    builds: BuildCache
    supervisor: Supervisor
    progress: Progress
    jobs: int
    snapshot: Snapshot
    _journals: dict[str, Journal] = field(default_factory=dict)

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, project: Project, suite: Suite, progress: Progress, jobs: int | None = None
    ) -> Iterator["Session"]:
        if os.name != "posix":
            raise AbreastError("measuring needs Linux or macOS. On Windows, use WSL.")
        store.make_ignored(project.cache)
        lock, holder = FileLock(project.cache / "lock"), project.cache / "holder"
        try:
            lock.acquire(timeout=0)
        except Timeout:
            holder.touch()
            progress.say(
                f"Waiting for another abreast in this checkout (process {holder.read_text('ascii')})."
            )
            lock.acquire()
            project = replace(project)  # This forgets the working tree, which may have changed meanwhile.
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            holder.write_text(str(os.getpid()), encoding="ascii")
            supervisor = stack.enter_context(contextlib.closing(Supervisor(project.cache)))
            builds = BuildCache(project, suite, supervisor, progress)
            jobs = jobs or project.settings.jobs or cores.default_jobs()
            session = cls(
                project, suite, builds, supervisor, progress, jobs, Snapshot.take(project, suite.folder)
            )
            try:
                yield session
            except Exception:
                supervisor.check_disks()  # A full disk fails things in many ways, and few of them say so.
                raise
            for journal in session._journals.values():
                journal.discard()

    def sampler(self, sides: Sides) -> Sampler:
        return Sampler(sides.pool, self.progress, self.jobs)

    def journal(self, key: str) -> Journal:
        """What an interrupted run left under this key. It is kept until the whole session has ended well."""
        if key in self._journals:
            self._journals[key].discard()
        self._journals[key] = Journal(self.project.cache / "unfinished", key)
        return self._journals[key]

    @contextlib.contextmanager
    def sides(
        self, base: Revision, head: Revision, suite: Path | None = None, blame_edits: bool = False
    ) -> Iterator[Sides]:
        """Both sides run the benchmark code in `suite`, by default the head's.

        By default, or with `blame_edits`, the base's own benchmark code is listed too. That shows whether a
        benchmark that fails on both sides was broken by the change or was broken before.
        """
        suite = self.snapshot.folder if suite == self.suite.folder else suite
        with self._built(base, head) as (builds, pool):
            own_suite = suite if suite and not blame_edits else self.suite_of(builds[1])
            suite = suite or self.suite_of(builds[0])
            self.progress.step("Finding benchmarks")
            wanted = [Side(build, suite) for build in builds[: 1 + (builds[0].folder != builds[1].folder)]]
            with self._threads() as threads:
                listed = list(threads.map(lambda side: self._list_cases(pool, side), wanted))
            (on_head, head_shares), (on_base, base_shares) = listed[0], listed[-1]
            own = on_base = replace(on_base, build=builds[1])
            if own_suite != suite and (blame_edits or self._suite_tree(base) != self._suite_tree(head)):
                own = Side(builds[1], own_suite)
                own = self._list_cases(pool, own)[0] if self._suite_tree(base) else own
            if base_shares.environ == head_shares.environ:
                pool.share(
                    [name for name in head_shares.packages if name in base_shares.packages],
                    head_shares.environ,
                )
            else:
                pool.share([], {})
            yield Sides(pool, on_base, on_head, own, (self.snapshot.root, self.project.repository.root))

    @contextlib.contextmanager
    def _built(self, base: Revision, head: Revision) -> Iterator[tuple[list[Build], ProcessPool]]:
        """The head's and the base's builds, and a pool for them.

        The base is usually built already, so the pool can import the libraries while the head builds.
        """
        try:
            base_build = self.builds.build(base, head)
        except BuildError:
            self.builds.build(head, base)  # Where neither builds, the head's error is the more useful.
            raise
        with contextlib.ExitStack() as stack:
            pool = stack.enter_context(contextlib.closing(self._pool([base_build])))
            with self._threads() as threads:
                threads.submit(pool.start_parent, base_build)
                builds = [self.builds.build(head, base), base_build]
            if builds[0].modules != base_build.modules or builds[0].below.python != base_build.below.python:
                pool.close()
                pool = stack.enter_context(contextlib.closing(self._pool(builds)))
            yield builds, pool

    def _pool(self, builds: Sequence[Build]) -> ProcessPool:
        config = self.project.config
        # macOS's system libraries do not survive a fork once they are in use.
        by_default = sys.platform == "darwin" and config.launch_method != "forkserver"
        spawn = config.launch_method == "spawn" or by_default
        return ProcessPool(
            builds, self.supervisor, self.project.cache, config.project, self.suite.adapter, spawn
        )

    def suite_of(self, build: Build) -> Path:
        """A revision's benchmark code.

        Where the checkout has the same code, or the revision has none, its snapshot is used, because data files
        that git ignores may lie beside it.
        """
        tree = self._suite_tree(build.revision)
        if tree is None or tree == self._suite_tree(self.snapshot.revision):
            return self.snapshot.folder
        own = build.source / str(self.project.in_repository(self.suite.folder))
        return own if any(own.rglob("*.py")) else self.snapshot.folder

    def machine(self, build: Build) -> Machine:
        cpu, count, system = self.suite.hardware()
        label, python = self.project.settings.label, build.below.version
        return Machine(label=label, cpu=cpu, cores=count, os=system, python=python, libraries=build.libraries)

    @contextlib.contextmanager
    def _threads(self) -> Iterator[concurrent.futures.Executor]:
        with concurrent.futures.ThreadPoolExecutor(min(2, self.jobs)) as threads:
            try:
                yield threads
            except BaseException:
                with self.supervisor.cancelling():
                    threads.shutdown(cancel_futures=True)
                raise

    def _list_cases(self, pool: ProcessPool, side: Side) -> tuple[Side, Shared]:
        """The side with its cases, and the libraries that its benchmarks import."""
        workers: list[Worker] = []
        with contextlib.ExitStack() as stack:

            def ask(request: str, timeout: float, **arguments: Any) -> Any:
                if not (workers and workers[-1].alive):
                    workers.append(stack.enter_context(pool.fresh(side)))
                    workers[-1].call("imports.watch_environ")
                return workers[-1].call(request, timeout, **arguments)

            listing = self.suite.list_cases(side.suite, ask)
            shared = (
                Shared(**workers[-1].call("imports.shareable")) if workers and workers[-1].alive else Shared()
            )
        return replace(side, listing=listing), shared

    def _suite_tree(self, revision: Revision) -> str | None:
        path = self.project.in_repository(self.suite.folder)
        return path and self.project.repository.attempt(
            "rev-parse", "--verify", "--quiet", f"{revision.tree}:{'' if path == '.' else path}"
        )
