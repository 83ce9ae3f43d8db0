"""The threads of the linear-algebra libraries."""

from contextlib import AbstractContextManager

import scipy.linalg  # noqa: F401  (brings a second OpenBLAS, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController()  # finding them takes milliseconds, so only once
KERNELS = {pool["architecture"] for pool in _POOLS.info() if "architecture" in pool}


def blas_threads(count: int) -> AbstractContextManager[object]:
    """For the whole process, not only the calling thread."""
    limit: AbstractContextManager[object] = _POOLS.limit(limits=count, user_api="blas")
    return limit
