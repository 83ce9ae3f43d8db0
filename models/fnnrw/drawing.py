"""Drawing the hidden layer."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Examples, Layout
from fitserve.models.encoding.matrix import quantile_bins
from fitserve.models.fnnrw.network import HiddenLayer, Structure, input_matrix
from fitserve.models.fnnrw.pilot import Relevance, relevance
from fitserve.models.fnnrw.recipe import Recipe

DRAWING_ROWS = 4_000
SPREAD_ROWS = 256  # enough to tell a unit's mean and spread
PILOTS = 2
PILOT_UNITS = 256
NARROW_SHARE = 0.4  # of units, which see only a few inputs
NARROW_STEEPNESS = 2.5
RAMP_SHARE = 1 / 8
LINK_SHARE = 1 / 3


@dataclass(frozen=True)
class _Drawing:
    recipe: Recipe
    layout: Layout
    rows: Examples  # in random order
    points: Floats  # their inputs: (rows, width)
    rng: np.random.Generator

    def spans(self, units: int) -> Floats:
        flattest = math.log((1 - self.recipe.r) / self.recipe.r)
        return self.rng.uniform(flattest, self.recipe.s * flattest, units)

    def uniform(self, units: int) -> Floats:
        return self.rng.uniform(-1, 1, (units, self.layout.width + 1))

    def interval(self, units: int) -> Floats:
        shape = (units, self.layout.width)
        slopes = self.rng.choice([-1, 1], shape) * self.spans(math.prod(shape)).reshape(shape)
        return _through(slopes, self.rng.random(shape))

    def on_data(self, directions: Floats, steepness: float = 1) -> Floats:
        """Each unit bends at a training row, over a span that suits the data along it."""
        units = len(directions)
        spread = (self.points[:SPREAD_ROWS] @ directions.T.astype(np.float32)).std(axis=0)
        # Along a rare value the rows hardly spread, and the unit would be a cliff.
        spread = np.maximum(spread, 0.02 * np.abs(directions).max(axis=1, initial=1e-30))
        slopes = directions * (steepness * self.spans(units) / (2 * spread))[:, None]
        return _through(slopes, self.points[self.rng.integers(len(self.points), size=units)])

    def guided(self, units: int, pilots: int) -> Floats:
        """Drawn toward the directions in which small pilot fits found the target to change."""
        found, size = Relevance.unknown(self.layout.width), min(PILOT_UNITS, units)
        if not pilots:
            found = Relevance.by_spread(self.points)
        for _ in range(pilots):
            pilot = self.layer(self.on_data(found.directions(size, self.rng)))
            found = relevance(pilot, self.rows, self.points)
        narrow = round(NARROW_SHARE * units)
        return np.vstack(
            [
                self.on_data(found.directions(units - narrow, self.rng)),
                self.on_data(found.narrow_directions(narrow, self.rng), NARROW_STEEPNESS),
            ]
        )

    def ramps(self, most: int) -> Floats:
        """Units that rise over one quantile bin of one number, so outputs can follow any curve."""
        numbers = self.layout.numbers
        count = min(most // numbers if numbers else 0, len(self.rows) // 40, 48)
        if count < 2:
            return np.empty((0, self.layout.width + 1))
        starts, slopes = quantile_bins(self.points[:, :numbers], count)[..., 0]
        number, step = np.nonzero(slopes)
        directions = np.zeros((len(number), self.layout.width))
        directions[np.arange(len(number)), number] = slopes[number, step]
        return _through(directions, starts[number, step, None])

    def layer(self, curved: Floats, ramps: Floats | None = None, links: int = 0) -> HiddenLayer:
        recipe, width = self.recipe, self.layout.width
        ramps = curved[:0] if ramps is None else ramps
        structure = Structure(
            layout=self.layout, activation=recipe.activation, curved=len(curved), ramps=len(ramps)
        )
        is_sigmoid = recipe.activation == "sigmoid"
        if recipe.published:
            centres = np.full((len(curved), 1), -1.0 * is_sigmoid)
            return HiddenLayer(structure, curved / (1 + is_sigmoid), centres).astype(recipe.dtype)
        intercept = np.eye(1, width + 1, width)
        weights = np.vstack([curved / (1 + is_sigmoid), ramps, np.eye(links, width + 1), intercept])
        plain = HiddenLayer(structure, weights, np.zeros((len(weights), 1))).astype(recipe.dtype)
        # Centred units keep the sums small, and with them the rounding error of float32.
        centres = plain.features(self.rows.inputs[:SPREAD_ROWS]).mean(axis=1, keepdims=True)
        centres[-1] = 0
        return replace(plain, centres=centres)


def draw_layer(
    recipe: Recipe, layout: Layout, sample: Examples, rng: np.random.Generator, use_labels: bool
) -> HiddenLayer:
    """`sample` is of training rows."""
    [picker] = rng.spawn(1)  # so that the other inits give one layer a seed, whatever the rows
    rows = sample[picker.choice(len(sample), min(len(sample), DRAWING_ROWS), replace=False)]
    points = input_matrix(layout, rows.inputs, np.dtype("float32"))[:-1].T
    drawing, units = _Drawing(recipe, layout, rows, points, rng), recipe.hidden_units
    if recipe.init != "data":
        return drawing.layer(
            (drawing.uniform if recipe.init == "uniform" else drawing.interval)(units)
        )
    if recipe.published:
        return drawing.layer(drawing.on_data(rng.standard_normal((units, layout.width))))
    ramps = drawing.ramps(int(RAMP_SHARE * units))
    links = layout.width if layout.width <= LINK_SHARE * units else 0
    curved = drawing.guided(units - len(ramps) - links, PILOTS if use_labels else 0)
    return drawing.layer(curved, ramps, links)


def _through(slopes: Floats, points: Floats) -> Floats:
    """Weights whose last column is the bias that makes each unit's sum zero at its point."""
    return np.column_stack([slopes, -(slopes * points).sum(axis=1)])
