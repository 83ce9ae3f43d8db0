"""The rate of a large float32 matrix product, which no training here can pass."""

import os
import timeit

import numpy as np
from threadpoolctl import threadpool_limits

CORES = len(os.sched_getaffinity(0))


def operations_a_second(threads: int) -> float:
    matrix = np.random.default_rng(0).random((2048, 2048), np.float32)
    other, out = matrix.copy(), np.empty_like(matrix)
    with threadpool_limits(threads):
        seconds = np.median(
            timeit.repeat(lambda: np.matmul(matrix, other, out), number=1, repeat=3)
        )
    return 2 * len(matrix) ** 3 / seconds
