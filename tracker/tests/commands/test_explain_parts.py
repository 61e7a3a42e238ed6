"""Matching code across the sides, and the profilers' arithmetic, without a real clock."""

import itertools
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from abreast.commands.explain import difference
from abreast.commands.explain.model import Explanation
from abreast.commands.explain.profiles import Cost, Turns
from abreast.commands.explain.sources import Sources, Tree
from abreast.model import Comparison, Revision
from abreast.render import explanation
from abreast.worker import line_clock, profiling, running


@pytest.fixture
def rows(tmp_path):
    """Ranks two sides, each given as its files and the seconds at each stack of "file:line"."""

    def rank(base, head, by=difference.by_line):
        trees, profiles = [], []
        for side, (files, times) in {"base": base, "head": head}.items():
            folder = tmp_path / side
            folder.mkdir()
            for name, text in files.items():
                (folder / name).write_text(text)
            trees.append(Tree({folder: ""}, [f"src/{name}" for name in files]))
            stacks = [[frame.split(":") for frame in stack.split()] for stack in times]
            keys = [tuple((str(folder / file), int(line), "f") for file, line in stack) for stack in stacks]
            profiles.append({key: Cost(time, 1) for key, time in zip(keys, times.values(), strict=True)})
        seen = [{frame[:2] for stack in profile for frame in stack} for profile in profiles]
        return [(r.where, r.seconds, r.touched) for r in by(profiles, Sources(trees, seen))]

    return rank


def test_a_function_renamed_and_moved_to_another_file_matches(rows):
    base = {"a.py": "def old(x):\n    y = x @ x\n    return y\n"}, {"a.py:2": 5}
    head = {"b.py": "\n\ndef new(x):\n    y = x @ x\n    return y\n"}, {"b.py:4": 5}
    assert rows(base, head) == [("src/b.py:4", 0, False)]


def test_an_edited_line_is_compared_with_its_old_form(rows):
    base = {"a.py": "def f(x):\n    return convolve(x, fast=True)\n"}, {"a.py:2": 5}
    head = {"a.py": "def f(x):\n\n    return convolve(x, fast=False)\n"}, {"a.py:3": 7}
    assert rows(base, head) == [("src/a.py:3", 2, True)]


def test_a_removed_line_is_not_mixed_with_the_line_that_took_its_number(rows):
    base = {"a.py": "def f(x):\n    check(x)\n    return x @ x\n"}, {"a.py:2": 1, "a.py:3": 5}
    head = {"a.py": "def f(x):\n    return x @ x\n"}, {"a.py:2": 5}
    assert rows(base, head) == [("src/a.py:2", 0, False), ("src/a.py:2", -1, True)]


def test_a_new_call_of_old_code_outranks_the_lines_that_it_calls(rows):
    old = "def g():\n    a()\n    b()\ndef f():\n    pass\n"
    head = {"a.py": old + "    g()\n"}, {"a.py:6 a.py:2": 3, "a.py:6 a.py:3": 2}
    assert rows(({"a.py": old}, {}), head)[:2] == [("src/a.py:6", 5, True), ("src/a.py:2", 3, False)]


def test_a_rewritten_call_is_blamed_only_for_the_rise(rows):
    old = "def g():\n    a()\ndef f():\n"
    base = {"a.py": old + "    g()\n"}, {"a.py:4 a.py:2": 10}
    head = {"a.py": old + "    result = wrapped(lambda: g())\n"}, {"a.py:4 a.py:2": 11}
    assert [seconds for _, seconds, _ in rows(base, head)] == [1, 1, 0]


def test_library_time_goes_to_the_line_that_called_it(rows):
    files = {"a.py": "def f(x):\n    return sort(x)\n"}
    sides = [(files, {"a.py:2 /site-packages/lib.py:0": seconds}) for seconds in (1, 4)]
    assert rows(*sides) == [("src/a.py:2", 3, False)]


