"""The tracker's end of its child processes. None of them outlives it."""

import contextlib
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import IO, Any

from abreast.errors import AbreastError
from abreast.stats.case_state import Fault, FaultKind

_WORKER = Path(__file__).parents[1] / "worker"
# Loads the worker package under a name of its own, and puts nothing of the tracker on sys.path.
_BOOT = """
import importlib.util, sys
if sys.path[0] == "": del sys.path[0]
spec = importlib.util.spec_from_file_location("_abreast", sys.argv.pop(1) + "/__init__.py")
sys.modules["_abreast"] = importlib.util.module_from_spec(spec)
importlib.import_module("_abreast.server").Server(int(sys.argv.pop(1))).serve()
"""
_PATIENCE = 120.0
_LONGEST_WAIT = 2e6  # poll takes 32 bits of milliseconds.
_LONGEST_DETAIL = 4000
_LEAST_ROOM = 1 << 20
_NO_ROOM = ("No space left on device", "Disk quota exceeded")


class WorkerError(AbreastError):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.reason)
        self.fault = fault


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
        self._disks = (cache, self.scratch.parent)
        self._numbers = itertools.count()
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", _WORKER / "watchdog.py", self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.scratch.mkdir(0o700)  # Only now is there someone to delete it.

    def close(self) -> None:
        self._watchdog.communicate()

    def check_room(self, output: str = "") -> None:
        """After a failure. One that comes of a full disk must not be held against a revision.

        Its output may not tell, since that goes to the same disk.
        """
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
            env=environ,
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
        self._busy = False
        self._readable = select.poll()  # Connection.poll would build one for every block.
        self._readable.register(connection, select.POLLIN)

    @classmethod
    def start(cls, supervisor: Supervisor, python: Path, environ: Mapping[str, str]) -> "Worker":
        ours, theirs = Pipe()
        log = supervisor.new_path()
        with theirs, log.open("ab") as output:
            command = [str(python), "-c", _BOOT, str(_WORKER), str(theirs.fileno())]
            process = supervisor.start(command, environ, supervisor.scratch, output, [theirs.fileno()])
        return cls(supervisor, ours, process.pid, log, process)

    def fork(self) -> "Worker":
        if len(self._dead_children) >= 16:
            self._reap()
        ours, theirs = Pipe()
        log = self._supervisor.new_path()
        with theirs:
            self.send("fork", log=str(log))
            with contextlib.suppress(OSError):  # If it has died, `receive` says how.
                send_handle(self._connection, theirs.fileno(), self.pid)
        child = Worker(self._supervisor, ours, self.receive(), log, self)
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

    def receive(self, timeout: float = _PATIENCE) -> Any:
        try:
            if self.alive and not self._readable.poll(1000 * min(timeout, _LONGEST_WAIT)):
                raise self._ended(FaultKind.HANG, f"timed out after {timeout:g} s")
            reply = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._ended(FaultKind.ERROR, None) from None
        self._busy = False
        if "value" in reply:
            return reply["value"]
        reason, detail = (reply[key].encode(errors="replace").decode() for key in ("reason", "detail"))
        if reply["trouble"] == "foreign":
            raise AbreastError(
                f"{reason.partition(': ')[2]}, not from the revision's own build, so both sides could run the "
                "same code.\nMake install_command install it, or take that copy off the import path."
            )
        reason = " ".join(reason[:300].split())
        if reply["trouble"] == "skip":
            raise WorkerError(Fault(FaultKind.SKIP, reason or "the benchmark skips itself"))
        self._supervisor.check_room(reason)
        raise WorkerError(Fault(FaultKind.ERROR, reason, detail[-_LONGEST_DETAIL:]))

    def call(self, request: str, timeout: float = _PATIENCE, /, **arguments: Any) -> Any:
        self.send(request, **arguments)
        return self.receive(timeout)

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
        with contextlib.suppress(WorkerError):
            # After Ctrl-C it may be in the middle of a request, and the next reply would be to that one.
            if self.alive and self._dead_children and not self._busy:
                self._reap()
        self.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reap(self) -> list[int]:
        pids, self._dead_children = self._dead_children, []
        return list(self.call("reap", pids=pids))

    def _ended(self, trouble: FaultKind, reason: str | None) -> WorkerError:
        if not self.alive:
            return WorkerError(Fault(trouble, "its parent process died"))
        output = tail(self._log)
        self.close()
        self._supervisor.check_room()
        if reason is None:
            parent = self._parent
            reason = _death(parent._reap()[-1] if isinstance(parent, Worker) else parent.returncode)
        return WorkerError(Fault(trouble, reason, output))


def _death(status: int) -> str:
    if status >= 0:
        return f"the process exited with status {status}"
    name = signal.Signals(-status).name if -status in set(signal.Signals) else f"signal {-status}"
    return f"killed by {name}" + (", as happens when memory runs out" if name == "SIGKILL" else "")
