"""What an earlier fit gives to the next: its layer and its sums, with room for what is new."""

from dataclasses import replace

import numpy as np

from fitserve.models.core.arrays import Floats
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Earlier
from fitserve.models.encoding.matrix import new_level_places
from fitserve.models.fnnrw.network import FnnrwNetwork, HiddenLayer
from fitserve.models.fnnrw.sums import Sums


def inherit(
    earlier: Earlier, layout: Layout, rng: np.random.Generator
) -> tuple[HiddenLayer, Floats, Sums]:
    """The layer, the outputs' centres and the sums. No earlier row has a new value or class, so
    its sums stay exact."""
    [network] = earlier.networks
    assert isinstance(network, FnnrwNetwork)
    assert earlier.statistics is not None
    layer, sums = _with_levels(network.layer, layout, rng), Sums.from_bytes(earlier.statistics)
    centres = np.zeros((layout.outputs, 1))
    centres[earlier.output_places] = network.output_centres
    if layout.outputs > len(earlier.output_places):
        height = sums.width + layout.outputs + 1
        places = [*range(sums.width), *(sums.width + earlier.output_places), height - 1]
        products = np.zeros((height, height))
        products[np.ix_(places, places)] = sums.products
        sums = replace(sums, products=products)
    return layer, centres, sums


def _with_levels(layer: HiddenLayer, layout: Layout, rng: np.random.Generator) -> HiddenLayer:
    """For a new value each curved unit borrows the weight of some old value, with a random sign."""
    structure = layer.structure
    before, after = np.array([structure.layout.levels, layout.levels], np.intp)
    ends = layout.numbers + new_level_places(before, after)
    back = rng.random((layer.width, len(ends))) * np.repeat(before, after - before)
    siblings = ends - 1 - back.astype(np.intp)
    added = np.take_along_axis(layer.weights, siblings, 1) * rng.choice([-1, 1], siblings.shape)
    added[structure.curved :] = 0
    return HiddenLayer(
        structure.model_copy(update={"layout": layout}),
        np.insert(layer.weights, ends, added, 1),
        layer.centres,
    )
