"""Which rows of a source are data: not the blank ones, nor a last row of totals."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from fitserve.models.core.errors import InvalidInputError, listed
from fitserve.models.core.spelling import tidy
from fitserve.service.datasets.reader.cells import tidied
from fitserve.service.datasets.reader.numbers import as_mask
from fitserve.service.datasets.reader.source import (
    Chunk,
    Source,
    TableFile,
    no_rows,
    past_limit,
    rows_per_chunk,
    text_of,
)

_TOTAL = re.compile(
    r"(?i)(grand ?)?(totals?|totale|totaal|sum|summe|gesamt|合计|总计|合計|總計) ?:?"
)


class DataRows:
    """One pass over a source."""

    def __init__(self, source: Source, file: TableFile) -> None:
        self._source = source
        self._file = file
        self.blank_rows = 0  # those with data below them

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._written()
        if not self._source.names or (last := next(chunks, None)) is None:
            raise no_rows()
        is_only = True
        for chunk in chunks:
            yield last
            last, is_only = chunk, False
        if self._file.overrides.total_row:
            last = last[:-1]
        elif self._file.overrides.total_row is None and self._source.is_grid:
            self._refuse_totals(last)
        if len(last):
            yield last
        elif is_only:
            raise no_rows()

    def _written(self) -> Iterator[Chunk]:
        most, blanks = rows_per_chunk(len(self._source.names)), 0
        for chunk in self._source.chunks():
            if self._source.is_grid and len(blank := _blank_rows(chunk)):
                written = np.delete(np.arange(len(chunk)), blank)
                below = len(chunk) - 1 - written.max(initial=-1)
                blanks, chunk = blanks + len(blank), chunk[written]
            else:
                below = 0
            if len(chunk):
                self.blank_rows = int(blanks - below)
                self._check_lengths(chunk)
            for start in range(0, len(chunk), most):
                yield chunk if len(chunk) <= most else chunk[start : start + most]

    def _check_lengths(self, chunk: Chunk) -> None:
        longest = self._file.limits.max_cell_chars
        texts = [column for column in chunk.columns if column.dtype == pl.String]
        if not texts or not (pl.concat(texts, rechunk=False).str.len_bytes() > longest).any():
            return
        for column in texts:
            if len(rows := np.flatnonzero(as_mask(column.str.len_chars() > longest))):
                where = self._source.place(chunk.lines[rows[0]])
                what = f"A cell at {where} has {len(column[int(rows[0])]):,} characters"
                raise past_limit("max_cell_chars", what, self._file.limits)

    def _refuse_totals(self, chunk: Chunk) -> None:
        for column in chunk.columns:
            if label := tidy(text_of(column[-1])):
                if _TOTAL.fullmatch(label) and 1 == (tidied(column) == label).sum() < len(chunk):
                    raise InvalidInputError(
                        "total_row",
                        f"The last row, at {self._source.place(chunk.lines[-1])}, starts with "
                        f"{listed([label])} and looks like totals. Leave it out with "
                        "`total_row=true`, or keep it as data with `total_row=false`.",
                    )
                return


def _blank_rows(chunk: Chunk) -> np.ndarray:
    rows = np.arange(len(chunk))
    for column in chunk.columns:
        cells = column if len(rows) == len(chunk) else column[rows]
        rows = rows[as_mask((tidied(cells) if cells.dtype == pl.String else cells).is_null())]
        if not len(rows):
            break
    return rows
