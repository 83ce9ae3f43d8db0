"""A table made ready for a family: sampled, split and encoded."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Integers
from fitserve.models.core.examples import Examples, Layout
from fitserve.models.core.table import Batch, Table, batches, join
from fitserve.models.encoding.encoder import Encoder
from fitserve.models.encoding.targets import TargetScale
from fitserve.models.training.planning import Plan, fold_count
from fitserve.models.training.splitting import Split

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 10_000_000


def draw_sample(plan: Plan, table: Table) -> Batch:
    """A bounded random share of the usable rows, in table order; all of them if they are few."""
    share = min(SAMPLE_ROWS, SAMPLE_CELLS / len(plan.names)) / plan.goal.row_count
    rng = np.random.default_rng(plan.options.seed)
    usable = map(plan.goal.usable, batches(table, plan.names))
    if table.part_count == 1 and share >= 1:
        return next(usable)
    return join([batch[rng.random(len(batch)) < share].compact() for batch in usable])


@dataclass(frozen=True)
class Prepared:
    """An ExampleSource over a table."""

    plan: Plan
    table: Table
    split: Split
    encoder: Encoder
    target_scale: TargetScale | None

    @classmethod
    def fit(cls, plan: Plan, table: Table, sample: Batch) -> Self:
        """Whatever is fitted sees only rows that the published model learns from."""
        preparation, actual = plan.preparation, plan.goal.actual(sample)
        split = Split.fit(plan, sample)
        if fold_count(plan.options.validation) == 1:
            training = split.folds(sample, actual) != 0
            sample, actual = sample[training], actual[training]
        scale = None if plan.goal.classes else TargetScale.fit(actual, preparation.target_scaling)
        return cls(plan, table, split, Encoder.fit(plan.inputs, sample, preparation), scale)

    @property
    def layout(self) -> Layout:
        goal = self.plan.goal
        return Layout(
            numbers=self.encoder.number_count,
            levels=self.encoder.levels,
            outputs=len(goal.classes or goal.targets),
            classify=goal.classes is not None,
        )

    @property
    def part_count(self) -> int:
        return self.table.part_count

    def read(self, part: int) -> Examples:
        return self.examples(self.usable(part))

    def usable(self, part: int) -> Batch:
        return self.plan.goal.usable(self.table.read(part, self.plan.names))

    def folds(self, batch: Batch) -> Integers:
        return self.split.folds(batch, self.plan.goal.actual(batch))

    def examples(self, batch: Batch) -> Examples:
        goal, scale = self.plan.goal, self.target_scale
        actual = goal.actual(batch)
        return Examples(
            self.encoder.encode(batch),
            actual if scale is None else scale.scale(actual).astype(self.encoder.dtype),
            goal.weights(batch, actual),
            self.split.folds(batch, actual),
        )
