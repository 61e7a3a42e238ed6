"""Times opkernels against torch, numpy and ONNX Runtime. A ratio over 1 means that opkernels is faster."""

import argparse
import math
import re

from abreast.worker.layout import fix_thresholds
from opkernels import _cpu
from peers import report
from peers.measure import measure, pinned_overheads, yardsticks
from peers.timing import threads
from peers.workloads import workloads


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m peers", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", type=re.compile, help="only workloads that match this regex"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[64, 256, 512, 1024], help="the points of each sweep"
    )
    parser.add_argument("--seconds", type=float, default=0.3, help="for each workload, beyond three rounds")
    parser.add_argument(
        "--most-gflop", type=float, default=math.inf, help="skip workloads with more arithmetic"
    )
    options = parser.parse_args()
    chosen = [each for each in workloads(options.sizes) if options.pattern.search(each.name)]
    if not chosen:
        parser.error(
            f"no workload matches {options.pattern.pattern!r}. Names are like 'grid channels=32 size=14'"
        )
    fix_thresholds(keep=True)
    results = []
    for count in options.threads:
        with threads(count):
            matmul, copy = yardsticks()
            print(
                f"\n{_cpu.current()}: matmul {matmul.rate / 1e9:.0f} GFLOPS, copy {copy.rate / 1e9:.1f} GB/s"
            )
            added = ", ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in pinned_overheads().items())
            print(f"Microseconds that a pinned call adds (target 5): {added}\n{report.HEADING}")
            for workload in chosen:
                field = workload.build(**workload.parameters)
                if field.flops <= options.most_gflop * 1e9:
                    results.append(measure(workload, field, matmul, copy, options.seconds))
                    print(report.row(results[-1]), flush=True)
    cpu = _cpu.current()
    print("", *report.table(results, cpu), "", *report.misses(results, cpu), sep="\n")


if __name__ == "__main__":
    main()
