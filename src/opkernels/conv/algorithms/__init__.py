"""The algorithms, by name."""

from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.algorithms.cudnn import Cudnn, TensorOps
from opkernels.conv.algorithms.direct import Direct

ALGORITHMS: dict[str, type[Algorithm]] = {each.name: each for each in (Direct, Cudnn, TensorOps)}
