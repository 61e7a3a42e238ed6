"""The tracker's end of its child processes. None of them outlives it."""

import contextlib
import itertools
import json
import math
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any

from abreast.errors import AbreastError, Fault, FaultKind, WorkerError

_PACKAGE = Path(__file__).parents[1]
# Loads this package under a name of its own, and puts nothing of the tracker on sys.path.
_BOOT = """
import importlib.util, sys
if sys.path[0] == "": del sys.path[0]
spec = importlib.util.spec_from_file_location("_abreast", sys.argv.pop(1) + "/__init__.py")
sys.modules["_abreast"] = importlib.util.module_from_spec(spec)
importlib.import_module("_abreast.worker.server").Server(int(sys.argv.pop(1))).serve()
"""
_PATIENCE = 120.0
_LONGEST_WAIT = 2e6  # poll takes 32 bits of milliseconds.
_LONGEST_DETAIL = 4000
_LEAST_ROOM = 1 << 20
_NO_ROOM = ("No space left on device", "Disk quota exceeded")


class OutOfTime(Exception):
    """The time limit of this thread's work has passed, or the work was cancelled."""


def tail(log: Path) -> str:
    with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LONGEST_DETAIL))
        return file.read().decode(errors="replace").strip()
    return ""


class Supervisor:
    """Owns a scratch folder, and a watchdog that cleans up even after `kill -9`."""

    def __init__(self, cache: Path) -> None:
        # Under macOS's long default, a benchmark's sockets would get paths past the system's limit.
        parent = "/tmp" if sys.platform == "darwin" else tempfile.gettempdir()
        self.scratch = Path(parent, f"abreast-{uuid.uuid4().hex[:8]}").resolve()
        # Every descendant inherits this variable, so the watchdog finds those that leave their process group.
        self._tag = self.scratch.name.upper().replace("-", "_RUN_")
        self._disks = (cache, self.scratch.parent)
        self._marker = cache / "holder"
        self._marker.touch()
        self._numbers = itertools.count()
        self._limits = threading.local()
        self.cancelled, self._cancel = os.pipe()
        """The first of these becomes readable while work is being cancelled."""
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", _PACKAGE / "worker" / "watchdog.py", self.scratch, self._tag],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.scratch.mkdir(0o700)  # Made after the watchdog has started, so that it cannot be left behind.

    def close(self) -> None:
        self._watchdog.communicate()
        os.close(self.cancelled)
        os.close(self._cancel)

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """After this long, a wait for any worker in this thread ends that worker and raises `OutOfTime`."""
        self._limits.deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._limits.deadline = math.inf

    @property
    def seconds_left(self) -> float:
        return max(0.0, getattr(self._limits, "deadline", math.inf) - time.monotonic())

    @contextlib.contextmanager
    def cancelling(self) -> Iterator[None]:
        """During this block, every thread's wait for a worker raises `OutOfTime`."""
        os.write(self._cancel, b"x")
        yield
        os.read(self.cancelled, 1)

    def check_disks(self, output: str = "") -> None:
        """Called after a failure: a full disk or a deleted cache must not be held against a revision.

        The failed command's output may not say so, since it is written to the same disk.
        """
        if not self._marker.exists():
            raise AbreastError(f"{self._disks[0]} was deleted during the run. Run the same command again.")
        disks = {folder: shutil.disk_usage(folder) for folder in self._disks}  # Some give no size at all.
        full = [folder for folder, disk in disks.items() if disk.free < _LEAST_ROOM < disk.total]
        if full or any(words in output for words in _NO_ROOM):
            where = f", under {full[0]}" if full else ""
            raise AbreastError(f"the disk is full{where}. Free some space, then run the same command again.")

    def new_path(self) -> Path:
        return self.scratch / f"{next(self._numbers):07}"  # Of one length, to keep both sides' memory alike.

    def new_folder(self) -> Path:
        folder = self.new_path()
        folder.mkdir()
        return folder

    def watch(self, group: int) -> None:
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % group)

    def kill(self, group: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses for a zombie.
            os.killpg(group, signal.SIGKILL)
        self.watch(-group)

    def start(
        self,
        command: Sequence[str],
        environ: Mapping[str, str],
        cwd: Path,
        log: IO[bytes],
        keep: Sequence[int] = (),
    ) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            command,
            env={**environ, self._tag: "1"},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=keep,
            start_new_session=True,
        )
        self.watch(process.pid)
        return process


