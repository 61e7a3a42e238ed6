"""What every algorithm provides."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor

from opkernels._arrays import FLOATS, dtype_name
from opkernels.conv.spec import Problem, Weights


def safe_stride(stride: int, spare: int) -> int:
    """The stride to give oneDNN along a padded width that exceeds the kernel's span by `spare`.

    Its channels-last kernel, which torch's public convolution reaches too, sums wrongly when a stride leaves
    one column of output from one input channel. So drop the stride, or shorten it to leave a second column,
    which the caller discards.
    """
    return max(min(stride, spare), 1)


class Algorithm(ABC):
    """An instance solves one problem. It never changes: what a call writes to is in its scratch."""

    name: ClassVar[str]
    dtypes: ClassVar[tuple[torch.dtype, ...]] = FLOATS
    device: ClassVar[str] = "cpu"
    transposes: ClassVar[bool] = False

    def __init__(self, problem: Problem, weights: Weights) -> None:
        self.problem = problem

    @classmethod
    def refusal(cls, problem: Problem) -> str | None:
        """Say what the algorithm needs and `problem` lacks, or None if it applies."""
        if problem.spec.device.type != cls.device:
            return f"needs device {cls.device}"
        if problem.spec.dtype not in cls.dtypes:
            return "needs " + " or ".join(map(dtype_name, cls.dtypes))
        if problem.transposed and not cls.transposes:
            return "needs a regular convolution, or a transposed one with stride 1"
        if problem.is_empty:
            return "needs arrays that are not empty"
        return cls.lacks(problem)

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        """The algorithm's own conditions, beyond those that its class attributes state."""
        return None

    @classmethod
    @abstractmethod
    def workspace(cls, problem: Problem) -> int:
        """Bytes that a call takes beyond its input, prepared filters and output."""

    def held_bytes(self) -> int:
        """At most this much stays allocated while scratch is kept."""
        return self.workspace(self.problem)

    def scratch(self) -> Any:
        """Allocate what calls may reuse, one at a time."""
        return None

    @abstractmethod
    def run(self, x: Tensor, scratch: Any) -> Tensor:
        """Return a fresh, contiguous output, in the layout and dtype of x."""

    def solve(self, x: Tensor, scratch: Any) -> Tensor:
        """`run`, for a batch or a single image."""
        return self.run(x, scratch) if x.ndim == 4 else self.run(x[None], scratch)[0]


class ChannelsLast(Algorithm):
    """Takes and returns [n, c, h, w] tensors that are channels-last in memory, which is NHWC by another view."""

    def __init__(self, inner: Algorithm) -> None:
        self.problem, self._inner = inner.problem, inner

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        return 0

    def held_bytes(self) -> int:
        return self._inner.held_bytes()

    def scratch(self) -> Any:
        return self._inner.scratch()

    def run(self, x: Tensor, scratch: Any) -> Tensor:
        if not self.problem.spec.channels_last:
            return self._inner.run(x, scratch).contiguous(memory_format=torch.channels_last)
        return self._inner.run(x.permute(0, 2, 3, 1), scratch).permute(0, 3, 1, 2)
