"""What a run predicts: its task, its classes, and how much each row counts."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

import numpy as np

from fitserve.models.core.arrays import Floats, Mask
from fitserve.models.core.errors import InvalidInputError, Notice, listed, suggestion
from fitserve.models.core.schema import Column, Label, Schema
from fitserve.models.core.table import Batch, Table, batches
from fitserve.models.encoding.labels import class_positions, count_labels, label_text
from fitserve.models.training.options import TrainingOptions

MOST_CLASSES = 1_000
MOST_WHOLE_NUMBER_CLASSES = 20
RARE_CLASS_ROWS = 5


@dataclass(frozen=True)
class Goal:
    options: TrainingOptions
    targets: list[Column]
    class_rows: dict[Label, int] | None  # sorted by label; None for a regression
    row_count: int  # rows that have a target and some weight

    @classmethod
    def of(cls, options: TrainingOptions, table: Table) -> Self:
        targets = _target_columns(options, table.schema)
        _check_weights(options, table.schema, targets)
        names = [column.name for column in targets]
        if not _classifies(options, targets):
            rows = sum(
                int((~np.isnan([batch.numbers(name) for name in names]).any(axis=0)).sum())
                for batch in _weighted(options, table, names)
            )
            return cls(options, targets, None, rows)
        counts = count_labels(targets[0], _weighted(options, table, names), options.label_map)
        _check_classes(targets[0], counts)
        return cls(options, targets, counts, sum(counts.values()))

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return None if self.class_rows is None else tuple(self.class_rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.targets]

    def actual(self, batch: Batch) -> np.ndarray:
        """(rows,) class positions, negative where there is none; or (rows, targets) numbers."""
        if self.classes is None:
            return np.column_stack([batch.numbers(name) for name in self.names])
        return class_positions(self.targets[0], batch, self.options.label_map, self.classes)

    def has_target(self, batch: Batch) -> Mask:
        actual = self.actual(batch)
        known: Mask = ~np.isnan(actual).any(axis=1) if self.classes is None else actual >= 0
        return known

    def usable(self, batch: Batch) -> Batch:
        """The rows that can be learned from."""
        kept = self.has_target(batch)
        if self.options.weight_column is not None:
            kept &= batch.numbers(self.options.weight_column) > 0
        return batch if kept.all() else batch[kept]

    def weights(self, batch: Batch, actual: np.ndarray) -> Floats:
        column, by_class = self.options.weight_column, self.options.class_weight
        weights = np.ones(len(batch)) if column is None else batch.numbers(column)
        if by_class is None or self.class_rows is None:
            return weights
        if by_class == "balanced":
            each = [self.row_count / (len(self.class_rows) * n) for n in self.class_rows.values()]
        else:
            each = [by_class.get(label_text(label), 1) for label in self.class_rows]
        return np.asarray(weights * np.take(each, actual))

    def find_class(self, label: Label, role: str) -> Label:
        by_text = {label_text(known): known for known in self.classes or ()}
        if label_text(label) not in by_text:
            raise InvalidInputError(
                "unknown_class",
                f"`{role}` names {listed([label])}, which is not a class of "
                f"{listed(self.names)}. {suggestion(label_text(label), by_text)}",
            )
        return by_text[label_text(label)]

    def warnings(self, table_rows: int) -> Iterator[Notice]:
        target = listed(self.names)
        if skipped := table_rows - self.row_count:
            weightless = " or a weight of zero" if self.options.weight_column else ""
            yield Notice(
                code="rows_without_target",
                message=f"{skipped:,} of {table_rows:,} rows were left out because they have no "
                f"value in {target}{weightless}.",
            )
        if self.class_rows is None:
            return
        counts = self.class_rows
        if self.options.task == "auto" and self.targets[0].type == "number" and len(counts) > 2:
            yield Notice(
                code="numbers_as_classes",
                message=f"{target} has only {len(counts)} different whole numbers, so they are "
                'treated as classes. Set "task": "regression" to predict a quantity.',
            )
        if rare := [label for label, rows in counts.items() if rows < RARE_CLASS_ROWS]:
            yield Notice(
                code="rare_classes",
                message=f"These classes have fewer than {RARE_CLASS_ROWS} rows, too few to learn "
                f"or score well: {listed(rare)}. `label_map` can merge them into others.",
            )

    def check_test(self, test: Table) -> list[Notice]:
        """Refuses test rows that mostly cannot be scored, and reports any that cannot."""
        scored = sum(int(self.has_target(batch).sum()) for batch in batches(test, self.names))
        unknown: dict[str, int] = {}
        known = [label_text(label) for label in self.classes or ()]
        if self.classes is not None:
            counts = count_labels(
                self.targets[0], batches(test, self.names), self.options.label_map
            )
            unknown = {label_text(k): n for k, n in counts.items() if label_text(k) not in known}
        unknown_rows = sum(unknown.values())
        problem = (
            f"{unknown_rows:,} rows of the test dataset have labels that training does not have: "
            f"{listed(unknown)}. {_suggest_renames(unknown, known)}"
        )
        if unknown_rows > scored:
            raise InvalidInputError("unknown_labels", problem)
        if not scored:
            raise InvalidInputError(
                "no_target_values", f"The test dataset has no value in {listed(self.names)}."
            )
        notices = []
        if unknown:
            notices.append(
                Notice(code="unknown_labels", message=f"{problem} They were not scored.")
            )
        if blank := test.schema.row_count - scored - unknown_rows:
            message = f"{blank:,} rows of the test dataset have no target and were not scored."
            notices.append(Notice(code="test_rows_without_target", message=message))
        return notices


def _suggest_renames(unknown: Iterable[str], known: list[str]) -> str:
    by_folded = {text.casefold(): text for text in known}
    renames = {
        text: by_folded[close[0]]
        for text in list(unknown)[:20]
        if (close := get_close_matches(text.casefold(), by_folded, n=1))
    }
    if not renames:
        return f"Training has {listed(known)}; `label_map` can rename labels."
    return f'If they mean the same, add "label_map": {json.dumps(renames, ensure_ascii=False)}.'


def _weighted(options: TrainingOptions, table: Table, names: list[str]) -> Iterator[Batch]:
    if (weight := options.weight_column) is None:
        return batches(table, names)
    return (batch[batch.numbers(weight) > 0] for batch in batches(table, [*names, weight]))


def _target_columns(options: TrainingOptions, schema: Schema) -> list[Column]:
    names = [options.target] if isinstance(options.target, str) else options.target
    targets = schema.select(list(dict.fromkeys(names)), "target")
    for column in targets:
        name = listed([column.name])
        if column.distinct < 2:
            kind = "the same value in every row" if column.distinct else "no values"
            raise InvalidInputError(
                "constant_target", f"The target {name} has {kind}, so there is nothing to learn."
            )
        needs_numbers = len(targets) > 1 or options.task == "regression"
        if column.type == "datetime" or (column.type == "category" and needs_numbers):
            raise InvalidInputError(
                "target_not_number",
                f"The target {name} is a {column.type} column. A regression, and a list of "
                "targets, need number columns; the dataset's warnings say why a column is not one.",
            )
    return targets


def _classifies(options: TrainingOptions, targets: list[Column]) -> bool:
    target = targets[0]
    if options.task != "auto":
        if options.task == "classification" and len(targets) > 1:
            raise InvalidInputError(
                "several_class_targets", "Classification takes one target. Train a model for each."
            )
        classifies = options.task == "classification"
    else:
        few = target.distinct <= (MOST_WHOLE_NUMBER_CLASSES if target.whole else 2)
        classifies = len(targets) == 1 and (target.type == "category" or few)
    if classifies and target.distinct > MOST_CLASSES and not options.label_map:
        raise _too_many_classes(target, target.distinct)
    return classifies


def _check_classes(target: Column, counts: dict[Label, int]) -> None:
    if len(counts) < 2:
        raise InvalidInputError(
            "constant_target",
            f"The usable rows have only the classes [{listed(counts)}] in "
            f"{listed([target.name])}; classification needs two.",
        )
    if len(counts) > min(MOST_CLASSES, max(MOST_WHOLE_NUMBER_CLASSES, sum(counts.values()) / 2)):
        raise _too_many_classes(target, len(counts))


def _too_many_classes(target: Column, count: int) -> InvalidInputError:
    return InvalidInputError(
        "too_many_classes",
        f"The target {listed([target.name])} has {count:,} different values: too many to be "
        f"classes (at most {MOST_CLASSES:,}, with two rows each on average). To predict a "
        "quantity, use a regression on a number column; the dataset's warnings say why a column "
        "is not one.",
    )


def _check_weights(options: TrainingOptions, schema: Schema, targets: list[Column]) -> None:
    if options.weight_column is None:
        return
    [column] = schema.select([options.weight_column], "weight_column")
    flaws = {
        "is a target": column in targets,
        f"is a {column.type} column": column.type != "number",
        f"has {column.missing:,} missing values": column.missing > 0,
        f"goes down to {column.minimum}": (column.minimum or 0) < 0,
        "is all zeros": column.maximum == 0,
    }
    if flaw := next((text for text, found in flaws.items() if found), None):
        raise InvalidInputError(
            "bad_weights",
            f"The `weight_column` {listed([column.name])} {flaw}. "
            "It needs a number, zero or more, in every row.",
        )
