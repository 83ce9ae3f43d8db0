"""What travels between the run and the workers, in a form that Dask cannot show.

A task may hold users' rows and labels, and Dask logs the arguments of a task that fails and the
first bytes of a pickle that it cannot read. An array's data is in neither.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

Packed = NDArray[np.uint8]


def pack(value: object, place_of: Callable[[object], int | None] | None = None) -> Packed:
    """Whatever has a place among the shared values is left out."""
    file = io.BytesIO()
    pickler = cloudpickle.Pickler(file)
    if place_of:
        pickler.persistent_id = place_of
    pickler.dump(value)
    return np.frombuffer(file.getbuffer(), np.uint8)


def unpack(packed: Packed, shared: Sequence["Parcel"] = ()) -> Any:
    """A copy of its own at each call, but for the shared values."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return shared[place].value

    return Unpickler(io.BytesIO(packed.data)).load()


class Parcel:
    """A task's result."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Callable[[Packed], "Parcel"], tuple[Packed]]:
        return _opened, (pack(self.value),)

    def __sizeof__(self) -> int:
        """By this Dask decides what is too large to move, and when to spill to disk."""
        arrays: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(self.value, buffer_callback=arrays.append)
        return len(rest) + sum(array.raw().nbytes for array in arrays)


def _opened(packed: Packed) -> Parcel:
    return Parcel(unpack(packed))
