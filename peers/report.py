"""The results as text, and how they stand against the library's targets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from opkernels._cpu import Cpu
from peers.model import Result

_LIBRARIES = ("torch", "numpy", "onnxruntime")
HEADING = f"{'':62} {'algorithm':14} {'us':>9} {'share':>6}" + "".join(f"{name:>12}" for name in _LIBRARIES)


class Target(NamedTuple):
    title: str
    covers: Callable[[Result], bool]
    summary: Callable[[Iterable[float]], float]
    least: float
    torch_alone: bool = True
    threads: int = 1


def _is(result: Result, *families: str, **least: int) -> bool:
    workload = result.workload
    return workload.family in families and all(workload.parameters[key] >= least[key] for key in least)


def _dtype(result: Result) -> str:
    return "int8" if _is(result, "int8") else str(result.workload.parameters.get("dtype", "float32"))


def _targets(cpu: Cpu) -> Iterator[Target]:
    lacking = ["float16"] if cpu.bf16 else ["float16", "bfloat16"]
    yield Target(
        "float32 grid from 128 channels, geometric mean",
        lambda r: _is(r, "grid", channels=128) and _dtype(r) == "float32",
        geometric_mean,
        1.6,
        torch_alone=False,
    )
    for family in ("grid", "pointwise", "matmul"):
        yield Target(
            f"{family} in {' and '.join(lacking)}, worst",
            lambda r, family=family: _is(r, family) and _dtype(r) in lacking,  # type: ignore[misc]
            min,
            10,
        )
    yield Target(
        "int8 from 64 channels, worst", lambda r: _is(r, "int8", channels=64), min, 2 if cpu.vnni else 0.8
    )
    yield Target(
        "7x7 from size 256, worst", lambda r: _is(r, "large_kernel", size=256), min, 1, torch_alone=False
    )
    yield Target(
        "pooling, batch norm, element-wise and reductions at 1024, geometric mean",
        lambda r: _is(r, "pooling", "batch_norm", "elementwise", "reduction", size=1024),
        geometric_mean,
        1.2,
    )
    for threads, least in ((1, 0.9), (2, 1.0)):
        yield Target(
            f"floats over 100 us on {threads} thread(s), worst",
            lambda r: r.seconds > 1e-4 and _dtype(r) != "int8",
            min,
            least,
            threads=threads,
        )


def row(result: Result) -> str:
    ratios = (f"{result.speedups[name]:.2f}x" if name in result.speedups else "" for name in _LIBRARIES)
    start = f"{result.workload.name:62} {result.algorithm:14} {result.seconds * 1e6:9.0f} {result.share:6.0%}"
    return start + "".join(f"{ratio:>12}" for ratio in ratios)


def standings(results: Sequence[Result], cpu: Cpu) -> Iterator[str]:
    """A line for each target that some result bears on, then the cases that fall short of a floor."""
    for target in _targets(cpu):
        ratios = {
            each.workload.name: each.speedups["torch"] if target.torch_alone else min(each.speedups.values())
            for each in results
            if each.threads == target.threads and target.covers(each)
        }
        if not ratios:
            continue
        figure, against = (
            target.summary(ratios.values()),
            "torch" if target.torch_alone else "the fastest peer",
        )
        verdict = "met" if figure >= target.least else "MISSED"
        yield f"{verdict:6} {target.title}: {figure:.2f}x {against} in {len(ratios)} cases (target {target.least:g}x)"
        if target.summary is min:
            yield from (f"{ratio:12.2f}x {name}" for name, ratio in ratios.items() if ratio < target.least)
