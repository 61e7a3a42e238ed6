"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich import progress as bars
from rich.console import Console

from abreast.progress import Progress, ProgressCounts
from abreast.summary.words import plural

_SMOOTHING = 8.0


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
    first, interval = 3.0, 10.0
    """The seconds before a step's first line, and between its later ones."""

    def __init__(self) -> None:
        self._began = self._due = self._estimated = self._left = 0.0

    def step(self, text: str) -> None:
        self._restart()
        self.say(text)

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def advance(self, status: Callable[[], ProgressCounts]) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due, found = now + self.interval, status()
        text = f"{plural(found.samples, 'pair')} measured, {found.done:,} of {plural(found.cases, 'case')} decided"
        if found.seconds_left is not None:
            text += ", about {}:{:02} left".format(*divmod(round(self._steady(found.seconds_left, now)), 60))
        self._show(text)

    def _restart(self) -> None:
        self._began, self._estimated = time.monotonic(), 0.0
        self._due = self._began + self.first

    def _steady(self, estimate: float, now: float) -> float:
        """The time left, counting down. It moves towards a new estimate gradually, and rarely goes up."""
        if self._estimated:
            passed = now - self._estimated
            counted_down = max(0.0, self._left - passed)
            blended = counted_down + (estimate - counted_down) * min(1.0, passed / _SMOOTHING)
            estimate = blended if estimate > 2 * self._left + 5 else min(blended, self._left)
        self._estimated, self._left = now, max(1.0, estimate)
        return self._left

    def _show(self, text: str) -> None:
        self.say(text)


class _Bar(_Lines):
    first = interval = 0.25

    def __init__(self, bar: bars.Progress) -> None:
        super().__init__()
        self._bar, self._task = bar, bar.add_task("", total=None, status="")

    def step(self, text: str) -> None:
        self._restart()
        self._bar.update(self._task, description=text, completed=0, total=1, status="", refresh=True)

    def say(self, text: str) -> None:
        self._bar.console.print(text, markup=False, highlight=False)

    def _show(self, text: str) -> None:
        spent = time.monotonic() - self._began
        total = spent + (self._left if self._estimated else 60)
        self._bar.update(
            self._task, description="Measuring", completed=spent, total=total, status=text, refresh=True
        )
