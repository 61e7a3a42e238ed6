"""Exclusive use of a project's builds, and two revisions made ready to measure."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from abreast import store
from abreast.errors import AbreastError
from abreast.measure.builds import Build, Builder
from abreast.measure.catalog import Catalog, belongs, discover
from abreast.measure.journal import Journal
from abreast.measure.process_pool import Lab, Side
from abreast.measure.processes import Supervisor
from abreast.model import Case, Machine, Revision
from abreast.progress import Progress
from abreast.project.project import Project
from abreast.suites.asv import environments


@dataclass(frozen=True)
class Arena:
    """Two builds and one suite of benchmarks."""

    lab: Lab
    base_build: Build
    head_build: Build
    base: Catalog
    head: Catalog
    own: Catalog
    """What the base has with its own benchmark code."""

    @cached_property
    def cases(self) -> list[Case]:
        """Those of either side. A module that imports nowhere stands as one case."""
        found = {
            name: e.case for side in (self.head, self.base, self.own) for name, e in side.entries.items()
        }
        for module in self.head.broken:
            if not any(belongs(case, module) for case in found.values()):
                found[module] = Case(benchmark=module)
        return sorted(found.values(), key=lambda case: case.benchmark)


@dataclass(frozen=True)
class Bench:
    project: Project
    builder: Builder
    supervisor: Supervisor
    progress: Progress
    _journals: dict[str, Journal] = field(default_factory=dict)

    @classmethod
    @contextlib.contextmanager
    def open(cls, project: Project, python: str | None, progress: Progress) -> Iterator["Bench"]:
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
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            holder.write_text(str(os.getpid()), encoding="ascii")
            supervisor = stack.enter_context(contextlib.closing(Supervisor(project.cache)))
            bench = cls(project, Builder(project, python, supervisor, progress), supervisor, progress)
            try:
                yield bench
            except (AbreastError, OSError):
                supervisor.check_room()  # A full disk fails things in many ways, and few of them say so.
                raise
            for journal in bench._journals.values():
                journal.discard()

    def journal(self, key: str) -> Journal:
        """What an interrupted run left under this key. It is kept until all the work here has ended well."""
        if key in self._journals:
            self._journals[key].discard()
        self._journals[key] = Journal(self.project.cache / "unfinished", key)
        return self._journals[key]

    @contextlib.contextmanager
    def arena(self, base: Revision, head: Revision, suite: Path | None = None) -> Iterator[Arena]:
        """Both sides run the benchmark code in `suite`, by default the head's."""
        config = self.project.config
        builds = [
            self.builder.build(a, self.builder.config_at(a, b)) for a, b in ((head, base), (base, head))
        ]
        head_build, base_build = builds
        own_suite = suite or self.suite_of(base_build)
        suite = suite or self.suite_of(head_build)
        if not (suite / "__init__.py").is_file():
            raise AbreastError(
                f"{suite} is not a package of benchmarks: it has no __init__.py. Check benchmark_dir."
            )
        self.progress.step("Finding benchmarks")
        # macOS's system libraries do not survive a fork once they are in use.
        spawn = config.launch_method == "spawn" or (
            sys.platform == "darwin" and config.launch_method != "forkserver"
        )
        with contextlib.closing(
            Lab(builds, self.supervisor, self.project.cache, config.project, spawn)
        ) as lab:
            timeout = config.default_benchmark_timeout
            on_head, on_base = (discover(lab, Side(build, suite), timeout) for build in builds)
            own = on_base
            if own_suite != suite and self._suite_tree(base) != self._suite_tree(head):
                own = (
                    discover(lab, Side(base_build, own_suite), timeout)
                    if self._suite_tree(base)
                    else Catalog()
                )
            if on_base.environ == on_head.environ:
                lab.share([name for name in on_head.packages if name in on_base.packages], on_head.environ)
            else:
                lab.share([], {})
            yield Arena(lab, base_build, head_build, on_base, on_head, own)

    @property
    def checkout_suite(self) -> Path:
        return self.project.path(self.project.config.benchmark_dir)

    def suite_of(self, build: Build) -> Path:
        """A revision's benchmarks: the checkout's where it has the same or none, for the data files beside them."""
        tree = self._suite_tree(build.revision)
        if tree is None or tree == self._suite_tree(self.project.working_tree):
            return self.checkout_suite
        return build.source / str(self.project.in_repository(self.checkout_suite))

    def shorten_paths(self, text: str, build: Build) -> str:
        """File names as the repository has them, without this machine's folders."""
        folders = [
            build.layer.packages,
            build.source,
            *build.below.package_folders,
            self.project.repository.root,
        ]
        for folder in folders:
            escaped = f"{folder}/".encode("ascii", "backslashreplace").decode()  # As faulthandler prints it.
            text = text.replace(f"{folder}/", "").replace(escaped, "")
        return text

    def machine(self, build: Build) -> Machine:
        facts = environments.hardware()
        return Machine(
            label=self.project.settings.label,
            cpu=facts["cpu"] or facts["arch"],
            cores=int(facts["num_cpu"]),
            os=f"{facts['os'].split()[0]} {facts['arch']}",
            python=build.below.version,
            libraries=build.libraries,
        )

    def _suite_tree(self, revision: Revision) -> str | None:
        path = self.project.in_repository(self.checkout_suite)
        return path and self.project.repository.attempt(
            "rev-parse", "--verify", "--quiet", f"{revision.tree}:{path}"
        )
