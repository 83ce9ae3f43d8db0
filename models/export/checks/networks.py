"""Checks of a file's networks, heads and intervals. No declared size is allocated unchecked."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fitserve.models.bpnn import network as bpnn
from fitserve.models.bpnn.embeddings import BINS
from fitserve.models.core.bundle import Arrays
from fitserve.models.core.errors import listed
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Precision
from fitserve.models.export.checks.description import (
    CalibrationFields,
    Description,
    TargetScaleFields,
)
from fitserve.models.export.checks.faults import LARGEST_NUMBER, require
from fitserve.models.families import AutoSpec
from fitserve.models.fnnrw import network as fnnrw
from fitserve.models.model import ModelCard

Shapes = Mapping[str, tuple[int, ...]]

# A prediction holds a layer's values for hundreds of rows at once, however small the weights are.
WIDEST_LAYER = 500_000
MOST_LAYERS = 32


def check_networks(description: Description, tensors: Arrays) -> None:
    card, ensembles = description.card, description.ensembles
    require(
        sum(ensemble.size for ensemble in ensembles) == len(description.networks),
        "its ensembles do not add up to its networks",
    )
    require(math.isclose(sum(e.share for e in ensembles), 1, rel_tol=1e-6), "its shares are off")
    folders: dict[str, Arrays] = defaultdict(dict)
    for path, tensor in tensors.items():
        folder, _, name = path.partition("/")
        folders[folder][name] = tensor
    for ensemble in ensembles:
        _check_head(ensemble.head, card)
    _check_specs(card, [ensemble.family for ensemble in ensembles], description.encoder.dtype)
    families = (ensemble.family for ensemble in ensembles for _ in range(ensemble.size))
    for index, (family, network) in enumerate(zip(families, description.networks, strict=True)):
        structure, own, it = network.structure, folders.pop(str(index), {}), f"network {index}"
        require(isinstance(structure, bpnn.Structure) == (family == "bpnn"), f"{it} is no {family}")
        require(_fits(structure.layout, description), f"{it} does not fit the encoder or targets")
        # Each input meets a weight, so from here on the sizes are within the file's own.
        require(structure.layout.width < sum(t.size for t in own.values()), f"{it} lacks weights")
        if isinstance(structure, bpnn.Structure):
            _check_bpnn(structure, own, description, it)
        else:
            _check_fnnrw(structure, own, it)
    if intervals := folders.pop("intervals", None):
        _check_intervals(intervals, card)
    require(not folders, f"it has tensors under {listed(folders)}, which belong to nothing")


def _check_specs(card: ModelCard, families: list[str], dtype: Precision) -> None:
    spec = card.spec
    if isinstance(spec, AutoSpec):
        parts = [part.spec.type for part in card.blend or ()]
        require(parts == families, "its blend is of other families than its networks")
        return
    require([spec.type] == families and not card.blend, "its spec is of another family")
    require(
        spec.scaling and spec.learning_rate and spec.dtype == dtype,
        "its spec lacks what training further needs",
    )


def _check_head(head: CalibrationFields | TargetScaleFields, card: ModelCard) -> None:
    require(isinstance(head, CalibrationFields) == bool(card.classes), "a head is for another task")
    if isinstance(head, TargetScaleFields):
        parts = (head.centre, head.spread, *head.fences, *head.bounds)
        require({*map(len, parts)} == {len(card.targets)}, "a head is for other targets")
        for low, high in np.array([head.fences, head.bounds]):
            require(
                (low <= high).all() and max(low.max(), -high.min()) < LARGEST_NUMBER,
                "a head has impossible bounds",
            )


def _fits(layout: Layout, description: Description) -> bool:
    card, levels = description.card, description.encoder.levels
    return (
        layout.numbers == len(description.encoder.scaler.fill)
        and len(layout.levels) == len(levels)
        and all(1 <= own <= known for own, known in zip(layout.levels, levels, strict=True))
        and layout.outputs == len(card.classes or card.targets)
        and layout.classify == bool(card.classes)
    )


def _check_bpnn(
    structure: bpnn.Structure, tensors: Arrays, description: Description, it: str
) -> None:
    encoder = description.encoder
    require(list(structure.layout.levels) == encoder.levels, f"{it} does not fit the encoder")
    require(len(structure.hidden) <= MOST_LAYERS, f"{it} has more than {MOST_LAYERS} layers")
    pinned = structure.looked_up or ()
    require(
        len(pinned) == len({*pinned} & {*range(len(encoder.levels))}),
        f"{it} looks up categories that it does not have",
    )
    wiring = bpnn.Wiring(structure)
    require(wiring.height <= WIDEST_LAYER, f"{it} has more than {WIDEST_LAYER:,} inputs")
    shapes = wiring.shapes()
    if "rises" in shapes:
        shapes["bins"] = (2, structure.layout.numbers, BINS, 1)
    _check_tensors(tensors, shapes, np.dtype(encoder.dtype), it)


def _check_fnnrw(structure: fnnrw.Structure, tensors: Arrays, it: str) -> None:
    layout = structure.layout
    require("centres" in tensors, f"{it} lacks the tensor 'centres'")
    units = tensors["centres"].size
    require(
        min(structure.curved, structure.ramps) >= 0 and structure.curved + structure.ramps <= units,
        f"{it} declares units that it does not have",
    )
    require(
        units and max(units, layout.width) <= WIDEST_LAYER,
        f"{it} needs 1 to {WIDEST_LAYER:,} inputs and units",
    )
    shapes = {
        "weights": (units, layout.width + 1),
        "centres": (units, 1),
        "output_weights": (layout.outputs, units),
        "output_centres": (layout.outputs, 1),
    }
    _check_tensors(tensors, shapes, tensors["centres"].dtype, it)


def _check_intervals(tensors: Arrays, card: ModelCard) -> None:
    require(card.classes is None, "it has both classes and intervals")
    targets = len(card.targets)
    knots, rows = (max(np.size(tensors.get(n, ())) // targets, 1) for n in ("knots", "scores"))
    shapes = {"knots": (targets, knots), "scales": (targets, knots), "scores": (targets, rows)}
    _check_tensors(tensors, shapes, np.dtype("float64"), "its intervals")
    require(
        all(np.abs(tensor).max() < LARGEST_NUMBER for tensor in tensors.values())
        and tensors["scales"].min() > 0
        and tensors["scores"].min() >= 0
        and (np.diff(tensors["scores"]) >= 0).all(),
        "its intervals have impossible errors",
    )
    # Equal knots are never interpolated between. Any others must leave a finite slope.
    steps, rises = np.diff(tensors["knots"]), np.abs(np.diff(tensors["scales"]))
    require(((steps == 0) | (rises < steps * LARGEST_NUMBER)).all(), "its knots do not rise")


def _check_tensors(tensors: Arrays, shapes: Shapes, dtype: np.dtype, owner: str) -> None:
    require(tensors.keys() == shapes.keys(), f"{owner} must have the tensors {listed(shapes)}")
    for name, tensor in tensors.items():
        require(
            (tensor.dtype, tensor.shape) == (dtype, shapes[name]),
            f"{name!r} of {owner} is {tensor.dtype} {tensor.shape}, not {dtype} {shapes[name]}",
        )
