"""How the processes of one case are started. The options are learnt from its first pair and its failures."""

from dataclasses import dataclass


class NeedsWholeMachine(Exception):
    """The case turned out to use several cores, a GPU or much memory, while other cases were running."""


@dataclass
class LaunchOptions:
    alone: bool = False
    """No other case runs at the same time."""
    one_at_a_time: bool = False
    """One side ends before the other starts, as when they cannot share a lock or a port."""
    spawn: bool = False
    """Each process imports all its libraries itself, in place of being forked with them loaded."""
    warm_up_together: bool = False
    reuse_setup: bool | None = None
    """Whether one setup may serve all the calls of a process. None until that has been looked into."""
    more_calls: bool | None = None
    """Whether a process makes more calls than the case declares. None until the case has said if it may."""
    pace: float = 0.0
    """The seconds that one call took in the last pair, with its setup."""
    beside: int = 0
    """How many other cases may be running at this moment."""

    def make_safer(self, all_failed: bool) -> bool:
        """After a failure, rule out the causes that lie with us. Returns whether anything was left to rule out.

        Where every side failed, the cause may be the fork. Where one did, it may be the other being there.
        """
        if self.more_calls:
            self.more_calls = False
            return True
        before = (self.one_at_a_time, self.spawn, self.beside)
        self.alone, self.warm_up_together, self.reuse_setup = True, False, False
        self.spawn |= all_failed
        self.one_at_a_time |= not all_failed
        return before != (self.one_at_a_time, self.spawn, 0)
