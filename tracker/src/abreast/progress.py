"""How long-running work tells the user where it is."""

from collections.abc import Callable
from typing import NamedTuple


class ProgressCounts(NamedTuple):
    done: int
    cases: int
    samples: int
    seconds_left: float | None


class Progress:
    """Says nothing. The terminal's subclasses do."""

    def step(self, text: str) -> None:
        """Something of unknown length begins."""

    def advance(self, status: Callable[[], ProgressCounts]) -> None:
        """Measuring has moved on. `status` takes time to work out, so it is called only when it will be shown."""

    def say(self, text: str) -> None:
        """A line that stays."""
