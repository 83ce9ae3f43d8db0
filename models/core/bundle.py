"""Arrays and plain facts as one safetensors file, which is how everything here is stored."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]


def pack(facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    """The facts go as JSON under one metadata key."""
    text = json.dumps(facts, default=np.ndarray.tolist, allow_nan=False)
    # safetensors would write a transposed array wrong, without complaint.
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {"fitserve": text})


def unpack(data: bytes) -> tuple[dict[str, Any], Arrays]:
    # The library gives metadata only for files on disk, so read its header here.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return json.loads(header["__metadata__"]["fitserve"]), safetensors.numpy.load(data)


def filed(folder: object, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def unfiled(folder: object, arrays: Mapping[str, np.ndarray]) -> Arrays:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def pack_files(note: Any, files: Mapping[str, bytes]) -> bytes:
    """Several files as one, with a JSON value."""
    return pack({"note": note}, {n: np.frombuffer(data, np.uint8) for n, data in files.items()})


def unpack_files(data: bytes) -> tuple[Any, dict[str, bytes]]:
    facts, arrays = unpack(data)
    return facts["note"], {name: array.tobytes() for name, array in arrays.items()}
