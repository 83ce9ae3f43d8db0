"""Predictions held on disk until the last row has been read, since it may yet be refused."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from fitserve.models.core.bundle import pack, unpack
from fitserve.models.core.errors import Notice
from fitserve.models.model import Predictions, unseen_warnings
from fitserve.service.datasets.reader.source import EXACT_WHOLE, text_of

MOST_UNSEEN_VALUES = 8


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.clear()

    def clear(self) -> None:
        self.part_count = 0
        self.kept_names: list[str] = []
        self.notices: list[Notice] = []
        self._unseen: dict[str, list[str]] = {}
        self._recast: dict[str, pl.DataType] = {}

    def add(self, found: Predictions, kept: Mapping[str, pl.Series]) -> None:
        """The next rows. A kept column has the same type in every part."""
        arrays = {"values": found.values, "odds": found.probabilities, "ends": found.intervals}
        present = {name: array for name, array in arrays.items() if array is not None}
        (self.folder / str(self.part_count)).write_bytes(pack({}, present))
        self.kept_names = list(kept)
        for name, column in kept.items():
            column.to_frame("kept").write_ipc(self._kept_path(self.part_count, name))
        self.part_count += 1
        for name, texts in found.unseen.items():
            known = dict.fromkeys([*self._unseen.get(name, []), *texts])
            self._unseen[name] = list(known)[:MOST_UNSEEN_VALUES]

    def predictions(self) -> Iterator[Predictions]:
        for part in range(self.part_count):
            _, arrays = unpack((self.folder / str(part)).read_bytes())
            yield Predictions(arrays["values"], arrays.get("odds"), {}, arrays.get("ends"))

    def kept(self, name: str) -> Iterator[pl.Series]:
        for part in range(self.part_count):
            column = pl.read_ipc(self._kept_path(part, name).read_bytes()).to_series()
            yield column.cast(self._recast.get(name, column.dtype))

    def keep_as_whole_numbers(self) -> None:
        """Those kept columns of text in which that changes no cell."""
        whole = [name for name in self.kept_names if all(map(_is_whole, self.kept(name)))]
        self._recast = dict.fromkeys(whole, pl.Int64())

    @property
    def warnings(self) -> list[Notice]:
        return self.notices + unseen_warnings(self._unseen)

    def _kept_path(self, part: int, name: str) -> Path:
        return self.folder / f"{part}-kept-{self.kept_names.index(name)}"


def _is_whole(texts: pl.Series) -> bool:
    whole = texts.cast(pl.Int64, strict=False)
    return whole.cast(pl.String).equals(texts) and not (whole.abs() >= EXACT_WHOLE).any()


def column_of(values: list[object]) -> pl.Series:
    """JSON's values in the one type that changes none of them."""
    kinds = set(map(type, values)) - {type(None)}
    fits_float = not any(type(value) is int and abs(value) >= EXACT_WHOLE for value in values)
    if kinds in ({bool}, {int}, {float}) or (kinds == {int, float} and fits_float):
        return pl.Series(values, strict=False)
    return pl.Series(
        [None if value is None else text_of(value) for value in values], dtype=pl.String
    )
