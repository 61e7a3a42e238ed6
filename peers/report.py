"""The results as text, and how they stand against the library's targets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from opkernels._cpu import Cpu
from peers.model import Result

_LIBRARIES = ("torch", "numpy", "onnxruntime")
_COLUMNS = "{:62} {:15} {:>8} {:>6}" + " {:>12}" * 4
HEADING = _COLUMNS.format("", "algorithm", "us", "share", *_LIBRARIES, "same layout")
_AGAINST: dict[str, Callable[[Result], float]] = {
    "torch": lambda result: result.speedups["torch"],
    "the fastest peer": lambda result: min(result.speedups.values()),
    "torch in the same layout": lambda result: result.alike,
}


class Target(NamedTuple):
    title: str
    results: Sequence[Result]
    least: float
    against: str = "torch"
    summary: Callable[[Iterable[float]], float] = min


def _dtype(result: Result) -> str:
    workload = result.workload
    return "int8" if workload.family == "int8" else str(workload.parameters.get("dtype", "float32"))


def _targets(results: Sequence[Result], cpu: Cpu) -> Iterator[Target]:
    def of(*families: str, dtype: str = "float32", **least: int) -> list[Result]:
        return [
            each
            for each in results
            if (each.threads, _dtype(each)) == (1, dtype)
            and each.workload.family in families
            and all(each.workload.parameters[key] >= least[key] for key in least)
        ]

    yield Target(
        "float32 grid from 128 channels", of("grid", channels=128), 1.6, "the fastest peer", geometric_mean
    )
    for dtype in ["float16"] if cpu.bf16 else ["float16", "bfloat16"]:
        yield Target(f"{dtype} convolution", of("grid", "pointwise", dtype=dtype), 10)
        yield Target(f"{dtype} matmul", of("matmul", dtype=dtype), 10)
    yield Target("int8 from 64 channels", of("int8", dtype="int8", channels=64), 2 if cpu.vnni else 0.8)
    yield Target("7x7 from size 256", of("large_kernel", size=256), 1, "the fastest peer")
    light = of("pooling", "batch_norm", "elementwise", "reduction", size=1024)
    yield Target(
        "pooling, batch norm, element-wise and reductions at 1024", light, 1.2, summary=geometric_mean
    )
    for threads, least in ((1, 0.9), (2, 1.0)):
        long = [
            each
            for each in results
            if each.threads == threads and each.seconds > 1e-4 and _dtype(each) != "int8"
            if each.workload.parameters.get("mode") != "simple"
        ]
        for against in ("torch", "torch in the same layout"):
            yield Target(f"prepared floats over 100 us, threads={threads}", long, least, against)


def row(result: Result) -> str:
    ratios = [*map(result.speedups.get, _LIBRARIES), result.alike]
    start = result.workload.name, result.algorithm, f"{result.seconds * 1e6:.0f}", f"{result.share:.0%}"
    return _COLUMNS.format(*start, *("" if ratio is None else f"{ratio:.2f}x" for ratio in ratios))


def standings(results: Sequence[Result], cpu: Cpu) -> Iterator[str]:
    """A line for each target that some result bears on."""
    for title, cases, least, against, summary in _targets(results, cpu):
        if ratios := list(map(_AGAINST[against], cases)):
            verdict, under = (
                "met" if summary(ratios) >= least else "MISSED",
                sum(each < least for each in ratios),
            )
            yield (
                f"{verdict:6} {title}, against {against}: geometric mean {geometric_mean(ratios):.2f}x, "
                f"{min(ratios):.2f}x to {max(ratios):.2f}x; {under} of {len(ratios)} under the target of {least:g}x"
            )
