"""Which cases get another pair of processes, and for how long. Time is passed in, so this has no clock."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from abreast.model import FEWEST_PAIRS
from abreast.stats.case_state import CaseState

SCREENING = FEWEST_PAIRS
MOST_PAIRS = 40

_SUSPECT = 0.75  # In thresholds. It is below 1, so that a real change is not dropped for a few lucky pairs.
_FIRST_BATCH = 32
_FIRST_TRY = 0.025  # The share of a budget that a case gets before it is known to be costly.
_MOST_WASTE = 0.2
_RESERVED = 0.5  # The share of the false-alarm allowance that goes to the cases that run changed code.


@dataclass
class TimeSpent:
    """How long one task's attempts have taken."""

    attempts: list[float] = field(default_factory=list)
    overran: bool = False
    """Its last attempt was stopped, because it took more time than it was allowed."""

    @property
    def typical(self) -> float:
        return statistics.median_low(self.attempts[-3:]) if self.attempts else 0.0


class Schedule:
    """Rounds of one pair for each open case. Cases are named by their place in `states`.

    Suspects and cases that run changed code go first, and cheap cases before costly ones. With a budget, a
    round holds only as many cases as the time left can decide. Without one, every case is screened, the
    cases still open get time in proportion, and suspects are followed up beyond that.
    """

    def __init__(self, states: Sequence[CaseState], costs: Sequence[TimeSpent], budget: float | None) -> None:
        self._states, self._costs, self._budget = states, costs, budget
        self.limit = math.inf if budget is None else budget
        self._deadline = budget
        self._waiting = len(states)

    def next_round(self, elapsed: float) -> list[int]:
        self._share_allowance()
        waiting = [index for index in self._open() if self.allowance(index, elapsed)]
        if any(self._is_early(index) for index in waiting):  # Cases that overran wait for the quicker ones.
            waiting = [index for index in waiting if not self._costs[index].overran]
        self._waiting = len(waiting)
        if self._deadline is None and all(len(self._states[i].pairs) >= SCREENING for i in waiting):
            self._deadline = _default_deadline(elapsed)
        needs = self.seconds_needed(elapsed)
        unseen = [index for index in waiting if not self._costs[index].attempts]
        waiting.sort(key=lambda index: (self._rank(index), needs[index]))
        if unseen and self._budget is not None:
            # The budget may end before all have been seen, so what has been found is followed up meanwhile.
            urgent = [index for index in waiting if self._rank(index) <= 1 and self._costs[index].attempts]
            return urgent + self._screening_order(unseen)[: self._batch(elapsed)]
        if unseen:
            return unseen
        if self._budget is None:
            return waiting
        # One case that is decided is worth more than several that are left open.
        chosen, left = list[int](), self._budget - elapsed
        for index in waiting:
            left -= needs[index]
            if left < 0 and len(chosen) > 1:
                break
            chosen.append(index)
        return chosen

    def allowance(self, index: int, elapsed: float) -> float:
        """The seconds that this case's next pair may take. Zero if it should not start."""
        state, cost = self._states[index], self._costs[index]
        if self._budget is not None:
            left = self._budget - elapsed
            if left <= 0 or left < cost.typical:
                return 0.0
            # A case that is costly, or hangs, must not starve the others. It gets more time at each try.
            if not cost.attempts and self._waiting > SCREENING and self._has_spare_time():
                return min(left, max(self._budget * _FIRST_TRY, 1.0))
            longest = max(cost.attempts[-1:], default=0.0)
            return min(left, max(self._budget / SCREENING, left / max(1, self._waiting), 4 * longest))
        if self._deadline is None or elapsed < self._deadline:
            return math.inf
        follow_up = 2 * self._deadline + 2 * cost.typical * state.rules.fewest_pairs
        moved = state.suspicion >= _SUSPECT or state.suspicion <= -1
        return math.inf if moved and elapsed < follow_up else 0.0

    def seconds_needed(self, elapsed: float) -> list[float]:
        """For each case, an estimate of the run's time that it would take to decide it."""
        typical = [cost.typical for cost in self._costs if cost.attempts and not cost.overran]
        unknown, scale = statistics.fmean(typical or [elapsed]), self.scale(elapsed)
        return [
            0.0 if state.closed else state.pairs_needed * (cost.typical or unknown) * scale
            for state, cost in zip(self._states, self._costs, strict=True)
        ]

    def scale(self, elapsed: float) -> float:
        """The run's seconds for each second of a pair. Imports add to that, and pairs that run at once divide it."""
        spent = sum(sum(cost.attempts) for cost in self._costs)
        return elapsed / spent if spent else 1.0

    def time_left(self, elapsed: float) -> float | None:
        """An estimate, for the progress bar."""
        if not any(cost.attempts for cost in self._costs):
            return None if self._budget is None else self._budget - elapsed
        needs = self.seconds_needed(elapsed)
        left = sum(needs[index] for index in self._open())
        return (
            left
            if self._deadline is None or elapsed > self._deadline
            else min(left, self._deadline - elapsed)
        )

    def _is_early(self, index: int) -> bool:
        """Whether this case keeps to its time, and has not yet had the pairs that a clear verdict takes."""
        state = self._states[index]
        return not self._costs[index].overran and len(state.pairs) < state.rules.fewest_pairs + 2

    def _has_spare_time(self) -> bool:
        """Stopping a costly case early wastes what it has done, so only a part of the budget may go that way."""
        return sum(cost.overran for cost in self._costs) * _FIRST_TRY < _MOST_WASTE

    def _open(self) -> list[int]:
        return [
            index
            for index, state in enumerate(self._states)
            if not state.closed and len(state.pairs) < self._most(state)
        ]

    def _most(self, state: CaseState) -> int:
        """A noisy case that looks worse is worth all the time there is."""
        return MOST_PAIRS if self._budget is None and state.suspicion < 1 else 10 * MOST_PAIRS

    def _rank(self, index: int) -> int:
        """Lower goes first."""
        state = self._states[index]
        if state.outcome.probably_slower or state.suspicion == math.inf:
            return 0
        if state.suspicion >= _SUSPECT:
            return 1 if state.changed_functions else 2
        return 2 if state.changed_functions else 3

    def _screening_order(self, unseen: list[int]) -> list[int]:
        """First the benchmarks that are known to run changed code. Then every other one's first case, and so on."""
        benchmarks = [state.name.partition("(")[0] for state in self._states]
        reaching = {
            name for name, state in zip(benchmarks, self._states, strict=True) if state.changed_functions
        }
        counts: Counter[str] = Counter()
        places = []
        for name in benchmarks:
            places.append((name not in reaching, counts[name]))
            counts[name] += 1
        return sorted(unseen, key=places.__getitem__)

    def _batch(self, elapsed: float) -> int:
        """How many new cases to take in one round: about as many as fit in a fifth of the time left."""
        seen = sum(bool(cost.attempts) for cost in self._costs)
        if not seen:
            return _FIRST_BATCH
        return max(_FIRST_BATCH // 4, round((self.limit - elapsed) / 5 * seen / elapsed))

    def _share_allowance(self) -> None:
        """Cases that run changed code get more of the false-alarm allowance, so they need fewer pairs.

        What a case runs does not depend on its timings, so the total for the run stays the same. A case that
        has not been traced counts as running changed code, so the shares never add up to more than the whole.
        """
        reaching = sum(state.changed_functions != [] for state in self._states)
        for state in self._states:
            extra = len(self._states) / reaching * (state.changed_functions != []) if reaching else 1.0
            share = 1 - _RESERVED + _RESERVED * extra
            if share != state.rules.share:
                state.rules = replace(state.rules, share=share)


def _default_deadline(screening: float) -> float:
    """Four times the screening, while that stays between ten seconds and about two minutes."""
    return max(10.0, min(4 * screening, 130.0), 1.4 * screening)
