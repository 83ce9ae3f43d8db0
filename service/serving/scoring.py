"""Predicting for rows, a stored dataset or a file. All three are read by the model's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fitserve.models.core.errors import InvalidInputError, Notice, listed
from fitserve.models.core.table import Batch, batches
from fitserve.models.encoding import records
from fitserve.models.model import Model, Predictions, unseen_warnings
from fitserve.service.datasets import catalog
from fitserve.service.datasets.reader.cells import tidied
from fitserve.service.datasets.reader.reading import Reader, TypedChunk
from fitserve.service.datasets.reader.source import EXACT_WHOLE
from fitserve.service.datasets.rows import json_values
from fitserve.service.datasets.stored import values_of
from fitserve.service.datasets.tables import Dataset
from fitserve.service.serving.schemas import PredictOptions
from fitserve.service.settings import Limits
from fitserve.service.storage import Storage

MOST_UNSEEN_VALUES = 8


@dataclass(frozen=True, slots=True)
class Scores:
    predictions: Predictions
    kept: dict[str, list[Any]]
    reader_notices: list[Notice] = field(default_factory=list)

    @property
    def warnings(self) -> list[Notice]:
        return self.reader_notices + unseen_warnings(self.predictions.unseen)


def score_rows(
    model: Model, rows: Sequence[Any], names: Sequence[str] | None, options: PredictOptions
) -> Scores:
    inputs, keep = model.card.inputs, options.keep
    if names is None:
        batch = records.read_records(inputs, rows)
        cells = records.record_cells(keep, rows) if keep else []
    else:
        batch = records.read_lists(inputs, names, rows)
        cells = records.list_cells(keep, names, rows) if keep else []
    kept = {name: [row[place] for row in cells] for place, name in enumerate(keep)}
    for name, values in kept.items():
        if not {dict, list}.isdisjoint(map(type, values)):
            raise InvalidInputError(
                "invalid_value", f"`keep` cannot copy {listed([name])}, which has nested values."
            )
    return Scores(model.predict(batch, options.threshold), kept)


def score_dataset(
    model: Model, dataset: Dataset, options: PredictOptions, storage: Storage, limits: Limits
) -> Scores:
    inputs, stored = model.card.inputs, catalog.open_table(storage, dataset)
    found = records.require_names(options.keep, stored.schema.names, "The dataset")
    kept_columns = dict(zip(options.keep, stored.schema.select(found, "keep"), strict=True))
    kept: dict[str, list[Any]] = {name: [] for name in kept_columns}
    with (
        catalog.while_present(dataset),
        catalog.table_as(storage, limits, dataset, inputs, model.card.targets) as table,
    ):
        parts = batches(table, [column.name for column in inputs])
        predictions = _joined([_predict(model, batch, options) for batch in parts])
        for batch in batches(stored, list(dict.fromkeys(found))):
            for name, column in kept_columns.items():
                kept[name] += json_values(column, batch.columns[column.name])
    return Scores(predictions, kept)


def score_file(
    model: Model, path: Path, options: PredictOptions, storage: Storage, limits: Limits
) -> Scores:
    def score(chunks: Iterator[TypedChunk]) -> list[tuple[Predictions, list[pl.Series]]]:
        return [(_predict(model, _batch(reader.names, c), options), c.kept) for c in chunks]

    with storage.scratch_folder() as scratch:
        card = model.card
        reader = Reader(path, options, limits, scratch, card.inputs, options.keep, card.targets)
        parts, cells = zip(*reader.read(score), strict=True)
    columns = zip(options.keep, zip(*cells, strict=True), strict=True)
    kept = {name: _kept_values(pieces) for name, pieces in columns}
    return Scores(_joined(parts), kept, reader.notices + _blank_row_notices(reader))


def _batch(names: Sequence[str], chunk: TypedChunk) -> Batch:
    columns = dict(zip(names, map(values_of, chunk.columns), strict=True))
    return Batch(columns, np.arange(len(chunk)))


def _predict(model: Model, batch: Batch, options: PredictOptions) -> Predictions:
    """Without the probabilities, unless they are wanted: for many rows they are most of it."""
    found = model.predict(batch, options.threshold)
    return found if options.probabilities else Predictions(found.values, None, found.unseen)


def _joined(parts: Sequence[Predictions]) -> Predictions:
    unseen: dict[str, list[str]] = {}
    for part in parts:
        for name, texts in part.unseen.items():
            unseen[name] = list(dict.fromkeys([*unseen.get(name, []), *texts]))[:MOST_UNSEEN_VALUES]
    probabilities = [part.probabilities for part in parts if part.probabilities is not None]
    values: NDArray[Any] = np.concatenate([part.values for part in parts])
    return Predictions(values, np.concatenate(probabilities) if probabilities else None, unseen)


def _kept_values(pieces: Sequence[pl.Series]) -> list[Any]:
    """The file's cells, as whole numbers if that changes none of them."""
    texts = pl.concat([tidied(piece) for piece in pieces])
    whole = texts.cast(pl.Int64, strict=False)
    if whole.cast(pl.String).equals(texts) and not (whole.abs() >= EXACT_WHOLE).any():
        return whole.to_list()
    return texts.to_list()


def _blank_row_notices(reader: Reader) -> list[Notice]:
    if not (count := reader.read_as.blank_rows):
        return []
    message = f"Blank rows stood among the others ({count:,}) and have no prediction."
    return [Notice(code="blank_rows", message=message)]
