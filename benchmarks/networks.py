"""Whole networks, through `optimize`."""

import torch

import opkernels as ok

from ._harness import Benchmark, once
from ._inputs import Inputs
from ._networks import NETWORKS, network, network_flops
from ._tiers import cases, full_only


class Network(Benchmark):
    """One image, in NCHW as a model's caller has it. `optimize` changes nothing on a GPU."""

    version = "1"
    param_names, params = cases(name=list(NETWORKS), size=[64, 224], dtype=["float32"], threads=[1, 2, 4])

    @once
    def setup(self, name: str, size: int, dtype: str, threads: int) -> None:
        model, self.x = network(name), Inputs(dtype, "cpu").image(size, 3, "NCHW")
        self.flops = network_flops(model, self.x)
        self.model = ok.optimize(model)

    @full_only
    def time_network(self, *_: object) -> torch.Tensor:
        scores: torch.Tensor = self.model(self.x)
        return scores
