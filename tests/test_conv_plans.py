"""Selection, the three memory modes, and what convolution refuses."""

import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from plain_reference import normal

import opkernels as ok
from opkernels import _cpu, _private
from opkernels._memory import fresh
from opkernels.conv import fastest, tuning
from opkernels.conv.algorithms import ALGORITHMS, staged

AVX2 = _cpu.Cpu(avx512=False, vnni=False, bf16=False, amd=True, threads=1)
SKYLAKE = AVX2._replace(avx512=True, amd=False)
ZEN5 = AVX2._replace(avx512=True, vnni=True, bf16=True)
X, W = normal(1, 4, 9, 9), normal(6, 4, 3, 3)
RULES = ok.Quantization(8, 1)


def explain(channels, size, dtype=torch.float32, kernel=3, outputs=None, **options):
    filters = torch.zeros(outputs or channels, channels, kernel, kernel, dtype=dtype)
    conv = ok.Conv2d(filters, quantization=RULES if dtype == torch.int8 else None, **options)
    return conv.explain((1, channels, size, size))


@pytest.mark.parametrize(
    ("cpu", "problem", "expected"),
    [
        (AVX2, (128, 52), "winograd6"),
        (AVX2, (128, 14), "winograd"),
        (AVX2._replace(threads=8), (128, 14), "packed"),
        (ZEN5, (128, 14), "winograd"),
        (AVX2, (512, 5), "packed"),
        (AVX2, (32, 104), "winograd6"),
        (SKYLAKE, (32, 104), "direct"),
        (AVX2, (32, 26), "direct"),
        (AVX2, (16, 1000), "packed"),
        (AVX2, (8, 256, torch.float32, 7, 3), "folded"),
        (AVX2, (256, 28, torch.float16, 1), "pointwise"),
        (AVX2, (256, 28, torch.float32, 1), "direct"),
        (AVX2, (64, 52, torch.float64), "direct"),
        (AVX2, (64, 104, torch.float64), "im2col"),
        (SKYLAKE, (64, 28, torch.int8), "int8_float32"),
        (ZEN5, (64, 28, torch.int8), "int8_im2col"),
        (SKYLAKE, (64, 28, torch.bfloat16), "direct"),
        (ZEN5, (64, 28, torch.bfloat16), "packed_bfloat16"),
    ],
)
def test_auto_follows_the_problem_and_the_instruction_set(cpu, problem, expected, monkeypatch):
    monkeypatch.setattr(_cpu, "current", lambda: cpu)
    monkeypatch.setattr(_private, "has_onednn", lambda dtype: True)
    monkeypatch.setattr(_private, "has_exact_int8_matmul", lambda: True)
    assert explain(*problem).prepared == expected


def test_the_function_does_not_transform_filters_for_a_small_image(monkeypatch):
    monkeypatch.setattr(_cpu, "current", lambda: AVX2)
    selection = explain(256, 14)
    assert (selection.prepared, selection.function) == ("winograd", "direct")


def test_each_kind_of_cpu_has_its_own_row_of_thresholds():
    cpus = AVX2, SKYLAKE, ZEN5._replace(bf16=False), ZEN5
    assert [tuning.kind(each) for each in cpus] == list(tuning.TUNINGS)


def test_explain_accounts_for_every_algorithm():
    selection = explain(8, 9, stride=2)
    assert sorted([*selection.candidates, *selection.refused]) == sorted(ALGORITHMS)
    assert "stride 1" in selection.refused["winograd"]


@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int8])
@pytest.mark.parametrize(
    "problem", [(512, 208, 3), (16, 1280, 3), (16, 1280, 9), (512, 1280, 3), (256, 1280, 5)]
)
def test_scratch_stays_within_64_mib(problem, dtype, threads, monkeypatch):
    monkeypatch.setattr(_cpu, "current", lambda: SKYLAKE._replace(threads=threads))
    selection = explain(*problem[:2], dtype, problem[2])
    assert selection.candidates[selection.prepared] <= 64 * 2**20


