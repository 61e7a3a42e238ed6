"""The results as text: a row for each workload, the table of docs/accuracy.md, and the targets that were missed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from opkernels._cpu import Cpu
from peers.model import Result

_LIBRARIES = ("torch", "numpy", "onnxruntime")
_COLUMNS = "{:62} {:15} {:>8} {:>6}" + " {:>12}" * 4
HEADING = _COLUMNS.format("", "algorithm", "us", "share", *_LIBRARIES, "same layout")
_SAME_LAYOUT = "torch in the same layout"
_AGAINST: dict[str, Callable[[Result], float]] = {
    "torch": lambda result: result.speedups["torch"],
    "ONNX Runtime": lambda result: result.speedups["onnxruntime"],
    "torch's float32": lambda result: result.speedups["float32"],
    "the fastest peer": lambda result: min(result.speedups.values()),
    _SAME_LAYOUT: lambda result: result.alike,
}
_SLOWER = 0.9


class Group(NamedTuple):
    """Workloads that are summarised together. Its target, if any, is for `summary` of their ratios."""

    title: str
    holds: Callable[[Result], bool]
    against: str = "torch"
    target: float = 0
    summary: Callable[[Iterable[float]], float] = min


def _of(*families: str, dtype: str = "float32", **allowed: Sequence[object]) -> Callable[[Result], bool]:
    def holds(result: Result) -> bool:
        family, parameters = result.workload.family, result.workload.parameters
        return (
            family in families
            and parameters.get("dtype", "float32") == dtype
            and all(parameters.get(name) in values for name, values in allowed.items())
        )

    return holds


def _is_prepared_convolution(result: Result) -> bool:
    workload = result.workload
    through_function = workload.parameters.get("mode") == "simple"
    return bool(result.algorithm) and workload.family != "int8" and not through_function


def _groups(cpu: Cpu) -> Iterator[Group]:
    wide, large = range(128, 2**16), range(256, 2**16)
    for name, title in ("resnet18", "ResNet-18"), ("vgg", "VGG-like stack"):
        yield Group(title, _of("network", name=[name]), target=1.5)
        yield Group(title, _of("network", name=[name]), "ONNX Runtime", 1)
    yield Group("3x3 from 128 channels", _of("grid", channels=wide), "the fastest peer", 2.3, geometric_mean)
    for channels in 64, 32:
        yield Group(f"3x3, {channels} channels", _of("grid", channels=[channels]), target=1)
    for dtype in "float16", "bfloat16":
        target = 1.5 if dtype == "bfloat16" and cpu.bf16 else 0
        yield Group(f"{dtype} 3x3", _of("grid", dtype=dtype))
        yield Group(f"{dtype} 3x3", _of("grid", dtype=dtype), "torch's float32", target)
        yield Group(f"{dtype} matmul", _of("matmul", dtype=dtype))
    yield Group(
        "int8 from 64 channels", _of("int8", channels=range(64, 2**16)), target=2 if cpu.vnni else 0.8
    )
    dense = _of("large_kernel", kind=["regular", "transposed"], size=large)
    yield Group("7x7 to 3 channels, from size 256", dense, "the fastest peer", 1)
    light = _of("pooling", "batch_norm", "elementwise", "reduction", size=[1024])
    yield Group("pooling, batch norm, element-wise and reductions at 1024", light)
    yield Group("all prepared float convolutions", _is_prepared_convolution, _SAME_LAYOUT, _SLOWER)
    yield Group("the `conv2d` function on 28x28", _of("memory_modes", mode=["simple"]), _SAME_LAYOUT, _SLOWER)
    yield Group("cross-entropy of 64 rows", _of("cross_entropy"), target=_SLOWER)


def row(result: Result) -> str:
    ratios = [*map(result.speedups.get, _LIBRARIES), result.alike]
    start = result.workload.name, result.algorithm, f"{result.seconds * 1e6:.0f}", f"{result.share:.0%}"
    return _COLUMNS.format(*start, *("" if ratio is None else f"{ratio:.2f}x" for ratio in ratios))


def _ratios(group: Group, results: Sequence[Result], threads: int) -> list[float]:
    return [
        _AGAINST[group.against](each) for each in results if each.threads == threads and group.holds(each)
    ]


def _cell(ratios: Sequence[float]) -> str:
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{geometric_mean(ratios):.2f}x{spread}" if ratios else ""


def table(results: Sequence[Result], cpu: Cpu) -> Iterator[str]:
    """Markdown: each group's geometric mean and range, for each thread count."""
    counts = sorted({each.threads for each in results})
    yield "| workload | against |" + "".join(f" {count} thread{'s' * (count > 1)} |" for count in counts)
    yield "|---" * (2 + len(counts)) + "|"
    for group in _groups(cpu):
        if any(cells := [_cell(_ratios(group, results, count)) for count in counts]):
            yield "| " + " | ".join([group.title, group.against, *cells]) + " |"


def misses(results: Sequence[Result], cpu: Cpu) -> Iterator[str]:
    """A line for each target and thread count that the results fall short of."""
    for group in _groups(cpu):
        for count in sorted({each.threads for each in results}):
            if (ratios := _ratios(group, results, count)) and group.summary(ratios) < group.target:
                under = sum(each < group.target for each in ratios)
                yield (
                    f"MISSED {group.title}, against {group.against}, threads={count}: "
                    f"{under} of {len(ratios)} under {group.target:g}x"
                )
