"""Making room in a trained network for new category values and classes."""

import numpy as np

from fitserve.models.bpnn.network import BpnnNetwork, Wiring
from fitserve.models.core.arrays import Integers
from fitserve.models.core.examples import Layout
from fitserve.models.encoding.matrix import new_level_places


def grown(network: BpnnNetwork, layout: Layout, output_places: Integers) -> BpnnNetwork:
    """New values start with no effect, and new classes as unlikely."""
    old, tensors = network.wiring, dict(network.tensors)
    levels = np.array([old.structure.layout.levels, layout.levels], np.intp)  # (before, after)
    looked_up = {"layout": layout, "looked_up": tuple(old.looked_up)}
    wiring = Wiring(old.structure.model_copy(update=looked_up))

    places = new_level_places(*levels[:, old.one_hot_categories])
    tensors["layer0"] = np.insert(tensors["layer0"], old.embedded + layout.numbers + places, 0, 1)
    if old.looked_up:
        places = new_level_places(*levels[:, old.looked_up] + 1)  # with the unknown value
        tensors["lookup"] = np.insert(tensors["lookup"], places, 0, 1)

    last = f"layer{len(old.layers) - 1}"
    outputs = np.zeros(wiring.shapes()[last], tensors[last].dtype)
    if old.structure.hidden_bias:
        outputs[:, -1] = tensors[last][:, -1].min() - 1
    outputs[output_places] = tensors[last]
    return BpnnNetwork(wiring, tensors | {last: outputs})
