"""The benchmark suite, as asv discovers it."""

import importlib
import itertools
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import torch
from asv.config import Config
from asv_runner.discovery import disc_benchmarks
from threadpoolctl import threadpool_info, threadpool_limits

import opkernels as ok

ROOT = Path(__file__).parents[1]


@contextmanager
def fresh_suite(tier, gpus=0):
    """The tier is read on import, so each one needs an import of its own."""

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] == "benchmarks"]:
            del sys.modules[name]

    with (
        mock.patch.dict(os.environ, OPKERNELS_TIER=tier),
        mock.patch.object(sys, "path", [str(ROOT), *sys.path]),
        mock.patch("torch.cuda.device_count", return_value=gpus),
    ):
        forget()
        try:
            yield
        finally:
            forget()


def discover(tier, gpus=0):
    with fresh_suite(tier, gpus):
        return {benchmark.name: benchmark for benchmark in disc_benchmarks(str(ROOT / "benchmarks"))}


def cases(suite):
    return {(name, params) for name, each in suite.items() for params in itertools.product(*each._params)}


def values(benchmark):
    return dict(zip(benchmark.param_names, benchmark._params, strict=True))


def set_up(benchmark, *params):
    case = type(benchmark.func.__self__)()
    case.setup(*params)
    return case


def python(*args, **env):
    inherited = {k: v for k, v in os.environ.items() if not re.search("_NUM_THREADS|OPKERNELS_TIER", k)}
    return subprocess.run(
        [sys.executable, *args], cwd=ROOT, env=inherited | env, capture_output=True, text=True, check=False
    )


@pytest.fixture(scope="module")
def quick():
    return discover("quick")


@pytest.fixture(scope="module")
def full():
    return discover("full")


@pytest.fixture(autouse=True)
def threads_are_put_back():
    before = torch.get_num_threads()
    with threadpool_limits(None):
        yield
    torch.set_num_threads(before)


def test_quick_has_100_to_130_cases(quick):
    assert 100 <= len(cases(quick)) <= 130


@pytest.mark.parametrize("gpus", [0, 1])
def test_quick_is_a_subset_of_full_with_the_same_versions(gpus, full):
    quick = discover("quick", gpus)
    assert cases(quick) < cases(full)
    assert all(each.version == full[name].version for name, each in quick.items())
    assert all(each.param_names == full[name].param_names for name, each in quick.items())


def test_quick_lists_cuda_only_where_there_is_a_device(quick):
    with_gpu = discover("quick", gpus=1)
    assert not any("cuda" in params for _, params in cases(quick))
    on_cuda = {(name, tuple("cuda" if p == "cpu" else p for p in params)) for name, params in cases(quick)}
    assert on_cuda <= cases(with_gpu)
    assert {"conv.Grid.track_device_time", "conv.Grid.track_device_memory"} <= with_gpu.keys()


def test_quick_holds_every_dtype(quick):
    dtypes = {dtype for each in quick.values() for dtype in values(each)["dtype"]}
    assert dtypes == {"float32", "float16", "bfloat16", "float64", "int8"}


def test_quick_convolves_float16_and_float32_at_three_channel_counts_and_sizes(quick):
    grid = values(quick["conv.Grid.time_conv"])
    assert len(grid["channels"]) >= 3
    assert len(grid["size"]) >= 3
    assert {"float16", "float32"} <= set(grid["dtype"])


def test_quick_calls_every_operator(quick, monkeypatch):
    functions = [name for name in ok.__all__ if name.islower() and name != "optimize"]
    operators = [*functions, "Conv2d", "ConvTranspose2d", "Matmul"]
    spies = {name: mock.Mock(wraps=getattr(ok, name)) for name in operators}
    for name, spy in spies.items():
        monkeypatch.setattr(ok, name, spy)
    for name, params in cases(quick):
        if not name.startswith("conv.Grid"):
            set_up(quick[name], *params)
    assert [name for name, spy in spies.items() if not spy.called] == []


def test_every_quick_case_runs_declares_its_work_and_returns_its_result(quick):
    run = python("-m", "benchmarks", CUDA_VISIBLE_DEVICES="")
    assert run.returncode == 0, run.stdout + run.stderr
    assert f"{len(cases(quick))} ran, 0 skipped, 0 failed" in run.stdout


