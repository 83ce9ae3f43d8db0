"""The presets: every value that the trainer needs, from a spec and the table's size."""

from dataclasses import dataclass, replace
from typing import Literal

from fitserve.models.core.family import Precision, Scaling
from fitserve.models.core.presets import overridden
from fitserve.models.fnnrw.spec import ActivationName, FnnrwSpec, InitName

FOLDS_BELOW = 2_000  # by default a table with fewer rows gets folds
ROWS_A_SUBSET = 500_000
MOST_SUBSETS = 1_000


@dataclass(frozen=True)
class Recipe:
    hidden_units: int
    activation: ActivationName
    init: InitName
    r: float
    s: float
    ridge: float | Literal["auto"]
    subsets: int
    solver: Literal["direct", "iterative"]
    sigma: float
    learning_rate: float | Literal["auto"]
    tolerance: float
    max_rounds: int
    scaling: Scaling
    dtype: Precision
    # Not in the spec:
    published: bool  # exactly the published equation: no centring, intercept, pilot fits or ramps
    random_start: bool


# Huang and Feng give r, s, m, sigma, eta and epsilon. They give no mu; 0.05 is our choice.
PAPER = Recipe(
    hidden_units=500,
    activation="sigmoid",
    init="interval",
    r=0.1,
    s=3,
    ridge=0.05,
    subsets=10,
    solver="iterative",
    sigma=0.05,
    learning_rate=0.001,
    tolerance=0.001,
    max_rounds=5_000,
    scaling="minmax",
    dtype="float64",
    published=True,
    random_start=True,
)
CLASSIC = replace(PAPER, init="uniform", subsets=1, solver="direct", random_start=False)


def recipe_for(spec: FnnrwSpec, rows: int) -> Recipe:
    preset = {"paper": PAPER, "classic": CLASSIC}.get(spec.preset) or _tuned(spec, rows)
    preset = replace(preset, subsets=min(preset.subsets, rows))
    if (spec.learning_rate or preset.learning_rate) == "auto":
        preset = replace(preset, tolerance=1e-7)
    return overridden(preset, spec)


def shares_layer(recipe: Recipe, rows: int) -> bool:
    """Whether folds come from the sums over one layer, which then must not depend on labels.

    Pilot fits use labels. They are given up only where sharing saves much time: not in a small
    table, nor with few rows a unit, where solving costs more than summing.
    """
    has_pilots = recipe.init == "data" and not recipe.published
    pays = rows >= max(10 * recipe.hidden_units, FOLDS_BELOW)
    return recipe.solver == "direct" and (pays or not has_pilots)


def _tuned(spec: FnnrwSpec, rows: int) -> Recipe:
    units = spec.hidden_units or min(1_800, max(200, rows))
    # Each subset costs a matrix of units x units, so it should have several times as many rows.
    subsets = max(m for m in (1, 2, 4, 8) if m == 1 or rows >= m * m * units)
    if spec.solver != "iterative":  # which keeps every subset's matrices
        # By the rows alone, so that a run fills a cluster and is the same run without one.
        subsets = max(subsets, min(rows // ROWS_A_SUBSET, MOST_SUBSETS))
    return replace(
        CLASSIC,
        hidden_units=units,
        init="data",
        ridge="auto",
        subsets=subsets,
        learning_rate="auto",
        scaling="minmax" if spec.init in ("interval", "uniform") else "robust",
        dtype="float32",
        published=False,
    )
