"""`algorithm="fastest"`: the only place where a clock decides."""

import threading
from collections.abc import Callable, Sequence
from time import perf_counter

import torch

from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.select import candidates
from opkernels.conv.spec import Problem, Weights

_ROUNDS = 5
_HOPELESS = 3
"""A candidate this many times slower than the best is not timed again."""

_winners: dict[tuple[Problem, int | None, bool], str] = {}
_one_race_at_a_time = threading.Lock()


def _entrant(
    name: str, problem: Problem, weights: Weights, x: torch.Tensor, prepared: bool
) -> Callable[[], object]:
    def build() -> Callable[[], object]:
        # Fresh weights, so that the losers' transformed filters do not outlive the race.
        algorithm = ALGORITHMS[name](problem, Weights(weights.filters, weights.bias))
        scratch = algorithm.scratch()
        return lambda: algorithm.solve(x, scratch)

    return build() if prepared else lambda: build()()


def _seconds(call: Callable[[], object], device: torch.device) -> float:
    start = perf_counter()
    call()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return perf_counter() - start


def _race(
    names: Sequence[str], problem: Problem, weights: Weights, shape: Sequence[int], prepared: bool
) -> str:
    spec = problem.spec
    x = torch.ones(shape, dtype=spec.dtype, device=spec.device)
    calls = {name: _entrant(name, problem, weights, x, prepared) for name in names}
    # The first call compiles kernels and faults in pages, so it is too slow to rule anything out.
    best = {name: _seconds(call, spec.device) for name, call in calls.items()}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            best[name] = min(best[name], _seconds(call, spec.device))
        cutoff = _HOPELESS * min(best.values())
        calls = {name: call for name, call in calls.items() if best[name] <= cutoff}
    return min(best, key=best.__getitem__)


def fastest(
    problem: Problem, weights: Weights, shape: Sequence[int], limit: int | None, prepared: bool
) -> str:
    """Time the candidates, once in a process for each problem."""
    key = problem, limit, prepared
    if key not in _winners:
        # TF32 gives up accuracy, so it runs only when asked for.
        names = [name for name in candidates(problem, limit) if name != "tensor_ops"]
        with _one_race_at_a_time:
            if key not in _winners:
                _winners[key] = _race(names, problem, weights, shape, prepared) if names[1:] else names[0]
    return _winners[key]
