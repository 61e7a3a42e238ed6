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


class Machine(NamedTuple):
    flops: float
    bytes: float


def _best_time(calls: dict[str, Call]) -> float:
    return min(map(statistics.median, race(calls, 1).values()))


def machine() -> Machine:
    """The better library's rate for a 1024 x 1024 product, and for reading and writing in a copy of 64 MiB."""
    a, (source, target) = torch.ones(1024, 1024), torch.ones(2, 2**24)
    products = {"torch": partial(torch.mm, a, a), "numpy": partial(np.matmul, a.numpy(), a.numpy())}
    copies = {
        "torch": partial(target.copy_, source),
        "numpy": partial(np.copyto, target.numpy(), source.numpy()),
    }
    return Machine(2 * 1024**3 / _best_time({**products}), 2 * source.nbytes / _best_time({**copies}))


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


def measure(workload: Workload, rates: Machine, seconds: float) -> Result:
    field = workload.build(**workload.parameters)
    check(workload.name, field)
    times = race({"": field.ours, **field.peers}, seconds)
    ours = times.pop("")
    speedups: dict[str, float] = {}
    for peer in sorted(times, key=lambda peer: statistics.median(times[peer])):
        speedups.setdefault(peer.split()[0], speedup(ours, times[peer]))
    typical = statistics.median(ours)
    share = (field.flops / rates.flops + field.bytes / rates.bytes) / typical
    threads, alike = torch.get_num_threads(), speedup(ours, times[field.alike])
    return Result(workload, threads, field.algorithm, typical, speedups, alike, share)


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
