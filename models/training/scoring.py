"""Scoring a fitted model on its training, held-out and test rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fitserve.models.core.errors import Notice, listed
from fitserve.models.core.family import Fit
from fitserve.models.core.frozen import Frozen
from fitserve.models.core.schema import Label
from fitserve.models.core.table import Batch, Table, batches
from fitserve.models.evaluation.metrics import ClassScores, Metrics, NumberScores, Scores
from fitserve.models.evaluation.tallies import tally_for
from fitserve.models.model import Model, Predictions
from fitserve.models.training.planning import Plan
from fitserve.models.training.prepared import Prepared

SHOWN_ROWS = 500
CELLS_AT_ONCE = 1_000_000


class HeldOutRow(Frozen):
    """A row that the model did not learn from."""

    row: int
    """Its offset in the dataset."""
    actual: Label | dict[str, float]
    """Its target."""
    predicted: Label | dict[str, float]
    """What was predicted for it."""


class Scorer:
    def __init__(self, prepared: Prepared, model: Model, fit: Fit, sample: Batch) -> None:
        self._prepared, self._model, self._sample = prepared, model, sample
        self._goal = prepared.plan.goal
        self._fold_models = [
            replace(model, ensembles=[replace(model.ensembles[0], networks=networks)])
            for networks in fit.by_fold
        ]
        self._learned = sample[prepared.folds(sample) != 0] if len(fit.by_fold) == 1 else sample

    def metrics(self, test: Table | None) -> Metrics:
        rows: Iterable[Batch] = [self._sample]
        if len(self._sample) < self._goal.row_count:
            rows = map(self._prepared.usable, range(self._prepared.part_count))
        train = self._score([(self._model, self._learned)])
        assert train is not None
        held_out = self._score(self._held_out(rows)) if self._fold_models else None
        tested = None
        if test is not None:
            names = [column.name for column in self._model.card.inputs] + self._goal.names
            labelled = (batch[self._goal.has_target(batch)] for batch in batches(test, names))
            scores = self._score((self._model, batch) for batch in labelled)
            tested = scores and scores[0]
        return Metrics(
            train=train[0],
            validation=held_out and held_out[0],
            test=tested,
            baseline=(held_out or train)[1],
        )

    def shown_rows(self) -> list[HeldOutRow]:
        shown = []
        for model, batch in self._held_out([self._sample]):
            batch = batch[:: -(-len(batch) * len(self._fold_models) // SHOWN_ROWS) or 1]
            actual = model.answers(Predictions(self._goal.actual(batch), None, {}))
            predicted = model.answers(model.predict(batch))
            shown += [
                HeldOutRow(row=row, actual=truth, predicted=guess)
                for row, truth, guess in zip(
                    batch.positions.tolist(), actual, predicted, strict=True
                )
            ]
        return sorted(shown, key=lambda shown_row: shown_row.row)

    def _held_out(self, rows: Iterable[Batch]) -> Iterator[tuple[Model, Batch]]:
        for batch in rows:
            folds = self._prepared.folds(batch)
            for fold, model in enumerate(self._fold_models):
                yield model, batch[folds == fold]

    def _score(self, work: Iterable[tuple[Model, Batch]]) -> tuple[Scores, Scores] | None:
        """The models' scores and the baseline's, on the same rows."""
        card = self._model.card
        tally, baseline = tally_for(card), tally_for(card)
        guess = self._guess()
        step = CELLS_AT_ONCE // (len(card.inputs) + len(guess)) + 1
        pieces = ((m, b[s : s + step]) for m, b in work for s in range(0, len(b), step))
        for model, piece in pieces:
            actual = self._goal.actual(piece)
            tally.add(actual, model.predict(piece))
            same = np.tile(guess, (len(piece), 1))
            if card.classes is None:
                baseline.add(actual, Predictions(same, None, {}))
            else:
                baseline.add(actual, Predictions(same.argmax(axis=1), same, {}))
        return (tally.scores(), baseline.scores()) if tally.row_count else None

    def _guess(self) -> np.ndarray:
        """The training rows' mean targets, or their shares of each class."""
        actual, classes = self._goal.actual(self._learned), self._goal.classes
        if classes is None:
            return np.asarray(actual.mean(axis=0))
        return np.bincount(actual, minlength=len(classes)) / len(actual)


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
