"""`python -m benchmarks [REGEX]`: run each case of the selected tier once, to prove that it works."""

import argparse
import itertools
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from asv_runner.benchmarks._maxrss import get_maxrss
from asv_runner.discovery import disc_benchmarks

MEMORY_LIMIT = 4e9


def _cases(pattern: re.Pattern[str]) -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    """Each case's name as asv's `-b` sees it, its method on a fresh instance, and its parameters."""
    for benchmark in disc_benchmarks(str(Path(__file__).parent)):
        for params in itertools.product(*benchmark._params):
            name = f"{benchmark.name}({', '.join(map(repr, params))})"
            if pattern.search(name):
                yield name, getattr(type(benchmark.func.__self__)(), benchmark.func.__name__), params


def _run(method: Any, params: tuple[Any, ...]) -> tuple[str, str]:
    """The outcome of one case, and the detail to print beside it."""
    case = method.__self__
    try:
        try:
            case.setup(*params)
        except NotImplementedError as reason:
            return "skipped", str(reason)
        start = time.perf_counter()
        result = method(*params)
        seconds = time.perf_counter() - start
    except Exception as error:
        return "failed", f"{type(error).__name__}: {error}"
    if not getattr(case, "flops", 0) and not getattr(case, "bytes", 0):
        return "failed", "its setup sets neither self.flops nor self.bytes"
    if result is None:
        return "failed", "it does not return its result"
    if not all(extreme.isfinite() for extreme in torch.as_tensor(result).aminmax()):
        return "failed", "its result holds NaN or infinity"
    return "ran", f"{seconds * 1000:.3f} ms"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("regex", nargs="?", default="", help="only the cases whose name matches")
    try:
        pattern = re.compile(parser.parse_args().regex)
    except re.error as error:
        parser.error(f"{error.pattern!r} is not a regular expression: {error}")
    outcomes: Counter[str] = Counter()
    peak, hungriest = 0, ""
    for name, method, params in _cases(pattern):
        # The name goes out first, so that a crash leaves it on the screen.
        print(name, end=" ", flush=True)
        outcome, detail = _run(method, params)
        print(f"{outcome}: {detail}")
        outcomes[outcome] += 1
        if get_maxrss() > peak:
            peak, hungriest = get_maxrss(), name
    if not outcomes:
        parser.error(f"no case matches {pattern.pattern!r}. Set OPKERNELS_TIER=full to search every case.")
    print(", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ("ran", "skipped", "failed")))
    print(f"peak memory {peak / 1e9:.2f} GB of {MEMORY_LIMIT / 1e9:g} GB allowed, reached in {hungriest}")
    return int(outcomes["failed"] > 0 or peak > MEMORY_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
