"""Which cases get another pair of processes. Time is passed in, so this has no clock."""

from collections.abc import Sequence

from abreast.stats import estimates
from abreast.stats.case_state import CaseState

SCREENING = estimates.FEWEST
MOST_PAIRS = 40

_SUSPECT = 0.75  # In thresholds. Below 1, so that a real change is not dropped for a few lucky pairs.


class Schedule:
    """Rounds of one pair for each open case, the suspects first.

    With a budget, that is all the time there is. Without one, every case is screened, the cases still
    open get time in proportion, and suspects are followed up beyond that.
    """

    def __init__(self, trials: Sequence[CaseState], budget: float | None) -> None:
        self._trials = trials
        self._budget = budget
        self._deadline = budget

    def next_round(self, elapsed: float) -> list[CaseState]:
        waiting = [trial for trial in self._open() if self.allows(trial, elapsed)]
        if self._deadline is None and all(len(trial.samples) >= SCREENING for trial in waiting):
            self._deadline = _default_deadline(elapsed)
        waiting.sort(key=lambda trial: -max(trial.suspicion, _SUSPECT))
        if self._budget is not None and all(len(trial.samples) > 1 for trial in waiting):
            suspects = [trial for trial in waiting if trial.suspicion >= _SUSPECT]
            after_round = self._budget - elapsed - sum(map(_cost, waiting))
            if suspects and after_round < sum(_cost(trial) * _to_confirm(trial) for trial in suspects):
                return _worst(suspects, self._budget - elapsed)
        return waiting

    def allows(self, trial: CaseState, elapsed: float) -> bool:
        if self._budget is not None:
            return elapsed + _cost(trial) <= self._budget
        if self._deadline is None or elapsed < self._deadline:
            return True
        return (
            trial.suspicion >= _SUSPECT or trial.suspicion <= -1
        ) and elapsed < 2 * self._deadline + 2 * _cost(trial) * trial.rules.fewest_pairs

    def time_left(self, elapsed: float) -> float | None:
        """An estimate, for the progress bar."""
        measured = [_cost(trial) for trial in self._trials if trial.samples]
        if not measured:
            return None
        typical = sum(measured) / len(measured)
        left = sum((_cost(t) or typical) * max(SCREENING + 3 - len(t.samples), 4) for t in self._open())
        return (
            left
            if self._deadline is None or elapsed > self._deadline
            else min(left, self._deadline - elapsed)
        )

    def _open(self) -> list[CaseState]:
        return [
            trial for trial in self._trials if not trial.closed and len(trial.samples) < self._most(trial)
        ]

    def _most(self, trial: CaseState) -> int:
        """A noisy case that looks worse is worth all the time there is."""
        return MOST_PAIRS if self._budget is None and trial.suspicion < 1 else 10 * MOST_PAIRS


def _default_deadline(screening: float) -> float:
    """Four times the screening, while that stays between ten seconds and about two minutes."""
    return max(10.0, min(4 * screening, 130.0), 1.4 * screening)


def _cost(trial: CaseState) -> float:
    return trial.seconds / len(trial.samples) if trial.samples else 0.0


def _to_confirm(trial: CaseState) -> int:
    return max(trial.rules.fewest_pairs - len(trial.samples), 3)


def _worst(suspects: Sequence[CaseState], seconds: float) -> list[CaseState]:
    """As many suspects as the time can confirm: one settled is worth more than several left open."""
    chosen: list[CaseState] = []
    for trial in suspects:
        seconds -= _cost(trial) * _to_confirm(trial)
        if chosen and seconds < 0:
            break
        chosen.append(trial)
    return chosen