@pytest.mark.parametrize("algorithm", ["winograd2", "winograd6"])
def test_the_memory_that_winograd_holds_is_the_workspace_that_was_stated(algorithm):
    conv, x = ok.Conv2d(torch.zeros(48, 64, 3, 3), algorithm=algorithm), torch.zeros(2, 64, 90, 70)
    conv(x)
    with torch.profiler.profile(profile_memory=True) as profile:
        y = conv.pin(x.shape)(x)
    events = [each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"]
    changes = [each.nbytes() for each in sorted(events, key=lambda each: each.start_ns())]
    peak = max(itertools.accumulate(changes)) - y.nbytes
    assert 0.5 < peak / conv.explain(x.shape).candidates[algorithm] <= 1


def test_the_scratch_that_is_allocated_is_the_workspace_that_was_stated(monkeypatch):
    sizes, algorithm = [], "im2col"
    monkeypatch.setattr(staged, "fresh", lambda *a, **k: sizes.append((y := fresh(*a, **k)).nbytes) or y)
    conv, shape = ok.Conv2d(torch.zeros(48, 64, 3, 3), algorithm=algorithm), (2, 64, 90, 70)
    conv.pin(shape)  # This transforms the filters, which are no part of the scratch.
    sizes.clear()
    conv.pin(shape)
    assert 0.5 < sum(sizes) / conv.explain(shape).candidates[algorithm] <= 1


@pytest.mark.parametrize(("kept", "allocations"), [(2**20, 3), (0, 4)])
def test_a_prepared_operator_keeps_only_small_scratch_and_only_for_its_latest_shape(
    kept, allocations, monkeypatch
):
    made, scratch = [], ALGORITHMS["im2col"].scratch
    monkeypatch.setattr(ALGORITHMS["im2col"], "scratch", lambda self: made.append(1) or scratch(self))
    monkeypatch.setattr("opkernels.conv.plan._KEPT_BYTES", kept)
    conv = ok.Conv2d(W, algorithm="im2col")
    for x in X, -X, X[..., :7], X:
        torch.testing.assert_close(conv(x), ok.conv2d(x, W))
    assert len(made) == allocations


def test_auto_takes_what_fits_before_it_copies_a_whole_image():
    assert explain(512, 208, workspace_limit=16 << 20).prepared != "direct"
    conv = ok.Conv2d(torch.zeros(64, 1, 1, 64), padding=(0, 0, 1, 1), layout="NHWC")
    assert conv.explain((1, 720, 1280, 64)).prepared == "packed"


def test_a_huge_result_is_an_ordinary_tensor():
    y = ok.Conv2d(torch.ones(64, 1, 1, 1), algorithm="packed")(torch.ones(1, 1, 256, 512))
    assert y.nbytes == 32 << 20
    assert y.detach_().resize_(2, 64, 256, 512)[0].min() == 1


def test_workspace_limit_rules_algorithms_out_but_never_the_fallback(monkeypatch):
    monkeypatch.setattr(_cpu, "current", lambda: AVX2)
    needed = explain(256, 14).candidates["winograd"]
    assert explain(256, 14, workspace_limit=needed).prepared == "winograd"
    assert explain(256, 14, workspace_limit=needed - 1).prepared != "winograd"
    assert list(explain(256, 26, workspace_limit=0).candidates) == ["direct"]


def test_torchs_public_path_takes_over_when_its_private_calls_break(monkeypatch):
    def gone(*arguments):
        raise AttributeError

    x, w = (normal(1, 4, 9, 9) * 30).to(torch.int8), (W * 30).to(torch.int8)
    expected = ok.conv2d(x, w, quantization=RULES)
    for probe, call in [("has_onednn", "pack_filters"), ("has_exact_int8_matmul", "int8_matmul")]:
        monkeypatch.setattr(_private, probe, getattr(_private, probe).__wrapped__)
        monkeypatch.setattr(_private, call, gone)
    pinned = ok.Conv2d(w, quantization=RULES).pin(x.shape)
    assert pinned.algorithm == "direct"
    assert torch.equal(pinned(x), expected)


def test_fastest_times_once_and_takes_the_winner_that_fits(monkeypatch):
    now, runs = [0.0], []

    def slowed(name, run):
        def timed(self, x, scratch):
            now[0] += {"winograd2": 1, "im2col": 2}.get(self.name, 5)
            runs.append(name)
            return run(self, x, scratch)

        return timed

    for name, algorithm, run in [(name, each, each.run) for name, each in ALGORITHMS.items()]:
        monkeypatch.setattr(algorithm, "run", slowed(name, run))
    monkeypatch.setattr(fastest, "perf_counter", lambda: now[0])
    monkeypatch.setattr(fastest, "_winners", {})
    assert ok.Conv2d(W, algorithm="fastest").pin(X.shape).algorithm == "winograd2"
    runs.clear()
    assert ok.Conv2d(W, algorithm="fastest").pin(X.shape).algorithm == "winograd2"
    assert not runs
    assert ok.Conv2d(W, algorithm="fastest", workspace_limit=0).pin(X.shape).algorithm == "direct"
    torch.testing.assert_close(ok.conv2d(X, W, algorithm="fastest"), ok.conv2d(X, W), atol=1e-4, rtol=0)


def test_tensor_ops_on_a_cpu_is_auto():
    assert ok.Conv2d(W, algorithm="tensor_ops").pin(X.shape).algorithm == ok.Conv2d(W).pin(X.shape).algorithm


@pytest.mark.parametrize("algorithm", ["direct", "winograd", "im2col"])
class TestMemoryModes:
    def test_all_three_agree_and_own_their_results(self, algorithm):
        filters, bias = W.clone(), normal(6)
        expected = ok.conv2d(X, filters, bias, algorithm=algorithm)
        conv = ok.Conv2d(filters, bias, algorithm=algorithm)
        filters.zero_()
        bias.zero_()
        pinned = conv.pin(X.shape)
        results = [conv(X), pinned(X), copy.deepcopy(conv)(X), pickle.loads(pickle.dumps(conv))(X)]
        pinned(-X)
        results += [copy.deepcopy(pinned)(X), pickle.loads(pickle.dumps(pinned))(X)]
        pinned(-X)
        assert all(torch.equal(result, expected) for result in results)

    def test_threads_can_share_a_pinned_operator(self, algorithm):
        images = [normal(1, 4, 40, 40, seed=seed) for seed in range(4)]
        pinned = ok.Conv2d(W, algorithm=algorithm).pin(images[0].shape)
        expected = [pinned(image) for image in images]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(pinned, images * 25))
        assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(results, itertools.cycle(expected)))

    def test_torchs_modes_change_nothing(self, algorithm):
        expected = ok.conv2d(X, W, algorithm=algorithm)
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            pinned = ok.Conv2d(W, algorithm=algorithm).pin(X.shape)
            inside = pinned(X)
        assert torch.equal(inside, expected)
        assert torch.equal(pinned(X), expected)


