"""Filling in a request's defaults, and refusing whatever can be known to fail."""

from dataclasses import dataclass
from typing import Any, Literal

from fitserve.models.core.errors import InvalidInputError, Notice
from fitserve.models.core.examples import Layout
from fitserve.models.core.family import Cost, Preparation
from fitserve.models.core.schema import Column
from fitserve.models.core.table import Table
from fitserve.models.encoding.dates import DATE_PARTS
from fitserve.models.families import FAMILIES
from fitserve.models.training.columns import choose_inputs
from fitserve.models.training.goal import Goal, check_sizes
from fitserve.models.training.options import TrainingOptions, Validation

MOST_WEIGHT_BYTES = 256 * 2**20  # PostgreSQL can store larger values than it can read back
ROWS_TO_HOLD_OUT = 20  # with fewer, by default every row is needed for learning


@dataclass(frozen=True)
class Plan:
    options: TrainingOptions  # complete: planning these again gives the same
    inputs: list[Column]
    goal: Goal
    preparation: Preparation
    cost: Cost
    warnings: list[Notice]

    @property
    def targets(self) -> list[Column]:
        return self.goal.targets

    @property
    def names(self) -> list[str]:
        """Every column that training reads."""
        weight = self.options.weight_column
        names = [column.name for column in (*self.inputs, *self.targets)]
        return names if weight is None else [*names, weight]


def plan(options: TrainingOptions, table: Table) -> Plan:
    """Reads only the target and weight columns."""
    goal = Goal.of(options, table)
    inputs, warnings = choose_inputs(options, table.schema, goal.names)
    warnings += goal.warnings(table.schema.row_count)
    if goal.row_count < 2:
        raise InvalidInputError(
            "too_few_rows", f"Training needs two rows with a target, and has {goal.row_count}."
        )
    family = FAMILIES[options.spec.type]
    spec = family.complete(options.spec, _expected_layout(inputs, goal, 100), goal.row_count)
    preparation = family.preparation(spec)
    if goal.classes is None:
        check_sizes(goal.targets, scaled=preparation.target_scaling != "none")
    validation = _validation(options, goal.row_count, preparation)
    if options.validation is None and validation == "none" and preparation.folds_below:
        warnings.append(
            Notice(
                code="too_few_rows_to_validate",
                message=f"With only {goal.row_count} rows none were held out, so the metrics do "
                "not say how the model does on new rows.",
            )
        )
    layout = _expected_layout(inputs, goal, preparation.most_levels)
    cost = family.cost(spec, layout, goal.row_count, fold_count(validation))
    if cost.weight_bytes > MOST_WEIGHT_BYTES:
        raise InvalidInputError(
            "model_too_large",
            f"The weights of this spec would take {cost.weight_bytes / 2**20:,.0f} MB, and the "
            f"most is {MOST_WEIGHT_BYTES // 2**20} MB. Use fewer units, layers or members.",
        )
    filled = {
        "spec": spec,
        "task": "regression" if goal.classes is None else "classification",
        "features": [column.name for column in inputs],
        "validation": validation,
        **_class_options(options, goal),
    }
    return Plan(options.model_copy(update=filled), inputs, goal, preparation, cost, warnings)


def fold_count(validation: Literal["none"] | Validation | None) -> int:
    return (validation.folds or 1) if isinstance(validation, Validation) else 0


def _expected_layout(inputs: list[Column], goal: Goal, most_levels: int) -> Layout:
    """No smaller than what the encoder will find in the training rows."""
    numbers, levels = 0, []
    for column in inputs:
        if column.type == "category":
            levels.append(min(column.distinct + (column.missing > 0), most_levels))
        else:
            numbers += 1 if column.type == "number" else DATE_PARTS
            levels += [1] * (column.missing > 0)
    outputs = len(goal.classes or goal.targets)
    return Layout(
        numbers=numbers, levels=tuple(levels), outputs=outputs, classify=goal.classes is not None
    )


def _validation(
    options: TrainingOptions, rows: int, preparation: Preparation
) -> Literal["none"] | Validation:
    if options.validation is None:
        if preparation.folds_below is None or rows < ROWS_TO_HOLD_OUT:
            return "none"
        return Validation(folds=5) if rows < preparation.folds_below else Validation(fraction=0.1)
    if rows < (needed := max(fold_count(options.validation), 3)) and options.validation != "none":
        raise InvalidInputError(
            "too_few_rows",
            f"This `validation` needs {needed} rows with a target, and there are {rows}. "
            'Use "validation": "none".',
        )
    return options.validation


def _class_options(options: TrainingOptions, goal: Goal) -> dict[str, Any]:
    counts = goal.class_rows
    unusable = [] if counts else ["class_weight", "label_map"]
    if counts is None or len(counts) > 2:
        unusable += ["positive_class", "threshold"]
    for name in unusable:
        if getattr(options, name) not in (None, {}):
            this = "is a regression" if counts is None else f"has {len(counts)} classes"
            raise InvalidInputError(
                "option_does_not_apply", f"`{name}` does not apply, since this run {this}."
            )
    if isinstance(options.class_weight, dict):
        for label in options.class_weight:
            goal.find_class(label, "class_weight")
    if counts is None or len(counts) > 2:
        return {}
    rarer = min(reversed(counts), key=counts.__getitem__)  # of equals, the later: yes, true, 1
    positive = rarer if options.positive_class is None else options.positive_class
    return {
        "positive_class": goal.find_class(positive, "positive_class"),
        "threshold": 0.5 if options.threshold is None else options.threshold,
    }
