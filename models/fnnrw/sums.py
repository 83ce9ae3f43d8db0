"""A subset summed up: all that the output weights need of its rows."""

import time
from dataclasses import dataclass

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.encoding.matrix import write_targets
from fitserve.models.fnnrw.network import HiddenLayer
from fitserve.models.fnnrw.subsets import Subset

BLOCK_BYTES = 48 * 2**20
MOST_BLOCK_ROWS = 8_192


@dataclass
class Sums:
    """The products of the rows [features H | targets T | probe H v], without the ridge.

    The probe measures rounding. Without any, its products with H would equal the Gram matrix
    times v; the difference is the Gram matrix's error in a random direction.
    """

    products: Floats  # (features + outputs + 1) squared, in float64
    width: int  # features
    rows: int = 0
    complete: bool = True  # false if the time limit came first

    @property
    def gram(self) -> Floats:
        return self.products[: self.width, : self.width]

    @property
    def moments(self) -> Floats:
        """H^T T: (features, outputs)"""
        return self.products[: self.width, self.width : -1]

    @property
    def target_squares(self) -> float:
        return float(self.products.diagonal()[self.width : -1].sum())

    def rounding(self) -> Floats:
        return self.gram @ _probe(self.width) - self.products[: self.width, -1]

    def __iadd__(self, other: "Sums") -> "Sums":
        self.products += other.products
        self.rows += other.rows
        self.complete &= other.complete
        return self


def rounding_floor(rounding: Floats) -> float:
    """How far rounding may have moved an eigenvalue.

    The largest eigenvalue of a random symmetric error is twice its effect on a random direction.
    """
    return 2 * float(np.sqrt(np.mean(rounding**2)))


def _probe(width: int) -> Floats:
    return np.random.default_rng(0).choice([-1.0, 1.0], width)


def sum_up(layer: HiddenLayer, output_centres: Floats, deadline: float, subset: Subset) -> Sums:
    """A block at a time in the layer's precision, added up in float64."""
    width, dtype = layer.width, layer.weights.dtype
    height = width + len(output_centres) + 1
    block_rows = min(MOST_BLOCK_ROWS, BLOCK_BYTES // (height * dtype.itemsize))
    sums, probe = Sums(np.zeros((height, height)), width), _probe(width).astype(dtype)
    space, product = np.empty(height * block_rows, dtype), np.empty((height, height), dtype)
    for piece in subset.pieces():
        for rows in piece.chunks(block_rows):
            block = space[: height * len(rows)].reshape(height, len(rows))
            layer.write(rows.inputs, block[:width])
            write_targets(rows, block[width:-1])
            block[width:-1] -= output_centres
            np.dot(probe, block[:width], block[-1])
            if (rows.weights != 1).any():
                block *= np.sqrt(rows.weights).astype(dtype)
            sums.products += np.matmul(block, block.T, product)  # a symmetric rank-k update
            sums.rows += len(rows)
            if time.time() > deadline:
                sums.complete = False
                return sums
    return sums
