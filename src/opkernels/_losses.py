"""Cross-entropy of probabilities."""

import torch
from torch import Tensor

from opkernels._arguments import bad
from opkernels._arrays import A, Array, accumulator, as_tensor, cast, like
from opkernels._tracing import Result, traceable

_INTEGERS = (
    torch.int64,
    torch.int32,
    torch.int16,
    torch.int8,
    torch.uint64,
    torch.uint32,
    torch.uint16,
    torch.uint8,
)
_SMALLEST = torch.finfo(torch.float32).smallest_normal


def _check_labels(labels: Tensor, classes: int) -> None:
    if labels.numel():
        low, high = map(int, torch.aminmax(labels))
        if low < 0 or high >= classes:
            raise bad("labels", low if low < 0 else high, f"a class from 0 to {classes - 1}") from None


def _result(probabilities: Tensor, labels: Tensor) -> Result:
    return probabilities.shape[:1], probabilities.dtype


@traceable(_result, keeps_format=False)
def cross_entropy(probabilities: A, labels: Array) -> A:
    """Return -log(p[label]) for each row of probabilities (not logits), with p at least 2**-126."""
    p = as_tensor("probabilities", probabilities)
    if p.ndim != 2:
        raise bad("probabilities", f"shape {tuple(p.shape)}", "2 dimensions, [rows, classes]")
    index = as_tensor("labels", labels, _INTEGERS, p.device)
    if index.shape != (rows := (p.shape[0],)):
        raise bad("labels", f"shape {tuple(index.shape)}", f"{rows}, one label for each row")
    index = cast(index, torch.int64)
    if not p.is_cpu:  # There, a label out of range would be an assertion that ends the CUDA context.
        _check_labels(index, p.shape[1])
    try:
        chosen = p.gather(1, index.unsqueeze(1)).squeeze_(1)
    except (IndexError, RuntimeError):
        _check_labels(index, p.shape[1])
        raise
    # The floor is zero in float16, so widen first.
    loss = cast(chosen, accumulator(dtype := p.dtype)).clamp_min_(_SMALLEST).log_().neg_()
    return like(probabilities, cast(loss, dtype))
