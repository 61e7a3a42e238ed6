import math
import random

import pytest
from scipy import special
from simulation import LUCK, simulate

from abreast.model import Benchmark, Verdict
from abreast.stats import estimates
from abreast.stats.case_state import CaseState
from abreast.stats.readings import Reading
from abreast.stats.schedule import Schedule, TimeSpent
from abreast.stats.verdict import Rules, Sample, judge


def verdicts(trials):
    return [trial.outcome.verdict for trial in trials]


@pytest.mark.parametrize("noise", LUCK)
def test_the_lasting_interval_covers_the_truth_at_every_look_at_once(noise):
    rng, misses = random.Random(1), 0
    for _ in range(600):
        values = [LUCK[noise](rng) - LUCK[noise](rng) for _ in range(30)]
        looks = (estimates.across_pairs(values[:n]) for n in range(1, 31))
        misses += any(abs(look.mean) > look.sequential_margin(0.05) for look in looks)
    assert misses <= 0.05 * 600


@pytest.mark.parametrize("noise", LUCK)
@pytest.mark.parametrize("truth", [1.0, 1.03, 1.06])
def test_the_reported_intervals_cover_as_often_as_they_claim(noise, truth):
    found = [
        trial.outcome for trial in simulate(3, LUCK[noise], [truth] * 500, budget=2000) if trial.outcome.low
    ]
    assert sum(outcome.low <= truth <= outcome.high for outcome in found) >= 0.9 * len(found) > 400


@pytest.mark.parametrize("noise", LUCK)
def test_false_alarms_are_bounded_for_the_whole_run(noise):
    # A threshold near zero leaves the statistics alone to hold the rate; a lax rate keeps the test short.
    rules = Rules(threshold=1e-4, cases=10, false_alarms=0.1)
    runs = [simulate(seed, LUCK[noise], [1.0] * 10, rules, budget=40) for seed in range(80)]
    assert sum(Verdict.SLOWER in verdicts(run) for run in runs) <= 8


def test_two_state_luck_raises_no_alarm_among_2000_cases():
    found = verdicts(simulate(0, LUCK["two states"], [1.0] * 2000))
    assert Verdict.SLOWER not in found
    assert Verdict.FASTER not in found


@pytest.mark.parametrize("noise", ["normal", "heavy tails", "rare slow process"])
def test_six_percent_is_caught_and_nothing_else(noise):
    runs = [verdicts(simulate(seed, LUCK[noise], [1.06] * 5 + [1.0] * 115)) for seed in range(8)]
    assert sum(run[:5].count(Verdict.SLOWER) for run in runs) >= 38
    assert not any(Verdict.SLOWER in run[5:] for run in runs)


@pytest.mark.parametrize(("cases", "pairs"), [(1, 4), (120, 8), (2000, 10)])
def test_a_large_slowdown_is_settled_on_the_fewest_pairs(cases, pairs):
    rules = Rules(0.03, cases)
    [trial] = simulate(0, LUCK["normal"], [3.0], rules)
    assert trial.outcome.verdict is Verdict.SLOWER
    assert trial.outcome.pairs == rules.fewest_pairs == pairs


def test_a_budget_is_kept_and_goes_to_the_suspect():
    trials = simulate(0, LUCK["normal"], [1.0] * 49 + [2.0], budget=24)
    assert sum(trial.outcome.pairs for trial in trials) * 0.2 <= 24.001
    assert verdicts(trials)[49] is Verdict.SLOWER
    assert Verdict.INCONCLUSIVE in verdicts(trials) and Verdict.SLOWER not in verdicts(trials)[:49]


def test_an_undecided_case_says_what_was_ruled_out():
    samples = [Sample(1.0, math.exp(x)) for x in (-0.05, 0.05, 0.02, -0.03, 0.0, 0.04)]
    outcome = judge(samples, Benchmark(), Rules(0.03, 1)).outcome
    assert outcome.verdict is Verdict.INCONCLUSIVE
    assert f"to {outcome.high - 1:+.1%}" in outcome.reason


