"""Races one workload, once its contenders are seen to agree."""

import operator
import statistics
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

import opkernels as ok
from peers.model import Field, Result, Workload
from peers.timing import Call, race, speedup


class Yardstick(NamedTuple):
    """A call that runs as fast as this machine can. It joins each race, since that speed keeps changing."""

    call: Call
    work: int
    rate: float


def _yardstick(work: int, *calls: Call) -> Yardstick:
    times = race({str(i): call for i, call in enumerate(calls)}, 1)
    seconds, best = min((statistics.median(each), i) for i, each in enumerate(times.values()))
    return Yardstick(calls[best], work, work / seconds)


def yardsticks() -> tuple[Yardstick, Yardstick]:
    """The better library's 512 x 512 product, and its copy of 32 MiB, which counts as read and as written."""
    a, (source, target) = torch.ones(512, 512), torch.ones(2, 2**23)
    products = partial(torch.mm, a, a), partial(np.matmul, a.numpy(), a.numpy())
    copies = partial(target.copy_, source), partial(np.copyto, target.numpy(), source.numpy())
    return _yardstick(2 * 512**3, *products), _yardstick(2 * source.nbytes, *copies)


def check(name: str, field: Field) -> None:
    """A ratio means nothing between calls that compute different things. This also warms them."""
    ours = field.ours()
    for peer, call in field.peers.items():
        theirs = torch.as_tensor(call())
        if field.comparable:
            expected = field.comparable(ours).flatten().float()
            tolerance = (0.05 if ours.element_size() == 2 else 0.001) * expected.abs().max()
            if not (theirs.flatten().float() - expected).abs().max() <= tolerance:
                raise SystemExit(f"{name}: {peer} and opkernels give different results")


def measure(workload: Workload, field: Field, matmul: Yardstick, copy: Yardstick, seconds: float) -> Result:
    check(workload.name, field)
    yardstick, work = (matmul, field.flops) if field.flops else (copy, field.bytes)
    times = race(
        {"ours": field.ours, **field.peers, "yardstick": yardstick.call}, seconds, least_rounds=field.rounds
    )
    ours = times.pop("ours")
    share = speedup(ours, times.pop("yardstick")) * work / yardstick.work
    speedups: dict[str, float] = {}
    for peer in sorted(times, key=lambda peer: statistics.median(times[peer])):
        speedups.setdefault(peer.split()[0], speedup(ours, times[peer]))
    threads, alike = torch.get_num_threads(), speedup(ours, times[field.alike])
    return Result(workload, threads, field.algorithm, statistics.median(ours), speedups, alike, share)


def pinned_overheads() -> dict[str, float]:
    """Seconds that a pinned call adds to the one call of torch's that it makes, on a problem of one pixel."""
    x = torch.ones(1, 1, 1, 1)
    nchw, nhwc = (ok.Conv2d(x, layout=each, algorithm="direct").pin(x.shape) for each in ("NCHW", "NHWC"))
    bare = partial(torch.convolution, x, x, None, (1, 1), (0, 0), (1, 1), False, (0, 0), 1)
    ours: dict[str, Call] = {
        "NCHW": partial(nchw, x),
        "NHWC": partial(nhwc, x),
        "numpy": partial(nchw, x.numpy()),
    }
    times = race({**ours, "torch": bare}, 2)
    return {name: statistics.median(map(operator.sub, times[name], times["torch"])) for name in ours}