@pytest.mark.parametrize("algorithm", ["auto", "fastest", "winograd"])
def test_a_single_image_needs_no_batch_axis(algorithm):
    conv, expected = ok.Conv2d(W, algorithm=algorithm), ok.conv2d(X, W)[0]
    for y in ok.conv2d(X[0], W, algorithm=algorithm), conv(X[0]), conv.pin(X[0].shape)(X[0]):
        torch.testing.assert_close(y, expected, atol=1e-3, rtol=0)


def test_float64_depthwise_is_not_unrolled():
    conv = ok.Conv2d(normal(4, 1, 3, 3, dtype=torch.float64), groups=4)
    assert conv.explain(X.shape).function == "shifted"


def test_depthwise_takes_its_multiplier_from_the_filters():
    filters = normal(8, 1, 3, 3)
    assert torch.equal(ok.depthwise_conv2d(X, filters), ok.conv2d(X, filters, groups=4))


@pytest.mark.parametrize(
    ("short", "full"), [(1, (1, 1, 1, 1)), ([1, 2], (1, 2, 1, 2)), ("VALID", 0), (np.int64(1), "same")]
)
def test_spellings_of_padding_agree(short, full):
    assert torch.equal(ok.conv2d(X, W, padding=short), ok.conv2d(X, W, padding=full))


def test_empty_arrays_give_empty_results_or_the_bias():
    assert ok.conv2d(X[:0], W).shape == (0, 6, 7, 7)
    assert ok.conv2d(X, W[:0]).shape == (1, 0, 7, 7)
    assert ok.conv2d(X[:, :, :0], W, padding="same").shape == (1, 6, 0, 9)
    assert ok.conv_transpose2d(X[:0], W[:4], stride=2).shape == (0, 4, 19, 19)
    assert ok.conv2d(X[:0].char(), W.char(), quantization=RULES).shape == (0, 6, 7, 7)
    assert ok.conv2d(X[:, :0], W[:, :0], torch.arange(6.0))[0, :, 3, 3].tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("algorithm", ["fastest", *ALGORITHMS])
