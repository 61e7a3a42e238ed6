"""Prepared and pinned convolutions."""

import functools
import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import torch

from opkernels import _cpu
from opkernels._arguments import Layout, bad, integer
from opkernels._arrays import A, Array, as_tensor, like
from opkernels._window import Padding
from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.fastest import fastest
from opkernels.conv.quantize import Quantization
from opkernels.conv.select import Request, Selection, choose, explain, parse_request
from opkernels.conv.spec import Problem, Spec, Weights, describe, pose

_REMEMBERED_SHAPES = 64
_KEPT_BYTES = 8 * 2**20
"""A prepared operator keeps scratch this small for its latest shape. Making larger costs little beside the call."""


def plan(spec: Spec, weights: Weights, request: Request, shape: tuple[int, ...], prepared: bool) -> Algorithm:
    cpu = _cpu.current()
    if request.algorithm == "fastest":
        problem = pose(spec, shape, cpu)
        name = fastest(problem, weights, shape, request.workspace_limit, prepared)
    else:
        problem, name = _decide(spec, shape, cpu, request, prepared)
    return ALGORITHMS[name](problem, weights)


@functools.lru_cache
def _decide(
    spec: Spec, shape: tuple[int, ...], cpu: _cpu.Cpu, request: Request, prepared: bool
) -> tuple[Problem, str]:
    problem = pose(spec, shape, cpu)
    return problem, choose(problem, request, prepared)


def _parse_shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list):
        raise bad("shape", reprlib.repr(shape), "the input's shape, as 3 or 4 integers")
    return tuple(integer("shape", size, 0) for size in shape)


class Pinned:
    """A convolution for one input shape, made by `pin`: the algorithm is chosen and its scratch is kept.

    Every call returns a fresh array. Threads may share it: a call that overlaps another gets its own scratch.
    """

    def __init__(self, algorithm: Algorithm, shape: tuple[int, ...], source: object = None) -> None:
        self._algorithm, self._shape, self._source = algorithm, shape, source
        self._dtypes, self._device = (algorithm.problem.spec.dtype,), algorithm.problem.spec.device
        self._run = algorithm.run if len(shape) == 4 else algorithm.solve
        self._idle = [self._allocate()]

    @property
    def algorithm(self) -> str:
        """The name of the path taken."""
        return self._algorithm.name

    def _allocate(self) -> Any:
        # Tensors made in inference mode cannot be written to after it ends.
        with torch.inference_mode(False):
            return self._algorithm.scratch()

    def __call__(self, x: A) -> A:
        tensor = as_tensor("x", x, self._dtypes, self._device)
        if tensor.shape != self._shape:
            raise bad("x", f"shape {tuple(tensor.shape)}", f"{self._shape}, the shape that was pinned")
        return like(x, self._solve(tensor))

    def _solve(self, x: torch.Tensor) -> torch.Tensor:
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = self._allocate()
        y = self._run(x, scratch)
        self._idle.append(scratch)
        return y

    def __reduce__(self) -> tuple[object, ...]:
        # Scratch is a web of views, which a copy would tear apart.
        return operator.methodcaller("pin", self._shape), (self._source,)

    def __repr__(self) -> str:
        return f"Pinned(shape={self._shape}, algorithm={self.algorithm!r})"


class _Prepared:
    def __init__(self, spec: Spec, weights: Weights, request: Request) -> None:
        self._spec, self._request = spec, request
        self._weights = Weights(
            weights.filters.clone(), None if weights.bias is None else weights.bias.clone()
        )
        self._plans: dict[tuple[tuple[int, ...], int], Algorithm] = {}
        self._latest: tuple[object, Pinned | None] = None, None

    def _plan(self, shape: tuple[int, ...]) -> Algorithm:
        key = shape, torch.get_num_threads()
        algorithm = self._plans.get(key)
        if algorithm is None:
            algorithm = plan(self._spec, self._weights, self._request, shape, prepared=True)
            if len(self._plans) >= _REMEMBERED_SHAPES:
                self._plans.clear()
            self._plans[key] = algorithm
        return algorithm

    def __call__(self, x: A) -> A:
        tensor = as_tensor("x", x, (self._spec.dtype,), self._spec.device)
        key, (latest, pinned) = (tensor.shape, torch.get_num_threads()), self._latest
        if pinned is None or key != latest:
            algorithm = self._plan(tensor.shape)
            pinned = Pinned(algorithm, tensor.shape)
            if algorithm.workspace(algorithm.problem) <= _KEPT_BYTES:
                self._latest = key, pinned
        return like(x, pinned._solve(tensor))

    def pin(self, shape: Sequence[int]) -> Pinned:
        """Fix the input's shape: choose the algorithm and allocate its scratch, once."""
        sizes = _parse_shape(shape)
        return Pinned(self._plan(sizes), sizes, self)

    def explain(self, shape: Sequence[int]) -> Selection:
        """Say what "auto" chooses for inputs of this shape, and why others are refused. Nothing is run."""
        return explain(pose(self._spec, _parse_shape(shape), _cpu.current()), self._request.workspace_limit)

    def __reduce__(self) -> tuple[object, ...]:
        # Packed filters belong to one CPU, so a copy derives its own.
        return _restore, (type(self), self._spec, self._weights.filters, self._weights.bias, self._request)


def _restore(
    kind: type[_Prepared], spec: Spec, filters: torch.Tensor, bias: torch.Tensor | None, request: Request
) -> _Prepared:
    prepared = kind.__new__(kind)
    _Prepared.__init__(prepared, spec, Weights(filters, bias), request)
    return prepared


class Conv2d(_Prepared):
    """`conv2d` with its filters copied now and transformed once. Threads may share it."""

    def __init__(
        self,
        filters: Array,
        bias: Array | None = None,
        stride: int | Sequence[int] = 1,
        padding: Padding = "valid",
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        *,
        layout: Layout = "NCHW",
        quantization: Quantization | None = None,
        algorithm: str = "auto",
        workspace_limit: int | None = None,
    ) -> None:
        described = describe(filters, bias, stride, padding, dilation, groups, layout, quantization)
        super().__init__(*described, parse_request(algorithm, workspace_limit))


class ConvTranspose2d(_Prepared):
    """`conv_transpose2d` with its filters copied now and transformed once. Threads may share it."""

    def __init__(
        self,
        filters: Array,
        bias: Array | None = None,
        stride: int | Sequence[int] = 1,
        padding: Padding = "valid",
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        *,
        output_padding: int | Sequence[int] = 0,
        layout: Layout = "NCHW",
        quantization: Quantization | None = None,
        algorithm: str = "auto",
        workspace_limit: int | None = None,
    ) -> None:
        described = describe(
            filters, bias, stride, padding, dilation, groups, layout, quantization, True, output_padding
        )
        super().__init__(*described, parse_request(algorithm, workspace_limit))
