"""`asv continuous` with the plugin: asv's arguments, table, exit statuses and result files."""

import inspect
import json
import os
import re
import subprocess
import sys

import pytest
from asv import commands
from asv.commands.continuous import Continuous
from asv.config import Config
from sandbox import Sandbox

from abreast.suites.asv import continuous

SUITE = """
    import demo, os
    CLOCK = [0.0]
    def timer(): return CLOCK[0]
    def time_work(size, kind):
        CLOCK[0] += size * (demo.COST if kind == "slow" else 10) * float(os.environ["SCALE"]) / 1000
    time_work.params, time_work.param_names = [[1, 2], ["slow", "same"]], ["size", "kind"]
    def track_gain():
        print("a line from track_gain")
        return 100 / demo.COST
    def track_fragile(): return {10: 1}[demo.COST]
"""
ROW = re.compile(r"^\| (.) +\| +(\S+) +\| +(\S+) +\| +(\S+) +\| (.*?) *\|$", re.M)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """The head is 5% slower. Since it branched, main has gained an empty commit."""
    root = tmp_path_factory.mktemp("continuous")
    box = Sandbox(
        root / "project",
        plugins=[".abreast.asv_plugin"],
        matrix={"env_nobuild": {"SCALE": ["1", "2"]}},
        uninstall_command=[],
    )
    box.commit({"demo.py": "COST = 10", "benchmarks/b.py": SUITE})
    box.git("branch", "change")
    box.commit()
    box.git("checkout", "--quiet", "change")
    box.commit({"demo.py": "COST = 10.5"})
    (root / "home").mkdir()
    return box


def asv(box, *args, **variables):
    env = {**os.environ, **variables}
    # Only asv's machine file moves: pip may need the settings in the real home.
    start = (
        "import asv.machine, asv.main; asv.machine.MachineCollection.get_machine_file_path = "
        f"staticmethod(lambda: {str(box.root.parent / 'home/machine.json')!r}); asv.main.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", start, *args],
        cwd=box.root,
        env=env,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert "\nTraceback" not in "\n" + done.stderr, done.stderr
    return done


@pytest.fixture(scope="module")
def slower(box):
    return asv(box, "continuous", "main", "HEAD", "-b", "work|gain", "--show-stderr")


def one_environment(slower):
    return ["-E", re.search(r"\[[^/\]]+/(\S+SCALE1)\]", slower.stdout)[1]]


def test_five_percent_gets_asvs_table_sentence_and_status_in_every_environment(slower):
    rows = [
        (mark, ratio, re.sub(r" \[.*SCALE(\d)\]", r" \1", name))
        for mark, _, _, ratio, name in ROW.findall(slower.stdout)
    ]
    assert sorted(rows) == sorted(
        [("+", "1.05", f"b.time_work({size}, 'slow') {scale}") for size in (1, 2) for scale in (1, 2)]
        + [("-", "0.95", f"b.track_gain {scale}") for scale in (1, 2)]
    )
    assert slower.stdout.rstrip().endswith(
        "SOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY.\nPERFORMANCE DECREASED."
    )
    assert slower.returncode == 1
    assert "failed" not in slower.stdout  # Many projects' workflows search the log for this word.


def test_intervals_commands_notes_and_output_come_below_the_table(box, slower):
    below = slower.stdout.rpartition("|\n")[2]
    assert "+5.0% (+5.0% to +5.0%)" in below and "a line from track_gain" in below
    assert f"Before [{box.git('rev-parse', 'main')[:8]}] <main>" in slower.stdout
    assert "main has commits that the head lacks" in below
    command = re.search(r"Reproduce  abreast (.*)", below)[1]
    again = subprocess.run(
        f"{sys.executable} -m abreast {command}", shell=True, cwd=box.root, capture_output=True
    )
    assert again.returncode == 1


def test_asv_compare_and_publish_read_the_results(box, slower):
    table = asv(box, "compare", "main", "HEAD", *one_environment(slower)).stdout
    assert (" ", "20.0±0ms", "21.0±0ms", "1.05", "b.time_work(2, 'slow')") in ROW.findall(table), table
    assert asv(box, "publish").returncode == 0
    assert "b.time_work" in json.loads((box.root / ".asv/html/index.json").read_text())["benchmarks"]


