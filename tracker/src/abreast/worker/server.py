"""Answers the tracker's requests on a socket of its own, so that a benchmark's output cannot disturb them."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import json
import os
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any

_LONGEST_LOG = 1 << 20
_SKIPS = ("Skip", "SkipNotImplemented", "Skipped", "XFailed")  # Ours, asv's, and two of pytest's.
_FAULTS = dict.fromkeys(_SKIPS, "skip") | {"ForeignImportError": "foreign"}


class ForeignImportError(BaseException):
    """The project was imported from outside this side's build."""


class Server:
    def __init__(self, handle: int) -> None:
        global current
        current = self
        self.connection = Connection(handle)
        self.forking = False
        os.set_inheritable(handle, False)
        os.register_at_fork(after_in_child=self._leave)
        faulthandler.enable()

    def _leave(self) -> None:
        # A child that kept the socket open would hide this process's death from the tracker.
        if not self.forking:
            self.connection.close()

    def serve_until(self, last: str) -> None:
        """Answer the request in progress, then serve others until one is named `last`.

        The reply to that one is whatever the request in progress goes on to return or raise.
        """
        self.connection.send_bytes(b'{"value": null}')
        self.serve(last)

    def serve(self, last: str | None = None) -> None:
        while True:
            try:
                name, arguments = json.loads(self.connection.recv_bytes())
            except (EOFError, OSError):
                os._exit(0)
            if name == last:
                return
            reply = self._answer(name, arguments)
            if self.connection.closed:  # The benchmark forked, and this is its child.
                os._exit(0)
            with contextlib.suppress(Exception):
                sys.stdout.flush()
                if os.fstat(1).st_size > _LONGEST_LOG:
                    os.ftruncate(1, 0)
            self.connection.send_bytes(json.dumps(reply).encode())

    def _answer(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A request names a method of this class, or `module.function` in this package. A leading dot goes up one."""
        module, _, function = name.rpartition(".")
        try:
            owner = _module(module) if module else self
            return {"value": getattr(owner, function)(**arguments)}
        except BaseException as error:
            kind = _FAULTS.get(type(error).__name__, "error")
            return (
                {"fault": kind} | describe_error(error) | ({"reason": str(error)} if kind == "skip" else {})
            )

    def fork(self, log: str) -> int | None:
        """Start a copy of this process that serves the socket sent next. The copy replies on that socket."""
        with socket.socket(fileno=os.dup(self.connection.fileno())) as channel:
            channel.setblocking(True)  # A library's setdefaulttimeout would make the connection non-blocking.
            [handle] = socket.recv_fds(channel, 1, 1)[1]
        self.forking = True
        child = os.fork()
        self.forking = False
        if child:
            os.close(handle)
            os.setpgid(child, child)
            return child
        self.connection.close()
        self.connection = Connection(handle)
        os.set_inheritable(handle, False)
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        return None

    def reap(self, pids: list[int]) -> list[int]:
        return [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]


current: Server


@functools.cache
def _module(name: str) -> object:
    return importlib.import_module(f".{name}", __package__)


def describe_error(error: BaseException) -> dict[str, str]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
    last = traceback.format_exception_only(type(error), error)
    detail = "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames), *last])
    return {"reason": f"{type(error).__name__}: {error}", "detail": detail}


def _is_users(filename: str) -> bool:
    tracker = __file__.rpartition("/worker/")[0] + "/"
    return not any(
        part in filename for part in (tracker, "/asv_runner/", "/_pytest/", "importlib", "/cProfile.py")
    )
