"""One sample: a new process for each side of a case, the two taking turns on the same core."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from abreast.errors import Fault
from abreast.measure import cores
from abreast.measure.launch import LaunchOptions, NeedsWholeMachine
from abreast.measure.process_pool import ProcessPool, Target
from abreast.measure.runner import Runner
from abreast.stats import estimates
from abreast.stats.answers import Answer
from abreast.stats.readings import Reading

_BLOCK = 0.0004  # The machine's speed changes within milliseconds, so short turns cancel more of it.
_LONGEST_BLOCK = 0.02
_LEAD_IN = 3  # A block of this many calls can afford one more before it, to refill the caches.
_FEWEST_TURNS = 8
_LEAST_TIME = 0.03
_QUICK_START = 0.25
_COSTLY_SETUP = 0.005


@dataclass(frozen=True)
class Plan:
    """What is wanted from one pair."""

    answers: bool = False
    trace: bool = False
    """Note which functions the first call runs, in place of timing that call."""
    keep_output: bool = False
    precision: float = 0.005
    """A pair may stop at this standard error, where the luck of its processes outweighs what more turns add."""
    long_seconds: float = 0.0
    """If not zero, this is a long pair, which takes turns for at least this long."""
    long_calls: int = 0
    """It also goes on until each side has made this many calls, as far as they fit in `longest` seconds."""
    longest: float = 0.0


def measure(pool: ProcessPool, targets: Sequence[Target], launch: LaunchOptions, plan: Plan) -> list[Runner]:
    """Run one or two targets to the end. `readings` gives their results."""
    runners = [Runner(target) for target in targets]
    for group in groups(runners, launch):
        began = time.perf_counter()
        with warmed_up(pool, group, launch, plan):
            if timed := [runner for runner in group if runner.worker and _is_timed(runner)]:
                _take_turns(timed, plan, start_up=time.perf_counter() - began)
    return runners


def groups(runners: Sequence[Runner], launch: LaunchOptions) -> list[list[Runner]]:
    """The runners that are alive at the same time, in random order."""
    order = random.sample(runners, len(runners))
    return [[runner] for runner in order] if launch.one_at_a_time else [order]


@contextlib.contextmanager
def warmed_up(
    pool: ProcessPool, runners: Sequence[Runner], launch: LaunchOptions, plan: Plan
) -> Iterator[None]:
    """Start the processes, make their first calls, and put them on one core. They are ended afterwards."""
    began = time.perf_counter()
    with contextlib.ExitStack() as stack:
        for batch in [runners] if launch.warm_up_together else [[runner] for runner in runners]:
            for runner in batch:
                runner.start(stack, pool, launch.spawn)
                runner.send(
                    "running.first_call",
                    answer=plan.answers,
                    trace=plan.trace,
                    reuse_setup=bool(launch.reuse_setup),
                )
            for runner in batch:
                runner.receive()
                if runner.worker and not _is_timed(runner):  # It has its value, and may hold much memory.
                    runner.ask("running.warm_up", reuse_setup=False, known_pace=0.0)
                    runner.finish(plan.keep_output)
        alive = [runner for runner in runners if runner.worker]
        if launch.reuse_setup is None and alive:
            launch.reuse_setup = len(alive) == len(runners) and _can_reuse_setup(alive)
        if launch.more_calls is None and alive:
            launch.more_calls = all(runner.facts["may_call_more"] for runner in alive)
        allowed = {"reuse_setup": bool(launch.reuse_setup), "more_calls": bool(launch.more_calls)}
        for runner in alive:
            runner.ask("running.warm_up", **allowed, known_pace=launch.pace)
        _learn(runners, launch, start_up=time.perf_counter() - began)
        pids = [runner.worker.pid for runner in runners if runner.worker]
        parallel = any(runner.facts.get("parallel") for runner in runners)
        # The core that a worker has just run on is one that the system found free.
        with cores.pinned(pids, None if parallel or not pids else alive[-1].facts.get("core")):
            yield
        for runner in runners:
            runner.finish(plan.keep_output)


def _is_timed(runner: Runner) -> bool:
    return "value" not in runner.facts and "timing" not in runner.facts


def _can_reuse_setup(runners: Sequence[Runner]) -> bool:
    """Only a setup that takes far longer than the call is worth the check, and both sides must pass it."""
    costly = any(
        runner.facts["repeats_setup"] and runner.facts["setup"] > max(_COSTLY_SETUP, 4 * runner.facts["call"])
        for runner in runners
    )
    return costly and all(runner.ask("running.setup_is_reusable") for runner in runners)


def _learn(runners: Sequence[Runner], launch: LaunchOptions, start_up: float) -> None:
    facts = [runner.facts for runner in runners if not runner.fault]
    heavy = any(
        f["parallel"] or f["gpu"] or 4 * (launch.beside + 1) * f["memory"] > cores.memory() for f in facts
    )
    launch.alone |= heavy
    launch.one_at_a_time |= any(not _is_timed(runner) for runner in runners)
    launch.pace = min((f["pace"] for f in facts), default=0.0)
    launch.warm_up_together = len(facts) == len(runners) and start_up < _QUICK_START and not launch.alone
    if heavy and launch.beside:
        raise NeedsWholeMachine


def _take_turns(runners: list[Runner], plan: Plan, start_up: float) -> None:
    paces = [runner.facts["pace"] for runner in runners]
    # A block starts with cold caches, so only blocks of the same number of calls can be compared.
    number = max(1, round(min(_BLOCK / min(paces), _LONGEST_BLOCK / max(paces))))
    turns = math.inf
    if limits := [r.facts["calls_left"] for r in runners if r.facts["calls_left"] is not None]:
        number, turns = max(1, min(number, min(limits) // _FEWEST_TURNS, _LEAD_IN - 1)), min(limits)
    elif plan.long_seconds:
        _even_out_calls(runners)
    deadline = time.perf_counter() + (plan.long_seconds or max(_LEAST_TIME, min(start_up, 1.0)))
    # The pace is that of an undisturbed call, so a busy machine does not cut the number of calls.
    fewest_turns = min(plan.long_calls, plan.longest / sum(paces)) / (number + (number >= _LEAD_IN))
    while runners and number * (len(runners[0].blocks) + 1) <= turns:
        for runner in runners:  # Strictly in turn, so that every block finds the caches equally cold.
            if block := runner.ask("running.block", number=number, lead_in=number >= _LEAD_IN):
                runner.blocks.append(Block(number, *block))
        runners = [runner for runner in runners if runner.worker]
        if runners and len(runners[0].blocks) < fewest_turns:
            continue
        if time.perf_counter() > deadline or (not plan.long_seconds and _is_precise(runners, plan.precision)):
            return


def _even_out_calls(runners: Sequence[Runner]) -> None:
    """The warm-ups made different numbers of calls. A cost that comes at every Nth call must hit both sides alike."""
    most = max(runner.facts["calls"] for runner in runners)
    for runner in runners:
        missing = most - runner.facts["calls"]
        if 0 < missing * runner.facts["pace"] < _LONGEST_BLOCK:
            runner.ask("running.block", number=missing, lead_in=False)


@dataclass(frozen=True)
class Block:
    """One turn. Each timing is the seconds by the wall clock, then those on the core, or None after a wait."""

    number: int
    lead_in: list[Any]
    calls: list[Any]
    setup_seconds: float


def _clock(runners: Sequence[Runner]) -> int:
    """Which of a timing's two times to use. The choice holds for every block of both sides."""
    timings = [timing for r in runners for block in r.blocks for timing in (block.lead_in, block.calls)]
    timings += [r.facts["timing"] for r in runners if "timing" in r.facts]
    return int(
        all(r.facts["cpu_clock"] for r in runners) and all(timing[1] is not None for timing in timings)
    )


