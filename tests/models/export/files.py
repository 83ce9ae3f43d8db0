"""Model files that are damaged or hostile."""

import json
import random
from copy import deepcopy
from functools import reduce
from operator import getitem

import numpy as np
import safetensors.numpy

from fitserve.models.core.bundle import unpack

ODD_VALUES = [
    *(None, True, 0, 1, 2, -1, 40_000, 10**9, 2**63, 10**30, 0.0, 0.5, -1.5, 5e-324, 1e100, 1e308),
    *(-1e308, float("nan"), float("inf"), "", "a", "1", "\0", "\ud800", "%", "%Y%d", "^.*$", "(["),
    *("bpnn", "fnnrw", "float64", "number", "category", "datetime", "none", "relu", ","),
    *([], [0], [[]], ["", "1e999"], {}, {"a": 1}),
]


def packed(description, tensors):
    """Like `pack`, but it writes whatever it is given."""
    contiguous = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    return safetensors.numpy.save(contiguous, {"fitserve": json.dumps(description)})


def with_header(header, rest=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + rest


def changed(data, changes):
    """Keys are tensors or dotted paths into the description. A function maps the old value."""
    description, tensors = unpack(data)
    for path, new in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        holder = tensors if "/" in path else reduce(getitem, steps, description)
        holder[last] = new(holder[last]) if callable(new) else new
    return packed(description, tensors)


def mutants(data, count, seed):
    """(what was changed, the file)"""
    rng = random.Random(seed)
    for _ in range(count):
        description, tensors = unpack(data)
        if (draw := rng.random()) < 0.1:
            place = rng.randrange(len(data))
            ending = rng.choice([b"", bytes([rng.randrange(256)]) + data[place + 1 :]])
            yield f"byte {place}", data[:place] + ending
        else:
            what = _mutate_tensor(tensors, rng) if draw < 0.3 else _mutate_json(description, rng)
            yield what, packed(description, tensors)


def _mutate_json(description, rng):
    holder, path = description, []
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        path.append(key)
        if not holder[key] or not isinstance(holder[key], dict | list) or rng.random() < 0.08:
            break
        holder = holder[key]
    draw = rng.random()
    if draw < 0.1:
        del holder[key]
        return f"{path} deleted"
    if draw < 0.2 and isinstance(holder, list):
        holder.insert(key, holder[key])
        return f"{path} doubled"
    # Mostly of the right type, or else little would get past the first check.
    alike = [value for value in ODD_VALUES if type(value) is type(holder[key])]
    holder[key] = deepcopy(rng.choice(alike if draw < 0.75 and holder[key] else ODD_VALUES))
    return f"{path} = {holder[key]!r}"


def _mutate_tensor(tensors, rng):
    name = rng.choice(sorted(tensors))
    tensor = tensors.pop(name)
    options = [
        *({name: tensor.astype(kind)} for kind in ("f2", "f4", "f8", "i4", "?")),
        *({name: np.full_like(tensor, v)} for v in (0, -1, 1e-40, 1e18, 3e38, np.nan, np.inf)),
        *({name: part} for part in (tensor.T, tensor[1:], tensor[..., :0], tensor.flat[0])),
        *({name: part} for part in (tensor.ravel(), -tensor, tensor[..., ::-1], tensor[None])),
        *({}, {f"{name}x": tensor}, {name: tensor, f"9{name}": tensor}),
    ]
    choice = rng.randrange(len(options))
    tensors |= options[choice]
    return f"{name}, option {choice}"
