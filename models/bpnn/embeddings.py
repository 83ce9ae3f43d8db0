"""Learned features of single columns, which join the plain inputs of the first layer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.encoding.matrix import quantile_bins, ramps

Tensors = Mapping[str, Floats]
Backward = Callable[[Floats, Tensors], None]  # (gradient by the features, gradients to write)

WAVES = 16
WAVE_SPREAD = 1.5
BINS = 32
NUMBER_FEATURES = 3
CATEGORY_FEATURES = 8


class Embedding(Protocol):
    @property
    def width(self) -> int: ...

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the learned tensors."""

    def initial(self, numbers: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        """The learned tensors and any fixed ones, from (rows, numbers) of training rows."""

    def forward(self, tensors: Tensors, numbers: Floats, codes: Floats, out: Floats) -> Backward:
        """From (numbers, rows) and (embedded categories, rows) into (width, rows)."""


@dataclass(frozen=True)
class Periodic:
    """A mix of waves with learned frequencies (Gorishniy et al. 2022)."""

    numbers: int

    @property
    def width(self) -> int:
        return self.numbers * NUMBER_FEATURES

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"waves": (self.numbers, WAVES, 2), "mix": (self.numbers, NUMBER_FEATURES, WAVES)}

    def initial(self, numbers: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        size = (self.numbers, WAVES)
        waves = np.stack([rng.normal(0, WAVE_SPREAD, size), rng.uniform(-np.pi, np.pi, size)], -1)
        return {"waves": waves, "mix": rng.uniform(-1, 1, self.shapes()["mix"]) / np.sqrt(WAVES)}

    def forward(self, tensors: Tensors, numbers: Floats, codes: Floats, out: Floats) -> Backward:
        affine = np.ones((self.numbers, 2, numbers.shape[1]), numbers.dtype)
        affine[:, 0] = numbers
        phases = tensors["waves"] @ affine  # (numbers, waves, rows)
        heights = np.sin(phases)
        np.matmul(tensors["mix"], heights, out.reshape(self.numbers, NUMBER_FEATURES, -1))

        def backward(by_features: Floats, gradients: Tensors) -> None:
            by_features = by_features.reshape(self.numbers, NUMBER_FEATURES, -1)
            np.matmul(by_features, heights.mT, gradients["mix"])
            by_phases = np.matmul(tensors["mix"].mT, by_features, heights)
            by_phases *= np.cos(phases, phases)
            np.matmul(by_phases, affine.mT, gradients["waves"])

        return backward


@dataclass(frozen=True)
class Piecewise:
    """Learned piecewise-linear functions over quantile bins (Gorishniy et al. 2022)."""

    numbers: int

    @property
    def width(self) -> int:
        return self.numbers * NUMBER_FEATURES

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"rises": (self.numbers, NUMBER_FEATURES, BINS)}

    def initial(self, numbers: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        return {"rises": np.zeros(self.shapes()["rises"]), "bins": quantile_bins(numbers, BINS)}

    def forward(self, tensors: Tensors, numbers: Floats, codes: Floats, out: Floats) -> Backward:
        filled = ramps(numbers, tensors["bins"])
        filled -= 0.5
        np.matmul(tensors["rises"], filled, out.reshape(self.numbers, NUMBER_FEATURES, -1))

        def backward(by_features: Floats, gradients: Tensors) -> None:
            by_features = by_features.reshape(self.numbers, NUMBER_FEATURES, -1)
            np.matmul(by_features, filled.mT, gradients["rises"])

        return backward


class Lookup:
    """A learned vector for each value of the categories that have too many for one-hot."""

    def __init__(self, levels: list[int]) -> None:
        sizes = np.array(levels) + 1  # with the unknown value
        self.width = len(levels) * CATEGORY_FEATURES
        self._shape = (CATEGORY_FEATURES, int(sizes.sum()))
        # (features, categories, 1): where code 0 lies in the flattened table
        self._origins = np.add.outer(
            np.arange(CATEGORY_FEATURES) * sizes.sum(), sizes.cumsum() - sizes
        )[..., None]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"lookup": self._shape}

    def initial(self, numbers: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        return {"lookup": np.zeros(self._shape)}  # so a value never seen stays neutral

    def forward(self, tensors: Tensors, numbers: Floats, codes: Floats, out: Floats) -> Backward:
        places = (self._origins + codes.astype(np.intp)).reshape(out.shape)
        tensors["lookup"].take(places, out=out, mode="clip")  # "clip" only avoids a buffer

        def backward(by_features: Floats, gradients: Tensors) -> None:
            gradients["lookup"].fill(0)
            np.add.at(gradients["lookup"].ravel(), places.ravel(), by_features.ravel())

        return backward
