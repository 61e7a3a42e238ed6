import random

import numpy as np
import pytest

from abreast.model import Benchmark, Verdict
from abreast.stats.answers import Answer
from abreast.stats.case_state import CaseState
from abreast.stats.readings import Reading
from abreast.stats.verdict import Rules
from abreast.worker import memory
from abreast.worker.fingerprint import fingerprint

BIG = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)


def answer(value):
    return Answer(**fingerprint(value))


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


SAME = {
    "rounding in float32": (BIG, BIG * np.float32(1 + 1e-5) + np.float32(1e-5)),
    "rounding in float16": (BIG.astype(np.float16), (BIG * 1.002).astype(np.float16)),
    "a wider dtype": (BIG, BIG.astype(np.float64)),
    "memory order": (BIG, np.asfortranarray(BIG)),
    "NaN in the same place": (changed(BIG, 3, np.nan), changed(BIG, 3, np.nan)),
    "order of summation": (0.1 + 0.2 + 0.3, 0.3 + 0.2 + 0.1),
    "order of keys": ({"a": 1, "b": [2.0]}, {"b": (2.0,), "a": 1}),
    "objects that cannot be compared": (object(), object()),
    "an integer that became a float": ([3, np.arange(9)], [3.0, np.arange(9.0)]),
    "a list that became an array": ([1.0, 2.0], np.array([1.0, 2.0])),
    "a scalar of numpy's": (np.float32(0.1), 0.1),
    "numpy's integers": (np.int32(7), 7),
}
DIFFERENT = {
    "one element": (BIG, changed(BIG, (7, 9), 3.0)),
    "a transpose": (BIG, BIG.T),
    "rows in another order": (BIG, BIG[::-1]),
    "a shape": (BIG, BIG.reshape(-1)),
    "one percent": (BIG, BIG * np.float32(1.01)),
    "a NaN": (BIG, changed(BIG, (0, 0), np.nan)),
    "the sign of infinity": (np.array([np.inf]), np.array([-np.inf])),
    "an integer, by one": (np.arange(10**5), changed(np.arange(10**5), 5, 6)),
    "a long list's end": ([0.5] * 9999 + [1.0], [0.5] * 9999 + [2.0]),
    "text": ("a", "b"),
    "nothing": ([1], None),
    "nothing, for an object": (object(), None),
    "zero for a sum": (12.5, 0),
    "a huge integer": (10**5000, 10**5000 + 1),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_answer_agrees(name):
    assert answer(SAME[name][0]).agrees(answer(SAME[name][1]))


@pytest.mark.parametrize("name", DIFFERENT)
def test_another_answer_differs(name):
    assert not answer(DIFFERENT[name][0]).agrees(answer(DIFFERENT[name][1]))


def test_tensors_get_their_own_dtypes_tolerance():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(BIG)
    assert answer(x.bfloat16()).agrees(answer((x * 1.01).bfloat16()))
    assert not answer(x).agrees(answer(x * 1.01))


def test_a_value_that_contains_itself_is_fingerprinted():
    loop = []
    loop += [loop, loop]
    assert not answer(loop).agrees(answer([]))


def test_coin_tosses_are_not_called_wrong():
    rng, wrong = random.Random(0), 0
    for _ in range(300):
        trial = CaseState("coin", Benchmark(), Rules(0.03, 100))
        while not trial.closed:
            tosses = [answer(rng.random() < 0.5) if trial.wants_answers else None for _ in range(2)]
            trial.add(*(Reading(1.0, toss) for toss in tosses))
        wrong += trial.outcome.verdict is Verdict.WRONG
    assert wrong == 0


def test_memory_is_seen_where_the_peak_cannot_be_reset():
    assert memory.traced_growth(lambda: bytearray(20_000_000)) >= 20_000_000