@pytest.mark.parametrize(
    ("work", "call", "complaint"),
    [
        (0, lambda: torch.ones(1), "neither self.flops nor self.bytes"),
        (1, lambda: None, "does not return its result"),
        (1, lambda: torch.tensor([1, torch.nan]), "NaN or infinity"),
        (1, lambda: torch.tensor([1, -torch.inf]), "NaN or infinity"),
        (1, lambda: 1 / 0, "ZeroDivisionError"),
        (1, mock.Mock(side_effect=NotImplementedError), "NotImplementedError"),
    ],
)
def test_running_once_fails_a_case_that_breaks_a_convention(work, call, complaint):
    class Case:
        def setup(self):
            self.flops = work

        def time_it(self):
            return call()

    with fresh_suite("quick"):
        outcome, detail = importlib.import_module("benchmarks.__main__")._run(Case().time_it, ())
    assert outcome == "failed"
    assert complaint in detail


def test_every_class_states_its_own_version(full):
    assert [name for name, each in full.items() if "version" not in vars(type(each.func.__self__))] == []


def test_every_benchmark_passes_asvs_check(full):
    assert all(each.check(str(ROOT)) for each in full.values())


def test_parameters_are_ints_and_short_strings_named_as_in_setup(full):
    for each in full.values():
        assert all(type(v) is int or re.fullmatch(r"\w{1,12}", v) for axis in each._params for v in axis)
        code = each.func.__self__.setup.__wrapped__.__code__
        assert list(code.co_varnames[1 : code.co_argcount]) == each.param_names


def test_every_convolution_tracks_memory_and_device_time_over_its_timed_cases(full):
    workloads = re.findall(r"((?:conv|video)\.\w+\.)time_conv", " ".join(full))
    assert workloads
    for workload in workloads:
        timed = values(full[workload + "time_conv"])
        assert values(full[workload + "peakmem_conv"]) == timed
        for name, unit in [("track_device_time", "seconds"), ("track_device_memory", "bytes")]:
            assert values(full[workload + name]) == timed | {"device": ["cuda"]}
            assert full[workload + name].unit == unit


def test_timings_take_one_sample_from_each_of_ten_processes(full):
    assert {(each.rounds, each.repeat) for each in full.values() if each.type == "time"} == {(10, 1)}


@pytest.mark.parametrize(
    ("name", "params", "flops"),
    [
        ("conv.Grid.time_conv", (32, 14, "float32", "cpu"), 2 * 32 * 32 * 9 * 12**2),
        ("conv.Batching.time_conv", (1, 8, "float32", "cpu"), 8 * 2 * 8 * 8 * 9 * 26**2),
        ("conv.LargeKernel.time_conv", ("depthwise", 64, "float32", "cpu"), 2 * 8 * 49 * 64**2),
        ("video.Resolution.time_conv", (80, "float32", "cpu"), 2 * 16 * 16 * 9 * 78 * 43),
        ("video.Upsample.time_conv", (80, "float32", "cpu"), 2 * 16 * 16 * 16 * 80 * 45),
    ],
)
def test_flops_are_those_of_the_direct_algorithm(quick, name, params, flops):
    assert set_up(quick[name], *params).flops == flops


def test_a_network_declares_the_flops_of_its_convolutions(full):
    case = set_up(full["networks.Network.time_network"], "resnet18", 64, "float32", 1)
    assert case.flops == pytest.approx(
        2 * 1.8e9 * (64 / 224) ** 2, rel=0.01
    )  # The paper counts 1.8e9 at 224.
    assert case.time_network().shape == (1, 1000)


def test_setup_runs_once_for_a_case_and_again_for_the_next(quick):
    case = set_up(quick["conv.Grid.time_conv"], 32, 14, "float32", "cpu")
    first = case.x
    case.setup(32, 14, "float32", "cpu")
    assert case.x is first
    case.setup(32, 26, "float32", "cpu")
    assert case.x.shape == (1, 32, 26, 26)


def test_a_sample_sums_many_short_calls_or_one_long_one(quick):
    grid = quick["conv.Grid.time_conv"]
    grid.set_param_idx(0)
    grid.do_setup()
    assert grid.do_run()["number"] > 10
    assert set_up(grid, 128, 52, "float32", "cpu").number == 1


