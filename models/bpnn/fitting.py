"""The epochs: every fold's and member's network goes through them side by side."""

import math
import time
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from fitserve.models.bpnn.learner import Learner, mean_cost
from fitserve.models.bpnn.network import BpnnNetwork, Wiring
from fitserve.models.bpnn.piles import piles
from fitserve.models.bpnn.recipe import Recipe
from fitserve.models.core.errors import Notice, TrainingError
from fitserve.models.core.examples import Examples
from fitserve.models.core.family import Fit, FitSummary, Job
from fitserve.models.core.progress import Progress

WATCHED_ROWS = 5_000  # the most held-out rows that are scored at each report
DIVERGED = 10  # times the first loss; a passing spike may be a thousand times more
# In smaller steps (weights x rows) the interpreter dominates, and threads only queue for it.
WORK_WORTH_A_THREAD = 4_000_000


@dataclass(frozen=True)
class _Report:
    network: BpnnNetwork
    train_loss: float
    validation_loss: float | None


class _Member:
    def __init__(
        self, wiring: Wiring, recipe: Recipe, job: Job, fold: int | None, index: int, threads: int
    ) -> None:
        rng = np.random.default_rng([job.seed, index])
        training = job.sample.training(fold).at_most(10_000, rng)
        self._recipe, self._fold = recipe, fold
        self._learner = Learner(wiring, recipe, training, rng, threads)
        self._train_rows = training.at_most(min(max(len(training) // 32, 64), 512), rng)
        self._held_out = (
            None if fold is None else job.sample.held_out(fold).at_most(WATCHED_ROWS, rng)
        )

    def advance(self, rows: Examples, clock: "_Clock", begin: float, end: float) -> _Report:
        self._learner.learn(rows, self._fold, partial(clock.done, begin, end))
        return self.report()

    def report(self) -> _Report:
        network = self._learner.network()
        cost = partial(mean_cost, network, self._recipe)
        return _Report(
            network, cost(self._train_rows), cost(self._held_out) if self._held_out else None
        )


class _Clock:
    """The share of the training that is done: by rows, or by time where the limit presses.

    So under a time limit the rate still falls to zero, which a sudden stop would not give.
    """

    def __init__(self, deadline: float) -> None:
        self._started = time.time()
        self._allowed = max(deadline - self._started, 0.05)

    def by_time(self) -> float:
        return (time.time() - self._started) / self._allowed

    def done(self, begin: float, end: float, share: float) -> float:
        return max(begin + (end - begin) * share, self.by_time())


def fit(wiring: Wiring, recipe: Recipe, job: Job) -> Generator[Progress, None, Fit]:
    folds: Sequence[int | None] = range(job.fold_count) or [None]
    places = list(product(folds, range(recipe.ensemble)))
    useful = wiring.weight_count * recipe.batch_size // WORK_WORTH_A_THREAD
    threads = max(min(job.executor.workers // len(places), useful), 1)
    members = [_Member(wiring, recipe, job, fold, i, threads) for i, (fold, _) in enumerate(places)]
    spread = job.executor.map if len(members) > 1 and useful else map
    kept = [member.report() for member in members]
    # The few rows that are watched may all happen to lie near the first guess.
    first_loss, guess_loss = max(_losses(kept)[0], 0.1), _loss_on_new_rows(kept, job)
    best_loss, best_epoch, warnings = math.inf, 0.0, []
    rng = np.random.default_rng(job.seed)
    with nullcontext(job.rows) if recipe.textbook else piles(job, rng) as source:
        clock, turns = _Clock(job.deadline), recipe.epochs * source.part_count
        for turn in range(turns):
            rows, epoch = source.read(turn % source.part_count), (turn + 1) / source.part_count
            begin, end = turn / turns, (turn + 1) / turns
            advance = partial(_Member.advance, rows=rows, clock=clock, begin=begin, end=end)
            reports = list(spread(advance, members))
            train_loss, validation_loss = _losses(reports)
            _check(train_loss, 1_000 * DIVERGED * first_loss, epoch, recipe)
            loss = _loss_on_new_rows(reports, job)
            if not recipe.patience or loss <= best_loss:
                kept, best_loss, best_epoch = reports, loss, epoch
            yield Progress(
                stage="training",
                fraction=min(max(end, clock.by_time()), 1),
                epoch=epoch,
                train_loss=train_loss,
                validation_loss=validation_loss,
            )
            if clock.by_time() >= 1:
                warnings.append(_out_of_time(epoch, recipe))
                break
            if recipe.patience and epoch - best_epoch >= recipe.patience:
                break
        else:
            if loss <= _tolerable(best_loss, guess_loss, len(members)):
                kept, best_epoch = reports, epoch
    _check(_losses(kept)[0], DIVERGED * first_loss, best_epoch, recipe)
    networks, each = [report.network for report in kept], recipe.ensemble
    by_fold = [networks[fold * each : (fold + 1) * each] for fold in range(job.fold_count)]
    return Fit(networks, by_fold, FitSummary(best_epoch=best_epoch), warnings)


def _losses(reports: Sequence[_Report]) -> tuple[float, float | None]:
    """Means over the members: choosing one epoch for all of them chooses less by chance."""
    train = sum(report.train_loss for report in reports) / len(reports)
    held_out = [r.validation_loss for r in reports if r.validation_loss is not None]
    if not math.isfinite(sum(held_out)):
        return math.nan, None
    return train, sum(held_out) / len(held_out) if held_out else None


def _loss_on_new_rows(reports: Sequence[_Report], job: Job) -> float:
    """Held-out rows never repeat a training row, but some new rows will. 0 if it is unknown."""
    train, held_out = _losses(reports)
    repeats = min(job.repeated_share, 0.5)
    return 0.0 if held_out is None else (1 - repeats) * held_out + repeats * train


def _tolerable(best_loss: float, guess_loss: float, members: int) -> float:
    """The held-out loss up to which the schedule's last weights beat its best epoch's.

    The best epoch is partly luck, and a mean of networks cancels much of what each one overfits.
    """
    return best_loss + min((0.4 if members > 1 else 0.02) * best_loss, (guess_loss - best_loss) / 2)


def _check(loss: float, most: float, epoch: float, recipe: Recipe) -> None:
    if not loss <= most:  # also true of NaN
        scale = ', or set "scaling": "robust"' if recipe.scaling == "none" else ""
        raise TrainingError(
            "diverged",
            f"Training diverged: the loss was {loss:.3g} in epoch {math.ceil(epoch)}. Lower the "
            f"`learning_rate` from {recipe.learning_rate:g}{scale}.",
        )


def _out_of_time(epoch: float, recipe: Recipe) -> Notice:
    return Notice(
        code="time_limit_reached",
        message=f"The `time_limit` ended training in epoch {math.ceil(epoch):,} of "
        f"{recipe.epochs:,}. The best weights so far were kept.",
    )