def test_an_explicit_factor_replaces_the_threshold_even_when_it_is_asvs_default(box, slower):
    done = asv(
        box,
        "continuous",
        "HEAD",
        "-f",
        "1.1",
        "-b",
        r"work\(1,",
        "--no-only-changed",
        *one_environment(slower),
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "BENCHMARKS NOT SIGNIFICANTLY CHANGED.")
    assert [(row[0], row[3]) for row in ROW.findall(done.stdout)] == [(" ", "1.05"), (" ", "1.00")]
    # The cases that were not selected keep their earlier results.
    rows = ROW.findall(asv(box, "compare", "HEAD^", "HEAD", *one_environment(slower)).stdout)
    assert ("n/a", "21.0±0ms", "b.time_work(2, 'slow')") in [(row[1], row[2], row[4]) for row in rows]


def test_a_failure_is_marked_and_exits_with_2(box, slower):
    done = asv(box, "continuous", "main", "HEAD", "-b", "fragile", *one_environment(slower))
    assert ROW.findall(done.stdout) == [("!", "1.0", "failed", "n/a", "b.track_fragile")]
    assert (done.returncode, "KeyError" in done.stdout) == (2, True)


@pytest.mark.parametrize("args", [("main", "HEAD", "-b", "size=1"), ("nowhere", "HEAD")])
def test_a_run_that_measures_nothing_does_not_say_that_nothing_changed(box, slower, args):
    done = asv(box, "continuous", *args, *one_environment(slower))
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        2,
        "COULD NOT TELL WHETHER PERFORMANCE HAS CHANGED.",
    )


def test_the_variable_gives_stock_asv(box, slower):
    done = asv(box, "continuous", "main", "HEAD", "-b", "gain", *one_environment(slower), ABREAST_PAIRED="0")
    assert "running stock asv" in done.stderr and "Discovering benchmarks" in done.stdout
    assert done.returncode == 0


def parse(*words):
    return commands.make_argparser()[0].parse_args(["continuous", "main", "HEAD", *words])


def test_asvs_method_and_flags_are_those_that_the_plugin_was_written_for():
    assert str(inspect.signature(continuous._STOCK)) == "(conf, args, **kwargs)"
    assert inspect.getsource(Continuous.run_from_args).index("import_plugin") < inspect.getsource(
        Continuous.run_from_args
    ).index("cls.run_from_conf_args")
    assert vars(parse()).keys() == continuous.HONOURED | continuous.CHECKED
    assert (parse().factor, parse().interleave_rounds) == (1.1, None)
    flags = commands.make_argparser()[1].choices["continuous"]._option_string_actions
    known = """
        --help --record-samples --no-record-samples --append-samples --quick --interleave-rounds
        --no-interleave-rounds --interleave-processes --no-interleave-processes --factor --no-stats --split
        --only-changed --no-only-changed --sort --show-stderr --bench --attribute --cpu-affinity --machine
        --environment --python --launch-method --verbose --config --version
    """
    assert {flag for flag in flags if flag.startswith("--")} == set(known.split())


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--quick", "--quick"),
        ("--no-stats", "--no-stats"),
        ("--append-samples", "--append-samples"),
        ("--no-interleave-processes", "--no-interleave-rounds"),
        ("-a repeat=3 -a timeout=5", "--attribute repeat is"),
        ("-f 1", "--factor"),
        ("-b just-discover", "just-discover"),
        ("-e -s -v -f 1.05 -a timeout=5 --interleave-rounds --no-record-samples --launch-method spawn", None),
    ],
)
def test_a_flag_that_pairs_cannot_honour_is_named(flags, named):
    reason = continuous.why_stock(Config.from_json({"repo": "."}), parse(*flags.split()))
    assert reason is None if named is None else named in reason


def test_an_option_from_a_later_asv_is_not_ignored():
    args = parse()
    args.turbo = True
    assert "turbo" in continuous.why_stock(Config.from_json({"repo": "."}), args)


def test_an_edit_that_breaks_the_benchmarks_is_not_called_already_broken(box, slower):
    box.write({"benchmarks/b.py": "import typo"})
    try:
        done = asv(box, "continuous", "main", "HEAD", "-b", "gain", *one_environment(slower))
    finally:
        box.git("checkout", "benchmarks")
    assert (done.returncode, [row[0] for row in ROW.findall(done.stdout)]) == (2, ["!"])
