"""A registered dataset's own copies of its Parquet files, read as one table straight from the
object store, so that neither memory nor the local disk has to hold a file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

import polars as pl

from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.service.datasets.reader.parquet import source_of
from fitserve.service.datasets.reader.source import (
    Source,
    TableFile,
    check_width,
    rows_per_chunk,
)
from fitserve.service.datasets.sources import SourceFiles
from fitserve.service.datasets.stored import scan_parquet
from fitserve.service.outages import outage_of
from fitserve.service.settings import Limits
from fitserve.service.storage import Storage

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Copies:
    storage: Storage
    folder: str
    names: Sequence[str]  # that the originals had

    def make(self, files: SourceFiles, limits: Limits) -> None:
        for number, name in enumerate(self.names):
            files.copy(name, self.storage, self._key(number))
            schema = self._schema(number)
            if number == 0:
                check_width(len(first := schema), limits)
            if odd := [
                column for column in first | schema if first.get(column) != schema.get(column)
            ]:
                raise InvalidInputError(
                    "mixed_schemas",
                    f"The column {listed(odd[:1])} is {_kind(first, odd[0])} in "
                    f"{listed(self.names[:1])} and {_kind(schema, odd[0])} in {listed([name])}. "
                    "All files need the same columns, of the same types.",
                )

    def as_source(self, path: str) -> SourceFiles:
        objects = self.storage.objects
        found = {name: objects.head(self._key(at)) for at, name in enumerate(self.names)}
        return SourceFiles(objects, path, found)

    def open(self, _: TableFile) -> Source:
        schema = self._schema(0)
        size = rows_per_chunk(len(schema))

        def frames() -> Iterator[pl.DataFrame]:
            for number in range(len(self.names)):
                with self._scanning(number) as scan:
                    for frame in scan.collect_batches(chunk_size=size):
                        yield pl.DataFrame([frame.get_column(name) for name in schema])

        return source_of(schema, lambda: _regrouped(frames(), size))

    def _key(self, number: int) -> str:
        return f"{self.folder}/{number:06}.parquet"

    def _schema(self, number: int) -> pl.Schema:
        with self._scanning(number) as scan:
            return scan.collect_schema()

    @contextmanager
    def _scanning(self, number: int) -> Iterator[pl.LazyFrame]:
        """A file's columns, and one for each folder such as `year=2026` that it was in."""
        name = self.names[number]
        try:
            scan = scan_parquet(self.storage.objects, self._key(number))
            own = scan.collect_schema()
            pairs = (
                map(unquote, part.split("=", 1)) for part in name.split("/")[:-1] if "=" in part
            )
            yield scan.with_columns(
                pl.lit(None if value == _NULL_PARTITION else value, pl.String).alias(column)
                for column, value in pairs
                if column not in own
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            if outage_of(error) or isinstance(error, FileNotFoundError):
                raise
            raise InvalidInputError(
                "damaged_file",
                f"{listed([name])} starts as Parquet but cannot be read. Write it again.",
            ) from None


def _kind(schema: pl.Schema, column: str) -> str:
    return str(schema.get(column, "absent"))[:80]


def _regrouped(frames: Iterable[pl.DataFrame], size: int) -> Iterator[pl.DataFrame]:
    """The same rows, `size` at a time, so that many small files do not make many small parts."""
    held: list[pl.DataFrame] = []
    count = 0
    for frame in frames:
        held.append(frame)
        count += frame.height
        while count >= size:
            joined = pl.concat(held)
            yield joined.head(size)
            held, count = [joined.slice(size)], count - size
    if count:
        yield pl.concat(held)
