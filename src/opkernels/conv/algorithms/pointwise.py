"""A 1x1 convolution in NCHW is one matrix product an image, over the pixels that its stride keeps."""

from torch import Tensor

from opkernels._arrays import accumulator
from opkernels._blas import stacked_products
from opkernels._memory import fresh
from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.algorithms.staged import Band, buffer, cached_pixels, each_band, fit_band, view
from opkernels.conv.spec import Problem, Weights


def _band(problem: Problem) -> Band:
    return fit_band(
        problem, cached_pixels(problem, 4 * (problem.spec.in_channels + problem.spec.out_channels))
    )


class Pointwise(Algorithm):
    name = "pointwise"

    @classmethod
    def lacks(cls, problem: Problem) -> str | None:
        spec = problem.spec
        padded = any(axis.before or axis.after for axis in (problem.rows, problem.columns))
        if spec.kernel != (1, 1) or spec.groups != 1 or spec.channels_last or padded:
            return "needs a 1x1 kernel, one group, no padding and layout NCHW"
        return None

    @classmethod
    def workspace(cls, problem: Problem) -> int:
        spec = problem.spec
        return (
            _band(problem).pixels * (spec.in_channels + spec.out_channels) * accumulator(spec.dtype).itemsize
        )

    def __init__(self, problem: Problem, weights: Weights) -> None:
        super().__init__(problem, weights)
        dtype = accumulator(problem.spec.dtype)
        self._matrix = weights.derive(
            self.name, lambda: weights.oriented(problem).flatten(1).to(dtype).contiguous()
        )
        self._bias = None if weights.bias is None else weights.bias.to(dtype)[:, None]
        self._band = _band(problem)

    def scratch(self) -> tuple[Tensor, Tensor]:
        outputs, inputs = (
            buffer(self._band.pixels * size, dtype=self._matrix.dtype) for size in self._matrix.shape
        )
        return inputs, outputs

    def run(self, x: Tensor, scratch: tuple[Tensor, Tensor]) -> Tensor:
        problem = self.problem
        y = fresh(problem.output_shape, x.dtype)
        kept = x[:, :, :: problem.rows.stride, :: problem.columns.stride]
        for images, rows in each_band(problem, self._band):
            source, target = kept[images, :, rows], y[images, :, rows]
            staged = view(scratch[0], *source.shape).copy_(source).flatten(2)
            in_place = target.dtype is staged.dtype and target.is_contiguous()
            result = target if in_place else view(scratch[1], *target.shape)
            sums = result.flatten(2)
            stacked_products(sums, self._matrix.expand(len(staged), -1, -1), staged, problem.cpu)
            if self._bias is not None:
                sums += self._bias
            if not in_place:
                target.copy_(result)
        return y