def test_every_verdict_agrees_with_its_interval():
    rng, seen = random.Random(2), set()
    for _ in range(3000):
        shift, spread = rng.gauss(0, 0.08), rng.choice([0.002, 0.02])
        samples = [Sample(1.0, math.exp(rng.gauss(shift, spread))) for _ in range(rng.randrange(4, 20))]
        found = judge(samples, Benchmark(), Rules(0.03, 100)).outcome
        seen.add(found.verdict)
        if found.verdict is Verdict.UNCHANGED:
            assert 0.97 <= found.low <= found.high <= 1.03
        elif found.verdict is Verdict.SLOWER:
            assert found.low > 1 and found.ratio > 1.03
        elif found.verdict is Verdict.FASTER:
            assert found.high < 1 and found.ratio < 1 / 1.03
        elif found.low is not None:
            assert not (found.low > 1 and found.ratio > 1.03)
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (0, 0, "unchanged"),
        (0, 5, "slower"),
        (5, 0, "faster"),
        (-10, -5, "slower"),
        (-10, -10.01, "unchanged"),
    ],
)
def test_values_not_above_zero_are_judged_by_difference(base, head, verdict):
    outcome = judge([Sample(base, head)] * 4, Benchmark(type="track"), Rules(0.03, 1)).outcome
    assert (outcome.verdict, outcome.ratio, outcome.base, outcome.head) == (verdict, None, base, head)


def test_a_peak_within_the_kernels_resolution_is_unchanged():
    outcome = judge([Sample(130_000, 520_000)] * 4, Benchmark(type="peakmemory"), Rules(0.03, 1)).outcome
    assert outcome.verdict is Verdict.UNCHANGED


@pytest.mark.parametrize(
    ("means", "verdict"),
    [([3, 3, 3, 3], "slower"), ([3, 1, 1, 1], "unchanged"), ([3, 1, 2, 1], "inconclusive")],
)
def test_a_few_slow_calls_count_unless_only_one_pair_has_them(means, verdict):
    trial = CaseState("stalls", Benchmark(), Rules(0.03, 1))
    for mean in means:
        trial.add(Reading(1.0, mean=1.0, long=True), Reading(1.0, mean=mean, long=True))
    assert trial.outcome.verdict == verdict


def test_a_noisy_suspect_is_followed_for_as_long_as_it_takes():
    def noisy(rng):
        return rng.gauss(0, 0.045)

    found = [simulate(seed, noisy, [1.06], Rules(0.03, 100)) for seed in range(10)]
    assert max(t.outcome.pairs for run in found for t in run if t.outcome.verdict is Verdict.SLOWER) > 40


@pytest.mark.parametrize("noise", ["normal", "heavy tails", "rare slow process"])
def test_a_slowdown_at_the_threshold_is_called_unchanged_at_most_one_time_in_twenty(noise):
    states = simulate(5, LUCK[noise], [1.03] * 1000, budget=3000)
    assert verdicts(states).count(Verdict.UNCHANGED) <= 0.05 * 1000


def test_cases_that_run_changed_code_need_fewer_pairs_and_the_allowance_stays_whole():
    states = simulate(0, LUCK["normal"], [3.0] * 4 + [1.0] * 496, reaching=range(2))
    assert [state.outcome.pairs for state in states[:4]] == [5, 5, 9, 9]
    assert sum(state.rules.alpha for state in states) == pytest.approx(0.01)


def test_a_budget_too_short_for_the_suite_goes_to_the_cases_that_run_changed_code():
    states = simulate(0, LUCK["normal"], [1.0] * 196 + [1.1] * 4, budget=50, reaching=range(196, 200))
    assert verdicts(states)[196:] == [Verdict.SLOWER] * 4


def test_cheap_cases_are_settled_before_costly_ones_get_the_rest():
    states = [CaseState(str(n), Benchmark(), Rules(0.03, 6)) for n in range(6)]
    costs = [TimeSpent([seconds]) for seconds in (3, 3, 3, 0.1, 0.1, 0.1)]
    for state in states:
        state.add(Reading(1.0), Reading(1.6))
    assert Schedule(states, costs, budget=30).next_round(9.3) == [3, 4, 5, 0]


