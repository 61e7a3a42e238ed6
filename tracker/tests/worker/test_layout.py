"""After `fill_holes`, where new objects land depends on the seed and not on what was allocated before."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="describes glibc")

PROGRAM = """
import json, os, sys
from abreast.worker import layout
history = [[bytes(size) for size in range(1, 3000, 7)] for _ in range(int(sys.argv[1]))]
history = [row[::3] for row in history]
layout.fill_holes()
for seed in range(12):
    if not os.fork():
        layout.shift(seed)
        print(json.dumps([layout._object_malloc(400) % layout._POOL, layout._malloc(5000) % 4096]), flush=True)
        os._exit(0)
    os.wait()
"""


def places(history):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, str(history)], text=True)
    return [tuple(json.loads(line)) for line in output.splitlines()]


def test_the_layout_is_drawn_from_the_seed_alone():
    short, long = places(1), places(9)
    assert short == long
    assert all(len(set(column)) > 6 for column in zip(*short, strict=True))
