"""How long-running work tells the user where it is."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Says nothing. The terminal's subclasses do."""

    def step(self, text: str) -> None:
        """Something of unknown length begins."""

    def advance(self, settled: int, total: int, left: Callable[[], float | None]) -> None:
        """A pair was measured. `left` estimates the seconds to go."""

    def say(self, text: str) -> None:
        """A line that stays."""

    def track(self, items: Sequence[T], per_case: int = 1) -> Iterator[T]:
        """Advances after each item, for work whose amount is known. Each case has `per_case` of the items."""
        start = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            left = (time.monotonic() - start) * (len(items) / done - 1)
            self.advance(done // per_case, len(items) // per_case, partial(float, left))
