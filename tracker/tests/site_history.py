"""A made-up project for the site's tests: a real repository, and runs as `abreast record` stores them."""

import contextlib
import html
import itertools
import math
import random
import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from sandbox import Sandbox
from typer.testing import CliRunner

from abreast import store
from abreast.cli.application import application
from abreast.model import Benchmark, Hotspot, Machine, Outcome, Recorded, Run, Verdict
from abreast.project.git import Repository

CONV, POOL, RELU = "conv.Grid.time_conv", "pool.time_max_pool2d", "activation.time_relu"
COMMIT_URL = "https://example.com/demo/commit/"
SLOWED, FASTER, POOL_SLOWED, POOL_FIXED, NEW_RUNNER, TAGGED, LENGTH = 38, 12, 18, 24, 30, 8, 48
SUBJECTS = {SLOWED: "Accumulate float16 in float32", POOL_SLOWED: "Check indices", POOL_FIXED: "Check once"}
GRID = {
    "dtype": ["'float32'", "'float16'", "'int8'"],
    "channels": ["16", "32", "64", "128"],
    "size": ["8", "16", "32"],
}
SOURCE = 'def time_conv(self, dtype, channels, size):\n    # 3 x 3\n    self.plan(self.x, "same") < 1\n'
BENCHMARKS = {
    CONV: Benchmark(params=GRID, source=SOURCE),
    POOL: Benchmark(params={"size": ["8", "64"]}),
    RELU: Benchmark(),
}


def flops(params):
    return 18 * int(params["channels"]) ** 2 * int(params["size"]) ** 2 if "channels" in params else None


def seconds(name, params, index):
    if name == RELU:
        return 4e-5 * (0.8 if index >= FASTER else 1)
    if name == POOL:
        return 2e-6 * int(params["size"]) * (1.5 if POOL_SLOWED <= index < POOL_FIXED else 1)
    slow = params["dtype"] == "'float16'" and int(params["channels"]) >= 64 and index >= SLOWED
    peak = {"'float32'": 90e9, "'float16'": 50e9, "'int8'": 210e9}[params["dtype"]]
    return (2e-5 + flops(params) / peak) * (1.35 if slow else 1)


def commits(box, subjects):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    stream = "".join(
        f"commit refs/heads/main\ncommitter Ada <ada@example.com> {(start + timedelta(i)).timestamp():.0f} +0000\n"
        f"data {len(subject.encode())}\n{subject}\n"
        for i, subject in enumerate(subjects)
    )
    repository = Repository(box.root)
    repository.run("fast-import", "--quiet", stdin=stream)
    return repository.log("main")


def outcome(base, head, spots=()):
    ratio = head / base
    verdict = Verdict.SLOWER if ratio > 1.03 else Verdict.FASTER if ratio < 0.97 else Verdict.UNCHANGED
    interval = {"ratio": ratio, "low": ratio / 1.015, "high": ratio * 1.015}
    hotspots = list(spots) if verdict is Verdict.SLOWER else []
    return Outcome(verdict=verdict, base=base, head=head, pairs=6, hotspots=hotspots, **interval)


def record(
    box, revisions, benchmarks=BENCHMARKS, truth=seconds, label="default", spot="aten::_to_copy", start=0
):
    """`truth` gives a case's time at a commit's index, or the outcome of a case that did not run."""
    noise = random.Random(0)
    spots = [Hotspot(what=spot, where="conv/plan.py:41", seconds=9e-4)]

    def case(name, params, index):
        if isinstance(failure := truth(name, params, index), Outcome):
            return Recorded(benchmark=name, params=params, previous=failure)
        head, previous, anchor = (
            truth(name, params, at) * (1.18 if index >= NEW_RUNNER else 1) * math.exp(noise.gauss(0, 0.003))
            for at in (index, max(index - 1, 0), 0)
        )
        pairs = {
            "previous": outcome(previous, head, spots),
            "anchor": outcome(anchor, head) if index > 1 else None,
        }
        return Recorded(benchmark=name, params=params, flops=flops(params), **pairs)

    for index, revision in enumerate(revisions[start:], start):
        run = Run(
            revision=revision,
            previous=revisions[index - 1].commit if index else None,
            anchor=revisions[0].commit if index else None,
            started=revision.date,
            machine=Machine(label=label, cpu="Xeon 8370C" if index >= NEW_RUNNER else "EPYC 7763", cores=4),
            benchmarks=benchmarks,
            cases=[
                case(name, dict(zip(benchmark.params, values, strict=True)), index)
                for name, benchmark in benchmarks.items()
                for values in itertools.product(*benchmark.params.values())
            ],
        )
        store.save_run(run, box.root / ".asv/results")


def project(root, length=LENGTH, subjects=SUBJECTS, config=None, **how):
    """The sandbox, with the commits' hashes in `hashes` and the site's folder in `site`."""
    box = Sandbox(root, **{"show_commit_url": COMMIT_URL, **(config or {})})
    revisions = commits(box, [subjects.get(index, f"Change {index}") for index in range(length)])
    box.hashes, box.site = [revision.commit for revision in revisions], root / ".asv/html"
    box.git("tag", "v1.0", box.hashes[min(TAGGED, length - 1)])
    record(box, revisions, **how)
    return box


def publish(box, *args):
    """Runs the command in this process, which has already paid for the imports. Gives what it printed."""
    with contextlib.chdir(box.root):
        return CliRunner().invoke(application(), ["publish", *map(str, args)], catch_exceptions=False).output


def text(path):
    """What a page says, without its markup."""
    markup = re.sub(r"<head>.*</head>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def visit(page, box, address):
    page.goto(f"{box.site.as_uri()}/{address}")
    expect(page.locator("#view:empty")).to_have_count(0)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def small(root, length=3, **how):
    return project(root, length, benchmarks={RELU: Benchmark()}, **how)


HOSTILE = "</script><img src=x onerror=alert(1)>|`a` @ada #12 &amp; \x1b"


def hostile(root):
    """Markup in every text that users supply, and a slowdown so that all of it is shown."""
    values = [repr(HOSTILE), "=1+1", "-1", "__proto__"]
    benchmarks = {f"../{HOSTILE}": Benchmark(params={"<b>": values}, source=HOSTILE), RELU: Benchmark()}

    def truth(name, params, index):
        if name == RELU and index == 5:
            return Outcome(verdict=Verdict.FAILED, reason=HOSTILE, detail=f"{HOSTILE}\n{HOSTILE}")
        return 2.0 if index >= 3 and name != RELU else 1.0

    config = {"project": HOSTILE, "show_commit_url": "javascript:alert(1)//"}
    subjects = dict.fromkeys(range(6), HOSTILE)
    return project(root, 6, subjects, config, benchmarks=benchmarks, truth=truth, spot=HOSTILE)
