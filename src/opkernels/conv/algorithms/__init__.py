"""The algorithms, by name."""

from opkernels.conv.algorithms.base import Algorithm
from opkernels.conv.algorithms.cudnn import Cudnn, TensorOps
from opkernels.conv.algorithms.direct import Direct
from opkernels.conv.algorithms.folded import Folded
from opkernels.conv.algorithms.im2col import Im2col, Int8Im2col
from opkernels.conv.algorithms.int8_float32 import Int8Float32
from opkernels.conv.algorithms.packed import Packed, PackedBfloat16
from opkernels.conv.algorithms.pointwise import Pointwise
from opkernels.conv.algorithms.shifted import Shifted
from opkernels.conv.algorithms.subpixel import Subpixel
from opkernels.conv.algorithms.winograd import BY_TILE

_ALL = (
    Direct,
    Packed,
    PackedBfloat16,
    Folded,
    *BY_TILE,
    Pointwise,
    Subpixel,
    Im2col,
    Shifted,
    Int8Float32,
    Int8Im2col,
    Cudnn,
    TensorOps,
)
ALGORITHMS: dict[str, type[Algorithm]] = {each.name: each for each in _ALL}
