"""Whole comparisons on made-up samples: the real schedule and verdicts, with no processes and no clock."""

import math
import random

from abreast.model import Benchmark
from abreast.stats.case_state import CaseState
from abreast.stats.readings import Reading
from abreast.stats.schedule import Schedule, TimeSpent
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


def simulate(seed, luck, changes, rules=None, budget=None, reaching=None):
    """The final state of a case for each true ratio in `changes`. Each pair takes a fifth of a second.

    The machine drifts, and it does so between the two sides of a pair too, which come in random order.
    `reaching` holds the cases that run changed code, where that is known.
    """
    rng = random.Random(seed)
    rules = rules or Rules(0.03, len(changes))
    states = [CaseState(str(index), Benchmark(), rules) for index in range(len(changes))]
    costs = [TimeSpent() for _ in states]
    schedule, now, drift = Schedule(states, costs, budget), 0.0, 0.0
    while waiting := schedule.next_round(now):
        for index in waiting:
            if schedule.allowance(index, now):
                drift = 0.98 * drift + rng.gauss(0, 0.05)
                drifts = rng.sample([drift, drift + rng.gauss(0.002, 0.003)], 2)
                base, head = (math.exp(each + luck(rng)) for each in drifts)
                states[index].add(Reading(base), Reading(head * changes[index]))
                if reaching is not None:
                    states[index].changed_functions = ["f"] * (index in reaching)
                costs[index].attempts.append(0.2)
                now += 0.2
    return states