def test_a_case_that_is_far_worse_in_every_pair_is_probably_slower_until_it_is_confirmed():
    def probable(*heads):
        return judge(
            [Sample(1.0, head) for head in heads], Benchmark(), Rules(0.03, 1)
        ).outcome.probably_slower

    assert probable(2.2) and probable(2.0, 2.1, 1.08)
    assert not probable(1.5, 0.9) and not probable(1.02, 1.04) and not probable(1.5, 1.5, 1.5, 1.5)


def test_an_estimate_carries_its_standard_error_and_level():
    outcome = judge(
        [Sample(1.0, math.exp(x)) for x in (-0.01, 0.01) * 2], Benchmark(), Rules(0.03, 1)
    ).outcome
    assert (outcome.standard_error, outcome.level) == (pytest.approx(0.01 / math.sqrt(3)), 0.9)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 9, 30, 399])
def test_students_quantile_is_scipys(freedom):
    assert estimates.student_quantile(freedom, 0.004) == pytest.approx(special.stdtrit(freedom, 0.998))


def test_a_slowdown_is_confirmed_even_when_the_budget_cannot_screen_the_whole_suite():
    states = simulate(0, LUCK["normal"], [1.1] + [1.0] * 999, budget=100, reaching=[0])
    assert (states[0].outcome.verdict, states[-1].outcome.unmeasured) == (Verdict.SLOWER, True)


def test_a_costly_first_pair_is_put_off_until_the_cheap_cases_have_had_their_turn():
    states = [CaseState(str(n), Benchmark(), Rules(0.03, 6)) for n in range(6)]
    costs = [TimeSpent() for _ in states]
    schedule = Schedule(states, costs, budget=80)
    assert (schedule.next_round(0), schedule.allowance(0, 0)) == (list(range(6)), 2)
    costs[0].attempts, costs[0].overran = [2], True
    for state, cost in zip(states[1:], costs[1:], strict=True):
        state.add(Reading(1.0), Reading(1.0))
        cost.attempts.append(0.1)
    assert schedule.next_round(3) == [1, 2, 3, 4, 5]
    for state in states[2:]:
        state.closed = True
    for value in (0.9, 1.1) * 5:
        states[1].add(Reading(1.0), Reading(value))
    assert sorted(schedule.next_round(5)) == [0, 1] and schedule.allowance(0, 5) > 20


def test_a_stall_that_comes_at_random_is_seldom_called_unchanged():
    """One call in fifty takes fifty times as long. A short pair makes 8 calls, and a long one 200."""
    rng, missed = random.Random(0), 0
    for _ in range(300):
        state = CaseState("stalls", Benchmark(), Rules(0.03, 1))
        while not state.closed and len(state.pairs) < 40:
            long = state.wants_long_pair
            calls = 200 if long else 8
            mean = 1 + 50 * sum(rng.random() < 0.02 for _ in range(calls)) / calls
            state.add(*(Reading(1.0, mean=each, calls=calls, long=long) for each in (1.0, mean)))
        missed += state.outcome.verdict is not Verdict.SLOWER
    assert missed <= 0.03 * 300


def test_a_stall_of_the_base_does_not_hide_that_every_typical_call_is_far_worse():
    state = CaseState("stalls", Benchmark(), Rules(0.03, 1))
    state.add(Reading(1.0, mean=1.0, calls=8), Reading(1.6, mean=1.6, calls=8))
    state.add(Reading(1.0, mean=1.5, calls=64, long=True), Reading(1.6, mean=1.6, calls=64, long=True))
    assert state.judged_on_means and state.outcome.probably_slower


def test_a_case_that_was_resumed_gets_one_pair_in_a_round():
    states = [CaseState(str(n), Benchmark(), Rules(0.03, 2)) for n in range(2)]
    states[0].add(Reading(1.0), Reading(2.0))
    assert Schedule(states, [TimeSpent(), TimeSpent()], budget=10).next_round(0) == [0, 1]
