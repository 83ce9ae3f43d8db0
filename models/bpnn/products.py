"""Matrix products of a training step."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.blas import KERNELS

# With AVX-512, OpenBLAS multiplies small matrices without first copying them, which is a tenth
# faster. These are its bounds for "small".
_HAS_SMALL_KERNELS = bool(KERNELS & {"SkylakeX", "Cooperlake", "SapphireRapids"})
_MOST_MULTIPLICATIONS = 100**3
_MOST_TRANSPOSED_CELLS = 1_200
_THINNEST_STRIP = 8


def product(left: Floats, right: Floats, out: Floats) -> Callable[[], object]:
    """A call that writes left @ right, in strips of rows that count as small if that pays."""
    rows, most = len(left), _MOST_MULTIPLICATIONS // right.size
    if not right.flags.c_contiguous:
        most = min(most, _MOST_TRANSPOSED_CELLS // right.shape[1])
    if _HAS_SMALL_KERNELS and most < rows:
        for strip in range(most, _THINNEST_STRIP - 1, -1):
            if rows % strip == 0:
                strips = (rows // strip, strip, -1)
                return partial(
                    np.matmul,
                    left.reshape(strips, copy=False),
                    right,
                    out.reshape(strips, copy=False),
                )
    # `dot` is the quicker to call, but copies a slice.
    return partial(np.dot if left.flags.forc else np.matmul, left, right, out)
