"""Whole comparisons on made-up samples: the real schedule and verdicts, with no processes and no clock."""

import math
import random

from abreast.model import Benchmark
from abreast.stats.case_state import CaseState, Reading
from abreast.stats.schedule import Schedule
from abreast.stats.verdict import Rules


def _heavy(rng):
    return 0.01 * rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1, 1))  # Student's t, 2 degrees of freedom


# The log of the factor by which one process is slower than its code deserves.
LUCK = {
    "normal": lambda rng: rng.gauss(0, 0.014),
    "heavy tails": _heavy,
    "rare slow process": lambda rng: rng.gauss(0, 0.007) + (0.2 if rng.random() < 0.05 else 0),
    "two states": lambda rng: rng.gauss(0, 0.001) + rng.choice((0, 0.2)),
}


def simulate(seed, luck, changes, rules=None, budget=None):
    """A trial for each true ratio in `changes`. Each pair takes a fifth of a second."""
    rng = random.Random(seed)
    rules = rules or Rules(0.03, len(changes))
    trials = [CaseState(str(index), Benchmark(), rules) for index in range(len(changes))]
    schedule, now, drift = Schedule(trials, budget), 0.0, 0.0
    while waiting := schedule.next_round(now):
        for trial in waiting:
            if schedule.allows(trial, now):
                drift = 0.98 * drift + rng.gauss(0, 0.05)
                base, head = (math.exp(drift + luck(rng)) for _ in range(2))
                trial.add(Reading(base), Reading(head * changes[int(trial.name)]))
                trial.seconds += 0.2
                now += 0.2
    return trials
