"""A table's rows as Parquet parts in the object store."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from obstore.store import LocalStore, ObjectStore, S3Store

from fitserve.models.core.schema import Schema
from fitserve.models.core.table import Batch, Categories, Values
from fitserve.service.datasets.ahead import one_ahead
from fitserve.service.datasets.profiles import Profile
from fitserve.service.datasets.reader.reading import Reader, Typed, TypedChunk


class Part(NamedTuple):
    key: str
    first_row: int
    row_count: int


@dataclass(frozen=True)
class StoredTable:
    """Parts name their columns by number, since polars reads some names as patterns."""

    objects: ObjectStore
    schema: Schema
    parts: tuple[Part, ...]
    places: tuple[int, ...]  # each column's number

    @property
    def part_count(self) -> int:
        return len(self.parts)

    def read(self, part: int, names: Sequence[str]) -> Batch:
        key, first_row, row_count = self.parts[part]
        fields = {name: self._fields[name] for name in names}
        columns = {}
        if fields:
            frame = self._frame(key, list(fields.values()))
            columns = {name: values_of(frame.get_column(field)) for name, field in fields.items()}
        return Batch(columns, np.arange(first_row, first_row + row_count))

    def _frame(self, key: str, fields: list[str]) -> pl.DataFrame:
        # Picking columns out takes several requests, which only a small share of them is worth.
        if isinstance(self.objects, S3Store) and 4 * len(fields) <= len(self.places):
            return scan_parquet(self.objects, key).select(fields).collect()
        return pl.read_parquet(self.objects.get(key).bytes().to_bytes(), columns=fields)

    @cached_property
    def _fields(self) -> dict[str, str]:
        return dict(zip(self.schema.names, map(str, self.places), strict=True))


def scan_parquet(objects: ObjectStore, key: str) -> pl.LazyFrame:
    """polars fetches only the bytes that a query needs, and takes the same AWS_* variables."""
    assert isinstance(objects, S3Store | LocalStore)
    place = f"{objects.prefix}/{key}" if objects.prefix else key
    if isinstance(objects, S3Store):
        place = f"s3://{objects.config['bucket']}/{place}"
    return pl.scan_parquet(place, glob=False, hive_partitioning=False, credential_provider=None)


def values_of(column: Typed) -> Values:
    if isinstance(column, np.ndarray):
        return column
    if column.dtype != pl.String:
        return column.to_numpy().astype(np.float64)
    distinct = column.drop_nulls().unique(maintain_order=True)
    codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
    return Categories(codes.to_numpy(writable=True), distinct.to_list())


def store_table(reader: Reader, objects: ObjectStore, folder: str) -> StoredTable:
    """Write and profile all that the reader reads."""

    def write(chunks: Iterator[TypedChunk]) -> tuple[list[Part], list[Profile]]:
        parts, profiles = [], [Profile() for _ in reader.names]
        first_row = 0
        for number, chunk in enumerate(one_ahead(chunks)):
            parts.append(Part(f"{folder}/{number:06}.parquet", first_row, len(chunk)))
            first_row += len(chunk)
            for profile, values in zip(profiles, chunk.columns, strict=True):
                profile.add(values)
            objects.put(parts[-1].key, _as_parquet(chunk.columns, profiles), use_multipart=False)
        return parts, profiles

    parts, profiles = reader.read(write)
    readings, places = reader.readings, tuple(reader.used_places)
    if width := reader.row_width:
        spelled = {r.spelling: r.spelling.model_copy(update={"row_width": width}) for r in readings}
        readings = [r._replace(spelling=spelled[r.spelling]) for r in readings]
    columns = tuple(profiles[at].column(reader.names[at], readings[at]) for at in places)
    schema = Schema(columns=columns, row_count=sum(part.row_count for part in parts))
    return StoredTable(objects, schema, tuple(parts), places)


def _as_parquet(columns: Sequence[Typed], profiles: Sequence[Profile]) -> memoryview:
    """Not compressed: measurements shrink by less than half, at twice the cost to write."""
    narrowed = (
        values.astype(np.float32) if isinstance(values, np.ndarray) and p.fits_float32 else values
        for values, p in zip(columns, profiles, strict=True)
    )
    frame = pl.DataFrame([pl.Series(str(place), values) for place, values in enumerate(narrowed)])
    file = io.BytesIO()
    frame.write_parquet(file, compression="uncompressed", statistics=False)
    return file.getbuffer()