def test_a_function_that_lost_its_decorator_is_marked(rows):
    body = "def f(x):\n    return x\n"
    sides = ({"a.py": "@cache\n" + body}, {}), ({"a.py": body}, {"a.py:1": 2})
    assert rows(*sides, difference.by_function) == [("src/a.py:1", 2, True)]


def test_the_profilers_own_time_and_an_interrupted_block_are_taken_out():
    def block(loops, interruption=0):
        return {"loop": Cost(loops * 1.1e-6, loops), "native": Cost(0.001 + 1e-6 + interruption, 1)}

    turns = Turns(([block(0)] * 4, [block(1000)] * 3 + [block(1000, 0.5)]), ([0.001], [0.0011]))
    base, head = turns.profiles(0.0021)
    assert head["loop"].seconds == pytest.approx(0.0001)
    assert head["native"].seconds == base["native"].seconds == pytest.approx(0.001)


def test_the_profilers_time_is_taken_from_the_caller_as_well_as_the_callee():
    base = {"caller": Cost(0.001, 1), "helper": Cost(0, 0)}
    head = {"caller": Cost(0.001 + 1000 * 1e-6, 1, 1000), "helper": Cost(1000 * 1.1e-6, 1000)}
    base, head = Turns(([base], [head]), ([0.001], [0.0011])).profiles(0.0021)
    assert head["caller"].seconds == pytest.approx(base["caller"].seconds, rel=0.01)
    assert head["helper"].seconds == pytest.approx(0.0001, rel=0.02)


def test_recursion_is_folded_and_exceptions_keep_the_stack(monkeypatch):
    def descend(depth):
        if not depth:
            raise KeyError
        descend(depth - 1)

    def work():
        try:
            descend(20)
        except KeyError:
            return

    monkeypatch.setattr(line_clock, "perf_counter", itertools.count().__next__)
    clock, before = line_clock.LineClock((__file__,)), sys.gettrace()
    with clock:
        work()
    counts = {tuple(line for _, line, _ in stack): count for stack, _, count in clock.rows()}
    outer, inner = work.__code__.co_firstlineno, descend.__code__.co_firstlineno
    assert counts[outer + 2, inner + 1] == 21
    assert counts[(outer + 4,)] == 1
    assert all(len(stack) <= 2 and stack[0] >= outer for stack in counts)
    assert sys.gettrace() is before


def test_two_casts_read_off_the_operators(monkeypatch):
    x = pytest.importorskip("torch").ones(4)
    subject = SimpleNamespace(function=lambda: x.double().float(), arguments=(), prepared=nullcontext)
    monkeypatch.setattr(running, "subject", subject, raising=False)
    counts = {key[0][2]: count for key, _, count in profiling.operators(3)}
    assert counts["aten::to"] == counts["aten::to > aten::copy_"] == 2


def test_only_what_stands_out_from_its_noise_is_ranked_and_changed_counts_are_shown():
    def pair(noisy):
        names = [(("~", 0, name),) for name in ("noisy", "steady", "property")]
        costs = [(10e-3, 1), (1e-3, 1), (0, 1265)], [(noisy, 1), (0.4e-3, 1), (0, 0)]
        blocks = [[{name: Cost(*cost) for name, cost in zip(names, side, strict=True)}] for side in costs]
        return Turns(tuple(blocks), ([11e-3], [noisy + 0.4e-3]))

    turns = Turns()
    for noisy in (8e-3, 10.5e-3, 8.6e-3):
        turns.add_pair(pair(noisy))
    sources = Sources([Tree({}, [])] * 2, [set(), set()])
    rows = difference.by_function(turns.profiles(20e-3), sources, turns.repeats(20e-3))
    assert max(rows, key=lambda row: abs(row.seconds)).what == "noisy"
    revision, case = Revision(commit="a" * 40), Comparison(benchmark="b", verdict="faster")
    [table] = explanation.tables(Explanation(base=revision, head=revision, case=case, functions=rows), 8)
    assert [(row.what, explanation.counts(row)) for row in table.rows] == [
        ("steady", "1"),
        ("property", "1,265 -> 0"),
    ]
    assert explanation.change(table.rows[1]) == "unclear"
