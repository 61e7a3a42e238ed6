"""How long-running work tells the user where it is."""

from collections.abc import Callable


class Progress:
    """Says nothing. The terminal's subclasses do."""

    def step(self, text: str) -> None:
        """Something of unknown length begins."""

    def advance(self, settled: int, total: int, left: Callable[[], float | None]) -> None:
        """A pair was measured. `left` estimates the seconds to go."""

    def say(self, text: str) -> None:
        """A line that stays."""