def test_every_algorithm_takes_an_empty_batch(algorithm):
    conv = ok.Conv2d(W, algorithm=algorithm)
    for y in ok.conv2d(X[:0], W, algorithm=algorithm), conv(X[:0]), conv.pin(X[:0].shape)(X[:0]):
        assert y.shape == (0, 6, 7, 7)


@pytest.mark.parametrize(
    ("algorithm", "margin"),
    [("direct", 0), ("im2col", 0), ("winograd2", 1), ("winograd", 3), ("winograd6", 5)],
)
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_its_windows_and_at_most_their_tiles(algorithm, margin, poison):
    x = normal(1, 4, 24, 24)
    x[0, 0, 12, 12] = poison
    spoilt = ~ok.conv2d(x, W, algorithm=algorithm).isfinite()
    assert spoilt[:, :, 10:13, 10:13].all()
    spoilt[:, :, 10 - margin : 13 + margin, 10 - margin : 13 + margin] = False
    assert not spoilt.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ok.conv2d(X[0, 0], W), r"x: got shape \(9, 9\); expected 4 dimensions"),
        (lambda: ok.conv2d(X[:, :3], W), "x: got 3 channels.*expected 4"),
        (lambda: ok.conv2d(X[:, :, :2], W), "x: got a height of 2.*at least 3"),
        (lambda: ok.conv2d(X.double(), W), "x: got dtype float64; expected float32"),
        (lambda: ok.conv2d(X, W[0]), "filters: got shape"),
        (lambda: ok.conv2d(X, W, normal(5)), r"bias: got shape \(5,\); expected \(6,\)"),
        (lambda: ok.conv2d(X, W, stride=0), "stride: got 0"),
        (lambda: ok.conv2d(X, W, dilation=1.5), "dilation: got 1.5"),
        (lambda: ok.conv2d(X, W, padding=(1, 2, 3)), "padding: got"),
        (lambda: ok.conv2d(X, W, padding=-1), "padding: got -1"),
        (lambda: ok.conv2d(X, W, groups=4), "groups: got 4"),
        (lambda: ok.conv2d(X, W, layout="CHW"), "layout: got 'CHW'"),
        (lambda: ok.conv2d(X, W, algorithm="fft"), "algorithm: got 'fft'.*winograd"),
        (lambda: ok.conv2d(X, W, stride=2, algorithm="winograd"), "algorithm: .*stride 1.*direct"),
        (lambda: ok.conv2d(X, W, algorithm="winograd", workspace_limit=1), "algorithm: .*workspace_limit"),
        (lambda: ok.conv2d(X, W, workspace_limit=-1), "workspace_limit: got -1"),
        (lambda: ok.conv2d(X, W, quantization=RULES), "quantization: .*float32"),
        (lambda: ok.conv2d(X.char(), W.char()), "quantization: got None"),
        (lambda: ok.conv2d(X.char(), W.char(), normal(6), quantization=RULES), "bias: .*expected int32"),
        (lambda: ok.Conv2d(W.char(), quantization=ok.Quantization(8, 2**60)), "quantization: .*overflow"),
        (lambda: ok.Quantization(8, 0.5), "scale: got 0.5"),
        (lambda: ok.depthwise_conv2d(X, W), r"filters: .*\[4 \* multiplier, 1"),
        (lambda: ok.conv_transpose2d(X, W[:4], stride=2, output_padding=2), "output_padding: .*stride"),
        (
            lambda: ok.conv_transpose2d(X, W[:4], stride=2, padding="same", output_padding=1),
            "output_padding: .*same",
        ),
        (lambda: ok.conv_transpose2d(X, W[:4], padding=6), "padding: got"),
        (lambda: ok.Conv2d(W).pin(X), "shape: got"),
        (lambda: ok.Conv2d(W).pin(X.shape)(X[:, :, :8]), "x: .*pinned"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ok.ArgumentError, match=f"^{message}"):
        call()
