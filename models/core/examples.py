"""Rows as the networks see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from fitserve.models.core.arrays import Floats, Integers, Selection
from fitserve.models.core.frozen import Frozen

NEVER_HELD_OUT = -1


class Layout(Frozen):
    """The sizes of a network's two ends."""

    numbers: int
    levels: tuple[int, ...]  # known values of each category
    outputs: int
    classify: bool

    @property
    def width(self) -> int:
        """Inputs once every category is one-hot."""
        return self.numbers + sum(self.levels)


@dataclass(frozen=True, slots=True)
class Inputs:
    numbers: Floats  # (rows, numbers), scaled, with no gaps
    codes: Integers  # (rows, categories), from 1; 0 is a value that is not known

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Selection) -> "Inputs":
        return Inputs(self.numbers[rows], self.codes[rows])


@dataclass(frozen=True, slots=True)
class Examples:
    inputs: Inputs
    targets: Floats | Integers  # (rows,) classes, or (rows, outputs) scaled numbers
    weights: Floats  # (rows,)
    folds: Integers  # (rows,) the fold that holds each row out, or NEVER_HELD_OUT

    def __len__(self) -> int:
        return len(self.folds)

    def __getitem__(self, rows: Selection) -> "Examples":
        return Examples(self.inputs[rows], self.targets[rows], self.weights[rows], self.folds[rows])

    def held_out(self, fold: int) -> "Examples":
        return self[self.folds == fold]

    def training(self, fold: int | None) -> "Examples":
        """The rows outside a fold; all of them for None."""
        return self if fold is None else self[self.folds != fold]

    def at_most(self, rows: int, rng: np.random.Generator) -> "Examples":
        return self if len(self) <= rows else self[rng.choice(len(self), rows, replace=False)]

    def chunks(self, rows: int) -> Iterator["Examples"]:
        return (self[start : start + rows] for start in range(0, len(self), rows))

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.inputs.numbers, self.inputs.codes, self.targets, self.weights, self.folds

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Self:
        numbers, codes, *rest = arrays
        return cls(Inputs(numbers, codes), *rest)

    @classmethod
    def join(cls, pieces: Sequence["Examples"]) -> Self:
        fields = zip(*(piece.arrays() for piece in pieces), strict=True)
        return cls.from_arrays([np.concatenate(field) for field in fields])


class ExampleSource(Protocol):
    """All the rows of a fit, a part at a time. Like a table, it can be sent elsewhere."""

    @property
    def part_count(self) -> int: ...

    def read(self, part: int) -> Examples: ...


@dataclass(frozen=True)
class InMemory:
    examples: Examples
    part_count: int = 1

    def read(self, part: int) -> Examples:
        return self.examples
