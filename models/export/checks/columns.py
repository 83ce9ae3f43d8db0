"""Checks of what a file says about columns: in its card, its encoder and its origin."""

import re
from collections.abc import Sequence
from itertools import pairwise

from fitserve.models.core.errors import listed
from fitserve.models.core.schema import Column
from fitserve.models.core.spelling import SYMBOL, date_pattern
from fitserve.models.encoding.dates import DATE_PARTS
from fitserve.models.encoding.distributions import Bins, NumberBins
from fitserve.models.encoding.labels import label_text
from fitserve.models.export.checks.description import EncoderFields
from fitserve.models.export.checks.faults import refusal, require, require_distinct
from fitserve.models.model import ModelCard, Origin

MOST_CLASSES = 1_000
MOST_SPELLING_CHARS = 1_000
MOST_MISSING_TEXTS = 200
WIDEST_ROW = 500_000
MOST_ROWS = 2**48  # so that sums of counts stay exact


def check_card(card: ModelCard) -> None:
    names = [*(column.name for column in card.inputs), *card.targets]
    require(card.inputs and card.targets, "it has no inputs or no targets")
    require(all(names), "a column has no name")
    require_distinct(names, "its columns")
    require(card.example.keys() == {*names} - {*card.targets}, "its example has other columns")
    for column in card.inputs:
        _check_column(column)
    classes = card.classes
    require((classes is None) == (card.task == "regression"), "its task and classes disagree")
    if classes is not None:
        require(len(card.targets) == 1, "it classifies several targets")
        require(2 <= len(classes) <= MOST_CLASSES, f"it needs 2 to {MOST_CLASSES:,} classes")
        require_distinct(classes, "its classes")
        require_distinct(map(label_text, classes), "its classes")
        require(all(type(c) is not int or c < 2**63 for c in classes), "a class is past int64")
    if classes and len(classes) == 2:
        require(card.positive_class in classes, "its positive class is not one of its classes")
        require(card.threshold is not None and 0 <= card.threshold <= 1, "it has no threshold")
    else:
        require(
            card.threshold is None and card.positive_class is None,
            "it has a threshold or a positive class, but not two classes",
        )


def _check_column(column: Column) -> None:
    spelling, its = column.spelling, f"the column {listed([column.name])}"
    texts = [*spelling.missing, spelling.date_format or ""]
    require(
        all(0 <= rows <= MOST_ROWS for rows in (column.missing, column.distinct)),
        f"{its} has an impossible count",
    )
    require(column.type == "category" or not column.boolean, f"{its} cannot be boolean")
    require("" in spelling.missing, f"{its} does not take an empty text as missing")
    require(
        len(texts) <= MOST_MISSING_TEXTS and max(map(len, texts)) <= MOST_SPELLING_CHARS,
        f"{its} has too long a spelling",
    )
    require(
        spelling.symbol is None or re.fullmatch(SYMBOL, spelling.symbol),
        f"{its} has an unknown currency sign",
    )
    require(
        spelling.row_width is None or 1 <= spelling.row_width <= WIDEST_ROW,
        f"{its} has an impossible row width",
    )
    if spelling.date_format is not None:
        try:
            date_pattern(spelling.date_format)
        except ValueError as error:
            raise refusal(f"{its} has an unusable date format ({error})") from None


def check_encoder(encoder: EncoderFields, inputs: Sequence[Column]) -> None:
    encoded = {"number": encoder.numbers, "datetime": encoder.dates}
    for kind, names in (encoded | {"category": list(encoder.vocabularies)}).items():
        require(
            sorted(names) == sorted(column.name for column in inputs if column.type == kind),
            f"its encoder and its card differ in their {kind} columns",
        )
    for name, vocabulary in encoder.vocabularies.items():
        require_distinct(vocabulary, f"the values of {listed([name])}")
    count = len(encoder.numbers) + DATE_PARTS * len(encoder.dates)
    require(
        all(values is None or len(values) == count for _, values in encoder.scaler),
        f"its scaler is not one for {count:,} numbers",
    )
    require(all(0 <= place < count for place in encoder.flagged), "it flags gaps in no number")
    require_distinct(encoder.flagged, "its gap flags")


def check_origin(origin: Origin, card: ModelCard) -> None:
    require(
        tuple(column.name for column in origin.targets) == card.targets,
        "its origin and its card differ in their targets",
    )
    for column in origin.targets:
        _check_column(column)
        require(
            column.type == "number" or (column.type == "category" and card.classes),
            f"the target {listed([column.name])} has the wrong type for a {card.task}",
        )
    if origin.class_weight is not None:
        known = set(map(label_text, card.classes or ()))
        require(
            all(text in known and 0 < w <= MOST_ROWS for text, w in origin.class_weight.items()),
            "its class weights do not fit its classes",
        )
    require(
        origin.weight_column not in {"", *card.example, *card.targets},
        "its weight column is also an input or a target",
    )
    require(origin.distributions.keys() == card.example.keys(), "it profiles other columns")
    for column in card.inputs:
        require(
            _is_profile(origin.distributions[column.name], column),
            f"its profile of {listed([column.name])} is not a possible one",
        )


def _is_profile(bins: Bins, column: Column) -> bool:
    rows = sum(bins.counts)
    if not 0 < rows <= MOST_ROWS or min(bins.counts) < 0:
        return False
    if isinstance(bins, NumberBins):
        return (
            column.type != "category"
            and len(bins.counts) == 2 * len(bins.edges) + 1 > 1
            and all(low < high for low, high in pairwise(bins.edges))
        )
    return (
        column.type == "category"
        and len(bins.counts) - 3 == len(bins.common) == len(set(bins.common))
        and 0 <= bins.singles <= rows
    )