class Worker:
    """A process that answers requests. Leaving its `with` block kills it and all that it started."""

    def __init__(
        self,
        supervisor: Supervisor,
        connection: Connection,
        pid: int,
        log: Path,
        parent: "Worker | subprocess.Popen[bytes]",
    ) -> None:
        self.pid = pid
        self._supervisor, self._connection, self._log, self._parent = supervisor, connection, log, parent
        self._dead_children: list[int] = []
        self._statuses: dict[int, int] = {}
        self._busy = False
        self._lock = threading.RLock()  # Several threads fork workers from one host.
        self._readable = select.poll()  # Connection.poll would build one for every block.
        self._readable.register(connection, select.POLLIN)
        self._readable.register(supervisor.cancelled, select.POLLIN)

    @classmethod
    def start(cls, supervisor: Supervisor, python: Path, environ: Mapping[str, str]) -> "Worker":
        ours, theirs = Pipe()
        log = supervisor.new_path()
        with theirs, log.open("ab") as output:
            command = [str(python), "-c", _BOOT, str(_PACKAGE), str(theirs.fileno())]
            process = supervisor.start(command, environ, supervisor.scratch, output, [theirs.fileno()])
        return cls(supervisor, ours, process.pid, log, process)

    def fork(self) -> "Worker":
        ours, theirs = Pipe()
        log = self._supervisor.new_path()
        with self._lock, theirs:
            if len(self._dead_children) >= 16:
                self._reap()
            self.send("fork", log=str(log))
            # Not by multiprocessing, whose way of passing a descriptor differs between Python versions.
            with (
                contextlib.suppress(OSError),  # If it has died, `receive` says how.
                socket.socket(fileno=os.dup(self._connection.fileno())) as channel,
            ):
                socket.send_fds(channel, [b"x"], [theirs.fileno()])
            child = Worker(self._supervisor, ours, self.receive(limited=False), log, self)
        self._supervisor.watch(child.pid)
        child.receive()
        return child

    @property
    def alive(self) -> bool:
        return not self._connection.closed

    def send(self, request: str, /, **arguments: Any) -> None:
        self._busy = True
        with contextlib.suppress(OSError):  # If it has died, `receive` says how.
            self._connection.send_bytes(json.dumps([request, arguments]).encode())

    def receive(self, timeout: float = _PATIENCE, limited: bool = True) -> Any:
        """A request to a process that other threads use is not `limited` by this thread's time limit."""
        left = self._supervisor.seconds_left if limited else math.inf
        try:
            if self.alive:
                ready = dict(self._readable.poll(1000 * min(timeout, left, _LONGEST_WAIT)))
                if self._supervisor.cancelled in ready or (not ready and left < timeout):
                    self.close()
                    raise OutOfTime
                if not ready:
                    raise self._ended(FaultKind.HANG, f"timed out after {timeout:g} s")
            reply = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._ended(FaultKind.ERROR, None) from None
        self._busy = False
        if "value" in reply:
            return reply["value"]
        reason, detail = (reply[key].encode(errors="replace").decode() for key in ("reason", "detail"))
        if reply["fault"] == "foreign":
            raise AbreastError(
                f"{reason.partition(': ')[2]}, not from the revision's own build, so both sides could "
                "run the same code.\nMake the project's build install it (with asv, check "
                "install_command), or take that copy off the import path."
            )
        reason = " ".join(reason[:300].split())
        if reply["fault"] == "skip":
            raise WorkerError(Fault(FaultKind.SKIP, reason or "the benchmark skips itself"))
        self._supervisor.check_disks(reason)
        raise WorkerError(Fault(FaultKind.ERROR, reason, detail[-_LONGEST_DETAIL:]))

    def call(self, request: str, timeout: float = _PATIENCE, /, **arguments: Any) -> Any:
        self.send(request, **arguments)
        return self.receive(timeout)

    def output(self) -> str:
        """The end of what it has printed."""
        return tail(self._log)

    def signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def close(self) -> None:
        if not self.alive:
            return
        self._supervisor.kill(self.pid)
        self._connection.close()
        self._log.unlink(missing_ok=True)
        if isinstance(self._parent, Worker):
            self._parent._dead_children.append(self.pid)  # Waiting for each would cost a tenth of the run.
        else:
            self._parent.wait()

    def retire(self) -> None:
        """Close it after collecting its dead children, which a container's first process may never do."""
        with contextlib.suppress(WorkerError, OutOfTime):
            # After Ctrl-C it may be in the middle of a request, and the next reply would be to that one.
            if self.alive and self._dead_children and not self._busy:
                self._reap()
        self.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reap(self) -> None:
        with self._lock:
            pids = [self._dead_children.pop() for _ in range(len(self._dead_children))]
            self.send("reap", pids=pids)
            self._statuses.update(zip(pids, self.receive(limited=False), strict=True))

    def _status_of(self, child: int) -> int:
        self._reap()
        return self._statuses.pop(child)

    def _ended(self, kind: FaultKind, reason: str | None) -> WorkerError:
        if not self.alive:
            return WorkerError(Fault(kind, "its parent process died"))
        output = self.output()
        self.close()
        self._supervisor.check_disks()
        if reason is None:
            parent = self._parent
            reason = _death(parent._status_of(self.pid) if isinstance(parent, Worker) else parent.returncode)
        return WorkerError(Fault(kind, reason, output))


def _death(status: int) -> str:
    if status >= 0:
        return f"the process exited with status {status}"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"killed by {name}" + (", as happens when memory runs out" if name == "SIGKILL" else "")
