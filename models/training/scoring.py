"""Scoring a fitted model on its training, held-out and test rows."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fitserve.models.core.errors import Notice, listed
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Label
from fitserve.models.core.table import Batch, Table, batches
from fitserve.models.evaluation.metrics import AcrossFolds, ClassScores, Metrics, NumberScores
from fitserve.models.evaluation.tallies import Tally, pieces, tally_for
from fitserve.models.model import Model, Predictions
from fitserve.models.training.planning import Plan
from fitserve.models.training.study import Study

SHOWN_ROWS = 500
AUTO_TRAIN_ROWS = 3_000  # `auto` scores few training rows, since that comes out of its time


class HeldOutRow(Frozen):
    """A row that the model did not learn from."""

    row: int
    """Its offset in the dataset."""
    actual: Label | dict[str, float]
    """Its target."""
    predicted: Label | dict[str, float]
    """What was predicted for it."""


class Scorer:
    def __init__(self, study: Study, model: Model, judges: Sequence[Model]) -> None:
        self._study, self._model, self._judges = study, model, judges
        self._goal = study.plan.goal
        actual, classes = self._goal.actual(study.learned), self._goal.classes
        # The baseline's guess: the training rows' mean targets, or their shares of each class.
        if classes is None:
            self._guess = actual.mean(axis=0)
        else:
            self._guess = np.bincount(actual, minlength=len(classes)) / len(actual)

    def metrics(self, test: Table | None) -> Metrics:
        study, card = self._study, self._model.card
        train, held_out, tested, baseline, *folds = (
            tally_for(card) for _ in range(4 + len(self._judges) * (len(self._judges) > 1))
        )
        for fold, batch in self._held_out(study.batches()):
            self._add(self._judges[fold], batch, [held_out, *folds[fold : fold + 1]], baseline)
        learned = study.learned
        if study.plan.options.spec.type == "auto":
            learned = learned[:: -(-len(learned) // AUTO_TRAIN_ROWS)]
        self._add(self._model, learned, [train], None if held_out.row_count else baseline)
        names = [column.name for column in card.inputs] + self._goal.names
        for batch in batches(test, names) if test else ():
            self._add(self._model, batch[self._goal.has_target(batch)], [tested], None)
        by_fold = [tally.scores() for tally in folds if tally.row_count]
        return Metrics(
            train=train.scores(),
            validation=held_out.scores() if held_out.row_count else None,
            folds=AcrossFolds.of(by_fold) if len(by_fold) > 1 else None,
            test=tested.scores() if tested.row_count else None,
            baseline=baseline.scores(),
        )

    def shown_rows(self) -> list[HeldOutRow]:
        shown = []
        for fold, batch in self._held_out([self._study.sample]):
            judge = self._judges[fold]
            batch = batch[:: -(-len(batch) * len(self._judges) // SHOWN_ROWS) or 1]
            actual = judge.answers(Predictions(self._goal.actual(batch), None, {}))
            predicted = judge.answers(judge.predict(batch))
            shown += [
                HeldOutRow(row=row, actual=truth, predicted=guess)
                for row, truth, guess in zip(
                    batch.positions.tolist(), actual, predicted, strict=True
                )
            ]
        return sorted(shown, key=lambda shown_row: shown_row.row)

    def _held_out(self, rows: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
        for batch in rows if self._judges else ():
            folds = self._study.rows.reported_folds(batch)
            for fold in range(len(self._judges)):
                yield fold, batch[folds == fold]

    def _add(
        self, model: Model, batch: Batch, tallies: Sequence[Tally], baseline: Tally | None
    ) -> None:
        for piece in pieces(model.card, batch):
            actual, predictions = self._goal.actual(piece), model.predict(piece)
            for tally in tallies:
                tally.add(actual, predictions)
            if baseline is None:
                continue
            same = np.tile(self._guess, (len(piece), 1))
            if model.card.classes is None:
                baseline.add(actual, Predictions(same, None, {}))
            else:
                baseline.add(actual, Predictions(same.argmax(axis=1), same, {}))


def baseline_warnings(plan: Plan, metrics: Metrics) -> Iterator[Notice]:
    """Better by less than chance could explain counts as no better."""
    scores, baseline, options = metrics.validation or metrics.train, metrics.baseline, plan.options
    remedy = "The inputs may say little about it, or the spec may not suit them."
    if isinstance(scores, NumberScores) and isinstance(baseline, NumberScores):
        for target in plan.goal.names:
            own, guess = ((s.targets[target] if s.targets else s).rmse for s in (scores, baseline))
            if own >= 0.98 * guess:
                yield _no_better(target, "rmse", own, guess, remedy)
        return
    assert isinstance(scores, ClassScores)
    tilted = options.class_weight or options.weight_column or options.threshold not in (None, 0.5)
    name = "balanced_accuracy" if tilted else "accuracy"
    own, guess = getattr(scores, name), getattr(baseline, name)
    luck = 1.64 * np.sqrt(guess * (1 - guess) / scores.row_count) if metrics.validation else 0
    if not tilted and scores.recall is not None and (scores.roc_auc or 0) > 0.65:
        remedy = "It does rank rows (see roc_auc): try `class_weight` or a `threshold`."
    if own <= guess + luck:
        yield _no_better(plan.goal.names[0], name, own, guess, remedy)


def _no_better(target: str, metric: str, own: float, guess: float, remedy: str) -> Notice:
    return Notice(
        code="no_better_than_baseline",
        message=f"For {listed([target])} the model is not clearly better than the baseline, a "
        f"constant guess: {metric} {own:.4g} against {guess:.4g}. {remedy}",
    )
