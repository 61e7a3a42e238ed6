"""Prepared and pinned convolutions."""

import functools
import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from opkernels import _cpu
from opkernels._arguments import ArgumentError, Layout, bad, integer
from opkernels._arrays import A, Array, as_tensor, like
from opkernels._layouts import stored_channels_last
from opkernels._private import is_tracing
from opkernels._tracing import not_traceable, record, register
from opkernels._window import Padding
from opkernels.conv.algorithms import ALGORITHMS
from opkernels.conv.algorithms.base import Algorithm, ChannelsLast
from opkernels.conv.algorithms.direct import bare_window
from opkernels.conv.fastest import fastest
from opkernels.conv.quantize import Quantization
from opkernels.conv.select import Request, Selection, choose, explain, parse_request
from opkernels.conv.spec import Problem, Spec, Weights, describe, pose

_Input: TypeAlias = tuple[tuple[int, ...], bool, int]
"""What a plan is for: the shape, whether the tensor is channels-last, and the thread count."""

_REMEMBERED_SHAPES = 64
_KEPT_BYTES = 8 * 2**20
"""A prepared operator keeps scratch this small for its latest shape. Making larger costs little beside the call."""


def plan(
    spec: Spec, weights: Weights, request: Request, shape: tuple[int, ...], stored_last: bool, prepared: bool
) -> Algorithm:
    """`stored_last` says that the input is a channels-last tensor."""
    cpu = _cpu.current()
    if stored_last and not spec.channels_last:
        return _plan_channels_last(spec, weights, request, shape, prepared)
    if request.algorithm == "fastest":
        problem = pose(spec, shape, cpu)
        name = fastest(problem, weights, shape, request.workspace_limit, prepared)
    else:
        problem, name = _decide(spec, shape, cpu, request, prepared)
    return ALGORITHMS[name](problem, weights)


def _plan_channels_last(
    spec: Spec, weights: Weights, request: Request, shape: tuple[int, ...], prepared: bool
) -> Algorithm:
    n, c, h, w = shape
    try:
        inner = plan(spec._replace(channels_last=True), weights, request, (n, h, w, c), False, prepared)
    except ArgumentError:  # The named algorithm takes only NCHW, or the error is to be told in NCHW's terms.
        inner = plan(spec, weights, request, shape, False, prepared)
    return ChannelsLast(inner)


@functools.lru_cache
def _decide(
    spec: Spec, shape: tuple[int, ...], cpu: _cpu.Cpu, request: Request, prepared: bool
) -> tuple[Problem, str]:
    problem = pose(spec, shape, cpu)
    return problem, choose(problem, request, prepared)


@functools.lru_cache
def shortcut(spec: Spec, shape: tuple[int, ...], cpu: _cpu.Cpu, request: Request) -> tuple[Any, ...] | None:
    """If a function's whole plan is one call of `torch.convolution`, that call's arguments after the bias."""
    if request.algorithm == "fastest" or len(shape) != 4:
        return None
    problem, name = _decide(spec, shape, cpu, request, False)
    return bare_window(problem) if name == "direct" else None


def _parse_shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list):
        raise bad("shape", reprlib.repr(shape), "the input's shape, as 3 or 4 integers")
    return tuple(integer("shape", size, 0) for size in shape)


def _bind(algorithm: Algorithm, rank: int) -> Callable[[Tensor], Tensor]:
    """An algorithm with its scratch. A call that overlaps another gets scratch of its own."""
    run = algorithm.run if rank == 4 else algorithm.solve

    def allocate() -> Any:
        # Tensors made in inference mode cannot be written to after it ends.
        with torch.inference_mode(False):
            return algorithm.scratch()

    def solve(x: Tensor) -> Tensor:
        try:
            scratch = idle.pop()
        except IndexError:
            scratch = allocate()
        y = run(x, scratch)
        idle.append(scratch)
        return y

    idle = [allocate()]
    return (lambda x: run(x, None)) if idle[0] is None else solve


