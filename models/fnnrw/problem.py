"""One ridge regression over the subsets, as either solver gets it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fitserve.models.core.arrays import Floats
from fitserve.models.core.executor import Executor
from fitserve.models.fnnrw.network import HiddenLayer
from fitserve.models.fnnrw.recipe import Recipe
from fitserve.models.fnnrw.ridge import choose_ridge
from fitserve.models.fnnrw.solution import FLOOR_MARGIN, NeedsFloat64Error
from fitserve.models.fnnrw.subsets import Subset
from fitserve.models.fnnrw.sums import Sums, rounding_floor


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    layer: HiddenLayer
    subsets: Sequence[Subset]
    sum_up: Callable[[Subset], Sums]
    executor: Executor
    deadline: float

    def ridge(self, rounding: Floats, total: Callable[[], Sums]) -> float:
        """The penalty on the layer's scale, clear of the sums' rounding."""
        least = FLOOR_MARGIN * rounding_floor(rounding)
        if self.recipe.ridge == "auto":
            return choose_ridge(total(), least)
        ridge = self.recipe.ridge * self.layer.ridge_scale
        if not ridge >= least and self.layer.weights.dtype == "float32":
            raise NeedsFloat64Error
        return max(ridge, least)  # at float64's own floor, a ridge of 0 is a pseudo-inverse
