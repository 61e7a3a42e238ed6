"""Runs abreast, and brings on a fault at its Nth step: a change to a file, or a process started or ended."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from abreast.cli.application import application
from abreast.cli.main import main

STRUCK = "fault: struck"
EVENTS = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.link", "os.killpg", "subprocess.Popen"}


@dataclass
class Fault:
    kind: str = ""
    step: int = 0
    delay: float = 0
    """Seconds after that step, so as to land between two steps or in a child's work."""
    filler: Path | None = None
    spare: int = 0
    """The bytes that a full disk still has."""
    steps: int = 0

    def count(self, event, arguments):
        if event in EVENTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            self.steps += 1
            if self.steps == self.step and self.delay:
                signal.setitimer(signal.ITIMER_REAL, self.delay)
            elif self.steps == self.step:
                self.strike()

    def strike(self, *_):
        os.write(2, f"{STRUCK}\n".encode())
        if self.kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.kind == "ctrl-c":
            os.killpg(0, signal.SIGINT)
        else:
            with self.filler.open("wb", buffering=0) as filler:
                with contextlib.suppress(OSError):
                    while True:
                        filler.write(bytes(1 << 20))
                filler.truncate(max(0, filler.tell() - self.spare))


class Launch:
    """A command in a fork of this process, since its imports would take longer than its work."""

    def __init__(self, args, cwd, tmp, fault):
        application(args[:1])
        self._args, self._log = args, tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=(cwd, tmp, fault))
        self._process.start()

    def wait(self):
        self._process.join(100)
        self._process.kill()
        with self._log:
            self._log.seek(0)
            output = self._log.read()
        assert self._process.exitcode is not None, f"it hangs:\n{output}"
        assert "\nTraceback" not in "\n" + output, output
        return subprocess.CompletedProcess(self._args, self._process.exitcode, stderr=output)

    def _run(self, cwd, tmp, fault):
        os.setsid()
        os.chdir(cwd)
        os.environ["TMPDIR"] = tempfile.tempdir = str(tmp)
        for stream in (1, 2):
            os.dup2(self._log.fileno(), stream)
        sys.argv, sys.stdout, sys.stderr = ["abreast", *self._args], sys.__stdout__, sys.__stderr__
        sys.unraisablehook = sys.__unraisablehook__
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job has it ignored.
        signal.signal(signal.SIGALRM, fault.strike)
        sys.addaudithook(fault.count)
        try:
            main()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(f"steps: {fault.steps}", file=sys.stderr)
