"""Times opkernels against torch, numpy and ONNX Runtime. A ratio over 1 means that opkernels is faster."""

import argparse
import re

from abreast.worker.steady import fix_allocator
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
    options = parser.parse_args()
    chosen = [each for each in workloads(options.sizes) if options.pattern.search(each.name)]
    if not chosen:
        parser.error(
            f"no workload matches {options.pattern.pattern!r}. Names are like 'grid channels=32 size=14'"
        )
    fix_allocator(keep=True)
    results = []
    for count in options.threads:
        with threads(count):
            matmul, copy = yardsticks()
            print(
                f"\n{_cpu.current()}: matmul {matmul.rate / 1e9:.0f} GFLOPS, copy {copy.rate / 1e9:.1f} GB/s"
            )
            added = ", ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in pinned_overheads().items())
            print(f"Microseconds that a pinned call adds (target 10): {added}\n{report.HEADING}")
            for workload in chosen:
                results.append(measure(workload, matmul, copy, options.seconds))
                print(report.row(results[-1]), flush=True)
    print("", *report.standings(results, _cpu.current()), sep="\n")


if __name__ == "__main__":
    main()
