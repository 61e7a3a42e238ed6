"""The search, on simulated histories whose noisy pairs go through the real verdict rules."""

import math
import random

import pytest

from abreast.commands.bisect.model import Probe
from abreast.commands.bisect.search import Search
from abreast.model import Benchmark
from abreast.stats.case_state import CaseState
from abreast.stats.readings import Reading
from abreast.stats.verdict import Rules

LINE = [str(index) for index in range(65)]


def search(steps, seed, broken=(), noise=0.015, lie=None):
    """The steps found, and the number of comparisons. The comparison numbered `lie` gets it backwards."""
    rng, made = random.Random(seed), []

    def compare(older, newer, threshold):
        made.append(newer)
        if int(newer) in broken:
            return Probe(verdict="skipped", older=older, newer=newer, unusable=newer)
        ratio = math.prod(size for at, size in steps.items() if int(older) < at <= int(newer))
        if len(made) == lie:
            ratio = math.prod(steps.values()) / ratio
        trial = CaseState("case", Benchmark(), Rules(threshold, 1))
        while not trial.closed and len(trial.samples) < 60:
            trial.add(Reading(1.0), Reading(ratio * math.exp(rng.gauss(0, noise))))
        worsening = trial.suspicion * math.log1p(threshold)
        return Probe(**dict(trial.outcome), older=older, newer=newer, worsening=worsening)

    return Search(compare, lambda *_: [], 0.03).steps(LINE, compare("0", "64", 0.03)), len(made)


def test_a_small_step_is_found_at_every_position_in_about_eight_comparisons():
    tries = {at: search({at: 1.08}, at, noise=0.025) for at in range(1, 65)}
    assert sum([s.suspects for s in steps] == [[str(at)]] for at, (steps, _) in tries.items()) >= 61
    assert sum(count for _, count in tries.values()) / 64 < 8.5


@pytest.mark.parametrize("lie", range(2, 8))
def test_a_wrong_turn_is_undone(lie):
    steps, _ = search({23: 1.08}, 0, lie=lie)
    assert [step.suspects for step in steps] == [["23"]]


def test_a_run_of_broken_commits_is_stepped_over_without_trying_each():
    steps, count = search({50: 1.08}, 0, broken=range(15, 45))
    assert [step.suspects for step in steps] == [["50"]]
    assert count < 20


def test_a_culprit_among_broken_commits_gives_exactly_its_suspects():
    [step], _ = search({31: 1.08}, 0, broken=range(30, 34))
    assert step.hidden
    assert step.suspects == ["30", "31", "32", "33", "34"]


def test_each_of_several_steps_is_found():
    steps, _ = search({9: 1.1, 30: 1.2, 55: 1.1}, 0)
    assert [step.suspects for step in steps] == [["9"], ["30"], ["55"]]


@pytest.mark.parametrize("seed", range(5))
def test_creep_is_a_range_and_blames_no_commit(seed):
    [step], _ = search(dict.fromkeys(range(20, 30), 1.01), seed)
    assert not step.hidden
    assert set(map(str, range(22, 28))) <= set(step.suspects)
