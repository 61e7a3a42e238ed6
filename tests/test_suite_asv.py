"""asv.conf.json, the machine plugin, and the behaviour of asv that the suite's settings rest on."""

import importlib.metadata
import json
import platform
from pathlib import Path

import pytest
from asv import _stats, runner
from asv.config import Config
from asv.machine import Machine, MachineCollection
from asv.plugin_manager import PluginManager
from asv_runner.benchmarks.time import TimeBenchmark

ROOT = Path(__file__).parents[1]


@pytest.fixture
def conf():
    return Config.load(ROOT / "asv.conf.json")


@pytest.fixture
def load_plugins(conf, tmp_path, monkeypatch):
    """What an asv command does as it starts, in an empty home."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.setattr("asv.util.get_cpu_info", lambda: "Intel(R) Xeon(R) CPU @ 2.00GHz")
    monkeypatch.setattr("multiprocessing.cpu_count", lambda: 4)
    monkeypatch.setattr(Machine, "hardcoded_machine_name", None)
    monkeypatch.setattr("abreast.suites.asv.continuous.take_over", lambda _: None)
    monkeypatch.chdir(ROOT)

    def load():
        Machine.hardcoded_machine_name = None
        for name in conf.plugins:
            PluginManager().import_plugin(name)
        return Machine.load(interactive=True)

    return load


def test_an_empty_home_gets_a_machine_named_for_its_cpu_and_not_its_host(load_plugins, tmp_path):
    assert load_plugins().machine == load_plugins().machine == "intel-xeon-2.00ghz-4cpu"
    assert json.loads((tmp_path / ".asv-machine.json").read_text()).keys() == {
        "intel-xeon-2.00ghz-4cpu",
        "version",
    }


@pytest.mark.parametrize("names", [["mine"], [platform.node(), "other"]])
def test_a_machine_that_the_user_registered_is_kept(load_plugins, names):
    for name in names:
        MachineCollection.save(name, {"machine": name})
    assert load_plugins().machine == names[0]


def test_a_home_shared_with_other_machines_gains_this_one_and_loses_none(load_plugins):
    for name in ("first", "second"):
        MachineCollection.save(name, {"machine": name})
    assert load_plugins().machine == "intel-xeon-2.00ghz-4cpu"
    assert MachineCollection.load("first") == {"machine": "first"}


def test_a_commit_is_built_and_installed_without_touching_its_dependencies(conf):
    assert all("--no-deps" in command for command in conf.build_command + conf.install_command)
    assert all("--no-build-isolation" in command for command in conf.build_command)
    # With no uninstall step, and one version number for many commits, pip would otherwise keep the old code.
    assert all("--force-reinstall" in command for command in conf.install_command)


def test_the_environment_pins_the_runner_that_these_tests_describe(conf):
    assert conf.matrix["req"]["pip+asv_runner"] == importlib.metadata.version("asv_runner")


def test_asv_spawns_unless_told_to_fork(conf):
    assert type(runner.get_spawner(None, ".", "auto")) is runner.Spawner
    assert conf.launch_method == "forkserver"


class Example:
    repeat = 3
    warmup_time = 0
    params = (1, 2)

    def __init__(self):
        self.log = []

    def setup(self, n):
        self.log.append("setup")

    def time_it(self, n):
        self.log.append("call")


def benchmark_of(case):
    return TimeBenchmark("example", case.time_it, [case.time_it, case])


def test_asv_runs_setup_before_every_timed_call():
    case = Example()
    benchmark = benchmark_of(case)
    benchmark.set_param_idx(0)
    benchmark.do_setup()
    assert benchmark.do_run()["number"] == 1
    assert case.log == ["setup", "call"] * 3


def test_an_explicit_version_replaces_the_hash_of_the_source():
    case = Example()
    assert len(benchmark_of(case).version) == 64
    case.version = "7"
    assert benchmark_of(case).version == "7"


def test_asv_skips_when_setup_raises_not_implemented():
    class Absent(Example):
        def setup(self):
            raise NotImplementedError("no such device")

    assert benchmark_of(Absent()).do_setup() is True


@pytest.mark.parametrize(("rounds", "seen"), [(8, False), (9, False), (10, True)])
def test_ten_rounds_are_the_fewest_in_which_one_wild_sample_cannot_hide_a_doubling(rounds, seen):
    base = [1 + i / 100 for i in range(rounds - 1)] + [50]
    head = [2 + i / 100 for i in range(rounds)]
    assert _stats.is_different(base, head, None, None) == seen
