"""The tree of processes that workers come from.

A parent imports the third-party libraries once. For each round it forks a host for each side, which imports
that side's build and the benchmarks. For each case the host forks a worker.
"""

import contextlib
import math
import random
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from abreast import case_names, store
from abreast.errors import AbreastError, Fault, FaultKind, WorkerError
from abreast.measure.builds import Build
from abreast.measure.processes import OutOfTime, Supervisor, Worker
from abreast.measure.venvs import clean_environ
from abreast.model import Case
from abreast.suites.interfaces import IMPORT_TIMEOUT, CaseSpec, Listing


@dataclass(frozen=True, eq=False)
class Side:
    """A build, the benchmark code that runs on it, and the cases that it has."""

    build: Build
    suite: Path
    listing: Listing = field(default_factory=Listing)

    def find(self, case: Case) -> "Target | Fault":
        found = self.listing.find(case)
        return found if isinstance(found, Fault) else Target(self, found)


class Target(NamedTuple):
    """One case on one side."""

    side: Side
    spec: CaseSpec


class Shared(BaseModel):
    """What a parent imports. It is remembered, so that the next run imports it only once."""

    packages: list[str] = []
    environ: dict[str, str] = {}
    refused: list[str] = []


class ProcessPool:
    def __init__(
        self,
        builds: Sequence[Build],
        supervisor: Supervisor,
        cache: Path,
        project: str,
        adapter: str,
        spawn: bool,
    ) -> None:
        self.supervisor, self._adapter, self._spawn = supervisor, adapter, spawn
        self._project = sorted(
            {project.lower().replace("-", "_")}.union(*(build.modules for build in builds))
        )
        pythons = sorted({str(build.below.python) for build in builds})
        self._memo = cache / f"shared-{case_names.digest([*pythons, *self._project])}.json"
        self._shared = Shared()
        with contextlib.suppress(AbreastError, ValidationError):
            self._shared = Shared.model_validate_json(store.read_text(self._memo))
        self._lock = threading.RLock()
        self._parents: dict[tuple[Path, str, bool], Worker] = {}
        self._hosts: dict[Side, Worker] = {}
        self._prepared: dict[tuple[Side, str], Path | Fault] = {}
        self._outdated: dict[tuple[Side, str], Target] = {}
        self._unforkable: set[Side] = set()
        self._hash_seed = random.randrange(1, 2**32)
        self._parent_life = 0.0
        self._in_use_since: float | None = None

    def close(self) -> None:
        self._retire_hosts()
        self._retire_parents()

    def share(self, packages: Iterable[str], environ: dict[str, str]) -> None:
        """From now on, parents import these packages, with these variables set."""
        wanted = [name for name in packages if name not in self._project and name not in self._shared.refused]
        if set(wanted) - set(self._shared.packages) or environ != self._shared.environ or not wanted:
            self._remember(Shared(packages=wanted, environ=environ, refused=self._shared.refused))
            self.close()

    def start_parent(self, build: Build) -> None:
        """Import the libraries now, ahead of the first worker that needs them."""
        self._parent(build, self._spawn)

    def prepare(self, targets: Sequence[Target]) -> None:
        """Run each side's shared preparations, such as `setup_cache`, once. Its cases then run in that folder."""
        for target in targets:
            key = (target.side, target.spec.prepare_key or "")
            if key[1] and key not in self._prepared:
                found = self._prepare(target, spawn=False)
                retry = isinstance(found, Fault) and found.kind is not FaultKind.SKIP and not self._spawn
                self._prepared[key] = self._prepare(target, spawn=True) if retry else found

    def prepare_again(self, targets: Sequence[Target]) -> None:
        """Replace these targets' preparations at the start of the next round."""
        self._outdated |= {(t.side, t.spec.prepare_key): t for t in targets if t.spec.prepare_key}

    def new_round(self, targets: Sequence[Target], seconds: float = math.inf) -> None:
        """Give these cases new hosts, so that no two pairs of one case share a host's luck."""
        self._retire_hosts()
        if self._in_use_since and time.monotonic() - self._in_use_since > self._parent_life:
            self._retire_parents()
        self._in_use_since = self._in_use_since or time.monotonic()
        deadline = time.monotonic() + seconds
        with contextlib.suppress(OutOfTime), self.supervisor.time_limit(seconds):
            while self._outdated:
                key, target = self._outdated.popitem()
                if isinstance(folder := self._prepare(target, spawn=False), Path):
                    self._prepared[key] = folder
        sides = [side for side in dict.fromkeys(t.side for t in targets) if side not in self._unforkable]
        if self._spawn:
            return
        random.shuffle(sides)
        hosts: dict[Side, Worker] = {}
        with contextlib.suppress(OutOfTime), self.supervisor.time_limit(deadline - time.monotonic()):
            for side in sides:
                hosts[side] = self.fresh(side)
                addresses = dict.fromkeys(target.spec.address for target in targets if target.side is side)
                hosts[side].send("imports.load", addresses=list(addresses))
            for side, host in hosts.items():
                with contextlib.suppress(WorkerError):
                    if host.receive(IMPORT_TIMEOUT):
                        self._hosts[side] = host
            if len(self._hosts) < len(hosts):
                self._unforkable.update(hosts)
        if len(self._hosts) < len(sides):  # Both sides must get the same treatment.
            self._hosts.clear()
            for host in hosts.values():
                host.close()

    def fresh(self, side: Side, spawn: bool = False) -> Worker:
        """A process in the side's build that has imported none of it. With `spawn` it has no libraries either."""
        build = side.build
        try:
            worker = self._parent(build, spawn or self._spawn).fork()
        except WorkerError:  # The parent is the largest process, so the first to go when memory runs out.
            worker = self._parent(build, spawn or self._spawn).fork()
        worker.call(
            "imports.activate",
            folder=str(build.folder),
            python=str(build.venv.python),
            packages=str(build.venv.packages),
            project=self._project,
            suite=str(side.suite),
            environ=build.environ,
            cwd=str(self.supervisor.scratch),
            seed=random.getrandbits(32),
        )
        return worker

    @contextlib.contextmanager
    def worker(self, target: Target, spawn: bool = False) -> Iterator[Worker]:
        """A new process for this case, with a memory layout of its own, ready for its first call."""
        spec = target.spec
        self.prepare([target])
        cwd = (
            self._prepared[target.side, spec.prepare_key]
            if spec.prepare_key
            else self.supervisor.new_folder()
        )
        if isinstance(cwd, Fault):
            raise WorkerError(cwd)
        try:
            with self._process(target.side, spawn) as worker:
                where = {"address": spec.address, "index": spec.index, "cwd": str(cwd)}
                worker.call("running.open_case", IMPORT_TIMEOUT, **where, seed=random.getrandbits(32))
                yield worker
        finally:
            if not spec.prepare_key:
                shutil.rmtree(cwd, ignore_errors=True)

    def _process(self, side: Side, spawn: bool) -> Worker:
        host = self._hosts.get(side)
        return host.fork() if host and host.alive and not spawn else self.fresh(side, spawn)

    def _prepare(self, target: Target, spawn: bool) -> Path | Fault:
        folder, spec = self.supervisor.new_folder(), target.spec
        try:
            with self.fresh(target.side, spawn) as worker:
                worker.call("imports.load", IMPORT_TIMEOUT, addresses=[spec.address])
                worker.call("running.prepare", spec.prepare_timeout, address=spec.address, cwd=str(folder))
        except WorkerError as error:
            return replace(error.fault, reason=f"setup_cache: {error.fault.reason}")
        return folder

    def _parent(self, build: Build, bare: bool) -> Worker:
        key = (build.below.python, repr(build.environment.run_vars), bare)
        with self._lock:
            while key not in self._parents or not self._parents[key].alive:
                if parent := self._try_parent(build, Shared() if bare else self._shared):
                    self._parents[key] = parent
            return self._parents[key]

    def _try_parent(self, build: Build, shared: Shared) -> Worker | None:
        """None if one of the packages cannot be shared. It is then left out from now on."""
        began = time.monotonic()
        environ = {"PYTHONHASHSEED": str(self._hash_seed), **clean_environ(), **build.environment.run_vars}
        parent = Worker.start(
            self.supervisor, build.below.python, environ | {"TMPDIR": str(self.supervisor.scratch)}
        )
        packages = [name for name in shared.packages if name not in self._project]
        request = {
            "adapter": self._adapter,
            "packages": packages,
            "environ": shared.environ,
            "project": self._project,
        }
        try:
            refused = parent.call("imports.preload", IMPORT_TIMEOUT, **request)
        except WorkerError as error:
            if not packages:
                raise AbreastError(
                    f"a benchmark process cannot be started with {build.below.python}: {error}\n"
                    f"{error.fault.detail}"
                ) from None
            refused = packages[-1]
        if refused:
            parent.close()
            packages.remove(refused)
            self._remember(
                Shared(packages=packages, environ=shared.environ, refused=[*shared.refused, refused])
            )
            return None
        self._parent_life = max(self._parent_life, _parent_life(time.monotonic() - began))
        return parent

    def _remember(self, shared: Shared) -> None:
        self._shared = shared
        store.write_text(self._memo, shared.model_dump_json())

    def _retire_hosts(self) -> None:
        while self._hosts:
            self._hosts.popitem()[1].retire()

    def _retire_parents(self) -> None:
        self._parent_life, self._in_use_since = 0.0, None
        self._hash_seed = random.randrange(1, 2**32)
        while self._parents:
            self._parents.popitem()[1].retire()


def _parent_life(start_up: float) -> float:
    """A parent fixes the hash seed and the libraries' addresses, so it is replaced as often as can be afforded."""
    return start_up * min(max(4.0, 16 * start_up), 24.0)