class Pinned:
    """A convolution for one input shape, made by `pin`: the algorithm is chosen and its scratch is kept.

    Every call returns a fresh array. Threads may share it: a call that overlaps another gets its own scratch.
    """

    def __init__(self, algorithm: Algorithm, shape: tuple[int, ...], source: "_Prepared") -> None:
        spec = algorithm.problem.spec
        self._algorithm, self._shape, self._source = algorithm, shape, source
        self._dtypes, self._device, self._is_nchw = (spec.dtype,), spec.device, not spec.channels_last
        self._solve = _bind(algorithm, len(shape))
        self._key = register(self)

    @property
    def algorithm(self) -> str:
        """The name of the path taken."""
        return self._algorithm.name

    def __call__(self, x: A) -> A:
        return self._source._record(x, self._key) if is_tracing() else self._eager(x)

    def _eager(self, x: A) -> A:
        tensor = as_tensor("x", x, self._dtypes, self._device)
        if tensor.shape != self._shape:
            raise bad("x", f"shape {tuple(tensor.shape)}", f"{self._shape}, the shape that was pinned")
        if self._is_nchw and not tensor.is_contiguous() and stored_channels_last(x):
            return self._source._eager(x)
        y = self._solve(tensor)
        return y if tensor is x else like(x, y)  # type: ignore[return-value]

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
        self._plans: dict[_Input, Algorithm] = {}
        self._latest: tuple[_Input, Callable[[Tensor], Tensor]] | None = None
        self._key = register(self)

    def _plan(self, key: _Input) -> Algorithm:
        algorithm = self._plans.get(key)
        if algorithm is None:
            shape, stored_last, _ = key
            algorithm = plan(self._spec, self._weights, self._request, shape, stored_last, prepared=True)
            if len(self._plans) >= _REMEMBERED_SHAPES:
                self._plans.clear()
            self._plans[key] = algorithm
        return algorithm

    def __call__(self, x: A) -> A:
        return self._record(x, self._key) if is_tracing() else self._eager(x)

    def _eager(self, x: A) -> A:
        tensor = as_tensor("x", x, (self._spec.dtype,), self._spec.device)
        key, latest = (tensor.shape, stored_channels_last(x), torch.get_num_threads()), self._latest
        if latest is None or key != latest[0]:
            algorithm = self._plan(key)
            latest = key, _bind(algorithm, tensor.ndim)
            if algorithm.held_bytes() <= _KEPT_BYTES:
                self._latest = latest
        return like(x, latest[1](tensor))

    def _record(self, x: A, key: str) -> A:
        """Show a tracer the function's call that this operator stands for."""
        spec, filters, transposed = self._spec, self._weights.filters, self._spec.output_padding is not None
        options: dict[str, object] = {
            "layout": "NHWC" if spec.channels_last else "NCHW",
            "quantization": spec.quantization,
            "algorithm": self._request.algorithm,
            "workspace_limit": self._request.workspace_limit,
        }
        if transposed:
            options["output_padding"] = spec.output_padding
        arguments: list[object] = [x, filters.permute(0, 2, 3, 1) if spec.channels_last else filters]
        arguments += [self._weights.bias, spec.stride, spec.padding or "same", spec.dilation, spec.groups]
        y: A = record("conv_transpose2d" if transposed else "conv2d", arguments, options, key)
        return y

    @not_traceable
    def pin(self, shape: Sequence[int]) -> Pinned:
        """Fix the input's shape: choose the algorithm and allocate its scratch, once."""
        sizes = _parse_shape(shape)
        return Pinned(self._plan((sizes, False, torch.get_num_threads())), sizes, self)

    @not_traceable
    def explain(self, shape: Sequence[int]) -> Selection:
        """Say what "auto" chooses for inputs of this shape, and why others are refused. Nothing is run."""
        return explain(pose(self._spec, _parse_shape(shape), _cpu.current()), self._request.workspace_limit)

    def __reduce__(self) -> tuple[object, ...]:
        # Packed filters belong to one CPU, so a copy derives its own.
        return _restore, (type(self), self._spec, self._weights.filters, self._weights.bias, self._request)


def _restore(
    kind: type[_Prepared], spec: Spec, filters: Tensor, bias: Tensor | None, request: Request
) -> _Prepared:
    prepared = kind.__new__(kind)
    _Prepared.__init__(prepared, spec, Weights(filters, bias), request)
    return prepared


class Conv2d(_Prepared):
    """`conv2d` with its filters copied now and transformed once. Threads may share it."""

    @not_traceable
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

    @not_traceable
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