def _log_ratios(runners: Sequence[Runner], clock: int) -> list[float]:
    """Empty where there is one side, or where a coarse timer gave a block no time at all."""
    if len(runners) != 2:
        return []
    turns = list(zip(*([block.calls[clock] for block in runner.blocks] for runner in runners), strict=True))
    return [math.log(head / base) for base, head in turns] if all(min(turn) > 0 for turn in turns) else []


def _is_precise(runners: Sequence[Runner], precision: float) -> bool:
    if not runners or len(runners[0].blocks) % _FEWEST_TURNS:
        return False
    ratios = _log_ratios(runners, _clock(runners))
    return not ratios or estimates.within_pair(ratios).error < precision


def readings(runners: Sequence[Runner], launch: LaunchOptions, plan: Plan) -> list[Reading | Fault]:
    sound = [runner for runner in runners if not runner.fault]
    clock = _clock(sound)
    firsts = [runner.facts["first"] for runner in sound if "first" in runner.facts]
    first_clock = int(
        all(runner.facts["cpu_clock"] for runner in sound) and all(None not in f for f in firsts)
    )
    values = [runner.fault or _typical(runner, clock) for runner in runners]
    took_turns = len(sound) == 2 and not launch.one_at_a_time
    if took_turns and (ratios := _log_ratios(runners, clock)):
        # The ratio within each turn cancels the machine's drift, which two medians would keep.
        values[1] = _typical(runners[0], clock) * math.exp(estimates.within_pair(ratios).mean)
    found: list[Reading | Fault] = []
    for runner, value in zip(runners, values, strict=True):
        if isinstance(value, Fault):
            found.append(value)
            continue
        facts = runner.facts
        calls = sum(block.number + (block.number >= _LEAD_IN) for block in runner.blocks)
        total = sum(block.lead_in[clock] + block.calls[clock] for block in runner.blocks)
        found.append(
            Reading(
                value,
                answer=Answer(**facts["answer"]) if "answer" in facts else None,
                flops=facts["flops"],
                bytes=facts["bytes"],
                mean=total / calls if calls else None,
                first=facts["first"][first_clock] if "first" in facts else None,
                calls=calls,
                long=bool(plan.long_seconds and calls),
            )
        )
    return found


def _typical(runner: Runner, clock: int) -> float:
    if runner.blocks:
        return float(statistics.median(block.calls[clock] / block.number for block in runner.blocks))
    return float(runner.facts["timing"][clock] if "timing" in runner.facts else runner.facts["value"])
