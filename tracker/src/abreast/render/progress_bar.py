"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from abreast.progress import Progress


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[status]}"),
    )
    # No refresh thread: it would run during the timed calls.
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        yield _Bar(bar)


class _Lines(Progress):
    interval = 10.0

    def __init__(self) -> None:
        self._shown = time.monotonic()

    def step(self, text: str) -> None:
        self.say(text)

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def advance(self, settled: int, total: int, left: Callable[[], float | None]) -> None:
        if time.monotonic() - self._shown >= self.interval:
            self._shown, seconds = time.monotonic(), left()
            to_go = "" if seconds is None else ", about {}:{:02} left".format(*divmod(round(seconds), 60))
            self._show(f"{settled} of {total} cases settled{to_go}", seconds)

    def _show(self, status: str, left: float | None) -> None:
        self.say(status)


class _Bar(_Lines):
    interval = 0.25

    def __init__(self, bar: bars.Progress) -> None:
        super().__init__()
        self._bar, self._task, self._began = bar, bar.add_task("", total=None, status=""), time.monotonic()

    def step(self, text: str) -> None:
        self._began = time.monotonic()
        self._bar.update(self._task, description=text, completed=0, total=1, status="", refresh=True)

    def say(self, text: str) -> None:
        self._bar.console.print(text, markup=False, highlight=False)

    def _show(self, status: str, left: float | None) -> None:
        spent = time.monotonic() - self._began
        total = spent + (left or 0) + 0.1
        self._bar.update(
            self._task, description="Measuring", completed=spent, total=total, status=status, refresh=True
        )
