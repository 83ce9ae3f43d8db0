"""Scoring the incumbent and the new model on rows that neither has learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitserve.models.core.arrays import Floats, Integers, Mask
from fitserve.models.core.errors import InvalidInputError, Notice, listed
from fitserve.models.core.executor import Executor
from fitserve.models.core.parts import Columns, add_up, each_part
from fitserve.models.core.schema import Column
from fitserve.models.core.table import Batch, Table
from fitserve.models.encoding.labels import label_text
from fitserve.models.evaluation.metrics import Metrics, loss_of
from fitserve.models.evaluation.tallies import Tally, pieces, tally_for
from fitserve.models.model import Model, ModelCard, Predictions
from fitserve.models.training.goal import Goal
from fitserve.models.training.planning import Plan
from fitserve.models.training.prepared import Rows
from fitserve.models.training.seen import Seen
from fitserve.models.training.study import Study

FEWEST_ROWS = 20


@dataclass(frozen=True)
class Incumbent:
    model: Model
    seen: list[Seen]
    table: Table  # the run's own rows, read with `columns_to_compare`


def columns_to_compare(plan: Plan, model: Model) -> list[Column]:
    """Refuses a comparison that cannot be made whatever the rows."""
    card = model.card
    if (card.task, {*card.targets}) != (plan.options.task, {*plan.goal.names}):
        raise InvalidInputError(
            "cannot_compare",
            f"The model in `compare_to` is a {card.task} of {listed(card.targets)}, and this run "
            f"is a {plan.options.task} of {listed(plan.goal.names)}.",
        )
    if not plan.fold_count:
        raise InvalidInputError(
            "cannot_compare",
            "`compare_to` needs held-out rows, and this run has none. Give a `validation`.",
        )
    groups = [column for column in plan.columns if column.name == plan.group]
    return list({column.name: column for column in (*groups, *plan.targets, *card.inputs)}.values())


def compared(
    study: Study,
    judges: Sequence[Model],
    incumbent: Incumbent,
    metrics: Metrics,
    executor: Executor,
) -> tuple[Metrics, list[Notice]]:
    goal, card, old = study.plan.goal, study.card, incumbent.model
    known = {label_text(label) for label in card.classes or ()}
    further = [label for label in old.card.classes or () if label_text(label) not in known]
    outputs = [*(card.classes or card.targets), *further]
    card = card.model_copy(update={"classes": card.classes and tuple(outputs)})
    held_out = np.concatenate([*each_part(executor, study.parts, partial(_reported, study.rows))])
    names = [column.name for column in columns_to_compare(study.plan, old)]
    score = partial(_score_incumbent, goal, card, incumbent, held_out)
    theirs, positions = tally_for(card), []
    for tally, own in each_part(executor, Columns(incumbent.table, names), score):
        theirs = theirs.merged(tally)
        positions.append(own)
    if theirs.row_count < FEWEST_ROWS:
        return metrics, [_too_few(theirs.row_count)]
    add = partial(_add_challenger, study.rows, card, judges, np.concatenate(positions))
    [ours] = add_up(executor, study.parts, add, [tally_for(card)])
    before, after = theirs.scores(), ours.scores()
    verdict = {"beats_incumbent": loss_of(after) < loss_of(before)}
    metrics = metrics.model_copy(update={"incumbent": before, "challenger": after} | verdict)
    is_subset = metrics.validation and metrics.validation.row_count > after.row_count
    return metrics, [_fewer_rows(after.row_count)] if is_subset else []


def _reported(rows: Rows, batch: Batch) -> Integers:
    return batch.positions[rows.reported_folds(batch) >= 0]


def _score_incumbent(
    goal: Goal, card: ModelCard, incumbent: Incumbent, held_out: Integers, batch: Batch
) -> tuple[Tally, Integers]:
    """On the held-out rows that are surely new to it, whose positions come back too."""
    kept, tally = _is_among(batch, held_out), tally_for(card)
    for seen in incumbent.seen:
        if {*seen.identity.names} <= {*batch.columns}:
            kept &= seen.is_surely_new(batch)
    for piece in pieces(card, batch[kept]):
        tally.add(goal.actual(piece), _predict(incumbent.model, piece, card))
    return tally, batch.positions[kept]


def _add_challenger(
    rows: Rows,
    card: ModelCard,
    judges: Sequence[Model],
    chosen: Integers,
    tallies: list[Tally],
    batch: Batch,
) -> list[Tally]:
    batch = batch[_is_among(batch, chosen)]
    folds = rows.folds(batch)
    for fold, judge in enumerate(judges):
        for piece in pieces(card, batch[folds == fold]):
            tallies[0].add(rows.plan.goal.actual(piece), _predict(judge, piece, card))
    return tallies


def _is_among(batch: Batch, ascending: Integers) -> Mask:
    own = batch.positions
    return ascending.searchsorted(own, "right") > ascending.searchsorted(own)


def _predict(model: Model, batch: Batch, card: ModelCard) -> Predictions:
    """With its classes or targets in the order of the card's, where it may lack some classes."""
    outputs = card.classes or card.targets
    found, texts = model.predict(batch), [label_text(label) for label in outputs]
    places = np.array(
        [texts.index(label_text(v)) for v in model.card.classes or model.card.targets]
    )
    estimate: Floats = np.zeros((len(batch), len(outputs)))
    if found.probabilities is None:
        estimate[:, places] = found.values
        return Predictions(estimate, None, {})
    estimate[:, places] = found.probabilities
    return Predictions(places[found.values.astype(np.intp)], estimate, {})


def _too_few(rows: int) -> Notice:
    return Notice(
        code="cannot_compare",
        message=f"The model in `compare_to` learned from all but {rows} of this run's held-out "
        f"rows, and a comparison needs {FEWEST_ROWS}. Add new rows; or train both models with the "
        "same `fraction` and `seed`, which hold out the same rows.",
    )


def _fewer_rows(rows: int) -> Notice:
    return Notice(
        code="compared_on_fewer_rows",
        message=f"Only {rows:,} held-out rows are surely new to the model in `compare_to`, so "
        "compare `metrics.incumbent` with `metrics.challenger`, not with `metrics.validation`.",
    )
