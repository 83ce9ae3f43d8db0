"""The figures that a run reports. All count rows alike, whatever their weights."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Self

from fitserve.models.core.frozen import Frozen


class ClassScores(Frozen):
    """How well labels were predicted."""

    row_count: int
    """How many rows were scored."""
    accuracy: float
    """The fraction of rows that got the right label."""
    balanced_accuracy: float
    """The mean, over the classes that occur, of the fraction of that class that was found."""
    f1_macro: float
    """The mean F1 score of the classes that occur or were predicted."""
    log_loss: float
    """The mean negative natural logarithm of the probability given to the right label."""
    roc_auc: float | None
    """The area under the ROC curve; for more classes, the mean of each against the rest. Null
    where the rows are all of one class."""
    confusion: list[list[int]] | None
    """Rows counted by actual class (down) and predicted class (across), both in sorted order.
    Null above 200 classes."""
    precision: float | None = None
    """For two classes, the fraction of positive predictions that were right."""
    recall: float | None = None
    """For two classes, the fraction of positive rows that were found."""
    average_precision: float | None = None
    """For two classes, the area under the precision-recall curve."""


class Errors(Frozen):
    """How far predictions were from the actual numbers."""

    rmse: float
    """The root of the mean squared error, in the target's units."""
    mae: float
    """The mean absolute error, in the target's units."""
    r2: float | None
    """The fraction of the target's variance that was explained; null where it has none."""


class NumberScores(Errors):
    """How well numbers were predicted; for several targets, the mean over them."""

    row_count: int
    """How many rows were scored."""
    targets: dict[str, Errors] | None = None
    """For several targets, the errors of each."""


Scores = ClassScores | NumberScores


def headline(scores: Scores) -> dict[str, float]:
    return {name: value for name, value in scores if isinstance(value, float)}


class AcrossFolds(Frozen):
    """How the metrics vary from one fold to the next."""

    count: int
    """How many folds were scored."""
    mean: dict[str, float]
    """The mean of each metric over the folds."""
    spread: dict[str, float]
    """The standard deviation of each metric over the folds."""

    @classmethod
    def of(cls, folds: Sequence[Scores]) -> Self:
        each = [headline(scores) for scores in folds]
        shared = {name: [f[name] for f in each] for name in each[0] if all(name in f for f in each)}
        return cls(
            count=len(folds),
            mean={name: fmean(values) for name, values in shared.items()},
            spread={name: stdev(values) for name, values in shared.items()},
        )


class Metrics(Frozen):
    """How good the model is."""

    train: Scores
    """On rows that it learned from; a random sample of them for a large table."""
    validation: Scores | None
    """On held-out rows. With folds, each row is scored by networks that never saw it. After a
    search or `auto`, on only those that chose nothing."""
    folds: AcrossFolds | None = None
    """With folds, the mean and the spread of their metrics."""
    test: Scores | None
    """On `test_dataset`."""
    baseline: Scores
    """Always guessing the mean or the commonest class: on the held-out rows, if there are any."""
    incumbent: Scores | None = None
    """The model in `compare_to`, on the held-out rows that it has not learned from either."""
    challenger: Scores | None = None
    """This model, on the very same rows as `incumbent`."""
    beats_incumbent: bool | None = None
    """Whether `challenger` has the lower log loss or squared error, by more than one standard error
    of their difference; null if they were not compared."""
