"""The tree of processes that workers come from.

A parent imports the third-party libraries once. For each round it forks a host for each side, which imports
that side's build and the benchmarks. For each case the host forks a worker.
"""

import contextlib
import random
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from abreast import case_names, store
from abreast.errors import AbreastError
from abreast.measure.builds import Build
from abreast.measure.processes import Supervisor, Worker, WorkerError
from abreast.measure.venvs import clean_environ
from abreast.model import Benchmark, Case
from abreast.stats.case_state import Fault

# In multiples of its own start-up time, which bounds the share of the run spent starting it.
_PARENT_LIFE = 16
IMPORT_TIMEOUT = 300.0


@dataclass(frozen=True, eq=False)
class Side:
    """A build, and the benchmark code that runs on it."""

    build: Build
    suite: Path


@dataclass(frozen=True)
class Entry:
    """A case as one side knows it."""

    side: Side
    case: Case
    benchmark: Benchmark
    address: tuple[str, str | None, str, str, float]
    index: int
    timeout: float
    cache_key: str | None
    cache_timeout: float


class Shared(BaseModel):
    """What a parent imports. It is remembered, so that the next run imports it only once."""

    packages: list[str] = []
    environ: dict[str, str] = {}
    refused: list[str] = []


class Lab:
    def __init__(
        self, builds: Sequence[Build], supervisor: Supervisor, cache: Path, project: str, spawn: bool
    ) -> None:
        self.supervisor = supervisor
        self._spawn = spawn
        self.project = project.lower().replace("-", "_")
        self._project = sorted({self.project}.union(*(build.modules for build in builds)))
        pythons = sorted({str(build.below.python) for build in builds})
        self._memo = cache / f"shared-{case_names.digest([*pythons, *self._project])}.json"
        self._shared = Shared()
        with contextlib.suppress(AbreastError, ValidationError):
            self._shared = Shared.model_validate_json(store.read_text(self._memo))
        self._parents: dict[tuple[Path, str, bool], Worker] = {}
        self._hosts: dict[Side, Worker] = {}
        self._caches: dict[tuple[Side, str], Path | Fault] = {}
        self._unforkable: set[Side] = set()
        self._hash_seed = random.randrange(1, 2**32)
        self._renewal = 0.0
        self.cache_seconds = 0.0
        """The time spent in `setup_cache`, which no later pair pays again."""

    def close(self) -> None:
        self._retire_hosts()
        self._retire_parents()

    def share(self, packages: Iterable[str], environ: dict[str, str]) -> None:
        """From now on, parents import these packages, with these variables set."""
        wanted = [name for name in packages if name not in self._project and name not in self._shared.refused]
        if set(wanted) - set(self._shared.packages) or environ != self._shared.environ or not wanted:
            self._remember(Shared(packages=wanted, environ=environ, refused=self._shared.refused))
            self.close()

    def new_round(self, entries: Sequence[Entry]) -> None:
        """Give these cases new hosts, so that no two pairs of one case share a host's luck."""
        self._retire_hosts()
        if time.monotonic() > self._renewal:
            self._retire_parents()
        sides = [
            side for side in dict.fromkeys(entry.side for entry in entries) if side not in self._unforkable
        ]
        if self._spawn:
            return
        random.shuffle(sides)
        hosts = {side: self.fresh(side) for side in sides}
        for side, host in hosts.items():
            host.send(
                "discovery.load", addresses=list(dict.fromkeys(e.address for e in entries if e.side is side))
            )
        for side, host in hosts.items():
            with contextlib.suppress(WorkerError):
                if host.receive(IMPORT_TIMEOUT):
                    self._hosts[side] = host
        if len(self._hosts) < len(hosts):  # Both sides get the same treatment.
            self._unforkable.update(hosts)
            self._hosts.clear()
            for host in hosts.values():
                host.close()

    def fresh(self, side: Side, bare: bool = False) -> Worker:
        """A process in the side's build that has imported none of it. A bare one has no libraries either."""
        build = side.build
        try:
            worker = self._parent(build, bare or self._spawn).fork()
        except WorkerError:  # The parent is the largest process, so the first to go when memory runs out.
            worker = self._parent(build, bare or self._spawn).fork()
        worker.call(
            "imports.activate",
            folder=str(build.folder),
            python=str(build.layer.python),
            packages=str(build.layer.packages),
            project=self._project,
            suite=str(side.suite),
            environ=build.environ,
            cwd=str(self.supervisor.scratch),
        )
        return worker

    @contextlib.contextmanager
    def worker(self, entry: Entry, seed: int = 0, bare: bool = False) -> Iterator[Worker]:
        """A new process for this case, ready for its first call."""
        cwd = self._cache_folder(entry, bare) if entry.cache_key else self.supervisor.new_folder()
        try:
            with self._process(entry.side, bare) as worker:
                where = {"address": entry.address, "index": entry.index, "cwd": str(cwd)}
                worker.call("running.choose", IMPORT_TIMEOUT, **where, seed=seed)
                yield worker
        finally:
            if not entry.cache_key:
                shutil.rmtree(cwd, ignore_errors=True)

    def _process(self, side: Side, bare: bool) -> Worker:
        host = self._hosts.get(side)
        return host.fork() if host and host.alive and not bare else self.fresh(side, bare)

    def _cache_folder(self, entry: Entry, bare: bool) -> Path:
        """Each side runs `setup_cache` once, and its benchmarks then run in the folder that it wrote to."""
        key = (entry.side, str(entry.cache_key))
        if key not in self._caches:
            self._caches[key] = folder = self.supervisor.new_folder()
            began = time.monotonic()
            try:
                with self._process(entry.side, bare) as worker:
                    worker.call(
                        "running.setup_cache", entry.cache_timeout, address=entry.address, cwd=str(folder)
                    )
            except WorkerError as error:
                self._caches[key] = replace(error.fault, reason=f"setup_cache: {error.fault.reason}")
            self.cache_seconds += time.monotonic() - began
        found = self._caches[key]
        if isinstance(found, Fault):
            raise WorkerError(found)
        return found

    def _parent(self, build: Build, bare: bool) -> Worker:
        key = (build.below.python, repr(build.environment.run_vars), bare)
        while key not in self._parents or not self._parents[key].alive:
            began = time.monotonic()
            environ = {
                "PYTHONHASHSEED": str(self._hash_seed),
                **clean_environ(),
                **build.environment.run_vars,
            }
            parent = Worker.start(
                self.supervisor, build.below.python, environ | {"TMPDIR": str(self.supervisor.scratch)}
            )
            shared = Shared() if bare else self._shared
            packages = [name for name in shared.packages if name not in self._project]
            try:
                refused = parent.call(
                    "imports.preload",
                    IMPORT_TIMEOUT,
                    packages=packages,
                    environ=shared.environ,
                    project=self._project,
                )
            except WorkerError as error:
                if not packages:
                    raise AbreastError(
                        f"no worker starts in {build.below.python}: {error}\n{error.fault.detail}"
                    ) from None
                refused = packages[-1]
            if refused:
                parent.close()
                packages.remove(refused)
                self._remember(
                    Shared(packages=packages, environ=shared.environ, refused=[*shared.refused, refused])
                )
            else:
                self._parents[key] = parent
                self._renewal = max(self._renewal, began + _PARENT_LIFE * (time.monotonic() - began))
        return self._parents[key]

    def _remember(self, shared: Shared) -> None:
        self._shared = shared
        store.write_text(self._memo, shared.model_dump_json())

    def _retire_hosts(self) -> None:
        while self._hosts:
            self._hosts.popitem()[1].retire()

    def _retire_parents(self) -> None:
        self._hash_seed = random.randrange(1, 2**32)
        while self._parents:
            self._parents.popitem()[1].retire()
