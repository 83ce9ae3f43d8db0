"""One ridge regression over the subsets, as either solver gets it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from fitserve.models.core.arrays import Floats
from fitserve.models.core.checkpoints import Checkpoints
from fitserve.models.core.executor import Executor
from fitserve.models.fnnrw.network import HiddenLayer
from fitserve.models.fnnrw.recipe import Recipe
from fitserve.models.fnnrw.ridge import choose_ridge
from fitserve.models.fnnrw.solution import FLOOR_MARGIN, PrecisionError
from fitserve.models.fnnrw.subsets import Subset
from fitserve.models.fnnrw.sums import Sums, rounding_floor, sum_up


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    layer: HiddenLayer
    output_centres: Floats
    subsets: Sequence[Subset]
    executor: Executor
    deadline: float
    checkpoints: Checkpoints
    # For the direct solver:
    earlier: Sums | None = None  # of rows that an earlier fit learned from
    fold_count: int = 0  # also solve without each of these folds' rows

    @property
    def is_float32(self) -> bool:
        return bool(self.layer.weights.dtype == "float32")

    @property
    def sum_up(self) -> Callable[[Subset], Sums]:
        return partial(sum_up, self.layer, self.output_centres, self.deadline)

    def ridge(self, rounding: Floats, total: Callable[[], Sums], margin: float) -> float:
        """The penalty on the layer's scale, at least `margin` times the sums' rounding floor."""
        floor = rounding_floor(rounding)
        if self.recipe.ridge == "auto":
            ridge = choose_ridge(total(), FLOOR_MARGIN * floor)
        else:
            ridge = self.recipe.ridge * self.layer.ridge_scale
        if self.is_float32 and not ridge >= margin * floor:
            raise PrecisionError
        # Below float64's own floor, the answer is the pseudo-inverse's.
        own = rounding - self.earlier.rounding() if self.earlier else rounding
        return ridge if self.is_float32 else max(ridge, 100 * rounding_floor(own))