def test_setup_makes_the_first_call_and_a_missing_kernel_is_a_failure_not_a_skip(quick, monkeypatch):
    monkeypatch.setattr(ok, "cross_entropy", mock.Mock(side_effect=NotImplementedError("no kernel")))
    with pytest.raises(RuntimeError, match="no kernel") as raised:
        set_up(quick["layers.CrossEntropy.time_cross_entropy"], "float32", "cpu")
    assert not isinstance(raised.value, NotImplementedError)


def test_inputs_are_seeded_and_the_same_in_every_dtype(quick):
    grid = quick["conv.Grid.time_conv"]
    single, half = (set_up(grid, 32, 14, dtype, "cpu").x for dtype in ("float32", "float16"))
    assert torch.equal(single.half(), half)
    assert single.std() == pytest.approx(10, rel=0.05)


def test_threads_are_pinned_to_the_parameter_and_otherwise_to_one(full):
    def counts():
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return {torch.get_num_threads(), *blas}

    with mock.patch("os.sched_getaffinity", return_value={0, 1}, create=True):
        set_up(full["threads.Matrix.time_op"], "tanh", "float32", 2)
        assert counts() == {2}
        with pytest.raises(NotImplementedError, match="4 threads need 4 cores"):
            set_up(full["threads.Matrix.time_op"], "tanh", "float32", 4)
    set_up(full["layers.CrossEntropy.time_cross_entropy"], "float32", "cpu")
    assert counts() == {1}


def test_a_missing_device_skips_with_the_reason(full):
    with pytest.raises(NotImplementedError, match="no CUDA device"):
        set_up(full["conv.Grid.time_conv"], 32, 14, "float16", "cuda")


def test_a_cuda_call_is_synchronised_inside_the_timed_call(quick):
    case = set_up(quick["conv.Grid.time_conv"], 32, 14, "float32", "cpu")
    case.conv = lambda x: mock.Mock(is_cuda=True)
    with mock.patch("torch.cuda.synchronize") as synchronize:
        case.time_conv()
    synchronize.assert_called_once()


def test_device_time_is_the_median_of_the_events_in_seconds(quick):
    case = set_up(quick["conv.Grid.time_conv"], 32, 14, "float32", "cpu")
    event = mock.Mock()
    event.elapsed_time.side_effect = itertools.chain([900.0], itertools.repeat(2.0))
    with mock.patch("torch.Event", return_value=event):
        assert case.track_device_time() == 0.002


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize("first", ["benchmarks", "asv_runner.discovery"])
def test_importing_the_suite_starts_no_thread_and_not_cuda(first):
    # asv's runner imports numpy before the suite, so there the limit has to come from asv.conf.json.
    configured = Config.load(ROOT / "asv.conf.json").matrix["env_nobuild"] if first != "benchmarks" else {}
    script = f"""
import os, {first}, asv_runner.discovery
list(asv_runner.discovery.disc_benchmarks("benchmarks"))
import torch
print(len(os.listdir("/proc/self/task")), torch.cuda.is_initialized())
"""
    run = python("-c", script, CUDA_VISIBLE_DEVICES="", **configured)
    assert run.stdout.split() == ["1", "False"], run.stderr


def test_the_tier_is_read_whatever_its_case_and_is_quick_when_blank(quick, full):
    assert cases(discover(" Full\r")) == cases(full)
    assert cases(discover("")) == cases(quick)


def test_an_unknown_tier_is_refused_by_name():
    with pytest.raises(ValueError, match=r"OPKERNELS_TIER is 'fast'.*'quick' or 'full'"):
        discover("fast")


def test_a_quick_value_outside_the_full_tier_is_refused():
    with fresh_suite("quick"), pytest.raises(ValueError, match=r"quick=\[3\] must be some of \[1, 2\]"):
        importlib.import_module("benchmarks._tiers").tiered([1, 2], quick=[3])


def test_the_example_in_the_docs_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/suite.md").read_text(), re.DOTALL)
    module = {"__name__": "benchmarks.example", "__package__": "benchmarks"}
    with fresh_suite("quick"):
        exec(example, module)
    case = module["GlobalPool"]()
    case.setup(64, "float32", "cpu")
    assert case.time_pool().shape == (1, 64, 1, 1)
