"""The tracker's own peak memory in a real comparison of many cases, each returning an answer."""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from abreast.cli.main import main as abreast

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sandbox import Sandbox

SUITE = """
    import demo
    def time_it(n): return [demo.SCALE * i for i in range(1000)]
    time_it.params = range({})
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    cases = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        box.commit({"demo.py": "SCALE = 0.5", "benchmarks/many.py": SUITE.format(cases)})
        outputs = ["--json", f"{folder}/report.json", "--markdown", f"{folder}/report.md"]
        sys.argv[1:] = ["compare", "--python", "same", "--config", f"{folder}/asv.conf.json", *outputs]
        start = time.monotonic()
        try:
            abreast()
        finally:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
                1 if sys.platform == "darwin" else 1024
            )
            print(
                f"{cases} cases in {time.monotonic() - start:.0f} s; the tracker's peak was {peak / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()
