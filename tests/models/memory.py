"""A table over arrays that are already in memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from fitserve.models.core.schema import Column, Schema
from fitserve.models.core.table import Batch, Categories, Values


class MemoryTable:
    def __init__(self, columns: Mapping[str, Values], part_rows: int = 100_000) -> None:
        rows = len(next(iter(columns.values())))
        self.batch = Batch(columns, np.arange(rows))
        self.schema = Schema(
            columns=tuple(map(_profile, columns, columns.values())), row_count=rows
        )
        self.part_count = -(-rows // part_rows)
        self._part_rows = part_rows

    def read(self, part: int, names: Sequence[str]) -> Batch:
        chosen = Batch({name: self.batch.columns[name] for name in names}, self.batch.positions)
        return chosen[part * self._part_rows : (part + 1) * self._part_rows]


def _profile(name: str, values: Values) -> Column:
    if isinstance(values, Categories):
        counts = values.counts()
        missing = counts.pop(None, 0)
        words = sum(len(text.split()) * rows for text, rows in counts.items() if text)
        return Column(
            name=name,
            type="category",
            missing=missing,
            distinct=len(counts),
            mean_words=words / max(len(values) - missing, 1),
        )
    distinct = np.unique(values[~np.isnan(values)])
    return Column(
        name=name,
        type="number",
        missing=int(np.isnan(values).sum()),
        distinct=len(distinct),
        whole=bool((distinct % 1 == 0).all()),
        minimum=distinct[0] if len(distinct) else None,
        maximum=distinct[-1] if len(distinct) else None,
    )
