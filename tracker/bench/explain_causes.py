"""Plants five causes in a scratch project, and prints where `abreast explain` ranks each and how long it took.

python tracker/bench/explain_causes.py [--keep FOLDER] [CAUSE...]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sandbox import Sandbox

LIBRARY = """\
import numpy as np
import torch
import torch.nn.functional as F

_windows = {}


def window(size):
    if size not in _windows:
        grid = np.linspace(-1, 1, size * size)
        _windows[size] = np.i0(3 * np.sqrt(1 - grid**2)).reshape(size, size).astype(np.float32)
    return _windows[size]


def normalise(images):
    mean = images.mean(axis=(2, 3), keepdims=True)
    centred = images - mean
    return centred * window(images.shape[-1])


def features(images, filters):
    x = torch.from_numpy(images)
    y = F.conv2d(x, filters, padding=1)
    return F.relu(y)


def strongest(maps, count):
    flat = maps.reshape(len(maps), -1).numpy()
    top = np.partition(flat, -count, axis=1)[:, -count:]
    energy = top.sum(axis=1)
    return energy


def pipeline(images, filters):
    return strongest(features(normalise(images), filters), 2000)
"""
BENCHMARK = """\
import numpy as np
import torch

import demo


class Pipeline:
    def setup(self):
        torch.set_num_threads(1)
        random = np.random.default_rng(0)
        self.images = random.standard_normal((4, 16, 96, 96), dtype=np.float32)
        self.filters = torch.from_numpy(random.standard_normal((8, 16, 3, 3), dtype=np.float32))

    def time_pipeline(self):
        demo.pipeline(self.images, self.filters)
"""
# The old text, the new text, and what a line must contain to count as the cause.
CAUSES = {
    "copy": ("    mean = images", "    images = images.copy(order='F').copy()\n    mean = images", ".copy("),
    "cast": ("    y = F.conv2d", "    x = x.double().float()\n    y = F.conv2d", ".double()"),
    "cache": ("if size not in _windows:", "if str(size) not in _windows:", "np.i0("),
    "loop": (
        "    energy = top.sum(axis=1)\n",
        "    energy = np.zeros(len(top))\n    for i, row in enumerate(top):\n"
        "        for value in row:\n            energy[i] += value\n",
        "energy[i] += value",
    ),
    "algorithm": ("np.partition(flat, -count, axis=1)", "np.sort(flat, axis=1, kind='stable')", "np.sort("),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("causes", nargs="*", metavar="CAUSE", help=f"Of {', '.join(CAUSES)}. Default: all.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep each cause's output there.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project, output = Sandbox(Path(scratch, "demo")), (arguments.keep or Path(scratch)).absolute()
        project.commit({"demo.py": LIBRARY, "benchmarks/images.py": BENCHMARK})
        print(f"{'cause':10} {'change':>7} {'rank':>5} {'seconds':>8}  top line")
        for name in arguments.causes or CAUSES:
            old, new, mark = CAUSES[name]
            project.write({"demo.py": '"""Every line has moved."""\n\n' + LIBRARY.replace(old, new)})
            project.abreast("compare", "--python", "same", "--budget", "0.1")  # Builds both sides.
            files = ["--json", output / f"{name}.json", "--html", output / f"{name}.html"]
            began = time.monotonic()
            done = project.abreast("explain", "-b", "time_pipeline", "--python", "same", *files)
            seconds = time.monotonic() - began
            if done.returncode:
                sys.exit(done.stderr)
            (output / f"{name}.txt").write_text(done.stdout, encoding="utf-8")
            found = json.loads((output / f"{name}.json").read_text(encoding="utf-8"))
            lines = [row["what"] for row in found["lines"]] or ["none"]
            rank = next((str(i) for i, line in enumerate(lines, 1) if mark in line), "none")
            change = found["case"]["ratio"] - 1
            print(f"{name:10} {change:+7.0%} {rank:>5} {seconds:8.1f}  {lines[0]}", flush=True)


if __name__ == "__main__":
    main()
