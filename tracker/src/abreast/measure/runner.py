"""The tracker's handle on the process that runs one side of one case."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from abreast.errors import Fault, WorkerError
from abreast.measure.process_pool import ProcessPool, Target
from abreast.measure.processes import Worker


@dataclass(eq=False)
class Runner:
    """After a fault, or once it has finished, it has no worker and further requests do nothing."""

    target: Target
    patience: float = 1.0
    """Multiplies the case's timeout, for requests that slow it down."""
    worker: Worker | None = None
    fault: Fault | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """The replies to `first_call` and `warm_up`."""
    blocks: list[Any] = field(default_factory=list)
    """The replies to `block`."""
    output: str = ""

    def start(self, stack: contextlib.ExitStack, pool: ProcessPool, spawn: bool) -> None:
        with self._noting_faults():
            self.worker = stack.enter_context(pool.worker(self.target, spawn))

    def send(self, request: str, **arguments: Any) -> None:
        if self.worker:
            if self._threaded:
                self.worker.signal(signal.SIGCONT)
            self.worker.send(request, **arguments)

    def receive(self) -> Any:
        if self.worker:
            with self._noting_faults():
                reply = self.worker.receive(self.patience * self.target.spec.timeout)
                if isinstance(reply, dict):
                    self.facts |= reply
                if self._threaded:  # The threads of an idle library may spin while the other side is timed.
                    self.worker.signal(signal.SIGSTOP)
                return reply
        return None

    def ask(self, request: str, **arguments: Any) -> Any:
        self.send(request, **arguments)
        return self.receive()

    def finish(self, keep_output: bool = False) -> None:
        """Let the suite end the case, which runs its teardown, and then end the process."""
        self.ask("finish")
        if self.worker:
            self.output = self.worker.output() if keep_output else ""
            self.worker.close()
            self.worker = None

    @property
    def _threaded(self) -> bool:
        return bool(self.facts.get("threads", 1) > 1 or self.facts.get("parallel"))

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            if self.worker:
                self.worker.close()
            self.fault, self.worker = error.fault, None
